"""Repeated rows. A model that has seen a row's duplicate is remembering, not predicting."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.columns import count_runs, is_moment, is_text, is_whole, label_by_code, level_codes


@dataclass(frozen=True)
class Duplicates:
    sets: Array  # for each row, a number that it shares with its duplicates
    are_natural: bool  # so few combinations of values exist that different things must look alike

    @property
    def n_repeats(self) -> int:
        return len(self.sets) - int(self.sets.max()) - 1

    def count_conflicts(self, labels: Array) -> int:
        """How many rows have a duplicate with another label."""
        label_of_set = label_by_code(self.sets, labels)
        return int(np.isin(self.sets, self.sets[label_of_set[self.sets] != labels]).sum())


def find_duplicates(features: pl.DataFrame) -> Duplicates:
    """Rows that are equal but for serial numbers, time stamps and the like, which no two rows share."""
    compared = features.drop(column.name for column in features if _is_serial(column))
    if not compared.width:
        return Duplicates(np.arange(features.height), are_natural=False)
    sets = level_codes(compared.hash_rows()) - 1
    duplicates = Duplicates(sets, are_natural=False)
    if not duplicates.n_repeats:
        return duplicates
    # Shuffling each column by itself destroys true copies and leaves those that chance makes.
    shuffled = np.zeros(features.height, np.uint64)
    for index, column in enumerate(compared):
        shuffled += column.hash(seed=index).shuffle(seed=index).to_numpy()
    shuffled.sort()
    by_chance = features.height - count_runs(shuffled)
    if by_chance < duplicates.n_repeats / 3:
        return duplicates
    return Duplicates(sets if compared.width == features.width else np.arange(features.height), are_natural=True)


def _is_serial(column: pl.Series) -> bool:
    if column.head(200).is_duplicated().any():
        return False
    return (is_text(column) or is_moment(column) or is_whole(column)) and column.n_unique() == len(column)
