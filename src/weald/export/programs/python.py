"""A model as a Python module that imports nothing."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.calendar import CYCLES, local_offsets, tick_of
from weald.data.conventions import MISSING_VALUE
from weald.data.labels import caseless, meaning
from weald.data.zones import needs_zone
from weald.errors import InputError
from weald.export.programs.program import Clause, Feature, Outline, Program
from weald.model.trees import Trees

MOST_FORKS = 500_000  # Python needs about 5 KB of memory a fork to compile the module

_HELPERS = {
    "_is_blank": """
def _is_blank(value):
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))
""",
    "_number": """
def _number(value):
    if isinstance(value, str):
        word = value.strip().lower()
        value = None if word in MISSING else {"true": 1, "false": 0}.get(word, value)
    return float("nan") if _is_blank(value) else float(value)
""",
    "_unless": """
def _unless(value, missing):
    is_missing = _is_blank(value) or (value.strip() if isinstance(value, str) else value) in missing
    return float("nan") if is_missing else value
""",
    "_one_way": """
def _one_way(value):
    whole, _, rest = value.strip().lstrip("+-").partition(".") if isinstance(value, str) else ("", "", "")
    if 1 <= len(whole) <= 3 and whole[0] != "0" and len(rest) == 3 and rest.isdigit():
        raise ValueError(f"the point in {value!r} may mark thousands, as in training; pass a number")
    return value
""",
    "_local": '''
def _local(seconds, offsets):
    """Seconds since 1970 on a zone's own clock. `offsets` has how far that was ahead of UTC until each moment."""
    return seconds // 1 + next((ahead for until, ahead in offsets if seconds < until), 0)
''',
    "_text": """
def _text(value):
    return None if _is_blank(value) else str(value).strip(" ")
""",
    "_look_up": """
def _look_up(row, name, known):
    value = row[name]
    if _is_blank(value):
        return float("nan")
    found = known.get(value, known.get(meaning(value), float("nan")))
    if found is None and not isinstance(value, str):
        raise ValueError(f"column {name!r} holds {value!r}, which may be several labels; read the column as text")
    return float("nan") if found is None else found
""",
    "_in_any_case": """
def _in_any_case(row, name, known, lowered):
    found = _look_up(row, name, known)
    is_new = found != found and isinstance(row[name], str)
    return lowered.get(caseless(row[name]), found) if is_new else found
""",
    "_or_new": """
def _or_new(found, value, new_code, blanks):
    is_new = found != found and not _is_blank(value) and meaning(value) not in blanks
    return new_code if is_new else found
""",
    "_seconds": '''
def _seconds(value, has_zone=None):
    """A date or datetime in seconds since 1970 (UTC), a time in seconds since midnight, a timedelta in seconds."""
    if _is_blank(value) or (isinstance(value, str) and value.strip().lower() in MISSING):
        return float("nan")
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if not hasattr(value, "isoformat"):
        raise TypeError(f"expected a date, datetime, time or timedelta, not {value!r}")
    if has_zone not in (None, getattr(value, "tzinfo", None) is not None):
        raise ValueError(f"the model was trained on times with {'a' if has_zone else 'no'} time zone: {value}")
    seconds = (value.toordinal() - 719163) * 86400 if hasattr(value, "year") else 0
    if not hasattr(value, "hour"):
        return float(seconds)
    seconds += value.hour * 3600 + value.minute * 60 + value.second
    seconds -= int(value.utcoffset().total_seconds()) if value.utcoffset() else 0
    return (seconds * 1000000 + value.microsecond) / 1e6
''',
}

_SCORES = """
def {scores}(row):
    row = _read(row)
    sums = dict.fromkeys(CLASSES, 0.0)
    for tree in TREES:
        for label, share in tree(row).items():
            sums[label] += share
    return {{label: {finished} for label, total in sums.items()}}
"""
_LIKELIEST = """
def predict(row):
    shares = {scores}(row)
    return max(shares, key=shares.get)  # of classes that tie, the first
"""
_SOFTMAX = """
def predict_proba(row):
    from math import exp

    raw = _raw_scores(row)
    powers = {label: exp(score - max(raw.values())) for label, score in raw.items()}
    return {label: power / sum(powers.values()) for label, power in powers.items()}
"""
_ANOMALY = """
def predict(row):
    return -1 if _path_length(row) < {bar} else 1  # -1 is an anomaly


def anomaly_score(row):
    return 2.0 ** -_path_length(row)
"""
_NUMBER = """
def {name}(row):
    row = _read(row)
    total = 0.0
    for tree in TREES:  # not sum(), whose rounding depends on the version of Python
        total += tree(row)
    return {finished}
"""


def to_python(model: Any, *, probabilities: bool = False) -> str:
    """The source of a module with no imports whose `predict(row)` takes a dict by column name.

    A forest of classes also has `predict_proba(row)`, a dict by label; `probabilities` gives a single tree one.
    A rule list also has `first_rule(row)`.
    """
    program = Program(model)
    trees = program.model.trees
    if (n_forks := len(trees.nodes) - trees.n_leaves) > MOST_FORKS:
        raise InputError(
            f"this model has {n_forks:,} forks, and Python needs gigabytes to compile more than {MOST_FORKS:,}; "
            f"{program.way_out}"
        )
    is_plain = len(trees) == 1 and not (probabilities and program.labels) and program.odd_below is None
    write = _single_tree if is_plain else _sum_of_trees
    if program.model.kind == "rules":
        shape = "A rule list"
        write = _rule_list
    elif len(trees) == 1:
        shape = "A decision tree"
    else:
        shape = f"A {'forest' if program.model.is_vote else 'sum'} of {len(trees)} trees"
    heading = f'"""{shape}, exported by weald. A missing value or a new label fails every comparison."""'
    parts = [*write(program), *_Reader(program).parts()]
    return heading + "\n\n\n" + "\n\n\n".join(part.strip("\n") for part in parts) + "\n"


def _single_tree(program: Program) -> Iterator[str]:
    def answer(verdict: Any) -> str:
        return _literal(program.labels[verdict] if program.labels else verdict)

    yield "\n".join(["def predict(row):", "    row = _read(row)", *_body(program.verdicts(), answer)])


def _rule_list(program: Program) -> Iterator[str]:
    fired, quiet = map(_literal, program.rule_verdicts())
    yield f"def predict(row):\n    return {fired} if first_rule(row) else {quiet}"
    lines = [
        "def first_rule(row):",
        '    """The number of the first rule that holds, or None."""',
        "    row = _read(row)",
    ]
    for number, tests in enumerate(program.rules(), 1):
        lines += [_if(tests, indent="    "), f"        return {number}"]
    yield "\n".join([*lines, "    return None"])
    scores = (
        f"{_literal(label)}: {'alert' if index == program.model.positive else '1.0 - alert'}"
        for index, label in enumerate(program.labels)
    )
    yield f"def predict_proba(row):\n    alert = 1.0 if first_rule(row) else 0.0\n    return {{{', '.join(scores)}}}"


def _sum_of_trees(program: Program) -> Iterator[str]:
    labels, output = [_literal(label) for label in program.labels], program.model.output
    scores = "_raw_scores" if output.link == "softmax" else "predict_proba"
    if program.odd_below is not None:
        yield _ANOMALY.format(bar=_literal(program.odd_below))
        yield _NUMBER.format(name="_path_length", finished=_finished(program))
    elif not labels:
        yield from ["from math import exp"] * (output.link == "exp")
        prediction = program.predicted_number(_finished(program), "max", "min", _literal)
        yield _NUMBER.format(name="predict", finished=prediction)
    else:
        if (alert := program.alert) is None:
            yield _LIKELIEST.format(scores=scores)
        else:
            is_alert = program.alarm(lambda index: f"{scores}(row)[{labels[index]}]", _literal)
            yield f"def predict(row):\n    return {labels[alert]} if {is_alert} else {labels[1 - alert]}"
        yield from [_SOFTMAX] * (output.link == "softmax")
        yield _SCORES.format(scores=scores, finished=_finished(program))
    names = [f"_tree_{index + 1}" for index in range(len(program.model.trees))]
    for name, table in zip(names, program.tables(), strict=True):
        answers, of_record = np.unique(_answers(table.trees, labels), return_inverse=True)
        outline = Outline(program, table, of_record[table.trees.records()])
        yield "\n".join([f"def {name}(row):", *_body(outline, answers.__getitem__)])
    classes = f"CLASSES = [{', '.join(labels)}]\n" if labels else ""
    bias = f"BIAS = dict(zip(CLASSES, {list(map(float, output.bias))}))\n" if labels and output.bias else ""
    yield f"{classes}{bias}TREES = [{', '.join(names)}]"


def _finished(program: Program) -> str:
    """`total` as what verdicts compare: its raw score, clipped if that is the link."""
    output = program.model.output
    raw = f"total / {'len(TREES)' if output.divisor == len(program.model.trees) else _literal(output.divisor)}"
    if output.bias:
        raw += f" + {'BIAS[label]' if program.labels else _literal(output.bias[0])}"
    if output.link == "clip":
        return f"min(max({raw}, 0.0), 1.0)"
    return raw


def _answers(tree: Trees, labels: list[str]) -> Array:
    """Each record as source: its number, or those of the classes that are not zero."""
    values = tree.values.tolist()
    if not labels:
        return np.array([repr(value) for value in values], object)
    classes = tree.value_classes.tolist() if tree.has_sparse_values else cycle(range(len(labels)))
    starts = tree.value_starts.tolist() if tree.has_sparse_values else range(0, len(values) + 1, len(labels))
    shares = [f"{labels[i]}: {share!r}" if share else "" for i, share in zip(classes, values, strict=False)]
    return np.array([f"{{{', '.join(filter(None, shares[start:stop]))}}}" for start, stop in pairwise(starts)], object)


def _body(outline: Outline, answer: Callable[[Any], str]) -> Iterator[str]:
    for line in outline.lines():
        indent = "    " * (line.nesting + 1)
        if line.test is not None:
            yield _if([line], indent)
            indent += "    "
        if line.answer is not None:
            yield f"{indent}return {answer(line.answer)}"


def _if(tests: list[Clause], indent: str) -> str:
    """The line that opens a block for the rows which pass all the tests."""
    remarks = "; ".join(filter(None, (_remark(test, names_column=len(tests) > 1) for test in tests)))
    return f"{indent}if {' and '.join(map(_condition, tests))}:" + (f"  # {remarks}" if remarks else "")


def _remark(line: Clause, names_column: bool) -> str:
    test = line.test
    assert test is not None
    remark = test.remark
    if test.is_presence:
        remark = "is missing" if line.is_negated else "is not missing"
    return f"{_literal(test.column.name)} {remark}" if remark and names_column else remark


def _condition(line: Clause) -> str:
    test = line.test
    assert test is not None
    value = f"row[{_literal(test.column.name)}]"
    negation = "not " if line.is_negated else ""
    if test.operator != "in":
        return f"{negation}{value} {test.operator} {_literal(test.threshold)}"
    if len(test.labels) == 1:
        return f"{value} {'!=' if line.is_negated else '=='} {_literal(test.labels[0])}"
    return f"{value} {negation}in {{{', '.join(map(_literal, test.labels))}}}"


class _Reader:
    """Writes `_read`, and the helpers and tables that it needs."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.helpers = {"_is_blank"}
        self.tables: dict[str, str] = {}  # their names, by their source

    def parts(self) -> Iterator[str]:
        entries = [f"        {_literal(one.column.name)}: {self._value(one)}," for one in self.program.needed]
        yield "\n".join(["def _read(row):", "    return {", *entries, "    }"])
        yield from (source for helper, source in _HELPERS.items() if helper in self.helpers)
        if "_look_up" in self.helpers:
            yield inspect.getsource(meaning)
        if "_in_any_case" in self.helpers:
            yield inspect.getsource(caseless)
        if self.helpers & {"_number", "_seconds"}:
            yield f"MISSING = {{{', '.join(map(ascii, sorted(MISSING_VALUE)))}}}"
        if self.tables:
            yield "\n".join(f"{name} = {source}" for source, name in self.tables.items())

    def _call(self, helper: str, *arguments: str) -> str:
        self.helpers.add(helper)
        return f"{helper}({', '.join(arguments)})"

    def _table(self, title: str, source: str) -> str:
        return self.tables.setdefault(source, f"{title}_{len(self.tables) + 1}")

    def _value(self, feature: Feature) -> str:
        if feature.source.kind == "category":
            return self._label(feature)
        value = self._encoded(feature)
        return self._calendar_part(feature, value) if feature.column.part else value

    def _label(self, feature: Feature) -> str:
        column = feature.column
        name = _literal(column.name)
        labels = column.categories
        is_text = len(column.spellings) == len(labels) and all(isinstance(label, str) for label in labels)
        if is_text and not feature.is_coded and not column.caseless_spellings:
            return self._call("_text", f"row[{name}]")
        known = self._table("LABELS", _known_labels(feature, dict.fromkeys(column.rounded_labels) | column.spellings))
        found = self._call("_look_up", "row", name, known)
        if column.caseless_spellings:
            lowered = self._table("LABELS", _known_labels(feature, column.caseless_spellings))
            found = self._call("_in_any_case", "row", name, known, lowered)
        if column.new_code is None:
            return found
        blanks = self._table("BLANKS", _listed(column.blanks))
        return self._call("_or_new", found, f"row[{name}]", str(column.new_code), blanks)

    def _encoded(self, feature: Feature) -> str:
        """A column of numbers or times as the trees compare it, with NaN for each of its missing values."""
        source = feature.source
        value = f"row[{_literal(source.name)}]"
        if feature.missing_words:
            value = self._call("_unless", value, _listed(feature.missing_words))
        if source.kind == "number":
            value = self._call("_number", self._call("_one_way", value) if self.program.doubts_points else value)
        elif (has_zone := needs_zone(source.zone)) is None:
            value = self._call("_seconds", value)
        else:
            value = self._call("_seconds", value, f"has_zone={has_zone}")
        if source.kind == "date":
            value += " // 86400" if source.is_whole_days else " / 86400"
        return self._call("_unless", value, _listed(source.missing_values)) if source.missing_values else value

    def _calendar_part(self, feature: Feature, value: str) -> str:
        """From its encoded date."""
        assert feature.column.part
        if offsets := local_offsets(feature.source):
            ends = [*offsets.changes.astype(int).tolist(), math.inf]
            spells = (f"({_literal(end)}, {ahead:.0f})" for end, ahead in zip(ends, offsets.ahead, strict=True))
            value = self._call("_local", value, self._table("OFFSETS", f"[{', '.join(spells)}]"))
        part = feature.column.part.name
        value += f" // {tick_of(feature.source, part):.0f}"
        for times, plus, modulus, divisor in CYCLES[part].steps:
            value = f"({value}{f' * {times}' * (times > 1)} + {plus}) % {modulus}{f' // {divisor}' * (divisor > 1)}"
        pairs = ", ".join(f"{number}: {_literal(found)}" for number, found in feature.by_number.items())
        return f'{{{pairs}}}.get({value}, float("nan"))' if pairs else value


def _listed(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(_literal, values))}]"


def _known_labels(feature: Feature, codes: Mapping[Any, int | None]) -> str:
    """Each spelling of a label, with its code or with the label as the tests spell it."""
    labels = feature.column.categories
    found = range(len(labels)) if feature.is_coded else labels
    pairs = (f"{_literal(key)}: {code if code is None else _literal(found[code])}" for key, code in codes.items())
    return f"{{{', '.join(pairs)}}}"


def _literal(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    text = repr(str(value) if isinstance(value, str) else value)
    return f'"{text[1:-1]}"' if text[0] == "'" and '"' not in text else text
