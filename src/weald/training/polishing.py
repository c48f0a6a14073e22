"""Python's side of `kernels/polishing.py`."""

import numpy as np

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.layout import LEAF
from weald.kernels.polishing import BIN_BITS, Polish, Shortlist, polish
from weald.kernels.state import OPEN_NODE
from weald.training.ranked import RankedData
from weald.training.ranks import ranks_of


def can_polish(ranked: RankedData) -> bool:
    """Whether polishing suits this fit.

    It counts mistakes, looks at any column, and keeps no limit but those on a tree's shape and a leaf's rows.
    """
    job = ranked.job
    limits = ranked.job.limits
    is_limited = limits.min_weight_fraction_leaf or limits.min_impurity_decrease or job.is_monotonic
    is_plain = limits.min_samples_split <= 2 * limits.min_samples_leaf and not is_limited
    return bool(job.has_class_groups and is_plain and not job.n_orders)


class Polisher:
    """Polishes candidate trees. It searches only the columns that they use, so a wide table takes no longer."""

    def __init__(self, ranked: RankedData) -> None:
        self._job = ranked.job
        sample = ranked.sample()
        self._weights = np.zeros(ranked.data.n_rows)
        self._weights[sample.rows] = sample.weights if sample.is_weighted else 1
        self._starts, self._highest = np.full((2, ranked.job.columns.count), -1)
        self._ranks = np.empty(0, np.int32)

    def shortlist(self, features: Array, subsets: Array) -> Shortlist:
        """Add these columns to those that are searched, and describe them all to the kernel."""
        job = self._job
        columns = self._job.columns
        n_rows = len(self._weights)
        if len(new := np.unique(features[(features != LEAF) & (self._starts[features] < 0)])):
            ranks = [ranks_of(columns, j, n_rows) for j in new.tolist()]
            self._starts[new] = len(self._ranks) + n_rows * np.arange(len(new))
            self._highest[new] = [column.max() for column in ranks]
            self._ranks = np.concatenate([self._ranks, *ranks])
        searched = np.flatnonzero((self._starts >= 0) & (columns.is_unordered == 0))
        return Shortlist(
            n_searched=len(searched),
            searched=searched,
            ranks=self._ranks,
            starts=self._starts,
            highest=self._highest,
            has_missing=columns.has_missing,
            subsets=subsets,
            labels=job.labels,
            n_classes=job.n_values,
            min_samples_leaf=job.limits.min_samples_leaf,
            stop=job.stop,
        )

    def polish(self, table: Shortlist, nodes: Array, rows: Array, n_rounds: int) -> float:
        """Rewrite the nodes, and return the share of the rows' weight that they then get right."""
        n_nodes = len(nodes)
        n_classes = max(2, table.n_classes)
        n_bins = 2**BIN_BITS + 1
        nodes["start"][0] = 0
        nodes["stop"][0] = len(rows)
        weight = float(self._weights[rows].sum())
        work = Polish(
            n_nodes=n_nodes,
            nodes=nodes,
            spare_nodes=np.zeros(2, OPEN_NODE),
            rows=rows.copy(),
            weights=self._weights,
            ends=np.empty(2 * len(rows), np.int32),
            chosen=np.empty(len(rows), np.int32),
            classes=np.empty(len(rows), np.int32),
            amounts=np.empty(len(rows)),
            tallies=np.empty(n_nodes * n_classes),
            sizes=np.empty(n_nodes, np.int64),
            verdicts=np.empty(n_nodes, np.int64),
            bins=np.empty(n_bins * n_classes),
            bin_sizes=np.empty(n_bins, np.int64),
            totals=np.empty(n_classes),
            left=np.empty(n_classes),
            tie=TIE * weight,
        )
        return polish(table, work, n_rounds) / weight
