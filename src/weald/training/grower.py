"""Python's side of the growing kernel: memory in, trees out."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.kernels.grow.growing import grow
from weald.kernels.jit.pointers import Record
from weald.model.trees import Trees, join
from weald.training.ranked import Problem, loss_unit
from weald.training.workspace import new_harvest, new_workspace

_ROWS_MAPPED_APART = 2**21  # their harvest is too large for the heap, and goes back to the system when freed
_NODES_WORTH_KEEPING = 2**16
_CELLS_WORTH_A_THREAD = 2**18  # of rows times columns; less is over before a thread pays or Ctrl-C matters


def roots_for(seeds: Sequence[int] | Array) -> Array:
    roots = np.zeros(len(seeds), state.BUD)
    roots["seed"], roots["lower"], roots["upper"], roots["plan"] = seeds, -np.inf, np.inf, -1
    return roots


@dataclass(frozen=True)
class Plan:
    """Splits that the grower must take: buds linked by `left`, and the subsets that their cuts point into."""

    buds: Array
    subsets: Array


NO_PLAN = Plan(np.empty(0, state.BUD), state.NO_INTEGERS)


@dataclass(frozen=True)
class Growth:
    trees: Trees  # if the grower `reuses_harvests`, valid until this thread grows again
    trace: Array  # each node's bud, if that was asked for
    rows: Array  # of the last tree, by the positions of its buds; valid until this thread grows again


@dataclass(frozen=True)
class Branch:
    """A node of a single tree that is still to be grown."""

    rows: Array
    bud: Array  # of length 1
    whole_weight: float = 0.0  # of the tree; 0 will do for its root

    def following(self, planned: int) -> "Branch":
        bud = self.bud.copy()
        bud["plan"] = planned
        return replace(self, bud=bud)


class Grower:
    """Grows trees for one problem, from any number of threads."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._own = threading.local()
        self.reuses_harvests = problem.parameters.in_forest and len(problem.rows) < _ROWS_MAPPED_APART

    def threads_for(self, n_threads: int, n_trees: int = 1) -> int:
        """0, for the caller's own thread, if the work is slight."""
        job = self.problem.job
        if n_trees * len(self.problem.rows) * (job.limits.max_features + 4) < _CELLS_WORTH_A_THREAD:
            return 0
        # Compile here and not in a thread, where Ctrl-C would have to wait for it.
        self.grow(self.problem.sample(self.problem.rows[:1]), roots_for([0]))
        return n_threads

    def grow(
        self,
        sample: state.Sample,
        roots: Array,
        max_leaves: int | None = None,
        plan: Plan = NO_PLAN,
        whole_weight: float = 0.0,
        defers: bool = False,
        is_traced: bool = False,
    ) -> Growth:
        """One tree for each root. See `weald.kernels.state.Batch` for the arguments."""
        problem, job = self.problem, self.problem.job
        max_leaves = problem.job.limits.max_leaf_nodes if max_leaves is None else max_leaves
        work = self._workspace(sample.count)
        batch = state.Batch(len(roots), roots, max_leaves, plan.buds, plan.subsets, float(whole_weight), defers)
        n_levels = min(job.limits.max_depth - int(roots["depth"][0]), 31)
        n_leaves = min(sample.count, max_leaves or sample.count, 2 if defers else 2**n_levels)
        n_listed = 4 * (work.levels.capacity + 1) + min(8, work.levels.capacity) * n_leaves * len(roots)
        while True:
            harvest = self._harvest(len(roots), sample.count, n_leaves, n_listed, is_traced)
            if grow(job, work, sample, batch, harvest):
                n_nodes = work.focus[0].n_nodes
                return Growth(self._trees(harvest, work.focus[0], sample.unit), harvest.trace[:n_nodes], work.rows)
            if job.stop[0]:
                raise CancelledError
            n_listed *= 8

    def finish(self, branch: Branch, plan: Plan = NO_PLAN, max_leaves: int | None = None) -> Trees:
        """The branch's whole subtree."""
        trees = self.grow(self.problem.sample(branch.rows), branch.bud, max_leaves, plan, branch.whole_weight).trees
        # A copy frees the room that was set aside for a larger tree, but is not worth doubling a large one.
        return join([trees]) if len(trees.nodes) < _NODES_WORTH_KEEPING else trees

    def split(self, branch: Branch, plan: Plan = NO_PLAN) -> tuple[Trees, list[Branch]]:
        """The branch's first split as a stump, and its two children; or a leaf, and none."""
        sample = self.problem.sample(branch.rows)
        growth = self.grow(sample, branch.bud, 0, plan, branch.whole_weight, defers=True, is_traced=True)
        buds, whole_weight = growth.trace, branch.whole_weight or growth.trace[0].weight
        buds["plan"] = -1
        rows = [growth.rows[bud.start : bud.stop].copy() for bud in buds[1:]]
        return growth.trees, [Branch(own, buds[i + 1 : i + 2], whole_weight) for i, own in enumerate(rows)]

    def _workspace(self, n_rows: int) -> state.Workspace:
        work: state.Workspace | None = getattr(self._own, "work", None)
        if work is None or work.capacity < n_rows:
            work = self._own.work = new_workspace(self.problem, n_rows)
        return work

    def _harvest(self, *sizes: Any) -> state.Harvest:
        """A forest's batches share one for each thread, or fresh ones would leave ever more of the heap touched."""
        if not self.reuses_harvests:
            return new_harvest(self.problem, *sizes)
        if getattr(self._own, "sizes", None) != sizes:
            self._own.sizes, self._own.harvest = sizes, new_harvest(self.problem, *sizes)
        harvest: state.Harvest = self._own.harvest
        return harvest

    def _trees(self, harvest: state.Harvest, counts: Record, weight_unit: float) -> Trees:
        """Views of the harvest; `weald.model.trees.join` copies them out."""
        problem, job = self.problem, self.problem.job
        n_nodes, n_records, n_entries = counts.n_nodes, counts.n_records, counts.n_entries
        values, node_values = harvest.values[:n_entries], harvest.node_values[: n_nodes * job.n_values]
        leaf_losses = harvest.leaf_losses[: n_records if problem.data.target.task != "classification" else 0]
        node_losses = harvest.node_losses[:n_nodes]
        leaf_weights = harvest.leaf_weights[:n_records]
        if (unit := problem.target_unit) != 1 or weight_unit != 1:
            values, node_values, leaf_weights = values * unit, node_values * unit, leaf_weights * weight_unit
            with np.errstate(all="ignore"):
                scale = min(loss_unit(job.criterion, unit) * weight_unit, np.finfo(float).max)
                leaf_losses, node_losses = leaf_losses * scale, node_losses * scale
        return Trees(
            criterion=job.criterion,
            n_features=job.columns.count,
            n_outputs=problem.data.target.n_outputs,
            n_values=job.n_values,
            missing_in=tuple(np.flatnonzero(job.columns.has_missing).tolist()),
            fine_in=tuple(harvest.is_fine.nonzero()[0].tolist()),
            node_starts=np.concatenate([[0], harvest.node_ends]),
            nodes=harvest.nodes[:n_nodes],
            routing=harvest.routing[:n_nodes],
            subsets=harvest.subsets[: counts.n_listed],
            leaf_starts=np.concatenate([[0], harvest.leaf_ends]),
            leaf_rows=harvest.leaf_rows[:n_records],
            leaf_weights=leaf_weights,
            leaf_losses=leaf_losses,
            values=values,
            value_starts=harvest.value_starts[: n_records + 1],
            value_classes=harvest.value_classes[:n_entries],
            node_values=node_values,
            node_losses=node_losses,
        )
