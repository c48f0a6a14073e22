"""What a column of text holds, and whether the words among its numbers are categories or mistakes."""

import re
from collections.abc import Callable, Collection

import polars as pl

from weald.data.conventions import MISSING, MISSING_VALUE
from weald.data.tables.values import dates, numbers, units

_GLANCE = 1_000  # rows
_MOST_PLAIN_WORDS = 100  # that Python checks sooner than polars
_FEW_LEVELS = 12  # whole numbers, which may be the grades of a scale
_FEW_WORDS = 3  # distinct strays that are always taken for mistakes
_LEVELS_A_STRAY = 20  # and more, if there are so many fitting texts for each
_FEWEST_NUMBERS = 3  # rows, among few levels
_ROWS_A_WORD = 100  # among few levels, a commoner word is one of the grades
_PLAIN_WORD = re.compile(r"(?!inf(inity)?$)[a-z]([a-z &/_-]*[a-z])?[0-9]*", re.ASCII | re.IGNORECASE)
# The open end of a scale, as in 2, 3, 4, 5more.
_OPEN_END = r"(?i)^(?:[<>≤≥]=? ?[0-9]+|(?:[0-9]+ ?)?(?:\+|plus|(?:or )?(?:more|less)))$"


def kind_at_a_glance(text: pl.Series) -> str | None:
    """Tell the kind where the first rows mostly differ and leave no doubt: "date", or "text" for ids and prose."""
    glance = text.head(_GLANCE)
    if 2 * glance.n_unique() <= _GLANCE:
        return None
    glance = glance.drop_nulls().str.strip_chars()
    if dates.parse_dates(glance, "dmy").count() == len(glance) and not dates.only_resemble_months(glance):
        return "date"
    glance = units.without_unit(glance, units.usual_unit(glance.unique()))
    is_value = numbers.is_number(glance) | dates.looks_like_date(glance) | dates.looks_like_time(glance)
    return "text" if 2 * glance.filter(~is_value).n_unique() > _GLANCE else None


def are_plain_words(levels: pl.Series, missing: Collection[str]) -> bool:
    """A quick test for the usual column of labels, which needs no tidying. It matters in wide tables."""
    if len(levels) > _MOST_PLAIN_WORDS:
        return False
    words = [word for word in levels.to_list() if word is not None]
    keys = {word.lower() for word in words}
    is_distinct = 0 < len(keys) == len(words) and keys.isdisjoint(MISSING_VALUE)
    if any(map(units.AMOUNT_START.match, words)):
        return False
    return is_distinct and all(_PLAIN_WORD.fullmatch(word) and word not in missing for word in words)


def is_na_a_code(labels: pl.Series) -> bool:
    """Whether NA stands among other two-letter codes, as North America or Namibia does."""
    if "NA" not in labels:
        return False
    others = labels.filter(~labels.is_in(list(MISSING))).unique()
    return len(others) > 1 and others.str.contains("^[A-Z][A-Z0-9]$").all()


def guess_kind(levels: pl.Series, count: Callable[[], pl.Series]) -> str:
    """Whether distinct texts are a "number", "date", "time" or "category".

    `count` gives the rows of each. A few strays do not make a category: converting the column names them.
    """
    present = without_placeholders(levels).is_not_null()
    if not present.any():
        return "category" if levels.count() else "number"
    levels = levels.filter(present)
    amounts = units.without_unit(levels, units.usual_unit(levels))
    is_number = numbers.is_number(amounts)
    if is_number.any() and _numbers_prevail(amounts, count().filter(present), is_number):
        return "number"
    readings = {}
    if dates.looks_like_date(levels).any() and not dates.only_resemble_months(levels):
        parsed = (dates.parse_dates(levels, order) for order in dates.possible_orders(levels) or ["dmy"])
        readings["date"] = pl.select(pl.coalesce(parsed).is_not_null()).to_series()
    if dates.looks_like_time(levels).any():
        readings["time"] = dates.parse_times(levels).is_not_null()
    kind = max(readings, key=lambda kind: readings[kind].sum(), default=None)
    return kind if kind and _few_strays(readings[kind]) else "category"


def without_placeholders(text: pl.Series) -> pl.Series:
    """Put null for what stands for a missing number or date."""
    if (text.str.len_bytes() > max(map(len, MISSING_VALUE))).all():
        return text
    return text.set(text.str.to_lowercase().is_in(list(MISSING_VALUE)).fill_null(False), None)


def _numbers_prevail(levels: pl.Series, counts: pl.Series, is_number: pl.Series) -> bool:
    values = levels.filter(is_number)
    words = levels.filter(~is_number)
    if words.is_empty():
        return True
    if len(values) > _FEW_LEVELS or values.str.contains("[.,][0-9]*[1-9]").any():
        return _few_strays(is_number)
    in_numbers = int(counts.filter(is_number).sum())
    in_words = int(counts.filter(~is_number).sum())
    are_words_rare = in_words <= max(1, in_numbers / _ROWS_A_WORD)
    return in_numbers >= _FEWEST_NUMBERS and are_words_rare and not words.str.contains(_OPEN_END).all()


def _few_strays(fits: pl.Series) -> bool:
    """Whether few of a column's distinct texts do not fit. Many, as among ticket codes, are labels."""
    fitting = int(fits.sum())
    strays = len(fits) - fitting
    return strays < fitting and strays <= max(_FEW_WORDS, fitting / _LEVELS_A_STRAY)
