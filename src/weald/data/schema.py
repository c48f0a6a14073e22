"""What a model knows about its columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from weald.arrays import Array
from weald.data.conventions import MISSING, ReadConventions
from weald.data.labels import caseless, caseless_spellings, meaning, plain_label, spellings_of
from weald.errors import InputError

Kind = Literal["number", "category", "date", "datetime", "time", "duration", "text"]

TIMES = ("date", "datetime", "time", "duration")

# Times are compared as numbers: dates in days and the rest in seconds, since 1970 (UTC) or since midnight.
SECONDS_IN_A_DAY = 86_400


class SourceValues(NamedTuple):
    """The input column that a recipe reads, in some rows."""

    column: "Column"
    encoded: Array
    # Reads what numbers cannot hold, such as text: each row's index (-1 if missing) into a list of distinct cells.
    cells: Callable[[], tuple[Array, list[Any]]]


@dataclass(frozen=True)
class Recipe(ABC):
    """How a column is computed from one of the user's. A model file holds its fields, and `str` names it."""

    key: ClassVar[str]  # in a model file
    is_never_missing: ClassVar[bool] = False

    @abstractmethod
    def compute(self, column: "Column", source: SourceValues) -> Array:
        """Compute the derived `column`, encoded."""

    @classmethod
    def compute_together(cls, columns: Sequence["Column"], source: SourceValues) -> list[Array]:
        """Compute all the columns that are derived from one source, whose recipes may then share their work."""
        return [column.derived.recipe.compute(column, source) for column in columns if column.derived]

    @abstractmethod
    def fault(self, column: "Column", source: "Column") -> str | None:
        """Say what is wrong if this recipe, read from a file, cannot make `column` from `source`."""

    def is_missing_only_with_source(self, column: "Column") -> bool:
        """Whether the derived `column` is missing in exactly the rows where its source is."""
        return False


class Derived(NamedTuple):
    """Where a column that is not in the user's table comes from."""

    source: int  # the position of one of the user's columns
    recipe: Recipe


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"  # "text" has no labels, and is never a feature
    categories: tuple[Any, ...] = ()  # a label's code is its place here
    is_ordered: bool = False  # the categories are grades in their declared order, and training sees plain numbers
    derived: Derived | None = None
    # Of dates and datetimes: the time zone in training, or NO_ZONE. None where an older file does not say.
    zone: str | None = None
    # The code of any label that training never saw: a label's, or the next after those. With None, it is missing.
    new_code: int | None = None
    is_feature: bool = True  # if not, no split tests it, and it is read only for the columns derived from it
    # The rest follows from how the training table was read; see `as_read.py`.
    missing_texts: tuple[str, ...] = ()  # the user's own ways to write a missing value here
    missing_values: tuple[float, ...] = ()  # the encoded numbers or times that some of those spell
    ignores_case: bool = False  # a label that is no known spelling may differ from one in case or by a full stop

    @property
    def is_whole_days(self) -> bool:
        """Whether a time stands for its day here. Models from before zones were kept take it as a fraction of one."""
        return self.kind == "date" and self.zone is not None

    @cached_property
    def spellings(self) -> dict[Any, int | None]:
        return spellings_of(self.categories)

    @cached_property
    def caseless_spellings(self) -> dict[str, int]:
        """Codes by the `caseless` form of their labels, where the column ignores case."""
        if not self.ignores_case:
            return {}
        return caseless_spellings(self.categories, (*MISSING, *self.missing_texts))

    @cached_property
    def labels_by_code(self) -> tuple[Any, ...]:
        """The categories, and then a name for the code of new labels if they have one of their own."""
        return (*self.categories, "any new label") if self.new_code == len(self.categories) else self.categories

    @cached_property
    def missing_meanings(self) -> list[object]:
        """The meanings of the ways to write a missing value, which are no new labels."""
        return list(dict.fromkeys(map(meaning, [*sorted(MISSING), *self.missing_texts])))

    def is_new(self, label: Any) -> bool:
        """Whether this label gets `new_code`."""
        return self.new_code is not None and self.code_of(label) is None and meaning(label) not in self.missing_meanings

    @cached_property
    def rounded_labels(self) -> set[float]:
        """What floats make of the labels that are whole numbers too long for them."""
        texts = (text for text in map(meaning, self.categories) if isinstance(text, str) and text.isdecimal())
        return {float(text) for text in texts if f"{float(text):.0f}" != text}

    def code_of(self, label: Any) -> int | None:
        """Find a label's code, or None if training never saw it. A number that could be two labels is refused."""
        if isinstance(label, float) and label in self.rounded_labels:
            raise InputError(f"column {self.name!r} holds floats, which round its long labels; read the column as text")
        label = plain_label(label)
        known = self.spellings
        if (code := known.get(label)) is not None:
            return code
        meant = meaning(label)
        if isinstance(label, str) and known.get(meant) is None:
            return self.caseless_spellings.get(caseless(label))
        if known.get(meant, 0) is not None:
            return known.get(meant)
        rivals = " or ".join(repr(rival) for rival in self.categories if meaning(rival) == meant) or "several labels"
        raise InputError(f"column {self.name!r} holds {label!r}, which may be {rivals}; read the column as text")

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}


class NumberColumns(Sequence[Column]):
    """The columns of a matrix or a frame of numbers. There may be millions, so each is made only when asked for."""

    def __init__(self, count: int, names: list[str] | None = None) -> None:
        self._places = range(count)
        self.names = names

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, j: Any) -> Any:
        if isinstance(j, slice):
            return tuple(self)[j]
        return Column(self.names[j] if self.names else f"feature_{self._places[j]}")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, NumberColumns) and bool(self.names) == bool(other.names):
            return (len(self), self.names) == (len(other), other.names)
        return tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))


@dataclass(frozen=True)
class Schema:
    columns: Sequence[Column]  # as the trees number them: the user's, and then any derived ones
    is_named: bool = True  # the names are the user's own, so frames are matched by name and not by position
    conventions: ReadConventions = ReadConventions()  # noqa: RUF009 - those that its columns follow

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def derived(self) -> dict[int, Derived]:
        """The source and recipe of each derived column, by position."""
        if isinstance(self.columns, NumberColumns):
            return {}
        return {j: column.derived for j, column in enumerate(self.columns) if column.derived}

    @property
    def inputs(self) -> "Schema":
        """The schema of the user's own columns."""
        return self._without_derived if self.derived else self

    @cached_property
    def _without_derived(self) -> "Schema":
        return replace(self, columns=self.columns[: -len(self.derived)])

    @cached_property
    def names(self) -> list[str]:
        """The names of the user's own columns."""
        given = self.columns.names if isinstance(self.columns, NumberColumns) else None
        return given or [column.name for column in self.inputs.columns]

    def source_of(self, j: int) -> int:
        """The position of the user's column that this one is, or is derived from."""
        return self.derived[j].source if j in self.derived else j

    def by_input(self, amounts: Array) -> Array:
        """Add the amount of each derived column to its source's, along the first axis."""
        if not self.derived:
            return amounts
        summed = amounts[: len(self.names)].copy("K")
        for j, derived in self.derived.items():
            summed[derived.source] += amounts[j]
        return summed

    @cached_property
    def derived_by_source(self) -> dict[int, list[int]]:
        """The positions of the derived columns, by that of their source."""
        found: dict[int, list[int]] = {}
        for j, derived in self.derived.items():
            found.setdefault(derived.source, []).append(j)
        return found

    @cached_property
    def texts(self) -> list[int]:
        """The positions of the columns that are read as text, whether or not they are labels too."""
        if self.is_numeric:
            return []
        columns = enumerate(self.columns)
        with_words = (j for j in self.derived_by_source if self.columns[j].kind == "category")
        return sorted({*(j for j, column in columns if column.kind == "text"), *with_words})

    @cached_property
    def labelled(self) -> list[int]:
        """The positions of the category columns, ordered or not."""
        if self.is_numeric:
            return []
        return [j for j, column in enumerate(self.columns) if column.kind == "category"]

    @cached_property
    def categorical(self) -> list[int]:
        """The positions of the category columns that have no order of their own."""
        return [j for j in self.labelled if not self.columns[j].is_ordered]

    @cached_property
    def missing_values(self) -> dict[int, tuple[float, ...]]:
        """The encoded values that count as missing, by position, for the columns that have any."""
        if not self.conventions.missing:
            return {}
        return {j: column.missing_values for j, column in enumerate(self.columns) if column.missing_values}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it has neither categories nor times."""
        return isinstance(self.columns, NumberColumns) or all(column.kind == "number" for column in self.columns)


def numeric_schema(n_columns: int) -> Schema:
    """The schema of a plain matrix."""
    return Schema(NumberColumns(n_columns), is_named=False)


def has_number_labels(column: Column) -> bool:
    """Whether floats tell all of a category column's labels apart. Other labels are compared as text."""
    return all(not isinstance(label, str) and abs(label) < 2**53 for label in column.categories)
