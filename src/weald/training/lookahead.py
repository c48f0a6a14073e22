"""Choose each split by the subtree that it leads to.

A node's candidates are the splits that a small best-first tree makes on its rows; the first is the greedy one. Each is
finished greedily within the limits, and the best few of those trees are polished. The one with the fewest mistakes, or
for numbers the least loss, is kept unless the node's subtree so far is as good. Its children are improved in the same
way, so the whole tree is no worse than the greedy one. The lead is DPDT, arXiv 2309.12701.
"""

from collections import deque
from concurrent.futures import Executor
from functools import partial

import numpy as np

from weald.arrays import Array
from weald.kernels.grow.node_totals import TIE
from weald.kernels.layout import LEAF, SUBSET
from weald.kernels.state import OPEN_NODE
from weald.training.grower import ForcedSplits, Grower, Growth, Subtree
from weald.training.polishing import Polisher, can_polish

_NO_DEPTH_LIMIT = -(2**30)
CANDIDATES_A_POLISHED = 2
ROUNDS = 1


def plan_ahead(grower: Grower, root: Subtree, pool: Executor, n_threads: int) -> ForcedSplits:
    """The whole tree, as a plan for the grower."""
    limits = grower.ranked.job.limits
    planner = _Planner(grower, pool, n_threads)
    plan = np.zeros(1, OPEN_NODE)
    plan["feature"] = LEAF
    plan["left"] = -1
    queue = deque([(0, root, limits.max_leaf_nodes)])
    while queue:
        place, subtree, max_leaves = queue.popleft()
        tree = planner.best_tree(subtree, _below(plan, place), max_leaves)
        tree["left"][tree["feature"] != LEAF] += len(plan)
        plan = np.concatenate([plan, tree], dtype=OPEN_NODE)
        plan[place] = tree[0]
        if tree["feature"][0] == LEAF or subtree.root["depth"][0] + 2 >= limits.max_depth:
            continue
        children = pool.submit(grower.split, subtree.following(place), ForcedSplits(plan, planner.subsets)).result()[1]
        for child_place, child in enumerate(children, int(tree["left"][0])):
            n_leaves = (len(_below(plan, child_place)) + 1) // 2 if max_leaves else 0
            if not max_leaves or n_leaves > 2:
                queue.append((child_place, child, n_leaves))
    plan = _below(plan, 0)
    return ForcedSplits(planner.polished([plan], plan["feature"], root.rows), planner.subsets)


class _Planner:
    def __init__(self, grower: Grower, pool: Executor, n_threads: int) -> None:
        self._grower = grower
        self._pool = pool
        self._n_threads = n_threads
        self._n_candidates = grower.ranked.parameters.lookahead
        self._polisher = Polisher(grower.ranked) if self._n_candidates > 1 and can_polish(grower.ranked) else None
        self.subsets = np.empty(0, np.int32)  # of all the trees that were tried

    def best_tree(self, subtree: Subtree, so_far: Array, max_leaves: int) -> Array:
        candidates = self._pool.submit(self._candidates, subtree).result()
        if not len(candidates.nodes):
            return so_far
        grower = self._grower
        roots = subtree.root.repeat(len(candidates.nodes))
        sample = grower.ranked.sample(subtree.rows)
        roots["plan"] = np.arange(len(roots))
        finish = partial(
            grower.grow,
            sample,
            max_leaves=max_leaves,
            plan=candidates,
            whole_weight=subtree.whole_weight,
            is_traced=True,
        )
        growths = list(self._pool.map(finish, np.array_split(roots, min(len(roots), max(1, 2 * self._n_threads)))))
        faults = np.concatenate([_faults(growth, grower.ranked.job.has_class_groups) for growth in growths])
        places = [(growth, int(start)) for growth in growths for start in growth.trees.node_starts[:-1]]
        n_polished = -(-self._n_candidates // CANDIDATES_A_POLISHED)
        best = _fewest(faults / (1, candidates.nodes[0].loss or 1), n_polished)
        if self._polisher is None:
            best = best[:1]
        trees = [self._kept(*places[index]) for index in best]
        if self._polisher and len(so_far) > 1:
            trees.insert(0, so_far)
        features = np.concatenate([growth.trace["feature"] for growth in growths])
        return self.polished(trees, features, subtree.rows)

    def polished(self, trees: list[Array], features: Array, rows: Array) -> Array:
        """Polish the trees, and return the first with the fewest mistakes. `features` may be cut from now on."""
        if (polisher := self._polisher) is None:
            return trees[0]
        table = polisher.shortlist(features, self.subsets)
        right = np.array(list(self._pool.map(lambda tree: polisher.polish(table, tree, rows, ROUNDS), trees)))
        return trees[int(np.argmax(right >= right.max() - TIE))]

    def _candidates(self, subtree: Subtree) -> ForcedSplits:
        root = subtree.root.copy()
        grower = self._grower
        root["depth"] = _NO_DEPTH_LIMIT
        sample = grower.ranked.sample(subtree.rows)
        growth = grower.grow(sample, root, self._n_candidates + 1, whole_weight=subtree.whole_weight, is_traced=True)
        splits = growth.trace[growth.trace["feature"] != LEAF]
        splits["left"] = -1
        return ForcedSplits(splits, growth.trees.subsets)

    def _kept(self, growth: Growth, root: int) -> Array:
        tree = _below(growth.trace, root)
        if (is_subset := (tree["feature"] != LEAF) & (tree["routing"] == SUBSET)).any():
            tree["cut"][is_subset] += len(self.subsets)
            self.subsets = np.append(self.subsets, growth.trees.subsets)
        return tree


def _below(nodes: Array, root: int) -> Array:
    """A copy of one node and all below it, level by level."""
    order = [root]
    features = nodes["feature"]
    lefts = nodes["left"]
    for index in order:
        if features[index] != LEAF:
            order += [lefts[index], lefts[index] + 1]
    tree = nodes[order]
    is_split = tree["feature"] != LEAF
    tree["left"] = np.where(is_split, 2 * is_split.cumsum() - 1, -1)
    return tree


def _faults(growth: Growth, has_classes: bool) -> Array:
    """For each tree, the share of the weight that it misclassifies and its loss; or infinity if a limit forbade it."""
    trees = growth.trees
    is_leaf = growth.trace["feature"] == LEAF
    losses = np.add.reduceat(growth.trace["loss"] * is_leaf, trees.node_starts[:-1])
    mistakes = trees.leaf_weights * (1 - trees.leaf_values().max(axis=1)) * has_classes
    errors = np.add.reduceat(mistakes, trees.leaf_starts[:-1]) * len(trees) / trees.leaf_weights.sum()
    return np.where(is_leaf[trees.node_starts[:-1], None], np.inf, np.column_stack([errors, losses]))


def _fewest(faults: Array, count: int) -> list[int]:
    """The best trees, by mistakes and then loss. Of those that differ only by rounding, the earlier comes first."""
    chosen = list[int]()
    is_left = np.isfinite(faults[:, 0])
    is_left[0] = True
    while len(chosen) < count and is_left.any():
        is_best = is_left.copy()
        for measure in faults.T:
            is_best &= measure <= measure[is_best].min() + TIE
        chosen.append(int(is_best.argmax()))
        is_left[chosen[-1]] = False
    return chosen
