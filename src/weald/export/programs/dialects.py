"""Where SQLite, PostgreSQL and DuckDB differ: limits, exact numbers, and reading a column of any likely type."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

from weald.data.calendar import PartName
from weald.data.schema import SECONDS_IN_A_DAY
from weald.data.zones import is_local, offsets_of
from weald.errors import InputError
from weald.export.values import number_text

_NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-][0-9]+)?$"
_EXACT_TYPES = "u?(tiny|small|big|huge)?int(eger)?|numeric|decimal.*|boolean"
_FLOAT_TYPES = "real|float|double.*"
_EXACT_DIGITS = 15  # a decimal of up to so many survives a float64
_BITS_OF_A_FLOAT = 53
_LARGEST_POWER = 62  # of two, that a 64-bit integer holds
_MOST_TREES_A_SUM = 400  # databases take expressions about 1,000 deep, and each + is one level
_MOST_SUBQUERIES = 50
_DUCKDB_SUBQUERIES = 40  # that its trees are spread over, to keep each expression shallow

_SQLITE_TREES_A_SUM = 600  # more than elsewhere, since it takes few subqueries
_SQLITE_PLAIN_RANGE = 1e-30, 1e30  # beyond it, a number is written in powers of two
_SQLITE_SAFE_ERROR = 0.49  # of the gap between two floats; at 0.5 a decimal would round either way
# Before 3.46 its parser's stack has 100 places, and reading a column of times takes 55 of them.
_SQLITE_MOST_SUBQUERIES = 7
_SQLITE_SPARE_PLACES = 80
_SQLITE_PLACES_A_SUBQUERY = 6
_SQLITE_PLACES_A_CASE = 5


class Dialect(ABC):
    title: str
    most_tests: int  # in one query
    most_columns: int
    greatest = "GREATEST"
    least = "LEAST"
    bytewise = '"C"'  # the collation under which only the same text is equal
    type_name = ""  # of a column, in lower case
    mixes_types = False  # whether a column of numbers or times may hold text
    ends_text_at_nul = False
    failure = ""  # a test that stops the query with a message
    fence = ""  # ends a subquery so that its expressions are not copied to each of their uses

    @abstractmethod
    def double(self, number: float) -> str:
        """A literal of the type float64."""

    @abstractmethod
    def as_number(self, column: str, may_be_boolean: bool) -> str:
        """A column as float64, with NULL for NaN, which these databases would sort above every number."""

    @abstractmethod
    def as_seconds(self, column: str, kind: str) -> str:
        """A column of dates, times or durations as float64."""

    def as_day(self, column: str) -> str:
        """A column of dates or times as whole days since 1970."""
        return f"FLOOR({self.as_seconds(column, 'date')} / {SECONDS_IN_A_DAY})"

    def calendar_part(self, column: str, part: PartName, zone: str | None) -> str:
        """A date's part as its number in `CYCLES`, by the zone's clock whatever the session's."""
        field = {"weekday": "DOW", "month": "MONTH", "hour": "HOUR"}[part]
        number = f"EXTRACT({field} FROM {self._clock(column, zone)})"
        return f"{number} - 1" if part == "month" else number

    def _clock(self, column: str, zone: str | None) -> str:
        """A column of dates or times as a timestamp with no zone."""
        name = self.text(zone if zone and is_local(zone) else "UTC")
        return f"TO_TIMESTAMP(FLOOR(EXTRACT(EPOCH FROM {column}))) AT TIME ZONE {name}"

    def is_unreadable(self, column: str, kind: str, may_be_boolean: bool) -> str | None:
        """The test of a value that is no number or time, unless the database itself stops at one."""
        return None

    def has_zone(self, column: str) -> str:
        return f"{self.type_name.format(column)} = 'timestamp with time zone'"

    def is_number(self, column: str) -> str:
        """The test of a value that is stored as a number or a Boolean, and so has no spelling."""
        return f"{self.type_name.format(column)} ~ '^({_EXACT_TYPES}|{_FLOAT_TYPES})$'"

    def is_float(self, column: str) -> str:
        return f"{self.type_name.format(column)} ~ '^({_FLOAT_TYPES})$'"

    def may_hold_thousands(self, column: str) -> str:
        """The test of a text such as 1.234."""
        is_text = f"{self.type_name.format(column)} IN ('text', 'varchar', 'character varying', 'character')"
        return f"{is_text} AND TRIM({self.as_text(column)}) ~ '^[+-]?[1-9][0-9]?[0-9]?[.][0-9][0-9][0-9]$'"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE {self.bytewise}"

    def meant_number(self, column: str) -> str:
        """The number that `meaning` finds in a value of any type, or NULL."""
        word = f"LOWER(TRIM({self.as_text(column)}))"
        truths = f"WHEN {word} = 'true' THEN 1 WHEN {word} = 'false' THEN 0"
        return f"CASE {truths} WHEN {self._number_in(column, word)} END"

    def _number_in(self, column: str, word: str) -> str:
        return f"{word} ~ '{_NUMBER}' THEN CAST({word} AS DOUBLE PRECISION)"

    def look_up(self, value: str, pairs: list[tuple[str, str]]) -> str:
        """The second of the pair whose first is the value, or NULL."""
        return f"CASE {value} {' '.join(f'WHEN {key} THEN {found}' for key, found in pairs)} END"

    def number(self, number: float) -> str:
        """A literal that is this very number once it is compared with a float64."""
        text = number_text(number)
        return text if len(text) <= _EXACT_DIGITS and math.isfinite(number) else self.double(number)

    def text(self, text: str) -> str:
        return _quoted(text, "'")

    def name(self, name: str) -> str:
        if not name:
            raise InputError("SQL has no empty names; give the column or table a name")
        return _quoted(name, '"')

    def cell(self, name: str) -> str:
        """A column of the user's table. It is named with its table, or SQLite would take an unknown name for text."""
        return f"t.{self.name(name)}"

    def identity(self, name: str) -> bytes:
        """What the database compares of a name: names with one identity are one name to it."""
        return name.encode(errors="replace").lower()

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.double(label) if isinstance(label, float) else str(label).upper()

    def trees_a_sum(self, n_trees: int) -> int:
        """How many trees one subquery adds up."""
        return _MOST_TREES_A_SUM

    def can_nest(self, n_subqueries: int, n_cases: int) -> bool:
        return n_subqueries <= _MOST_SUBQUERIES


class SQLite(Dialect):
    title = "SQLite"
    most_tests = 200_000
    most_columns = 2000
    greatest = "MAX"
    least = "MIN"
    bytewise = "BINARY"
    fence = "LIMIT -1 OFFSET 0"
    mixes_types = True
    ends_text_at_nul = True
    failure = "JSON_EXTRACT('0', {})"  # it has no function that raises, but quotes a malformed path in its error

    def double(self, number: float) -> str:
        """SQLite's reading of decimals is not correctly rounded, so it is given none that is a close call."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        low, high = _SQLITE_PLAIN_RANGE
        if number and not low < abs(number) < high:
            return _by_powers_of_two(number)
        error = Fraction(repr(number)) - Fraction(number)
        gap = abs(math.nextafter(number, math.copysign(math.inf, error)) - number)
        return repr(number) if abs(error) <= _SQLITE_SAFE_ERROR * gap else f"{number:.17e}"

    def number(self, number: float) -> str:
        return self.double(number).removesuffix(".0")

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        # A CSV file imported into SQLite is all text, and a bare CAST would read its empty cells as 0.
        words = f" WHEN LOWER({column}) IN ('true', 'false') THEN LOWER({column}) = 'true'" if may_be_boolean else ""
        return f"CASE WHEN {column} = CAST({column} AS NUMERIC) THEN CAST({column} AS REAL){words} END"

    def as_seconds(self, column: str, kind: str) -> str:
        if kind == "duration":
            return self.as_number(column, may_be_boolean=False)
        moment = f"'1970-01-01 ' || NULLIF({column}, '')" if kind == "time" else column
        seconds = f"(SUBSTR({moment}, 17, 1) = ':') * SUBSTR({moment}, 18)"
        return f"(STRFTIME('%s', {self._minute(moment)}) * 1e6 + ROUND({seconds} * 1e6)) / 1e6"

    def as_day(self, column: str) -> str:
        return f"STRFTIME('%s', SUBSTR({column}, 1, 10)) / {SECONDS_IN_A_DAY}.0"

    def calendar_part(self, column: str, part: PartName, zone: str | None) -> str:
        """It knows no time zones, so the query carries the zone's offsets."""
        field = {"weekday": "%w", "month": "%m", "hour": "%H"}[part]
        first = int(part == "month")
        if not (zone and is_local(zone)):
            return f"STRFTIME('{field}', {self._minute(column)}) - {first}"
        offsets = offsets_of(zone)
        changes = offsets.changes.astype(int).tolist()
        ahead = offsets.ahead.astype(int).tolist()
        spells = " ".join(f"WHEN utc < {change} THEN {old}" for change, old in zip(changes, ahead, strict=False))
        offset = f"CASE {spells} ELSE {ahead[-1]} END" if changes else ahead[0]
        utc = f"STRFTIME('%s', {self._minute(column)}) + (SUBSTR({column}, 17, 1) = ':') * SUBSTR({column}, 18, 2)"
        local = f"STRFTIME('{field}', utc + {offset}, 'unixepoch') - {first}"
        return f"(SELECT {local} FROM (SELECT {utc} AS utc {self.fence}))"

    def is_unreadable(self, column: str, kind: str, may_be_boolean: bool) -> str:
        if kind in ("number", "duration"):
            return f"{self.as_number(column, may_be_boolean)} IS NULL"
        is_no_time = f"{self.as_seconds(column, kind)} IS NULL"
        if kind == "time":
            return is_no_time
        # Its functions take a number for a Julian day, and 30 February for a day in March.
        is_no_day = f"DATE(SUBSTR({column}, 1, 10), '+0 days') IS NOT SUBSTR({column}, 1, 10)"
        return f"({is_no_time} OR {is_no_day} OR LENGTH({self._zone(column)}) > LENGTH('+0000'))"

    def has_zone(self, column: str) -> str:
        return f"{self._zone(column)} <> ''"

    def is_number(self, column: str) -> str:
        return f"TYPEOF({column}) IN ('integer', 'real')"

    def is_float(self, column: str) -> str:
        return f"TYPEOF({column}) = 'real'"

    def may_hold_thousands(self, column: str) -> str:
        digits = f"LTRIM(TRIM({column}), '+-')"
        return f"TYPEOF({column}) = 'text' AND {digits} GLOB '[1-9]*.[0-9][0-9][0-9]' AND INSTR({digits}, '.') <= 4"

    def _minute(self, moment: str) -> str:
        """A moment cut to its minute, with a colon in its offset as SQLite needs. SQLite would round the seconds."""
        zone = self._zone(moment)
        return f"SUBSTR({moment}, 1, 16) || RTRIM(SUBSTR({zone}, 1, 3) || ':' || SUBSTR({zone} || '00', 4, 2), ':')"

    def _zone(self, moment: str) -> str:
        """What follows the clock, as nothing, Z, +09 or +0900."""
        return f"REPLACE(REPLACE(LTRIM(SUBSTR({moment}, 17), ':.0123456789 '), ':', ''), 'UTC', 'Z')"

    def _number_in(self, column: str, word: str) -> str:
        return f"{column} = CAST({column} AS NUMERIC) AND {word} NOT GLOB '*e[0-9]*' THEN CAST({column} AS REAL)"

    def can_nest(self, n_subqueries: int, n_cases: int) -> bool:
        places = _SQLITE_PLACES_A_SUBQUERY * n_subqueries + _SQLITE_PLACES_A_CASE * n_cases
        return n_subqueries <= _SQLITE_MOST_SUBQUERIES and places <= _SQLITE_SPARE_PLACES

    def trees_a_sum(self, n_trees: int) -> int:
        return _SQLITE_TREES_A_SUM


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_tests = 200_000
    most_columns = 1664
    fence = "OFFSET 0"
    type_name = "pg_typeof({})::text"
    failure = "({})::boolean"  # it has no function that raises, but quotes what it cannot cast in its error

    def double(self, number: float) -> str:
        return f"{number_text(number)}::float8" if math.isfinite(number) else f"'{number}'::float8"

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        if not may_be_boolean:
            return f"NULLIF({column}::float8, 'NaN')"
        # No one cast takes both booleans and numbers.
        types = f"WHEN 'boolean' THEN {column}::text::boolean::int WHEN 'real' THEN {column}::text::real"
        return f"NULLIF(CASE pg_typeof({column})::text {types} ELSE {column}::text::float8 END, 'NaN')"

    def as_seconds(self, column: str, kind: str) -> str:
        return f"EXTRACT(EPOCH FROM {column})::float8"

    def text(self, text: str) -> str:
        """A backslash in a plain literal would mean what the server's settings say."""
        quoted = super().text(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def identity(self, name: str) -> bytes:
        return name.encode(errors="replace")[:63]


class DuckDB(Dialect):
    title = "DuckDB"
    most_tests = 200_000
    most_columns = 100_000
    type_name = "LOWER(typeof({}))"
    failure = "error({})"

    def double(self, number: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        text = number_text(number)
        if math.isinf(number):
            return f"'{text}'::DOUBLE"
        return text if "e" in text else f"{text}e0"

    def as_number(self, column: str, may_be_boolean: bool) -> str:
        return f"NULLIF({column}::DOUBLE, 'NaN')"

    def as_seconds(self, column: str, kind: str) -> str:
        return f"epoch_us({column}) / 1e6"

    def _clock(self, column: str, zone: str | None) -> str:
        """Only a local zone needs its ICU extension."""
        if zone and is_local(zone):
            return f"{column}::TIMESTAMPTZ AT TIME ZONE {self.text(zone)}"
        return f"make_timestamp(epoch_us({column}))"

    def look_up(self, value: str, pairs: list[tuple[str, str]]) -> str:
        """Its CASE would work the value out again for each pair."""
        keys = ", ".join(key for key, _ in pairs)
        found = ", ".join(answer for _, answer in pairs)
        return f"[{found}][list_position([{keys}], {value})]"

    def trees_a_sum(self, n_trees: int) -> int:
        """Few, because its planner goes over an expression again at each level."""
        return min(super().trees_a_sum(n_trees), max(2, math.ceil(n_trees / _DUCKDB_SUBQUERIES)))


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "postgresql": PostgreSQL(), "duckdb": DuckDB()}


def dialect_named(name: str) -> Dialect:
    key = {"postgres": "postgresql"}.get(name.lower(), name.lower())
    if key not in DIALECTS:
        raise InputError(f"there is no dialect {name!r}; choose one of {', '.join(DIALECTS)}")
    return DIALECTS[key]


def _quoted(text: str, mark: str) -> str:
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InputError(f"{text!r} has a character that SQL cannot hold; rename it, or export to Python")
    return mark + text.replace(mark, mark * 2) + mark


def _by_powers_of_two(number: float) -> str:
    """Write a number as a whole number times or over powers of two, in steps that are all exact."""
    fraction, exponent = math.frexp(number)
    n_steps, rest = divmod(abs(exponent - _BITS_OF_A_FLOAT), _LARGEST_POWER)
    operator = "*" if exponent > _BITS_OF_A_FLOAT else "/"
    steps = "".join(f" {operator} {2**power}" for power in [_LARGEST_POWER] * n_steps + [rest])
    return f"(1.0 * {int(fraction * 2**_BITS_OF_A_FLOAT)}{steps})"
