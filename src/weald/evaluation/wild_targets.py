"""Name the rows whose target lies far beyond all others, as a typing slip or a code for "unknown" does."""

import numpy as np

from weald.data.tables import Source
from weald.data.wild import wild_rows
from weald.evaluation.target import TargetColumn
from weald.wording import listed

_MOST_NAMED = 4


def wild_targets(source: Source, target: TargetColumn, in_logs: bool) -> str:
    """A sentence that says where they are, or nothing if there is none."""
    if not target.task.is_quantity:
        return ""
    rows = wild_rows(np.log(target.values) if in_logs else target.values)
    if not len(rows):
        return ""
    places = np.flatnonzero(target.known)[rows]
    found = [
        f"{target.values[row]:,.6g} in {place_in_source(source, place)}"
        for row, place in zip(rows, places, strict=True)
    ]
    others = np.delete(target.values, rows)
    return (
        f"{target.name!r} is {listed(found, _MOST_NAMED)}, far beyond its other values "
        f"({others.min():,.6g} to {others.max():,.6g}). Check for a typing slip or a code for unknown."
    )


def place_in_source(source: Source, place: int) -> str:
    number = source.line_of_row[place]
    if not source.files:
        return f"row {number}"
    if len(source.files) == 1:
        return f"line {number}"
    return f"line {number} of {source.files[source.file_of_row[place]].path.name}"
