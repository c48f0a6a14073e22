"""Measures of a text in ONNX, whose only way to look into a string is to ask whether a pattern matches all of it.

So a number is read one bit at a time. The patterns also stand in for trimming and folding the text.
"""

from collections.abc import Iterable, Iterator
from string import ascii_lowercase, digits

import numpy as np

from weald.data.terms import LONGEST_LENGTH, MOST_DECIMALS, MOST_DIGITS, PADDING, SEPARATOR_RANGES
from weald.export.programs.onnx_graph import Graph

Weighted = Iterable[tuple[str, int]]  # patterns, each with what it adds if it matches

_ENDS = 2  # a trimmed text's first and last characters, which are no padding


def _escaped(text: str) -> str:
    return "".join(f"\\x{ord(c):02x}" if c.isascii() and not c.isalnum() else c for c in text)


_PAD = f"[{_escaped(PADDING)}]"
_NO_PAD = f"[^{_escaped(PADDING)}]"
_SEPARATOR = f"[{''.join(f'{_escaped(chr(first))}-{_escaped(chr(last))}' for first, last in SEPARATOR_RANGES)}]"
_IN_ANY_CASE = {letter: f"[{letter}{letter.upper()}]" for letter in ascii_lowercase} | {" ": "[ \xa0]"}


def without_missing(graph: Graph, cell: str, missing: list[str]) -> str:
    """The texts, with an empty one for each that spells a missing value."""
    trimmed = (text for text in missing if text == text.strip(PADDING))
    is_missing = _matches(graph, cell, f"{_PAD}*(?:{'|'.join(map(_escaped, trimmed))}){_PAD}*")
    return graph.once(("without missing", cell), lambda: graph.add("Where", is_missing, np.array([""]), cell))


def term_pattern(term: str, is_word: bool) -> str:
    body = "".join(_IN_ANY_CASE.get(character) or _escaped(character) for character in term)
    if is_word:
        return f"(?:.*{_SEPARATOR})?{body}(?:{_SEPARATOR}.*)?"
    before = f".*{_NO_PAD}.*" if term[0] in PADDING else ".*"  # or it might be in the padding
    after = f".*{_NO_PAD}.*" if term[-1] in PADDING else ".*"
    return before + body + after


def sum_of_matches(graph: Graph, text: str, weighted: Weighted) -> str:
    """Add up whole numbers, which any order of adding gets exactly. The result has the shape [rows, 1]."""
    pairs = list(weighted) or [("", 0)]
    matches = graph.add("Concat", *(_matches(graph, text, pattern) for pattern, _ in pairs), axis=1)
    amounts = np.array([[amount] for _, amount in pairs], np.float64)
    return graph.add("MatMul", graph.cast(matches, np.float64), amounts)


def length(graph: Graph, text: str) -> str:
    def between_ends(pattern: str) -> str:
        return f"{_PAD}*{_NO_PAD}{pattern}{_NO_PAD}{_PAD}*"

    weighted = [(f".*{_NO_PAD}.*", 1), (between_ends(".*"), 1)]
    for bit in range((LONGEST_LENGTH - _ENDS).bit_length()):
        run = f".{{{2**bit}}}"
        weighted.append((between_ends(f"(?:{run}{run})*{run}.{{0,{2**bit - 1}}}"), 2**bit))
    weighted.append((between_ends(f".{{{LONGEST_LENGTH - _ENDS},}}"), LONGEST_LENGTH))
    return graph.add("Min", sum_of_matches(graph, text, weighted), np.array(LONGEST_LENGTH, np.float64))


def first_number(graph: Graph, text: str) -> str:
    scaled = sum_of_matches(graph, text, _bits_of_digits())
    number = graph.add("Div", scaled, np.array(10.0**MOST_DECIMALS))
    has_number = _matches(graph, text, f"[^0-9]*[0-9]{{1,{MOST_DIGITS}}}(?:[^0-9].*)?")
    return graph.add("Where", has_number, number, np.array(np.nan))


def _bits_of_digits() -> Iterator[tuple[str, int]]:
    for bit in 1, 2, 4, 8:
        has_bit = f"[{''.join(digit for digit in digits if int(digit) & bit)}]"
        for place in range(MOST_DIGITS):
            yield f"[^0-9]*[0-9]*{has_bit}[0-9]{{{place}}}(?:[^0-9].*)?", bit * 10 ** (place + MOST_DECIMALS)
        for place in range(MOST_DECIMALS):
            yield f"[^0-9]*[0-9]+[.][0-9]{{{place}}}{has_bit}.*", bit * 10 ** (MOST_DECIMALS - 1 - place)


def _matches(graph: Graph, text: str, pattern: str) -> str:
    """The classes' scores look for the same terms, so each pattern is matched only once."""
    return graph.once((text, pattern), lambda: graph.add("RegexFullMatch", text, pattern=f"(?s){pattern}"))
