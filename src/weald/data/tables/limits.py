"""Sizes far above real use, past which a file is refused before it can exhaust the memory."""

from pathlib import Path

from weald.errors import InputError

MOST_COLUMNS = 100_000
LONGEST_CELL = 1_000_000  # bytes
LONGEST_LINE = 8_000_000  # characters
MOST_EMPTY_SHEET_CELLS = 20_000_000


def check_width(columns: int, where: str | Path) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{where}: {columns:,} columns; the limit is {MOST_COLUMNS:,}")
