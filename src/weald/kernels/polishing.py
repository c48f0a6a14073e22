"""Lower a small tree's mistakes, one split at a time, while the rest of it stands.

A split above two leaves takes the cut with the fewest mistakes. For a higher one, only the rows matter that one of its
subtrees gets right and the other wrong; it takes the cut that sends most of those their way. That is one and the same
search, with the better side as the class. The lead is tree alternating optimisation (Carreira-Perpinan and Tavallali).
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Bundle, Record, is_raised
from weald.kernels.layout import LEAF, MISSING_LEFT, MISSING_RIGHT, SUBSET

BIN_BITS = 7  # cuts are sought between at most 128 runs of a column's ranks


@dataclass(eq=False)
class Shortlist(Bundle):
    """The ranks of some columns, and what else is the same for every tree of a fit."""

    n_searched: int
    searched: Array  # those that may be cut anew
    ranks: Array
    starts: Array  # this and the next two by column of the whole table
    highest: Array
    has_missing: Array
    subsets: Array
    labels: Array
    n_classes: int
    min_samples_leaf: int
    stop: Array


@dataclass(eq=False)
class Polish(Bundle):
    """A tree as `OPEN_NODE`s, level by level, and its rows. Each node's `start` and `stop` are set on the way down."""

    n_nodes: int
    nodes: Array
    spare_nodes: Array  # a cut on trial, and room for a swap
    rows: Array
    weights: Array  # by row of the whole table
    ends: Array  # two for each of a split's rows: its leaf by way of the left child, and of the right
    chosen: Array  # these three: the rows that a cut is sought for, their classes and their weights
    classes: Array
    amounts: Array
    tallies: Array  # per node and class
    sizes: Array  # this and the next per node
    verdicts: Array
    bins: Array  # per bin and class
    bin_sizes: Array
    totals: Array  # this and the next per class
    left: Array
    tie: float


@entry
def polish(table: Shortlist, work: Polish, n_rounds: int) -> float:
    """Improve each split in turn, for some rounds. Returns the weight of the rows that the tree then gets right."""
    right = 0.0
    for _ in range(n_rounds):
        is_changed = False
        for index in range(work.n_nodes):
            node = work.nodes[index]
            if node.feature != LEAF and not is_raised(table.stop):
                _find_ends(table, work, node)
                before = _tally(table, work, node, node, 0)
                after = _improve(table, work, node, before)
                if index == 0:
                    right = before
                right += after - before
                is_changed = is_changed or after > before
                _share_rows(table, work, node)
        if not is_changed:
            break
    return right


@inlined
def _goes_right(table: Shortlist, split: Record, row: int) -> int:
    rank = table.ranks[table.starts[split.feature] + row]
    offset = int(table.has_missing[split.feature])  # missing values take rank 0
    if split.routing == SUBSET:
        is_listed = False
        for i in range(table.subsets[split.cut]):
            is_listed |= table.subsets[split.cut + 1 + i] == rank - offset
        return int(not is_listed)
    return int((rank > split.cut) | ((rank < offset) & (split.routing == MISSING_RIGHT)))


@inlined
def _find_ends(table: Shortlist, work: Polish, split: Record) -> None:
    """Find the two leaves that each of the split's rows would reach, by the left child and by the right."""
    for side in range(2):
        for position in range(split.start, split.stop):
            index = split.left + side
            while work.nodes[index].feature != LEAF:
                index = work.nodes[index].left + _goes_right(table, work.nodes[index], work.rows[position])
            work.ends[2 * position + side] = index


@kernel
def _tally(table: Shortlist, work: Polish, split: Record, cut: Record, swaps: int) -> float:
    """Weigh what the split's leaves get right if `cut` parts its rows; -1 if a leaf is then too small."""
    n_classes = table.n_classes
    right = 0.0
    for index in range(split.left, work.n_nodes):
        work.sizes[index] = -1  # not below this split
    work.sizes[split.left] = work.sizes[split.left + 1] = 0
    for index in range(split.left, work.n_nodes):
        if work.sizes[index] == 0 and work.nodes[index].feature != LEAF:
            left = work.nodes[index].left
            work.sizes[index] = -1  # no leaf, but its children may be
            work.sizes[left] = work.sizes[left + 1] = 0
        for label in range(n_classes if work.sizes[index] == 0 else 0):
            work.tallies[index * n_classes + label] = 0
    for position in range(split.start, split.stop):
        row = work.rows[position]
        leaf = work.ends[2 * position + (_goes_right(table, cut, row) ^ swaps)]
        work.tallies[leaf * n_classes + table.labels[row]] += work.weights[row]
        work.sizes[leaf] += 1
    for leaf in range(split.left, work.n_nodes):
        if 0 <= work.sizes[leaf] < table.min_samples_leaf:
            return -1.0
        if work.sizes[leaf] > 0:
            tally = work.tallies[leaf * n_classes :]
            verdict = 0
            for label in range(n_classes):
                verdict = label if tally[label] > tally[verdict] else verdict
            work.verdicts[leaf] = verdict
            right += tally[verdict]
    return right


@inlined
def _improve(table: Shortlist, work: Polish, split: Record, before: float) -> float:
    """Give the split a better cut if there is one, and return the weight that it then gets right."""
    is_last = work.nodes[split.left].feature == LEAF and work.nodes[split.left + 1].feature == LEAF
    count = 0
    sure = 0.0  # the weight that both subtrees get right
    for position in range(split.start, split.stop):
        row = work.rows[position]
        label = table.labels[row]
        weight = work.weights[row]
        by_left = work.verdicts[work.ends[2 * position]] == label
        by_right = work.verdicts[work.ends[2 * position + 1]] == label
        work.chosen[count] = row
        work.amounts[count] = weight
        work.classes[count] = label if is_last else int(by_right)
        count += int(is_last | (by_left != by_right))
        sure += weight * int(by_left & by_right & (not is_last))
    n_classes = table.n_classes if is_last else 2
    least = table.min_samples_leaf if is_last else 1
    cut = work.spare_nodes[0]
    cut.feature = LEAF
    cut.gain = before - sure + work.tie
    _find_cut(table, work, cut, count, n_classes, least)
    for swaps in range(2 if cut.feature != LEAF else 0):
        after = _tally(table, work, split, cut, swaps)
        if after > before + work.tie:
            split.feature = cut.feature
            split.cut = cut.cut
            split.routing = cut.routing
            if swaps:
                _swap_children(work, split)
            return after
    return before


@inlined
def _find_cut(table: Shortlist, work: Polish, cut: Record, count: int, n_classes: int, least: int) -> None:
    """Put in `cut` the best cut of the chosen rows, if one gets more weight right than `cut.gain`."""
    for label in range(n_classes):
        work.totals[label] = 0
    for i in range(count):
        work.totals[work.classes[i]] += work.amounts[i]
    for place in range(table.n_searched):
        feature = table.searched[place]
        shift = 0
        while table.highest[feature] >> shift >= 1 << BIN_BITS:
            shift += 1
        ranks = table.ranks[table.starts[feature] :]
        rounding = (1 << shift) - 1  # up, so that rank 0 has its own bin
        n_bins = ((table.highest[feature] + rounding) >> shift) + 1
        for cell in range(n_bins * n_classes):
            work.bins[cell] = 0
        for index in range(n_bins):
            work.bin_sizes[index] = 0
        for i in range(count):
            index = (ranks[work.chosen[i]] + rounding) >> shift
            work.bins[index * n_classes + work.classes[i]] += work.amounts[i]
            work.bin_sizes[index] += 1
        for first in range(1 + int(table.has_missing[feature] and work.bin_sizes[0] > 0)):
            best = _scan(work, cut, first, n_bins, n_classes, least, count - least)
            if best >= 0:
                cut.feature = feature
                cut.cut = best << shift
                cut.routing = MISSING_RIGHT if first else MISSING_LEFT


@inlined
def _scan(work: Polish, cut: Record, first: int, n_bins: int, n_classes: int, least: int, most: int) -> int:
    """Weigh the cuts between the bins. Returns the last bin on the left of one that raises `cut.gain`, or -1."""
    best = -1
    n_left = 0
    for label in range(n_classes):
        work.left[label] = 0
    for index in range(first, n_bins - 1):
        if work.bin_sizes[index]:
            n_left += work.bin_sizes[index]
            on_left = on_right = 0.0  # the weight of each side's heaviest class
            for label in range(n_classes):
                left = work.left[label] + work.bins[index * n_classes + label]
                work.left[label] = left
                on_left, on_right = max(on_left, left), max(on_right, work.totals[label] - left)
            if on_left + on_right > cut.gain and least <= n_left <= most:
                cut.gain = on_left + on_right + work.tie
                best = index
    return best


@inlined
def _swap_children(work: Polish, split: Record) -> None:
    work.spare_nodes[1] = work.nodes[split.left]
    work.nodes[split.left] = work.nodes[split.left + 1]
    work.nodes[split.left + 1] = work.spare_nodes[1]


@inlined
def _share_rows(table: Shortlist, work: Polish, split: Record) -> None:
    """Hand the rows to the children, and write the cut as the grower does: the highest rank that goes left."""
    ranks = table.ranks[table.starts[split.feature] :]
    middle = split.start
    n_right = 0
    last_left = last = 0  # the highest rank on the left, and of all
    for position in range(split.start, split.stop):
        row = work.rows[position]
        goes_right = _goes_right(table, split, row)
        work.rows[middle] = row
        work.chosen[n_right] = row
        middle += 1 - goes_right
        n_right += goes_right
        last_left = max(last_left, ranks[row] * (1 - goes_right))
        last = max(last, ranks[row])
    for i in range(n_right):
        work.rows[middle + i] = work.chosen[i]
    left, right = work.nodes[split.left], work.nodes[split.left + 1]
    left.start, left.stop = split.start, middle
    right.start, right.stop = middle, split.stop
    if split.routing != SUBSET:
        split.cut = last_left
        if last_left < table.has_missing[split.feature]:  # "is missing" has the missing values on its right
            split.cut = last
            split.routing = MISSING_RIGHT
            _swap_children(work, split)
