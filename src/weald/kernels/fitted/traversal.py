"""The traversal: cursors, each a row in a tree, step down eight at a time with no branch on the data.

A pass reads every cursor's node, then every cursor's cell, so the waits for memory overlap. A leaf steps to itself.
The few steps that a comparison does not settle, at a missing value or a set of categories, are taken afterwards, one
by one. Every few passes the cursors that have arrived make way for new ones. In shallow trees that bookkeeping costs
more than it saves, so many rows go down those by `descend_shallow`, or by `weald.kernels.fitted.sweep`.
"""

import math
from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.gather import gather, gather_nodes, store_kept
from weald.kernels.jit.lanes import LANES, Lanes, as_floats, bits, lane_index, load, lowest_bit, maximum, store, where
from weald.kernels.jit.pointers import Bundle, prefetch, put_word, viewed, word_at
from weald.kernels.layout import MISSING_RIGHT, SUBSET, ForestArrays
from weald.kernels.sorting import last_at_most

_WINDOW = 256  # cursors that move together: with their rows, they fit the first-level cache
WIDEST_WINDOW = 512  # for large trees, where more of them hide more of the wait for memory
_PASSES = 4  # between two looks at who has arrived
_NODES_IN_CACHE = 2**16
CELLS_IN_REACH = 2**31 - 1  # these two of a cursor's 32 bits
NODES_IN_REACH = 2**30
_WORDS = 2  # of 64 bits, in a node. Cursors count in these, which the processor can scale for free.


@dataclass(eq=False)
class MatrixView(Bundle):
    """Numbers of any type, read where they lie."""

    cells: Array
    row_step: int
    column_step: int
    first_row: int = 0  # which row of the whole matrix they start with
    slots: Array | None = None  # where each column starts, if not in its own place


@dataclass(eq=False)
class Cursors(Bundle):
    """One thread's scratch. Numbers have 32 bits, so that eight fit one register on most processors."""

    at: Array  # per cursor: its node, in words
    offsets: Array  # where its row starts in the cells
    numbers: Array  # its place in `leaves`
    leaves: Array  # the node where each has ended
    arrivals: Array  # the numbers of those that have ended, in the order that they did,
    arrived_at: Array  # and where, in words
    lefts: Array  # per cursor in the window: its node's left child,
    cells: Array  # the cell that the node tests,
    thresholds: Array  # and what it compares that with
    unsettled: Array  # a bit for each


@dataclass(eq=False)
class ShallowTrees(Bundle):
    """Trees so shallow that every row may as well take as many steps as the deepest, and none is dropped early."""

    depths: Array  # by tree; the rest by node
    lefts: Array  # a leaf's is itself
    cells: Array  # the one that it tests, counted from the row's first
    thresholds: Array  # infinite at a leaf, and NaN for a set of categories


@inlined
def descend_shallow(
    forest: ForestArrays, shallow: ShallowTrees, rows: MatrixView, tree: int, first: int, count: int, leaves: Array
) -> None:
    """Take rows down one tree four at a time, which stay in registers. The last row fills up the last four."""
    root = forest.node_starts[tree]
    last = first + count - 1
    for row in range(first, last + 1, 4):
        row_a = rows.cells[row * rows.row_step :]
        row_b = rows.cells[min(row + 1, last) * rows.row_step :]
        row_c = rows.cells[min(row + 2, last) * rows.row_step :]
        row_d = rows.cells[min(row + 3, last) * rows.row_step :]
        a = b = c = d = root
        for _ in range(shallow.depths[tree]):
            a = _step(forest, shallow, row_a, a)
            b = _step(forest, shallow, row_b, b)
            c = _step(forest, shallow, row_c, c)
            d = _step(forest, shallow, row_d, d)
        out = leaves[row - first :]
        out[0] = a
        out[1] = b
        out[2] = c
        out[3] = d


@inlined
def _step(forest: ForestArrays, shallow: ShallowTrees, row: Array, node: int) -> int:
    value = float(row[shallow.cells[node]])
    threshold = shallow.thresholds[node]
    if math.isnan(value) | math.isnan(threshold):
        return next_node(forest, node, value)
    return int(shallow.lefts[node] + (value > threshold))


@inlined
def start_cursors(rows: MatrixView, cursors: Cursors, first: int, count: int, root: int, row: int, number: int) -> None:
    """Put `count` cursors at a root, for the rows from `row` on and with the numbers from `number` on."""
    for i in range(0, count, LANES):
        store(cursors.at, first + i, _WORDS * root)
        store(cursors.offsets, first + i, (lane_index() + (row + i)) * rows.row_step)
        store(cursors.numbers, first + i, lane_index() + (number + i))


@inlined
def descend(forest: ForestArrays, rows: MatrixView, cursors: Cursors, count: int, base: int, next_root: int) -> None:
    """Take the first `count` cursors to their `leaves`. On the way they count nodes from `base`.

    Meanwhile fetch all of the tree at `next_root` or, if trees outgrow the cache, each cursor's next node.
    """
    words = viewed(forest.nodes, np.int64)[_WORDS * base :]
    n_arrived = 0
    is_large = forest.usual_size > _NODES_IN_CACHE
    ahead = next_root  # the next node to prefetch
    window = WIDEST_WINDOW if is_large else _WINDOW
    last = min(ahead + (0 if is_large else forest.usual_size), forest.node_starts[forest.n_trees])
    while count > 0:
        first = max(count - window + LANES - 1, 0) & -LANES
        store(cursors.at, count, 0)  # whole lanes step, also those past the last cursor
        store(cursors.offsets, count, 0)
        for _ in range(_PASSES):
            _read_nodes(forest, words, rows, cursors, first, count - first, forest.nodes[ahead:])
            _find_slots(rows.slots, cursors, first, count - first)
            if _compare_cells(rows, cursors, first, count - first):
                _settle(forest, base, rows, cursors, first, count - first)
            for i in range(first, count if is_large else first):
                prefetch(words, cursors.at[i])
            ahead = min(ahead + (count - first) // 2, last)
        count, n_arrived = _drop_arrived(words, cursors, first, count, n_arrived)
    for i in range(n_arrived):
        cursors.leaves[cursors.arrivals[i]] = base + (int(cursors.arrived_at[i]) >> 1)


@inlined
def _read_nodes(
    forest: ForestArrays, words: Array, rows: MatrixView, cursors: Cursors, first: int, count: int, ahead: Array
) -> None:
    """Note each cursor's left child, its threshold, and the cell to compare with that."""
    at = cursors.at[first:]
    offsets = cursors.offsets[first:]
    for i in range(0, count, LANES):
        prefetch(ahead, i >> 1)  # one cache line
        thresholds, features, skips = gather_nodes(words, at[i:])
        store(cursors.lefts, i, load(at, i) + skips * _WORDS)
        if forest.subset_columns:
            thresholds = where(_may_be_subset(forest, thresholds, features), math.nan, thresholds)
        store(cursors.thresholds, i, where(skips > 0, thresholds, math.inf))
        store(cursors.cells, i, load(offsets, i) + maximum(features, 0) * rows.column_step)


@inlined
def _may_be_subset(forest: ForestArrays, thresholds: Lanes, features: Lanes) -> Lanes:
    """Whether each node may test a set of categories: its threshold, a place in `subsets`, is then whole.

    To read `routing` too would cost half the walk.
    """
    return ((forest.subset_columns >> (features & 15)) & 1 > 0) & (thresholds + 2.0**52 - 2.0**52 == thresholds)


@inlined
def _find_slots(slots: Array | None, cursors: Cursors, first: int, count: int) -> None:
    """Turn the cells of columns into those of their slots."""
    if slots is not None:
        for i in range(0, count, LANES):
            store(cursors.cells, i, load(cursors.cells, i) - load(cursors.offsets, first + i))
        for i in range(0, count, LANES):
            store(cursors.cells, i, gather(slots, cursors.cells[i:], 1) + load(cursors.offsets, first + i))


@inlined
def _compare_cells(rows: MatrixView, cursors: Cursors, first: int, count: int) -> bool:
    """Move the cursors that a comparison settles. Returns whether there are others."""
    at = cursors.at[first:]
    any_unsettled = 0
    for i in range(0, count, LANES):
        values = as_floats(gather(rows.cells, cursors.cells[i:], 1))
        lefts = load(cursors.lefts, i)
        thresholds = load(cursors.thresholds, i)
        is_settled = (values == values) & (thresholds == thresholds)  # only NaN differs from itself
        children = where(values > thresholds, lefts + _WORDS, lefts)
        store(at, i, where(is_settled, children, load(at, i)))
        cursors.unsettled[i >> 3] = unsettled = bits(is_settled) ^ 0xFF
        any_unsettled |= unsettled
    return any_unsettled != 0


@inlined
def _settle(forest: ForestArrays, base: int, rows: MatrixView, cursors: Cursors, first: int, count: int) -> None:
    """Move, one by one, the cursors that a comparison did not settle."""
    put_word(cursors.unsettled, (count + LANES - 1) >> 3, 0)  # bits are read 32 at a time
    for start in range(0, count, 32):
        unsettled = word_at(cursors.unsettled, start >> 3)
        while unsettled:
            i = start + lowest_bit(unsettled)
            unsettled &= unsettled - 1
            node = base + (int(cursors.at[first + i]) >> 1)
            value = float(rows.cells[cursors.cells[i]])
            cursors.at[first + i] = _WORDS * (next_node(forest, node, value) - base)


@inlined
def next_node(forest: ForestArrays, index: int, value: float) -> int:
    """The node after `index` for a row that has this value in the node's column."""
    node = forest.nodes[index]
    routing = forest.routing[index]
    goes_right = (value > node.threshold) | (math.isnan(value) & (routing == MISSING_RIGHT))
    if routing == SUBSET:
        goes_right = not _is_in_subset(forest.subsets[int(node.threshold) :], value)
    return int(index + node.skip + (goes_right & (node.skip != 0)))


@inlined
def add_values(forest: ForestArrays, record: int, out: Array, width: int) -> None:
    """Add a record's values to `out`. `width` is `forest.n_values`, which callers may know as a constant."""
    if forest.has_sparse_values:
        for index in range(forest.value_starts[record], forest.value_starts[record + 1]):
            out[forest.value_classes[index]] += forest.values[index]
    else:
        out[0] += forest.values[record * width]
        for i in range(1, width):
            out[i] += forest.values[record * width + i]


@inlined
def _is_in_subset(subset: Array, level: float) -> bool:
    return bool(subset[1 + last_at_most(subset[1:], subset[0], level)] == level)


@kernel
def _drop_arrived(words: Array, cursors: Cursors, first: int, stop: int, n_arrived: int) -> tuple[int, int]:
    """Set aside the cursors that are at a leaf. Returns where the rest stop, and how many have arrived in all."""
    kept = first
    for i in range(first, stop, LANES):
        at = load(cursors.at, i)
        offsets = load(cursors.offsets, i)
        numbers = load(cursors.numbers, i)
        skips = gather(viewed(words, np.int32)[3:], cursors.at[i:], 2)
        is_own = lane_index() < stop - i
        goes_on = is_own & (skips > 0)
        has_arrived = is_own & (skips == 0)
        store_kept(cursors.arrivals, n_arrived, numbers, has_arrived)
        n_arrived += store_kept(cursors.arrived_at, n_arrived, at, has_arrived)
        store_kept(cursors.at, kept, at, goes_on)
        store_kept(cursors.offsets, kept, offsets, goes_on)
        kept += store_kept(cursors.numbers, kept, numbers, goes_on)
    return kept, n_arrived
