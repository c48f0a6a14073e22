"""The target of a survival model: for each row, how long it was followed and whether that ended in the event."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from weald.arrays import Array
from weald.data.frames import is_frame, to_polars
from weald.data.targets import Target
from weald.data.tasks import SURVIVAL, Task
from weald.errors import InputError
from weald.wording import counted, listing

FROM_THE_START = -1.0  # the entry of a row that is at risk at every time, 0 included
_NEARLY_NONE = 1e-12
_MOST_LISTED = 6  # values of an event column, in a message
_MOST_OUTCOMES = 20  # a column of more values is no list of causes


@dataclass(frozen=True)
class FollowUp(Target):
    """`values` has three columns: 1 for an event and 0 for censoring, the time, and the entry.

    A row is at risk after its entry, up to and including its time. One that is censored at the time of another's
    event outlived that event.
    """

    @property
    def task(self) -> Task:
        return SURVIVAL

    @property
    def n_outputs(self) -> int:
        return 1

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def event(self) -> Array:
        return np.asarray(self.values[:, 0] > 0)

    @property
    def time(self) -> Array:
        return self.values[:, 1]

    @property
    def entry(self) -> Array:
        return self.values[:, 2]

    @property
    def has_late_entries(self) -> bool:
        return bool((self.entry > FROM_THE_START).any())

    @property
    def longest(self) -> float:
        return float(self.time.max())

    def take(self, rows: Array) -> "FollowUp":
        return replace(self, values=self.values[rows])

    def as_numbers(self, rows: Array | slice = slice(None)) -> Array:
        """One column of martingale residuals: each row's event, less the hazard that it was exposed to."""
        risk_sets = RiskSets(self)
        exposure = risk_sets.exposure(risk_sets.hazard_steps(np.ones(len(self)), 1.0))
        return np.asarray((self.event - exposure)[rows, None])

    def count_at_risk(self, times: Array) -> Array:
        entered = np.sort(self.entry).searchsorted(times, "left")
        gone = np.sort(self.time).searchsorted(times, "left")
        return np.asarray(entered - gone)

    def kaplan_meier(self, times: Array) -> Array:
        """The share of rows that is free of the event after each time."""
        event_times, n_events = np.unique(self.time[self.event], return_counts=True)
        survival = np.append(1.0, _product_limit(n_events, self.count_at_risk(event_times)))
        return np.asarray(survival[event_times.searchsorted(times, "right")])

    def still_followed(self, times: Array, side: Literal["left", "right"] = "left") -> Array:
        """Kaplan-Meier for censoring: the probability of none before each time or, with `side` "right", up to it."""
        censored_times, n_censored = np.unique(self.time[~self.event], return_counts=True)
        event_times = np.sort(self.time[self.event])
        n_events = event_times.searchsorted(censored_times, "right") - event_times.searchsorted(censored_times)
        probabilities = np.append(1.0, _product_limit(n_censored, self.count_at_risk(censored_times) - n_events))
        return np.asarray(probabilities[censored_times.searchsorted(times, side)])


def _product_limit(n_leaving: Array, n_at_risk: Array) -> Array:
    """It never quite reaches 0, so that its ratios still hold for rows that enter after all others have left."""
    return np.cumprod(np.maximum(1 - n_leaving / n_at_risk, _NEARLY_NONE)).clip(min=np.finfo(float).tiny)


class RiskSets:
    """Who is at risk at each event time. Step k is the kth of those times, and step 0 is before the first.

    A row is exposed to half of the step of its own event, which keeps the estimates right where many times tie.
    """

    def __init__(self, follow_up: FollowUp) -> None:
        self.event = follow_up.event
        self.times = np.unique(follow_up.time[self.event])
        self.n_steps = len(self.times) + 1
        self.last_step = self.times.searchsorted(follow_up.time, "right")
        self._step_of_entry = None
        if follow_up.has_late_entries:
            self._step_of_entry = self.times.searchsorted(follow_up.entry, "right")

    def hazard_steps(self, hazard_ratios: Array, weights: Array | float) -> Array:
        """Breslow's estimate of the baseline hazard at each step."""
        risks = hazard_ratios * weights
        leaving = np.bincount(self.last_step, risks, self.n_steps)
        if self._step_of_entry is not None:
            leaving -= np.bincount(self._step_of_entry, risks, self.n_steps)
        failing = np.bincount(self.last_step, risks * self.event, self.n_steps)
        at_risk = np.maximum(leaving[::-1].cumsum()[::-1], failing) - failing / 2
        n_events = np.bincount(self.last_step, self.event * weights, self.n_steps)
        return np.asarray(n_events / np.where(failing > 0, at_risk, 1))

    def exposure(self, steps: Array) -> Array:
        """How much of this hazard each row met while it was at risk."""
        totals = steps.cumsum()
        met = totals[self.last_step] - self.event * steps[self.last_step] / 2
        return np.asarray(met if self._step_of_entry is None else met - totals[self._step_of_entry])


def follow_up_of(
    event: Array,
    time: Array,
    entry: Array | None = None,
    time_name: str = "the time",
    entry_name: str = "entry",
    row_names: Callable[[int], str] | None = None,
) -> FollowUp:
    """Check times, and join them to a mask of the events. Durations count in days.

    `row_names` words a row's place for a message.
    """

    def refuse(is_wrong: Array, fault: str, advice: str) -> None:
        if is_wrong.any():
            first = int(is_wrong.argmax())
            where = row_names(first) if row_names else f"row {first}"
            raise InputError(f"{fault} in {counted(int(is_wrong.sum()), 'row')}, first in {where}; {advice}")

    def checked(times: Array, name: str) -> Array:
        if times.dtype.kind == "m":
            times = times / np.timedelta64(1, "D")
        if times.dtype.kind == "M":
            raise InputError(f"{name} holds dates, but must be a length of time; subtract each row's date of start")
        if times.dtype.kind not in "iuf":
            raise InputError(f"{name} must be a number, such as the days since each row's start")
        if times.shape != event.shape:
            raise InputError(f"{name} must have one number for each of the {len(event):,} rows")
        refuse(np.isnan(times), f"{name} is missing", "fill it in, or leave such rows out")
        refuse(np.isinf(times), f"{name} is infinite", "give the time at which the row was last seen")
        refuse(times < 0, f"{name} is negative", "times count from 0")
        return times.astype(np.float64)

    time = checked(time, time_name)
    entries = np.full(len(time), FROM_THE_START)
    if entry is not None:
        entry = checked(entry, entry_name)
        refuse(entry > time, f"{entry_name} is after {time_name}", "both must count from the same start")
        # A row that leaves as it enters is at risk for that instant.
        entries = np.where(entry > 0, np.minimum(entry, np.nextafter(time, 0)), FROM_THE_START)
    return FollowUp(np.asfortranarray(np.column_stack([event, time, entries])))


def follow_up_from(y: Any, entry: Any = None) -> FollowUp:
    """Read scikit-survival's `y`: a structured array or a frame, of the event and then the time."""
    columns = []
    if is_frame(y):
        columns = [column.to_numpy() for column in to_polars(y)]
    elif isinstance(y, np.ndarray) and y.dtype.names:
        columns = [y[name] for name in y.dtype.names]
    if len(columns) != 2:
        raise InputError("y must be a structured array or a frame of two columns: the event, and then the time")
    return follow_up_of(_event_mask(columns[0]), columns[1], None if entry is None else np.asarray(entry))


def _event_mask(column: Array) -> Array:
    if column.dtype.kind == "b":
        return column
    values = set(column.tolist())
    if any(value is None or value != value for value in values):
        raise InputError("the event, y's first column, is missing in some rows; fill it in, or leave them out")
    if len(values) > 2:
        raise InputError(too_many_outcomes("y's first column", sorted(values, key=str), "put the event first"))
    if not values <= {0, 1}:
        found = listing(sorted(values, key=str))
        raise InputError(f"the event, y's first column, must be True or 1, and False or 0 if censored; not {found}")
    return np.asarray(column == 1)


def too_many_outcomes(name: str, values: list[Any], if_times: str) -> str:
    """Word the refusal of an event column. `if_times` is the advice for one that may be the time instead."""
    fault = f"{name} has {len(values):,} values ({listing(values, _MOST_LISTED)})"
    advice = (
        "Competing risks are not modelled, and to count them as censoring would overstate the risk; "
        "make a column that says whether any of the events happened"
    )
    if len(values) > _MOST_OUTCOMES:
        advice = f"If those are the times, {if_times}"
    return f"{fault}, but a row either had the event or was censored. {advice}"
