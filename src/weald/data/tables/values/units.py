"""Numbers with a unit: 1.37kg and Rs485, told from codes such as A12 and 4th; and 56% where another table has 56."""

import re
from collections.abc import Collection

import polars as pl

from weald.data.conventions import ReadConventions
from weald.data.tables.values import numbers

# Any word may follow a number as its unit. A word before one usually makes a code, so those are listed.
_CURRENCY = (
    r"Rs\.?|Rp\.?|Ksh|KSh|kr\.?|Fr\.|(?:A|AU|C|CA|HK|NT|NZ|S|MX)\$|AED|ARS|AUD|BDT|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP"
    "|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|LKR|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD"
    "|UAH|USD|VND|ZAR"
)
_WORD = r"(?:(?:[ck]?m|ft)[23]|[\p{L}°‰][\p{L}\p{M}°²³]{0,11}\.?)"
_UNIT = f"{_WORD}(?:[ /·]{_WORD}){{0,2}}"  # as in kg, sq ft and kg/m2
_DIGITS = r"[-+\u2212]?[0-9.,]*[0-9](?:[\s'][0-9.,]*[0-9])*"
_MARKED = rf"^(?:(?<before>{_CURRENCY})\s?(?<amount>{_DIGITS})|(?<size>{_DIGITS})\s?(?<after>{_UNIT}))$"
AMOUNT_START = re.compile(f"(?:{_CURRENCY})[0-9]")
_ORDINAL = "(?i)^(?:st|nd|rd|th)(?: |$)"
_SHORTEST_NOUN = 3
_MOST_GRADES = 12  # such as 3G, 4G and 5G


def split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell without its unit, and the unit; or the cell as it is, and null."""
    parts = text.str.extract_groups(_MARKED).struct.unnest()
    unit = parts["before"].fill_null(parts["after"])
    number = parts["amount"].fill_null(parts["size"]).fill_null(text)
    return number.alias(text.name), unit.alias(text.name)


def usual_unit(levels: pl.Series) -> str | None:
    """The unit of most of these distinct texts, unless they are codes."""
    levels = levels.drop_nulls()
    number, unit = split(levels)
    if not unit.count():
        return None
    usual: str = unit.drop_nulls().mode().sort()[0]
    has_it = unit.eq_missing(usual)
    if 2 * has_it.sum() <= len(levels):
        return None
    return None if _are_codes(levels.filter(has_it), number.filter(has_it), unit.filter(has_it)) else usual


def without_unit(text: pl.Series, unit: str | None) -> pl.Series:
    """The texts with this unit taken off. Any other stays."""
    if unit is None:
        return text
    number, written = split(text)
    is_singular = (written + "s").eq_missing(unit) & (written.str.len_chars() >= _SHORTEST_NOUN)  # 1 year, but not 1 m
    return number.zip_with(written.eq_missing(unit) | is_singular, text)


def are_mixed(levels: pl.Series) -> bool:
    """Whether these distinct texts are measurements in several units, such as 1.2kg and 900g."""
    number, unit = split(levels.drop_nulls())
    return not unit.has_nulls() and unit.n_unique() > 1 and number.str.contains("[.,]").any()


def _are_codes(written: pl.Series, number: pl.Series, unit: pl.Series) -> bool:
    are_grades = len(written) <= _MOST_GRADES and written.str.contains("^[0-9]+[A-Z]$").all()
    return are_grades or unit.str.contains(_ORDINAL).any() or numbers.is_padded(number)


def not_fractions(frame: pl.DataFrame, percentages: Collection[str]) -> tuple[str, ...]:
    """The columns of a training table that are neither percentages nor, being within ±1, fractions."""
    plain = frame.select(pl.selectors.numeric()).drop(percentages, strict=False)
    is_beyond_one = plain.select((pl.all().cast(pl.Float64).abs() > 1).any())
    return tuple(column.name for column in is_beyond_one if column[0])


def scale_clash(
    typed: pl.DataFrame, percentages: Collection[str], trained: ReadConventions, stores_fractions: bool
) -> tuple[str, int, str] | None:
    """The first column and row whose scale is not that of training, with the complaint.

    `percentages` are the columns that had the sign here. Zero is the same on either scale.
    """
    for name in percentages:
        if name in trained.not_fractions and (row := _first_beyond(typed[name], 0)) is not None:
            complaint = "is a percentage, but the training table had plain numbers here, so it would be 100 times"
            return name, row, f"{complaint} too small. Remove the % signs"
    for name in trained.percentages:
        if name in typed.columns and name not in percentages and typed[name].dtype.is_numeric():
            row = _first_beyond(typed[name], 1 if stores_fractions else 0)
            if row is not None:
                complaint = "has no % sign, but the training table had percentages here, so it may be 100 times"
                return name, row, f"{complaint} too large. Write the column as text like 56%"
    return None


def _first_beyond(values: pl.Series, bound: int) -> int | None:
    rows = (values.abs() > bound).arg_true()
    return rows[0] if len(rows) else None
