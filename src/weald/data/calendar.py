"""The weekday, month and hour of a date, as derived columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.schema import SECONDS_IN_A_DAY, Column, Derived, Recipe, Schema, SourceValues
from weald.data.zones import Offsets, is_local, offsets_of

PartName = Literal["weekday", "month", "hour"]

_WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"
_MONTHS = "January February March April May June July August September October November December"
_OUTLYING_SHARE = 0.01  # of the dates at each end, which do not count towards their span: they may be placeholders


class Step(NamedTuple):
    """x becomes `(x * times + plus) % modulus // divisor`."""

    times: int
    plus: int
    modulus: int
    divisor: int


class Cycle(NamedTuple):
    """How to compute a calendar part with whole-number arithmetic, which every export has."""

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


@dataclass(frozen=True)
class CalendarPart(Recipe):
    """The weekday, month or hour of a date, as the clocks of its own time zone show it."""

    key = "part"
    name: PartName

    def __str__(self) -> str:
        return self.name

    @property
    def cycle(self) -> Cycle:
        return CYCLES[self.name]

    def compute(self, column: Column, source: SourceValues) -> Array:
        numbers = self.numbers(source.column, source.encoded)
        codes = np.append(self.codes_by_number(column), np.nan)
        places = np.fmin(np.abs(numbers), len(codes) - 1)  # a missing date takes the last
        return codes[places.astype(np.intp)]

    def is_missing_only_with_source(self, column: Column) -> bool:
        """A weekday or month that training never saw is missing although its date is not."""
        return len(column.categories) == len(self.cycle.labels)

    def fault(self, column: Column, source: Column) -> str | None:
        if self.name not in CYCLES:
            return f"the calendar part {self.name!r} is unknown"
        if not self.applies_to(source):
            return "a calendar part has no date"
        if self.name == "hour":
            has_known_labels = column.is_ordered and column.categories == self.cycle.labels
        else:
            has_known_labels = not column.is_ordered and set(column.categories) <= set(self.cycle.labels)
        return None if has_known_labels and column.kind == "category" else "a calendar part has unknown labels"

    def applies_to(self, source: Column) -> bool:
        return source.kind == "datetime" or (source.kind == "date" and self.name != "hour")

    def tick(self, source: Column) -> float:
        """The length of the cycle's tick, in the unit that the source is encoded in."""
        return self.cycle.tick / (SECONDS_IN_A_DAY if source.kind == "date" else 1)

    def codes_by_number(self, column: Column) -> Array:
        """The code in the column of each number that the steps may end in; NaN if training never saw it."""
        return np.array([column.code_of(label) for label in self.cycle.labels], np.float64)

    def numbers(self, source: Column, values: Array) -> Array:
        """Each encoded date's place in the cycle."""
        if offsets := local_offsets(source):
            values = np.floor(values) + offsets.at(values)
        with np.errstate(invalid="ignore"):
            x = np.floor(values / self.tick(source))
            for times, plus, modulus, divisor in self.cycle.steps:
                x = x * times + plus
                remainder = x - np.floor(x / modulus) * modulus
                x = np.floor(remainder / divisor)
        return np.asarray(x)


def local_offsets(source: Column) -> Offsets | None:
    """How far the column's own clock is ahead of its encoded values; None if it never is."""
    return offsets_of(source.zone) if source.zone and is_local(source.zone) else None


def calendar_columns(schema: Schema, matrix: Array) -> Iterator[Column]:
    """A derived column for each informative part of each date in the encoded training data."""
    for j, source in enumerate(schema.columns):
        for part in _informative_parts(source, matrix[:, j]):
            name = f"{part} of {source.name}"
            yield Column(name, "category", part.cycle.labels, is_ordered=part.name == "hour", derived=Derived(j, part))


def _informative_parts(source: Column, values: Array) -> Iterator[CalendarPart]:
    """The parts that vary and come round again. In less than a year, a month would only restate the trend.

    Dates that lie a whole cycle apart or more, like the firsts of months, meet its parts only by accident.
    """
    if source.kind not in ("date", "datetime"):
        return
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return
    n_outlying = int(_OUTLYING_SHARE * len(values))
    day = CalendarPart("weekday").tick(source)
    span = (values[-1 - n_outlying] - values[n_outlying]) / day
    gaps = np.diff(values) / day
    distinct = values[np.append(True, gaps > 0)]
    for part in map(CalendarPart, CYCLES):
        comes_round = span >= part.cycle.days
        is_resolved = ((gaps > 0) & (gaps < part.cycle.days)).any()
        if part.applies_to(source) and comes_round and is_resolved and np.ptp(part.numbers(source, distinct)):
            yield part
