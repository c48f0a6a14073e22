"""Minimal cost-complexity pruning: fold forks in order of the loss they remove for each leaf they add."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Bundle


@dataclass(eq=False)
class PruningHeap(Bundle):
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
def fold_weakest_links(work: PruningHeap) -> int:
    """Fold the weakest fork again and again, until the root is a leaf. Returns how many folds that takes."""
    size = work.n_forks
    n_folds = 0
    while size > 0:
        fork = work.heap[0]
        if work.sizes[fork] > 0 and work.gains[fork] / work.sizes[fork] > work.keys[fork]:
            work.keys[fork] = work.gains[fork] / work.sizes[fork]  # folds below only ever raise it
        else:
            if work.sizes[fork] > 0:
                work.order[n_folds] = fork
                n_folds += 1
                _fold(work, fork)
            size -= 1
            work.heap[0] = work.heap[size]
        _sift_down(work, size)
    return n_folds


@kernel
def _fold(work: PruningHeap, fork: int) -> None:
    """Make a fork a leaf: take its gain and size from those above it, and strike out those below."""
    above = work.parents[fork]
    while above >= 0:
        work.gains[above] -= work.gains[fork]
        work.sizes[above] -= work.sizes[fork]
        above = work.parents[above]
    work.stack[0] = fork
    height = 1
    while height > 0:
        height -= 1
        node = work.stack[height]
        if work.sizes[node] > 0:
            work.sizes[node] = 0
            work.stack[height] = work.lefts[node]
            work.stack[height + 1] = work.lefts[node] + 1
            height += 2


@inlined
def _sift_down(work: PruningHeap, size: int) -> None:
    heap = work.heap
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _is_weaker(work, heap[child + 1], heap[child])
        if not _is_weaker(work, heap[child], heap[place]):
            return
        heap[place], heap[child] = heap[child], heap[place]
        place = child


@inlined
def _is_weaker(work: PruningHeap, one: int, other: int) -> bool:
    return bool(work.keys[one] < work.keys[other] or (work.keys[one] == work.keys[other] and one < other))
