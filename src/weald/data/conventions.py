"""How a training table was written, which a model keeps so that new rows are read alike."""

from dataclasses import dataclass, fields
from typing import Any, Self

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
LAST_YEARS = range(1969, 2069)
_CHOICES: dict[str, Any] = {"decimal": DECIMAL_MARKS, "date_order": DATE_ORDERS, "last_year": LAST_YEARS}


@dataclass(frozen=True)
class ReadConventions:
    missing: tuple[str, ...] = ()  # the user's own ways to write a missing value
    categorical: tuple[str, ...] = ()  # columns that were read as written
    percentages: tuple[str, ...] = ()  # columns that were written with %
    not_fractions: tuple[str, ...] = ()  # other columns that had numbers beyond ±1
    headerless: tuple[str, ...] = ()  # the last column, if the table had no header
    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if name not in _CHOICES else value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        found = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        if isinstance(year := found.get("last_year"), list):  # as in model files of versions 1 and 2
            found["last_year"] = int("".join(year))
        for name, value in found.items():
            is_texts = isinstance(value, list) and all(isinstance(text, str) for text in value)
            if not (value in _CHOICES[name] if name in _CHOICES else is_texts):
                raise ValueError(f"the reading convention {name!r} is malformed")
            found[name] = tuple(value) if is_texts else value
        return cls(**found)
