"""One or more trees, end to end in a few flat arrays."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.kernels.anatomy import Places, place_nodes
from weald.kernels.state import SUBSET
from weald.kernels.traversal import Forest

_PER_NODE = ("nodes", "routing", "places", "node_losses")
_PER_LEAF = ("leaf_rows", "leaf_weights", "leaf_losses")
_STARTS_IN = {"node_starts": "nodes", "leaf_starts": "leaf_rows", "value_starts": "values"}


@dataclass(frozen=True, eq=False)
class Trees:
    """Only leaves keep statistics; `NodeTable` adds those of the forks up from them.

    A tree's root is its first node, and children come after their parent. A fork's children are the nodes
    `skip` and `skip + 1` past it. A leaf has feature -1, skip 0, and as threshold the number of its record
    within the tree: its place in `leaf_rows` and the arrays after it. A forest's leaves that are alike may share one.
    A row goes right if its value is above the threshold. `routing` says where a missing value goes (0 right,
    1 left), or is 2 for a fork whose threshold is an index into `subsets`: there stand a count and that many
    category codes, ascending, which go left while everything else goes right.
    """

    criterion: int  # a constant of weald.kernels.state
    n_features: int
    n_outputs: int
    n_values: int  # how many numbers a leaf predicts: the outputs, or the classes of all outputs
    missing_in: tuple[int, ...]  # the columns that had missing values in training
    node_starts: Array  # int64, one more than there are trees
    nodes: Array  # weald.kernels.state.NODE
    routing: Array  # uint8
    places: Array  # int8: the decimal place that a printed threshold is rounded to; see weald.kernels.rounding
    subsets: Array  # int32
    leaf_starts: Array  # int64: each tree's first record, and the end of the last tree's
    leaf_rows: Array  # int32: distinct training rows
    leaf_weights: Array  # float64
    leaf_losses: Array  # float64: impurity times weight, over all outputs; empty for classes, where it follows
    values: Array  # float64: `n_values` for each record, unless they are listed
    value_starts: Array  # int64; if not empty, record i has only `values[value_starts[i]:value_starts[i + 1]]` ...
    value_classes: Array  # int32; ... as the shares of these classes
    node_values: Array  # float64; with `node_losses`, empty unless forks do not follow from their leaves,
    node_losses: Array  # float64; as with absolute error and monotonic constraints

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # a pickle may come from a machine with the other byte order
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.require(value, value.dtype.newbyteorder("="), ["C", "A"]) if is_array else value

    @cached_property
    def for_kernels(self) -> Forest:
        return Forest(
            n_trees=len(self),
            node_starts=self.node_starts,
            leaf_starts=self.leaf_starts,
            nodes=self.nodes,
            routing=self.routing,
            subsets=self.subsets,
            has_subsets=len(self.subsets) > 0,
            n_values=self.n_values,
            values=self.values,
            is_listed=self.is_listed,
            value_starts=self.value_starts,
            value_classes=self.value_classes,
            n_columns=self.n_features,
            usual_size=len(self.nodes) // len(self),
        )

    def locate_nodes(self) -> Places:
        places = Places(self.nodes, *(np.zeros(len(self.nodes), np.int32) for _ in range(3)))
        place_nodes(places, len(self.nodes))
        return places

    @cached_property
    def preorder(self) -> Array:
        """For each node, its number in its tree when every node comes right before its left subtree."""
        return self.locate_nodes().preorder

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + len(self)) // 2

    @property
    def is_listed(self) -> bool:
        return len(self.value_starts) > 0

    def __getitem__(self, index: int) -> "Trees":
        """One tree, sharing this one's memory."""
        first, stop = self.node_starts[index], self.node_starts[index + 1]
        first_leaf, stop_leaf = self.leaf_starts[index], self.leaf_starts[index + 1]
        value_starts = self.value_starts[first_leaf : stop_leaf + 1]
        span = value_starts[[0, -1]] if self.is_listed else (first_leaf * self.n_values, stop_leaf * self.n_values)
        return replace(
            self,
            node_starts=np.array([0, stop - first]),
            leaf_starts=np.array([0, stop_leaf - first_leaf]),
            **{name: getattr(self, name)[first:stop] for name in _PER_NODE},
            **{name: getattr(self, name)[first_leaf:stop_leaf] for name in _PER_LEAF},
            values=self.values[span[0] : span[1]],
            value_starts=value_starts - span[0],
            value_classes=self.value_classes[span[0] : span[1]],
            node_values=self.node_values[first * self.n_values : stop * self.n_values],
        )

    def leaf_values(self) -> Array:
        """Records by `n_values`."""
        if not self.is_listed:
            return self.values.reshape(-1, self.n_values)
        values = np.zeros((len(self.leaf_rows), self.n_values))
        values[np.repeat(np.arange(len(values)), np.diff(self.value_starts)), self.value_classes] = self.values
        return values


def join(parts: Iterable[Trees], n_trees: int = 0) -> Trees:
    """All the trees in order. Told how many to expect, it makes room once, so that no array is ever copied."""
    arrays: dict[str, Array] = {}
    sizes: dict[str, int] = defaultdict(int)
    layouts, missing_in = set(), set[int]()
    for part in parts:
        layouts.add((part.n_features, part.n_values, part.is_listed, len(part.node_losses) > 0))
        if len(layouts) > 1:
            raise ValueError("these trees differ in their columns, classes or criterion, and make no forest")
        missing_in.update(part.missing_in)
        before = sizes.copy()
        for name, new in part.__getstate__().items():
            if isinstance(new, np.ndarray):
                if name not in arrays:
                    arrays[name] = np.empty(max(len(new), int(1.25 * len(new) * n_trees / len(part))), new.dtype)
                elif name in _STARTS_IN:
                    new = new[1:] + before[_STARTS_IN[name]]
                sizes[name] += len(new)
                if sizes[name] > len(arrays[name]):
                    arrays[name].resize(sizes[name], refcheck=False)
                arrays[name][before[name] : sizes[name]] = new
        if before["subsets"]:
            thresholds = arrays["nodes"]["threshold"][before["nodes"] : sizes["nodes"]]
            thresholds[part.routing == SUBSET] += before["subsets"]
    for name, array in arrays.items():
        array.resize(sizes[name], refcheck=False)
    return replace(part, missing_in=tuple(sorted(missing_in)), **arrays)  # type: ignore[arg-type]
