"""A model as an ONNX graph that gives the same bits.

The trees only find each row's leaves. A `Scan` then adds the leaves' values in the trees' order, because a runtime's
own sum depends on its threads, and would break ties differently.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import zip_longest
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.conventions import MISSING
from weald.data.derived import cells_of
from weald.data.encoding import as_dense, encode
from weald.data.labels import usual_cases
from weald.data.schema import Column, Schema, has_number_labels
from weald.errors import InputError
from weald.export.programs.onnx_graph import Graph
from weald.export.programs.onnx_leaves import find_leaves
from weald.export.programs.program import Program, unused_prefix
from weald.export.recipes import emitter_of
from weald.export.recipes.emitter import SourceCode
from weald.model.hazard import BaselineHazard
from weald.model.model import as_model
from weald.model.output import LARGEST_EXPONENT, Output, least_lead
from weald.model.trees import Trees

_OUTPUTS = ("prediction", "probabilities", "anomaly_score")


def to_onnx(model: Any, *, horizons: float | Sequence[float] = ()) -> Any:
    """Export a model to ONNX. This needs the package onnx.

    With no category or text column, the graph's input is one float64 matrix, `X`. Otherwise each column is an input of
    shape [rows, 1] under its own name. A category column whose words count too is given once more, as `NAME (text)`.
    `onnx_inputs` makes either from a table.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    horizons : float or list of float, default=()
        For a survival model, the times by which to give the probability of the event. By default, the model's own.

    Returns
    -------
    onnx.ModelProto
        Its outputs are `prediction` and, if the model has them, `probabilities` or `anomaly_score`. A survival model's
        are its risk, and the probability of the event by each horizon.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> [output.name for output in weald.to_onnx(tree).graph.output]
    ['prediction', 'probabilities']
    """
    if find_spec("onnx") is None:
        raise InputError("an export to ONNX needs the onnx package: pip install onnx")
    program = Program(model, horizons)
    schema = program.model.schema
    trees = program.model.trees
    graph = Graph(unused_prefix("weald/", schema.names))
    classes, values, distinct = _distinct_values(trees)
    inputs = _without_missing_values(graph, schema.inputs, _matrix(graph, schema))
    leaves = find_leaves(graph, _with_derived(graph, program, inputs), trees, distinct[trees.records()])
    raw, scores = _finished(graph, _sums(graph, leaves, classes, values, trees), program.model.output)
    if program.labels:
        labels = np.array(program.labels)
        graph.output("prediction", graph.add("Gather", labels, _choice(graph, program, raw)), labels.dtype, ["rows"])
        graph.output("probabilities", scores, np.float64, ["rows", len(labels)])
    elif program.odd_below is not None:
        is_odd = graph.add("Less", graph.add("Gather", raw, np.array(0), axis=1), np.array(program.odd_below))
        graph.output("prediction", graph.add("Where", is_odd, np.array(-1), np.array(1)), np.int64, ["rows"])
        graph.output("anomaly_score", graph.add("Gather", scores, np.array(0), axis=1), np.float64, ["rows"])
    elif hazard := program.model.hazard:
        _survival_outputs(graph, raw, hazard)
    else:
        graph.output("prediction", graph.add("Gather", scores, np.array(0), axis=1), np.float64, ["rows"])
    return graph.finish()


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """Turn a table into the inputs of `to_onnx(model)`.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    X : frame or array
        Rows with the columns that the model was fitted on.

    Returns
    -------
    dict of str to ndarray
        What to pass to an ONNX runtime's `run`.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.onnx_inputs(tree, [[3]])
    {'X': array([[3.]])}
    """
    whole = as_model(model).schema
    schema = whole.inputs
    matrix = np.asarray(as_dense(encode(schema, X)), np.float64)
    if _is_one_matrix(schema):
        return {"X": matrix}
    inputs = {}
    for j, (name, column) in enumerate(zip(_input_names(schema), schema.columns, strict=True)):
        inputs[name] = matrix[:, [j]]
        if column.kind == "category":
            labels = np.append(_keys(column), [new_label(column), _missing_label(column)])
            inputs[name] = labels[np.nan_to_num(inputs[name], nan=-1).astype(np.intp)]
    for j, name in _text_inputs(whole).items():
        indexes, cells = cells_of(schema, X, j)
        inputs[name] = np.array([*map(str, cells), ""], object)[indexes, None]
    return inputs


def _is_one_matrix(schema: Schema) -> bool:
    return not (schema.labelled or schema.texts)


def _text_inputs(schema: Schema) -> dict[int, str]:
    """Name the inputs of text, by their columns. A label's own input must be spelled as in training, and these not."""
    names = _input_names(schema.inputs)
    found: dict[int, str] = {}
    for j in schema.texts:
        name = names[j]
        while schema.columns[j].kind == "category" and name in (*names, *found.values()):
            name += " (text)"
        found[j] = name
    return found


def _missing_label(column: Column) -> Any:
    """What a graph is given for a missing label."""
    if has_number_labels(column):
        return np.nan
    labels = _keys(column)
    return max(labels) + "?" if "" in labels else ""


def new_label(column: Column) -> Any:
    """What a graph is given for a label that training never saw."""
    return np.inf if has_number_labels(column) else max(_keys(column)) + " (new)"


def _input_names(schema: Schema) -> list[str]:
    """Name the graph's inputs after the columns, with a prefix where ONNX cannot use the name."""
    prefix = unused_prefix("input_", schema.names)
    return [prefix + name if name in ("", *_OUTPUTS) else name for name in schema.names]


def _keys(column: Column) -> Array:
    if has_number_labels(column):
        return np.array(column.categories, np.float64)
    return np.array([str(label) for label in column.categories], object)


def _matrix(graph: Graph, whole: Schema) -> str:
    """Add the graph's inputs, and encode them as one matrix."""
    schema = whole.inputs
    if _is_one_matrix(schema):
        return graph.input("X", np.float64, ["rows", len(schema.columns)])
    parts = []
    for name, column in zip(_input_names(schema), schema.columns, strict=True):
        if column.kind == "text":
            parts.append(_zeros_like(graph, graph.input(name, object, ["rows", 1])))
            continue
        if not column.categories:
            parts.append(graph.input(name, np.float64, ["rows", 1]))
            continue
        known = graph_spellings(column)
        keys = np.array(list(known), _keys(column).dtype)
        n_labels = len(column.categories)
        labels = graph.input(name, keys.dtype, ["rows", 1])
        places = graph.look_up(labels, keys, np.array([*known.values()]), n_labels + 1)
        codes = graph.add("Gather", np.array([*range(n_labels), None, column.new_code], np.float64), places)
        if column.new_code is not None and has_number_labels(column):
            codes = graph.add("Where", graph.add("IsNaN", labels), labels, codes)
        parts.append(codes)
    for j, name in _text_inputs(whole).items():
        if schema.columns[j].kind == "category":
            graph.input(name, object, ["rows", 1])
    return graph.add("Concat", *parts, axis=1)


def _zeros_like(graph: Graph, column: str) -> str:
    """Stand in for a column that no split tests."""
    return graph.add("Expand", np.zeros(1), graph.add("Shape", column))


def graph_spellings(column: Column) -> dict[Any, int]:
    """The labels that a graph looks up, with their codes. It cannot change case, so the usual cases are listed.

    Where new labels are not missing, the ways to write a missing value are listed too, with the code after the last.
    """
    known = {key: code for code, key in enumerate(_keys(column).tolist())}
    for form, code in column.caseless_spellings.items():
        texts = (text + stop for text in usual_cases(form) for stop in ("", "."))
        known |= {text: code for text in texts if text and column.code_of(text) == code}
    if column.new_code is None:
        return known
    missing: list[Any] = [_missing_label(column), *sorted(MISSING), *column.missing_texts]
    if has_number_labels(column):
        missing = [meant for meant in column.missing_meanings if isinstance(meant, float)]
    return dict.fromkeys(missing, len(column.categories)) | known


def _without_missing_values(graph: Graph, schema: Schema, matrix: str) -> str:
    """Turn each column's missing values into NaN, one a step. Where a column has no more, NaN equals nothing."""
    if not schema.missing_values:
        return matrix
    for values in zip_longest(*(column.missing_values for column in schema.columns), fillvalue=np.nan):
        matrix = graph.add("Where", graph.add("Equal", matrix, np.array(values)), np.array(np.nan), matrix)
    return matrix


def _with_derived(graph: Graph, program: Program, inputs: str) -> str:
    """Append the derived columns to the encoded inputs."""
    schema = program.model.schema
    if not schema.derived:
        return inputs
    names = dict(enumerate(_input_names(schema.inputs))) | _text_inputs(schema)
    columns = [inputs]
    for j, (source, _) in schema.derived.items():
        encoded = graph.add("Gather", inputs, np.array([source]), axis=1)
        cell = encoded if _is_one_matrix(schema.inputs) else names[source]
        emitter = emitter_of(schema.columns[j], schema.columns[source])
        is_tested = j in program.features
        columns.append(emitter.onnx(graph, SourceCode(cell, encoded)) if is_tested else _zeros_like(graph, encoded))
    return graph.add("Concat", *columns, axis=1)


def _distinct_values(trees: Trees) -> tuple[Array | None, Array, Array]:
    """A table of values, and each record's row in it. If leaves hold few of many classes, a like table names those."""
    counts = np.diff(trees.value_starts)
    if not trees.has_sparse_values or 2 * (width := int(counts.max())) >= trees.n_values:
        values, rows = np.unique(trees.leaf_values(), axis=0, return_inverse=True)
        return None, values, rows.ravel()
    padded = np.zeros((len(counts), 2, width))  # with shares of 0
    records = np.arange(len(counts)).repeat(counts)
    places = np.arange(len(records)) - trees.value_starts[records]
    padded[records, 0, places] = trees.value_classes
    padded[records, 1, places] = trees.values
    distinct, rows = np.unique(padded, axis=0, return_inverse=True)
    return distinct[:, 0].astype(np.int64), distinct[:, 1], rows.ravel()


def _sums(graph: Graph, leaves: str, classes: Array | None, values: Array, trees: Trees) -> str:
    step = graph.body("add_tree")
    shape = list[int | str](["rows", trees.n_values])
    sums = step.input(step.prefix + "sums", np.float64, shape)
    leaf = step.input(step.prefix + "leaf", np.int64, ["rows"])
    addend = step.add("Gather", values, leaf)
    if classes is None:
        added = step.add("Add", sums, addend)
    else:
        added = step.add("ScatterElements", sums, step.add("Gather", classes, leaf), addend, axis=1, reduction="add")
    step.output(step.prefix + "added", added, np.float64, shape)
    size = graph.add("Concat", graph.add("Shape", leaves, start=1), np.array([trees.n_values]), axis=0)
    return graph.add("Scan", graph.add("Expand", np.zeros(1), size), leaves, body=step.proto, num_scan_inputs=1)


def _finished(graph: Graph, sums: str, output: Output) -> tuple[str, str]:
    """Turn sums into what verdicts compare, and into the scores."""
    raw = graph.add("Div", sums, np.array(output.divisor, np.float64))
    raw = graph.add("Add", raw, np.array(output.bias, np.float64)) if output.bias else raw
    if output.link == "softmax":
        return raw, graph.add("Softmax", raw, axis=1)
    if output.link == "isolation":
        return raw, graph.add("Pow", np.array(2.0), graph.add("Neg", raw))
    if output.link == "clip":
        raw = _within(graph, raw, 0, 1)
    scores = raw
    if output.link == "exp":
        scores = graph.add("Exp", _within(graph, raw, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    return raw, _within(graph, scores, *output.bounds) if output.bounds else scores


def _survival_outputs(graph: Graph, raw: str, hazard: BaselineHazard) -> None:
    amounts = hazard.by_period(hazard.horizons)
    total = graph.add("Gather", raw, np.array(0), axis=1)
    for period in range(1, len(amounts)):  # in order, as the model adds them
        total = graph.add("Add", total, graph.add("Gather", raw, np.array(period), axis=1))
    graph.output("prediction", graph.add("Div", total, np.array(float(len(amounts)))), np.float64, ["rows"])
    survival = graph.add("Exp", graph.add("Neg", graph.add("MatMul", graph.add("Exp", raw), amounts)))
    probabilities = graph.add("Sub", np.array(1.0), survival)
    graph.output("probabilities", probabilities, np.float64, ["rows", len(hazard.horizons)])


def _within(graph: Graph, values: str, lowest: float, highest: float) -> str:
    raised = graph.add("Max", values, np.array(lowest, np.float64))
    return graph.add("Min", raised, np.array(highest, np.float64))


def _choice(graph: Graph, program: Program, raw: str) -> str:
    model = program.model
    alert = program.alert
    if alert is None or model.threshold is None:
        return graph.add("ArgMax", raw, axis=1, keepdims=0)
    score = graph.add("Gather", raw, np.array(alert), axis=1)
    bar = model.threshold
    if model.output.link == "softmax":
        score = graph.add("Sub", score, graph.add("Gather", raw, np.array(1 - alert), axis=1))
        bar = least_lead(bar)
    is_alert = graph.add("Greater", score, np.array(bar, np.float64))
    return graph.add("Where", is_alert, np.array(alert), np.array(1 - alert))
