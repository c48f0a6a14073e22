"""Which encoding a text file is in: what chardet is sure of, or else a question."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import chardet

from weald.data.tables.formats.foreign import FORMATS
from weald.errors import InputError

# How many times as likely as any other reading the best must be, and on how many different cells.
_CLEAR_LEAD = 3
_FEWEST_CELLS = 3
_ENOUGH_BYTES = 100_000
_MOST_OFFERED = 3
_LONGEST_SHOWN = 40
_EXCELS = "cp1252"  # in English
_CELL_END = re.compile(rb'[,;"\t\r\n]')  # never part of another character
_NEVER_TYPED = re.compile("[\x80-\x9f]")  # control codes, where other code pages have letters
_NOT_UTF_8 = (b"\0", b"\x1b$")  # UTF-16, UTF-32 and ISO 2022 may pass for it


class Reading(NamedTuple):
    encoding: str
    confidence: float
    text: str


def is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith(("utf", "ascii"))


def unicode_encoding(sample: bytes, path: Path) -> str | None:
    """The encoding if the bytes themselves declare it, as Unicode's do; None for a code page."""
    if any(mark in sample for mark in _NOT_UTF_8):
        found = _readings(sample, path)[0].encoding
        return found if is_unicode(found) or found.startswith("iso2022") else None
    if sample.startswith(codecs.BOM_UTF8) or sample.isascii():
        return "utf-8"
    # A few broken cells do not make the rest a code page: reading names them.
    is_sound = ["\ufffd" not in cell.decode(errors="replace") for cell in _foreign_cells([sample])]
    return "utf-8" if 2 * sum(is_sound) > len(is_sound) or _is_utf_8(sample) else None


def code_page(chunks: Iterable[bytes], path: Path) -> str:
    """The code page of a file, or a question that shows a word which depends on it."""
    cells = _foreign_cells(chunks)
    content = b"\n".join(cells) + b"\n"  # digits and English would drown the evidence
    readings = _readings(content, path)
    best = readings[0]
    has_rival = any(_CLEAR_LEAD * other.confidence > best.confidence for other in readings[1:])
    if len(readings) == 1 or (len(cells) >= _FEWEST_CELLS and not has_rival):
        return best.encoding
    if _has_only_usual_signs(best.text, content):
        return _EXCELS
    raise _question(cells, [reading.encoding for reading in readings], path)


def _has_only_usual_signs(text: str, content: bytes) -> bool:
    """Whether the likeliest reading has no foreign word to doubt, but only signs such as ° where Excel puts them."""
    has_letters = any(character.isalpha() and not character.isascii() for character in text)
    return not has_letters and text == content.decode(_EXCELS, "replace")


def _is_utf_8(sample: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)  # which lets the last character be cut off
    except UnicodeDecodeError:
        return False
    return True


def _foreign_cells(chunks: Iterable[bytes]) -> list[bytes]:
    """The distinct cells that are not ASCII, until there are enough to judge by."""
    cells: dict[bytes, None] = {}
    unfinished = b""
    for chunk in chunks:
        *whole, unfinished = _CELL_END.split(unfinished + chunk)
        cells |= dict.fromkeys(cell for cell in set(whole) if not cell.isascii())
        if sum(map(len, cells)) + len(unfinished) > _ENOUGH_BYTES and cells:
            return sorted(cells)
    return sorted({*cells, unfinished} if not unfinished.isascii() else cells)


def _readings(content: bytes, path: Path) -> list[Reading]:
    """The different texts that these bytes may be, the likeliest first."""
    readings: dict[str, Reading] = {}
    for guess in chardet.detect_all(content, ignore_threshold=True, compat_names=False):
        if encoding := guess["encoding"]:
            text = content.decode(encoding, "replace")
            if is_unicode(encoding) or not _NEVER_TYPED.search(text):
                readings.setdefault(text, Reading(encoding, guess["confidence"], text))
    if not readings:
        raise InputError(f"{path}: not a table that weald reads ({FORMATS}); if it is text, name its --encoding")
    return list(readings.values())


def _question(cells: list[bytes], encodings: list[str], path: Path) -> InputError:
    """Ask about the word on which the likeliest encodings differ most."""
    offered = encodings[:_MOST_OFFERED]
    if _EXCELS not in offered:
        offered.append(_EXCELS)  # a word or two can rank it anywhere
    words = [word for cell in cells for word in cell.split(b" ")]
    word = max(words, key=lambda word: len({word.decode(name, "replace") for name in offered}))
    spellings = {name: word.decode(name, "replace")[:_LONGEST_SHOWN] for name in offered}
    choices = ", ".join(f"{name} ({text!r})" for name, text in spellings.items() if "\ufffd" not in text)
    return InputError(
        f"{path} is not Unicode, and may be in {choices}. Pass the right one as --encoding, or save the file as UTF-8"
    )
