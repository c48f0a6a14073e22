"""The time zone of a table's column of times, from the offsets that they are written with or the user's word."""

from collections.abc import Callable

import polars as pl

from weald.data.schema import Column
from weald.data.tables.values.dates import has_clock, offsets_in
from weald.data.zones import NO_ZONE, is_local, known_as, zone_complaint, zone_text, zone_with
from weald.errors import InputError

Where = Callable[[int], str]  # a row's file and line


def with_written_zone(text: pl.Series, moments: pl.Series, where: Where, given: str | None) -> tuple[pl.Series, str]:
    """Times that were parsed from this text, in the `given` zone or else one that has their offsets; and a note on it.

    `moments` are in UTC where the text has an offset. If none has one, they stay as they are.
    """
    if not has_clock(text) or not (ahead := offsets_in(text)).count():
        return moments, ""
    is_bare = ahead.is_null() & moments.is_not_null()
    in_utc = moments.dt.replace_time_zone("UTC")
    if given:
        clocks = at_clock_of(moments.set(~is_bare, None), given, where)
        return clocks.zip_with(is_bare, in_utc.dt.convert_time_zone(given)), ""
    is_written = ahead.is_not_null() & moments.is_not_null()
    zone = zone_with(moments.filter(is_written).dt.epoch("s").to_numpy(), ahead.filter(is_written).to_numpy())
    if is_bare.any() and zone != "UTC":
        row = is_bare.arg_true()[0]
        raise InputError(
            f"{where(row)}, column {text.name!r}: {text[row][:80]!r} has no time zone, although other times here do. "
            "Pass --time-zone with the zone that it is in"
        )
    if zone is None:
        return in_utc, "offsets of several time zones, so hours are in UTC unless you pass --time-zone"
    return in_utc.dt.convert_time_zone(zone), f"hours as in {zone_text(zone)}, unless you pass --time-zone"


def in_given_zone(values: pl.Series, given: str | None) -> pl.Series:
    """Times that have a zone, in the one that the user gave; any other column as it is."""
    return values.dt.convert_time_zone(given) if given and zone_of(values) != NO_ZONE else values


def as_in_training(times: pl.Series, column: Column, where: Where, given: str | None) -> pl.Series:
    """Dates or times in the zone of a model's column, or in none if it had none. The `given` zone bridges the two."""
    has_zone = zone_of(times) != NO_ZONE
    if not given and times.count() and (complaint := zone_complaint(column.zone, has_zone)):
        whose = "that the training table's times were in" if has_zone else "that these times are in"
        example = column.zone if is_local(column.zone) else "Europe/Berlin"
        raise InputError(
            f"{where(times.is_not_null().arg_true()[0])}, column {column.name!r} {complaint}. "
            f"Pass --time-zone with the zone {whose}, such as {example} or UTC"
        )
    if column.zone not in (None, NO_ZONE):
        moments = times if has_zone else at_clock_of(times, given or "UTC", where)
        return moments.dt.convert_time_zone(column.zone or "UTC")
    clocks = times.dt.convert_time_zone(given or "UTC").dt.replace_time_zone(None) if has_zone else times
    return clocks.dt.date() if column.kind == "date" else clocks


def at_clock_of(clocks: pl.Series, zone: str, where: Where) -> pl.Series:
    """The moments at which the zone's clock shows these times. Of a time that it shows twice, the first."""
    moments = clocks.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if (is_skipped := moments.is_null() & clocks.is_not_null()).any():
        row = is_skipped.arg_true()[0]
        raise InputError(
            f"{where(row)}, column {clocks.name!r}: the clocks of {zone} skipped {clocks[row]}, "
            "so these times are in another zone; correct --time-zone or the time"
        )
    return moments


def zone_of(times: pl.Series) -> str:
    zone = getattr(times.dtype, "time_zone", None)
    return known_as(zone) if zone else NO_ZONE
