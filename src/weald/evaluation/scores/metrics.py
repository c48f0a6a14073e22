"""Scores of predictions against the truth. A ratio with nothing under it is None, never 0."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from weald.arrays import Array
from weald.errors import InputError

Metrics = dict[str, Any]


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def binary_metrics(is_positive: Array, alerted: Array) -> Metrics:
    """The figures of a detector, from two boolean arrays."""
    caught = int(np.count_nonzero(is_positive & alerted))
    missed = int(np.count_nonzero(is_positive)) - caught
    false_alarms = int(np.count_nonzero(alerted)) - caught
    passed = len(alerted) - caught - missed - false_alarms
    return {
        "accuracy": ratio(caught + passed, len(alerted)),
        "precision": ratio(caught, caught + false_alarms),
        "recall": ratio(caught, caught + missed),
        "f1": ratio(2 * caught, 2 * caught + missed + false_alarms),
        "false_positives": false_alarms,
        "false_negatives": missed,
        "false_positive_rate": ratio(false_alarms, false_alarms + passed),
        "true_positives": caught,
        "true_negatives": passed,
    }


def class_metrics(truth: Array, predicted: Array, classes: Array, positive: int | None = None) -> Metrics:
    """Accuracy, confusion matrix (a row a true class) and per-class table, from indexes into `classes`.

    With a `positive` class, the figures of `binary_metrics` come too.
    """
    size = len(classes)
    confusion = np.bincount(truth.astype(np.intp) * size + predicted, minlength=size**2).reshape(size, size)
    right = confusion.diagonal()
    actual = confusion.sum(axis=1)
    said = confusion.sum(axis=0)
    per_class = {
        str(label): {
            "precision": ratio(right[i], said[i]),
            "recall": ratio(right[i], actual[i]),
            "f1": ratio(2 * right[i], actual[i] + said[i]),
            "rows": int(actual[i]),
        }
        for i, label in enumerate(classes)
    }
    present = [row for row in per_class.values() if row["rows"]]
    return {
        **({} if positive is None else binary_metrics(truth == positive, predicted == positive)),
        "accuracy": ratio(right.sum(), len(truth)),
        "balanced_accuracy": ratio(sum(row["recall"] or 0 for row in present), len(present)),
        "macro_f1": ratio(sum(row["f1"] or 0 for row in present), len(present)),
        "per_class": per_class,
        "confusion": confusion.tolist(),
    }


def regression_metrics(truth: Array, predicted: Array) -> Metrics:
    errors = predicted - truth
    unexplained = ratio(np.sum(errors**2), np.sum((truth - truth.mean()) ** 2) if np.ptp(truth) else 0)
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.mean(np.abs(errors))),
        "r2": None if unexplained is None else 1 - unexplained,
    }


def placements(is_positive: Array, scores: Array) -> Array:
    """For each row, the share of the other class that it is rightly ranked against; ties count half.

    The mean over either class is the area under the ROC curve.
    """
    levels = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(levels, weights=is_positive)
    negatives = np.bincount(levels, weights=~is_positive)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    return np.asarray(np.where(is_positive, negatives_below[levels], positives_above[levels]))


def security_metrics(y_true: ArrayLike, y_pred: ArrayLike, positive: object = 1) -> Metrics:
    """Score a malware detector's verdicts against the truth.

    Parameters
    ----------
    y_true : array-like
        The true labels.
    y_pred : array-like
        The predicted labels.
    positive : label, default=1
        The label that means malware. Every other label is benign.

    Returns
    -------
    dict
        `accuracy`, `malware_precision`, `malware_recall`, `malware_f1`, `false_positives`, `false_negatives` and
        `false_positive_rate`. An undefined ratio, such as the precision of a model that never alerts, is None.

    Examples
    --------
    >>> import weald
    >>> weald.security_metrics([1, 1, 0, 0], [1, 0, 0, 0])["malware_recall"]
    0.5
    """
    truth = _labels(y_true, "y_true")
    predicted = _labels(y_pred, "y_pred")
    if len(truth) != len(predicted):
        raise InputError(f"y_true has {len(truth)} labels but y_pred has {len(predicted)}")
    seen = set(truth.tolist()) | set(predicted.tolist())
    is_text = {isinstance(label, str) for label in [*seen, positive]}
    if len(is_text) > 1 or (len(seen) > 1 and positive not in seen):
        listed = ", ".join(sorted(map(repr, seen))[:10])
        raise InputError(
            f"positive={positive!r} does not match the labels {listed}; "
            "pass the label that means malware, and labels of one type in both arrays"
        )
    metrics = binary_metrics(truth == positive, predicted == positive)
    return {
        "accuracy": metrics["accuracy"],
        **{f"malware_{name}": metrics[name] for name in ("precision", "recall", "f1")},
        **{name: metrics[name] for name in ("false_positives", "false_negatives", "false_positive_rate")},
    }


def _labels(values: ArrayLike, name: str) -> Array:
    labels = np.asarray(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or not len(labels):
        raise InputError(f"{name} must be one label a row, but its shape is {labels.shape}")
    if any(label is None or (isinstance(label, float) and np.isnan(label)) for label in set(labels.tolist())):
        raise InputError(f"{name} has missing labels; leave those rows out of both arrays")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError(f"{name} must hold labels, not scores; compare the scores with a threshold first")
    return labels
