"""Python's side of the growing kernel: memory in, trees out."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.kernels.grow.growing import grow
from weald.kernels.jit.pointers import Record
from weald.kernels.packed.growing import ROOT_AND_CHILDREN, grow_packed
from weald.kernels.packed.state import STOPPED, UNSUITED, Packed
from weald.model.trees import Trees, join
from weald.training.packing import new_packed, plan_packing
from weald.training.ranked import RankedData, loss_unit
from weald.training.workspace import new_buffers, new_workspace

_ROWS_MAPPED_APART = 2**21  # their buffers are too large for the heap, and go back to the system when freed
_ROWS_OF_SLIGHT_ROOM = 2**7
_NODES_WORTH_KEEPING = 2**16
_CELLS_WORTH_A_THREAD = 2**18  # of rows times columns; less is over before a thread pays or Ctrl-C matters
_COLUMNS_A_SPLIT = 4  # carrying a split out costs as much as searching so many
_COMPILED: set[tuple[Any, ...]] = set()  # what tells apart the variants of the kernels that this process has run


def roots_for(seeds: Sequence[int] | Array) -> Array:
    roots = np.zeros(len(seeds), state.OPEN_NODE)
    roots["seed"] = seeds
    roots["lower"] = -np.inf
    roots["upper"] = np.inf
    roots["plan"] = -1
    return roots


@dataclass(frozen=True)
class ForcedSplits:
    """Splits that the grower must take: nodes linked by `left`, and the subsets that their cuts point into."""

    nodes: Array
    subsets: Array


NO_PLAN = ForcedSplits(np.empty(0, state.OPEN_NODE), state.NO_INTEGERS)


@dataclass(frozen=True)
class Growth:
    trees: Trees  # if the grower `reuses_buffers`, valid until this thread grows again
    trace: Array  # each node's OPEN_NODE, if that was asked for or the batch `defers`
    rows: Array  # of the last tree, by the positions of its nodes; valid until this thread grows again


@dataclass(frozen=True)
class Subtree:
    """A node of a single tree that is still to be grown."""

    rows: Array
    root: Array  # of length 1
    whole_weight: float = 0.0  # of the tree; 0 will do for its root

    def following(self, planned: int) -> "Subtree":
        node = self.root.copy()
        node["plan"] = planned
        return replace(self, root=node)


def _sample_of(sample: state.Sample, tree: int) -> state.Sample:
    """That of one tree of a batch."""
    return replace(sample, rows=sample.rows[tree * sample.count :]) if sample.is_listed else sample


class Grower:
    """Grows trees on one fit's data, from any number of threads."""

    def __init__(self, ranked: RankedData) -> None:
        self.ranked = ranked
        self._own = threading.local()
        self._allocating = threading.Lock()  # NumPy lets go of the GIL for each array, so threads would take turns
        self._packing = plan_packing(ranked.job)
        self.reuses_buffers = ranked.parameters.in_forest and len(ranked.rows) < _ROWS_MAPPED_APART

    def threads_for(self, n_threads: int, n_trees: int = 1, sample: state.Sample | None = None) -> int:
        """0, for the caller's own thread, if the work is slight. `sample` is a small one like the trees' own."""
        if self.cells_of(n_trees * len(self.ranked.rows)) < _CELLS_WORTH_A_THREAD:
            return 0
        self._compile(sample or self.ranked.sample(self.ranked.rows[:1]))
        return 1 if self.ranked.job.columns.late.n_rows else n_threads

    def cells_of(self, n_rows: int) -> int:
        """A measure of the work of growing a tree on so many rows."""
        return n_rows * (self.ranked.job.limits.max_features + _COLUMNS_A_SPLIT)

    def _compile(self, sample: state.Sample) -> None:
        """Here and not in a thread, where Ctrl-C would have to wait for it."""
        job = self.ranked.job
        has_categories = bool(self.ranked.data.schema.categorical), job.n_gated > 0
        variant = self._packs(sample), job.criterion, job.cuts_at_random, job.columns.sparse is None, has_categories
        if variant not in _COMPILED:
            self.grow(sample, roots_for([0]))
            vars(self._own).clear()  # this thread has no further use for that memory
            _COMPILED.add(variant)

    def grow(
        self,
        sample: state.Sample,
        roots: Array,
        max_leaves: int | None = None,
        plan: ForcedSplits = NO_PLAN,
        whole_weight: float = 0.0,
        defers: bool = False,
        is_traced: bool = False,
    ) -> Growth:
        """One tree for each root. See `weald.kernels.state.TreeBatch` for the arguments."""
        max_leaves = self.ranked.job.limits.max_leaf_nodes if max_leaves is None else max_leaves
        batch = state.TreeBatch(len(roots), roots, max_leaves, plan.nodes, plan.subsets, float(whole_weight), defers)
        if max_leaves or is_traced or len(plan.nodes) or not self._packs(sample):
            return self._grow_generally(sample, batch, is_traced or defers)
        if growth := self._grow_packed(sample, batch):
            return growth
        if len(roots) == 1:
            return self._grow_generally(sample, batch, defers)
        # Tree by tree, so that a tree's path never depends on which others are in its batch.
        parts = (self.grow(_sample_of(sample, i), roots[i : i + 1], 0, plan, whole_weight) for i in range(len(roots)))
        return Growth(join(part.trees for part in parts), NO_PLAN.nodes, state.NO_INTEGERS)

    def _packs(self, sample: state.Sample) -> bool:
        if self._packing is None or self.ranked.parameters.lookahead:
            return False
        if sample.n_draws or not sample.is_weighted:
            return True
        return self.ranked.most_count <= self._packing.count_mask

    def _grow_packed(self, sample: state.Sample, batch: state.TreeBatch) -> Growth | None:
        """None if a weight is no count that fits a word."""
        with self._allocating:
            packed = self._packed(self._workspace(sample.count))
        for buffers in self._ever_larger_buffers(packed.work, sample, batch, False):
            if (outcome := grow_packed(packed, sample, batch, buffers)) != STOPPED:
                break
        if outcome == UNSUITED:
            return None
        trees = self._trees(buffers, batch.count, packed.work.search[0], sample.unit)
        trace = packed.work.frontier[ROOT_AND_CHILDREN[: len(trees.nodes)]] if batch.defers else NO_PLAN.nodes
        return Growth(trees, trace, packed.work.rows)

    def _grow_generally(self, sample: state.Sample, batch: state.TreeBatch, is_traced: bool) -> Growth:
        work = self._workspace(sample.count)
        for buffers in self._ever_larger_buffers(work, sample, batch, is_traced):
            if grow(self.ranked.job, work, sample, batch, buffers):
                break
        trees = self._trees(buffers, batch.count, work.search[0], sample.unit)
        return Growth(trees, buffers.trace[: len(trees.nodes)], work.rows)

    def _ever_larger_buffers(
        self, work: state.Workspace, sample: state.Sample, batch: state.TreeBatch, is_traced: bool
    ) -> Iterator[state.TreeBuffers]:
        """A kernel stops when it is cancelled, and when it runs out of room for subsets."""
        job = self.ranked.job
        depth = min(job.limits.max_depth - int(batch.roots["depth"][0]), 31)
        n_leaves = min(sample.count, batch.max_leaves or sample.count, 2 if batch.defers else 2**depth)
        subsets_size = 4 * (work.levels.capacity + 1) + min(8, work.levels.capacity) * n_leaves * batch.count
        while True:
            yield self._buffers(batch.count, sample.count, n_leaves, subsets_size, is_traced)
            if job.stop[0]:
                raise CancelledError
            subsets_size *= 8

    def finish(self, subtree: Subtree, plan: ForcedSplits = NO_PLAN, max_leaves: int | None = None) -> Trees:
        """All of the subtree."""
        trees = self.grow(self.ranked.sample(subtree.rows), subtree.root, max_leaves, plan, subtree.whole_weight).trees
        # A copy frees the room that was set aside for a larger tree, but is not worth doubling a large one.
        is_slight = len(subtree.rows) <= _ROWS_OF_SLIGHT_ROOM
        return trees if is_slight or len(trees.nodes) >= _NODES_WORTH_KEEPING else join([trees])

    def split(self, subtree: Subtree, plan: ForcedSplits = NO_PLAN) -> tuple[Trees, list[Subtree]]:
        """The subtree's first split as a stump, and its two children; or a leaf, and none."""
        sample = self.ranked.sample(subtree.rows)
        growth = self.grow(sample, subtree.root, 0, plan, subtree.whole_weight, defers=True)
        nodes = growth.trace
        whole_weight = subtree.whole_weight or growth.trace[0].weight
        nodes["plan"] = -1
        rows = [growth.rows[node.start : node.stop].copy() for node in nodes[1:]]
        return growth.trees, [Subtree(own, nodes[i + 1 : i + 2], whole_weight) for i, own in enumerate(rows)]

    def _workspace(self, n_rows: int) -> state.Workspace:
        work: state.Workspace | None = getattr(self._own, "work", None)
        if work is None or work.capacity < n_rows:
            work = self._own.work = new_workspace(self.ranked, n_rows)
        return work

    def _packed(self, work: state.Workspace) -> Packed:
        packed: Packed | None = getattr(self._own, "packed", None)
        if packed is None or packed.work is not work:
            assert self._packing is not None
            packed = self._own.packed = new_packed(
                self.ranked.job, work, self._packing, self.ranked.parameters.in_forest
            )
        return packed

    def _buffers(self, *sizes: Any) -> state.TreeBuffers:
        """A forest's batches share one set for each thread, or fresh ones would leave ever more of the heap touched."""
        if not self.reuses_buffers:
            return new_buffers(self.ranked, *sizes)
        held = getattr(self._own, "sizes", None)
        if held is None or any(wanted > own for wanted, own in zip(sizes, held, strict=True)):
            self._own.sizes = sizes
            self._own.buffers = new_buffers(self.ranked, *sizes)
        buffers: state.TreeBuffers = self._own.buffers
        buffers.is_fine[:] = 0
        return buffers

    def _trees(self, buffers: state.TreeBuffers, n_trees: int, counts: Record, weight_unit: float) -> Trees:
        """Views of the buffers; `weald.model.trees.join` copies them out."""
        ranked = self.ranked
        job = self.ranked.job
        n_nodes = counts.n_nodes
        n_records = counts.n_records
        n_entries = counts.n_entries
        values = buffers.values[:n_entries]
        node_values = buffers.node_values[: n_nodes * job.n_values]
        leaf_losses = buffers.leaf_losses[: 0 if ranked.data.target.task.has_classes else n_records]
        node_losses = buffers.node_losses[:n_nodes]
        leaf_weights = buffers.leaf_weights[:n_records]
        if (unit := ranked.target_unit) != 1 or weight_unit != 1:
            values = values * unit
            node_values = node_values * unit
            leaf_weights = leaf_weights * weight_unit
            with np.errstate(all="ignore"):
                scale = min(loss_unit(job.criterion, unit) * weight_unit, np.finfo(float).max)
                leaf_losses = leaf_losses * scale
                node_losses = node_losses * scale
        return Trees(
            criterion=job.criterion,
            n_features=job.columns.count,
            n_outputs=ranked.data.target.n_outputs,
            n_values=job.n_values,
            missing_in=tuple(np.flatnonzero(job.columns.has_missing).tolist()),
            fine_in=tuple(buffers.is_fine.nonzero()[0].tolist()),
            node_starts=np.concatenate([[0], buffers.node_ends[:n_trees]]),
            nodes=buffers.nodes[:n_nodes],
            routing=buffers.routing[:n_nodes],
            subsets=buffers.subsets[: counts.subsets_size],
            leaf_starts=np.concatenate([[0], buffers.leaf_ends[:n_trees]]),
            leaf_rows=buffers.leaf_rows[:n_records],
            leaf_weights=leaf_weights,
            leaf_losses=leaf_losses,
            values=values,
            value_starts=buffers.value_starts[: n_records + 1],
            value_classes=buffers.value_classes[:n_entries],
            node_values=node_values,
            node_losses=node_losses,
        )
