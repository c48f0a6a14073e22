"""How fitted trees are stored: what the grower writes, and all else reads."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.pointers import Bundle, records

MISSING_RIGHT, MISSING_LEFT, SUBSET = range(3)  # how a node routes rows
LEAF = -1

# A node of a finished tree. Its children are at `skip` and `skip + 1` past it. A leaf has feature LEAF, skip 0
# and its record's number as threshold; a SUBSET node's threshold is where its levels are listed.
NODE = records(threshold="f8", feature="i4", skip="i4")


@dataclass(eq=False)
class ForestArrays(Bundle):
    """`weald.model.trees.Trees`, as kernels read it."""

    n_trees: int
    node_starts: Array
    leaf_starts: Array
    nodes: Array
    routing: Array
    subsets: Array
    subset_columns: int  # bit `j % 16` is set if a split tests a set of column j's categories
    n_values: int
    values: Array
    has_sparse_values: bool
    value_starts: Array
    value_classes: Array
    n_columns: int
    usual_size: int  # of a tree, in nodes
