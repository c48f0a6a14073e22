"""The small tree as lines to print, with what each leaf did on held-out rows."""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.learners import TREE
from weald.evaluation.baseline.run import Result
from weald.export.rules import Branch, Rules
from weald.report.phrases import number, shown


class Leaf(NamedTuple):
    says: str
    rows: int
    label: int | None = None  # the class that it says, as an index into the target's
    right: int = 0
    counts: Array | None = None  # of each class
    mean: float | None = None  # of a numeric target


class Line(NamedTuple):
    condition: str
    rule: tuple[str, ...]  # the conditions down to here, without those that a later one implies
    continues: tuple[bool, ...]  # for this branch and each above it, whether a sibling follows
    leaf: Leaf | None


def tree_lines(result: Result, most_levels: int) -> list[Line]:
    rules = Rules(result.models[TREE.name])
    held_out = rules.model.encode(result.design.rows.features[result.design.split.held_out])
    ends = rules.model.predictor.leaves(held_out)[:, 0]
    while (is_folded := (ends > 0) & rules.is_end[rules.table.parents[ends]]).any():
        ends = np.where(is_folded, rules.table.parents[ends], ends)

    def leaf(node: int) -> Leaf | None:
        says = rules.model.predictions_from_raw(rules.raw_scores[[node]]).item()
        return _leaf(result, says, ends == node) if rules.is_end[node] else None

    def condition(branch: Branch) -> str:
        return f"{shown(rules.name(branch.parent))} {shown(str(rules.test(branch, most_levels)), 40 * most_levels)}"

    lines = []
    for branch in rules.branches():
        path = rules.path_to(branch.node)
        rule = [step for i, step in enumerate(path) if not any(_implies(rules, b, step) for b in path[i + 1 :])]
        continues = tuple(step.is_left for step in path)
        lines.append(Line(condition(branch), tuple(map(condition, rule)), continues, leaf(branch.node)))
    return lines or [Line("every row", ("every row",), (False,), leaf(0))]


def _implies(rules: Rules, later: Branch, earlier: Branch) -> bool:
    """Whether a later test of the same column is narrower, and is worded so that it can stand alone."""
    test = rules.test(later, 2)
    is_narrower = later.levels is not None or later.is_left == earlier.is_left
    stands_alone = test.operator in ("<=", ">", "is", "in") and not test.or_missing
    return rules.table.feature[later.parent] == rules.table.feature[earlier.parent] and is_narrower and stands_alone


def _leaf(result: Result, says: object, reached: Array) -> Leaf:
    truth = result.truth.values[reached]
    if result.truth.task == "regression":
        return Leaf(number(says, 3), len(truth), mean=float(truth.mean()) if len(truth) else None)
    right = int(np.sum(result.held_out[TREE.name].predicted[reached] == truth))
    counts = np.bincount(truth, minlength=len(result.truth.names))
    return Leaf(shown(says, 40), len(truth), result.truth.names.index(str(says)), right, counts)
