"""The geometry of the page's charts. Positions are percentages, so that a chart fits any width while its
labels, which are ordinary text, keep their size."""

from collections.abc import Callable
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.run import Result
from weald.evaluation.baseline.selection import Selected
from weald.evaluation.baseline.summaries import bin_column
from weald.evaluation.scores.intervals import Estimate, wilson
from weald.evaluation.scores.thresholds import curve
from weald.evaluation.target import TargetColumn
from weald.report.failures import observed_and_expected
from weald.report.phrases import asked_percent, number, percent

MOST_POINTS = 200
MOST_DOTS = 1_500
COLOURS = 8  # the last is grey, shared by all the rarer classes


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]  # position and label

    def at(self, value: Any) -> Any:
        return np.round(100 * np.clip((value - self.low) / (self.high - self.low), 0, 1), 2)


def linear_axis(low: float, high: float, label: Callable[[float], str] = number, steps: int = 5) -> Axis:
    """An axis that covers the values and ends on round numbers."""
    rough = (high - low or abs(high) or 1) / steps
    step = next(s for s in 10.0 ** floor(log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough * 0.999)
    first = floor(low / step + 0.02)
    marks = step * np.arange(first, max(ceil(high / step - 0.02), first + 1) + 1)
    axis = Axis(marks[0], marks[-1], [])
    return axis._replace(ticks=[(axis.at(mark), label(float(f"{mark:.12g}"))) for mark in marks])


def interval_axis(estimates: list[Estimate], label: Callable[[float], str]) -> Axis:
    """Intervals too wide to draw are cut at the axis' ends."""
    values = np.array(estimates)
    low, high = values[:, 0].min(), values[:, 0].max()
    reach = max(high - low, 0.25)
    return linear_axis(max(values.min(), low - reach), min(values.max(), high + reach), label)


def colour_numbers(target: TargetColumn) -> list[int]:
    """Blue for the negative or commonest class, orange for the positive or the next."""
    if target.positive is not None:
        return [int(index == target.positive) for index in range(2)]
    order = np.argsort(-np.bincount(target.values, minlength=len(target.names)), kind="stable")
    return [min(int(rank), COLOURS - 1) for rank in order.argsort()]


def stacked(counts: Array, colours: list[int]) -> list[tuple[int, float]]:
    """Each colour's share of a bar."""
    totals = np.bincount(colours, weights=counts)
    return [(colour, round(100 * n / totals.sum(), 2)) for colour, n in enumerate(totals) if n]


def operating_chart(result: Result) -> dict[str, Any] | None:
    """Recall against a log false-positive rate, from training-fold scores alone."""
    positive = result.truth.positive
    models = {name: result.final[name] for name in reversed(result.models)}
    truths = [selected.out_of_fold.truth for selected in models.values() if selected.out_of_fold]
    if positive is None or any(np.ptp(truth) == 0 for truth in truths):
        return None
    decades = int(np.clip(ceil(log10(max(np.sum(truth != positive) for truth in truths))), 2, 5))
    axis = Axis(-decades, 0, [])
    axis = axis._replace(ticks=[(axis.at(-k), asked_percent(10.0**-k)) for k in range(decades + 1)])
    budget = result.options.max_fpr
    return {
        "x": axis,
        "y": linear_axis(0, 1, asked_percent),
        "budget": budget and axis.at(log10(budget)),
        "curves": {name: _operating_curve(selected, positive, axis) for name, selected in models.items()},
    }


def _operating_curve(selected: Selected, positive: int, axis: Axis) -> dict[str, Any]:
    assert selected.out_of_fold is not None
    is_positive = selected.out_of_fold.truth == positive
    thresholds, caught, alarms = curve(is_positive, selected.out_of_fold.scores[:, positive])
    recall, rate = caught / caught[-1], alarms / alarms[-1]
    x, y = axis.at(np.log10(np.maximum(rate, 1e-12))), np.round(100 * recall, 2)
    in_use = 0.5 if selected.threshold is None else selected.threshold
    current = int(np.sum(thresholds > in_use))
    thresholds[current] = in_use
    spaced = np.searchsorted(x + y, np.linspace(0, 200, MOST_POINTS))
    kept = np.unique(np.append(spaced, [current, len(x) - 1]).clip(max=len(x) - 1))
    negatives = len(np.unique(selected.out_of_fold.groups[~is_positive]))
    points = [
        {
            "threshold": float(f"{thresholds[i]:.3g}") if thresholds[i] >= 0 else None,
            "recall": round(recall[i], 6),
            "rate": round(rate[i], 8),
            "worst": round(wilson(rate[i], negatives).high, 8),
            "x": x[i],
            "y": y[i],
        }
        for i in kept
    ]
    steps = "".join(f"H{x[i]:g}V{100 - y[i]:.2f}" for i in kept)
    return {"path": f"M0 100{steps}", "points": points, "start": int(np.searchsorted(kept, current))}


def residual_charts(result: Result) -> dict[str, dict[str, Any]]:
    """Each model's errors against its predictions, on shared axes."""
    truth = result.truth.values
    rows = np.random.default_rng(0).permutation(len(truth))[:MOST_DOTS]
    said = {name: result.held_out[name].predicted[rows] for name in result.models}
    both = np.array(list(said.values()))
    reach = float(np.abs(truth[rows] - both).max())
    x, y = linear_axis(both.min(), both.max(), steps=4), linear_axis(-reach, reach, steps=6)
    dots = {name: zip(x.at(values), 100 - y.at(truth[rows] - values), strict=True) for name, values in said.items()}
    return {
        name: {"x": x, "y": y, "path": "".join(f"M{a:.1f} {b:.1f}h0" for a, b in places)}
        for name, places in dots.items()
    }


def calibration_charts(result: Result) -> dict[str, dict[str, Any]]:
    """Observed against expected shares, on one axis that rare positives do not leave empty."""
    found = result.diagnosis.calibrations
    reach = max((max(one.expected, one.observed.high) for each in found.values() for one in each.bins), default=1)
    axis, charts = linear_axis(0, reach, asked_percent), {}
    for name, calibration in found.items():
        places = [(axis.at(one.expected), *(100 - axis.at(np.array(one.observed)))) for one in calibration.bins]
        charts[name] = {
            "axis": axis,
            "dots": "".join(f"M{x:.1f} {y:.1f}h0" for x, y, _, _ in places),
            "ranges": "".join(f"M{x:.1f} {low:.1f}V{high:.1f}" for x, _, low, high in places),
            "totals": observed_and_expected(calibration, result.truth.positive is not None),
        }
    return charts


def histogram(result: Result, name: str) -> dict[str, Any]:
    """For each range of a column: its rows by class, or the quartiles of a numeric target."""
    target = result.design.target
    of_row, spans = bin_column(result.design.table[name])
    labels = dict(enumerate(map(_span, spans))) | ({-1: "(blank)"} if (of_row < 0).any() else {})
    groups = [target.values[of_row == index] for index in labels]
    if target.task == "regression":
        quartiles = [Estimate(*np.quantile(values, [0.5, 0.25, 0.75])) for values in groups]
        bars = [{"range": middle, "note": number(middle.value, 3)} for middle in quartiles]
        axis = linear_axis(*np.quantile(np.array(quartiles), [0, 1]))
        return {"axis": axis, "bars": list(zip(labels.values(), bars, strict=True))}
    colours, largest = colour_numbers(target), max(map(len, groups))
    stacks = [
        {
            "parts": stacked(np.bincount(values, minlength=len(colours)), colours),
            "width": round(100 * len(values) / largest, 2),
            "note": f"{len(values):,}" if target.positive is None else percent(np.mean(values == target.positive), 0),
        }
        for values in groups
    ]
    return {"axis": None, "bars": list(zip(labels.values(), stacks, strict=True))}


def _span(span: tuple[Any, Any]) -> str:
    low, high = span
    if low is None:
        return "(all others)"
    return number(low) if low == high else f"{number(low)} to {number(high)}"
