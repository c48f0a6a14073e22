"""What a model knows about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from weald.data.labels import meaning, plain_label, spellings_of
from weald.errors import InputError

Kind = Literal["number", "category", "date", "datetime", "time", "duration"]

TIMES = ("date", "datetime", "time", "duration")

# Times are compared as numbers: dates in days and the rest in seconds, since 1970 (UTC) or since midnight.
SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()  # a label's code is its place here
    is_ordered: bool = False  # the categories are grades in their declared order, and training sees plain numbers

    @cached_property
    def spellings(self) -> dict[Any, int | None]:
        return spellings_of(self.categories)

    @cached_property
    def _rounded(self) -> set[float]:
        """What floats make of the labels that are whole numbers too long for them."""
        texts = (text for text in map(meaning, self.categories) if isinstance(text, str) and text.isdecimal())
        return {float(text) for text in texts if f"{float(text):.0f}" != text}

    def code_of(self, label: Any) -> int | None:
        """None for a label that training never saw. A number that could be either of two labels is refused."""
        if isinstance(label, float) and label in self._rounded:
            raise InputError(f"column {self.name!r} holds floats, which round its long labels; read the column as text")
        label, known = plain_label(label), self.spellings
        if (code := known.get(label)) is not None:
            return code
        meant = meaning(label)
        if isinstance(label, str) or known.get(meant, 0) is not None:
            return known.get(meant)
        rivals = " or ".join(repr(rival) for rival in self.categories if meaning(rival) == meant) or "several labels"
        raise InputError(f"column {self.name!r} holds {label!r}, which may be {rivals}; read the column as text")

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "kind": self.kind, "categories": self.categories, "is_ordered": self.is_ordered}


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
    def labelled(self) -> list[int]:
        """The positions of the category columns, ordered or not."""
        return [] if self.is_numeric else [j for j, column in enumerate(self.columns) if column.kind == "category"]

    @cached_property
    def categorical(self) -> list[int]:
        """The positions of the category columns that have no order of their own."""
        return [j for j in self.labelled if not self.columns[j].is_ordered]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it has neither categories nor times."""
        return isinstance(self.columns, NumberedColumns) or all(column.kind == "number" for column in self.columns)


def numeric_schema(n_columns: int) -> Schema:
    """The schema of a plain matrix."""
    return Schema(NumberedColumns(n_columns), is_named=False)


def has_number_labels(column: Column) -> bool:
    """Whether floats tell all of a category column's labels apart. Other labels are compared as text."""
    return all(not isinstance(label, str) and abs(label) < 2**53 for label in column.categories)
