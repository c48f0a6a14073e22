"""The calendar parts of dates. Each is one more column to the trees, and is worked out from its date in every row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.schema import SECONDS_IN_A_DAY, Column, DatePart, PartName, Schema
from weald.data.zones import Offsets, is_local, offsets_of

_WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"
_MONTHS = "January February March April May June July August September October November December"
_STRAYS = 0.01  # of the dates at each end, which do not count towards their span


class Step(NamedTuple):
    """x becomes `(x * times + plus) % modulus // divisor`."""

    times: int
    plus: int
    modulus: int
    divisor: int


class Cycle(NamedTuple):
    labels: tuple[Any, ...]  # by the number that the steps end in
    days: int  # how long it is
    tick: int  # the steps start from the whole ticks since 1970, each of so many seconds
    steps: tuple[Step, ...]


# Years begin on 1 March, 719,468 days before 1970: the day of its century, then of its year, and then the month.
_TO_MONTH = Step(4, 4 * 719_468 + 3, 146_097, 4), Step(4, 3, 1461, 4), Step(5, 308, 12 * 153, 153)
CYCLES: dict[PartName, Cycle] = {
    "weekday": Cycle(tuple(_WEEKDAYS.split()), 7, SECONDS_IN_A_DAY, (Step(1, 4, 7, 1),)),
    "month": Cycle(tuple(_MONTHS.split()), 365, SECONDS_IN_A_DAY, _TO_MONTH),
    "hour": Cycle(tuple(range(24)), 1, 3600, (Step(1, 0, 24, 1),)),
}


def tick_of(source: Column, part: PartName) -> float:
    """The part's tick, in the unit that its source is encoded in."""
    return CYCLES[part].tick / (SECONDS_IN_A_DAY if source.kind == "date" else 1)


def codes_by_number(column: Column, part: PartName) -> Array:
    """For each number that the steps may end in, its code in the column; NaN if training never saw it."""
    return np.array([column.code_of(label) for label in CYCLES[part].labels], np.float64)


def local_offsets(source: Column) -> Offsets | None:
    """How far the column's own clock is ahead of its encoded values; None if it never is."""
    return offsets_of(source.zone) if source.zone and is_local(source.zone) else None


def _numbers(source: Column, part: PartName, values: Array) -> Array:
    if offsets := local_offsets(source):
        values = np.floor(values) + offsets.at(values)
    with np.errstate(invalid="ignore"):
        x = np.floor(values / tick_of(source, part))
        for times, plus, modulus, divisor in CYCLES[part].steps:
            x = x * times + plus
            x = np.floor((x - np.floor(x / modulus) * modulus) / divisor)
    return np.asarray(x)


def telling_parts(source: Column, values: Array) -> Iterator[PartName]:
    """Those that vary and come round again. In less than a year, a month would only restate the trend.

    Dates that lie a whole cycle apart or more, like the firsts of months, meet its parts only by accident.
    """
    if source.kind not in ("date", "datetime") or not len(values := np.sort(values[np.isfinite(values)])):
        return
    strays, day = int(_STRAYS * len(values)), tick_of(source, "weekday")
    span, gaps = (values[-1 - strays] - values[strays]) / day, np.diff(values) / day
    for part, cycle in CYCLES.items():
        is_resolved = ((gaps > 0) & (gaps < cycle.days)).any() and (part != "hour" or source.kind == "datetime")
        if span >= cycle.days and is_resolved and np.ptp(_numbers(source, part, values[np.append(True, gaps > 0)])):
            yield part


def with_calendar(schema: Schema, matrix: Array) -> Schema:
    """The schema with the telling parts of its dates, as the clocks of their own time zones show them."""
    parts, taken = [], {name.lower() for name in schema.names}
    for j, source in enumerate(schema.columns):
        for part in telling_parts(source, matrix[:, j]):
            name = f"{part} of {source.name}"
            while name.lower() in taken:
                name = f"_{name}"
            taken.add(name.lower())
            parts.append(Column(name, "category", CYCLES[part].labels, part == "hour", DatePart(j, part, source.zone)))
    return replace(schema, columns=(*schema.columns, *parts))


def with_parts(schema: Schema, inputs: Any) -> Any:
    """The encoded input columns, and after them the schema's parts."""
    if not schema.parts:
        return inputs
    matrix = np.empty((inputs.shape[0], len(schema.columns)), order="F")
    matrix[:, : inputs.shape[1]] = inputs
    for j, part in schema.parts.items():
        numbers = _numbers(schema.columns[part.source], part.name, matrix[:, part.source])
        codes = np.append(codes_by_number(schema.columns[j], part.name), np.nan)
        matrix[:, j] = codes[np.fmin(np.abs(numbers), len(codes) - 1).astype(np.intp)]
    return matrix
