"""The same trees as a fitted scikit-learn estimator, for tools that accept nothing else."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.errors import InputError
from weald.estimators.base import Estimator
from weald.estimators.sklearn_private import UNCATEGORIZED, tree_from
from weald.model.criteria import CRITERIA
from weald.model.editing import with_thresholds
from weald.model.model import Model, as_model
from weald.model.nodes import NodeTable
from weald.model.preorder import PreorderTable

_TOO_FINE = "scikit-learn rounds its input to float32, which cannot tell apart values"
_WAY_OUT = "subtract a typical value from the column, or round it, and fit again"


def to_sklearn(model: Any, X: Any = None) -> Any:
    """A fitted scikit-learn tree or forest with the same nodes.

    scikit-learn rounds its input to float32, and a model whose thresholds do not survive that is refused.
    Given rows `X`, thresholds are placed so that each of them ends in the same leaves, or else the model is refused.
    """
    fitted, model = model, as_model(model)
    planted = sklearn_trees(model, X)
    result = _unfitted(fitted, model)
    _describe(result, model, model.classes_by_output)
    if model.schema.is_named:
        result.feature_names_in_ = np.array(model.schema.names, dtype=object)
    if model.kind != "tree":
        result.n_estimators, result.estimator_ = len(planted), result.estimator
        result.estimators_ = [_member(result, model, one) for one in planted]
    else:
        result.tree_ = planted[0]
    return result


def sklearn_trees(model: Model, X: Any = None) -> list[Any]:
    """scikit-learn's own `Tree` for each tree, which routes float32 copies of rows as the model routes the rows."""
    _refuse_inexpressible(model)
    matrix = None if X is None else model.encode(X)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = _with_float32_thresholds(model, matrix)
        if matrix is None:
            _refuse_fine_columns(model)
        else:
            _refuse_other_leaves(model, converted, matrix)
    return [tree_from(PreorderTable(converted.tree(index))) for index in range(len(model.trees))]


def _refuse_inexpressible(model: Model) -> None:
    if not model.is_vote:
        raise InputError(
            "scikit-learn's forests take the mean of their trees' predictions, and this model is another sum of trees; "
            "use weald.shap_values or weald.to_onnx, which take it as it is"
        )
    for column in model.schema.columns:
        if column.kind != "number":
            holds = "categories" if column.kind == "category" else f"{column.kind}s"
            raise InputError(
                f"to_sklearn converts models of numbers only, and the column {column.name!r} holds {holds}; "
                "fit on numbers, or use weald.shap_values or weald.to_onnx, which take this model as it is"
            )
    if model.threshold is not None and model.positive is not None:
        raise InputError(
            f"scikit-learn's trees cannot hold this model's decision threshold of {model.threshold:.4g}; convert "
            "dataclasses.replace(model, threshold=None) and apply the threshold to predict_proba"
        )


def _unfitted(fitted: Any, model: Model) -> Any:
    home, shape = (tree, "DecisionTree") if model.kind == "tree" else (ensemble, "RandomForest")
    if not isinstance(fitted, Estimator):
        role = "Classifier" if model.task == "classification" else "Regressor"
        return getattr(home, shape + role)(criterion=CRITERIA[model.trees.criterion].name)
    result = next(getattr(home, kind.__name__) for kind in type(fitted).__mro__ if kind.__name__ in home.__all__)()
    parameters = fitted.get_params() | {"ccp_alpha": getattr(fitted, "ccp_alpha_", fitted.ccp_alpha)}
    shared = (parameters.keys() & result.get_params().keys()) - {"categorical_features"}
    return result.set_params(**{name: parameters[name] for name in shared})


def _describe(estimator: Any, model: Model, classes: tuple[Array, ...]) -> None:
    vars(estimator).update(UNCATEGORIZED, n_features_in_=model.trees.n_features, n_outputs_=model.trees.n_outputs)
    if len(classes) == 1:
        estimator.classes_, estimator.n_classes_ = classes[0].copy(), len(classes[0])
    elif classes:
        estimator.classes_, estimator.n_classes_ = list(classes), np.array([len(labels) for labels in classes])


def _member(forest: Any, model: Model, planted: Any) -> Any:
    member = type(forest.estimator)(**{name: getattr(forest, name) for name in forest.estimator_params})
    _describe(member, model, tuple(np.arange(len(labels), dtype=float) for labels in model.classes_by_output))
    member.tree_ = planted
    return member


def _with_float32_thresholds(model: Model, matrix: Any) -> Model:
    table = NodeTable(model.trees)
    forks, thresholds = np.flatnonzero(~table.is_leaf), _for_float32(table.threshold)
    if matrix is not None:
        matrix, forks = matrix.tocsc() if is_sparse(matrix) else matrix, forks[table.feature[forks].argsort()]
        columns, starts = np.unique(table.feature[forks], return_index=True)
        for j, own in zip(columns, np.split(forks, starts[1:]), strict=False):
            values = np.append(matrix[:, [j]].data, 0) if is_sparse(matrix) else matrix[:, j]
            thresholds[own] = np.clip(thresholds[own], *_room(table.threshold[own], values))
    return replace(model, trees=with_thresholds(model.trees, forks, thresholds[forks]))


def _room(thresholds: Array, values: Array) -> tuple[Array, Array]:
    """The lowest and highest thresholds that part the values' float32 copies as these part the values."""
    ordered = np.unique(values[~np.isnan(values)]).astype(np.float64)
    copies = np.concatenate([[-np.inf], ordered.astype(np.float32), [np.inf]])
    n_left = np.searchsorted(ordered, thresholds, side="right")
    return copies[n_left], np.where(n_left < len(ordered), np.nextafter(copies[n_left + 1], -np.inf), np.inf)


def _for_float32(thresholds: Array) -> Array:
    """A value that equals a decimal threshold goes left, so its float32 copy must. Halves part whole numbers as is."""
    single = thresholds.astype(np.float32)
    return np.where((thresholds % 0.5 == 0) | np.isinf(single), thresholds, np.maximum(thresholds, single))


def _refuse_fine_columns(model: Model) -> None:
    table = NodeTable(model.trees)
    if len(fine := np.intersect1d(model.trees.fine_in, table.feature[np.isfinite(table.threshold)])):
        raise InputError(
            f"scikit-learn rounds its input to float32, and the thresholds on {model.schema.names[int(fine[0])]!r} "
            "need more digits than that, or were saved before weald 0.3, which did not check; "
            f"pass the rows that matter to to_sklearn as X to have them checked, or {_WAY_OUT}"
        )


def _refuse_other_leaves(model: Model, converted: Model, matrix: Any) -> None:
    differ = model.predictor.leaves(matrix) != converted.predictor.leaves(matrix.astype(np.float32))
    if len(rows := np.flatnonzero(differ.any(axis=1))):
        where = f"{len(rows):,} rows of X, the first at position {rows[0]}, would end in another leaf"
        raise InputError(f"{_TOO_FINE} that this model separates: {where}; {_WAY_OUT}")
