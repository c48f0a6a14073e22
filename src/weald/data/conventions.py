"""How a training table was written, which a model keeps so that new rows are read alike."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
LAST_YEARS = range(1969, 2069)

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>"])
# In lower case. These could be a category's label, but never a number or a date.
MISSING_VALUE = frozenset(
    [text.lower() for text in MISSING]
    + ["-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "nat", "n.a.", "-nan"]
    + ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"]
)


def _is_encoding(name: Any) -> bool:
    try:
        return isinstance(name, str) and bool(codecs.lookup(name))
    except LookupError:
        return False


# How to know a sound value of each convention that is not a list of texts.
_CHECKS: dict[str, Callable[[Any], bool]] = {
    "decimal": DECIMAL_MARKS.__contains__,
    "date_order": DATE_ORDERS.__contains__,
    "last_year": LAST_YEARS.__contains__,
    "code_page": _is_encoding,
    "ignores_case": lambda value: isinstance(value, bool),
}


@dataclass(frozen=True)
class ReadConventions:
    missing: tuple[str, ...] = ()  # the user's own ways to write a missing value
    categorical: tuple[str, ...] = ()  # columns that were read as written
    percentages: tuple[str, ...] = ()  # columns that were written with %
    not_fractions: tuple[str, ...] = ()  # other columns that had numbers beyond ±1
    units: tuple[str, ...] = ()  # what the numbers of a column were written with, as in "weight=kg"
    headerless: tuple[str, ...] = ()  # the last column, if the table had no header
    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None
    code_page: str | None = None  # its encoding, if that was not Unicode
    ignores_case: bool = False  # its reader took Yes, YES and yes. for one label

    def unit_of(self, column: str) -> str | None:
        entries = (entry.rpartition("=") for entry in self.units)
        return next((unit for name, _, unit in entries if name == column), None)

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if name not in _CHECKS else value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        found = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        if isinstance(year := found.get("last_year"), list):  # as in model files of versions 1 and 2
            found["last_year"] = int("".join(year))
        for name, value in found.items():
            is_texts = isinstance(value, list) and all(isinstance(text, str) for text in value)
            if not (_CHECKS[name](value) if name in _CHECKS else is_texts):
                raise ValueError(f"the reading convention {name!r} is malformed")
            found[name] = tuple(value) if is_texts else value
        return cls(**found)
