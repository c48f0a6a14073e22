"""The part of an ONNX graph that finds each row's leaf in each tree.

`TreeEnsemble` does that for cuts. For sets of labels its runtimes copy a subtree for each member of a set, so a model
that has any is walked by a `Loop`, which looks them up in one hash table.
"""

from typing import Any

import numpy as np

from weald.arrays import Array
from weald.export.programs.onnx_graph import ML, Graph
from weald.kernels.layout import LEAF, MISSING_LEFT, SUBSET
from weald.model.trees import Trees

_BYTES_A_NODE = 16
_MOST_DEPTH = 400  # runtimes build a TreeEnsemble by recursion
_AT_MOST = 0  # a node's mode


def find_leaves(graph: Graph, matrix: str, trees: Trees, answers: Array) -> str:
    """Trees by rows: the whole number that `answers` has for the node in which the row ends."""
    if (trees.routing == SUBSET).any() or trees.locate_nodes().depths.max() > _MOST_DEPTH:
        return graph.add("Gather", answers, _walk(graph, matrix, trees))
    graph.reserve(_BYTES_A_NODE * len(trees.nodes))
    found = graph.add("TreeEnsemble", matrix, domain=ML, **_ensemble(graph, trees, answers))
    return graph.cast(graph.add("Transpose", found), np.int64)


def _ensemble(graph: Graph, trees: Trees, answers: Array) -> dict[str, Any]:
    """Tree i gives its leaf's answer as target i."""
    nodes, roots = trees.nodes, trees.node_starts[:-1]
    is_leaf = nodes["feature"] == LEAF
    n_copies = is_leaf.astype(np.int64)
    n_copies[roots] *= 2  # a lone leaf needs a fork too, and the reference runtime wants two leaves below it
    leaves, forks = np.arange(len(nodes)).repeat(n_copies), np.flatnonzero(n_copies != 1)
    leaf_at, fork_at = n_copies.cumsum() - n_copies, (n_copies != 1).cumsum() - 1
    left = forks + nodes["skip"][forks]
    right = left + ~is_leaf[forks]
    listed = {
        "featureids": np.maximum(nodes["feature"][forks], 0),
        "missing_value_tracks_true": trees.routing[forks] == MISSING_LEFT,
        "truenodeids": np.where(is_leaf[left], leaf_at[left], fork_at[left]),
        "trueleafs": is_leaf[left],
        "falsenodeids": np.where(is_leaf[right], leaf_at[right] + is_leaf[forks], fork_at[right]),
        "falseleafs": is_leaf[right],
    }
    return {
        "n_targets": len(trees),
        "tree_roots": fork_at[roots].tolist(),
        "nodes_splits": graph.tensor(nodes["threshold"][forks]),
        "nodes_modes": graph.tensor(np.full(len(forks), _AT_MOST, np.uint8)),
        **{f"nodes_{name}": array.astype(np.int64).tolist() for name, array in listed.items()},
        "leaf_targetids": (roots.searchsorted(leaves, "right") - 1).tolist(),
        "leaf_weights": graph.tensor(answers[leaves].astype(np.float64)),
    }


def _walk(graph: Graph, matrix: str, trees: Trees) -> str:
    """Trees by rows: the last node. Each turn takes the pairs of a tree and a row that are still at a fork one down."""
    n_rows = graph.add("Shape", matrix, end=1)
    shape = graph.add("Concat", np.array([len(trees)]), n_rows, axis=0)
    roots = graph.add("Reshape", graph.add("Expand", trees.node_starts[:-1, None], shape), np.array([-1]))
    pairs = graph.add("Range", np.array(0), graph.add("Size", roots), np.array(1))
    cells = graph.add("Reshape", matrix, np.array([-1]))

    step = graph.body("step")
    step.input(step.prefix + "turn", np.int64, [])
    step.input(step.prefix + "goes_on", bool, [])
    ends, active = (step.input(step.prefix + name, np.int64, [name]) for name in ("pairs", "active"))
    at, skips = step.add("Gather", ends, active), graph.constant(trees.nodes["skip"].copy())
    row_starts = step.add(
        "Mul", step.add("Mod", active, graph.add("Max", n_rows, np.array(1))), np.array(trees.n_features)
    )
    columns = step.cast(step.add("Gather", np.maximum(trees.nodes["feature"], 0), at), np.int64)
    goes_left = _goes_left(step, trees, at, step.add("Gather", cells, step.add("Add", row_starts, columns)))
    left = step.add("Add", at, step.cast(step.add("Gather", skips, at), np.int64))
    child = step.add("Add", left, step.cast(step.add("Not", goes_left), np.int64))
    still = step.add("Compress", active, step.cast(step.add("Gather", skips, child), bool), axis=0)
    step.output(step.prefix + "more", step.add("Greater", step.add("Size", still), np.array(0)), bool, [])
    step.output(step.prefix + "moved", step.add("ScatterElements", ends, active, child), np.int64, ["pairs"])
    step.output(step.prefix + "still", still, np.int64, ["still"])

    most_turns = np.array(len(trees.nodes))
    ended = graph.add("Loop", most_turns, np.array(True), roots, pairs, n_outputs=2, body=step.proto)
    return graph.add("Reshape", ended, shape, allowzero=1)


def _goes_left(step: Graph, trees: Trees, at: str, values: str) -> str:
    """At a leaf every value does, and so stays there."""
    is_leaf, is_subset = trees.nodes["feature"] == LEAF, trees.routing == SUBSET
    cuts = np.where(is_leaf, np.inf, np.where(is_subset, np.nan, trees.nodes["threshold"]))
    is_low = step.add("LessOrEqual", values, step.add("Gather", cuts, at))
    takes_missing = step.add("Gather", is_leaf | (trees.routing == MISSING_LEFT), at)
    is_left = step.add("Or", is_low, step.add("And", step.add("IsNaN", values), takes_missing))

    forks = np.flatnonzero(is_subset)
    starts = trees.nodes["threshold"][forks].astype(np.int64)
    sizes = trees.subsets[starts].astype(np.int64)
    codes = trees.subsets[(starts + 1 - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())]
    members = codes.astype(np.int64) * len(trees.nodes) + forks.repeat(sizes)  # one key for a code at a node
    is_code = step.add("And", step.add("Gather", is_subset, at), step.add("Not", step.add("IsNaN", values)))
    code = step.cast(step.add("Where", is_code, values, np.array(-1.0)), np.int64)
    key = step.add("Add", step.add("Mul", code, np.array(len(trees.nodes))), at)
    return step.add("Or", is_left, step.cast(step.look_up(key, members, np.ones_like(members), 0), bool))
