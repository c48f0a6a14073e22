"""scikit-learn's parameters: what each may be, and what it means for the grower."""

import math
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.schema import Schema
from weald.data.targets import Target
from weald.errors import InputError
from weald.estimators.sklearn_private import Hidden, Interval, RealNotInt, StrOptions
from weald.kernels.state import CRITERIA
from weald.training.settings import UNLIMITED, Settings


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


def settings_of(estimator: Any, schema: Schema, target: Target, n_rows: int, **fixed: Any) -> Settings:
    def rows(limit: float) -> int:
        return min(int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows), UNLIMITED)

    return Settings(
        criterion=CRITERIA.index(current_criterion(estimator.criterion).replace("log_loss", "entropy")),
        max_features=count_features(estimator.max_features, len(schema.columns)),
        max_depth=min(int(estimator.max_depth or UNLIMITED), UNLIMITED),
        max_leaves=min(int(estimator.max_leaf_nodes or 0), UNLIMITED),
        min_rows_split=rows(estimator.min_samples_split),
        min_rows_leaf=rows(estimator.min_samples_leaf),
        min_weight_share=float(estimator.min_weight_fraction_leaf),
        min_impurity_decrease=float(estimator.min_impurity_decrease),
        directions=_directions(estimator.monotonic_cst, schema, target),
        **fixed,
    )


def count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None or isinstance(max_features, Integral):
        return min(int(max_features or n_columns), UNLIMITED)
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return max(1, int(max_features * n_columns))


def _directions(constraints: Any, schema: Schema, target: Target) -> Array | None:
    if constraints is None:
        return None
    directions, n_columns = np.asarray(constraints), len(schema.columns)
    if target.n_outputs > 1:
        raise InputError("Monotonicity constraints are not supported with multiple outputs.")
    if directions.ndim != 1:
        raise InputError(f"monotonic_cst must list -1, 0 or 1 for each of the {n_columns} features, in their order")
    if len(directions) != n_columns:
        raise InputError(f"monotonic_cst has shape {len(directions)} but the input data X has {n_columns} features.")
    if not np.isin(directions, (-1, 0, 1)).all():
        found = np.unique(directions)
        raise InputError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {found}")
    if target.classes is not None and len(target.classes[0]) > 2:
        raise InputError("Monotonicity constraints are not supported with multiclass classification")
    for j in schema.categorical:
        if directions[j]:
            fault = f"monotonic_cst constrains {schema.names[j]!r}"
            raise InputError(f"Categorical features cannot have monotonic constraints, but {fault}")
    return directions.astype(np.int8) if directions.any() else None
