"""Check X, y and weights as scikit-learn does. Its own checks are slow, so they see only what is unusual."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.follow_up import FollowUp
from weald.data.frames import is_frame
from weald.data.targets import Target, check_counts, class_target, numeric_target
from weald.errors import InputError
from weald.estimators.sklearn_private import check_sample_weight

_FEW_CLASSES = 20  # with more, scikit-learn may warn that the target looks like a quantity


def is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def _is_plain_sparse(X: Any) -> bool:
    return is_sparse(X) and X.format in ("csr", "csc") and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "biuf"


def checked_features(estimator: Any, X: Any, may_hold_labels: bool) -> Any:
    """A frame, a two-dimensional array or a sparse matrix, with at least one row and one column."""
    if is_plain(X) or _is_plain_sparse(X) or (is_frame(X) and 0 not in X.shape):
        return X
    if may_hold_labels and isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    try:
        return check_array(
            X,
            accept_sparse=["csr", "csc"],
            dtype=None if may_hold_labels else [np.float64, np.float32],
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
    except ValueError as error:
        if "could not convert string" not in str(error):
            raise
        raise InputError(
            f"X: {error}; name such columns in categorical_features or text_features, or give weald itself a data frame"
        ) from None


def checked_target(estimator: Any, y: Any, n_rows: int, has_classes: bool, is_forest: bool) -> Target:
    if isinstance(y, FollowUp):  # which was checked as it was made
        if len(y) != n_rows:
            raise InputError(f"Found input variables with inconsistent numbers of samples: X has {n_rows}, y {len(y)}")
        return y
    if y is None:
        raise InputError(
            f"This {type(estimator).__name__} estimator requires y to be passed, but the target y is None."
        )
    if is_sparse(y):
        error_type = InputError if is_forest else TypeError  # as in scikit-learn
        raise error_type("sparse multilabel-indicator for y is not supported.")
    values = np.asarray(y)
    if values.ndim not in (1, 2) or values.size == 0 or values.dtype.kind == "c":
        check_array(values, ensure_2d=False, dtype=None, input_name="y")
    if getattr(estimator, "criterion", None) == "poisson":
        check_counts(numeric_target(values).values, is_forest)
    if len(values) != n_rows:
        raise InputError(f"Found input variables with inconsistent numbers of samples: X has {n_rows}, y {len(values)}")
    if is_forest and values.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Use ravel() to flatten it."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    if not has_classes:
        return numeric_target(values.reshape(n_rows, -1))
    target = class_target(values.reshape(n_rows, -1))
    for classes in target.classes:
        if classes.dtype.kind not in "biuU" and not all(isinstance(label, str) for label in classes):
            check_classification_targets(np.repeat(classes, 3))  # thrice, or it warns that all are distinct
    if len(target.classes[0]) > max(_FEW_CLASSES, n_rows / 2):
        check_classification_targets(values)
    return target


def checked_weights(sample_weight: Any, target: Target) -> Array | None:
    if sample_weight is None:
        return None
    weights = check_sample_weight(sample_weight, target.values, dtype=np.float64, ensure_non_negative=True)
    return np.ascontiguousarray(weights)
