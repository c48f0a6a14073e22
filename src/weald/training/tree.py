"""Grow a single tree: greedily or looking ahead, and a large one branch by branch on threads."""

from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import replace
from typing import Any

from weald.arrays import Array
from weald.heap import release_freed_memory
from weald.model.editing import graft, relisted
from weald.model.trees import Trees
from weald.threads import LONGEST_WAIT, thread_pool
from weald.training.grower import Grower, Subtree, roots_for
from weald.training.lookahead import plan_ahead

_CELLS_WORTH_SHARING = 2**19  # of rows times columns
_MOST_SHARED_DEPTH = 12
_CELLS_A_NODE = 16  # about the memory that growing and grafting it takes, in floats


def grow_tree(grower: Grower, rows: Array, seed: int, n_threads: int) -> Trees:
    """The result is the same, to the bit, for any number of threads."""
    root = Subtree(rows, roots_for([seed]))
    lookahead = grower.ranked.parameters.lookahead
    n_threads = grower.threads_for(n_threads, 1 + lookahead // 2)
    with thread_pool(n_threads, grower.ranked.job.stop) as pool:
        if lookahead:
            sample = grower.ranked.sample(rows)
            root = replace(root, whole_weight=float(sample.weights.sum() if sample.is_weighted else len(rows)))
            plan = plan_ahead(grower, root, pool, n_threads)
            parts = {1: pool.submit(grower.finish, root.following(0), plan, 0).result()}
        elif n_threads > 1 and not grower.ranked.job.limits.max_leaf_nodes:
            parts = _grow_on_threads(grower, root, pool, n_threads)
        else:
            parts = {1: pool.submit(grower.finish, root).result()}
    if len(parts) > 1:
        release_freed_memory(_CELLS_A_NODE * sum(len(part.nodes) for part in parts.values()))
    for number in sorted(parts, reverse=True):  # only now, with the threads' memory given back
        if 2 * number in parts:
            parts[number] = graft(parts[number], parts.pop(2 * number), parts.pop(2 * number + 1))
    return relisted(parts[1])


def _grow_on_threads(grower: Grower, root: Subtree, pool: Executor, n_threads: int) -> dict[int, Trees]:
    """Split the large branches one node at a time, until there are enough small ones to keep all threads busy.

    Returns stumps and subtrees by number: the root is 1, and the children of n are 2n and 2n + 1.
    """
    most_depth = min(grower.ranked.job.limits.max_depth - 1, _MOST_SHARED_DEPTH)
    most_rows = max(len(root.rows) // (2 * n_threads), _CELLS_WORTH_SHARING // grower.cells_of(1))

    def grow(subtree: Subtree) -> tuple[Trees, list[Subtree]]:
        if len(subtree.rows) > most_rows and subtree.root["depth"][0] < most_depth:
            return grower.split(subtree)
        return grower.finish(subtree), []

    parts: dict[int, Trees] = {}
    running: dict[Future[Any], int] = {pool.submit(grow, root): 1}
    while running:
        for future in wait(running, LONGEST_WAIT, FIRST_COMPLETED).done:
            number = running.pop(future)
            parts[number], children = future.result()
            running |= {pool.submit(grow, child): 2 * number + side for side, child in enumerate(children)}
    return parts
