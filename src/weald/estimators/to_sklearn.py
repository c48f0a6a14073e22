"""The same trees as a fitted scikit-learn estimator, for tools that accept nothing else."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.pipeline import Pipeline

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators.base import Estimator
from weald.estimators.float32 import for_float32
from weald.estimators.sklearn_private import UNCATEGORIZED, tree_from
from weald.model.criteria import CRITERIA
from weald.model.model import Model, as_model
from weald.model.preorder import PreorderTable

# In place of a seed, from which a tool would draw another bag than the tree grew on. scikit-learn's error quotes it.
_NO_SEED = "weald.to_sklearn keeps no bags; give this tool the weald forest itself"


def to_sklearn(model: Any, X: Any = None) -> Any:
    """Convert a tree or a random forest into scikit-learn's own class, for tools that accept nothing else.

    scikit-learn rounds its input to float32, so a model whose thresholds do not survive that is refused. So is one with
    category or date columns. To refit a loaded model, use `as_estimator`.

    Parameters
    ----------
    model : fitted estimator, Model or Pipeline
        The model. Of a pipeline, the last step is converted.
    X : frame, array or None, default=None
        Rows that must end in the same leaves as before. Thresholds are moved to see to that.

    Returns
    -------
    estimator or Pipeline
        A fitted scikit-learn estimator with the same nodes.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.to_sklearn(tree).tree_.threshold[0].item()
    4.5
    """
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        rows = model[:-1].transform(X) if steps and X is not None else X
        return Pipeline(**model.get_params(deep=False) | {"steps": [*steps, (name, to_sklearn(last, rows))]})
    fitted = model
    model = as_model(model)
    if model.task.has_follow_up:
        raise InputError("scikit-learn has no model of the time to an event; export this one to ONNX or Python")
    converted = for_float32(model, X)
    planted = [tree_from(PreorderTable(converted.tree(index))) for index in range(len(model.trees))]
    result = _unfitted(fitted, model)
    _describe(result, model, model.classes_by_output)
    if model.schema.is_named:
        result.feature_names_in_ = np.array(model.schema.names, dtype=object)
    if model.kind != "tree":
        result.n_estimators = len(planted)
        result.estimator_ = result.estimator
        result.estimators_ = [_member(result, model, one) for one in planted]
    else:
        result.tree_ = planted[0]
    return result


def _unfitted(fitted: Any, model: Model) -> Any:
    home = tree if model.kind == "tree" else ensemble
    shape = "DecisionTree" if model.kind == "tree" else "RandomForest"
    if not isinstance(fitted, Estimator):
        role = "Classifier" if model.task.has_classes else "Regressor"
        return getattr(home, shape + role)(criterion=CRITERIA[model.trees.criterion].name)
    namesake = next(kind.__name__ for kind in type(fitted).__mro__ if kind.__name__ in home.__all__)
    result = getattr(home, namesake)()
    parameters = fitted.get_params() | {"ccp_alpha": getattr(fitted, "ccp_alpha_", fitted.ccp_alpha)}
    shared = (parameters.keys() & result.get_params().keys()) - {"categorical_features"}
    return result.set_params(**{name: parameters[name] for name in shared})


def _describe(estimator: Any, model: Model, classes: tuple[Array, ...]) -> None:
    vars(estimator).update(UNCATEGORIZED, n_features_in_=model.trees.n_features, n_outputs_=model.trees.n_outputs)
    if len(classes) == 1:
        estimator.classes_ = classes[0].copy()
        estimator.n_classes_ = len(classes[0])
    elif classes:
        estimator.classes_ = list(classes)
        estimator.n_classes_ = np.array([len(labels) for labels in classes])


def _member(forest: Any, model: Model, planted: Any) -> Any:
    member = type(forest.estimator)(**{name: getattr(forest, name) for name in forest.estimator_params})
    _describe(member, model, tuple(np.arange(len(labels), dtype=float) for labels in model.classes_by_output))
    member.tree_ = planted
    if forest.bootstrap:
        member.random_state = _NO_SEED
    return member
