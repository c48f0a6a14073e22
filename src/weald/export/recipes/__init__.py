"""Derived columns in SQL, Python, ONNX and words: one emitter for each kind of recipe."""

from typing import Any

from weald.data.calendar import CalendarPart
from weald.data.schema import Column, Recipe
from weald.data.text import FirstNumber, HasTerm, TextLength, TextScore
from weald.export.recipes.calendar import CalendarEmitter
from weald.export.recipes.emitter import Emitter
from weald.export.recipes.text import FirstNumberEmitter, HasTermEmitter, LengthEmitter, ScoreEmitter

EMITTERS: dict[type[Recipe], type[Emitter[Any]]] = {
    CalendarPart: CalendarEmitter,
    TextScore: ScoreEmitter,
    HasTerm: HasTermEmitter,
    TextLength: LengthEmitter,
    FirstNumber: FirstNumberEmitter,
}


def emitter_of(column: Column, source: Column) -> Emitter[Any]:
    """The emitter of a derived column."""
    assert column.derived
    recipe = column.derived.recipe
    return EMITTERS[type(recipe)](recipe, column, source)
