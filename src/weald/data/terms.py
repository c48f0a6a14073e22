"""A text as its words and pieces.

Databases and runtimes disagree on what a letter or a capital is. So only A to Z change case, and the characters that
part words are listed here. Python exports carry the source of the first three functions, which use nothing else.
"""

import re
from collections.abc import Collection
from string import ascii_lowercase, ascii_uppercase

PADDING = " \t\r\n\xa0\u2009\u200b\u202f\u3000\ufeff"  # which a table's reader also takes off both ends
UNFOLDED = ascii_uppercase + "\xa0"
FOLDED = ascii_lowercase + " "
FOLDING = str.maketrans(UNFOLDED, FOLDED)

# First and last code points: ASCII's and Latin-1's signs, general punctuation, and that of Chinese and Japanese.
SEPARATOR_RANGES = (
    (0x01, 0x2F),
    (0x3A, 0x40),
    (0x5B, 0x60),
    (0x7B, 0xBF),
    (0x2000, 0x206F),
    (0x3000, 0x3003),
    (0xFEFF, 0xFF0F),
)
SEPARATORS = {code: " " for first, last in SEPARATOR_RANGES for code in range(first, last + 1)}

LONGEST_TERM = 40  # characters
LONGEST_LENGTH = 1_000  # characters that are counted, which is as far as a pattern in ONNX can count
MOST_DIGITS = 12  # before a number's point; with its decimals, a float64 still holds them all
MOST_DECIMALS = 3

_NUMBER = re.compile(rf"([0-9]+)(?:\.([0-9]{{1,{MOST_DECIMALS}}}))?")


def folded_text(cell: object, missing: "Collection[str]") -> str:
    """The text with no padding and with A to Z in lower case. A missing text is empty."""
    text = "" if cell is None else str(cell).strip(PADDING)
    return "" if text in missing else text.translate(FOLDING)


def words_of(text: str) -> set[str]:
    """The runs of letters and digits in a folded text."""
    return set(text.translate(SEPARATORS).split(" ")) - {""}


def pieces_of(text: str, sizes: "Collection[int]") -> set[str]:
    """Every run of so many characters in a folded text."""
    return {text[start : start + size] for size in sizes for start in range(len(text) - size + 1)}


def first_number(text: str) -> float:
    """The first run of digits, with the first decimals after its point; NaN if there is none, or it is too long."""
    found = _NUMBER.search(text)
    if found is None or len(found[1]) > MOST_DIGITS:
        return float("nan")
    decimals = (found[2] or "").ljust(MOST_DECIMALS, "0")
    return float(int(found[1] + decimals) / 10**MOST_DECIMALS)


def is_piece(term: object) -> bool:
    """Whether a model may hold this as a piece: it is short, folded, and can be seen and written in any program."""
    if not isinstance(term, str):
        return False
    return 0 < len(term) <= LONGEST_TERM and term.isprintable() and term == term.translate(FOLDING)


def is_word(term: object) -> bool:
    """Whether a model may hold this as a word."""
    return is_piece(term) and words_of(str(term)) == {term}
