"""Matching the names and labels that a person types to those in a table."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from weald.errors import InputError

_MOST_LISTED = 12


def folded(text: str) -> str:
    """Text without the differences that a reader overlooks: case, spacing and Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def listing(items: Iterable[Any]) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(str(item)[:60]) for item in items]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    """The one column of this name: exactly, else but for case, else but for spaces, hyphens and underscores."""
    if wanted in columns:
        return wanted
    for key in (folded, lambda name: re.sub(r"[ _-]", "", folded(name))):
        sought = key(wanted)
        if len(found := [name for name in columns if key(name) == sought]) == 1:
            return found[0]
    return None


def near_miss(wanted: str, columns: Sequence[str]) -> str | None:
    spellings = {folded(name): name for name in columns}
    close = difflib.get_close_matches(folded(wanted), spellings, n=1)
    return spellings[close[0]] if close else None


def match_column(wanted: str, columns: Sequence[str], where: str = "the table") -> str:
    """The column that `wanted` means, or an error that suggests the near miss."""
    if (found := find_column(wanted, columns)) is not None:
        return found
    close = near_miss(wanted, columns)
    advice = f"did you mean {close!r}?" if close else f"its columns are {listing(columns)}"
    raise InputError(f"{where} has no column {wanted!r}; {advice}")


def split_names(wanted: str | Iterable[str], columns: Sequence[str]) -> list[str]:
    """The names in "a,b" or ["a", "b,c"]. A column whose own name holds a comma is kept whole."""
    names: list[str] = []
    for item in [wanted] if isinstance(wanted, str) else wanted:
        whole = find_column(item, columns) is not None
        names += [item] if whole else [part.strip() for part in item.split(",") if part.strip()]
    return names


def match_columns(wanted: str | Iterable[str], columns: Sequence[str], where: str = "the table") -> list[str]:
    """The columns that a comma-separated list, or several such lists, means."""
    return list(dict.fromkeys(match_column(name, columns, where) for name in split_names(wanted, columns)))


def find_label(wanted: Any, labels: Sequence[Any]) -> int | None:
    """The position of the one label that `wanted` means: "Yes" finds "yes", and "1" finds 1 or 1.0."""
    for key in (str, lambda label: folded(str(label)), _as_number):
        sought = key(wanted)
        found = [position for position, label in enumerate(labels) if key(label) == sought]
        if sought is not None and len(found) == 1:
            return found[0]
    return None


def match_label(wanted: Any, labels: Sequence[Any], where: str = "the target") -> int:
    """The position of the label that `wanted` means, or an error that lists the labels."""
    if (found := find_label(wanted, labels)) is None:
        raise InputError(f"{where} has no label {str(wanted)!r}; its labels are {listing(labels)}")
    return found


def unify_labels(labels: pl.Series) -> tuple[pl.Series, dict[str, str]]:
    """Give labels that differ only in case or spaces their commonest spelling. Also returns what was respelled."""
    if labels.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return labels, {}
    text = labels.cast(pl.String)
    counts = text.drop_nulls().alias("label").value_counts().sort("count", "label", descending=True)
    usual: dict[str, str] = {}
    spelling = {label: usual.setdefault(folded(label), label.strip()) for label in counts["label"]}
    changed = {old: new for old, new in spelling.items() if old != new}
    if not changed or len(usual) == 1:  # in "AA", "Aa" and "aa" the case is all that there is to learn
        return labels, {}
    return text.replace(changed), changed


def _as_number(label: Any) -> float | None:
    try:
        return float(label)
    except (TypeError, ValueError):
        return None
