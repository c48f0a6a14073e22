"""Minimal cost-complexity pruning: fold splits in order of the loss they remove for each leaf they add."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Bundle


@dataclass(eq=False)
class PruningHeap(Bundle):
    n_splits: int
    parents: Array
    lefts: Array
    gains: Array  # per node: the loss that the splits at and below it remove
    sizes: Array  # per node: the splits at and below it
    heap: Array  # splits, on entry in ascending order of ...
    keys: Array  # ... per node, gain over size
    stack: Array
    order: Array  # out: the splits in the order folded; `keys` and `gains` then hold their values at that time


@entry
def fold_weakest_links(work: PruningHeap) -> int:
    """Fold the weakest split again and again, until the root is a leaf. Returns how many folds that takes."""
    size = work.n_splits
    n_folds = 0
    while size > 0:
        split = work.heap[0]
        if work.sizes[split] > 0 and work.gains[split] / work.sizes[split] > work.keys[split]:
            work.keys[split] = work.gains[split] / work.sizes[split]  # folds below only ever raise it
        else:
            if work.sizes[split] > 0:
                work.order[n_folds] = split
                n_folds += 1
                _fold(work, split)
            size -= 1
            work.heap[0] = work.heap[size]
        _sift_down(work, size)
    return n_folds


@kernel
def _fold(work: PruningHeap, split: int) -> None:
    """Make a split a leaf: take its gain and size from those above it, and strike out those below."""
    above = work.parents[split]
    while above >= 0:
        work.gains[above] -= work.gains[split]
        work.sizes[above] -= work.sizes[split]
        above = work.parents[above]
    work.stack[0] = split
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
