"""From a table's columns to the target of a survival model, and the times at which its curves are scored."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.follow_up import FollowUp, follow_up_of, too_many_outcomes
from weald.data.tables import Source, match_column
from weald.data.tables.names import find_label
from weald.data.tasks import CLASSIFICATION, REGRESSION, SURVIVAL
from weald.errors import InputError
from weald.evaluation.target import (
    Positive,
    TargetColumn,
    Timing,
    is_alarming,
    plain_values,
    prepare_target,
    with_usual_positive,
)
from weald.evaluation.wild_targets import place_in_source
from weald.model.hazard import check_horizon, usual_horizon
from weald.model.model import Model, hazard_of

_SCORED_QUANTILES = np.linspace(0.1, 0.9, 17)  # of the event times; beyond them too few rows say anything
_MAY_MARK_CENSORING = re.compile(r"(?i)(^|[^a-z])cens(or|$|[^a-z])|alive|surviv")


def survival_target(
    source: Source, name: str, duration: str, entry: str | None, positive: Positive, horizon: float | None
) -> TargetColumn:
    """Read the event from the column `name`. Rows in which it is missing are set aside."""
    frame = source.frame
    duration = match_column(duration, frame.columns)
    entry = entry and match_column(entry, frame.columns)
    if len({name, duration, entry}) < 3:
        raise InputError(
            "--target names the event, --duration the time and --entry its start; each needs its own column"
        )
    column = plain_values(frame[name])
    known = column.is_not_null().to_numpy()
    event, event_label, censored_label = _events(column, positive)
    places = np.flatnonzero(known)
    follow_up = read_follow_up(
        frame.filter(known), event, duration, entry, lambda row: place_in_source(source, places[row])
    )
    timing = Timing(follow_up, duration, entry, event_label, censored_label)
    target = TargetColumn(name, SURVIVAL, known, event.astype(np.intp), timing=timing)
    return with_scored_times(target, follow_up, follow_up.longest, horizon)


def read_follow_up(
    table: pl.DataFrame, event: Array, duration: str, entry: str | None, row_names: Callable[[int], str]
) -> FollowUp:
    def times(name: str) -> Array:
        column = table[name]
        return (column.cast(pl.Float64) if column.dtype.is_numeric() or not column.count() else column).to_numpy()

    entries = None if entry is None else times(entry)
    follow_up = follow_up_of(event, times(duration), entries, repr(duration), repr(entry), row_names)
    if not follow_up.longest > 0:
        raise InputError(f"{duration!r} is 0 in every row, so no row was followed")
    return follow_up


def _events(column: pl.Series, positive: Positive) -> tuple[Array, str, str | None]:
    """Whether each row that has a value had the event; and the labels of the event and of censoring."""
    name = column.name
    labels = column.drop_nulls().unique().sort().to_list()
    if len(labels) > 2:
        raise InputError(too_many_outcomes(f"the target {name!r}", labels, "name them with --duration"))
    if len(labels) == 1 and not column.has_nulls():
        label = str(labels[0])
        if not (is_alarming(label) if positive is None else find_label(str(positive), [label]) is not None):
            raise InputError(
                f"the target {name!r} is always {labels[0]!r}, so no row has the event and there is nothing to learn; "
                "if that is the event, name it with --positive"
            )
        return np.ones(len(column), bool), label, None
    classes = prepare_target(column, positive, CLASSIFICATION)
    assert classes.positive is not None
    if positive is None and not is_event_plain(classes):
        choices = f"{classes.quoted(0)} or {classes.quoted(1)}"
        raise InputError(f"which value of {name!r} means that the event happened, {choices}? Name it with --positive")
    return classes.values == classes.positive, classes.names[classes.positive], classes.names[1 - classes.positive]


def is_event_plain(target: TargetColumn) -> bool:
    """Whether the positive of two classes is surely the event. Of 1 and 2, R takes the 2, and many a survey the 1."""
    usual = with_usual_positive(target)
    if usual.positive != target.positive or usual.is_positive_guessed:
        return False
    if target.classes.dtype.kind == "U":
        return True
    return bool(target.classes[target.positive] == 1) and not _MAY_MARK_CENSORING.search(target.name)


def with_scored_times(
    target: TargetColumn, scored: FollowUp, longest_trained: float, horizon: float | None
) -> TargetColumn:
    return replace(target, timing=timing_for(target.timed, scored, longest_trained, horizon))


def timing_for(timing: Timing, scored: FollowUp, longest_trained: float, horizon: float | None) -> Timing:
    """Choose the times at which curves are judged on the `scored` rows. Both those and training must reach them."""
    if not (scored.event.any() and scored.longest > 0):
        raise InputError("none of the rows to be scored has the event, or none was followed; score other rows")
    if horizon is None:
        horizon = min(usual_horizon(scored.time), longest_trained)
    is_one_limit = scored.longest == longest_trained
    check_horizon(horizon, longest_trained, "in the table" if is_one_limit else "in training")
    check_horizon(horizon, scored.longest, "of the rows that are scored")
    times = np.unique(np.quantile(scored.time[scored.event], _SCORED_QUANTILES).clip(max=longest_trained))
    return replace(timing, scored_times=times, horizon=float(horizon))


def as_plain_targets(target: TargetColumn) -> list[TargetColumn]:
    """The event as classes, if both occur, and the time as a quantity: what a column could give away."""
    timing = target.timed
    plain = [TargetColumn(timing.duration, REGRESSION, target.known, timing.follow_up.time)]
    if timing.censored_label is not None:
        classes = np.array([timing.censored_label, timing.event_label])
        plain.insert(0, TargetColumn(target.name, CLASSIFICATION, target.known, target.values, classes, positive=1))
    return plain if np.ptp(timing.follow_up.time) else plain[:1]


def with_timing(model: Model, timing: Timing) -> Model:
    """The model with the names and labels of its follow-up, and with the horizon if its own rows reach that."""
    hazard = replace(
        hazard_of(model),
        duration=timing.duration,
        entry=timing.entry,
        event_label=timing.event_label,
        censored_label=timing.censored_label,
    )
    return replace(model, hazard=hazard.with_horizons(min(timing.horizon, hazard.longest)))
