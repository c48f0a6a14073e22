"""Trees as small .npy files, and back, bit for bit.

Integers are stored in their narrowest type. Floats repeat across a forest far beyond the reach of zip's
compression, so each array of them is stored as its distinct values and an index for each entry.
"""

import io
from collections.abc import Callable
from tokenize import TokenError
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.kernels.state import LEAF, NODE
from weald.model.checks import require
from weald.model.trees import Trees

_INTEGERS: dict[str, Any] = {
    "routing": np.uint8,
    "places": np.int8,
    "subsets": np.int32,
    "leaf_rows": np.int32,
    "value_classes": np.int32,
}
_FLOATS = ("leaf_weights", "leaf_losses", "values", "node_values", "node_losses")


def pack_trees(trees: Trees) -> dict[str, bytes]:
    nodes, is_leaf = trees.nodes, trees.nodes["feature"] == LEAF
    integers = {
        "tree_sizes": np.diff(trees.node_starts),
        "features": nodes["feature"],
        "skips": nodes["skip"][~is_leaf],
        "leaf_steps": np.diff(nodes["threshold"][is_leaf].astype(np.int64), prepend=0),
        "missing_in": np.array(trees.missing_in, np.int64),
        "value_counts": np.diff(trees.value_starts),
        **{name: getattr(trees, name) for name in _INTEGERS},
    }
    floats = {"thresholds": nodes["threshold"][~is_leaf], **{name: getattr(trees, name) for name in _FLOATS}}
    members = {}
    for name, array in floats.items():
        bits, indexes = np.unique(array.view(np.uint64), return_inverse=True)
        integers[name] = _narrowest(indexes)
        members[f"{name}.distinct.npy"] = _npy(bits.view(np.float64))
    return members | {f"{name}.npy": _npy(_narrowest(array)) for name, array in integers.items()}


def unpack_trees(member: Callable[[str], bytes], **shape: Any) -> Trees:
    """`member` gives a file's bytes by name. The result is in memory of its own, but still to be checked."""

    def integers(name: str, dtype: type[np.integer] = np.int32) -> Array:
        array, limits = _array(member(f"{name}.npy"), name, "iu"), np.iinfo(dtype)
        require(limits.min <= array.min(initial=0) and array.max(initial=0) <= limits.max, f"{name} overflows")
        return array.astype(dtype)

    def floats(name: str) -> Array:
        distinct, indexes = _array(member(f"{name}.distinct.npy"), name, "f"), integers(name)
        require(((indexes >= 0) & (indexes < len(distinct))).all(), f"an index of {name} is out of range")
        return distinct.astype(np.float64)[indexes]

    features, skips, thresholds = integers("features"), integers("skips"), floats("thresholds")
    is_leaf, leaf_steps = features == LEAF, integers("leaf_steps")
    n_forks = np.count_nonzero(~is_leaf)
    sizes = len(skips), len(thresholds), len(features) - len(leaf_steps)
    require(set(sizes) == {n_forks}, "the arrays of its nodes differ in length")
    nodes = np.zeros(len(features), NODE)
    nodes["feature"], nodes["skip"][~is_leaf] = features, skips
    nodes["threshold"][~is_leaf], nodes["threshold"][is_leaf] = thresholds, leaf_steps.cumsum(dtype=np.int64)
    node_starts, value_counts = _starts(integers("tree_sizes")), integers("value_counts")
    whole: dict[str, Any] = {name: floats(name) for name in _FLOATS}
    whole |= {name: integers(name, dtype) for name, dtype in _INTEGERS.items()}
    return Trees(
        **shape,
        node_starts=node_starts,
        leaf_starts=_starts(_count_records(nodes, node_starts)),
        nodes=nodes,
        missing_in=tuple(integers("missing_in").tolist()),
        value_starts=_starts(value_counts) if len(value_counts) else np.empty(0, np.int64),
        **whole,
    )


def _count_records(nodes: Array, node_starts: Array) -> Array:
    """Each tree has as many as its leaves name."""
    is_whole = len(node_starts) > 1 and (np.diff(node_starts) > 0).all() and node_starts[-1] == len(nodes)
    require(is_whole, "its trees and nodes disagree")
    numbers = np.where(nodes["feature"] == LEAF, nodes["threshold"], 0)
    return np.asarray(np.maximum.reduceat(numbers, node_starts[:-1]), np.int64) + 1


def _starts(sizes: Array) -> Array:
    return np.append(0, sizes).cumsum(dtype=np.int64)


def _narrowest(array: Array) -> Array:
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    return array.astype(np.min_scalar_type(min(low, -high - 1) if low < 0 else high))


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes, name: str, kinds: str) -> Array:
    """Unlike `np.load`, this sets aside no memory on the word of the header."""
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
