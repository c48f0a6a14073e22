"""What the forest scores without some columns. Values cannot show when a column was recorded; this shows the stake."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline import importance
from weald.evaluation.baseline.contenders import DUMMY, FOREST
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.scoring import HeldOut, score_fixed, score_folds, skill
from weald.evaluation.baseline.selection import Selected
from weald.evaluation.baseline.splits import DataSplit, Fold
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.catalogue import loss_of
from weald.evaluation.scores.intervals import Estimate

# The limits are set by judgement.
QUICK_TREES = 20
MOST_ROWS = 20_000  # to train a quick forest on, and to score it on
MOST_IN_TURN = 4  # columns to take away one after another
_SMALL_TABLE = 100_000  # cells, over all folds
_BREAK = 0.1  # of the forest's skill, lost with one more column
_CLEARLY_SMALLER = 0.95  # times the mean absolute error


class Ablation(NamedTuple):
    without: HeldOut
    with_all: HeldOut
    is_quick: bool  # both are of a smaller forest than the baseline's, at the usual threshold
    cost: Estimate  # the rise in loss


class Ablator:
    """Fits the forest again on fewer columns. A large table gets a quick forest, on a sample of its rows."""

    def __init__(
        self, rows: Dataset, split: DataSplit, forest: Selected, scored: HeldOut, metric: str, options: Options
    ) -> None:
        """`scored` is what the baseline's own `forest` gave, with all columns."""
        cells = rows.features.width * sum(len(fold.train) for fold in split.folds)
        self._rows = rows
        self._options = options
        self._metric = metric
        self._is_quick = cells > _SMALL_TABLE or options.tune or options.max_fpr is not None
        self._settings = {"n_estimators": QUICK_TREES} if self._is_quick else forest.settings
        self._split = _sampled(split, options.seed) if self._is_quick else split
        self._scores: dict[frozenset[str], HeldOut] = {} if self._is_quick else {frozenset(): scored}

    def without(self, names: list[str]) -> Ablation:
        without = self._scored_without(names)
        with_all = self._scored_without([])
        return Ablation(without, with_all, self._is_quick, self._excess(self._metric, without, with_all))

    def in_turn(self, first: str) -> list[str]:
        """The top columns down to where the score last breaks, or all that were tried if it never does.

        Columns can stand in for one another, so each is the top column of a forest that lacks those before it.
        """
        names = [first]
        while len(names) < min(MOST_IN_TURN, self._rows.features.width - 1):
            if (following := self._top_column_without(names)) is None:
                break
            names.append(following)
        skills = np.array([skill(self._scored_without(names[:count])) for count in range(len(names) + 1)])
        breaks = np.flatnonzero(-np.diff(skills) > _BREAK * abs(skills[0]))
        return names[: breaks[-1] + 1] if len(breaks) else names

    def with_log_target(self) -> Ablation | None:
        """The forest on the logarithm of a skewed amount, if that clearly lowers its mean absolute error."""
        targets = self._rows.target.values
        if not self._rows.target.task.is_quantity or targets.min() <= 0 or targets.mean() <= np.median(targets):
            return None
        logged = score_fixed(FOREST, self._settings, self._rows, self._split, replace(self._options, log_target=True))
        plain = self._scored_without([])
        change = self._excess("mae", logged, plain)
        is_better = change.high < 0 and logged.metrics["mae"] < _CLEARLY_SMALLER * plain.metrics["mae"]
        return Ablation(logged, plain, self._is_quick, change) if is_better else None

    def _top_column_without(self, names: list[str]) -> str | None:
        rest = self._rows_without(names)
        shuffled = []

        def fit_and_shuffle(fold: Fold) -> Selected:
            fitted = FOREST.fit(rest.take(fold.train), self._settings, self._options)
            shuffled.append(importance.shuffle_columns(fitted, rest.take(fold.test), len(folds), self._options))
            return Selected(fitted, self._settings)

        folds = self._split.folds
        self._scores[frozenset(names)] = score_folds(rest, self._split, map(fit_and_shuffle, folds))
        ranked = importance.importances(shuffled, rest.features.columns, rest.target)
        return next((name for name, rise in ranked.items() if rise.low > 0 and name not in rest.calendar_only), None)

    def _scored_without(self, names: list[str]) -> HeldOut:
        if (key := frozenset(names)) not in self._scores:
            has_columns = len(key) < self._rows.features.width
            contender = FOREST if has_columns else DUMMY
            rows = self._rows_without(names) if has_columns else self._rows
            self._scores[key] = score_fixed(contender, self._settings, rows, self._split, self._options)
        return self._scores[key]

    def _rows_without(self, names: list[str]) -> Dataset:
        return self._rows.with_columns(self._rows.features.drop(names))

    def _excess(self, metric: str, scored: HeldOut, other: HeldOut) -> Estimate:
        held_out = self._split.held_out
        truth = self._rows.target.take(held_out)
        own = loss_of(metric, truth, scored.scores, scored.predicted)
        others = loss_of(metric, truth, other.scores, other.predicted)
        return own.excess_over(others, self._rows.groups[held_out]).widened(self._split.widening)


def _sampled(split: DataSplit, seed: int) -> DataSplit:
    random = np.random.default_rng(seed)

    def sample(rows: Array, most: int) -> Array:
        return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))

    most_scored = MOST_ROWS // len(split.folds)
    return replace(
        split, folds=[Fold(sample(train, MOST_ROWS), sample(test, most_scored)) for train, test in split.folds]
    )
