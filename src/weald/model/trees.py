"""One or more trees, end to end in a few flat arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from weald.arrays import Array, read_only
from weald.errors import InputError
from weald.kernels.fitted.node_stats import NodePositions, locate_nodes
from weald.kernels.layout import LEAF, SUBSET, ForestArrays
from weald.model.criteria import CRITERIA

_PER_NODE = ("nodes", "routing", "node_losses")
_PER_LEAF = ("leaf_rows", "leaf_weights", "leaf_losses")
_SPARE_ROOM = 1.25  # for later trees that are larger than the first; what is not used is never backed by memory
_STARTS_IN = {"node_starts": "nodes", "leaf_starts": "leaf_rows", "value_starts": "values"}


@dataclass(frozen=True, eq=False)
class Trees:
    """Only leaves keep statistics; `NodeTable` adds those of the splits up from them. The arrays are read-only.

    A tree's root is its first node, and children come after their parent. A split's children are the nodes
    `skip` and `skip + 1` past it. A leaf has feature -1, skip 0, and as threshold the number of its record
    within the tree: its place in `leaf_rows` and the arrays after it. A forest's leaves that are alike may share one.
    A row goes right if its value is above the threshold. `routing` says where a missing value goes (0 right,
    1 left), or is 2 for a split whose threshold is an index into `subsets`: there stand a count and that many
    category codes, ascending, which go left while everything else goes right.
    """

    criterion: int  # a key of weald.model.criteria.CRITERIA
    n_features: int
    n_outputs: int
    n_values: int  # how many numbers a leaf predicts: the outputs, or the classes of all outputs
    missing_in: tuple[int, ...]  # the columns that had missing values in training
    fine_in: tuple[int, ...]  # those with a threshold that float32 cannot stand for
    node_starts: Array  # int64, one more than there are trees
    nodes: Array  # weald.kernels.layout.NODE
    routing: Array  # uint8
    subsets: Array  # int32
    leaf_starts: Array  # int64: each tree's first record, and the end of the last tree's
    leaf_rows: Array  # int32: distinct training rows
    leaf_weights: Array  # float64
    leaf_losses: Array  # float64: impurity times weight, over all outputs; empty for classes, where it follows
    values: Array  # float64: `n_values` for each record, unless they are listed
    value_starts: Array  # int64; if not empty, record i has only `values[value_starts[i]:value_starts[i + 1]]` ...
    value_classes: Array  # int32; ... as the shares of these classes
    node_values: Array  # float64; with `node_losses`, empty unless splits do not follow from their leaves,
    node_losses: Array  # float64; as with absolute error and monotonic constraints

    def __post_init__(self) -> None:
        vars(self).update({name: read_only(getattr(self, name)) for name in _ARRAYS})

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.keys() != {field.name for field in fields(self)}:
            raise InputError("another release of weald made this pickle; use weald.save there, and weald.load here")
        for name, value in state.items():  # a pickle may come from a machine with the other byte order
            is_array = isinstance(value, np.ndarray)
            vars(self)[name] = np.require(value, value.dtype.newbyteorder("="), ["C", "A"]) if is_array else value
        self.__post_init__()

    @cached_property
    def for_kernels(self) -> ForestArrays:
        return ForestArrays(
            n_trees=len(self),
            node_starts=self.node_starts,
            leaf_starts=self.leaf_starts,
            nodes=self.nodes,
            routing=self.routing,
            subsets=self.subsets,
            subset_columns=int(np.bitwise_or.reduce(1 << self.nodes["feature"][self.subset_splits] % 16)),
            n_values=self.n_values,
            values=self.values,
            has_sparse_values=self.has_sparse_values,
            value_starts=self.value_starts,
            value_classes=self.value_classes,
            n_columns=self.n_features,
            usual_size=len(self.nodes) // len(self),
        )

    def locate_nodes(self) -> NodePositions:
        positions = NodePositions(self.nodes, *(np.zeros(len(self.nodes), np.int32) for _ in range(3)))
        locate_nodes(positions, len(self.nodes))
        return positions

    @cached_property
    def preorder(self) -> Array:
        """For each node, its number in its tree when every node comes right before its left subtree."""
        return read_only(self.locate_nodes().preorder)

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + len(self)) // 2

    @property
    def has_sparse_values(self) -> bool:
        return len(self.value_starts) > 0

    def __getitem__(self, which: int | slice) -> "Trees":
        """One tree or a run of them, sharing this one's memory."""
        run = range(len(self))[which]
        run = run if isinstance(run, range) else range(run, run + 1)
        if len(run) == len(self):
            return self
        node_starts, leaf_starts = (starts[run.start : run.stop + 1] for starts in (self.node_starts, self.leaf_starts))
        first, stop, first_leaf, stop_leaf = node_starts[0], node_starts[-1], leaf_starts[0], leaf_starts[-1]
        value_starts = self.value_starts[first_leaf : stop_leaf + 1]
        span = (
            value_starts[[0, -1]] if self.has_sparse_values else (first_leaf * self.n_values, stop_leaf * self.n_values)
        )
        return replace(
            self,
            node_starts=node_starts - first,
            leaf_starts=leaf_starts - first_leaf,
            **{name: getattr(self, name)[first:stop] for name in _PER_NODE},
            **{name: getattr(self, name)[first_leaf:stop_leaf] for name in _PER_LEAF},
            values=self.values[span[0] : span[1]],
            value_starts=value_starts - span[0],
            value_classes=self.value_classes[span[0] : span[1]],
            node_values=self.node_values[first * self.n_values : stop * self.n_values],
        )

    @property
    def subset_splits(self) -> Array:
        return np.flatnonzero(self.routing[: len(self.nodes) if len(self.subsets) else 0] == SUBSET)

    def subset_codes(self) -> tuple[Array, Array]:
        """How many codes go left at each of `subset_splits`, and those codes end to end."""
        starts = self.nodes["threshold"][self.subset_splits].astype(np.int64)
        sizes = self.subsets[starts].astype(np.int64)
        return sizes, self.subsets[(starts + 1 - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())]

    def records(self) -> Array:
        """Each leaf's record among those of all the trees. A split gets its tree's first."""
        own = np.where(self.nodes["feature"] == LEAF, self.nodes["threshold"], 0).astype(np.intp)
        return np.asarray(own + self.leaf_starts[:-1].repeat(np.diff(self.node_starts)))

    @cached_property
    def holds_shares(self) -> bool:
        """Whether each leaf holds the shares of its classes, as grown, and not just any number for each."""
        if not CRITERIA[self.criterion].task.has_classes or self.values.min(initial=0) < 0:
            return False
        starts = self.value_starts[:-1] if self.has_sparse_values else np.arange(0, len(self.values), self.n_values)
        return bool((abs(np.add.reduceat(np.append(self.values, 0), starts) / self.n_outputs - 1) <= 1e-9).all())

    def leaf_values(self) -> Array:
        """Records by `n_values`."""
        if not self.has_sparse_values:
            return self.values.reshape(-1, self.n_values)
        values = np.zeros((len(self.leaf_rows), self.n_values))
        values[np.repeat(np.arange(len(values)), np.diff(self.value_starts)), self.value_classes] = self.values
        return values


def splits_and_leaves(features: Array) -> tuple[Array, Array]:
    """The positions of each among some nodes. These pick from an array much faster than so uneven a mask."""
    is_leaf = features == LEAF
    return np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)


def join(parts: Iterable[Trees], n_trees: int = 0) -> Trees:
    """All the trees in order. Given a list, or told how many to expect, it makes room once."""
    pile = Pile(n_trees)
    if isinstance(parts, list):
        pile.make_room({name: sum(len(getattr(part, name)) for part in parts) for name in _ARRAYS}, parts[0])
    for part in parts:
        pile.reserve(part, may_move=True)()
    return pile.finished()


class Pile:
    """Trees being joined. Parts get their room one after the other, and any threads may then copy them in at once."""

    def __init__(self, n_trees: int = 0) -> None:
        self._n_trees = n_trees
        self._arrays: dict[str, _GrowingArray] = {}
        self._last: Trees | None = None
        self._layout: tuple[int, int, bool, bool] | None = None
        self._missing_in: set[int] = set()
        self._fine_in: set[int] = set()

    def make_room(self, lengths: dict[str, int], like: Trees) -> None:
        self._arrays = {name: _GrowingArray(lengths[name], getattr(like, name).dtype) for name in _ARRAYS}

    def reserve(self, part: Trees, may_move: bool = False) -> Callable[[], None]:
        """Make room for the next part, and return what copies it there. `may_move` says that no copy is under way."""
        layout = (part.n_features, part.n_values, part.has_sparse_values, len(part.node_losses) > 0)
        if layout != (self._layout or layout):
            raise ValueError("these trees differ in their columns, classes or criterion, and make no forest")
        if not self._arrays:
            n_parts = max(1, _SPARE_ROOM * self._n_trees / len(part))
            self.make_room({name: int(n_parts * len(getattr(part, name))) for name in _ARRAYS}, part)
        before = {name: array.size for name, array in self._arrays.items()}
        sources = {name: getattr(part, name) for name in _ARRAYS}
        if self._layout:
            sources |= {name: sources[name][1:] + before[counted] for name, counted in _STARTS_IN.items()}
        rooms = {name: self._arrays[name].extended(len(source), may_move) for name, source in sources.items()}
        self._layout = layout
        self._last = part
        self._missing_in.update(part.missing_in)
        self._fine_in.update(part.fine_in)
        return partial(_copy_part, sources, rooms, before["subsets"])

    def finished(self) -> Trees:
        """Once every part is copied."""
        if self._last is None:
            raise ValueError("there are no trees to join")
        arrays: dict[str, Any] = {name: array.finished() for name, array in self._arrays.items()}
        missing_in = tuple(sorted(self._missing_in))
        return replace(self._last, missing_in=missing_in, fine_in=tuple(sorted(self._fine_in)), **arrays)


def _copy_part(sources: dict[str, Array], rooms: dict[str, Array], first_subset: int) -> None:
    for name, source in sources.items():
        if source.dtype.names:  # NumPy copies records field by field, ten times as slowly as bytes
            rooms[name].view(np.uint8)[:] = source.view(np.uint8)
        else:
            rooms[name][:] = source
    if first_subset and len(sources["subsets"]):
        rooms["nodes"]["threshold"][np.flatnonzero(sources["routing"] == SUBSET)] += first_subset


class _GrowingArray:
    """What does not fit waits in pieces of its own, unless the array may move."""

    def __init__(self, room: int, dtype: np.dtype[Any]) -> None:
        self.size = 0
        self._array = np.empty(room, dtype)
        self._pieces: list[tuple[int, Array]] = []

    def extended(self, count: int, may_move: bool) -> Array:
        """Room for so many more."""
        start = self.size
        self.size += count
        if self.size > len(self._array):
            if not may_move:
                self._pieces.append((start, np.empty(count, self._array.dtype)))
                return self._pieces[-1][1]
            self._array.resize(self.size, refcheck=False)
        return self._array[start : self.size]

    def finished(self) -> Array:
        self._array.resize(self.size, refcheck=False)
        while self._pieces:
            start, piece = self._pieces.pop()
            self._array[start : start + len(piece)] = piece
        return self._array


_ARRAYS = [field.name for field in fields(Trees) if field.type is Array]
