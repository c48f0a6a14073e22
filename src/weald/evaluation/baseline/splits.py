"""Which rows train and which are held out. A group is a set of rows that must stay on one side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.folds import deal_folds, draw_held_out, effective_count
from weald.errors import InputError
from weald.evaluation.baseline.options import Options
from weald.evaluation.columns import level_codes
from weald.evaluation.target import TargetColumn

# The limits are set by judgement.
FEWEST_ROWS = 10
TEST_SIZE = 0.2
FOLDS = 5
SMALL_TABLE = 2_000  # below this, one split is too noisy
FEW_GROUPS = 500  # of one size, or as lumpy; one split would hold out fewer than a hundred
RARE_CLASS = 50  # rows; one split would hold out fewer than ten of them
FEW_EVENTS = 500  # one split would hold out fewer than a hundred
SMALL_WITH_RARE_CLASS = 10 * SMALL_TABLE


class Fold(NamedTuple):
    train: Array
    test: Array


@dataclass(frozen=True)
class DataSplit:
    kind: str  # "random", "folds", "time" or "file"
    folds: list[Fold]

    @property
    def is_cross_validation(self) -> bool:
        return self.kind == "folds"

    @property
    def widening(self) -> float:
        """What intervals are multiplied by. Folds share training rows, so their errors are not independent.

        It is Nadeau and Bengio's correction: 1.5 for five folds. The `honesty` benchmark's errors were 1.4 times
        those of independent rows.
        """
        n_folds = len(self.folds)
        return float(np.sqrt(1 + n_folds / (n_folds - 1))) if n_folds > 1 else 1.0

    @property
    def held_out(self) -> Array:
        """Every held-out row, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])


def random_split(target: TargetColumn, groups: Array, options: Options) -> DataSplit:
    """One split or, where that would be too noisy, every row in turn."""
    if groups.max() == 0:
        raise InputError("all rows are one group or duplicates of one row, so none can be held out")
    if options.plain and not (options.group or options.folds):
        return DataSplit("random", [plain_fold(target, options.test_size or TEST_SIZE, options.seed)])
    if options.folds or (options.test_size is None and _is_small(target, groups)):
        return DataSplit("folds", cross_folds(target, groups, options.folds or FOLDS, options.seed))
    return DataSplit("random", [random_fold(target, groups, options.test_size or TEST_SIZE, options.seed)])


def _is_small(target: TargetColumn, groups: Array) -> bool:
    has_rare_class = target.task.has_classes and np.bincount(target.values).min() < RARE_CLASS
    if target.timing:  # its events are its evidence
        has_rare_class = target.values.sum() < FEW_EVENTS
    is_lumpy = effective_count(groups) < FEW_GROUPS
    small_table = SMALL_WITH_RARE_CLASS if has_rare_class else SMALL_TABLE
    return bool(len(groups) < small_table or is_lumpy)


def hold_out(is_test: Array) -> Fold:
    return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def random_fold(target: TargetColumn, groups: Array, test_size: float, seed: int) -> Fold:
    return hold_out(draw_held_out(groups, target.task.strata(target.values), test_size, np.random.default_rng(seed)))


def cross_folds(target: TargetColumn, groups: Array, count: int, seed: int) -> list[Fold]:
    """Up to `count` stratified folds; none if every row is in one group."""
    folds = deal_folds(groups, target.task.strata(target.values), count, np.random.default_rng(seed))
    return [hold_out(folds == fold) for fold in range(int(folds.max()) + 1)] if folds.any() else []


def without_duplicates_of_held_out(split: DataSplit, duplicates: Array) -> DataSplit:
    """The same held-out rows, with their duplicates kept out of training."""
    folds = [Fold(train[~np.isin(duplicates[train], duplicates[test])], test) for train, test in split.folds]
    if not all(len(fold.train) for fold in folds):
        raise InputError("every training row is also a held-out row; hold out rows that are new")
    return DataSplit(split.kind, folds)


def plain_fold(target: TargetColumn, test_size: float, seed: int) -> Fold:
    """The same rows as scikit-learn's `train_test_split`, stratified where there are classes."""
    from sklearn.model_selection import train_test_split

    stratify = None if target.task.is_quantity else target.values
    try:
        train, test = train_test_split(
            np.arange(len(target.values)), test_size=test_size, random_state=seed, stratify=stratify
        )
    except ValueError as error:
        raise InputError(f"--plain cannot split these rows, so leave it out. {error}") from error
    return Fold(np.sort(train), np.sort(test))


def time_ranks(column: pl.Series) -> Array:
    """Each row's place in time, from 1; 0 where the time is missing."""
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        raise InputError(f"--time needs numbers or dates, but {column.name!r} is not read as either")
    return level_codes(column)


def latest_fold(times: Array, test_size: float) -> Fold:
    """Hold out the latest rows: as near to `test_size` as can be without cutting through one moment."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return hold_out(np.zeros(len(times), bool))
    share_after = 1 - counts.cumsum()[:-1] / len(times)
    return hold_out(times > moments[np.abs(share_after - test_size).argmin()])


def forward_folds(times: Array, count: int) -> list[Fold]:
    """Folds that each train on the past and hold out the next fifth of it, latest first."""
    folds = []
    rows = np.arange(len(times))
    for _ in range(count):
        train, test = latest_fold(times[rows], TEST_SIZE)
        if not len(test):
            break
        folds.append(Fold(rows[train], rows[test]))
        rows = rows[train]
    return folds
