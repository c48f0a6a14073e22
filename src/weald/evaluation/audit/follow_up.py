"""Columns that tell how long a row was followed: beside a duration they give it away, and beside a yes/no target they
show that it is really a time to an event."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.audit.suspects import LOG_SIGNIFICANCE, MIN_ROWS, Suspect
from weald.evaluation.columns import as_floats, is_moment, level_codes, some_rows
from weald.evaluation.scores.metrics import placements
from weald.evaluation.target import TargetColumn, Timing
from weald.evaluation.timing import is_event_plain

# The limits are set by judgement.
_MOST_ROWS = 5_000
_ROWS_FOR_PAIRS = 200
_MOST_PAIRED = 300  # columns
_OFTEN_EQUAL = 0.2  # of the rows, beyond what chance makes equal
_IN_STEP = 0.95  # a correlation with the event times that no measurement reaches
_IS_DIFFERENCE = 0.99  # likewise, for the difference of two columns
_AGREES = 0.9
_FEWEST_TIMES = 8  # distinct ones
_FEW_EXCEPTIONS = 1 / 30  # of those that chance would give
_NAMES_A_DEATH = re.compile("(?i)death|dead|died|deceased")

# These find the follow-up in 8 of the 12 tables of the `survival` benchmark.
_LEAST_AUC = 0.7  # events come earlier
_EARLY_EVENTS = 0.15  # times the censored rows' median, for the events' 5th percentile
_MOST_AT_ZERO = 0.1  # of the events
_MOST_AT_END = 0.05  # likewise
_LONGEST = 3.0  # times that median, for the 99th percentile of all


def find_time_giveaways(frame: pl.DataFrame, timing: Timing) -> Iterator[Suspect]:
    """Find the columns from which the duration can be read, and those that tell what happened during it."""
    rows = some_rows(frame.height, _MOST_ROWS)
    frame = frame[rows]
    follow_up = timing.follow_up.take(rows)
    ordered = {one.name: _in_days(one) for one in frame if one.dtype.is_numeric() or one.dtype.is_temporal()}
    duration = repr(timing.duration)
    if follow_up.has_late_entries:
        entry = follow_up.entry.clip(min=0)
        observed = f"{duration} less {timing.entry!r}"
        yield from _giveaways(frame, ordered, follow_up.time - entry, follow_up.event, observed)
        # What goes with the entry, as the age at the start does, is known in time however well it tells the exit.
        ordered = {
            name: values
            for name, values in ordered.items()
            if abs(_rank_correlation(values, entry)) <= abs(_rank_correlation(values, follow_up.time))
        }
    yield from _giveaways(frame, ordered, follow_up.time, follow_up.event, duration)


def _giveaways(
    frame: pl.DataFrame, ordered: dict[str, Array], times: Array, event: Array, name: str
) -> Iterator[Suspect]:
    for column, values in ordered.items():
        is_equal = values == times
        by_chance = np.mean(values == np.roll(times, 1))
        if is_equal.sum() >= MIN_ROWS and is_equal.mean() >= _OFTEN_EQUAL + 2 * by_chance:
            yield Suspect(column, "leak", f"gives the time away: it equals {name} in {is_equal.mean():.0%} of the rows")
            yield from _outcomes(frame, is_equal, f"{column!r} equals {name}")
            yield from _events_of(frame, column, values)
        elif abs(_rank_correlation(values[event], times[event])) >= _IN_STEP:
            yield Suspect(column, "leak", f"gives the time away: it puts the events in nearly the order of {name}")
        elif _lies_within(values, times):
            evidence = f"looks like a time within the follow-up: it is hardly ever above {name}, though of like size"
            yield Suspect(column, "leak", evidence)
            yield from _outcomes(frame, np.isnan(values), f"{column!r} is missing")
    events = np.flatnonzero(event)[:_ROWS_FOR_PAIRS]
    moments_first = sorted(ordered, key=lambda column: not is_moment(frame[column]))[:_MOST_PAIRED]
    for end, start in _ends_and_starts({column: ordered[column][events] for column in moments_first}, times[events]):
        yield Suspect(end, "leak", f"gives the time away: its distance from {start!r} follows {name}")


def _in_days(column: pl.Series) -> Array:
    if is_moment(column) or column.dtype == pl.Duration:
        in_milliseconds = pl.Datetime("ms") if is_moment(column) else pl.Duration("ms")
        return np.asarray(as_floats(column.cast(in_milliseconds)) / 86_400_000)
    return as_floats(column)


def _lies_within(values: Array, times: Array) -> bool:
    """Whether values that would often be above another row's time are hardly ever above their own row's."""
    filled = values[~np.isnan(values)]
    by_chance = np.sort(times).searchsorted(filled).sum() / len(times)
    is_telling = by_chance >= -LOG_SIGNIFICANCE and len(np.unique(filled)) >= _FEWEST_TIMES
    return bool(is_telling and np.sum(values > times) <= _FEW_EXCEPTIONS * by_chance)


def _rank_correlation(values: Array, times: Array) -> float:
    is_filled = ~np.isnan(values)
    if is_filled.sum() < max(MIN_ROWS, len(values) / 2):
        return 0.0
    value_ranks = pl.Series(values[is_filled]).rank().to_numpy()
    time_ranks = pl.Series(times[is_filled]).rank().to_numpy()
    return float(_correlations(value_ranks[None], time_ranks)[0])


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


def _outcomes(frame: pl.DataFrame, holds: Array, fact: str) -> Iterator[Suspect]:
    """Find the columns that tell where a fact about a second time holds, by their two values or by being missing."""
    for column in frame:
        codes = level_codes(column) if column.n_unique() == 2 else column.is_null().to_numpy()
        if _tells(codes == codes[0], holds):
            yield Suspect(column.name, "leak", f"is an outcome of the follow-up: it nearly always tells if {fact}")


def _tells(flag: Array, holds: Array) -> bool:
    """Whether one mask nearly always agrees with another, or nearly always disagrees."""
    if min(flag.sum(), (~flag).sum()) < MIN_ROWS:
        return False
    return bool(abs(holds[flag].mean() - holds[~flag].mean()) >= 2 * _AGREES - 1)


def _events_of(frame: pl.DataFrame, other_time: str, times: Array) -> Iterator[Suspect]:
    """Find the yes/no columns that may be the event of a second time. A grave diagnosis shortens that time too."""
    for column in (column for column in frame if column.n_unique() == 2):
        codes = level_codes(column)
        if any(_looks_like_follow_up(times, codes == code) for code in np.unique(codes)):
            evidence = f"looks like an outcome of the follow-up: the event whose time is {other_time!r}"
            yield Suspect(column.name, "leak" if _NAMES_A_DEATH.search(column.name) else "doubt", evidence)


def find_follow_ups(frame: pl.DataFrame, target: TargetColumn) -> list[Suspect]:
    """Find the columns that look like the follow-up time of a yes/no target, the likeliest first."""
    if target.positive is None:
        return []
    rows = some_rows(frame.height, _MOST_ROWS)
    numbers = {
        column.name: _in_days(column.gather(rows))
        for column in frame
        if column.dtype.is_numeric() or column.dtype == pl.Duration
    }
    is_plain = is_event_plain(target)
    for label in [target.positive] if is_plain else [target.positive, 1 - target.positive]:
        if names := _follow_up_names(numbers, target.values[rows] == label):
            answer = target.quoted(label)
            evidence = f"looks like a follow-up time: it starts near 0, and is lower where the target is {answer}"
            positive = None if is_plain else target.names[label]
            return [Suspect(name, "doubt", evidence, is_follow_up=True, positive=positive) for name in names]
    return []


def _follow_up_names(numbers: dict[str, Array], event: Array) -> list[str]:
    """The longest time comes first, as that to a death is; unless the target tells where another stops short of it."""
    names = [name for name, values in numbers.items() if _looks_like_follow_up(values, event)]
    names.sort(key=lambda name: -np.nanmean(numbers[name]))
    return sorted(names, key=lambda name: not _tells(event, numbers[name] < numbers[names[0]]))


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
