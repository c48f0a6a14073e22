"""Choose each split by the subtree that it leads to.

A node's candidates are the splits that a small best-first tree makes on its rows; the first is the greedy one.
Each is finished greedily within the limits. Of those that leave no more impurity than the greedy one, that with
the fewest mistakes and then the least impurity is kept, and its children are improved in the same way. So the
whole tree is no worse than the greedy tree by either measure. The lead is DPDT, arXiv 2309.12701.
"""

from collections import deque
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.layout import LEAF, SUBSET
from weald.kernels.state import OPEN_NODE
from weald.model.trees import Trees
from weald.training.grower import ForcedSplits, Grower, Subtree

_NO_DEPTH_LIMIT = -(2**30)


@dataclass(frozen=True)
class _Outcome:
    """Of finishing one candidate."""

    loss: float
    errors: float  # the share of the weight that it misclassifies
    n_leaves: tuple[int, int]  # below each child


def plan_ahead(grower: Grower, root: Subtree, pool: Executor, n_threads: int) -> ForcedSplits:
    """The whole tree, as a plan for the grower."""
    limits, n_candidates = grower.ranked.job.limits, grower.ranked.parameters.lookahead
    nodes, subsets = [np.zeros(1, OPEN_NODE)], [np.empty(0, np.int32)]
    queue = deque([(nodes[0], root, limits.max_leaf_nodes)])
    while queue:
        place, subtree, max_leaves = queue.popleft()
        place["feature"], place["left"] = LEAF, -1
        is_last = subtree.root["depth"][0] + 1 >= limits.max_depth or max_leaves == 2
        if max_leaves == 1 or subtree.root["depth"][0] == limits.max_depth:
            continue
        candidates = pool.submit(_candidates, grower, subtree, 1 if is_last else n_candidates).result()
        if not len(candidates.nodes):
            continue
        best, n_leaves = (0, (1, 1)) if is_last else _choose(grower, subtree, candidates, max_leaves, pool, n_threads)
        place[:] = candidates.nodes[best]
        if place["routing"][0] == SUBSET:
            start, place["cut"] = place["cut"][0], sum(map(len, subsets))
            subsets.append(candidates.subsets[start : start + 1 + candidates.subsets[start]])
        place["left"] = len(nodes)
        children = (
            [subtree] * 2 if is_last else pool.submit(grower.split, subtree.following(best), candidates).result()[1]
        )
        for child, count in zip(children, n_leaves, strict=True):
            nodes.append(np.zeros(1, OPEN_NODE))
            queue.append((nodes[-1], child, count if max_leaves or count == 1 else 0))
    return ForcedSplits(np.concatenate(nodes, dtype=OPEN_NODE), np.concatenate(subsets))


def _candidates(grower: Grower, subtree: Subtree, count: int) -> ForcedSplits:
    root = subtree.root.copy()
    root["depth"] = _NO_DEPTH_LIMIT
    sample = grower.ranked.sample(subtree.rows)
    growth = grower.grow(sample, root, max_leaves=count + 1, whole_weight=subtree.whole_weight, is_traced=True)
    forks = growth.trace[growth.trace["feature"] != LEAF]
    forks["left"] = -1
    return ForcedSplits(forks, growth.trees.subsets)


def _choose(
    grower: Grower, subtree: Subtree, candidates: ForcedSplits, max_leaves: int, pool: Executor, n_threads: int
) -> tuple[int, tuple[int, int]]:
    """The best candidate, and how many leaves its children got."""
    sample, roots = grower.ranked.sample(subtree.rows), subtree.root.repeat(len(candidates.nodes))
    roots["plan"] = np.arange(len(roots))

    def finish(some: Array) -> list[_Outcome]:
        growth = grower.grow(sample, some, max_leaves, candidates, subtree.whole_weight, is_traced=True)
        return _outcomes(growth.trees, growth.trace, grower.ranked.job.has_class_groups)

    parts = np.array_split(roots, min(len(roots), max(1, 2 * n_threads)))
    outcomes = [outcome for part in pool.map(finish, parts) for outcome in part]
    greedy, best, tie = outcomes[0], 0, TIE * candidates.nodes[0].loss
    for index, outcome in enumerate(outcomes):
        is_allowed = outcome.n_leaves[0] > 0 and outcome.loss <= greedy.loss + tie
        saved = outcomes[best].errors - outcome.errors
        if is_allowed and (saved > TIE or (saved >= -TIE and outcome.loss < outcomes[best].loss - tie)):
            best = index
    return best, outcomes[best].n_leaves


def _outcomes(trees: Trees, trace: Array, has_classes: bool) -> list[_Outcome]:
    is_leaf = trace["feature"] == LEAF
    losses = np.add.reduceat(trace["loss"] * is_leaf, trees.node_starts[:-1])
    mistakes = trees.leaf_weights * (1 - trees.leaf_values().max(axis=1)) * has_classes
    errors = np.add.reduceat(mistakes, trees.leaf_starts[:-1]) * len(trees) / trees.leaf_weights.sum()
    outcomes = []
    for tree, (start, stop) in enumerate(zip(trees.node_starts[:-1], trees.node_starts[1:], strict=True)):
        ends = trace["stop"][start + 1 : stop][is_leaf[start + 1 : stop]]
        n_left = int(np.sum(ends <= trace["stop"][start + 1])) if len(ends) else 0
        outcomes.append(_Outcome(losses[tree], errors[tree], (n_left, len(ends) - n_left)))
    return outcomes
