"""What replacing one value does to a forest's squared error on a row, for every column at once.

Predicting again for each column takes time in step with the table's width, yet a path tests only a few
columns. So follow the row down each tree once, and reroute it only where a replacement turns the other way.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.traversal import add_values, next_node
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Bundle
from weald.kernels.layout import ForestArrays


@dataclass(eq=False)
class PermutationWork(Bundle):
    cells: Array  # rows by columns
    donors: Array  # per row: the row whose values replace its own
    divisor: float  # of the sum of trees
    residuals: Array  # rows by values: the forest's scores less the truth
    rises: Array  # out: rows by columns
    last_turn: Array  # per column: the last path on which it has turned, counted over rows and trees; at first -1
    turned: Array  # the columns that have for this row
    new_sums: Array  # columns by values: of the leaves that the rerouted row ends in,
    old_sums: Array  # and of those that the row itself does


@entry
def measure_rises(forest: ForestArrays, work: PermutationWork, start: int, stop: int) -> None:
    for row in range(start, stop):
        n_turned = 0
        for tree in range(forest.n_trees):
            n_turned = _reroute(forest, work, row, tree, n_turned)
        for i in range(n_turned):
            work.rises[row * forest.n_columns + work.turned[i]] = _rise(forest, work, row, work.turned[i])


@inlined
def _reroute(forest: ForestArrays, work: PermutationWork, row: int, tree: int, n_turned: int) -> int:
    own, donated = work.cells[row * forest.n_columns :], work.cells[work.donors[row] * forest.n_columns :]
    node, path, width = forest.node_starts[tree], row * forest.n_trees + tree, forest.n_values
    own_record = forest.leaf_starts[tree] + _leaf_number(forest, node, own, -1, 0.0)
    while forest.nodes[node].skip:
        column = forest.nodes[node].feature
        node, other = next_node(forest, node, own[column]), next_node(forest, node, donated[column])
        if other != node and work.last_turn[column] != path:  # a later turn lies off the new path
            work.turned[n_turned] = column
            n_turned += work.last_turn[column] < path - tree
            work.last_turn[column] = path
            record = forest.leaf_starts[tree] + _leaf_number(forest, other, own, column, donated[column])
            add_values(forest, record, work.new_sums[column * width :], width)
            add_values(forest, own_record, work.old_sums[column * width :], width)
    return n_turned


@kernel
def _leaf_number(forest: ForestArrays, node: int, cells: Array, replaced: int, replacement: float) -> int:
    while forest.nodes[node].skip:
        column = forest.nodes[node].feature
        node = next_node(forest, node, replacement if column == replaced else cells[column])
    return int(forest.nodes[node].threshold)


@inlined
def _rise(forest: ForestArrays, work: PermutationWork, row: int, column: int) -> float:
    """Also clears the column's sums for the next row."""
    width, rise = forest.n_values, 0.0
    for i in range(width):
        change = (work.new_sums[column * width + i] - work.old_sums[column * width + i]) / work.divisor
        rise += change * (2 * work.residuals[row * width + i] + change)
        work.new_sums[column * width + i] = work.old_sums[column * width + i] = 0.0
    return rise
