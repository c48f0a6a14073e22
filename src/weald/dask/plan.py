"""How many groups of trees there are, and how many rows of each class a group gets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.utils import parse_bytes

from weald.arrays import Array
from weald.errors import InputError
from weald.training.parameters import UNLIMITED

FEWEST_DRAWS = 50  # of a class, by each tree, if the table has as many
_GROUPS_WORTH_A_READ = 8  # more groups than this must each have several trees, since each costs a sample
_TREES_A_GROUP = 4
_AT_REST = 300_000_000  # bytes that a worker takes for Python and its libraries
_SHARE_OF_SPARE = 0.4  # the rest is for the partitions being read, and for a lost worker's sample
_ASSUMED_LIMIT = 4_000_000_000  # for a worker that has none
_FEWEST_ROWS = 100
# What a sample costs a worker at the peak, in bytes.
_BYTES_A_CELL = 3 * 8 + 4  # a float in the pieces sent, those received and the joined matrix; then a rank
_BYTES_A_LEVEL = 8  # more for each cell, with random cuts
_BYTES_A_ROW = 40
_BYTES_A_ROW_AND_THREAD = 160  # scratch space and a tree in the making


@dataclass(frozen=True)
class SamplePlan:
    """How many rows of each class a sample and a tree get. A regression has one class."""

    totals: Array  # rows in the table
    quotas: Array  # rows in a group's sample
    draws: Array  # how many of them a tree takes, on average
    factors: Array  # the weight of each draw, which is below 1 for a class that is drawn more than its share

    @property
    def n_rows(self) -> int:
        return int(self.quotas.sum())

    @property
    def is_whole(self) -> bool:
        return bool((self.quotas == self.totals).all())

    @property
    def groups_to_cover(self) -> int:
        """How many groups it takes for every row of any weight to be in a sample."""
        is_drawn = self.quotas > 0
        return int(np.ceil(self.totals[is_drawn] / self.quotas[is_drawn]).max())

    def count_groups(self, n_trees: int, asked: int | None) -> int:
        return min(self.groups_to_cover, n_trees, asked or max(_GROUPS_WORTH_A_READ, n_trees // _TREES_A_GROUP))

    def count_reached(self, n_groups: int) -> int:
        """The rows that are in at least one sample."""
        return int(np.minimum(self.totals, n_groups * self.quotas).sum())


def plan_samples(totals: Array, class_weights: Array, most_rows: int, n_draws: int) -> SamplePlan:
    """Give each class its share of the table's weight, as in a bootstrap of all rows, and a rare one more."""
    weights = totals * class_weights
    fair = n_draws * weights / weights.sum()
    if totals.sum() <= most_rows:
        return SamplePlan(totals, totals, fair, np.ones(len(totals)))
    n_classes = np.count_nonzero(weights)
    floors = np.minimum(totals * (weights > 0), min(FEWEST_DRAWS, n_draws / n_classes / 2))
    is_rare = fair < floors
    spare = np.maximum(fair - floors, 0)
    draws = fair
    if is_rare.any():
        draws = floors + spare * (n_draws - floors.sum()) / spare.sum()
    wanted = np.diff(np.round(draws.cumsum() * most_rows / n_draws), prepend=0).astype(np.int64)
    quotas = np.clip(wanted, weights > 0, totals)
    factors = np.divide(fair, draws, out=np.ones(len(totals)), where=draws > 0)
    return SamplePlan(totals, quotas, draws, factors)


@dataclass(frozen=True)
class Budget:
    memory: int | str | None = None
    rows_per_tree: int | None = None
    groups: int | None = None

    def __post_init__(self) -> None:
        for name, least in ("rows_per_tree", _FEWEST_ROWS), ("groups", 1):
            given = getattr(self, name)
            if given is not None and not (isinstance(given, int | np.integer) and given >= least):
                raise InputError(f"{name} is a whole number from {least} up, not {given!r}")
        if self.memory is not None and self.rows_per_tree is not None:
            raise InputError("memory and rows_per_tree both set the size of a sample; give one of them")
        self._bytes()

    def _bytes(self) -> int | None:
        try:
            return None if self.memory is None else int(parse_bytes(self.memory))
        except (ValueError, AttributeError):
            raise InputError(f"memory is a number of bytes or a size such as '4GB', not {self.memory!r}") from None

    def most_rows(self, workers: Iterable[dict[str, Any]], n_columns: int, cuts_at_random: bool) -> int:
        rows = self.rows_per_tree
        memory = self._bytes()
        if rows is None:
            rows = min(_rows_that_fit(worker, memory, n_columns, cuts_at_random) for worker in workers)
        if rows < _FEWEST_ROWS:
            raise InputError(f"the memory budget holds under {_FEWEST_ROWS} rows of {n_columns:,} columns; raise it")
        return min(int(rows), UNLIMITED // 4)


def _rows_that_fit(worker: dict[str, Any], memory: int | None, n_columns: int, cuts_at_random: bool) -> int:
    if memory is None:
        memory = _usual_budget(worker["memory_limit"])
    return memory // bytes_a_row(n_columns, worker["nthreads"], cuts_at_random)


def _usual_budget(memory_limit: int | None) -> int:
    return int(_SHARE_OF_SPARE * ((memory_limit or _ASSUMED_LIMIT) - _AT_REST))


def bytes_a_row(n_columns: int, n_threads: int, cuts_at_random: bool) -> int:
    """What a row of a group's sample costs its worker at the peak."""
    bytes_a_cell = _BYTES_A_CELL + _BYTES_A_LEVEL if cuts_at_random else _BYTES_A_CELL
    return n_columns * bytes_a_cell + _BYTES_A_ROW + _BYTES_A_ROW_AND_THREAD * n_threads
