"""Trees as small .npy files, and back, bit for bit.

Integers are stored in their narrowest type. Floats repeat across a forest far beyond the reach of zip's
compression, so each array of them is stored as its distinct values and an index for each entry.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.kernels.layout import LEAF, NODE
from weald.model.storage.checks import require
from weald.model.trees import Trees, splits_and_leaves
from weald.threads import count_threads, in_order, share_out

_INTEGERS: dict[str, Any] = {
    "routing": np.uint8,
    "subsets": np.int32,
    "leaf_rows": np.int32,
    "value_classes": np.int32,
}
_PIECE = 2**16  # nodes or values at a time, so that the work stays in the cache
_NODES_WORTH_THREADS = 2**20  # changes only the time, never the file
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing
_SPARE_BITS = 3  # of a hash, beyond those that would number the values
_MOST_BITS = 22  # a larger table would outgrow the cache
_FLOATS = ("leaf_weights", "leaf_losses", "values", "node_values", "node_losses")


class _Piece(NamedTuple):
    """Some nodes, few enough for the cache."""

    among_nodes: slice
    splits: Array  # positions in those
    leaves: Array
    among_splits: slice  # where they stand among all the splits
    among_leaves: slice


def threads_for(n_nodes: int, n_jobs: int | None) -> int:
    """How many threads to use: one, unless the trees are large."""
    return count_threads(n_jobs) if n_nodes >= _NODES_WORTH_THREADS else 1


def _for_each_piece(features: Array, work: Callable[[_Piece], None], n_threads: int) -> None:
    pieces = [slice(start, start + _PIECE) for start in range(0, len(features), _PIECE)]
    leaf_starts = _starts(np.array([np.count_nonzero(features[piece] == LEAF) for piece in pieces])).tolist()

    def work_on(index: int) -> None:
        splits, leaves = splits_and_leaves(features[pieces[index]])
        first = pieces[index].start - leaf_starts[index]
        among_splits = slice(first, first + len(splits))
        among_leaves = slice(leaf_starts[index], leaf_starts[index + 1])
        work(_Piece(pieces[index], splits, leaves, among_splits, among_leaves))

    share_out(work_on, range(len(pieces)), n_threads)


def pack_trees(trees: Trees, n_threads: int) -> Iterator[tuple[str, bytes]]:
    """Each file's name and bytes."""
    for name in _INTEGERS:
        yield _integers(name, getattr(trees, name))
    yield _integers("tree_sizes", np.diff(trees.node_starts))
    yield _integers("missing_in", np.array(trees.missing_in, np.int64))
    yield _integers("fine_in", np.array(trees.fine_in, np.int64))
    yield _integers("value_counts", np.diff(trees.value_starts))
    features = trees.nodes["feature"].astype(np.min_scalar_type(-trees.n_features))
    yield _integers("features", features)
    n_splits = len(trees.nodes) - trees.n_leaves
    skips = np.empty(n_splits, np.int32)
    thresholds = np.empty(n_splits)
    numbers = np.zeros(1 + trees.n_leaves, np.int32)

    def take_apart(piece: _Piece) -> None:
        nodes = trees.nodes[piece.among_nodes]
        skips[piece.among_splits] = nodes["skip"][piece.splits]
        thresholds[piece.among_splits] = nodes["threshold"][piece.splits]
        numbers[1:][piece.among_leaves] = nodes["threshold"][piece.leaves]

    _for_each_piece(features, take_apart, n_threads)
    yield _integers("skips", skips)
    yield _integers("leaf_steps", np.diff(numbers))
    floats = {"thresholds": thresholds} | {name: getattr(trees, name) for name in _FLOATS}
    for name, array in floats.items():
        bits, indexes = _distinct_and_indexes(array.view(np.uint64), n_threads)
        yield f"{name}.distinct.npy", _npy(bits.view(np.float64))
        yield _integers(name, indexes)


def _integers(name: str, array: Array) -> tuple[str, bytes]:
    return f"{name}.npy", _npy(_narrowest(array))


def _distinct_and_indexes(values: Array, n_threads: int) -> tuple[Array, Array]:
    """Find the distinct values and each value's index, like `np.unique` but several times as fast."""
    starts = range(0, len(values), _PIECE)
    of_pieces = [values[:0]] * (1 + len(starts))

    def find_distinct(start: int) -> None:
        of_pieces[1 + start // _PIECE] = _distinct(values[start : start + _PIECE])

    share_out(find_distinct, starts, n_threads)
    distinct = _distinct(np.concatenate(of_pieces))
    indexes = np.empty(len(values), np.min_scalar_type(len(distinct)))
    n_bits = min(len(distinct).bit_length() + _SPARE_BITS, _MOST_BITS)
    by_hash = np.zeros(2**n_bits, indexes.dtype)
    by_hash[_hashes(distinct, n_bits)] = np.arange(len(distinct))
    step = max(_PIECE, len(distinct) // 4)  # so that searches in order stay close together

    def find_indexes(start: int) -> None:
        piece = values[start : start + step]
        found = by_hash.take(_hashes(piece, n_bits))
        collided = np.flatnonzero(distinct.take(found) != piece)
        collided = collided[piece[collided].argsort()]
        found[collided] = distinct.searchsorted(piece[collided])
        indexes[start : start + step] = found

    share_out(find_indexes, range(0, len(values), step), n_threads)
    return distinct, indexes


def _distinct(values: Array) -> Array:
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _hashes(values: Array, n_bits: int) -> Array:
    """Hash values to `n_bits`. Round floats differ only in their high bits, so those are first folded down."""
    folded = values ^ (values >> np.uint64(32))
    return np.asarray((folded * _SCRAMBLE) >> np.uint64(64 - n_bits)).view(np.int64)


def unpack_trees(member: Callable[[str], bytes], version: int, n_jobs: int | None, **shape: Any) -> Trees:
    """Read trees, which are still to be checked, into memory of their own. `member` gives a file's bytes by name."""
    stored = _Stored(member)
    node_starts = _starts(stored.integers("tree_sizes"))
    value_counts = stored.integers("value_counts")
    nodes, n_records = _unpack_nodes(stored, node_starts, threads_for(node_starts[-1], n_jobs))
    arrays: dict[str, Any] = {name: stored.floats(name) for name in _FLOATS}
    arrays |= {name: stored.integers(name, dtype).astype(dtype) for name, dtype in _INTEGERS.items()}
    return Trees(
        **shape,
        node_starts=node_starts,
        nodes=nodes,
        leaf_starts=_starts(n_records),
        missing_in=tuple(stored.integers("missing_in").tolist()),
        fine_in=tuple(stored.integers("fine_in").tolist() if version > 2 else range(shape["n_features"])),
        value_starts=_starts(value_counts) if len(value_counts) else np.empty(0, np.int64),
        **arrays,
    )


@dataclass(frozen=True)
class _Stored:
    member: Callable[[str], bytes]

    def integers(self, name: str, dtype: type[np.integer] = np.int32) -> Array:
        """Read an array in the type that the file has, and check that it fits `dtype`."""
        array = _array(self.member(f"{name}.npy"), name, "iu")
        limits = np.iinfo(dtype)
        require(limits.min <= array.min(initial=0) and array.max(initial=0) <= limits.max, f"{name} overflows")
        return array.astype(np.int64) if array.dtype.itemsize == 8 else array  # NumPy makes floats of uint64

    def floats(self, name: str) -> Array:
        indexes = self.integers(name)
        return self.distinct(name, indexes).take(indexes)

    def distinct(self, name: str, indexes: Array) -> Array:
        """The values that an array of floats has these indexes into."""
        distinct = _array(self.member(f"{name}.distinct.npy"), name, "f")
        is_in_range = not len(indexes) or 0 <= indexes.min() <= indexes.max() < len(distinct)
        require(is_in_range, f"an index of {name} is out of range")
        return distinct.astype(np.float64)


def _unpack_nodes(stored: _Stored, node_starts: Array, n_threads: int) -> tuple[Array, Array]:
    """Read the nodes, and count each tree's records: as many as its leaves name."""
    names = "thresholds", "leaf_steps", "features", "skips"
    indexes, leaf_steps, features, skips = in_order(stored.integers, names, n_threads if n_threads > 1 else 0)
    distinct = stored.distinct("thresholds", indexes)
    sizes = {np.count_nonzero(features != LEAF), len(skips), len(indexes), len(features) - len(leaf_steps)}
    require(len(sizes) == 1, "the arrays of its nodes differ in length")
    leaf_starts = _starts((np.diff(node_starts) + 1) // 2)
    is_whole = node_starts[-1] == len(features) > 0 and leaf_starts[-1] == len(leaf_steps)
    require(is_whole and (np.diff(node_starts) > 0).all(), "its trees and nodes disagree")
    all_nodes = np.empty(len(features), NODE)
    numbers = leaf_steps.astype(np.int32)
    numbers.cumsum(dtype=np.int32, out=numbers)

    def put_together(piece: _Piece) -> None:
        nodes = all_nodes[piece.among_nodes]
        nodes["feature"] = features[piece.among_nodes]
        nodes["skip"] = 0
        nodes["skip"][piece.splits] = skips[piece.among_splits]
        nodes["threshold"][piece.splits] = distinct.take(indexes[piece.among_splits])
        nodes["threshold"][piece.leaves] = numbers[piece.among_leaves].astype(np.float64)

    _for_each_piece(features, put_together, n_threads)
    return all_nodes, np.maximum.reduceat(numbers, leaf_starts[:-1]) + np.int64(1)


def _starts(sizes: Array) -> Array:
    return np.append(0, sizes).cumsum(dtype=np.int64)


def _narrowest(array: Array) -> Array:
    low = int(array.min(initial=0))
    high = int(array.max(initial=0))
    return array.astype(np.min_scalar_type(min(low, -high - 1) if low < 0 else high), copy=False)


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes, name: str, kinds: str) -> Array:
    """Read a .npy file. Unlike `np.load`, this sets aside no memory on the word of the header."""
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), f"{name} is in an unknown format")
    try:
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    except (SyntaxError, TokenError):
        raise ValueError(f"{name} has no header") from None
    require(dtype.kind in kinds, f"{name} is of the wrong type")
    array = np.frombuffer(content, dtype, offset=stream.tell())
    require(array.shape == shape, f"{name} is not of its declared size")
    return array
