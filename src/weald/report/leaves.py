"""The small tree as lines to print, with what each leaf did on held-out rows."""

from typing import NamedTuple

import numpy as np

from weald.evaluation.baseline import Result
from weald.evaluation.metrics import Array
from weald.export.rules import Rules
from weald.report.phrases import number, shown


class Leaf(NamedTuple):
    says: str
    rows: int
    label: int | None = None  # the class that it says, as an index into the target's
    right: int = 0
    counts: Array | None = None  # of each class
    mean: float | None = None  # of a numeric target


class Line(NamedTuple):
    path: tuple[str, ...]  # the conditions from the root down to this branch
    continues: tuple[bool, ...]  # for each of them, whether a sibling follows
    leaf: Leaf | None

    @property
    def condition(self) -> str:
        return self.path[-1]


def tree_lines(result: Result, most_levels: int) -> list[Line]:
    rules = Rules(result.final["tree"].fitted.model)
    ends = rules.model.apply(result.problem.rows.features[result.problem.split.held_out])[:, 0]
    while (is_folded := (ends > 0) & rules.is_end[rules.table.parents[ends]]).any():
        ends = np.where(is_folded, rules.table.parents[ends], ends)

    def leaf(node: int) -> Leaf | None:
        says = rules.model.decide(rules.table.predictions[[node]]).item()
        return _leaf(result, says, ends == node) if rules.is_end[node] else None

    lines = {0: Line((), (), None)}
    for branch in rules.branches():
        above = lines[branch.parent]
        condition = (
            f"{shown(rules.name(branch.parent))} {shown(rules.test(branch, most_levels), 40 * most_levels)}"
        )
        lines[branch.node] = Line(
            (*above.path, condition), (*above.continues, branch.is_left), leaf(branch.node)
        )
    return list(lines.values())[1:] or [Line(("every row",), (False,), leaf(0))]


def _leaf(result: Result, says: object, reached: Array) -> Leaf:
    truth = result.truth.values[reached]
    if result.truth.classes is None:
        return Leaf(number(says, 3), len(truth), mean=float(truth.mean()) if len(truth) else None)
    right = int(np.sum(result.held_out["tree"].predicted[reached] == truth))
    counts = np.bincount(truth, minlength=len(result.truth.names))
    return Leaf(shown(says, 40), len(truth), result.truth.names.index(str(says)), right, counts)
