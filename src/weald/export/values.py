"""Numbers, times and labels as people read them."""

import math
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np

from weald.data.calendar import local_offsets
from weald.data.schema import SECONDS_IN_A_DAY, Column

_EPOCH = datetime(1970, 1, 1)


def number_text(number: float) -> str:
    """The shortest text that is read back as this very number."""
    return repr(float(number)).removesuffix(".0")


def value_text(column: Column, value: float) -> str:
    """Word an encoded value of a column that is not a category, with nothing rounded away."""
    is_time_of_day = column.kind == "time" and 0 <= value < SECONDS_IN_A_DAY
    if not (is_time_of_day or column.kind in ("date", "datetime")):
        return number_text(value) + (" s" if column.kind == "duration" else "")
    seconds = Decimal(repr(float(value))) * (int(SECONDS_IN_A_DAY) if column.kind == "date" else 1)
    offsets = local_offsets(column)
    ahead = int(offsets.at(np.array(value))) if offsets else 0
    try:
        whole = math.floor(seconds)
        moment = _EPOCH + timedelta(seconds=whole + ahead)
    except OverflowError:  # a year that Python's calendar does not have
        return number_text(value)
    if column.kind == "date" and value % 1 == 0:
        return moment.date().isoformat()
    fraction = f"{(seconds - whole).normalize():f}".removeprefix("0")
    zone = timezone(timedelta(seconds=ahead)).tzname(None).removeprefix("UTC") if offsets else ""
    text = moment.time().isoformat() if column.kind == "time" else moment.isoformat(" ")
    return text + fraction + zone
