"""A model as tests and answers, in no language yet. SQL, Python and ONNX are all written from this.

Each split becomes a `Test` that a missing value or a new label fails, which is how SQL treats NULL and Python
treats NaN. A tree becomes a chain of "if this test, then that branch; ...; otherwise this answer". Only one
child of a split is nested, and in a large tree it is the simpler one: nesting then grows with the logarithm of
the number of leaves, whatever the depth.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.labels import meaning
from weald.data.schema import Column
from weald.errors import InputError
from weald.export.rule_list import rule_paths
from weald.export.tree_wording import Branch
from weald.export.values import value_text
from weald.learners import LEARNERS
from weald.model.conditions import InSet, left_levels
from weald.model.model import Model, as_model, hazard_of
from weald.model.nodes import NodeTable
from weald.model.output import LARGEST_EXPONENT, least_lead

_PLAIN_NESTING = 7  # up to here no test is negated for the sake of nesting less
_MOST_READ = 1000  # nodes of a model that is written for people to read; past it, for speed
_MOST_LISTED = 16  # labels of a column whose order is cut, before it is shorter to number them


@dataclass(frozen=True)
class Feature:
    """A column that some split tests."""

    column: Column
    is_coded: bool  # its labels are turned into their places in `column.categories`, which are cut like numbers
    may_be_boolean: bool
    source: Column  # the table's column that it is read from: itself, or the one that it is derived from

    @property
    def reads_text(self) -> bool:
        """Whether it is derived from the words of its source."""
        return self.column.derived is not None and self.source.kind in ("text", "category")

    @property
    def missing_words(self) -> list[str]:
        """The user's ways to write a missing number or time, other than those that are plainly a number."""
        if self.source.kind != "number":
            return list(self.source.missing_texts)
        return [text for text in self.source.missing_texts if isinstance(meaning(text), str)]


class Test(NamedTuple):
    column: Column
    operator: Literal["<=", ">", "in"]
    threshold: float
    labels: tuple[Any, ...] = ()

    @property
    def is_presence(self) -> bool:
        """Whether every value passes that is not missing."""
        return self.operator == "<=" and self.threshold == math.inf

    @property
    def remark(self) -> str:
        """The threshold as a date or a time, where it stands for one."""
        is_time = self.column.kind in ("date", "datetime", "time") and math.isfinite(self.threshold)
        return value_text(self.column, self.threshold) if is_time else ""


class Clause(NamedTuple):
    """One line of a chain: "if" with a test, or else "otherwise", which ends it. With no answer, a chain is nested."""

    nesting: int
    test: Test | None
    is_negated: bool
    answer: Any


class Program:
    def __init__(self, fitted: Any, horizons: Any = ()) -> None:
        self.model = model = as_model(fitted).with_horizons(horizons)
        if model.trees.n_outputs > 1 and not model.hazard:
            raise InputError(f"this model predicts {model.trees.n_outputs} targets at once; export one for each")
        self.is_large = len(model.trees.nodes) > _MOST_READ
        self.features = _features(model, self.is_large)
        self.doubts_points = model.conventions.decimal == ","  # the text 1.234 was then a thousand and more
        self._asked: set[int] = set()
        self.labels: list[Any] = list(map(_plain, model.classes.tolist())) if model.task.has_classes else []
        self.alert = None if model.threshold is None else model.positive  # the class that a threshold decides on
        # A row is an anomaly if its raw score is below this.
        self.odd_below = None if model.task.has_target else model.output.longest_odd_path(model.threshold)

    def predicted_number(self, value: str, greatest: str, least: str, number: Callable[[float], str]) -> str:
        """A regression's prediction from its raw score, as SQL and Python both write it."""

        def within(value: str, lowest: float, highest: float) -> str:
            if lowest > -math.inf:
                value = f"{greatest}({value}, {number(float(lowest))})"
            return f"{least}({value}, {number(float(highest))})" if highest < math.inf else value

        output = self.model.output
        if output.link == "exp":
            value = f"exp({within(value, -LARGEST_EXPONENT, LARGEST_EXPONENT)})"
        return within(value, *output.bounds) if output.bounds else value

    @property
    def has_plain_verdicts(self) -> bool:
        """Whether the prediction is all that there is to give, and one tree's leaf says it."""
        return len(self.model.trees) == 1 and self.odd_below is None and not self.model.hazard

    def risk(self, scores: list[str], number: Callable[[float], str]) -> str:
        """A survival model's prediction from its raw scores, as SQL and Python both write it."""
        return f"({' + '.join(scores)}) / {number(float(len(scores)))}"

    def event_probabilities(self, scores: list[str], least: str, number: Callable[[float], str]) -> list[str]:
        """Likewise its probability of the event by each horizon."""
        hazard = hazard_of(self.model)
        probabilities = []
        for amounts in hazard.by_period(hazard.horizons).T.tolist():
            periods = [pair for pair in zip(amounts, scores, strict=True) if pair[0]] or [(0.0, scores[0])]
            terms = [f"{number(amount)} * exp({score})" for amount, score in periods]
            probabilities.append(f"1 - exp(-{least}({' + '.join(terms)}, {number(LARGEST_EXPONENT)}))")
        return probabilities

    @property
    def needed(self) -> list[Feature]:
        """The columns of the tests written so far, which leaves out those that only folded splits test."""
        return [self.features[j] for j in sorted(self._asked)]

    @property
    def way_out(self) -> str:
        """What to do with a model that is too large for SQL or Python."""
        return f"export it to ONNX, or {LEARNERS[self.model.kind].to_shrink}"

    def tables(self) -> Iterator[NodeTable]:
        return map(self.model.tree, range(len(self.model.trees)))

    def verdicts(self) -> "Outline":
        """A single tree whose answers are indexes into `labels`, or the predicted numbers."""
        model = self.model
        trees = self.model.trees
        if trees.has_sparse_values and model.is_vote and self.alert is None:
            # Of a record's classes the likeliest, and the first of a tie.
            owners = np.arange(len(trees.leaf_rows)).repeat(np.diff(trees.value_starts))
            order = np.lexsort((trees.value_classes, -trees.values, owners))
            verdicts = trees.value_classes[order].take(trees.value_starts[:-1], mode="clip")
        else:
            decide = model.class_indexes_from_raw if self.labels else model.predictions_from_raw
            verdicts = decide(model.leaf_raw_scores())
        return Outline(self, model.tree(), verdicts[trees.records()])

    def alarm(self, raw: Callable[[int], str], number: Callable[[float], str]) -> str:
        """The test of the decision threshold, as SQL and Python both write it, from each class's raw score."""
        assert self.alert is not None and self.model.threshold is not None
        if self.model.output.link != "softmax":
            return f"{raw(self.alert)} > {number(float(self.model.threshold))}"
        return f"{raw(self.alert)} - {raw(1 - self.alert)} > {number(least_lead(self.model.threshold))}"

    def rules(self) -> list[list[Clause]]:
        """The tests that must all hold, for each rule of a rule list."""
        return [[self._holds(words.table, branch) for branch in path] for words, path in rule_paths(self.model)]

    def rule_verdicts(self) -> tuple[Any, Any]:
        """The labels that a rule list gives a row for which a rule holds, and any other row."""
        assert self.model.positive is not None
        votes = np.eye(2)[[self.model.positive, 1 - self.model.positive]]
        fired, quiet = self.model.class_indexes_from_raw(votes).tolist()
        return self.labels[fired], self.labels[quiet]

    def _holds(self, table: NodeTable, branch: Branch) -> Clause:
        """Make the test of a rule's branch. One that missing values must pass is the other branch's, negated."""
        asked = table.condition(branch.parent)
        column = self.features[asked.column].column
        self._asked.add(asked.column)
        codes = branch.other_levels if branch.takes_missing else branch.levels
        if not isinstance(asked, InSet) and codes is None:
            test = Test(column, "<=" if branch.is_left != branch.takes_missing else ">", asked.threshold)
        else:
            test = Test(column, "in", math.nan, tuple(column.categories[code] for code in codes or ()))
        return Clause(0, test, branch.takes_missing, None)

    def test(self, table: NodeTable, split: int) -> Test:
        asked = table.condition(split)
        feature = self.features[asked.column]
        passes_right = asked.missing_goes_left
        column = feature.column
        self._asked.add(asked.column)
        if isinstance(asked, InSet):
            if feature.is_coded:  # a set, among the column's cuts
                return Test(Column(column.name), "in", math.nan, asked.codes)
        elif column.kind != "category" or feature.is_coded:
            return Test(column, ">" if passes_right else "<=", asked.threshold)
        codes = left_levels(asked, len(column.categories))
        codes = np.setdiff1d(np.arange(len(column.categories)), codes) if passes_right else codes
        return Test(column, "in", math.nan, tuple(column.categories[code] for code in codes))


class Outline:
    """One tree that gives `answers[leaf]`. A split whose leaves all give one answer is an end like a leaf."""

    def __init__(self, program: Program, table: NodeTable, answers: Array) -> None:
        self.program = program
        self.table = table
        self.is_end, self.answers = table.fold(answers)
        self._height = np.zeros(table.node_count, np.intp)
        self._nesting = np.zeros(table.node_count, np.intp)  # the least that the node's chain needs
        for splits in reversed(table.splits_by_depth):
            left = table.children_left[splits]
            right = table.children_right[splits]
            is_end = self.is_end[splits]
            self._height[splits] = ~is_end * (np.maximum(self._height[left], self._height[right]) + 1)
            one = self._nesting[left]
            other = self._nesting[right]
            self._nesting[splits] = ~is_end * (np.maximum(one, other) + (one == other))
        self.n_tests = int(np.count_nonzero(~self.is_end))

    def children(self, split: int) -> tuple[int, int]:
        """Where a row goes if it passes the split's test, and where if it fails."""
        left = int(self.table.children_left[split])
        return (left + 1, left) if self.table.missing_go_to_left[split] else (left, left + 1)

    def lines(self) -> Iterator[Clause]:
        stack = [(0, 0)]
        while stack:
            node, nesting = stack.pop()
            if self.is_end[node]:
                yield Clause(nesting, None, False, self.answers[node].tolist())
                continue
            nested, rest = self.children(node)
            is_plain = nesting + self._height[node] <= _PLAIN_NESTING
            is_negated = bool(not is_plain and self._nesting[nested] > self._nesting[rest])
            if is_negated:
                nested, rest = rest, nested
            answer = self.answers[nested].tolist() if self.is_end[nested] else None
            yield Clause(nesting, self.program.test(self.table, node), is_negated, answer)
            stack.append((rest, nesting))
            if answer is None:
                stack.append((nested, nesting + 1))


def unused_prefix(wanted: str, names: list[str]) -> str:
    """A start for an export's own names that none of the user's has, in any case."""
    while any(name.lower().startswith(wanted) for name in names):
        wanted = f"_{wanted}"
    return wanted


def _features(model: Model, is_large: bool) -> dict[int, Feature]:
    """Describe each column that some split tests, by position."""
    table = NodeTable(model.trees)
    tested = table.feature
    thresholds = table.threshold
    with_cuts = set(np.unique(tested[~np.isnan(thresholds)]).tolist())
    is_beyond_one = ((thresholds < 0) | (thresholds >= 1)) & np.isfinite(thresholds)
    beyond_one = set(np.unique(tested[is_beyond_one]).tolist())
    most_listed = 2 if is_large else _MOST_LISTED
    features = {}
    for j in np.unique(tested[~table.is_leaf]).tolist():
        column = model.schema.columns[j]
        is_coded = len(column.categories) > most_listed and j in with_cuts
        is_coded |= column.new_code is not None
        is_coded &= model.kind != "rules"  # whose labels are there to be read
        source = model.schema.columns[model.schema.source_of(j)]
        features[j] = Feature(column, is_coded, may_be_boolean=j not in beyond_one, source=source)
    return features


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)
