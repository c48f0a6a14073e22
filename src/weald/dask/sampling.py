"""Take each group's rows from a partition.

Line up a class's N rows, partition after partition and shuffled within each. A group that wants q of them takes
evenly spaced places in that line, and the next group takes the places after those. So every partition gives its
share, a sample has exactly q rows of the class, and no row is taken twice until all have been.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.dask.plan import SamplePlan
from weald.data.encoding import encode
from weald.data.schema import Schema
from weald.data.targets import Target, class_target
from weald.data.tasks import Task
from weald.errors import InputError

Piece = tuple[Array, Array]  # encoded rows, and their targets or indexes into the classes


@dataclass(frozen=True)
class Drawing:
    schema: Schema
    task: Task
    classes: Array  # a regression has one
    plan: SamplePlan
    counts: Array  # partitions by classes
    seed: int

    def target(self, values: Array) -> Target:
        return Target(values[:, None], (self.classes,) if self.task.has_classes else ())

    def pieces(self, features: Any, y: Any, partition: int, groups: range) -> list[Piece]:
        """Take each group's encoded rows and targets from a partition."""
        labels = self._labels(np.asarray(y), partition)
        matrix = encode(self.schema, features)
        values = labels if self.task.has_classes else np.asarray(y, np.float64)
        return [(matrix[rows], values[rows]) for rows in self.choose(labels, partition, groups)]

    def choose(self, labels: Array, partition: int, groups: range) -> list[Array]:
        """For each group, its rows of the partition, in order."""
        counts = self.counts[partition]
        rows = np.random.default_rng([self.seed, partition]).permutation(len(labels))
        rows = rows[labels[rows].astype(np.int16).argsort(kind="stable")]
        by_class = np.split(rows, counts.cumsum()[:-1])
        before = self.counts[:partition].sum(axis=0)
        lines = list(zip(by_class, before.tolist(), self.plan.totals.tolist(), self.plan.quotas.tolist(), strict=True))
        chosen = []
        for group in groups:
            of_classes = [_spaced(own, start - group, total, quota) for own, start, total, quota in lines]
            chosen.append(np.sort(np.concatenate(of_classes)))
        return chosen

    def _labels(self, y: Array, partition: int) -> Array:
        labels = np.zeros(len(y), np.int32)
        is_known = True
        if self.task.has_classes and len(y):
            target = class_target(y[:, None])
            own = target.classes[0]
            places = np.searchsorted(self.classes, own).clip(max=len(self.classes) - 1)
            labels = places.astype(np.int32)[target.values[:, 0]]
            is_known = np.array_equal(self.classes[places], own)
        counts = self.counts[partition]
        if not (is_known and np.array_equal(np.bincount(labels, minlength=len(counts)), counts)):
            raise InputError(
                "a partition changed when it was read again; seed the frame's random steps, or write it to Parquet"
            )
        return labels


def _spaced(rows: Array, start: int, total: int, quota: int) -> Array:
    """Pick the `rows` that are at one of `quota` evenly spaced places. They stand from `start` in a ring of `total`."""
    first = start * quota % total
    phases = (first + np.arange(len(rows)) * quota) % total
    return np.asarray(rows[phases < quota])
