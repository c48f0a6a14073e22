"""What a reader can be told, where the file alone does not settle it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from weald.data.conventions import DATE_ORDERS, DECIMAL_MARKS, LAST_YEARS
from weald.data.zones import is_zone
from weald.errors import InputError

SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
_SEPARATORS = {name: character for character, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
_HEADER_ROWS = range(1, 10)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is also a keyword of `read_table` and an option of the commands. None means: find out."""

    categorical: str | Sequence[str] = ()
    missing: str | Sequence[str] | Mapping[str, Any] = ()
    separator: str | None = None
    quote: Literal['"', "'", "none"] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    last_year: int | None = None
    time_zone: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    pad_rows: bool = False
    skip_lines: str | Sequence[int] = ()
    encoding: str | None = None
    usual_encoding: str | None = None  # for a file that is not Unicode, such as that of a model's training table
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise InputError(f"decimal is '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"date_order is 'dmy', 'mdy' or 'ymd', not {self.date_order!r}")
        if self.last_year is not None and self.last_year not in LAST_YEARS:
            raise InputError(f"--last-year is a year from {LAST_YEARS[0]} to {LAST_YEARS[-1]}, not {self.last_year!r}")
        if self.time_zone is not None and not is_zone(self.time_zone):
            raise InputError(f"--time-zone is a name such as Europe/Berlin or UTC, not {self.time_zone!r}")
        if self.header not in (None, True, False):
            raise InputError(f"header is True or False, not {self.header!r}")
        if self.header_rows not in (None, *_HEADER_ROWS) or (self.header_rows and self.header is False):
            raise InputError(f"--header-rows is 1 to {_HEADER_ROWS[-1]} and needs a header, not {self.header_rows!r}")
        if self.quote not in (None, '"', "'", "none"):
            raise InputError(f"--quote is a double quote, a single quote or 'none', not {self.quote!r}")
        if isinstance(self.missing, Mapping):
            scoped = [f"{name}={text}" for name, texts in self.missing.items() for text in _texts(texts)]
            object.__setattr__(self, "missing", scoped)

    @cached_property
    def separator_character(self) -> str | None:
        given = self.separator and _SEPARATORS.get(self.separator, self.separator)
        if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n'):
            raise InputError(f"--separator is one ASCII character, 'tab' or 'space', not {given!r}")
        return given

    @cached_property
    def missing_texts(self) -> list[str]:
        return _texts(self.missing)

    @cached_property
    def skipped(self) -> list[range]:
        parts = self.skip_lines.split(",") if isinstance(self.skip_lines, str) else map(str, self.skip_lines)
        spans = [re.fullmatch(r"\s*([0-9]{1,15})(?:-([0-9]{1,15}))?\s*", part) for part in parts]
        ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else None for span in spans]
        if not all(ranges):
            raise InputError(f"--skip-lines takes line numbers such as 1,125-127, not {self.skip_lines!r}")
        return [lines for lines in ranges if lines]

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skipped)


def _texts(given: Any) -> list[str]:
    return [str(text).strip() for text in (given if isinstance(given, list | tuple | set) else [given])]
