"""A forest's `oob_score_`, and the predictions that it rests on."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from weald.arrays import Array
from weald.model.model import Model
from weald.training.data import TrainingData


def out_of_bag_attributes(model: Model, data: TrainingData, scores: Array, metric: Any) -> dict[str, Any]:
    """Make a forest's out-of-bag attributes, by name. `metric` is a function, or True for the usual one."""
    is_scored = ~np.isnan(scores[:, 0])
    if not is_scored.all():
        message = f"Some inputs do not have OOB scores: every tree drew {np.sum(~is_scored)} of the rows."
        warnings.warn(f"{message} They are NaN, and left out of oob_score_.", stacklevel=4)
    if data.weights is not None:
        is_scored &= data.weights > 0
    if model.task.is_quantity:
        predicted = model.predictions_from_raw(scores)
        attributes = {"oob_prediction_": predicted}
        usual_metric = r2_score
    else:
        shares = model.probabilities(scores)
        shares = np.stack(shares, axis=2) if isinstance(shares, list) else shares
        attributes = {"oob_decision_function_": shares}
        usual_metric = accuracy_score
        predicted = shares.argmax(axis=1)
    metric = metric if callable(metric) else usual_metric
    truth = data.target.values.reshape(predicted.shape)
    return attributes | {"oob_score_": metric(truth[is_scored], predicted[is_scored]) if is_scored.any() else np.nan}
