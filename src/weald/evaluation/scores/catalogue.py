"""Every metric that weald reports: how it is named and printed, its range, and the loss that ranks models by it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from weald.arrays import Array
from weald.errors import InputError
from weald.evaluation.scores import losses, survival
from weald.evaluation.scores.losses import Loss
from weald.evaluation.target import TargetColumn
from weald.wording import listed


@dataclass(frozen=True)
class Metric:
    title: str
    phrase: str  # in a sentence, before "of 0.9"
    style: Literal["rate", "score", "amount", "count"]  # 91.2%, 0.912, in the target's unit, or 1,234
    loss: Callable[[TargetColumn, Array, Array], Loss] | None = None  # from the truth, scores and predictions
    short_title: str | None = None
    lowest: float = 0.0
    highest: float = 1.0

    @property
    def heading(self) -> str:
        """For a narrow column."""
        return self.short_title or self.title


METRICS = {
    "accuracy": Metric("Accuracy", "an accuracy", "rate", losses.mistakes),
    "balanced_accuracy": Metric("Mean recall", "a mean recall", "rate", losses.mistakes_by_class),
    "macro_f1": Metric("Mean F1", "a mean F1", "rate"),
    "precision": Metric("Precision", "a precision", "rate"),
    "recall": Metric("Recall", "a recall", "rate", losses.misses),
    "f1": Metric("F1", "an F1", "rate", losses.f1_shortfall),
    "false_positives": Metric("False positives", "a count", "count", short_title="FP", highest=math.inf),
    "false_negatives": Metric("False negatives", "a count", "count", short_title="FN", highest=math.inf),
    "false_positive_rate": Metric("False-positive rate", "a false-positive rate", "rate", short_title="FP rate"),
    "auc": Metric("AUC", "an AUC", "score", losses.misranked_pairs),
    "brier": Metric("Brier score", "a Brier score", "score", losses.brier_score, short_title="Brier", highest=2.0),
    "r2": Metric("R²", "an R²", "score", losses.squared_error, lowest=-math.inf),
    "rmse": Metric("RMSE", "an RMSE", "amount", losses.squared_error, highest=math.inf),
    "mae": Metric("MAE", "a mean absolute error", "amount", losses.absolute_error, highest=math.inf),
    "concordance": Metric("Concordance", "a concordance", "score", survival.misordered_pairs),
    "integrated_brier": Metric("Integrated Brier", "an integrated Brier score", "score", survival.integrated_brier),
    "horizon_brier": Metric("Brier at horizon", "a Brier score at the horizon", "score"),
    "coverage": Metric("Coverage", "a coverage", "rate"),
}


def loss_of(metric: str, truth: TargetColumn, scores: Array, predicted: Array) -> Loss:
    loss = METRICS[metric].loss
    assert loss is not None
    return loss(truth, scores, predicted)


def choose_metric(target: TargetColumn, asked: str | None, has_budget: bool) -> str:
    """The metric that was asked for, if it fits the target; or else the usual one."""
    if has_budget:
        if asked not in (None, "recall"):
            raise InputError("under --max-fpr, models are ranked by recall; leave out --metric")
        return "recall"
    fitting = target.task.ranking_metrics(len(target.classes))
    if asked is not None and asked not in fitting:
        choices = listed(fitting, len(fitting))
        raise InputError(f"for the target {target.name!r}, --metric is one of {choices}, not {asked!r}")
    return asked or fitting[0]
