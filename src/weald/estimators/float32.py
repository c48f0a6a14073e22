"""Thresholds for scikit-learn and the tools that read its trees, which round their input to float32."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.errors import InputError
from weald.model.editing import with_thresholds
from weald.model.model import Model
from weald.model.nodes import NodeTable

_ROUNDS = "scikit-learn's trees and the tools that read them round their input to float32"
_WAY_OUT = "subtract a typical value from the column, or round it, and fit again"
_OUR_OWN = "weald.shap_values, weald.plot_tree, weald.export_text and weald.to_onnx take the model as it is"
_ROWS_FOR_AN_ACCIDENTAL_SPLIT = 100  # with fewer training rows for each, such splits are no accident


def for_float32(model: Model, X: Any = None) -> Model:
    """A model that routes float32 copies of rows as this one routes the rows: those of X, or else any."""
    _refuse_inexpressible(model)
    table = NodeTable(model.trees)
    splits = np.flatnonzero(~table.is_leaf)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        thresholds = _raised(table.threshold)
        if X is None:
            splits = np.setdiff1d(splits, _accidental_splits(model, table), assume_unique=True)
        else:
            matrix = model.encode(X)
            _fit_to_rows(thresholds, table, splits, matrix)
        converted = replace(model, trees=with_thresholds(model.trees, splits, thresholds[splits]))
        if X is not None:
            _refuse_other_leaves(model, converted, matrix)
    return converted


def _refuse_inexpressible(model: Model) -> None:
    if not model.is_vote:
        raise InputError(
            f"scikit-learn's forests take the mean of their trees, and this model is another sum of trees; {_OUR_OWN}"
        )
    for column in () if model.schema.is_numeric else model.schema.columns:
        if column.kind != "number":
            holds = "categories" if column.kind == "category" else f"{column.kind}s"
            raise InputError(
                f"the column {column.name!r} holds {holds}, which a tool for scikit-learn's trees would misread; "
                f"{_OUR_OWN}, and an estimator's tree_.exact_threshold has its own numbers"
            )
    if model.schema.missing_values:
        column = model.schema.columns[min(model.schema.missing_values)]
        raise InputError(
            f"this model takes {column.missing_values[0]:g} in {column.name!r} as missing, which scikit-learn's trees "
            f"cannot; {_OUR_OWN}. Or fit a table that has empty cells there"
        )
    if model.threshold is not None and model.positive is not None:
        raise InputError(
            f"scikit-learn's trees cannot hold this model's decision threshold of {model.threshold:.4g}; convert "
            "dataclasses.replace(model, threshold=None) and apply the threshold to predict_proba"
        )


def _raised(thresholds: Array) -> Array:
    """Raise decimal thresholds to their float32 copies.

    A value that equals a decimal threshold goes left, so its float32 copy must. Halves part whole numbers as is.
    """
    single = thresholds.astype(np.float32)
    return np.where((thresholds % 0.5 == 0) | np.isinf(single), thresholds, np.maximum(thresholds, single))


def _accidental_splits(model: Model, table: NodeTable) -> Array:
    """Warn of the splits that part two long measurements which happen to share a float32, and refuse its other faults.

    Such a split misroutes about one row. Among dates, codes and decimals, any number of rows may share the float32.
    """
    fine = np.flatnonzero(np.isin(table.feature, model.trees.fine_in) & np.isfinite(table.threshold))
    thresholds = table.threshold[fine]
    splits: Array = fine[thresholds.astype(np.float32) == np.nextafter(thresholds, np.inf).astype(np.float32)]
    if not len(splits):
        return splits
    is_grave = _is_decimal(table.threshold[splits]) | np.isinf(table.threshold[splits].astype(np.float32))
    name = model.schema.columns[int(table.feature[splits[is_grave.argmax()]])].name
    n_rows = model.trees.leaf_rows[model.trees.records()[table.is_leaf]].sum()
    if is_grave.any() or len(splits) * _ROWS_FOR_AN_ACCIDENTAL_SPLIT > n_rows:
        raise InputError(
            f"{_ROUNDS}, and the thresholds on {name!r} need more digits than that, or were saved before weald 0.3, "
            f"which did not check. {_OUR_OWN}, and weald.to_sklearn(model, X) converts it for the rows of X if it "
            f"can. Or {_WAY_OUT}"
        )
    warnings.warn(
        f"{_ROUNDS}, and a few splits, as one on {name!r}, part values that are equal in float32. A row that equals "
        "such a threshold to seven digits may take the other branch in that tree. weald.to_sklearn(model, X) checks "
        "the rows of X, and weald.shap_values is exact",
        stacklevel=2,
    )
    return splits


def _is_decimal(numbers: Array) -> Array:
    """Whether each has at most ten digits or one decimal, but for rounding."""
    digits = numbers * 10.0 ** np.clip(9 - np.floor(np.log10(np.abs(numbers))), 1, 300)
    return np.asarray(np.abs(digits - np.rint(digits)) < 1e-4)


def _fit_to_rows(thresholds: Array, table: NodeTable, splits: Array, matrix: Any) -> None:
    matrix = matrix.tocsc() if is_sparse(matrix) else matrix
    splits = splits[table.feature[splits].argsort()]
    columns, starts = np.unique(table.feature[splits], return_index=True)
    for j, own in zip(columns, np.split(splits, starts[1:]), strict=False):
        values = np.append(matrix[:, [j]].data, 0) if is_sparse(matrix) else matrix[:, j]
        thresholds[own] = np.clip(thresholds[own], *_room(table.threshold[own], values))


def _room(thresholds: Array, values: Array) -> tuple[Array, Array]:
    """The lowest and highest thresholds that part the values' float32 copies as these part the values."""
    ordered = np.unique(values[~np.isnan(values)]).astype(np.float64)
    copies = np.concatenate([[-np.inf], ordered.astype(np.float32), [np.inf]])
    n_left = np.searchsorted(ordered, thresholds, side="right")
    return copies[n_left], np.where(n_left < len(ordered), np.nextafter(copies[n_left + 1], -np.inf), np.inf)


def _refuse_other_leaves(model: Model, converted: Model, matrix: Any) -> None:
    differ = model.predictor.leaves(matrix) != converted.predictor.leaves(matrix.astype(np.float32))
    if len(rows := np.flatnonzero(differ.any(axis=1))):
        raise InputError(
            f"{_ROUNDS}, which cannot tell apart values that this model separates: {len(rows):,} rows of X, the first "
            f"at position {rows[0]}, would end in another leaf. {_OUR_OWN}. Or {_WAY_OUT}"
        )
