"""A loaded model, or a baseline's, as a fitted estimator."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor

import weald
from weald.data.labels import meaning
from weald.errors import InputError
from weald.estimators.base import Estimator
from weald.learners import FOREST, ISOLATION, REFINED, RULES, TREE
from weald.model.criteria import CRITERIA
from weald.model.model import Model, as_model
from weald.model.settings import ESTIMATOR, keywords_of

# The class for each kind of model that a command makes. `{}` is "Classifier" or "Regressor".
_CLASS_NAMES = {
    TREE.name: "DecisionTree{}",
    FOREST.name: "RandomForest{}",
    REFINED.name: "RefinedForest{}",
    RULES.name: "RuleList{}",
    ISOLATION.name: "IsolationForest",
}
_NO_SETTINGS = (
    "this model's file does not hold the settings that made it, as none before weald 0.4 did; "
    "it predicts as before, but set the estimator's parameters yourself before you fit it again"
)


def as_estimator(model: Any) -> Any:
    """Turn a loaded model, or a baseline's, into a fitted estimator with the settings that made it.

    The estimator predicts exactly as the model does, and can be cloned, refitted, cross-validated and given to
    scikit-learn's displays. As usual in scikit-learn, it takes just the columns in `feature_names_in_`, in that order.

    Parameters
    ----------
    model : Model or fitted estimator
        What `load` returns, or one of a `Baseline`'s models.

    Returns
    -------
    estimator
        One of weald's estimators. A tree or a random forest that learned a logarithm comes inside scikit-learn's
        ``TransformedTargetRegressor``, so that a new fit learns the logarithm too.

    Notes
    -----
    A new fit starts from the settings and the table that you give it. It does not repeat what a command did around
    the fit: choosing a threshold, reading missing-value codes, imputing, merging classes and, for a tree or a random
    forest, rounding thresholds and adding weekdays and months. Files from before weald 0.4 hold no settings, and
    give a warning.

    Examples
    --------
    >>> import weald
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> weald.save(weald.DecisionTreeClassifier(max_depth=2).fit(X, y), "tree.weald")
    >>> estimator = weald.as_estimator(weald.load("tree.weald"))
    >>> estimator
    DecisionTreeClassifier(max_depth=2)
    >>> estimator.set_params(max_depth=3).fit(X, y).get_depth()
    3
    """
    model = as_model(model)
    if not model.settings:
        warnings.warn(_NO_SETTINGS, UserWarning, stacklevel=2)
    estimator = _estimator_class(model)()
    try:
        keywords = _evident_keywords(model) | keywords_of(model.settings)
        estimator.set_params(**{name: keywords[name] for name in estimator.get_params() if name in keywords})
        estimator._validate_params()
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"the model's settings are not those of a {type(estimator).__name__}: {error}") from None
    if model.output.link == "exp" and "log_target" not in estimator.get_params():
        estimator._restore(replace(model, output=replace(model.output, link="identity")))
        return _on_logarithm(estimator)
    estimator._restore(model)
    return estimator


def _estimator_class(model: Model) -> type[Estimator]:
    if not model.task.has_follow_up:
        usual = _CLASS_NAMES[model.kind].format("Classifier" if model.task.has_classes else "Regressor")
    elif model.kind == FOREST.name:
        usual = "SurvivalForest"
    else:
        raise InputError("no estimator fits a single survival tree; use the survival forest")
    name = model.settings.get(ESTIMATOR, usual)
    found = getattr(weald, str(name), None)
    if not (isinstance(found, type) and issubclass(found, Estimator)):
        raise InputError(f"the model was made by {name!r}, which is none of weald's estimators")
    return found


def _evident_keywords(model: Model) -> dict[str, Any]:
    """What the model itself shows of its settings, where a command or an older file does not name them."""
    if ESTIMATOR in model.settings:
        return {}
    keywords: dict[str, Any] = {
        "criterion": CRITERIA[model.trees.criterion].name,
        "log_target": model.output.link == "exp",
    }
    if not model.task.has_follow_up:  # whose trees also hold an additive model
        keywords["n_estimators"] = len(model.trees)
    if model.class_weights:
        keywords["class_weight"] = dict(zip(model.classes.tolist(), model.class_weights, strict=True))
    if model.rule_counts:
        keywords["max_fpr"] = model.rule_counts.max_fpr
        keywords["pos_label"] = model.classes.tolist()[model.positive]
    if codes := _columns_of_codes(model):
        keywords["categorical_features"] = codes
    return keywords


def _columns_of_codes(model: Model) -> list[Any]:
    """The category columns whose labels are all numbers, which a new fit would otherwise take as quantities."""
    return [
        column.name if model.schema.is_named else place
        for place, column in enumerate(model.schema.inputs.columns)
        if column.categories
        and not column.is_ordered
        and not any(isinstance(meaning(label), str) for label in column.categories)
    ]


def _on_logarithm(fitted: Estimator) -> Any:
    wrapper = TransformedTargetRegressor(DummyRegressor(), func=np.log, inverse_func=np.exp)
    wrapper.fit([[0.0]], [1.0])  # which sets up the transformer, and teaches it nothing
    wrapper.regressor = type(fitted)(**fitted.get_params())
    wrapper.regressor_ = fitted
    if hasattr(fitted, "feature_names_in_"):
        wrapper.feature_names_in_ = fitted.feature_names_in_
    return wrapper
