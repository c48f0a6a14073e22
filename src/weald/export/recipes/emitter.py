"""What each kind of recipe must provide to be exported and put into words."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from weald.data.schema import Column, Recipe
from weald.export.programs.dialects import Dialect
from weald.export.programs.onnx_graph import Graph
from weald.export.programs.python_source import Definitions

R = TypeVar("R", bound=Recipe)


class SourceCode(NamedTuple):
    """A derived column's source, as two expressions (or ONNX values) of the program that is being written."""

    cell: str  # as the user's table holds it
    encoded: str  # as a number, with NULL or NaN for each of its missing values


@dataclass(frozen=True)
class Emitter(ABC, Generic[R]):
    """Writes one derived column. Each program must give exactly what `recipe.compute` does.

    In SQL and Python, a category is given as its code if `is_coded`, and otherwise as its label.
    """

    recipe: R
    column: Column
    source: Column

    @abstractmethod
    def sql(self, dialect: Dialect, source: SourceCode, is_coded: bool) -> str:
        """Write an expression for the column, which is NULL where it is missing."""

    @abstractmethod
    def python(self, definitions: Definitions, source: SourceCode, is_coded: bool) -> str:
        """Write an expression for the column, which is NaN where it is missing."""

    @abstractmethod
    def onnx(self, graph: Graph, source: SourceCode) -> str:
        """Add nodes that give the encoded column as float64 of shape [rows, 1]."""

    @abstractmethod
    def subject(self, source_name: str) -> str:
        """Name the column in a test."""

    def labels_text(self, labels: Collection[Any]) -> str:
        """Word the test that a category is among some labels: what follows the subject and "is"."""
        return " or ".join(map(str, labels))

    def sought(self) -> str | None:
        """Word what the source has where this column is 1, and lacks where it is 0, if it is such a column."""
        return None

    def legend(self, source_name: str, most: int) -> str | None:
        """Say what the column is made of, if its name does not, with the `most` parts that add and that subtract."""
        return None

    @abstractmethod
    def fact(self, source_fact: str, value: float, source_value: float, cell: object) -> str:
        """Word one row's value, given the wording of its source's, such as "day = 2024-02-13". A text has a `cell`."""

    def remark(self, value: float, cell: object, label: str | None) -> str:
        """Word what a reader cannot see in one row's source, if this column shows any of it for the class `label`."""
        return ""
