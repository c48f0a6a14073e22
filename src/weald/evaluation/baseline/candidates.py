"""The settings that each learner tries, the default first."""

from collections.abc import Callable
from itertools import product
from typing import Any

from weald.evaluation.baseline.fitting import Settings
from weald.evaluation.baseline.options import Options
from weald.evaluation.dataset import Dataset
from weald.learners import FOREST, REFINED, TREE

LOOKAHEAD = 8
MOST_CLASSES_TO_LOOK_AHEAD = 50  # 16 leaves can name few of more, and looking ahead then takes half of the run
# Under a budget: the most leaves that the rows could fill, and the weight of a negative row, which makes a tree seek
# leaves that are free of them. Small leaves that are pure by luck would all share the top score.
ALERTING_TREES = (20, 10), (80, 10), (80, 1)
FEWEST_IN_ALERTING_LEAF = 5
MOST_CURVES = 6  # leaves of a survival tree: more curves cannot be told apart in one chart
FEWEST_IN_A_CURVE = 20  # rows
LARGER_LEAVES = 10  # times a forest's usual ones
LEAVES_PER_TREE = 20_000  # a cap that keeps a forest's size in step with the table's
REFINED_ROWS = 50_000  # or the share below, if that is more; on all rows it would triple a large table's run
REFINED_SHARE = 0.2
TREE_LEAF = 10  # rows, at least, in a leaf of the readable tree
_FEWEST_LEAVES = 10  # in a small table, leaves shrink so that so many fit


def only_defaults(rows: Dataset, options: Options) -> list[Settings]:
    return [{}]


def for_threshold(learner: str, rows: Dataset) -> list[Settings]:
    """What to try where a threshold must keep a budget. With small leaves, too many negatives share the top score."""
    if learner == TREE.name:
        return [
            {"min_samples_leaf": max(FEWEST_IN_ALERTING_LEAF, len(rows) // n_leaves), "negative_weight": weight}
            for n_leaves, weight in ALERTING_TREES
        ]
    return [{"min_samples_leaf": leaf} for leaf in (1, LARGER_LEAVES)] if learner == FOREST.name else [{}]


def for_tree(rows: Dataset, options: Options) -> list[Settings]:
    if rows.target.timing:
        leaf = max(min(FEWEST_IN_A_CURVE, len(rows) // 4), len(rows) // (3 * MOST_CURVES), 1)
        return [{"max_depth": 3, "max_leaf_nodes": MOST_CURVES, "min_samples_leaf": leaf}]
    leaf = TREE_LEAF if options.plain else min(TREE_LEAF, max(1, len(rows) // _FEWEST_LEAVES))
    tuned = {"max_depth": (4, 3, 2), "min_samples_leaf": (leaf, 3 * leaf), "max_features": (None, "sqrt")}
    choices = _grid(rows, options, {"max_depth": (4,), "min_samples_leaf": (leaf,)}, tuned)
    if options.max_fpr is not None:
        alerting = [choices[0] | settings for settings in for_threshold(TREE.name, rows)]
        choices = alerting + [alerting[0] | choice for choice in choices[1:]]
    if not options.plain and len(rows.target.names) <= MOST_CLASSES_TO_LOOK_AHEAD:
        choices.append({**choices[0], "lookahead": LOOKAHEAD})
    return choices


def for_forest(rows: Dataset, options: Options) -> list[Settings]:
    if rows.target.timing:
        return [{}]
    leaf = max(1, len(rows) // LEAVES_PER_TREE)
    leaves = (leaf,) if options.max_fpr is None else (leaf, LARGER_LEAVES * leaf)
    tuned = {
        "min_samples_leaf": (leaf, LARGER_LEAVES * leaf),
        "max_features": (rows.target.task.forest_features, 0.5),
    }
    return _grid(rows, options, {"n_estimators": (100,), "min_samples_leaf": leaves}, tuned)


def for_refined(rows: Dataset, _: Options) -> list[Settings]:
    most = max(REFINED_ROWS, int(REFINED_SHARE * len(rows)))
    return [{"sample": most} if most < len(rows) else {}]


def _grid(rows: Dataset, options: Options, grid: dict[str, Any], tuned: dict[str, Any]) -> list[Settings]:
    if options.tune:
        criteria = rows.target.task.criteria
        grid = ({"criterion": criteria} if len(criteria) > 1 else {}) | grid | tuned
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


CANDIDATES: dict[str, Callable[[Dataset, Options], list[Settings]]] = {
    TREE.name: for_tree,
    FOREST.name: for_forest,
    REFINED.name: for_refined,
}
