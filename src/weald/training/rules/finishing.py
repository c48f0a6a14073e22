"""From the search's tests on cells to trees: round thresholds, the best rule first, and nothing needless."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.grow.thresholds import POWERS_OF_TEN, settle_threshold
from weald.kernels.jit.pointers import Record
from weald.kernels.rules.state import AMONG, AT_MOST, NOT_AMONG, UNUSED
from weald.model.conditions import AtMost, Condition, InSet, IsMissing
from weald.model.editing import LeafNode, SplitNode, build_tree
from weald.model.trees import Trees, join
from weald.training.rules.examples import Examples
from weald.training.rules.strictness import ChosenRules
from weald.training.workspace import threshold_styles

_NO_WEIGHT = 1e-9  # of a leaf that only near misses reach


@dataclass
class _Test:
    condition: Condition
    passes_left: bool
    passes: Array  # by example


def rule_trees(examples: Examples, choice: ChosenRules, positive: int) -> list[Trees]:
    """Build a tree for each rule that catches a positive which the others miss."""
    styles = threshold_styles(examples.data.schema, rounds=True)
    rules = [
        [_as_test(examples, test, cells) for test, cells in zip(tests, listed, strict=True) if test.kind != UNUSED]
        for tests, listed in zip(choice.tests, choice.listed, strict=True)
    ]
    rules = _by_catch([_without_implied(rule) for rule in rules], examples.is_positive)
    for rule in rules:
        is_open = ~np.any([_fires(other) for other in rules if other is not rule], axis=0)
        for test in rule:
            _round(examples, test, is_open & _fires([other for other in rule if other is not test]), styles)
    return [_as_tree(examples, rule, positive) for rule in rules]


def join_rules(examples: Examples, trees: list[Trees], positive: int) -> Trees:
    never = _leaf(1 - positive, examples.data.n_rows)
    return join(trees or [build_tree(never, examples.grid.n_columns)])


def _as_test(examples: Examples, test: Record, listed: Array) -> _Test:
    column = int(test.feature)
    is_left = test.kind in (AT_MOST, AMONG)
    listed = np.sort(listed[: test.n_listed])
    cells = examples.cells[:, column]
    missing_cell = examples.grid.starts[column]
    if test.kind in (AMONG, NOT_AMONG):
        codes = tuple(examples.values[listed].astype(int).tolist())
        return _Test(InSet(column, codes), is_left, np.isin(cells, listed) == is_left)
    if test.cut == missing_cell:
        return _Test(IsMissing(column), not is_left, (cells == missing_cell) == is_left)
    passes = np.where(cells == missing_cell, bool(test.takes_missing), (cells <= test.cut) == is_left)
    return _Test(AtMost(column, examples.values[test.cut], bool(test.takes_missing) == is_left), is_left, passes)


def _fires(rule: list[_Test]) -> Array:
    return np.asarray(np.all([test.passes for test in rule], axis=0))


def _without_implied(rule: list[_Test]) -> list[_Test]:
    """Drop each test that a stricter one on its column implies."""
    for test in rule:
        others = [other for other in rule if other is not test]
        if any(one.condition.column == test.condition.column and test.passes[one.passes].all() for one in others):
            return _without_implied(others)
    return rule


def _by_catch(rules: list[list[_Test]], is_positive: Array) -> list[list[_Test]]:
    """Drop the rules that catch nothing of their own, and order the rest so that each catches most of what is left."""
    catches = {place: _fires(rule)[: len(is_positive)] & is_positive for place, rule in enumerate(rules)}
    for place in sorted(catches, key=lambda place: catches[place].sum()):
        own = catches.pop(place)
        if (own & ~np.any(list(catches.values()), axis=0)).any():
            catches[place] = own
    ordered = []
    while catches:
        ordered.append(max(catches, key=lambda place: catches[place].sum()))
        caught = catches.pop(ordered[-1])
        catches = {place: rows & ~caught for place, rows in catches.items()}
    return [rules[place] for place in ordered]


def _round(examples: Examples, test: _Test, decides: Array, styles: Array) -> None:
    """Move a threshold to a round number, past none of the examples whose verdict the test `decides`."""
    if not isinstance(asked := test.condition, AtMost):
        return
    values = examples.values[examples.cells[:, asked.column]]
    lower = values <= asked.threshold
    upper = values > asked.threshold
    below = values[lower].max()
    above = values[upper].min()
    middle = below / 2 + above / 2
    below = values[lower & decides].max() if (lower & decides).any() else below
    above = values[upper & decides].min() if (upper & decides).any() else above
    with np.errstate(over="ignore"):
        threshold = float(settle_threshold(below, above, middle, styles[asked.column], np.array(POWERS_OF_TEN))[0])
    test.condition = AtMost(asked.column, threshold, asked.missing_goes_left)
    test.passes = np.where(lower | upper, (values <= threshold) == test.passes_left, test.passes)


def _as_tree(examples: Examples, rule: list[_Test], positive: int) -> Trees:
    """A chain of splits in the order of the table's columns, so that two bounds on one column stand together."""
    rule = sorted(rule, key=lambda test: (test.condition.column, test.passes_left))
    n_rows = examples.data.n_rows
    reach = [n_rows, *np.logical_and.accumulate([test.passes[:n_rows] for test in rule]).sum(axis=1).tolist()]
    node: SplitNode | LeafNode = _leaf(positive, reach[-1])
    for place, test in reversed(list(enumerate(rule))):
        failed = _leaf(1 - positive, reach[place] - reach[place + 1])
        node = SplitNode(test.condition, node, failed) if test.passes_left else SplitNode(test.condition, failed, node)
    return build_tree(node, examples.grid.n_columns, examples.missing_in)


def _leaf(label: int, n_rows: int) -> LeafNode:
    return LeafNode(np.eye(2)[label].tolist(), n_rows, n_rows or _NO_WEIGHT)
