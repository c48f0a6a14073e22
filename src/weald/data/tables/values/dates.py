"""Dates, times and durations as people write them."""

import re

import polars as pl

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?"
_DOTTED_CLOCK = r"[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_YEAR = "(?:1[6-9]|20)[0-9]{2}"
# The fields of each way to write a day. "a" and "b" are the day and the month in either order.
_DAYS = {
    "Ymd": r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    "abY": r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}",
    "aby": rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/][0-9]{{2}}|{_DOTTED_CLOCK}",
    "dBY": rf"[0-9]{{1,2}}[- ]{_MONTH}[- ][0-9]{{4}}",
    "dBy": rf"[0-9]{{1,2}}[- ]{_MONTH}[- ][0-9]{{2}}",
    "BdY": rf"{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}",
    # A month stands for its first day.
    "Ym": f"{_YEAR}[-/](?:0[1-9]|1[0-2])",
    "mY": f"(?:0[1-9]|1[0-2])[-/]{_YEAR}",
    "YB": f"{_YEAR}[- ]{_MONTH}",
    "BY": f"{_MONTH}[- /]{_YEAR}",
    "By": f"{_MONTH}-[0-9]{{2}}",
}
_ZONE = r" ?(?:Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)"
_AFTER_DAY = f"(?:([T ])({_CLOCK})({_ZONE})?)?"
_DATE = f"^(?:{'|'.join(_DAYS.values())}){_AFTER_DAY}$"
# ISO 8601 with no marks, as in 20220819T093000. Without the T it would be a number.
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})"
_MOST_FORMATS = 20  # in one column; each costs a pass over it
_WHOLE_MONTH = 28  # days
_LAST_SHORT_YEAR = 2039  # a year 45 is a birth far more often than a plan
THIS_CENTURY = 2000


def looks_like_date(text: pl.Series) -> pl.Series:
    return _tidied(text).str.contains(_DATE)


def looks_like_time(text: pl.Series) -> pl.Series:
    return _tidied(text).str.contains(f"^(?:{_CLOCK}|{_DOTTED_CLOCK})$")


def only_resemble_months(levels: pl.Series) -> bool:
    """Whether these are seasons, as in 2009-10 and 2010-11, or days of no year, as in Jan-01 to Jan-31."""
    if levels.str.contains("^[0-9]{4}[-/][0-9]{2}$").all():
        next_years = (levels.str.head(4).cast(pl.Int64) + 1) % 100
        return bool((next_years == levels.str.tail(2).cast(pl.Int64)).all())
    if levels.str.contains(f"^{_DAYS['By']}$").all():
        numbers = levels.str.tail(2).cast(pl.Int64)
        return numbers.is_between(1, 31).all() and numbers.n_unique() >= _WHOLE_MONTH
    return False


def has_clock(text: pl.Series) -> bool:
    return any(part.str.contains(f":|{_COMPACT}").any() for part in (text.head(), text))


def offsets_in(text: pl.Series) -> pl.Series:
    """The seconds that each time is written to be ahead of UTC; null where it has no zone."""
    zones = _tidied(text).str.extract(f"{_CLOCK}({_ZONE})$")
    distinct = zones.drop_nulls().unique()
    return zones.replace_strict(distinct, list(map(_seconds_ahead, distinct)), default=None, return_dtype=pl.Int64)


def _seconds_ahead(zone: str) -> int:
    digits = re.sub("[^0-9]", "", zone).ljust(4, "0")
    seconds = int(digits[:2]) * 3600 + int(digits[2:]) * 60
    return -seconds if "-" in zone else seconds


def possible_orders(text: pl.Series) -> list[str]:
    """The orders of day, month and year that the dates' shapes allow; none if the shapes settle it."""
    in_doubt = text.filter(text.str.contains("^[0-9]{1,2}[-/.][0-9]"))
    if in_doubt.is_empty():
        return []
    year_may_lead = in_doubt.str.contains("^[0-9]{2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?:[T ]|$)").all()
    return ["dmy", "mdy", "ymd"] if year_may_lead else ["dmy", "mdy"]


def plausible(readings: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """The one reading that a person would take, if there is one; else all."""
    monthly = {order: values for order, values in readings.items() if _is_monthly(values)}
    if len(monthly) == 1:
        return monthly
    # Where one end of 13/02/24 runs through a month's days and the other is far from it, that end is the day.
    if readings.keys() == {"dmy", "ymd"}:
        days = {order: values.dt.day().drop_nulls().n_unique() for order, values in readings.items()}
        fewer, more = sorted(days, key=days.__getitem__)
        if days[more] >= _WHOLE_MONTH >= 2 * days[fewer]:
            return {more: readings[more]}
    return readings


def _is_monthly(dates: pl.Series) -> bool:
    """Whether these are firsts of the month over several years, rather than the first days of every January."""
    if not (dates.dt.day() == 1).all():
        return False
    return dates.dt.year().drop_nulls().n_unique() > 1 and dates.dt.month().drop_nulls().n_unique() > 2


def parse_dates(text: pl.Series, order: str, last_year: int | None = None) -> pl.Series:
    """Parse datetimes, in UTC where a zone is given; null for what is no date in this order of fields."""
    dates = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    text = _tidied(text)
    untried = text.drop_nulls()
    for _ in range(_MOST_FORMATS):
        if not looks_like_date(untried.head(1)).any():
            untried = untried.filter(looks_like_date(untried))
        if untried.is_empty():
            break
        layout, shape = _date_format(untried[0], order)
        whole = text
        if "%d" not in layout:  # a month stands for its first day
            whole = "1 " + text
            layout = "%d " + layout
        if "%B" in layout:
            layout += "%t"  # matches nothing, and avoids a quick parser that panics in polars 1.35
        parsed = whole.str.to_datetime(layout, time_unit="us", strict=False, cache=False).alias(text.name)
        if "%y" in layout:
            is_too_late = parsed.dt.year() > (last_year or _LAST_SHORT_YEAR)
            parsed = parsed.dt.offset_by("-100y").zip_with(is_too_late, parsed)
        fits = text.str.contains(shape)  # strptime alone would take 24 for the year 24
        dates = parsed.dt.replace_time_zone(None).zip_with(fits, dates)
        untried = untried.clear() if fits.all() else untried.filter(~untried.str.contains(shape))
    return dates


def parse_times(text: pl.Series) -> pl.Series:
    clock = text.str.replace("^([0-9]{2})\\.([0-9]{2})\\.([0-9]{2})$", "$1:$2:$3").str.replace_all(r"\s", "")
    layouts = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
    parsed = pl.select(pl.coalesce(clock.str.to_time(layout, strict=False) for layout in layouts))
    return parsed.to_series().alias(text.name)


def parse_durations(text: pl.Series) -> pl.Series:
    """Parse durations such as 26:30:00, -0:00:01.5 or 1 days 02:30:00."""
    pattern = r"^(?:(-?[0-9]{1,6}) days?,? ?\+?)?(?:([0-9]{1,6}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?)?$"
    is_negative = text.str.contains("^-[0-9]+:")  # whereas the sign in -1 day, 23:00:00 is the day's alone
    fields = text.str.replace("^-([0-9]+:)", "$1").str.extract_groups(pattern).struct.unnest().cast(pl.Float64)
    parts = [field * size * 1e6 for field, size in zip(fields, (86_400, 3_600, 60, 1), strict=True)]
    total = pl.DataFrame(parts).sum_horizontal().round().cast(pl.Int64)
    total = (-total).zip_with(is_negative, total).set(parts[0].is_null() & parts[1].is_null(), None)
    return total.cast(pl.Duration("us")).alias(text.name)


def _tidied(text: pl.Series) -> pl.Series:
    """Tidy dates: one space for any run, no comma before a time, Sep for Sept, and marks in a compact date."""
    if not text.str.contains(rf"\s\s|[^\S ]|,|[pP][tT]\b|{_COMPACT}").any():
        return text
    text = text.str.replace(f"{_COMPACT}([0-9]{{2}})", "${1}-${2}-${3}T${4}:${5}:${6}")
    text = text.str.replace(_COMPACT, "${1}-${2}-${3}T${4}:${5}")
    text = text.str.replace_all(r"\s+", " ").str.replace(", ([0-9]{1,2}:)", " $1")
    return text.str.replace(r"(?i)\b(sep)t\b", "$1")


def _date_format(example: str, order: str) -> tuple[str, str]:
    """The strptime format of one date, and a pattern for all that are written like it."""
    matches = ((fields, re.fullmatch(f"({day}){_AFTER_DAY}", example)) for fields, day in _DAYS.items())
    fields, found = next((fields, match) for fields, match in matches if match)
    day, between, clock, zone = found.groups()
    codes = iter(order if fields == "aby" else fields.replace("ab", order[:2]))
    layout = re.sub("[0-9]+|[A-Za-z]+", lambda _: f"%{next(codes)}", day)
    if clock:
        half_day = re.search(" ?[AaPp][Mm]", clock)
        seconds = ":%S" if clock.count(":") == 2 else ""
        seconds += "%.f" if "." in clock else ""
        layout += f"{between}%I:%M{seconds}{half_day[0][:-2]}%p" if half_day else f"{between}%H:%M{seconds}"
        layout += re.sub("[+-].*", "%#z", zone or "")
    return layout, "^" + re.sub("[0-9]+|[A-Za-z]+|.", _shape, example) + "$"


def _shape(piece: re.Match[str]) -> str:
    if piece[0].isdigit():
        return "[0-9]{1,2}" if len(piece[0]) <= 2 else f"[0-9]{{{len(piece[0])}}}"
    return "[A-Za-z]+" if piece[0].isalpha() else f"[{piece[0]}]"
