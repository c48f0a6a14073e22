"""A model as an ONNX graph that gives the same bits.

`TreeEnsemble` only finds each tree's leaf. A `Scan` then adds the leaves' values in the trees' order, because
a runtime's own sum depends on its threads, and would break ties differently. Sets of labels are looked up ahead
of the trees, because ONNX Runtime copies a subtree for each member of a `BRANCH_MEMBER` set.
"""

from importlib.util import find_spec
from typing import Any

import numpy as np

from weald import __version__
from weald.arrays import Array
from weald.data.encoding import as_dense
from weald.data.schema import Column, Schema
from weald.errors import InputError
from weald.export.program import Outline, Program, has_number_labels, unused_prefix
from weald.model.model import as_model

MOST_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GB
_BYTES_A_NODE = 16
_ML = "ai.onnx.ml"
_OUTPUTS = ("prediction", "probabilities")
_AT_MOST = 0  # a node's mode


def to_onnx(model: Any) -> Any:
    """An `onnx.ModelProto` whose outputs are `prediction` and, for classes, `probabilities`.

    With no category column its input is one float64 matrix, `X`. Otherwise each column is an input of shape
    [rows, 1] under its own name. `onnx_inputs` makes either from a table.
    """
    if find_spec("onnx") is None:
        raise InputError("an export to ONNX needs the onnx package: pip install 'weald[onnx]'")
    program = Program(model)
    schema, trees = program.model.schema, program.model.trees
    graph = _Graph(unused_prefix("weald/", schema.names))
    graph.reserve(_BYTES_A_NODE * len(trees.nodes))
    ensemble = _Ensemble(program)
    graph.reserve(ensemble.values.nbytes)
    matrix = _matrix(graph, schema, ensemble.sets)
    leaves = graph.add("TreeEnsemble", matrix, domain=_ML, **ensemble.attributes(graph))
    scores = _mean(graph, graph.cast(leaves, np.int64), ensemble.values, len(trees))
    if program.labels:
        labels = np.array(program.labels)
        graph.output("prediction", graph.add("Gather", labels, _choice(graph, program, scores)), labels.dtype, [])
        graph.output("probabilities", scores, np.float64, [len(labels)])
    else:
        graph.output("prediction", graph.add("Gather", scores, np.array(0), axis=1), np.float64, [])
    return graph.finish()


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """A table as the inputs of `to_onnx(model)`."""
    model = as_model(model)
    matrix = np.asarray(as_dense(model.encode(X)), np.float64)
    if not model.schema.labelled:
        return {"X": matrix}
    inputs = {}
    for j, (name, column) in enumerate(zip(_input_names(model.schema), model.schema.columns, strict=True)):
        inputs[name] = matrix[:, [j]]
        if column.kind == "category":
            labels = _keys(column)
            blank = np.nan if has_number_labels(column) else "" if "" not in labels else max(labels) + "?"
            inputs[name] = np.append(labels, blank)[np.nan_to_num(inputs[name], nan=-1).astype(np.intp)]
    return inputs


class _Graph:
    """Collects nodes, and names their outputs. An array among a node's inputs becomes a constant."""

    def __init__(self, prefix: str) -> None:
        import onnx

        self.helper, self.tensor, self.prefix = onnx.helper, onnx.numpy_helper.from_array, prefix
        self.proto, self.size = onnx.GraphProto(name="weald"), 0

    def reserve(self, n_bytes: int) -> None:
        self.size += n_bytes
        if self.size > MOST_BYTES:
            raise InputError("this model is past ONNX's 2 GB; train it with fewer trees or a larger min_samples_leaf")

    def describe(self, name: str, dtype: Any, shape: list[int]) -> Any:
        return self.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def input(self, name: str, dtype: Any, width: int) -> str:
        self.proto.input.append(self.describe(name, dtype, [width]))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int]) -> None:
        self.proto.node.append(self.helper.make_node("Identity", [value], [name]))
        self.proto.output.append(self.describe(name, dtype, shape))

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        result = f"{self.prefix}{operator}_{len(self.proto.node)}"
        self.proto.node.append(self.helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, array: Array) -> str:
        name = f"{self.prefix}constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(self.tensor(array.astype(object) if array.dtype.kind == "U" else array, name))
        return name

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def finish(self) -> Any:
        opsets = [self.helper.make_opsetid("", 21), self.helper.make_opsetid(_ML, 5)]
        about = {"producer_name": "weald", "producer_version": __version__}
        return self.helper.make_model(self.proto, opset_imports=opsets, ir_version=10, **about)

    def _type(self, dtype: Any) -> int:
        return int(self.helper.np_dtype_to_tensor_dtype(np.dtype(object if np.dtype(dtype).kind == "U" else dtype)))


class _Ensemble:
    """The trees as `TreeEnsemble` wants them. Tree i gives, as target i, the number of its leaf's row of values."""

    def __init__(self, program: Program) -> None:
        self.sets: dict[tuple[int, tuple[int, ...]], int] = {}  # a column and codes, and their place in the matrix
        self._n_columns = len(program.model.schema.columns)
        self._forks: list[dict[str, Array]] = []
        self._values: list[Array] = []
        self._roots, self._n_leaves = [0], 0
        for table in program.tables():
            self._add(Outline(program, table, table.predictions))
        self.values, self._rows = np.unique(np.concatenate(self._values), axis=0, return_inverse=True)

    def _add(self, outline: Outline) -> None:
        table, is_end = outline.table, outline.is_end
        forks = np.flatnonzero(~is_end) if outline.n_tests else np.zeros(1, np.intp)  # a lone leaf needs a fork too
        left, right = (table.children_left[forks], table.children_right[forks]) if outline.n_tests else (forks, forks)
        ends = np.unique(np.concatenate([left[is_end[left]], right[is_end[right]]]))
        places = np.empty(table.node_count, np.int64)
        places[forks] = self._roots[-1] + np.arange(len(forks))
        places[ends] = self._n_leaves + np.arange(len(ends))
        columns, splits = np.maximum(table.feature[forks], 0), table.threshold[forks]
        for place in np.flatnonzero(np.isnan(splits)):
            key = int(columns[place]), tuple(table.left_levels(forks[place]).tolist())
            columns[place], splits[place] = self.sets.setdefault(key, self._n_columns + len(self.sets)), 0.5
        self._forks.append(
            {
                "splits": splits,
                "featureids": columns,
                "missing_value_tracks_true": table.missing_go_to_left[forks],
                "truenodeids": places[left],
                "trueleafs": is_end[left].astype(np.uint8),
                "falsenodeids": places[right],
                "falseleafs": is_end[right].astype(np.uint8),
            }
        )
        self._values.append(outline.answers[ends])
        self._roots.append(self._roots[-1] + len(forks))
        self._n_leaves += len(ends)

    def attributes(self, graph: _Graph) -> dict[str, Any]:
        nodes = {name: np.concatenate([tree[name] for tree in self._forks]) for name in self._forks[0]}
        return {
            "n_targets": len(self._forks),
            "tree_roots": self._roots[:-1],
            "nodes_splits": graph.tensor(nodes.pop("splits")),
            "nodes_modes": graph.tensor(np.full(self._roots[-1], _AT_MOST, np.uint8)),
            **{f"nodes_{name}": array.tolist() for name, array in nodes.items()},
            "leaf_targetids": np.arange(len(self._values)).repeat([len(tree) for tree in self._values]).tolist(),
            "leaf_weights": graph.tensor(self._rows.ravel().astype(np.float64)),
        }


def _input_names(schema: Schema) -> list[str]:
    """The columns' own, unless ONNX cannot use them."""
    prefix = unused_prefix("input_", schema.names)
    return [prefix + name if name in ("", *_OUTPUTS) else name for name in schema.names]


def _keys(column: Column) -> Array:
    if has_number_labels(column):
        return np.array(column.categories, np.float64)
    return np.array([str(label) for label in column.categories], object)


def _matrix(graph: _Graph, schema: Schema, sets: dict[tuple[int, tuple[int, ...]], int]) -> str:
    """The encoded columns and then, for each set of labels, a column that is 0 inside it and 1 outside."""
    if not schema.labelled:
        return graph.input("X", np.float64, len(schema.columns))
    parts, outside, places = [], [], list(range(len(schema.columns)))
    for j, (name, column) in enumerate(zip(_input_names(schema), schema.columns, strict=True)):
        if not column.categories:
            parts.append(graph.input(name, np.float64, 1))
            continue
        keys = _keys(column)
        codes = _codes(graph, graph.input(name, keys.dtype, 1), keys)
        parts.append(graph.add("Gather", np.append(np.arange(len(keys)), np.nan), codes))
        if own := {levels: place for (tested, levels), place in sets.items() if tested == j}:
            graph.reserve((len(keys) + 1) * len(own))
            table = np.ones((len(keys) + 1, len(own)), np.uint8)
            for i, levels in enumerate(own):
                table[list(levels), i] = 0
            outside.append(graph.cast(graph.add("Flatten", graph.add("Gather", table, codes)), np.float64))
            places += own.values()
    matrix = graph.add("Concat", *parts, *outside, axis=1)
    return matrix if places == sorted(places) else graph.add("Gather", matrix, np.argsort(places), axis=1)


def _codes(graph: _Graph, labels: str, keys: Array) -> str:
    """Each label's place among the keys, or one past them."""
    codes, unknown = graph.tensor(np.arange(len(keys))), graph.tensor(np.array([len(keys)]))
    mapping = {"keys_tensor": graph.tensor(keys), "values_tensor": codes, "default_tensor": unknown}
    return graph.add("LabelEncoder", labels, domain=_ML, **mapping)


def _mean(graph: _Graph, leaves: str, values: Array, n_trees: int) -> str:
    if n_trees == 1:
        return graph.add("Flatten", graph.add("Gather", values, leaves))
    sums, leaf, addend, added = (graph.prefix + name for name in ("sums", "leaf", "addend", "added"))
    make, width = graph.helper.make_node, [values.shape[1]]
    step = graph.helper.make_graph(
        [make("Gather", [graph.constant(values), leaf], [addend]), make("Add", [sums, addend], [added])],
        "add_tree",
        [graph.describe(sums, np.float64, width), graph.describe(leaf, np.int64, [])],
        [graph.describe(added, np.float64, width)],
    )
    shape = graph.add("Concat", graph.add("Shape", leaves, end=1), np.array(width), axis=0)
    zeros = graph.add("Expand", np.zeros(1), shape)
    total = graph.add("Scan", zeros, leaves, body=step, num_scan_inputs=1, scan_input_axes=[1])
    return graph.add("Div", total, np.array(float(n_trees)))


def _choice(graph: _Graph, program: Program, scores: str) -> str:
    if (alert := program.alert) is None:
        return graph.add("ArgMax", scores, axis=1, keepdims=0)
    share = graph.add("Gather", scores, np.array(alert), axis=1)
    is_alert = graph.add("Greater", share, np.array(program.model.threshold, np.float64))
    return graph.add("Where", is_alert, np.array(alert), np.array(1 - alert))
