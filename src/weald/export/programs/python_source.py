"""The pieces of an exported Python module: literals, and the helper functions and tables that read a row."""

import inspect
import math
from collections.abc import Iterator
from typing import Any

from weald.data.conventions import MISSING_VALUE
from weald.data.labels import caseless, meaning

_HELPERS = {
    "_is_blank": """
def _is_blank(value):
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))
""",
    "_number": """
def _number(value):
    if isinstance(value, str):
        word = value.strip().lower()
        value = None if word in MISSING else {"true": 1, "false": 0}.get(word, value)
    return float("nan") if _is_blank(value) else float(value)
""",
    "_unless": """
def _unless(value, missing):
    is_missing = _is_blank(value) or (value.strip() if isinstance(value, str) else value) in missing
    return float("nan") if is_missing else value
""",
    "_one_way": """
def _one_way(value):
    whole, _, rest = value.strip().lstrip("+-").partition(".") if isinstance(value, str) else ("", "", "")
    if 1 <= len(whole) <= 3 and whole[0] != "0" and len(rest) == 3 and rest.isdigit():
        raise ValueError(f"the point in {value!r} may mark thousands, as in training; pass a number")
    return value
""",
    "_local": '''
def _local(seconds, offsets):
    """Seconds since 1970 on a zone's own clock. `offsets` has how far that was ahead of UTC until each moment."""
    return seconds // 1 + next((ahead for until, ahead in offsets if seconds < until), 0)
''',
    "_text": """
def _text(value):
    return None if _is_blank(value) else str(value).strip(" ")
""",
    "_look_up": """
def _look_up(row, name, known):
    value = row[name]
    if _is_blank(value):
        return float("nan")
    found = known.get(value, known.get(meaning(value), float("nan")))
    if found is None and not isinstance(value, str):
        raise ValueError(f"column {name!r} holds {value!r}, which may be several labels; read the column as text")
    return float("nan") if found is None else found
""",
    "_in_any_case": """
def _in_any_case(row, name, known, lowered):
    found = _look_up(row, name, known)
    is_new = found != found and isinstance(row[name], str)
    return lowered.get(caseless(row[name]), found) if is_new else found
""",
    "_or_new": """
def _or_new(found, value, new_code, missing):
    is_new = found != found and not _is_blank(value) and meaning(value) not in missing
    return new_code if is_new else found
""",
    "_seconds": '''
def _seconds(value, has_zone=None):
    """A date or datetime in seconds since 1970 (UTC), a time in seconds since midnight, a timedelta in seconds."""
    if _is_blank(value) or (isinstance(value, str) and value.strip().lower() in MISSING):
        return float("nan")
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if not hasattr(value, "isoformat"):
        raise TypeError(f"expected a date, datetime, time or timedelta, not {value!r}")
    if has_zone not in (None, getattr(value, "tzinfo", None) is not None):
        raise ValueError(f"the model was trained on times with {'a' if has_zone else 'no'} time zone: {value}")
    seconds = (value.toordinal() - 719163) * 86400 if hasattr(value, "year") else 0
    if not hasattr(value, "hour"):
        return float(seconds)
    seconds += value.hour * 3600 + value.minute * 60 + value.second
    seconds -= int(value.utcoffset().total_seconds()) if value.utcoffset() else 0
    return (seconds * 1000000 + value.microsecond) / 1e6
''',
}


class Definitions:
    """Collects the helpers and tables that a module's expressions use."""

    def __init__(self) -> None:
        self._helpers = {"_is_blank"}
        self._carried: dict[str, None] = {}  # sources, in the order of their first use
        self._tables: dict[str, str] = {}  # their names, by their source

    def call(self, helper: str, *arguments: str) -> str:
        """Write a call of one of the helpers."""
        self._helpers.add(helper)
        return f"{helper}({', '.join(arguments)})"

    def carry(self, *sources: str) -> None:
        """Put functions or constants into the module, each once."""
        self._carried |= dict.fromkeys(sources)

    def table(self, title: str, source: str) -> str:
        """Name a constant. The same source gets the same name."""
        return self._tables.setdefault(source, f"{title}_{len(self._tables) + 1}")

    def sources(self) -> Iterator[str]:
        """The source of all that was used."""
        yield from (source for helper, source in _HELPERS.items() if helper in self._helpers)
        yield from self._carried
        if "_look_up" in self._helpers:
            yield inspect.getsource(meaning)
        if "_in_any_case" in self._helpers:
            yield inspect.getsource(caseless)
        if self._helpers & {"_number", "_seconds"}:
            yield f"MISSING = {{{', '.join(map(ascii, sorted(MISSING_VALUE)))}}}"
        if self._tables:
            yield "\n".join(f"{name} = {source}" for source, name in self._tables.items())


def literal(value: Any) -> str:
    """Write a number or text as source, in double quotes where that needs no escape."""
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    text = repr(str(value) if isinstance(value, str) else value)
    return f'"{text[1:-1]}"' if text[0] == "'" and '"' not in text else text
