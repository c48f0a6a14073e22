"""What a report says and draws that is peculiar to the time to an event."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.follow_up import FollowUp
from weald.evaluation.baseline.result import Result
from weald.evaluation.scores.survival import HorizonCalibration, RiskGroup, probabilities_at_horizon
from weald.evaluation.target import TargetColumn, Timing
from weald.learners import FOREST
from weald.model.hazard import time_text
from weald.report.charts import Axis, linear_axis, tick_text
from weald.report.leaves import Line
from weald.report.phrases import asked_percent, code, interval, number, percent
from weald.wording import counted

_STEPS = 400  # of a curve, across the whole axis
_GROUP_NAMES = {4: ["lowest", "low", "high", "highest"], 3: ["lowest", "middle", "highest"], 2: ["lower", "higher"]}
_COLOURS_BY_RISK = (0, 2, 1, 5)  # blue, green, orange, brown
_LEAF_COLOURS = (0, 1, 2, 3, 5, 4, 7)


def target_text(target: TargetColumn) -> str:
    timing = target.timed
    events = counted(int(timing.follow_up.event.sum()), "event")
    entry = f", entry {code(timing.entry)}" if timing.entry else ""
    return (
        f"time until {code(target.name)} is {code(timing.event_label)} ({events}); "
        f"duration {code(timing.duration)}{entry}, horizon {number(timing.horizon)}"
    )


def calibration_text(timing: Timing, calibration: HorizonCalibration, who: str) -> str:
    _, expected, observed = calibration.overall
    if expected is None or observed is None:
        return ""
    rows = "the rows that had entered" if timing.entry else "the rows"
    bounds = interval("coverage", observed)
    return (
        f"By time {number(timing.horizon)}, the {who} expects the event in {percent(expected)} of "
        f"{rows}; allowing for censoring, {percent(observed.value)}{bounds and f' ({bounds})'} had it."
    )


def risk_group_rows(calibration: HorizonCalibration) -> Iterator[list[str]]:
    """For each group: its name, its rows, the expected and the observed share, and that one's interval."""
    for name, group in zip(_names(calibration), calibration.groups, strict=True):
        observed = group.observed
        shares = [percent(group.expected), percent(observed and observed.value)]
        yield [name, f"{len(group.rows):,}", *shares, interval("coverage", observed, compact=True)]


def _names(calibration: HorizonCalibration) -> list[str]:
    return _GROUP_NAMES.get(len(calibration.groups), ["all"])


def timing_record(timing: Timing) -> dict[str, Any]:
    return {
        "duration": timing.duration,
        "entry": timing.entry,
        "event": timing.event_label,
        "events": int(timing.follow_up.event.sum()),
        "horizon": timing.horizon,
        "integrated_over": timing.scored_times.tolist(),
    }


def horizon_record(calibration: HorizonCalibration) -> dict[str, Any]:
    def record(group: RiskGroup) -> dict[str, Any]:
        observed = group.observed
        return {
            "rows": len(group.rows),
            "expected": group.expected,
            "observed": observed and observed.value,
            "interval": observed and [observed.low, observed.high],
        }

    return record(calibration.overall) | {"bins": [record(group) for group in calibration.groups]}


def prediction_columns(result: Result) -> dict[str, Array]:
    """Of predictions.csv: the follow-up, and each model's risk and probability of the event by the horizon."""
    timing = result.truth.timed
    columns = {"event": result.truth.values, "duration": timing.follow_up.time}
    for name, scored in result.held_out.items():
        columns[name] = scored.predicted
        columns[f"{name}_p_event_by_{time_text(timing.horizon)}"] = probabilities_at_horizon(scored.scores)
    return columns


def curve_charts(result: Result, lines: list[Line]) -> dict[str, Any]:
    """Kaplan-Meier curves of the forest's risk groups, and of the rows in each of the tree's leaves."""
    timing = result.truth.timed
    calibration = result.diagnosis.horizon_calibrations[FOREST.name]
    by_risk = dict(zip(_names(calibration), (group.rows for group in calibration.groups), strict=True))
    leaves = [line.leaf.reached for line in lines if line.leaf and line.leaf.reached is not None]
    by_leaf = {f"leaf {place}": np.flatnonzero(own) for place, own in enumerate(leaves, 1)}
    return {
        "forest": _chart(timing, by_risk, _COLOURS_BY_RISK),
        "tree": _chart(timing, by_leaf, _LEAF_COLOURS),
        "risk_groups": list(risk_group_rows(calibration)),
        "calibration": calibration_text(timing, calibration, "forest"),
    }


def _chart(timing: Timing, parts: dict[str, Array], colours: tuple[int, ...]) -> dict[str, Any]:
    follow_up = timing.follow_up
    x = linear_axis(max(follow_up.entry.min(), 0), follow_up.longest, _time_tick, steps=8)
    y = linear_axis(0, 1, asked_percent)
    ticks = np.linspace(x.low, x.high, len(x.ticks))
    curves = []
    for (name, rows), colour in zip(parts.items(), colours, strict=False):
        own = follow_up.take(rows)
        at_risk = zip((place for place, _ in x.ticks), own.count_at_risk(ticks).tolist(), strict=True)
        curves.append({"name": name, "colour": colour, "path": _path(own, x, y), "at_risk": list(at_risk)})
    return {"x": x, "y": y, "curves": curves, "horizon": x.at(timing.horizon)}


def _time_tick(time: float) -> str:
    """With no comma, which 2000 would lack anyway for being a year."""
    return tick_text(time).replace(",", "")


def _path(follow_up: FollowUp, x: Axis, y: Axis) -> str:
    """Steps down to the last time that any of these rows was followed."""
    if not len(follow_up):
        return ""
    times = np.unique(follow_up.time[follow_up.event])
    places = np.floor((times - x.low) / (x.high - x.low) * _STEPS)
    times = times[np.diff(places, append=np.inf) > 0]  # the last of those that would be drawn in one place
    heights = 100 - y.at(follow_up.kaplan_meier(times))
    steps = "".join(f"H{across:g}V{height:.2f}" for across, height in zip(x.at(times), heights, strict=True))
    return f"M0 0{steps}H{x.at(follow_up.longest):g}"
