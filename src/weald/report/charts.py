"""The geometry of the page's charts. Positions are percentages, so that a chart fits any width while its
labels, which are ordinary text, keep their size."""

from collections.abc import Callable
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.summaries import bin_column
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.target import TargetColumn
from weald.report.failures import observed_and_expected
from weald.report.phrases import asked_percent, distinct_numbers, number, percent

MOST_DOTS = 1_500
COLOURS = 8  # the last is grey, shared by all the rarer classes
_SUFFIXES = (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")
_OVERHANG = 0.02  # of a step; a value so little beyond a tick gets no further one
_LEAST_REACH = 0.25  # that an interval is drawn to, beyond the estimates; by judgement


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]  # position and label

    def at(self, value: Any) -> Any:
        return np.round(100 * np.clip((value - self.low) / (self.high - self.low), 0, 1), 2)


def tick_text(value: float) -> str:
    """Short, as in 2.5M, so that neighbours do not touch. A tick is a round number, so no digit is lost."""
    size, suffix = next(((size, s) for size, s in _SUFFIXES if abs(value) >= max(size, 10_000)), (1, ""))
    return number(value / size, 10) + suffix if 1e-4 <= abs(value) < 1e15 else f"{value:z.10g}"


def linear_axis(low: float, high: float, label: Callable[[float], str] = tick_text, steps: int = 5) -> Axis:
    """An axis that covers the values and ends on round numbers."""
    rough = (high - low or abs(high) or 1) / steps
    round_steps = 10.0 ** floor(log10(rough)) * np.array([1, 2, 5, 10])
    step = next(size for size in round_steps if size >= rough * 0.999)  # less a little, for rounding
    first = floor(low / step + _OVERHANG)
    last = max(ceil(high / step - _OVERHANG), first + 1)
    marks = step * np.arange(first, last + 1)
    axis = Axis(marks[0], marks[-1], [])
    return axis._replace(ticks=[(axis.at(mark), label(float(f"{mark:.12g}"))) for mark in marks])


def interval_axis(estimates: list[Estimate], label: Callable[[float], str]) -> Axis:
    """Intervals too wide to draw are cut at the axis' ends."""
    values = np.array(estimates)
    low = values[:, 0].min()
    high = values[:, 0].max()
    reach = max(high - low, _LEAST_REACH)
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


def residual_charts(result: Result) -> dict[str, dict[str, Any]]:
    """Each model's errors against its predictions, on shared axes."""
    truth = result.truth.values
    rows = np.random.default_rng(0).permutation(len(truth))[:MOST_DOTS]
    said = {name: result.held_out[name].predicted[rows] for name in result.models}
    both = np.array(list(said.values()))
    reach = float(np.abs(truth[rows] - both).max())
    x = linear_axis(both.min(), both.max(), steps=3)
    y = linear_axis(-reach, reach, steps=6)
    dots = {name: zip(x.at(values), 100 - y.at(truth[rows] - values), strict=True) for name, values in said.items()}
    return {
        name: {"x": x, "y": y, "path": "".join(f"M{a:.1f} {b:.1f}h0" for a, b in places)}
        for name, places in dots.items()
    }


def calibration_charts(result: Result) -> dict[str, dict[str, Any]]:
    """Observed against expected shares, on one axis that rare positives do not leave empty."""
    found = result.diagnosis.calibrations
    reach = max((max(one.expected, one.observed.high) for each in found.values() for one in each.bins), default=1)
    axis = linear_axis(0, reach, asked_percent)
    charts = {}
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
    target = result.experiment.target
    of_row, spans = bin_column(result.experiment.table[name])
    ends = distinct_numbers(end for span in spans for end in span) | {None: "(all others)"}
    labels = {index: " to ".join(dict.fromkeys(ends[end] for end in span)) for index, span in enumerate(spans)}
    if (of_row < 0).any():
        labels[-1] = "(missing)"
    groups = [target.values[of_row == index] for index in labels]
    if target.task.is_quantity:
        quartiles = [Estimate(*np.quantile(values, [0.5, 0.25, 0.75])) for values in groups]
        bars = [{"range": middle, "note": number(middle.value, 3)} for middle in quartiles]
        axis = linear_axis(np.min(quartiles), np.max(quartiles), steps=3)
        return {"axis": axis, "bars": list(zip(labels.values(), bars, strict=True))}
    colours = colour_numbers(target)
    axis = linear_axis(0, max(3, *map(len, groups)), steps=3)
    stacks = [
        {
            "parts": stacked(np.bincount(values, minlength=len(colours)), colours),
            "width": axis.at(len(values)),
            "note": f"{len(values):,}" if target.positive is None else percent(np.mean(values == target.positive), 0),
        }
        for values in groups
    ]
    return {"axis": axis, "bars": list(zip(labels.values(), stacks, strict=True))}
