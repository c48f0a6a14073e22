"""Words, pieces and numbers of a text in SQL, with no function whose answer depends on a locale."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from string import digits

from weald.data.terms import FOLDED, MOST_DECIMALS, MOST_DIGITS, PADDING, SEPARATOR_RANGES, UNFOLDED
from weald.export.programs.dialects import Dialect, DuckDB, SQLite

_ZEROS = "0" * MOST_DECIMALS
_TERMS_A_LINE = 8


class TextFunctions(ABC):
    """Writes expressions. Each `text` is one that `folded` wrote, or a name for it."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def folded(self, cell: str, missing: list[str]) -> str:
        trimmed = self._trimmed(self.dialect.as_text(cell))
        listed = ", ".join(map(self.dialect.text, missing))
        return f"CASE WHEN {trimmed} NOT IN ({listed}) THEN {self._in_lower_case(trimmed)} ELSE '' END"

    def has_term(self, text: str, term: str, is_word: bool) -> str:
        """Test for a word or a piece, which `term` gives as an expression."""
        return self._has_word(self._for_words(text), term) if is_word else self._has_piece(text, term)

    def sum_of_points(self, text: str, points: Mapping[str, int], are_words: bool) -> str:
        """Add up a table of terms. One expression with a test for each would be too deep for any database."""
        rows = [f"({self.dialect.text(term)}, {amount})" for term, amount in points.items()]
        lines = (", ".join(rows[start : start + _TERMS_A_LINE]) for start in range(0, len(rows), _TERMS_A_LINE))
        table = self._table(",\n      ".join(lines))
        searched = self._for_words(text) if are_words else text
        test = self._has_word("body", "column1") if are_words else self._has_piece("body", "column1")
        once = f"(SELECT {searched} AS body {self.dialect.fence}) AS searched"
        return f"(SELECT COALESCE(SUM(column2), 0) FROM {once} CROSS JOIN {table} WHERE {test})"

    @abstractmethod
    def first_number(self, text: str) -> str: ...

    @abstractmethod
    def _trimmed(self, text: str) -> str: ...

    @abstractmethod
    def _in_lower_case(self, text: str) -> str: ...

    @abstractmethod
    def _for_words(self, text: str) -> str:
        """The text as `_has_word` needs it."""

    @abstractmethod
    def _has_word(self, searched: str, word: str) -> str: ...

    @abstractmethod
    def _has_piece(self, text: str, piece: str) -> str: ...

    @abstractmethod
    def _table(self, rows: str) -> str:
        """A table of `column1` and `column2`."""


class _WithGlob(TextFunctions):
    """SQLite has no regular expressions, and its LOWER changes only A to Z."""

    def first_number(self, text: str) -> str:
        start = f"MIN({', '.join(f'INSTR(body || {digit!r}, {digit!r})' for digit in digits)})"
        after = f"LTRIM(rest, '{digits}')"
        # A cast to an integer reads the digits that a text starts with. The 1 keeps their leading zeros.
        decimals = f"CAST('1' || SUBSTR({after}, 2, {MOST_DECIMALS}) AS INTEGER) || '{_ZEROS}'"
        fraction = f"({after} GLOB '.*') * SUBSTR({decimals}, 2, {MOST_DECIMALS})"
        number = f"(CAST(rest AS INTEGER) * 1{_ZEROS} + {fraction}) / 1{_ZEROS}.0"
        is_number = f"LENGTH(rest) - LENGTH({after}) BETWEEN 1 AND {MOST_DIGITS}"
        fence = self.dialect.fence
        rest = f"(SELECT SUBSTR(body, {start}) AS rest FROM (SELECT {text} AS body {fence}) {fence})"
        return f"(SELECT CASE WHEN {is_number} THEN {number} END FROM {rest})"

    def _trimmed(self, text: str) -> str:
        return f"TRIM({text}, CHAR({', '.join(str(ord(character)) for character in PADDING)})) COLLATE BINARY"

    def _in_lower_case(self, text: str) -> str:
        return f"REPLACE(LOWER({text}), CHAR(160), ' ')"

    def _for_words(self, text: str) -> str:
        return f"' ' || {text} || ' '"

    def _has_word(self, searched: str, word: str) -> str:
        ranges = ", ".join(f"{first}, {ord('-')}, {last}" for first, last in SEPARATOR_RANGES)
        pattern = f"'*[' || CHAR({ranges}) || ']' || {word} || '[' || CHAR({ranges}) || ']*'"
        return f"{self._has_piece(searched, word)} AND ({searched}) GLOB ({pattern})"

    def _has_piece(self, text: str, piece: str) -> str:
        return f"INSTR({text}, {piece}) > 0"

    def _table(self, rows: str) -> str:
        return f"(VALUES\n      {rows}\n    )"


class _WithPatterns(TextFunctions):
    def first_number(self, text: str) -> str:
        whole = self._group(text, "([0-9]+)")
        decimals = self._group(text, f"^[^0-9]*[0-9]+[.]([0-9]{{1,{MOST_DECIMALS}}})")
        scaled = f"CAST({whole} || RPAD(COALESCE({decimals}, ''), {MOST_DECIMALS}, '0') AS BIGINT)"
        number = f"{scaled} / {self.dialect.double(10.0**MOST_DECIMALS)}"
        return f"CASE WHEN LENGTH({whole}) BETWEEN 1 AND {MOST_DIGITS} THEN {number} END"

    def _group(self, text: str, pattern: str) -> str:
        if isinstance(self.dialect, DuckDB):
            return f"REGEXP_EXTRACT({text}, '{pattern}', 1)"
        return f"SUBSTRING({text} FROM '{pattern}')"

    def _trimmed(self, text: str) -> str:
        return f"TRIM({text}, {' || '.join(f'CHR({ord(character)})' for character in PADDING)})"

    def _in_lower_case(self, text: str) -> str:
        return f"TRANSLATE({text}, '{UNFOLDED[:-1]}' || CHR({ord(UNFOLDED[-1])}), '{FOLDED}')"

    def _for_words(self, text: str) -> str:
        escape = "\\x{{{:x}}}" if isinstance(self.dialect, DuckDB) else "\\u{:04x}"
        ranges = "".join(f"{escape.format(first)}-{escape.format(last)}" for first, last in SEPARATOR_RANGES)
        return f"' ' || REGEXP_REPLACE({text}, {self.dialect.text(f'[{ranges}]')}, ' ', 'g') || ' '"

    def _has_word(self, searched: str, word: str) -> str:
        return self._has_piece(searched, f"' ' || {word} || ' '")

    def _has_piece(self, text: str, piece: str) -> str:
        return f"STRPOS({text}, {piece}) > 0"

    def _table(self, rows: str) -> str:
        return f"(VALUES\n      {rows}\n    ) AS points (column1, column2)"


def text_functions(dialect: Dialect) -> TextFunctions:
    return _WithGlob(dialect) if isinstance(dialect, SQLite) else _WithPatterns(dialect)
