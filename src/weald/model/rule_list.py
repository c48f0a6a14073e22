"""A rule list as a sum of trees: one tree a rule, in which one leaf alerts.

A leaf holds 1 for the class that it votes for. The bias takes all but one vote from the negative class, so that one
alert decides, and a row's score is 1 or 0. The positive class's raw score is the number of rules that fire.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from weald.arrays import Array
from weald.model.output import Output
from weald.threads import count_threads

if TYPE_CHECKING:
    from weald.model.model import Model


@dataclass(frozen=True)
class RuleCounts:
    """What each rule caught in training. An alert counts for the first rule that fires, so the counts add up."""

    max_fpr: float
    n_positives: int
    n_negatives: int
    caught: tuple[int, ...]  # by rule; a list of no rules is stored as one leaf that never alerts
    false_alarms: tuple[int, ...]


def any_rule_output(n_trees: int, positive: int) -> Output:
    return Output(bias=(0.0, 1.0 - n_trees) if positive == 0 else (1.0 - n_trees, 0.0), link="clip")


def counts_of(model: "Model") -> RuleCounts:
    if model.rule_counts is None:
        raise TypeError(f"expected a rule list, not a {model.kind}")
    return model.rule_counts


def alerting_nodes(model: "Model") -> Array:
    """For each node of each tree, whether it is a leaf that alerts."""
    trees = model.trees
    is_leaf = trees.nodes["skip"] == 0
    votes = trees.leaf_values()[trees.records(), model.positive]
    return np.asarray(is_leaf & (votes == 1))


def rules_fired(model: "Model", matrix: Any, n_jobs: int | None = 1) -> Array:
    """Whether each rule fires for each encoded row. Rows by rules."""
    leaves = model.predictor.leaves(matrix, count_threads(n_jobs)) + model.trees.node_starts[:-1]
    return np.asarray(alerting_nodes(model)[leaves[:, : len(counts_of(model).caught)]])


def first_rule(model: "Model", matrix: Any, n_jobs: int | None = 1) -> Array:
    """For each encoded row, the number of the first rule that fires, from 1; or 0 if none does."""
    fired = rules_fired(model, matrix, n_jobs)
    return np.asarray(np.column_stack([~fired.any(axis=1), fired]).argmax(axis=1))


def count_alerts(model: "Model", matrix: Any, is_positive: Array, n_jobs: int | None = 1) -> RuleCounts:
    """What each rule catches among these encoded rows, and its false alarms."""
    return count_firsts(counts_of(model), first_rule(model, matrix, n_jobs), is_positive)


def count_firsts(own: RuleCounts, first: Array, is_positive: Array) -> RuleCounts:
    """Count each rule's catches and false alarms, given each row's `first_rule`."""

    def by_rule(rows: Array) -> tuple[int, ...]:
        counts = np.bincount(first[rows], minlength=len(own.caught) + 1)
        return tuple(counts[1:].tolist())

    return RuleCounts(
        max_fpr=own.max_fpr,
        n_positives=int(is_positive.sum()),
        n_negatives=int((~is_positive).sum()),
        caught=by_rule(is_positive),
        false_alarms=by_rule(~is_positive),
    )
