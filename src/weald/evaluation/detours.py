"""What replacing one value does to a forest's scores, for every column at once.

Predicting again for each column takes time in step with the table's width, yet a path tests only a few
columns. So follow each row down each tree once, and note where the replacement would turn the other way.
Only those detours are then followed to their leaves.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array

from weald.arrays import Array
from weald.kernels.state import LEAF, MISSING_RIGHT
from weald.model.trees import Trees


def score_changes(trees: Trees, matrix: Array, donors: Array) -> coo_array:
    """Row `column * n_rows + row` is the change in that row's scores when it takes that column from its donor.

    The trees must have no forks on subsets of categories; a forest orders its categories instead.
    """
    (n_rows, width), walker = matrix.shape, _Walker(trees)
    cells, cell_of_donor = matrix.ravel(), donors * width
    pairs = np.arange(n_rows * len(trees))  # of a tree and a row
    ends, turns = trees.node_starts[pairs // n_rows], []
    while len(pairs := pairs[walker.feature[ends[pairs]] != LEAF]):
        nodes, rows = ends[pairs], pairs % n_rows
        columns = walker.feature[nodes]
        ends[pairs] = own = walker.step(nodes, cells[rows * width + columns])
        other = walker.step(nodes, cells[cell_of_donor[rows] + columns])
        turns.append(np.stack([pairs, columns, other])[:, other != own])
    pairs, columns, nodes = np.hstack([np.empty((3, 0), np.intp), *turns])
    first = np.unique(pairs * width + columns, return_index=True)[1]  # later turns lie off the new path
    pairs, columns, nodes = pairs[first], columns[first], nodes[first]

    rows, moving = pairs % n_rows, np.arange(len(pairs))
    own_cells, replacements = rows * width, cells[cell_of_donor[rows] + columns]
    while len(moving := moving[walker.feature[nodes[moving]] != LEAF]):
        tested = walker.feature[at := nodes[moving]]
        values = np.where(tested == columns[moving], replacements[moving], cells[own_cells[moving] + tested])
        nodes[moving] = walker.step(at, values)

    first_leaves = trees.leaf_starts[pairs // n_rows]
    leaves = [first_leaves + walker.threshold[leaf].astype(np.intp) for leaf in (nodes, ends[pairs])]
    places = np.tile(columns * n_rows + rows, 2), np.concatenate(leaves)
    signs = np.repeat([1.0, -1.0], len(pairs)) / len(trees)
    swaps = csr_array((signs, places), shape=(width * n_rows, len(trees.leaf_rows)))
    return (swaps @ _leaf_values(trees)).tocoo()


class _Walker:
    def __init__(self, trees: Trees) -> None:
        self.feature = trees.nodes["feature"].astype(np.intp)
        self.threshold = trees.nodes["threshold"].copy()
        self.left = np.arange(len(trees.nodes)) + trees.nodes["skip"]
        self.missing_goes_right = trees.routing == MISSING_RIGHT

    def step(self, nodes: Array, values: Array) -> Array:
        goes_right = values > self.threshold[nodes]
        if (is_missing := np.isnan(values)).any():
            goes_right |= is_missing & self.missing_goes_right[nodes]
        return np.asarray(self.left[nodes] + goes_right)


def _leaf_values(trees: Trees) -> csr_array:
    if not trees.is_listed:
        return csr_array(trees.leaf_values())
    shape = len(trees.leaf_rows), trees.n_values
    return csr_array((trees.values, trees.value_classes, trees.value_starts), shape=shape)
