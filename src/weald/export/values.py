"""Numbers, times and labels as people read them."""

from datetime import datetime, timedelta
from typing import Any

from weald.data.schema import SECONDS_IN_A_DAY, Column
from weald.kernels.rounding import EXACT, POWERS_OF_TEN, rounded

_EPOCH = datetime(1970, 1, 1)


def plain_text(label: Any) -> str:
    """A name or label on one line, with no character that a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(label))


def number_text(number: float) -> str:
    """The shortest text that is read back as this very number."""
    return repr(float(number)).removesuffix(".0")


def value_text(column: Column, value: float) -> str:
    """An encoded value of a column that is not a category."""
    try:
        if column.kind == "date":
            return (_EPOCH + timedelta(days=value)).date().isoformat()
        if column.kind == "datetime":
            return (_EPOCH + timedelta(seconds=value)).isoformat(" ")
        if column.kind == "time" and 0 <= value < SECONDS_IN_A_DAY:
            return (_EPOCH + timedelta(seconds=value)).time().isoformat()
    except OverflowError:  # a year that Python's calendar does not have
        return number_text(value)
    return number_text(value) + (" s" if column.kind == "duration" else "")


def threshold_text(column: Column, threshold: float, place: int) -> str:
    """With the fewest digits that route the training rows as the threshold does; times to the second."""
    if place != EXACT and column.kind != "date":
        threshold = rounded(threshold, place if column.kind == "number" else min(place, 0), POWERS_OF_TEN)
    return value_text(column, threshold)
