"""The part of an ONNX graph that finds each row's leaf in each tree.

`TreeEnsemble` does that for cuts. For sets of labels its runtimes copy a subtree for each member of a set, so a model
that has any is walked by a `Loop`, which looks them up in one hash table.
"""

from typing import Any

import numpy as np

from weald.arrays import Array
from weald.export.programs.onnx_graph import ML, Graph
from weald.model.nodes import NodeTable
from weald.model.trees import Trees

_BYTES_A_NODE = 16
_MOST_DEPTH = 400  # runtimes build a TreeEnsemble by recursion
_AT_MOST = 0  # a node's mode


def find_leaves(graph: Graph, matrix: str, trees: Trees, answers: Array) -> str:
    """Add nodes that give, for each tree and row, the whole number that `answers` has for the row's leaf."""
    table = NodeTable(trees)
    if len(trees.subset_splits) or table.max_depth > _MOST_DEPTH:
        return graph.add("Gather", answers, _walk(graph, matrix, table))
    graph.reserve(_BYTES_A_NODE * table.node_count)
    found = graph.add("TreeEnsemble", matrix, domain=ML, **_ensemble(graph, table, answers))
    return graph.cast(graph.add("Transpose", found), np.int64)


def _ensemble(graph: Graph, table: NodeTable, answers: Array) -> dict[str, Any]:
    """Make the attributes of a `TreeEnsemble` in which tree i gives its leaf's answer as target i."""
    is_leaf = table.is_leaf
    roots = table.trees.node_starts[:-1]
    n_copies = is_leaf.astype(np.int64)
    n_copies[roots] *= 2  # a lone leaf needs a split too, and the reference runtime wants two leaves below it
    leaves = np.arange(table.node_count).repeat(n_copies)
    splits = np.flatnonzero(n_copies != 1)
    leaf_at = n_copies.cumsum() - n_copies
    split_at = (n_copies != 1).cumsum() - 1
    left = np.maximum(table.children_left[splits], splits)
    right = left + ~is_leaf[splits]
    listed = {
        "featureids": np.maximum(table.feature[splits], 0),
        "missing_value_tracks_true": (is_leaf | table.missing_go_to_left)[splits],
        "truenodeids": np.where(is_leaf[left], leaf_at[left], split_at[left]),
        "trueleafs": is_leaf[left],
        "falsenodeids": np.where(is_leaf[right], leaf_at[right] + is_leaf[splits], split_at[right]),
        "falseleafs": is_leaf[right],
    }
    return {
        "n_targets": len(roots),
        "tree_roots": split_at[roots].tolist(),
        "nodes_splits": graph.tensor(np.where(is_leaf, 0.0, table.threshold)[splits]),
        "nodes_modes": graph.tensor(np.full(len(splits), _AT_MOST, np.uint8)),
        **{f"nodes_{name}": array.astype(np.int64).tolist() for name, array in listed.items()},
        "leaf_targetids": (roots.searchsorted(leaves, "right") - 1).tolist(),
        "leaf_weights": graph.tensor(answers[leaves].astype(np.float64)),
    }


def _walk(graph: Graph, matrix: str, table: NodeTable) -> str:
    """Add a loop that finds the leaves, trees by rows. Each turn moves every unfinished pair one level down."""
    trees = table.trees
    n_rows = graph.add("Shape", matrix, end=1)
    shape = graph.add("Concat", np.array([len(trees)]), n_rows, axis=0)
    roots = graph.add("Reshape", graph.add("Expand", trees.node_starts[:-1, None], shape), np.array([-1]))
    pairs = graph.add("Range", np.array(0), graph.add("Size", roots), np.array(1))
    cells = graph.add("Reshape", matrix, np.array([-1]))

    step = graph.body("step")
    step.input(step.prefix + "turn", np.int64, [])
    step.input(step.prefix + "goes_on", bool, [])
    ends = step.input(step.prefix + "pairs", np.int64, ["pairs"])
    active = step.input(step.prefix + "active", np.int64, ["active"])
    skips = graph.constant(np.maximum(table.children_left - np.arange(table.node_count), 0).astype(np.int32))
    at = step.add("Gather", ends, active)
    rows = step.add("Mod", active, graph.add("Max", n_rows, np.array(1)))
    row_starts = step.add("Mul", rows, np.array(trees.n_features))
    columns = step.cast(step.add("Gather", np.maximum(table.feature, 0).astype(np.int32), at), np.int64)
    goes_left = _goes_left(step, table, at, step.add("Gather", cells, step.add("Add", row_starts, columns)))
    left = step.add("Add", at, step.cast(step.add("Gather", skips, at), np.int64))
    child = step.add("Add", left, step.cast(step.add("Not", goes_left), np.int64))
    still = step.add("Compress", active, step.cast(step.add("Gather", skips, child), bool), axis=0)
    step.output(step.prefix + "more", step.add("Greater", step.add("Size", still), np.array(0)), bool, [])
    step.output(step.prefix + "moved", step.add("ScatterElements", ends, active, child), np.int64, ["pairs"])
    step.output(step.prefix + "still", still, np.int64, ["still"])

    most_turns = np.array(table.node_count)
    ended = graph.add("Loop", most_turns, np.array(True), roots, pairs, n_outputs=2, body=step.proto)
    return graph.add("Reshape", ended, shape, allowzero=1)


def _goes_left(step: Graph, table: NodeTable, at: str, values: str) -> str:
    """Add nodes that tell whether each value goes left. At a leaf every value does, and so stays there."""
    trees = table.trees
    is_subset = np.isnan(table.threshold)
    cuts = np.where(table.is_leaf, np.inf, table.threshold)
    is_low = step.add("LessOrEqual", values, step.add("Gather", cuts, at))
    takes_missing = step.add("Gather", table.is_leaf | (table.missing_go_to_left > 0), at)
    is_left = step.add("Or", is_low, step.add("And", step.add("IsNaN", values), takes_missing))

    splits = trees.subset_splits
    (sizes, codes) = trees.subset_codes()
    members = codes.astype(np.int64) * table.node_count + splits.repeat(sizes)  # one key for a code at a node
    is_code = step.add("And", step.add("Gather", is_subset, at), step.add("Not", step.add("IsNaN", values)))
    code = step.cast(step.add("Where", is_code, values, np.array(-1.0)), np.int64)
    key = step.add("Add", step.add("Mul", code, np.array(table.node_count)), at)
    return step.add("Or", is_left, step.cast(step.look_up(key, members, np.ones_like(members), 0), bool))
