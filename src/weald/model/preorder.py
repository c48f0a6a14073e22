"""A tree's nodes numbered as scikit-learn numbers them, each before its left subtree."""

from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import encode
from weald.data.schema import numeric_schema
from weald.kernels.fitted.node_stats import Paths, trace_paths
from weald.model.conditions import left_levels
from weald.model.nodes import TREE_LEAF, NodeTable
from weald.model.prediction import Predictor

_FIELDS = ("feature", "threshold", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_go_to_left")
_PER_NODE = (*_FIELDS, "value", "is_leaf", "split_kind")
_CHILDREN = ("children_left", "children_right")
_OVERALL = (
    "n_features", "n_outputs", "n_classes", "max_n_classes", "node_count", "capacity", "n_leaves", "max_depth",
    "compute_feature_importances",
)  # fmt: skip


class PreorderTable:
    """The attributes of a `NodeTable`, renumbered. Predictions never read them, so they refuse to be changed."""

    def __init__(self, table: NodeTable) -> None:
        self.table = table

    def __reduce__(self) -> tuple[Any, ...]:
        return PreorderTable, (self.table,)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_PER_NODE, *_CHILDREN, *_OVERALL]

    def __getattr__(self, name: str) -> Any:
        if name in _OVERALL:
            return getattr(self.table, name)
        if name not in _PER_NODE and name not in _CHILDREN:
            raise AttributeError(f"tree_ has no attribute {name!r}")
        array = getattr(self.table, name)[self.table.preorder_nodes]
        if name in _CHILDREN:
            array = np.where(array == TREE_LEAF, TREE_LEAF, self.table.trees.preorder[array]).astype(np.intp)
        if array.dtype == np.int64:
            array = array.view(np.longlong)  # scikit-learn's very type, which supertree looks for
        array.flags.writeable = False
        vars(self)[name] = array
        return array

    def __getstate__(self) -> dict[str, Any]:
        """The nodes as scikit-learn's tree gives them. Other programs read this; pickling does not."""
        columns = {"left_child": self.children_left, "right_child": self.children_right}
        columns |= {name: getattr(self, name) for name in _FIELDS}
        nodes = np.empty(self.node_count, [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            nodes[name] = column
        return {"max_depth": self.max_depth, "node_count": self.node_count, "nodes": nodes, "values": self.value.copy()}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.table.trees)

    @cached_property
    def _depths_and_parents(self) -> tuple[Array, Array]:
        numbers = np.append(self.table.trees.preorder, -1).astype(np.int64)  # the root's parent stays -1
        return self.compute_node_depths(), numbers[self.table.parents[self.table.preorder_nodes]]

    def left_levels(self, node: int, n_levels: int = 2**31) -> Array:
        return left_levels(self.table.condition(self.table.preorder_nodes[node]), n_levels)

    def compute_node_depths(self) -> Array:
        return self.table.compute_node_depths()[self.table.preorder_nodes]

    def apply(self, X: Any) -> Array:
        """The leaf of each encoded row."""
        leaves = self._predictor.leaves(encode(numeric_schema(self.n_features), X))
        return self.table.trees.preorder[leaves[:, 0]].astype(np.intp)

    def predict(self, X: Any) -> Array:
        values: Array = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        return self.paths_to(self.apply(X))

    def paths_to(self, leaves: Array) -> Any:
        """A sparse matrix of rows by nodes, with a one for each node on the way to the row's leaf."""
        from scipy.sparse import csr_matrix

        leaves = np.ascontiguousarray(leaves, np.int64)
        depths, parents = self._depths_and_parents
        ends = depths[leaves].cumsum(dtype=np.int64)
        indexes = np.empty(ends[-1] if len(ends) else 0, np.int32)
        trace_paths(Paths(len(leaves), leaves, ends, parents, indexes))
        return csr_matrix((np.ones(len(indexes), np.intp), indexes, np.append(0, ends)), (len(leaves), self.node_count))
