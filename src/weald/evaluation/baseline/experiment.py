"""A fair test: the rows, what was left out of them and why, and how they are split."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.tables import Source
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.splits import DataSplit
from weald.evaluation.columns import level_codes
from weald.evaluation.dataset import Dataset
from weald.evaluation.grouping import Grouping
from weald.evaluation.target import TargetColumn


@dataclass(frozen=True)
class Experiment:
    source: Source
    table: pl.DataFrame  # the rows that have a label, with every column but the target
    rows: Dataset
    split: DataSplit
    left_out: list[Suspect]
    overruled: list[Suspect]  # suspects that --keep kept
    doubts: list[Suspect]  # columns that stay in, with a warning
    grouping: Grouping
    metric: str  # that ranks the models
    named: dict[str, str]  # the columns of "time", "group" and "by", if they were given

    @property
    def split_by(self) -> list[str]:
        return [name for option, name in self.named.items() if option != "by"]

    @property
    def linking(self) -> list[str]:
        """The ids whose repeated values keep rows on one side of a random split."""
        return self.grouping.sure.ids

    @property
    def target(self) -> TargetColumn:
        return self.rows.target

    @property
    def leaks(self) -> list[Suspect]:
        return [suspect for suspect in self.left_out if suspect.reason in ("leak", "id")]

    @property
    def withheld(self) -> Array:
        """The rows that were kept out of training because their duplicate is held out."""
        if self.split.is_cross_validation:
            return np.arange(0)
        return np.flatnonzero(np.bincount(np.concatenate(self.split.folds[0]), minlength=len(self.rows)) == 0)

    def count_seen_in_training(self, name: str) -> int:
        """How many held-out rows have a value in this column that a training row has too."""
        codes = level_codes(self.table[name])
        return sum(
            int(np.sum(np.isin(codes[test], codes[train]) & (codes[test] > 0))) for train, test in self.split.folds
        )
