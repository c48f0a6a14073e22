"""The ways in which a line of delimited text quotes its cells."""

import re
from collections.abc import Callable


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
    gap, mark = re.escape(separator), re.escape(quote)
    padded = re.compile(f"{mark} +(?={gap}|$)" if separator != " " else "(?!)")

    def line_of(content: str) -> re.Pattern[str]:
        cell = f" *+(?:{mark}(?:{content})*+{mark} *(?={gap}|$)|(?!{mark})[^{gap}\n]*+)"
        return re.compile(f"{cell}(?:{gap}{cell})*+\n?")

    doubled, escaped = line_of(f"[^{mark}]|{mark}{mark}"), line_of(rf"\\.|[^{mark}]")

    def rewrite(line: str) -> str:
        if quote not in line:
            return line
        if "\\" + quote in line and not doubled.fullmatch(line) and escaped.fullmatch(line):
            line = re.sub(r"\\(.)", lambda pair: 2 * quote if pair[1] == quote else pair[0], line)
        return padded.sub(quote, line)

    return rewrite
