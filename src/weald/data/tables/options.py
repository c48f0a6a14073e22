"""What a reader can be told, where the file alone does not settle it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is also a keyword of `read_table` and an option of the commands. None means: find out."""

    categorical: str | Sequence[str] = ()
    missing: str | Sequence[str] = ()
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    header: bool | None = None
    skip_lines: str | Sequence[int] = ()
    encoding: str | None = None
    sheet: str | None = None
