"""What replacing one value of a row does to its sum of leaves, for every column at once.

Predicting again for each column takes time in step with the table's width, yet a path tests only a few columns. So
follow the rows down each tree once, and make a *side path* only where the replacement would turn the other way. All
rows step in turn, and then all side paths, so that their waits for memory overlap and no branch depends on the data.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.traversal import add_values, next_node
from weald.kernels.jit.decorators import entry, inlined
from weald.kernels.jit.pointers import Bundle, records
from weald.kernels.layout import ForestArrays

SIDE_PATH = records(node="i4", row="i4", source="i4", first_cell="i4")


@dataclass(eq=False)
class Swaps(Bundle):
    """A block of rows. Nodes are counted from their tree's root."""

    n_rows: int
    cells: Array  # the rows by columns, and after them the values that replace theirs
    sources: Array  # per column: the one that it is replaced along with, which is mostly itself
    votes: Array  # trees by rows: whether the tree counts for the row
    sums: Array  # out: rows by values
    last_turn: Array  # out: for each cell, the last tree with a side path for it; at first -1
    new_sums: Array  # out: for each cell, the values of the leaves that its side paths end in,
    old_sums: Array  # and of those that the row itself does in those trees
    nodes: Array  # per row
    side_paths: Array
    moving: Array  # the rows or side paths that may not be at a leaf yet


@entry
def sum_side_paths(forest: ForestArrays, work: Swaps) -> None:
    """Add up, over all trees, the leaves of the rows and those of their side paths."""
    width = forest.n_values
    for tree in range(forest.n_trees):
        nodes = forest.nodes[forest.node_starts[tree] :]
        first_record = forest.leaf_starts[tree]
        n_paths = _follow_rows(forest, work, tree)
        _follow_side_paths(forest, work, forest.node_starts[tree], n_paths)
        for row in range(work.n_rows):
            if work.votes[tree * work.n_rows + row]:
                record = first_record + int(nodes[work.nodes[row]].threshold)
                add_values(forest, record, work.sums[row * width :], width)
        for i in range(n_paths):
            path = work.side_paths[i]
            place = (int(path.first_cell) + path.source) * width
            add_values(forest, first_record + int(nodes[path.node].threshold), work.new_sums[place:], width)
            add_values(forest, first_record + int(nodes[work.nodes[path.row]].threshold), work.old_sums[place:], width)


@inlined
def _follow_rows(forest: ForestArrays, work: Swaps, tree: int) -> int:
    """Take the rows to their leaves, and return how many side paths start on the way.

    A column's later turns lie off its side path, and start none.
    """
    root = forest.node_starts[tree]
    donated = work.cells[work.n_rows * forest.n_columns :]
    count = 0
    n_paths = 0
    for row in range(work.n_rows):
        work.moving[count] = row
        work.nodes[row] = 0
        count += work.votes[tree * work.n_rows + row]
    while count:
        n_moving = count
        count = 0
        for i in range(n_moving):
            row = work.moving[i]
            node = root + work.nodes[row]
            first = row * forest.n_columns
            column = max(forest.nodes[node].feature, 0)
            own = next_node(forest, node, work.cells[first + column])
            other = next_node(forest, node, donated[first + column])
            source = work.sources[column]
            path = work.side_paths[n_paths]
            path.node = other - root
            path.row = row
            path.source = source
            path.first_cell = first
            last = work.last_turn[first + source]
            is_new = (own != other) & (last != tree)
            work.last_turn[first + source] = last + is_new * (tree - last)
            n_paths += is_new
            work.nodes[row] = own - root
            work.moving[count] = row
            count += own != node
    return n_paths


@inlined
def _follow_side_paths(forest: ForestArrays, work: Swaps, root: int, count: int) -> None:
    to_donated = work.n_rows * forest.n_columns
    for i in range(count):
        work.moving[i] = i
    while count:
        n_moving = count
        count = 0
        for i in range(n_moving):
            index = work.moving[i]
            path = work.side_paths[index]
            node = root + path.node
            column = max(forest.nodes[node].feature, 0)
            value = work.cells[path.first_cell + column + to_donated * (work.sources[column] == path.source)]
            after = next_node(forest, node, value)
            path.node = after - root
            work.moving[count] = index
            count += after != node
