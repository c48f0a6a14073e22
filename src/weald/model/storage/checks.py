"""Proof that a model from outside is sound. Kernels follow its indexes with no check of their own."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.schema import Column, Schema
from weald.kernels.fitted.traversal import NODES_IN_REACH
from weald.kernels.layout import LEAF, SUBSET
from weald.learners import learners_for
from weald.model.model import Model
from weald.model.rule_list import RuleCounts, alerting_nodes, any_rule_output
from weald.model.trees import Trees, splits_and_leaves
from weald.threads import count_threads, share_out

_NODES_AT_ONCE = 2**16  # so that the checks work in the cache


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def check_model(model: Model, n_jobs: int | None = -1) -> None:
    """Raise a ValueError unless every row, whatever its values, reaches a leaf within the arrays' bounds."""
    trees = model.trees
    columns = model.schema.columns
    require(0 < len({column.name for column in columns}) == len(columns), "its columns are missing or repeated")
    _check_derived(model.schema)
    for column in (column for column in columns if column.new_code is not None):
        has_labels = column.kind == "category" and column.categories and not column.derived
        require(has_labels and column.new_code in range(len(column.categories) + 1), "new labels have no known code")
    require(model.kind in learners_for(model.task.has_follow_up), "its kind and task disagree")
    require(model.kind != "tree" or len(trees) == 1, "a tree is several trees")
    require(model.task.has_classes == bool(model.classes_by_output), "its task and classes disagree")
    _check_output(model)
    if model.positive is not None:
        require(trees.n_outputs == 1 and model.task.has_classes, "a positive class needs classes")
        require(trees.n_values == 2 and model.positive in (0, 1), "the positive class is not one of two")
    require(model.threshold is None or not np.isnan(float(model.threshold)), "the threshold is not a number")
    is_weight = [0 < weight < np.inf for weight in model.class_weights]
    require(all(is_weight) and len(is_weight) in (0, trees.n_values), "its classes' weights are malformed")
    _check_trees(trees, columns, n_jobs, has_classes=model.task.has_classes)
    require((model.kind == "rules") == (model.rule_counts is not None), "its kind and its rules' counts disagree")
    if model.rule_counts is not None:
        _check_rules(model, model.rule_counts)
    if spread := model.spread:
        require(model.task.is_quantity and trees.n_outputs == 1, "only a regression has intervals")
        _check_trees(spread.trees, columns, n_jobs, has_classes=False)
        is_finite = np.isfinite([spread.lowest, spread.highest, *spread.errors]).all()
        is_ordered = spread.errors and (np.diff(spread.errors) >= 0).all() and spread.trees.values.min() >= 0
        require(is_finite and is_ordered, "its intervals are malformed")


def _check_trees(trees: Trees, columns: Sequence[Column], n_jobs: int | None, has_classes: bool) -> None:
    _check_sizes(trees, has_classes)
    if sources_only := [j for j, column in enumerate(columns) if not column.is_feature]:
        require(not np.isin(trees.nodes["feature"], sources_only).any(), "a split tests a column that is no feature")
    n_levels = np.array([len(column.categories) if column.kind == "category" else -1 for column in columns])
    firsts = trees.node_starts.searchsorted(range(0, len(trees.nodes), _NODES_AT_ONCE))
    runs = list(pairwise(sorted({*firsts.tolist(), len(trees)})))
    fails_to_rise = trees.subsets[1:] <= trees.subsets[:-1]
    descents = np.append(0, fails_to_rise).cumsum()

    def check(run: tuple[int, int]) -> None:
        some = trees[slice(*run)]
        splits, leaves = splits_and_leaves(some.nodes["feature"])
        _check_links(some, splits)
        _check_leaves(some, leaves)
        _check_splits(some, splits, n_levels, descents)

    share_out(check, runs, count_threads(n_jobs if len(runs) > 1 else 1))


def _check_rules(model: Model, counts: RuleCounts) -> None:
    """Check that the printed rules are what the model does."""
    trees = model.trees
    n_rules = len(counts.caught)
    is_any = model.positive is not None and model.output == any_rule_output(len(trees), model.positive)
    require(is_any and (np.sort(trees.leaf_values()) == (0, 1)).all(), "its rules do not vote as rules do")
    alerts = np.add.reduceat(alerting_nodes(model).astype(int), trees.node_starts[:-1]).tolist()
    require(alerts == ([1] * n_rules or [0]), "a rule does not alert in exactly one way")
    is_whole = len(counts.false_alarms) == n_rules and min(counts.n_positives, counts.n_negatives) > 0
    require(is_whole, "its rules' counts are incomplete")


def _check_derived(schema: Schema) -> None:
    inputs = schema.inputs.columns
    require(not any(column.derived for column in inputs), "a derived column is out of place")
    texts = (column for column in schema.columns if column.kind == "text")
    require(not any(text.is_feature or text.categories for text in texts), "a text is used as labels")
    for j, (source, recipe) in schema.derived.items():
        require(0 <= source < len(inputs), "a derived column has no source")
        if fault := recipe.fault(schema.columns[j], inputs[source]):
            raise ValueError(fault)


def _check_output(model: Model) -> None:
    output = model.output
    trees = model.trees
    has_classes = model.task.has_classes and trees.n_outputs == 1
    require(output.link != "softmax" or has_classes, "its softmax lacks classes")
    require((output.link == "isolation") == (not model.task.has_target), "its link and task disagree")
    require(output.link != "exp" or model.task.is_quantity, "only a regression learns a logarithm")
    require(model.task.has_follow_up == (model.hazard is not None), "its task and baseline hazard disagree")
    if model.hazard:
        has_periods = len(model.hazard.period_ends) + 1 == trees.n_values
        require(has_periods and output.link == "identity", "its periods and scores disagree")
    if output.bounds is not None:
        lowest, highest = output.bounds
        is_range = lowest <= highest and lowest < np.inf and highest > -np.inf
        require(model.task.is_quantity and is_range, "its bounds are malformed")
    numbers = output.divisor, *output.bias
    is_finite = np.isfinite(numbers).all() and len(output.bias) in (0, trees.n_values)
    require(is_finite and output.divisor > 0, "its output is malformed")


def _check_sizes(trees: Trees, has_classes: bool) -> None:
    sizes = np.diff(trees.node_starts)
    n_nodes = len(trees.nodes)
    n_records = int(trees.leaf_starts[-1])
    require(len(sizes) and _within(sizes, 1, NODES_IN_REACH) and (sizes % 2).all(), "a tree has an impossible size")
    require(trees.node_starts[-1] == n_nodes == len(trees.routing) < 2**31, "its trees and nodes disagree")
    require(_within(np.array(trees.missing_in), 0, trees.n_features), "an unknown column had missing values")
    require(_within(np.array(trees.fine_in), 0, trees.n_features), "an unknown column has fine thresholds")
    require(_within(np.diff(trees.leaf_starts), 1, (sizes + 1) // 2 + 1), "a leaf's number is out of range")
    require(len(trees.leaf_rows) == len(trees.leaf_weights) == n_records, "its leaves' sizes are incomplete")
    require(len(trees.leaf_losses) in (n_records, 0 if has_classes else n_records), "its losses are incomplete")
    if trees.has_sparse_values:
        require(has_classes and len(trees.value_starts) == n_records + 1, "its leaves' values are incomplete")
        require((np.diff(trees.value_starts) >= 0).all(), "a leaf has fewer than no values")
        require(trees.value_starts[-1] == len(trees.values) == len(trees.value_classes), "values are missing")
    else:
        require(len(trees.values) == n_records * trees.n_values, "its leaves' values are incomplete")
    kept = len(trees.node_losses)
    is_whole = kept in (0, n_nodes) and len(trees.node_values) == kept * trees.n_values
    require(is_whole, "its splits' values are incomplete")


def _check_links(trees: Trees, splits: Array) -> None:
    require(_within(trees.nodes["feature"], LEAF, trees.n_features), "a node tests an unknown column")
    left = splits + trees.nodes["skip"][splits]
    ends = np.repeat(trees.node_starts[1:], np.diff(trees.node_starts))[splits]
    require((left > splits).all() and (left + 1 < ends).all(), "a node's child is outside its tree")
    parents = np.bincount(np.concatenate([left, left + 1, trees.node_starts[:-1]]), minlength=len(trees.nodes))
    require((parents == 1).all(), "a node has no parent, or two")


def _check_leaves(trees: Trees, leaves: Array) -> None:
    numbers = trees.nodes["threshold"][leaves]
    n_leaves = (np.diff(trees.node_starts) + 1) // 2
    require(_within(numbers, 0, np.repeat(np.diff(trees.leaf_starts), n_leaves)), "a leaf's number is out of range")
    uses = np.bincount(numbers.astype(np.intp) + np.repeat(trees.leaf_starts[:-1], n_leaves))
    require(uses.all(), "a record belongs to no leaf")
    require(_within(trees.routing[leaves], 0, SUBSET), "a leaf is routed like a split")
    has_weight = (trees.leaf_weights > 0) & np.isfinite(trees.leaf_weights)
    require((trees.leaf_rows >= 0).all() and has_weight.all(), "a leaf has an impossible size")
    require(np.isfinite(trees.values).all(), "a leaf predicts no number")
    require(
        not trees.has_sparse_values or _within(trees.value_classes, 0, trees.n_values),
        "a leaf predicts an unknown class",
    )


def _check_splits(trees: Trees, splits: Array, n_levels: Array, descents: Array) -> None:
    """Check each split's threshold or set of categories.

    `n_levels` is each column's number of categories, or -1. `descents` counts where `subsets` fails to rise.
    """
    routing = trees.routing[splits]
    thresholds = trees.nodes["threshold"][splits]
    levels = n_levels[trees.nodes["feature"][splits]]
    require(_within(routing, 0, SUBSET + 1) and not np.isnan(thresholds).any(), "a split has no direction")
    require(((thresholds >= -1) | (levels < 0)).all(), "a split cuts below its categories")
    subsets = trees.subsets
    starts = thresholds[routing == SUBSET]
    levels = levels[routing == SUBSET]
    require(_within(starts, 0, len(subsets) - 1) and (starts % 1 == 0).all(), "a set of categories is missing")
    first = starts.astype(np.intp) + 1
    last = first + subsets[first - 1] - 1
    require(_within(last, first, len(subsets)), "a set of categories has an impossible size")
    is_known = (subsets[first] >= 0) & (subsets[last] < levels) & (descents[first] == descents[last])
    require(is_known.all(), "a set of categories is out of range or of order")


def _within(values: Array, low: int | Array, stop: int | Array) -> bool:
    return bool(((values >= low) & (values < stop)).all())
