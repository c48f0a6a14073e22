"""What the forest scores without some columns. Values cannot show when a column was recorded; this shows the stake."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.learners import DUMMY, FOREST
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.scoring import HeldOut, score_folds
from weald.evaluation.baseline.selection import Selected
from weald.evaluation.baseline.splits import DataSplit, Fold

QUICK_TREES = 20
MOST_ROWS = 20_000  # to train a quick forest on, and to score it on
_SMALL_TABLE = 100_000  # cells, over all folds


class Ablation(NamedTuple):
    without: HeldOut
    with_all: HeldOut
    is_quick: bool  # both are of a smaller forest than the baseline's, at the usual threshold


def ablator(
    rows: Dataset, split: DataSplit, forest: Selected, scored: HeldOut, options: Options
) -> Callable[[tuple[str, ...]], Ablation]:
    """A small table can afford the `forest` itself again, which is then compared with what it `scored`."""
    cells = rows.features.width * sum(len(fold.train) for fold in split.folds)
    is_quick = cells > _SMALL_TABLE or options.tune or options.max_fpr is not None
    settings = {"n_estimators": QUICK_TREES} if is_quick else forest.settings
    if is_quick:
        random = np.random.default_rng(options.seed)

        def sample(part: Array, most: int) -> Array:
            return part if len(part) <= most else np.sort(random.choice(part, most, replace=False))

        most_scored = MOST_ROWS // len(split.folds)
        split = replace(split, folds=[Fold(sample(a, MOST_ROWS), sample(b, most_scored)) for a, b in split.folds])

    @cache
    def score(names: tuple[str, ...]) -> HeldOut:
        if len(names) == rows.features.width:
            rest, learner = rows, DUMMY
        else:
            rest, learner = replace(rows, features=rows.features.drop(names)), FOREST
        fits = (learner.fit(rest.take(fold.train), settings, options) for fold in split.folds)
        return score_folds(rest, split, (Selected(fitted, settings) for fitted in fits))

    return lambda names: Ablation(score(names), score(()) if is_quick else scored, is_quick)
