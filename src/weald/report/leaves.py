"""The small tree and the rules as lines to print, with what each did on held-out rows.

After cross-validation the saved models have no held-out rows, so the counts are of training rows and must be called so.
"""

from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.fitting import encoded_as_trained
from weald.evaluation.baseline.result import Result
from weald.export.rule_list import rule_paths
from weald.export.tree_wording import Branch, Rules
from weald.learners import RULES, TREE
from weald.model.model import Model
from weald.model.rule_list import count_alerts
from weald.report.phrases import folded, number, percent, shown


class Leaf(NamedTuple):
    says: str
    rows: int
    label: int | None = None  # the class that it says, as an index into the target's
    right: int = 0
    counts: Array | None = None  # of each class
    mean: float | None = None  # of a numeric target among held-out rows
    span: tuple[float, ...] = ()  # the numbers that it says; several where it stands for a split
    parts: tuple["Leaf", ...] = ()  # for classes, the leaves that it stands for
    events: int | None = None  # among its rows, by the horizon, if the target is the time to one
    reached: Array | None = None  # a mask of those rows


class Line(NamedTuple):
    condition: str
    rule: tuple[str, ...]  # the conditions down to here, without those that a later one implies
    continues: tuple[bool, ...]  # for this branch and each above it, whether a sibling follows
    leaf: Leaf | None
    takes_missing: bool = False  # though its condition does not say so, as training had none in that column


class Rule(NamedTuple):
    conditions: tuple[str, ...]
    caught: int
    false_alarms: int


def counted_on(result: Result) -> str:
    return "Training" if result.experiment.split.is_cross_validation else "Held out"


def _counted_rows(result: Result, model: Model) -> Array:
    experiment = result.experiment
    if experiment.split.is_cross_validation:
        return np.asarray(encoded_as_trained(model, experiment.rows, result.options)[experiment.split.held_out])
    return np.asarray(model.encode(experiment.rows.features[experiment.split.held_out]))


def rule_lines(result: Result) -> list[Rule]:
    """The rules with their counts. A row counts for the first rule that holds."""
    if (model := result.models.get(RULES.name)) is None:
        return []
    counts = count_alerts(model, _counted_rows(result, model), result.truth.values == result.truth.positive)
    conditions = [tuple(_condition(words, branch, None) for branch in path) for words, path in rule_paths(model)]
    return list(map(Rule, conditions, counts.caught, counts.false_alarms))


def clauses(conditions: tuple[str, ...]) -> list[str]:
    """Bracket the conditions that need it, to be joined by "and"."""
    return [f"({text})" if len(conditions) > 1 and text.endswith(" or missing") else text for text in conditions]


def _condition(rules: Rules, branch: Branch, most_levels: int | None) -> str:
    """Word a branch's condition, with the labels beyond `most_levels` in a fold."""
    test = rules.test(branch, most_levels)
    whole = rules.test(branch).operand
    if test.operand != whole:
        first, _, count = test.operand[:-1].rpartition("and ")
        test = test._replace(operand=f"{first}and {folded(count, whole[len(first) : -1])}}}")
    return f"{shown(rules.name(branch.parent))} {test}"


def tree_lines(result: Result, most_levels: int) -> list[Line]:
    rules = Rules(result.models[TREE.name])
    ends = rules.model.predictor.leaves(_counted_rows(result, rules.model))[:, 0]
    while (is_folded := (ends > 0) & rules.is_end[rules.table.parents[ends]]).any():
        ends = np.where(is_folded, rules.table.parents[ends], ends)

    def leaf(node: int) -> Leaf | None:
        if rules.model.hazard and rules.is_end[node]:
            survival = float(rules.survivals[node])
            reached = ends == node
            timing = result.truth.timed
            n_events = int(result.truth.values[reached & (timing.follow_up.time <= timing.horizon)].sum())
            says = f"{percent(survival, 0)} event-free"
            return Leaf(says, int(reached.sum()), span=(survival,), events=n_events, reached=reached)
        says = rules.model.predictions_from_raw(rules.raw_scores[[node]]).item()
        return _leaf(result, says, ends == node) if rules.is_end[node] else None

    def condition(branch: Branch) -> str:
        return _condition(rules, branch, most_levels)

    lines = []
    for branch in rules.branches():
        path = rules.path_to(branch.node)
        rule = [step for i, step in enumerate(path) if not any(_implies(rules, b, step) for b in path[i + 1 :])]
        continues = tuple(step.is_left for step in path)
        is_unsaid = rules.may_be_missing(branch.parent) and not condition(branch).endswith("missing")
        takes_missing = branch.takes_missing and is_unsaid
        lines.append(Line(condition(branch), tuple(map(condition, rule)), continues, leaf(branch.node), takes_missing))
    return lines or [Line("every row", ("every row",), (False,), leaf(0))]


def _implies(rules: Rules, later: Branch, earlier: Branch) -> bool:
    """Whether a later test of the same column is narrower, and is worded so that it can stand alone."""
    test = rules.test(later, 2)
    is_narrower = later.levels is not None or later.is_left == earlier.is_left
    stands_alone = test.operator in ("<=", ">", "is", "in") and not test.or_missing
    return rules.table.feature[later.parent] == rules.table.feature[earlier.parent] and is_narrower and stands_alone


def _leaf(result: Result, says: Any, reached: Array) -> Leaf:
    truth = result.truth.values[reached]
    if result.truth.task.is_quantity:
        is_held_out = len(truth) and not result.experiment.split.is_cross_validation
        return Leaf(number(says, 3), len(truth), mean=float(truth.mean()) if is_held_out else None, span=(says,))
    counts = np.bincount(truth, minlength=len(result.truth.names))
    label = result.truth.names.index(str(says))
    return Leaf(str(says), len(truth), label, int(counts[label]), counts)
