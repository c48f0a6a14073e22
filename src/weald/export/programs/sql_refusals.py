"""The WHERE clause that stops a query at a value which it would misread, so that such a row gets no verdict."""

from collections.abc import Iterator

from weald.data.conventions import MISSING_VALUE
from weald.data.schema import Column
from weald.data.zones import needs_zone, zone_complaint
from weald.export.programs.dialects import Dialect
from weald.export.programs.program import Feature, Program

_WANTED = {
    "number": "a plain number",
    "duration": "a number of seconds",
    "date": "a date like 2024-02-13",
    "datetime": "a time like 2024-02-13 18:00:00",
    "time": "a time like 18:00:00",
}


def refusals(program: Program, dialect: Dialect) -> str:
    """Write a WHERE clause that stops at a value which would be misread, or nothing if the database's types suffice."""
    by_source = {feature.source.name: feature for feature in program.needed}
    lines = []
    for feature in by_source.values():
        cell = dialect.cell(feature.source.name)
        for test, complaint in _faults(program, feature, dialect, cell):
            words = dialect.text(f"weald: column {feature.source.name} {complaint}: ")
            failure = dialect.failure.format(f"{words} || {dialect.as_text(cell)}")
            lines.append(f"\n    WHEN {test} AND {_is_filled(feature, dialect, cell)} THEN {failure}")
    opening = "\n  WHERE CASE /* keeps every row, but stops at a value that would be misread */"
    return "".join([opening, *lines, "\n    ELSE TRUE\n  END"]) if lines else ""


def _faults(program: Program, feature: Feature, dialect: Dialect, cell: str) -> Iterator[tuple[str, str]]:
    """Each test of a cell that cannot be read, with what is wrong."""
    source = feature.source
    if source.kind in ("category", "text"):
        yield from _faults_of_labels(source, dialect, cell)
        if feature.reads_text and dialect.ends_text_at_nul:
            yield f"INSTR({cell}, CHAR(0)) > 0", "holds a NUL character, at which SQLite stops reading"
        return
    if test := dialect.is_unreadable(cell, source.kind, feature.may_be_boolean):
        yield test, f"does not hold {_WANTED[source.kind]}"
    if source.kind == "number" and program.doubts_points:
        yield dialect.may_hold_thousands(cell), "holds text whose point may mark thousands, as in training"
    if (is_needed := needs_zone(source.zone)) is not None:
        has_zone = dialect.has_zone(cell)
        yield f"NOT ({has_zone})" if is_needed else has_zone, str(zone_complaint(source.zone, not is_needed))


def _faults_of_labels(column: Column, dialect: Dialect, cell: str) -> Iterator[tuple[str, str]]:
    """Each test of a label that `Column.code_of` refuses, with what is wrong."""
    number = dialect.meant_number(cell)
    complaint = "must be text, since this number may be several labels"
    if shared := [meant for meant, code in column.spellings.items() if code is None and isinstance(meant, float)]:
        yield f"{dialect.is_number(cell)} AND {number} IN ({', '.join(map(dialect.double, shared))})", complaint
    if column.rounded_labels:
        yield f"{dialect.is_float(cell)} AND ABS({number}) >= {2**53}", complaint


def _is_filled(feature: Feature, dialect: Dialect, cell: str) -> str:
    """The test that a cell is neither NULL nor, where any column may hold text, a way to write a missing value."""
    if not dialect.mixes_types or feature.source.kind in ("category", "text"):
        return f"{cell} IS NOT NULL"
    usual = ", ".join(map(dialect.text, sorted(MISSING_VALUE)))
    own = ", ".join(map(dialect.text, feature.missing_words))
    test = f"LOWER(TRIM({cell})) NOT IN ({usual})"
    return f"{test} AND TRIM({cell}) NOT IN ({own})" if own else test
