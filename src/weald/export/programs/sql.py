"""A model as one SELECT.

The innermost subquery reads the table's columns as the model does. A single tree is one CASE over that. A forest
has a CASE for each tree and class, added in the trees' order so that every bit, and so every tie, is the model's.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from weald.data.labels import caseless, meaning, usual_cases
from weald.data.schema import SECONDS_IN_A_DAY, Column, has_number_labels
from weald.errors import InputError
from weald.export.programs.dialects import Dialect, dialect_named
from weald.export.programs.program import Clause, Feature, Outline, Program, unused_prefix
from weald.export.programs.sql_refusals import refusals
from weald.export.recipes import emitter_of
from weald.export.recipes.emitter import SourceCode
from weald.model.output import LARGEST_EXPONENT

_MOST_ARGUMENTS = 100  # of a function; SQLite takes 127
_CACHED_NUMBERS = 2**16  # a forest repeats its thresholds and values, and each is slow to write exactly
_MOST_IN_LIST = 2  # labels, in a large model: for each longer IN, SQLite builds an index and DuckDB a join
_ASCII_TO_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def to_sql(
    model: Any,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    *,
    keep: str | Sequence[str] = (),
    probabilities: bool = False,
    horizons: float | Sequence[float] = (),
) -> str:
    """Export a model as one SQL query.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    table : str or tuple of str, default="data"
        The table to select from: a name, or (schema, name).
    dialect : {"sqlite", "postgresql", "duckdb"}, default="sqlite"
        The database that will run the query.
    keep : str or list of str, default=()
        Columns of the table to pass along, such as a key.
    probabilities : bool, default=False
        Whether to add a column `p_<class>` for each class.
    horizons : float or list of float, default=()
        For a survival model, the times by which to give the probability of the event. By default, the model's own.

    Returns
    -------
    str
        A SELECT whose first column is `prediction`. A rule list also gives `rule`, the first that holds. A survival
        model's prediction is its risk, and it gives a `p_event_by_<time>` for each horizon.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> import sqlite3
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE data AS SELECT 7 AS feature_0")
    >>> database.execute(weald.to_sql(tree)).fetchall()
    [('high',)]
    >>> database.close()
    """
    query = _Query(Program(model, horizons), dialect_named(dialect), [keep] if isinstance(keep, str) else list(keep))
    return query.write([table] if isinstance(table, str) else table, probabilities)


class _Query:
    def __init__(self, program: Program, dialect: Dialect, keep: list[str]) -> None:
        self.program = program
        self.dialect = dialect
        self.keep = keep
        names = [column.name for feature in program.features.values() for column in (feature.column, feature.source)]
        self._refuse_duplicate_names(names + keep)
        self.own = unused_prefix("weald_", names)
        self.kept = [f"{self.own}kept_{place + 1}" for place in range(len(keep))]
        self.n_tests = self.n_nested = 0
        self.has_look_ups = False
        self.number = lru_cache(_CACHED_NUMBERS)(dialect.number)
        self.double = lru_cache(_CACHED_NUMBERS)(dialect.double)

    def write(self, table: Sequence[str], probabilities: bool) -> str:
        program = self.program
        name = self.dialect.name
        probabilities &= not program.model.hazard  # whose probabilities are always given
        if probabilities and not program.labels:
            kind = f"a {program.model.task}" if program.model.task.has_target else "an anomaly"
            raise InputError(f"{kind} model has no probabilities to export")
        stages = []
        if program.model.kind == "rules":
            rule = f"{self.own}rule"
            stages.append([*self.kept, f"{self._first_rule()} AS {rule}"])
            answers = self._answers_by_rule(rule, probabilities)
        elif program.has_plain_verdicts and not probabilities:
            answers = [self._case(program.verdicts(), self._verdict) + " AS prediction"]
        else:
            stages, answers = self._by_scores(probabilities)
        answers += [f"{alias} AS {name(column)}" for column, alias in zip(self.keep, self.kept, strict=True)]
        inputs = [f"{self._read(feature)} AS {name(feature.column.name)}" for feature in program.needed]
        inputs += [f"t.{name(column)} AS {alias}" for column, alias in zip(self.keep, self.kept, strict=True)]
        stages.insert(0, inputs or ["1 AS one"])
        self._refuse_shape([*stages, answers])
        source = ".".join(map(name, table)) + " AS t" + refusals(program, self.dialect)
        is_costly = program.is_large or len(stages) > 1 or self.has_look_ups
        fence = f"\n{self.dialect.fence}" if self.dialect.fence and is_costly else ""
        for depth, stage in enumerate(stages):
            indent = "" if depth else "  "
            alias = f"sums_{depth}" if depth else "features"
            source = f"(\n{_select(stage, source, indent)}{fence}\n) AS {alias}"
        return _select(answers, source) + "\n"

    def _by_scores(self, probabilities: bool) -> tuple[list[list[str]], list[str]]:
        """Write the subqueries that add up the trees, and the answers that follow from their scores."""
        program = self.program
        is_softmax = program.model.output.link == "softmax"
        needs_all = program.alert is None or probabilities or is_softmax
        classes = [i for i in range(program.model.trees.n_values) if needs_all or i == program.alert]
        scores = {index: f"{self.own}score_{index + 1}" for index in classes}
        stages = self._sums(scores)
        answers = [self._decision(scores) + " AS prediction"]
        if program.odd_below is not None:
            answers.append(f"POWER({self.double(2.0)}, -{scores[0]}) AS anomaly_score")
        if hazard := program.model.hazard:
            by_horizon = program.event_probabilities(list(scores.values()), self.dialect.least, self.double)
            for name, probability in zip(hazard.probability_names, by_horizon, strict=True):
                answers.append(f"{probability} AS {self.dialect.name(name)}")
        if probabilities and is_softmax:
            more_stages, scores = self._softmax(scores)
            stages += more_stages
        if probabilities:
            for index, label in enumerate(program.labels):
                answers.append(f"{scores[index]} AS {self.dialect.name(f'p_{label}')}")
        return stages, answers

    def _softmax(self, scores: dict[int, str]) -> tuple[list[list[str]], dict[int, str]]:
        """Write two more subqueries, and each class's probability from them."""
        top = f"{self.own}top"
        total = f"{self.own}total"
        carried = [*self.kept, *scores.values()]
        highest = self._greatest([*scores.values(), scores[0]])  # with one argument, SQLite's MAX is an aggregate
        lowest_exponent = f"{-LARGEST_EXPONENT:.0f}"  # PostgreSQL takes an underflow for an error
        powers = {i: f"EXP({self._greatest([f'{score} - {top}', lowest_exponent])})" for i, score in scores.items()}
        stages = [
            [*carried, f"{highest} AS {top}"],
            [*carried, top, f"{' + '.join(powers.values())} AS {total}"],
        ]
        return stages, {index: f"{power} / {total}" for index, power in powers.items()}

    def _read(self, feature: Feature) -> str:
        dialect = self.dialect
        cell = dialect.cell(feature.source.name)
        if feature.source.kind == "category" and not feature.column.derived:
            return self._label(feature, cell)
        value = cell if feature.reads_text else self._encoded(feature, cell)
        if not feature.column.derived:
            return value
        self.has_look_ups = True
        return emitter_of(feature.column, feature.source).sql(dialect, SourceCode(cell, value), feature.is_coded)

    def _encoded(self, feature: Feature, cell: str) -> str:
        """A column of numbers or times as the trees compare it, with NULL for each of its missing values."""
        source = feature.source
        dialect = self.dialect
        if source.kind == "number":
            value = dialect.as_number(cell, feature.may_be_boolean)
            if words := ", ".join(map(dialect.text, feature.missing_words)):
                value = f"CASE WHEN TRIM({dialect.as_text(cell)}) NOT IN ({words}) THEN {value} END"
        elif source.is_whole_days:
            value = dialect.as_day(cell)
        elif source.kind == "date":
            value = f"{dialect.as_seconds(cell, source.kind)} / {SECONDS_IN_A_DAY}"
        else:
            value = dialect.as_seconds(cell, source.kind)
        if not source.missing_values:
            return value
        if len(source.missing_values) == 1:
            return f"NULLIF({value}, {self.number(*source.missing_values)})"
        return f"CASE WHEN {value} NOT IN ({', '.join(map(self.double, source.missing_values))}) THEN {value} END"

    def _label(self, feature: Feature, value: str) -> str:
        """Read a label as `Column.code_of` does, and give its code or else the label as the tests spell it."""
        column = feature.column
        dialect = self.dialect
        text = dialect.as_text(value)
        number = dialect.meant_number(value)
        if has_number_labels(column) and not feature.is_coded:
            return number
        lists_all = feature.is_coded or None in column.spellings.values()
        exact = []
        trimmed = []
        numbers = []
        for key, code in column.spellings.items():
            if code is None:
                continue
            label = str(column.categories[code])
            found = str(code) if feature.is_coded else dialect.text(label)
            meant = meaning(key)
            if not isinstance(key, str):
                if meant == key:
                    numbers.append((dialect.double(float(key)), found))
            elif meant == key:
                if lists_all or key != label:
                    trimmed.append((dialect.text(key), found))
            elif isinstance(meant, str) or column.spellings[meant] != code:
                exact.append((dialect.text(key), found))
        in_any_case = [
            (dialect.text(form), str(code) if feature.is_coded else dialect.text(str(column.categories[code])))
            for form, code in _lowered_spellings(column).items()
        ]
        lowered = f"RTRIM(LOWER(TRIM({text})), '.')"
        tries = (text, exact), (f"TRIM({text})", trimmed), (number, numbers), (lowered, in_any_case)
        ways = [dialect.look_up(sought, pairs) for sought, pairs in tries if pairs]
        self.has_look_ups |= bool(ways)
        if not lists_all:
            ways.append(f"TRIM({text})")
        if column.new_code is not None:
            ways.append(self._new_code(column, text, number))
        return f"COALESCE({', '.join(ways)})" if len(ways) > 1 else ways[0]

    def _new_code(self, column: Column, text: str, number: str) -> str:
        """Read a value that is no known label: the column's `new_code`, or NULL if it spells a missing value."""
        words = [self.dialect.text(meant) for meant in column.missing_meanings if isinstance(meant, str)]
        is_new = f"TRIM({text}) NOT IN ({', '.join(words)})"
        if numbers := [self.double(meant) for meant in column.missing_meanings if isinstance(meant, float)]:
            is_new += f" AND ({number} IN ({', '.join(numbers)})) IS NOT TRUE"
        return f"CASE WHEN {is_new} THEN {column.new_code} END"

    def _category(self, label: Any, is_number: bool) -> str:
        return self.number(float(label)) if is_number else self.dialect.text(str(label))

    def _verdict(self, verdict: Any) -> str:
        return self.dialect.label(self.program.labels[verdict]) if self.program.labels else self.double(verdict)

    def _case(self, outline: Outline, answer: Callable[[Any], str]) -> str:
        self.n_tests += outline.n_tests
        if self.n_tests > self.dialect.most_tests:
            limit = f"{self.dialect.most_tests:,} comparisons, past which {self.dialect.title} plans too slowly"
            raise InputError(f"this model needs more than {limit}; {self.program.way_out}")
        if not outline.n_tests:
            return answer(outline.answers[0].tolist())
        texts = ["CASE"]
        for line in outline.lines():
            self.n_nested = max(self.n_nested, line.nesting + 1)
            indent = "  " * (line.nesting + 1)
            if line.test is None:
                texts += [f"{indent}  ELSE {answer(line.answer)}", f"{indent}END"]
            else:
                then = "CASE" if line.answer is None else answer(line.answer)
                texts.append(f"{indent}  WHEN {self._condition(line)} THEN {then}")
        return "\n".join(texts)

    def _first_rule(self) -> str:
        """The number of the first rule that holds, or NULL."""
        lines = [
            f"\n    WHEN {' AND '.join(map(self._condition, tests))} THEN {number}"
            for number, tests in enumerate(self.program.rules(), 1)
        ]
        return f"CASE{''.join(lines)}\n  END" if lines else "CAST(NULL AS INTEGER)"

    def _answers_by_rule(self, rule: str, probabilities: bool) -> list[str]:
        def either(fired: str, quiet: str) -> str:
            return f"CASE WHEN {rule} IS NOT NULL THEN {fired} ELSE {quiet} END"

        program = self.program
        name = self.dialect.name
        answers = [either(*map(self.dialect.label, program.rule_verdicts())) + " AS prediction"]
        for index, label in enumerate(program.labels if probabilities else []):
            score = float(index == program.model.positive)
            answers.append(f"{either(self.double(score), self.double(1 - score))} AS {name(f'p_{label}')}")
        return [*answers, f"{rule} AS {name('rule')}"]

    def _condition(self, line: Clause) -> str:
        test = line.test
        assert test is not None
        name = self.dialect.name(test.column.name)
        if test.is_presence:
            return f"{name} IS NULL" if line.is_negated else f"{name} IS NOT NULL"
        if test.operator == "in":
            is_number = has_number_labels(test.column)
            labels = [self._category(label, is_number) for label in test.labels] or ["NULL"]
            condition = self._membership(name, labels)
        else:
            condition = f"{name} {test.operator} {self.number(test.threshold)}"
            if test.remark:
                condition += f" /* {test.remark} */"
        return f"({condition}) IS NOT TRUE" if line.is_negated else condition

    def _membership(self, name: str, labels: list[str]) -> str:
        if len(labels) == 1:
            return f"{name} = {labels[0]}"
        if self.program.is_large and len(labels) > _MOST_IN_LIST:
            return f"CASE {name} {' '.join(f'WHEN {label} THEN TRUE' for label in labels)} END"
        return f"{name} IN ({', '.join(labels)})"

    def _sums(self, scores: dict[int, str]) -> list[list[str]]:
        """Subqueries that each add some trees to the scores; the last one finishes them."""
        terms: dict[int, list[str]] = {index: [] for index in scores}
        for table in self.program.tables():
            for index in scores:
                terms[index].append(self._case(Outline(self.program, table, table.predictions[:, index]), self.double))
        stages = []
        n_trees = len(self.program.model.trees)
        columns = [self.dialect.name(feature.column.name) for feature in self.program.needed]
        step = self.dialect.trees_a_sum(n_trees)
        for first in range(0, n_trees, step):
            is_last = first + step >= n_trees
            stages.append([*self.kept] if is_last else [*self.kept, *columns])
            for index, score in scores.items():
                so_far = [f"sums_{len(stages) - 1}.{score}"] if first else []
                total = " + ".join(so_far + terms[index][first : first + step])
                stages[-1].append(f"{self._finished(total, index) if is_last else total} AS {score}")
        return stages

    def _finished(self, total: str, index: int) -> str:
        """A sum as what verdicts compare: its raw score, clipped if that is the link."""
        output = self.program.model.output
        raw = f"({total}) / {self.number(float(output.divisor))}"
        raw += f" + {self.double(float(output.bias[index]))}" if output.bias else ""
        if output.link == "clip":
            return f"1 - {self.dialect.greatest}(1 - {self.dialect.greatest}({raw}, 0), 0)"
        return raw

    def _decision(self, scores: dict[int, str]) -> str:
        labels = [self.dialect.label(label) for label in self.program.labels]
        alert = self.program.alert
        if self.program.odd_below is not None:
            return f"CASE WHEN {scores[0]} < {self.number(self.program.odd_below)} THEN -1 ELSE 1 END"
        if self.program.model.hazard:
            return self.program.risk(list(scores.values()), self.double)
        if not labels:
            return self.program.predicted_number(scores[0], self.dialect.greatest, self.dialect.least, self.double)
        if len(labels) == 1:
            return labels[0]
        if alert is not None:
            is_alert = self.program.alarm(scores.__getitem__, self.number)
            return f"CASE WHEN {is_alert} THEN {labels[alert]} ELSE {labels[1 - alert]} END"
        choices = "".join(f"\n    WHEN {scores[index]} THEN {label}" for index, label in enumerate(labels))
        return f"CASE {self._greatest(list(scores.values()))}{choices}\n  END"

    def _greatest(self, values: list[str]) -> str:
        if len(values) > _MOST_ARGUMENTS:
            half = len(values) // 2
            values = [self._greatest(values[:half]), self._greatest(values[half:])]
        return f"{self.dialect.greatest}({', '.join(values)})"

    def _refuse_duplicate_names(self, names: list[str]) -> None:
        """Refuse names that the database takes for one, even if no split tests the other: the table has both."""
        needed = {self.dialect.identity(name): name for name in names}
        for name in names + self.program.model.schema.names:
            if (other := needed.get(self.dialect.identity(name), name)) != name:
                raise InputError(f"{self.dialect.title} cannot tell the column {name!r} from {other!r}; rename one")

    def _refuse_shape(self, stages: list[list[str]]) -> None:
        title = self.dialect.title
        most = self.dialect.most_columns
        if (width := max(map(len, stages))) > most:
            raise InputError(
                f"this model needs {width:,} columns at once, and {title} takes {most:,}; {self.program.way_out}"
            )
        if not self.dialect.can_nest(len(stages) - 2, self.n_nested):
            raise InputError(f"this model needs deeper nesting than {title} takes; {self.program.way_out}")


def _lowered_spellings(column: Column) -> dict[str, int]:
    """The codes of a column that ignores case, by what LOWER makes of its labels. It may change only A to Z."""
    found = dict(column.caseless_spellings)
    for form, code in column.caseless_spellings.items():
        spellings = [str(column.categories[code]), *usual_cases(form)]
        alike = (text.strip(" ").rstrip(".") for text in spellings if caseless(text) == form)
        found |= {text.translate(_ASCII_TO_LOWER): code for text in alike}
    return found


def _select(columns: list[str], source: str, indent: str = "") -> str:
    listed = ",\n".join(f"{indent}  {column}" for column in columns)
    return f"{indent}SELECT\n{listed}\n{indent}FROM {source}"
