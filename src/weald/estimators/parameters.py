"""scikit-learn's parameters: what each may be."""

import warnings
from dataclasses import fields
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight

from weald.arrays import Array
from weald.data.targets import Target
from weald.errors import InputError
from weald.estimators.sklearn_private import Hidden, Interval, RealNotInt, StrOptions
from weald.training.fit import draw_seeds
from weald.training.parameters import Parameters


def _whole_from(least: int) -> Any:
    return Interval(Integral, least, None, closed="left")


_NOT_NEGATIVE = Interval(Real, 0.0, None, closed="left")
_SHARE = Interval(RealNotInt, 0.0, 1.0, closed="right")

GROWTH = {
    "max_depth": [_whole_from(1), None],
    "min_samples_split": [_whole_from(2), _SHARE],
    "min_samples_leaf": [_whole_from(1), Interval(RealNotInt, 0.0, 1.0, closed="neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
    "max_features": [_whole_from(1), _SHARE, StrOptions({"sqrt", "log2"}), None],
    "max_leaf_nodes": [_whole_from(2), None],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "ccp_alpha": [_NOT_NEGATIVE],
    "monotonic_cst": ["array-like", None],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "text_features": ["array-like", StrOptions({"auto"}), None],
    "random_state": ["random_state"],
    "n_jobs": [Integral, None],
}
TREE = GROWTH | {
    "splitter": [StrOptions({"best", "random"})],
    "ccp_alpha": [_NOT_NEGATIVE, StrOptions({"cv"})],
    "lookahead": [_whole_from(0)],
}
FOREST = GROWTH | {
    "n_estimators": [_whole_from(1)],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "max_samples": [None, Interval(RealNotInt, 0.0, None, closed="neither"), _whole_from(1)],
}
REGRESSION = {
    "criterion": [StrOptions({"squared_error", "absolute_error", "poisson"}), Hidden(StrOptions({"friedman_mse"}))]
}


def classification(*presets: str) -> dict[str, list[Any]]:
    return {
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [dict, list, StrOptions(set(presets)), None],
    }


def current_criterion(criterion: Any) -> Any:
    """As scikit-learn's constructors do, replace the old name of squared error."""
    if not (isinstance(criterion, str) and criterion == "friedman_mse"):
        return criterion
    warnings.warn('criterion="friedman_mse" is deprecated; it is "squared_error"', FutureWarning, stacklevel=3)
    return "squared_error"


def parameters_of(estimator: Any) -> Parameters:
    """Check a tree's or a forest's parameters, and gather them for training."""
    estimator._validate_params()
    given: dict[str, Any] = {field.name: getattr(estimator, field.name, field.default) for field in fields(Parameters)}
    if isinstance(given["class_weight"], dict | list):
        given["class_weight"] = partial(_weigh_classes, given["class_weight"])
    if given["n_estimators"]:
        given |= {"splitter": estimator.estimator.splitter, "oob_score": bool(given["oob_score"])}
    criterion = current_criterion(estimator.criterion)
    given["criterion"] = "entropy" if criterion == "log_loss" else criterion
    return Parameters(**given)


def seeds_of(forest: Any) -> Array:
    return draw_seeds(check_random_state(forest.random_state), forest.n_estimators)


def _weigh_classes(class_weight: Any, target: Target, weights: Array | None) -> Array:
    labels = np.stack([classes[target.values[:, o]] for o, classes in enumerate(target.classes)], axis=1)
    weights = compute_sample_weight(class_weight, labels) * (1.0 if weights is None else weights)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"class_weight must be finite, not negative and not all zero, but is {class_weight}")
    return np.asarray(weights)
