"""A model as a Python module that imports nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.zones import needs_zone
from weald.errors import InputError
from weald.export.programs.program import Clause, Feature, Outline, Program
from weald.export.programs.python_source import Definitions, literal
from weald.export.recipes import emitter_of
from weald.export.recipes.emitter import SourceCode
from weald.model.trees import Trees

MOST_SPLITS = 500_000  # Python needs about 5 KB of memory a split to compile the module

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
_SURVIVAL = """
from math import exp


def predict(row):
    raw = _log_hazard_ratios(row)
    return {risk}


def event_probabilities(row):
    raw = _log_hazard_ratios(row)
    return {{
{probabilities}
    }}


def _log_hazard_ratios(row):  # one for each period of the follow-up
    row = _read(row)
    sums = [0.0] * {n_periods}
    for tree in TREES:
        sums = [total + value for total, value in zip(sums, tree(row))]
    return [total / {divisor} + bias for total, bias in zip(sums, {bias})]
"""


def to_python(model: Any, *, probabilities: bool = False, horizons: float | Sequence[float] = ()) -> str:
    """Export a model as a Python module that needs no other package.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    probabilities : bool, default=False
        Whether a single tree gets `predict_proba` too. A forest of classes always has it.
    horizons : float or list of float, default=()
        For a survival model, the times by which to give the probability of the event. By default, the model's own.

    Returns
    -------
    str
        The module's source. Its `predict(row)` takes a dict by column name, and `predict_proba(row)` gives a dict by
        label. A rule list also has `first_rule(row)`. A survival model predicts its risk, and has
        `event_probabilities(row)`, a dict by horizon.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> module = {}
    >>> exec(weald.to_python(tree), module)
    >>> module["predict"]({"feature_0": 7})
    'high'
    """
    program = Program(model, horizons)
    trees = program.model.trees
    if (n_splits := len(trees.nodes) - trees.n_leaves) > MOST_SPLITS:
        raise InputError(
            f"this model has {n_splits:,} splits, and Python needs gigabytes to compile more than {MOST_SPLITS:,}; "
            f"{program.way_out}"
        )
    is_plain = program.has_plain_verdicts and not (probabilities and program.labels)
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
        return literal(program.labels[verdict] if program.labels else verdict)

    yield "\n".join(["def predict(row):", "    row = _read(row)", *_body(program.verdicts(), answer)])


def _rule_list(program: Program) -> Iterator[str]:
    fired, quiet = map(literal, program.rule_verdicts())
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
        f"{literal(label)}: {'alert' if index == program.model.positive else '1.0 - alert'}"
        for index, label in enumerate(program.labels)
    )
    yield f"def predict_proba(row):\n    alert = 1.0 if first_rule(row) else 0.0\n    return {{{', '.join(scores)}}}"


def _sum_of_trees(program: Program) -> Iterator[str]:
    labels = [literal(label) for label in program.labels]
    output = program.model.output
    scores = "_raw_scores" if output.link == "softmax" else "predict_proba"
    if program.odd_below is not None:
        yield _ANOMALY.format(bar=literal(program.odd_below))
        yield _NUMBER.format(name="_path_length", finished=_finished(program))
    elif program.model.hazard:
        yield _survival(program, program.model.hazard.horizons)
    elif not labels:
        if output.link == "exp":
            yield "from math import exp"
        prediction = program.predicted_number(_finished(program), "max", "min", literal)
        yield _NUMBER.format(name="predict", finished=prediction)
    else:
        if (alert := program.alert) is None:
            yield _LIKELIEST.format(scores=scores)
        else:
            is_alert = program.alarm(lambda index: f"{scores}(row)[{labels[index]}]", literal)
            yield f"def predict(row):\n    return {labels[alert]} if {is_alert} else {labels[1 - alert]}"
        if output.link == "softmax":
            yield _SOFTMAX
        yield _SCORES.format(scores=scores, finished=_finished(program))
    names = [f"_tree_{index + 1}" for index in range(len(program.model.trees))]
    for name, table in zip(names, program.tables(), strict=True):
        answers, of_record = np.unique(_answers(table.trees, labels, bool(program.model.hazard)), return_inverse=True)
        outline = Outline(program, table, of_record[table.trees.records()])
        yield "\n".join([f"def {name}(row):", *_body(outline, answers.__getitem__)])
    classes = f"CLASSES = [{', '.join(labels)}]\n" if labels else ""
    bias = f"BIAS = dict(zip(CLASSES, {list(map(float, output.bias))}))\n" if labels and output.bias else ""
    yield f"{classes}{bias}TREES = [{', '.join(names)}]"


def _survival(program: Program, horizons: Sequence[float]) -> str:
    output = program.model.output
    scores = [f"raw[{period}]" for period in range(program.model.trees.n_values)]
    by_horizon = zip(horizons, program.event_probabilities(scores, "min", literal), strict=True)
    return _SURVIVAL.format(
        risk=program.risk(scores, literal),
        probabilities="\n".join(f"        {literal(horizon)}: {probability}," for horizon, probability in by_horizon),
        n_periods=len(scores),
        divisor=literal(output.divisor),
        bias=_listed(output.bias or [0.0] * len(scores)),
    )


def _finished(program: Program) -> str:
    """`total` as what verdicts compare: its raw score, clipped if that is the link."""
    output = program.model.output
    divisor = "len(TREES)" if output.divisor == len(program.model.trees) else literal(output.divisor)
    raw = f"total / {divisor}"
    if output.bias:
        raw += f" + {'BIAS[label]' if program.labels else literal(output.bias[0])}"
    if output.link == "clip":
        return f"min(max({raw}, 0.0), 1.0)"
    return raw


def _answers(tree: Trees, labels: list[str], has_periods: bool) -> Array:
    """Each record as source: its number, those of its periods, or those of the classes that are not zero."""
    if has_periods:
        return np.array([repr(tuple(record)) for record in tree.leaf_values().tolist()], object)
    values = tree.values.tolist()
    if not labels:
        return np.array([repr(value) for value in values], object)
    classes = tree.value_classes.tolist() if tree.has_sparse_values else cycle(range(len(labels)))
    starts = tree.value_starts.tolist() if tree.has_sparse_values else range(0, len(values) + 1, len(labels))
    shares = [f"{labels[i]}: {share!r}" if share else "" for i, share in zip(classes, values, strict=False)]
    records = (", ".join(filter(None, shares[start:stop])) for start, stop in pairwise(starts))
    return np.array([f"{{{record}}}" for record in records], object)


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
    line = f"{indent}if {' and '.join(map(_condition, tests))}:"
    return f"{line}  # {remarks}" if remarks else line


def _remark(line: Clause, names_column: bool) -> str:
    test = line.test
    assert test is not None
    remark = test.remark
    if test.is_presence:
        remark = "is missing" if line.is_negated else "is not missing"
    return f"{literal(test.column.name)} {remark}" if remark and names_column else remark


def _condition(line: Clause) -> str:
    test = line.test
    assert test is not None
    value = f"row[{literal(test.column.name)}]"
    negation = "not " if line.is_negated else ""
    if test.operator != "in":
        return f"{negation}{value} {test.operator} {literal(test.threshold)}"
    if len(test.labels) == 1:
        return f"{value} {'!=' if line.is_negated else '=='} {literal(test.labels[0])}"
    return f"{value} {negation}in {{{', '.join(map(literal, test.labels))}}}"


class _Reader:
    """Writes `_read`, and the helpers and tables that it needs."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.definitions = Definitions()

    def parts(self) -> Iterator[str]:
        entries = [f"        {literal(one.column.name)}: {self._value(one)}," for one in self.program.needed]
        yield "\n".join(["def _read(row):", "    return {", *entries, "    }"])
        yield from self.definitions.sources()

    def _value(self, feature: Feature) -> str:
        if feature.source.kind == "category" and not feature.column.derived:
            return self._label(feature)
        cell = f"row[{literal(feature.source.name)}]"
        value = cell if feature.reads_text else self._encoded(feature)
        if not feature.column.derived:
            return value
        source = SourceCode(cell, value)
        return emitter_of(feature.column, feature.source).python(self.definitions, source, feature.is_coded)

    def _label(self, feature: Feature) -> str:
        column = feature.column
        name = literal(column.name)
        labels = column.categories
        is_text = len(column.spellings) == len(labels) and all(isinstance(label, str) for label in labels)
        if is_text and not feature.is_coded and not column.caseless_spellings:
            return self.definitions.call("_text", f"row[{name}]")
        codes = dict.fromkeys(column.rounded_labels) | column.spellings
        known = self.definitions.table("LABELS", _known_labels(feature, codes))
        found = self.definitions.call("_look_up", "row", name, known)
        if column.caseless_spellings:
            lowered = self.definitions.table("LABELS", _known_labels(feature, column.caseless_spellings))
            found = self.definitions.call("_in_any_case", "row", name, known, lowered)
        if column.new_code is None:
            return found
        missing = self.definitions.table("MISSING_LABELS", _listed(column.missing_meanings))
        return self.definitions.call("_or_new", found, f"row[{name}]", str(column.new_code), missing)

    def _encoded(self, feature: Feature) -> str:
        """A column of numbers or times as the trees compare it, with NaN for each of its missing values."""
        source = feature.source
        value = f"row[{literal(source.name)}]"
        if feature.missing_words:
            value = self.definitions.call("_unless", value, _listed(feature.missing_words))
        if source.kind == "number":
            if self.program.doubts_points:
                value = self.definitions.call("_one_way", value)
            value = self.definitions.call("_number", value)
        elif (has_zone := needs_zone(source.zone)) is None:
            value = self.definitions.call("_seconds", value)
        else:
            value = self.definitions.call("_seconds", value, f"has_zone={has_zone}")
        if source.kind == "date":
            value += " // 86400" if source.is_whole_days else " / 86400"
        if source.missing_values:
            value = self.definitions.call("_unless", value, _listed(source.missing_values))
        return value


def _listed(values: Iterable[Any]) -> str:
    return f"[{', '.join(map(literal, values))}]"


def _known_labels(feature: Feature, codes: Mapping[Any, int | None]) -> str:
    """Each spelling of a label, with its code or with the label as the tests spell it."""
    labels = feature.column.categories
    found = range(len(labels)) if feature.is_coded else labels
    pairs = (f"{literal(key)}: {code if code is None else literal(found[code])}" for key, code in codes.items())
    return f"{{{', '.join(pairs)}}}"
