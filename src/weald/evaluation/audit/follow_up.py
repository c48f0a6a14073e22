"""Columns that tell how long a row was followed: beside a duration they give it away, and beside a yes/no target they
show that it is really a time to an event."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import rankdata

from weald.arrays import Array
from weald.evaluation.audit.suspects import MIN_ROWS, Suspect
from weald.evaluation.columns import as_floats, is_moment, level_codes, some_rows
from weald.evaluation.scores.metrics import placements
from weald.evaluation.target import TargetColumn, Timing

# The limits are set by judgement.
_MOST_ROWS = 5_000
_ROWS_FOR_PAIRS = 200
_MOST_PAIRED = 300  # columns
_OFTEN_EQUAL = 0.2  # of the rows, beyond what chance makes equal
_IN_STEP = 0.95  # a correlation with the event times that no measurement reaches
_IS_DIFFERENCE = 0.99  # likewise, for the difference of two columns
_AGREES = 0.9
_FEWEST_TIMES = 8  # distinct ones

# These find the follow-up in 7 of the 12 tables of the `survival` benchmark.
_LEAST_AUC = 0.7  # events come earlier
_EARLY_EVENTS = 0.15  # times the censored rows' median, for the events' 5th percentile
_MOST_AT_ZERO = 0.1  # of the events
_MOST_AT_END = 0.05  # likewise
_LONGEST = 3.0  # times that median, for the 99th percentile of all


def find_time_giveaways(frame: pl.DataFrame, timing: Timing) -> Iterator[Suspect]:
    """Find the columns from which the duration can be read, and the events that go with a second duration."""
    rows = some_rows(frame.height, _MOST_ROWS)
    frame = frame[rows]
    follow_up = timing.follow_up.take(rows)
    event = follow_up.event
    name = repr(timing.duration)
    ordered = {one.name: as_floats(one) for one in frame if one.dtype.is_numeric() or one.dtype.is_temporal()}
    for column, values in ordered.items():
        is_equal = values == follow_up.time
        by_chance = np.mean(values == np.roll(follow_up.time, 1))
        if is_equal.sum() >= MIN_ROWS and is_equal.mean() >= _OFTEN_EQUAL + 2 * by_chance:
            yield Suspect(column, "leak", f"gives the time away: it equals {name} in {is_equal.mean():.0%} of the rows")
            yield from _events_of(frame, column, is_equal, name)
        elif abs(_rank_correlation(values[event], follow_up.time[event])) >= _IN_STEP:
            yield Suspect(column, "leak", f"gives the time away: it puts the events in nearly the order of {name}")
    events = np.flatnonzero(event)[:_ROWS_FOR_PAIRS]
    moments_first = sorted(ordered, key=lambda column: not is_moment(frame[column]))[:_MOST_PAIRED]
    ends = {column: _in_days(frame[column].gather(events)) for column in moments_first}
    for end, start in _ends_and_starts(ends, follow_up.time[events]):
        yield Suspect(end, "leak", f"gives the time away: its distance from {start!r} follows {name}")


def _in_days(column: pl.Series) -> Array:
    if is_moment(column):
        return np.asarray(as_floats(column.cast(pl.Datetime("ms"))) / 86_400_000)
    return as_floats(column)


def _rank_correlation(values: Array, times: Array) -> float:
    is_filled = ~np.isnan(values)
    if is_filled.sum() < max(MIN_ROWS, len(values) / 2):
        return 0.0
    return float(_correlations(rankdata(values[is_filled])[None], rankdata(times[is_filled]))[0])


def _correlations(lines: Array, times: Array) -> Array:
    """Of each line with the times, over the places where it is a number; 0 if they are few or it is constant."""
    is_filled = np.isfinite(lines)
    counts = is_filled.sum(axis=1, keepdims=True)

    def centred(values: Array) -> Array:
        values = np.where(is_filled, values, 0)
        values = values / np.maximum(np.abs(values).max(axis=1, keepdims=True), np.finfo(float).tiny)
        return np.asarray((values - values.sum(axis=1, keepdims=True) / np.maximum(counts, 1)) * is_filled)

    one = centred(lines)
    other = centred(times)
    spreads = np.sqrt((one**2).sum(axis=1) * (other**2).sum(axis=1))
    return np.where(counts[:, 0] >= MIN_ROWS, (one * other).sum(axis=1) / np.where(spreads > 0, spreads, np.inf), 0)


def _ends_and_starts(columns: dict[str, Array], times: Array) -> Iterator[tuple[str, str]]:
    """Pairs such as the dates of death and of diagnosis, or the ages at each, whose difference is the time."""
    if len(times) < MIN_ROWS or len(np.unique(times)) < _FEWEST_TIMES or not columns:
        return
    matrix = np.array(list(columns.values()))
    matrix[~np.isfinite(matrix)] = np.nan
    names = list(columns)
    stands_alone = np.abs(_correlations(matrix, times)) >= _IN_STEP
    for name, values in zip(names, matrix, strict=True):
        correlations = _correlations(values - matrix, times) * ~stands_alone
        if correlations.max() >= _IS_DIFFERENCE:
            yield name, names[correlations.argmax()]


def _events_of(frame: pl.DataFrame, other_time: str, is_equal: Array, duration: str) -> Iterator[Suspect]:
    """Find the yes/no columns that say where a second time, such as that to a relapse, ended before the duration."""
    if min(is_equal.sum(), (~is_equal).sum()) < MIN_ROWS:
        return
    for column in (column for column in frame if column.n_unique() == 2):
        codes = level_codes(column)
        is_first = codes == codes[0]
        if abs(is_equal[is_first].mean() - is_equal[~is_first].mean()) >= 2 * _AGREES - 1:
            evidence = f"is an outcome of the follow-up: it nearly always tells if {other_time!r} equals {duration}"
            yield Suspect(column.name, "leak", evidence)


def find_follow_ups(frame: pl.DataFrame, target: TargetColumn) -> list[Suspect]:
    """Find the columns that look like the follow-up time of a yes/no target, the likeliest first."""
    if target.positive is None:
        return []
    rows = some_rows(frame.height, _MOST_ROWS)
    event = target.values[rows] == target.positive
    numbers = {column.name: as_floats(column.gather(rows)) for column in frame if column.dtype.is_numeric()}
    found = {name: values for name, values in numbers.items() if _looks_like_follow_up(values, event)}
    longest = max((np.nanmean(values[~event]) for values in found.values()), default=1)

    def unlikeliness(name: str) -> tuple[float, float]:
        """The target's own time runs to the end where it has no event, and stops soonest where it has."""
        return -round(np.nanmean(found[name][~event]) / longest, 1), np.nanmean(found[name][event])

    answer = target.quoted(target.positive)
    evidence = f"looks like a follow-up time: it starts near 0, and is lower where the target is {answer}"
    return [Suspect(name, "doubt", evidence, is_follow_up=True) for name in sorted(found, key=unlikeliness)]


def _looks_like_follow_up(values: Array, event: Array) -> bool:
    event = event[np.isfinite(values)]
    values = values[np.isfinite(values)]
    if min(event.sum(), (~event).sum()) < MIN_ROWS or values.min() < 0:
        return False
    if values.max() <= 1 or np.mean(values[event] == values.max()) > _MOST_AT_END:  # a share, or a count with a cap
        return False
    usual = np.median(values[~event])
    return bool(
        np.quantile(values[event], 0.05) <= _EARLY_EVENTS * usual
        and np.mean(values[event] == 0) <= _MOST_AT_ZERO
        and np.quantile(values, 0.99) <= _LONGEST * usual
        and placements(event, -values)[event].mean() >= _LEAST_AUC
    )
