"""What turns a survival model's raw scores into curves.

The follow-up is cut into periods, and a row's raw scores are its log hazard ratios, one for each period:

    cumulative hazard at t = the sum over periods of exp(raw score) * the baseline hazard of that period up to t
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError

_PLANNED_END = 0.1  # a time that this share of the rows has, such as 365 days, is round enough


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    times: Array  # ascending; the last is the longest follow-up in training
    cumulative: Array  # the hazard up to each time, of a row whose raw scores are 0
    period_ends: Array  # times; the last period has no end
    horizons: tuple[float, ...]  # by which predictions and exports give the probability of the event
    # How the training table wrote the follow-up, if that is known.
    duration: str | None = None
    entry: str | None = None
    event_label: str = "1"
    censored_label: str | None = None

    @property
    def longest(self) -> float:
        return float(self.times[-1])

    def with_horizons(self, horizons: float | Iterable[float]) -> "BaselineHazard":
        asked = [float(horizon) for horizon in np.atleast_1d(np.asarray(horizons))]
        for horizon in asked:
            check_horizon(horizon, self.longest, "in training")
        return replace(self, horizons=tuple(asked)) if asked else self

    def by_period(self, times: Any) -> Array:
        """Periods by times: the baseline hazard of each period up to each time."""
        totals = np.append(0.0, self.cumulative)
        at_ends = totals[self.times.searchsorted(self.period_ends, "right")]
        firsts = np.append(0.0, at_ends)[:, None]
        lasts = np.append(at_ends, np.inf)[:, None]
        return np.asarray(totals[self.times.searchsorted(times, "right")].clip(firsts, lasts) - firsts)

    def cumulative_hazards(self, raw: Array, times: Any) -> Array:
        """Rows by times."""
        return np.asarray(np.einsum("np,pt->nt", np.exp(raw), self.by_period(times)))

    def survival_after_entry(self, raw: Array, times: Array, entries: Array) -> Array:
        """Rows by times: the probability of no event up to the time, given none up to the row's own entry."""
        before_entry = (np.exp(raw) * self.by_period(entries).T).sum(axis=1, keepdims=True)
        return np.asarray(np.exp(-np.maximum(self.cumulative_hazards(raw, times) - before_entry, 0)))

    def event_probabilities(self, raw: Array) -> Array:
        """Rows by horizons."""
        return np.asarray(1 - np.exp(-self.cumulative_hazards(raw, self.horizons)))

    @property
    def probability_names(self) -> list[str]:
        return [f"p_event_by_{time_text(horizon)}" for horizon in self.horizons]

    def to_json(self) -> dict[str, Any]:
        record = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in record.items()}

    @classmethod
    def from_json(cls, record: Any) -> "BaselineHazard":
        """Raise a ValueError unless the record is sound."""
        times, cumulative, ends, horizons = (
            np.array(record[name], np.float64) for name in ("times", "cumulative", "period_ends", "horizons")
        )
        names = [record[name] for name in ("duration", "entry", "event_label", "censored_label")]
        are_lists = all(one.ndim == 1 and np.isfinite(one).all() for one in (times, cumulative, ends, horizons))
        is_sound = (
            are_lists
            and len(times) == len(cumulative) > 0
            and all((np.diff(one, prepend=0) >= 0).all() for one in (times, cumulative, ends))
            and 0 <= horizons.min() <= horizons.max() <= times[-1]
            and all(isinstance(name, str | None) for name in names)
        )
        if not is_sound:
            raise ValueError("its baseline hazard is malformed")
        return cls(times, cumulative, ends, tuple(horizons.tolist()), *names)


def risks_of(raw: Array) -> Array:
    """The mean of the periods' log hazard ratios, which are the last axis. They are added in order, as in exports."""
    return np.asarray(raw.cumsum(axis=-1)[..., -1] / raw.shape[-1])


def check_horizon(horizon: float, longest: float, whose: str) -> None:
    if not horizon > 0:
        raise InputError(f"a horizon is a time above 0, in the unit of the duration; not {time_text(horizon)}")
    if horizon > longest:
        raise InputError(
            f"the horizon {time_text(horizon)} is beyond the longest follow-up {whose}, {time_text(longest)}; "
            "choose an earlier one, in the unit of the duration"
        )


def usual_horizon(times: Array) -> float:
    """The median of the times above 0, rounded down to two digits: half of the rows are followed so long."""
    median = float(np.median(times[times > 0]))
    if np.mean(times == median) >= _PLANNED_END:
        return median
    step = 10.0 ** (np.floor(np.log10(median)) - 1)
    return min(median, float(f"{np.floor(median / step) * step:.2g}"))


def time_text(time: float) -> str:
    return f"{time:.15g}"
