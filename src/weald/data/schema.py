"""What a model knows about its columns."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

Kind = Literal["number", "category", "date", "datetime", "time", "duration"]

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
        """None for a label that training never saw. The number 2 and the text "2" are one label."""
        code = self._codes.get(label)
        return self._codes.get(str(label)) if code is None else code

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind, "categories": self.categories}


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    is_named: bool = True  # the names are the user's own, so frames are matched by name and not by position

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> list[int]:
        """The positions of the category columns."""
        return [j for j, column in enumerate(self.columns) if column.kind == "category"]


@lru_cache(maxsize=4)
def numeric_schema(n_columns: int) -> Schema:
    """The schema of a plain matrix."""
    return Schema(tuple(Column(f"feature_{j}") for j in range(n_columns)), is_named=False)
