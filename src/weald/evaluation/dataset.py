"""Labelled rows, ready to be split and learned from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.frames import Orders
from weald.evaluation.target import TargetColumn
from weald.training.text.columns import TextMemory, TextUse

_PERIODS = 20  # by judgement: a few for each fold


@dataclass(frozen=True)
class Dataset:
    features: pl.DataFrame
    target: TargetColumn
    groups: Array  # for each row, a number that it shares with the rows that must stay on its side of a split
    times: Array | None  # each row's place in time, if the split is by time
    orders: Orders | None = None
    calendar_only: tuple[str, ...] = ()  # dates of which the models get the weekday, month and hour, and no more
    texts: Mapping[str, TextUse] = field(default_factory=dict)  # the columns whose words the models may learn
    text_memory: TextMemory = field(default_factory=TextMemory)

    def __len__(self) -> int:
        return self.features.height

    @property
    def text_only(self) -> list[str]:
        """The texts that hardly repeat, and so are no labels."""
        return [name for name, use in self.texts.items() if not use.keeps_labels]

    def take(self, rows: Array) -> "Dataset":
        return replace(
            self,
            features=self.features[rows],
            target=self.target.take(rows),
            groups=self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )

    def with_columns(self, features: pl.DataFrame) -> "Dataset":
        """The same rows, with these columns in place of their own."""
        return replace(self, features=features)

    def groups_or_periods(self) -> Array:
        """What a learner that checks itself must hold out together: groups or, with times, periods of whole groups."""
        if self.times is None:
            return self.groups
        _, groups, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        earliest_first = np.argsort(np.bincount(groups, self.times) / sizes, kind="stable")
        middles = sizes[earliest_first].cumsum() - sizes[earliest_first] / 2
        periods = (middles * _PERIODS // len(self)).astype(np.intp)
        return np.asarray(periods[earliest_first.argsort()][groups])
