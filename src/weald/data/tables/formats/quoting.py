"""The ways in which a line of delimited text quotes its cells."""

import csv
import re
from collections.abc import Callable

_QUOTED_ROW = re.compile(r'(?m)^"((?:[^"\n]|"")*+)"$')
_SEPARATORS = ",;\t|"


def has_quoted_rows(lines: list[str]) -> bool:
    """Whether these first lines are rows that were saved as one cell each.

    A spreadsheet does that to a file whose separator it did not expect. It quotes either every line, or just those
    that hold quotes.
    """
    is_quoted = [bool(_QUOTED_ROW.fullmatch(line)) for line in lines]
    if len(lines) < 2 or not any(is_quoted) or not any(map(str.isalpha, lines[0])):  # "1,5" is a number
        return False
    if not all(is_quoted) and is_quoted != ['"' in line for line in map(unquote_rows, lines)]:
        return False
    rows = [unquote_rows(line) for line in lines]
    return any(_are_even(rows, separator) for separator in _SEPARATORS)


def unquote_rows(lines: str) -> str:
    return _QUOTED_ROW.sub(lambda row: row[1].replace('""', '"'), lines)


def _are_even(rows: list[str], separator: str) -> bool:
    """Whether all rows have the same number of cells, and more than one."""
    try:
        widths = {len(cells) for cells in csv.reader(rows, delimiter=separator, strict=True)}
    except csv.Error:
        return False
    return len(widths) == 1 and min(widths) > 1


def find_quote(sample: str, separator: str) -> str:
    """An apostrophe if each cell that opens with one closes with one, and none opens with a double quote."""
    gap = re.escape(separator)
    quoted = rf"(?m)(?:^|(?<={gap})) *+'(?:\\'(?!{gap}|$)|[^'\n]|'')*+'(?= *+(?:{gap}|$))"
    rest, n_quoted = re.subn(quoted, "", sample)
    return "'" if n_quoted and not re.search(rf"""(?m)(?:^|{gap}) *+['"]""", rest) else '"'


def standard_quoting(separator: str, quote: str) -> Callable[[str], str]:
    """A function that rewrites a line's quotes as the standard has them.

    Spaces after a closing quote go. A backslash escapes a quote only in a line that makes no sense otherwise,
    since a Windows path may end in one.
    """
    gap = re.escape(separator)
    mark = re.escape(quote)
    padded = re.compile(f"{mark} +(?={gap}|$)" if separator != " " else "(?!)")

    def line_of(content: str) -> re.Pattern[str]:
        cell = f" *+(?:{mark}(?:{content})*+{mark} *(?={gap}|$)|(?!{mark})[^{gap}\n]*+)"
        return re.compile(f"{cell}(?:{gap}{cell})*+\n?")

    doubled = line_of(f"[^{mark}]|{mark}{mark}")
    escaped = line_of(rf"\\.|[^{mark}]")

    def rewrite(line: str) -> str:
        if quote not in line:
            return line
        if "\\" + quote in line and not doubled.fullmatch(line) and escaped.fullmatch(line):
            line = re.sub(r"\\(.)", lambda pair: 2 * quote if pair[1] == quote else pair[0], line)
        return padded.sub(quote, line)

    return rewrite
