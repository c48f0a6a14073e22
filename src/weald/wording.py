"""Counts, lists and users' text inside a sentence."""

import re
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_QUOTED = 60  # characters of an item in a message


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Word a count, as in "1 row" and "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items, as in "'a', 'b' and 3 more". `listed` is for items that are already worded."""
    quoted = [repr(str(item)[:_LONGEST_QUOTED]) for item in items]
    text = ", ".join(quoted[:most])
    return f"{text} and {len(quoted) - most:,} more" if len(quoted) > most else text


def listed(items: Sequence[str], most: int = 4) -> str:
    """Word a list, as in "a, b and c", or "a, b and 12 more"."""
    parts = list(items)
    if len(items) > most:
        parts[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def plain_text(label: object) -> str:
    """A name or label on one line, with every character that cannot be seen spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(label))


def printable(text: str) -> str:
    """Spell out a text's control characters, so that a cell or a name cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: plain_text(found[0]), text)
