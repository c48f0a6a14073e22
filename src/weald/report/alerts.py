"""What an alert is worth: each model's curve, and the figures that the card starts from. All are of held-out rows."""

from math import ceil, log10
from typing import Any

import numpy as np

from weald.evaluation.baseline.contenders import contender_named
from weald.evaluation.baseline.result import Result
from weald.evaluation.scores.intervals import Estimate, precision_at, wilson
from weald.evaluation.scores.thresholds import curve, shortest_between
from weald.learners import LEARNERS
from weald.report.charts import Axis, linear_axis
from weald.report.overview import title
from weald.report.phrases import asked_percent, interval, percent

MOST_POINTS = 150
_FEWEST_DECADES = 2  # on the axis of false-positive rates
_MOST_DECADES = 5


def operating_chart(result: Result) -> dict[str, Any] | None:
    """Recall against a log false-positive rate. Unless another is given, the base rate is the held-out rows' own."""
    truth = result.truth
    budget = result.options.max_fpr
    if truth.positive is None or np.ptp(truth.values) == 0:
        return None
    is_positive = truth.values == truth.positive
    one_in = max(np.sum(~is_positive), 1 / (budget or 1))  # the lowest rate to show
    decades = int(np.clip(ceil(log10(one_in)), _FEWEST_DECADES, _MOST_DECADES))
    axis = Axis(-decades, 0, [])
    axis = axis._replace(ticks=[(axis.at(-k), asked_percent(10.0**-k)) for k in range(decades + 1)])
    names = sorted(result.models, key=lambda name: name != result.answer)
    curves = {name: _curve(result, name, axis) for name in names}
    base_rate = result.options.base_rate or float(is_positive.mean())
    first = curves[names[0]]
    start = first["points"][first["start"]]
    precision = precision_at(base_rate, start["recall"], start["rate"])
    return {
        "x": axis,
        "y": linear_axis(0, 1, asked_percent),
        "budget": budget and axis.at(log10(budget)),
        "curves": curves,
        "base_rate": base_rate,
        "precision": percent(precision and precision.value),
        "range": interval("precision", precision) if result.options.base_rate else "",
    }


def _curve(result: Result, name: str, axis: Axis) -> dict[str, Any]:
    """One model's curve of recall against the false-positive rate.

    The point that it starts from is the comparison's own, so that the two agree to the digit.
    """
    scored = result.held_out[name]
    positive = result.truth.positive
    groups = result.evidence
    recall = scored.estimates["recall"]
    rate = scored.estimates["false_positive_rate"]
    assert recall and rate

    def point(rule: str, threshold: str | None, recall: Estimate, rate: Estimate) -> dict[str, Any]:
        place = {"x": axis.at(log10(max(rate.value, 1e-12))), "y": round(100 * recall.value, 2)}
        return {"rule": rule, "threshold": threshold, "recall": recall, "rate": rate, **place}

    own = point(own_rule(result, name), None, recall, rate)
    if not LEARNERS[name].has_scores:
        return {"title": title(name), "path": "", "points": [own], "start": 0}
    is_positive = result.truth.values == positive
    thresholds, caught, alarms = curve(is_positive, scored.scores[:, positive])
    recalls = caught / caught[-1]
    rates = alarms / alarms[-1]
    lengths = axis.at(np.log10(np.maximum(rates, 1e-12))) + 100 * recalls
    spaced = np.searchsorted(lengths, np.linspace(0, 200, MOST_POINTS))
    n_positives = len(np.unique(groups[is_positive]))
    n_negatives = len(np.unique(groups[~is_positive]))
    points = []
    for i in np.unique(np.append(spaced, len(rates) - 1).clip(max=len(rates) - 1)).tolist():
        stricter = thresholds[i - 1] if i else np.inf
        cut = repr(shortest_between(thresholds[i], stricter)) if thresholds[i] >= 0 else None
        ranges = _rounded(wilson(recalls[i], n_positives)), _rounded(wilson(rates[i], n_negatives))
        points.append(point(f"above {cut}" if cut else "on every row", cut, *ranges))
    path = "M0 100" + "".join(f"H{one['x']:g}V{100 - one['y']:.2f}" for one in points)
    start = len([one for one in points[:-1] if (one["x"], one["y"]) <= (own["x"], own["y"])])
    return {"title": title(name), "path": path, "points": [*points[:start], own, *points[start:]], "start": start}


def own_rule(result: Result, name: str) -> str:
    if not contender_named(name).has_scores:
        return "where any rule holds"
    if (threshold := result.final[name].threshold) is None:
        return "above 0.5"
    if result.experiment.split.is_cross_validation:
        return "above each fold's own threshold"
    return f"above {threshold:.15g}"


def _rounded(estimate: Estimate) -> Estimate:
    return Estimate(*(round(float(end), 9) for end in estimate))
