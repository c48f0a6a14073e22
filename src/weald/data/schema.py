"""What a model knows about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Kind = Literal["number", "category", "date", "datetime", "time", "duration"]

TIMES = ("date", "datetime", "time", "duration")

# Times are compared as numbers: dates in days and the rest in seconds, since 1970 (UTC) or since midnight.
SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()  # a label's code is its place here; forests cut this order like numbers

    @cached_property
    def _codes(self) -> dict[Any, int]:
        by_text = {str(label): code for code, label in enumerate(self.categories)}
        return by_text | {label: code for code, label in enumerate(self.categories)}

    def code_of(self, label: Any) -> int | None:
        """None for a label that training never saw. The numbers 2 and 2.0 and the text "2" are one label."""
        for spelling in label, str(label), str(without_point(label)):
            if (code := self._codes.get(spelling)) is not None:
                return code
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind, "categories": self.categories}


def without_point(label: Any) -> Any:
    """One blank is enough to turn a column of whole numbers into floats, so those count as whole numbers."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


class NumberedColumns(Sequence[Column]):
    """Those of a plain matrix. There may be millions, so each is made only when asked for."""

    def __init__(self, count: int) -> None:
        self._places = range(count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, j: Any) -> Any:
        return tuple(self)[j] if isinstance(j, slice) else Column(f"feature_{self._places[j]}")

    def __eq__(self, other: object) -> bool:
        return len(self) == len(other) if isinstance(other, NumberedColumns) else tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))


@dataclass(frozen=True)
class Schema:
    columns: Sequence[Column]
    is_named: bool = True  # the names are the user's own, so frames are matched by name and not by position

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "is_named": self.is_named}

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> list[int]:
        """The positions of the category columns."""
        return [] if self.is_numeric else [j for j, column in enumerate(self.columns) if column.kind == "category"]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it has neither categories nor times."""
        return isinstance(self.columns, NumberedColumns) or all(column.kind == "number" for column in self.columns)


def numeric_schema(n_columns: int) -> Schema:
    """The schema of a plain matrix."""
    return Schema(NumberedColumns(n_columns), is_named=False)
