"""The terms that a report's first screen uses, each explained once."""

from weald.evaluation.baseline.result import Result
from weald.report.overview import compared_metrics
from weald.report.phrases import TITLES

_ALWAYS = {
    "Held out": "Kept from a model while it learned. A score on such rows estimates the score on new ones.",
    "Leak": "A column that gives the answer away here, but would not be known in time. It makes a score too good.",
    "95% interval": "The range in which the score on many new rows should lie, 95 times in 100.",
}
_METRICS = {
    "auc": "The probability that a positive row scores above a negative one: 0.5 is guessing, 1 is perfect.",
    "r2": "The share of the target's variance that a model explains: 0 is always guessing the mean, 1 is perfect.",
    "recall": "The share of the positive rows that a model finds.",
    "precision": "The share of a model's positive answers that are right.",
    "false_positive_rate": "The share of the negative rows that a model calls positive.",
    "f1": "The harmonic mean of precision and recall.",
    "balanced_accuracy": "The share of each class that a model gets right, averaged over the classes.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "concordance": "Of the pairs of rows whose order is known, the share in which the earlier event has the higher "
    "risk: 0.5 is guessing, 1 is perfect.",
    "integrated_brier": "The mean squared error of the probability of the event, over the follow-up. Lower is better.",
    "horizon_brier": "The same error at one time, the horizon.",
    "rmse": "The root of the mean squared error, in the target's unit.",
    "mae": "The mean absolute error, in the target's unit.",
}


def glossary(result: Result) -> dict[str, str]:
    """The metric that ranks the models is first."""
    metrics = dict.fromkeys([result.experiment.metric, *compared_metrics(result)])
    explained = [(TITLES[metric], _METRICS[metric]) for metric in metrics if metric in _METRICS]
    return dict([*explained[:1], *_ALWAYS.items(), *explained[1:]])
