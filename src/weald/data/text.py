"""The columns that are derived from a text: a score, tests for words, its length and its first number."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar, NamedTuple
from zlib import crc32

import numpy as np

from weald.arrays import Array
from weald.data.conventions import MISSING
from weald.data.schema import Column, Recipe, Schema, SourceValues
from weald.data.terms import LONGEST_LENGTH, first_number, folded_text, is_piece, is_word, pieces_of, words_of
from weald.errors import InputError

MOST_TERMS = 10_000  # words and pieces of one column
MOST_POINTS = 10**9  # of one term, so that any sum is exact in a float64
LONGEST_PIECE = 3

_TEXTS_AT_ONCE = 64  # whose terms stay in the cache


class Terms(NamedTuple):
    """One text, taken apart."""

    text: str  # folded
    words: set[str]
    pieces: set[str]


@dataclass(frozen=True)
class TextRecipe(Recipe):
    """A number that is measured on a text. A missing text is an empty one."""

    is_never_missing: ClassVar[bool] = True

    @abstractmethod
    def measure(self, terms: Terms) -> float:
        """Compute the column for one text."""

    @property
    def piece_sizes(self) -> frozenset[int]:
        """The lengths of the pieces that `measure` looks for."""
        return frozenset()

    def compute(self, column: Column, source: SourceValues) -> Array:
        return self.compute_together([column], source)[0]

    @classmethod
    def compute_together(cls, columns: Sequence[Column], source: SourceValues) -> list[Array]:
        indexes, cells = source.cells()
        _check_texts(cells, source.column)
        texts = folded_texts(cells, source.column)
        return [values[indexes] for values in measure_all([text_recipe_of(column) for column in columns], texts).T]

    def fault(self, column: Column, source: Column) -> str | None:
        if source.kind not in ("text", "category") or column.kind != "number" or column.categories:
            return "a measure of a text is malformed"
        return None


@dataclass(frozen=True)
class TextScore(TextRecipe):
    """The sum of the points of the words and pieces that a text has, each counted once."""

    key: ClassVar[str] = "score"
    words: dict[str, int] = field(hash=False, repr=False)
    pieces: dict[str, int] = field(hash=False, repr=False)
    label: str | None = None  # of the class that a high score speaks for; None for a quantity
    is_one_of_many: bool = False  # other classes have scores too

    def __str__(self) -> str:
        return f"score for {self.label}" if self.is_one_of_many else "score"

    @cached_property
    def piece_sizes(self) -> frozenset[int]:
        return frozenset(map(len, self.pieces))

    def measure(self, terms: Terms) -> float:
        of_words = sum(map(self.words.get, terms.words, repeat(0)))
        return of_words + sum(map(self.pieces.get, terms.pieces, repeat(0)))

    def fault(self, column: Column, source: Column) -> str | None:
        if not (isinstance(self.words, dict) and isinstance(self.pieces, dict)):
            return "a score has no table of points"
        points = [*self.words.values(), *self.pieces.values()]
        if len(points) > MOST_TERMS or not all(type(one) is int and abs(one) <= MOST_POINTS for one in points):
            return "a score's points are malformed"
        are_pieces = all(is_piece(piece) and len(piece) <= LONGEST_PIECE for piece in self.pieces)
        if not (are_pieces and all(map(is_word, self.words))):
            return "a score's terms are malformed"
        if not (isinstance(self.label, str | None) and isinstance(self.is_one_of_many, bool)):
            return "a score's class is malformed"
        return super().fault(column, source)


@dataclass(frozen=True)
class HasTerm(TextRecipe):
    """1 if a text has a word, and otherwise 0. In a script with no spaces, it looks for a piece."""

    key: ClassVar[str] = "has"
    term: str
    is_word: bool = True

    def __str__(self) -> str:
        return f'"{self.term}"'

    @property
    def piece_sizes(self) -> frozenset[int]:
        return frozenset() if self.is_word else frozenset([len(self.term)])

    def measure(self, terms: Terms) -> float:
        return self.term in (terms.words if self.is_word else terms.pieces)

    def fault(self, column: Column, source: Column) -> str | None:
        is_sound = is_word(self.term) if self.is_word else is_piece(self.term)
        return super().fault(column, source) if is_sound else "a test for a word is malformed"


@dataclass(frozen=True)
class TextLength(TextRecipe):
    key: ClassVar[str] = "length"

    def __str__(self) -> str:
        return "length"

    def measure(self, terms: Terms) -> float:
        return min(len(terms.text), LONGEST_LENGTH)


@dataclass(frozen=True)
class FirstNumber(TextRecipe):
    key: ClassVar[str] = "first_number"
    is_never_missing: ClassVar[bool] = False

    def __str__(self) -> str:
        return "first number"

    def measure(self, terms: Terms) -> float:
        return first_number(terms.text)


def text_recipe_of(column: Column) -> TextRecipe:
    assert column.derived and isinstance(column.derived.recipe, TextRecipe)
    return column.derived.recipe


def missing_texts_of(source: Column) -> list[str]:
    """The ways to write that a text is missing."""
    return sorted({*MISSING, *source.missing_texts})


def _check_texts(cells: Sequence[Any], source: Column) -> None:
    """A value that was parsed from a text, as 2.5 from "2.50kg", no longer has that text's words."""
    for cell in cells:
        if not isinstance(cell, str):
            raise InputError(
                f"column {source.name!r} holds values that are no text, such as {cell}, but the model was trained "
                "on its words; read the column as text"
            )


def folded_texts(cells: Sequence[Any], source: Column) -> list[str]:
    """Fold a column's distinct cells. An empty text is appended, which the index -1 of a missing cell finds."""
    missing = frozenset(missing_texts_of(source))
    return [folded_text(cell, missing) for cell in (*cells, None)]


def terms_of(text: str, piece_sizes: Collection[int]) -> Terms:
    return Terms(text, words_of(text), pieces_of(text, piece_sizes))


def measure_all(recipes: Sequence[TextRecipe], texts: Sequence[str]) -> Array:
    """Measure folded texts, taking each apart only once. Texts by recipes."""
    sizes = frozenset[int]().union(*(recipe.piece_sizes for recipe in recipes))
    measured = np.empty((len(texts), len(recipes)), order="F")
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        all_terms = [terms_of(text, sizes) for text in texts[start : start + _TEXTS_AT_ONCE]]
        for j, recipe in enumerate(recipes):
            measured[start : start + _TEXTS_AT_ONCE, j] = list(map(recipe.measure, all_terms))
    return measured


def fingerprints(indexes: Array, cells: Sequence[Any]) -> Array:
    """Encode a column of the kind "text", by which equal rows can be found. No tree tests these numbers."""
    checksums = [crc32(str(cell).encode(errors="replace")) for cell in cells]
    return np.array([*checksums, np.nan], np.float64)[indexes]


def without_text_columns(schema: Schema, matrix: Any) -> Any:
    """An encoded matrix without what was derived from texts: unrelated rows agree in many such columns."""
    derived = [j for j, (_, recipe) in schema.derived.items() if isinstance(recipe, TextRecipe)]
    return np.delete(matrix, derived, axis=1) if derived else matrix
