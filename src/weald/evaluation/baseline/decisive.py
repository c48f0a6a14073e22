"""Columns that nearly settle the target alone. They stay in, but deserve a second look."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from weald.evaluation.baseline import splits
from weald.evaluation.baseline.ablation import Ablation
from weald.evaluation.baseline.contenders import TREE
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.scoring import HeldOut, score_fixed, skill
from weald.evaluation.baseline.splits import FEWEST_ROWS, FOLDS, DataSplit
from weald.evaluation.columns import some_rows
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.intervals import Estimate

# The limits are set by judgement.
NEARLY_ALL = 0.9  # of the dummy's error, removed by one column
DOMINANT = 10  # times the next column's importance
_MOST_KEPT = 0.5  # of the forest's skill, without a dominant column
_FEWEST_COLUMNS = 5  # among fewer, one often does all the work
MOST_TRIED = 3  # columns, the most important first
_ENOUGH_ROWS = 20_000
_SETTINGS = {"max_leaf_nodes": 64, "min_samples_leaf": 5}


def decisive_columns(ranked: Sequence[str], rows: Dataset, split: DataSplit, options: Options) -> dict[str, HeldOut]:
    """Those of the most important columns on which alone a tree is nearly always right."""
    found = {}
    for name in ranked[:MOST_TRIED]:
        found[name] = score_fixed(TREE, _SETTINGS, rows.with_columns(rows.features[[name]]), split, options)
    return {name: scored for name, scored in found.items() if skill(scored) >= NEARLY_ALL}


def decisive_columns_unsplit(ranked: Sequence[str], rows: Dataset, options: Options) -> dict[str, HeldOut]:
    """Find the decisive columns where no rows are held out: by cross-validation on a sample."""
    if len(rows) < FEWEST_ROWS:
        return {}
    if len(rows) > _ENOUGH_ROWS:
        sample = some_rows(len(rows), _ENOUGH_ROWS, options.seed)
        rows = replace(rows, features=rows.features[list(ranked[:MOST_TRIED])]).take(sample)
        rows = replace(rows, groups=np.unique(rows.groups, return_inverse=True)[1])  # or each count spans the table
    folds = splits.cross_folds(rows.target, rows.groups, FOLDS, options.seed)
    return decisive_columns(ranked, rows, DataSplit("folds", folds), options) if folds else {}


def dominant_column(ranked: Mapping[str, Estimate], ablation: Ablation) -> str | None:
    """The first column, if it dwarfs the others and they cannot stand in for it, as a follow-up time does."""
    if len(ranked) < _FEWEST_COLUMNS or "r2" in ablation.with_all.metrics:  # one size often explains another
        return None
    name = next(iter(ranked))
    first, second = list(ranked.values())[:2]
    if first.low <= 0 or first.value <= DOMINANT * second.value:
        return None
    return name if skill(ablation.without) < _MOST_KEPT * skill(ablation.with_all) else None
