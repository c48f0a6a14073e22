"""Minimal cost-complexity pruning: fold forks in order of the loss they remove for each leaf they add."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Bundle


@dataclass(eq=False)
class Links(Bundle):
    n_forks: int
    parents: Array
    lefts: Array
    gains: Array  # per node: the loss that the forks at and below it remove
    sizes: Array  # per node: the forks at and below it
    heap: Array  # forks, on entry in ascending order of ...
    keys: Array  # ... per node, gain over size
    stack: Array
    order: Array  # out: the forks in the order folded; `keys` and `gains` then hold their values at that time


@entry
def fold_weakest_links(links: Links) -> int:
    """Returns how many folds it takes to reach the root."""
    size, n_folds = links.n_forks, 0
    while size > 0:
        fork = links.heap[0]
        if links.sizes[fork] > 0 and links.gains[fork] / links.sizes[fork] > links.keys[fork]:
            links.keys[fork] = links.gains[fork] / links.sizes[fork]  # folds below only ever raise it
        else:
            if links.sizes[fork] > 0:
                links.order[n_folds] = fork
                n_folds += 1
                _fold(links, fork)
            size -= 1
            links.heap[0] = links.heap[size]
        _sift_down(links, size)
    return n_folds


@kernel
def _fold(links: Links, fork: int) -> None:
    above = links.parents[fork]
    while above >= 0:
        links.gains[above] -= links.gains[fork]
        links.sizes[above] -= links.sizes[fork]
        above = links.parents[above]
    links.stack[0], height = fork, 1
    while height > 0:
        height -= 1
        node = links.stack[height]
        if links.sizes[node] > 0:
            links.sizes[node] = 0
            links.stack[height], links.stack[height + 1] = links.lefts[node], links.lefts[node] + 1
            height += 2


@inlined
def _sift_down(links: Links, size: int) -> None:
    heap, place = links.heap, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _is_weaker(links, heap[child + 1], heap[child])
        if not _is_weaker(links, heap[child], heap[place]):
            return
        heap[place], heap[child] = heap[child], heap[place]
        place = child


@inlined
def _is_weaker(links: Links, one: int, other: int) -> bool:
    return bool(links.keys[one] < links.keys[other] or (links.keys[one] == links.keys[other] and one < other))
