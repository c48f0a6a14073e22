"""Derived columns in a matrix. Each is one more column to the trees, computed from one of the user's in every row."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.calendar import CalendarPart
from weald.data.frames import frame_of, is_frame
from weald.data.schema import Column, Recipe, Schema, SourceValues
from weald.data.text import FirstNumber, HasTerm, TextLength, TextScore

# Every kind of recipe, by its key in a model file. Each also has an emitter in export/recipes.
_KINDS: list[type[Recipe]] = [CalendarPart, TextScore, HasTerm, TextLength, FirstNumber]
RECIPES = {recipe.key: recipe for recipe in _KINDS}


def with_derived_columns(schema: Schema, derived: Iterable[Column]) -> Schema:
    """Append derived columns to a schema. A name that is taken, in any case, gets a leading underscore."""
    columns = list(schema.columns)
    taken = {column.name.lower() for column in columns}
    for column in derived:
        name = column.name
        while name.lower() in taken:
            name = f"_{name}"
        taken.add(name.lower())
        columns.append(replace(column, name=name))
    return replace(schema, columns=tuple(columns))


def with_derived_values(schema: Schema, inputs: Any, data: Any) -> Any:
    """Compute the schema's derived columns, and append them to `inputs`, which is `data` encoded."""
    if not schema.derived:
        return inputs
    matrix = np.empty((inputs.shape[0], len(schema.columns)), order="F")
    matrix[:, : inputs.shape[1]] = inputs
    for source, positions in schema.derived_by_source.items():
        cells = partial(cells_of, schema, data, source)
        values = SourceValues(schema.columns[source], matrix[:, source], cells)
        recipe = schema.derived[positions[0]].recipe
        computed = recipe.compute_together([schema.columns[j] for j in positions], values)
        for j, column in zip(positions, computed, strict=True):
            matrix[:, j] = column
    return matrix


def cells_of(schema: Schema, data: Any, j: int) -> tuple[Array, list[Any]]:
    """Read input column `j` as the user gave it: each row's index (-1 if missing) into a list of distinct cells."""
    frame = frame_of(data if is_frame(data) else np.asarray(data, dtype=object))
    name = schema.columns[j].name
    is_matched_by_name = schema.is_named and name in frame.names
    return frame.factorize(frame.names.index(name) if is_matched_by_name else j)
