"""One view of pandas, polars and Arrow frames and of plain arrays: names, kinds, numbers and labels."""

import sys
from collections.abc import Sequence
from datetime import UTC
from functools import cached_property
from itertools import count, repeat
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from weald.arrays import Array
from weald.data.schema import SECONDS_IN_A_DAY, TIMES
from weald.data.zones import NO_ZONE, known_as, name_of, zone_with
from weald.errors import InputError

if TYPE_CHECKING:
    import polars

Orders = dict[str, list[Any]]  # by name, the grades of ordered categories

_ARROW_NUMBERS = {"double", "float", "int64", "int32"}
_FEW_ROWS = 500  # which Python reads in less time than polars takes to start


class Frame(Protocol):
    names: list[Any]
    n_rows: int

    def kind(self, j: int) -> str:
        """The column's kind in a schema; "coded" for a category type that holds numbers; "empty" for no type at all."""

    def numbers(self, j: int) -> Array:
        """The column as numbers, with NaN for missing; times in seconds."""

    def factorize(self, j: int, known: tuple[Any, ...] = ()) -> tuple[Array, list[Any]]:
        """Each row's index into the labels, or -1 for missing, and the labels in any order.

        A frame may save time by trying the `known` labels first.
        """

    def grades(self, j: int) -> list[Any]:
        """All the declared labels of an ordered category, in their order; none for any other column."""

    def has_zone(self, j: int) -> bool:
        """Whether the column's moments have a time zone."""

    def zone(self, j: int) -> str:
        """The name of the time zone of a column that has one."""

    def matrix(self) -> Array | None:
        """All columns at once, if all are plain numbers."""

    def first_row(self) -> Sequence[Any]:
        """The first row's cells as single values. Whole numbers may have become floats."""


def is_frame(data: Any) -> bool:
    """Whether this is a data frame. The class is asked first: an Arrow table would make an object of every column."""
    return hasattr(data, "__arrow_c_stream__") and (hasattr(type(data), "columns") or hasattr(data, "columns"))


def frame_of(data: Any) -> Frame:
    if isinstance(data, np.ndarray):
        return ArrayFrame(data)
    pandas = sys.modules.get("pandas")
    return PandasFrame(data) if pandas and isinstance(data, pandas.DataFrame) else PolarsFrame(data)


def to_polars(data: Any) -> "polars.DataFrame":
    """Convert any frame to polars. `polars.from_pandas` would need pyarrow."""
    import polars

    if isinstance(frame := frame_of(data), PolarsFrame):
        return polars.DataFrame(data)
    columns = {}
    for j, (name, dtype) in enumerate(zip(map(str, frame.names), data.dtypes, strict=True)):
        if name in columns:
            raise InputError(f"more than one column is named {name!r}")
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            columns[name] = polars.Series(frame.numbers(j))
        elif frame.kind(j) == "datetime" and frame.has_zone(j):
            codes, labels = frame.factorize(j)
            in_utc = [label.astimezone(UTC) for label in labels]
            moments = polars.Series([*in_utc, None], dtype=polars.Datetime("us", "UTC"))
            columns[name] = moments.gather(codes).dt.convert_time_zone(frame.zone(j))
        else:
            codes, labels = frame.factorize(j)
            column = polars.Series([*labels, None], strict=False).gather(codes)  # -1 takes the None
            columns[name] = column.cast(polars.String) if dtype == "category" else column
    return polars.DataFrame(columns)


def declared_orders(data: Any) -> Orders:
    """The grades of a frame's ordered categories, which `to_polars` loses."""
    frame = frame_of(data)
    ordered = (j for j in range(len(frame.names)) if frame.grades(j) and frame.kind(j) not in TIMES)
    return {str(frame.names[j]): frame.grades(j) for j in ordered}


def factorize(values: Array) -> tuple[Array, list[Any]]:
    """`Frame.factorize` for one array, in which None and NaN are missing."""
    if values.dtype.kind == "O":
        return _factorize_objects(values.tolist())
    labels, inverse = np.unique(values, return_inverse=True)
    if values.dtype.kind == "f" and len(labels) and np.isnan(labels[-1]):
        return np.where(np.isnan(values), -1, inverse), labels[:-1].tolist()
    return inverse, labels.tolist()


def _is_missing(value: Any) -> bool:
    """Whether a cell is missing. NaN and NaT differ from themselves, and pandas' NA does not say."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _with_none_for_missing(values: Array) -> list[Any]:
    return [None if _is_missing(value) else value for value in values]


def _factorize_objects(values: list[Any]) -> tuple[Array, list[Any]]:
    labels = [label for label in dict.fromkeys(values) if not _is_missing(label)]
    places = dict(zip(labels, count()))
    return np.fromiter(map(places.get, values, repeat(-1)), np.int64, len(values)), labels


class ArrayFrame:
    def __init__(self, array: Array) -> None:
        self.array = array
        self.n_rows = len(array)
        self.names = list(range(array.shape[1]))

    def kind(self, j: int) -> str:
        return "number"

    def numbers(self, j: int) -> Array:
        try:
            return self.array[:, j].astype(np.float64)
        except TypeError:
            return np.array(_with_none_for_missing(self.array[:, j]), np.float64)

    def factorize(self, j: int, known: tuple[Any, ...] = ()) -> tuple[Array, list[Any]]:
        return factorize(self.array[:, j])

    def grades(self, j: int) -> list[Any]:
        return []

    def has_zone(self, j: int) -> bool:
        return False

    def zone(self, j: int) -> str:
        return NO_ZONE

    def matrix(self) -> Array | None:
        return self.array if self.array.dtype.kind in "biuf" else None

    def first_row(self) -> Sequence[Any]:
        return list(self.array[0])

    def typed(self, j: int) -> Frame:
        """One column as a frame of its own, in which dates and times are known as such."""
        import polars

        values: Any = self.array[:, j]
        if values.dtype.kind in "mM":
            values = values.astype(f"{values.dtype.kind}8[us]")
        elif values.dtype.kind == "O":
            values = _with_none_for_missing(values)  # polars 1.35 takes no Timedelta of pandas:
            values = [value.to_pytimedelta() if hasattr(value, "to_pytimedelta") else value for value in values]
        try:
            frame = PolarsFrame(polars.Series(values).to_frame())
        except (TypeError, polars.exceptions.PolarsError):
            return ArrayFrame(self.array[:, [j]])
        frame.names = [j]
        return frame if frame.kind(0) in TIMES else ArrayFrame(self.array[:, [j]])


class PandasFrame:
    _KINDS = {  # noqa: RUF012 - by `infer_dtype`'s name for a column's contents
        **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "number"),
        **dict.fromkeys(["datetime", "datetime64"], "datetime"),
        **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
        "string": "category",
        "date": "date",
        "time": "time",
        "empty": "empty",
    }

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.n_rows = len(frame)
        self.names = frame.columns.tolist()
        self.pandas = sys.modules["pandas"]
        self._series: list[Any] = []

    @cached_property
    def dtypes(self) -> list[Any]:
        return list(self.frame.dtypes.tolist())

    def first_row(self) -> Sequence[Any]:
        return list(self.frame.iloc[0].tolist())

    def _column(self, j: int) -> Any:
        self._series = self._series or [series for _, series in self.frame.items()]
        if isinstance(self._series[j].dtype, self.pandas.PeriodDtype):
            self._series[j] = self._series[j].dt.start_time
        return self._series[j]

    def kind(self, j: int) -> str:
        dtype = self.dtypes[j]
        if dtype.kind in "biuf":
            return "number"
        if isinstance(dtype, self.pandas.CategoricalDtype):
            contents = self._KINDS.get(self.pandas.api.types.infer_dtype(dtype.categories))
            if contents in TIMES:  # in order, and alike in every library and database, which their text is not
                return contents
            return "coded" if dtype.categories.dtype.kind in "biuf" else "category"
        if str(dtype).startswith("dictionary"):
            return self._as_arrow(j).kind(0)
        contents = self.pandas.api.types.infer_dtype(self._column(j), skipna=True)
        return str(self._KINDS.get(contents, f"{contents} values"))

    def numbers(self, j: int) -> Array:
        series = self._column(j)
        kind = self.kind(j)
        if str(series.dtype).startswith("dictionary"):
            return self._as_arrow(j).numbers(0)
        if kind in TIMES and isinstance(series.dtype, self.pandas.CategoricalDtype):
            series = series.astype(series.dtype.categories.dtype)
        if kind in ("date", "datetime"):
            series = self.pandas.to_datetime(series, utc=True) - self.pandas.Timestamp("1970-01-01", tz="UTC")
        elif kind == "time":
            series = series.map(lambda time: time.isoformat(), na_action="ignore")
        if kind in TIMES:
            return np.asarray(self.pandas.to_timedelta(series).to_numpy() / np.timedelta64(1, "s"))
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
            return np.asarray(series.to_numpy())
        if kind == "coded":
            series = series.astype("Float64")
        return np.asarray(series.to_numpy(float, na_value=np.nan))

    def factorize(self, j: int, known: tuple[Any, ...] = ()) -> tuple[Array, list[Any]]:
        if str(self.dtypes[j]).startswith("dictionary"):
            return self._as_arrow(j).factorize(0, known)
        codes, labels = self._column(j).array.factorize()
        return codes, np.asarray(labels, dtype=object).tolist()

    def grades(self, j: int) -> list[Any]:
        if str(dtype := self.dtypes[j]).startswith("dictionary"):
            return self._as_arrow(j).grades(0)
        return list(dtype.categories.tolist()) if getattr(dtype, "ordered", False) else []

    def has_zone(self, j: int) -> bool:
        if self.dtypes[j].kind == "M":
            return self.kind(j) == "datetime" and self._column(j).dt.tz is not None
        has_zones = {getattr(moment, "tzinfo", None) is not None for moment in self._column(j).dropna()}
        if len(has_zones) > 1:
            raise InputError(f"column {self.names[j]!r} holds times with and without a time zone; give all of them one")
        return True in has_zones

    def zone(self, j: int) -> str:
        moments = self._column(j).dropna()
        has_one_zone = self.dtypes[j].kind == "M"  # unlike a column of objects
        examples = moments.iloc[:1] if has_one_zone else moments
        rules = {moment.tzinfo for moment in examples}
        if len(rules) == 1 and (name := name_of(*rules)):
            return name
        ahead = np.array([moment.utcoffset().total_seconds() for moment in moments])
        seconds = self.numbers(j)
        return zone_with(seconds[~np.isnan(seconds)], ahead) or "UTC"

    def _as_arrow(self, j: int) -> Frame:
        return PolarsFrame(sys.modules["pyarrow"].table({str(self.names[j]): self._column(j)}))

    def matrix(self) -> Array | None:
        dtypes = set(self.dtypes)
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        return np.asarray(self.frame.to_numpy(np.result_type(*dtypes)))


class PolarsFrame:
    """A polars frame, or any other that speaks Arrow."""

    def __init__(self, given: Any) -> None:
        import polars

        self.polars = polars
        self._given = given
        self._arrow_types = given.schema.types if hasattr(given, "set_column") else []
        # Of an Arrow table's dictionary columns, polars forgets the order and the type.
        self._dictionaries = {j: given.column(j) for j, one in enumerate(self._arrow_types) if hasattr(one, "ordered")}
        # polars renames an Arrow column "".
        self.names = list(given.column_names if hasattr(type(given), "column_names") else self._converted.columns)
        self.n_rows = len(given) if self._arrow_types else self._converted.height

    @cached_property
    def _converted(self) -> "polars.DataFrame":
        import polars

        frame = self._given
        for j, column in self._dictionaries.items():
            if "string" not in str(values := column.type.value_type):  # polars has categories only of text
                frame = frame.set_column(j, frame.column_names[j], column.cast(values))
        for j, kind in enumerate(self._arrow_types):
            if str(kind).startswith("decimal256"):  # at which polars panics
                frame = frame.set_column(j, frame.column_names[j], frame.column(j).cast("float64"))
        try:
            return frame if isinstance(frame, polars.DataFrame) else polars.DataFrame(frame)
        except (polars.exceptions.PolarsError, polars.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"X has a type of column that weald cannot read ({reason}); pass X.to_pandas()") from None

    @cached_property
    def _typed(self) -> tuple["polars.DataFrame", list[Any]]:
        frame = self._converted
        dtypes = self._converted.dtypes
        polars = self.polars
        if polars.Object not in set(map(type, dtypes)):
            return frame, dtypes
        frame = polars.DataFrame([polars.Series(s.name, s.to_list()) if s.dtype.is_object() else s for s in frame])
        return frame, frame.dtypes  # polars has found what those columns hold

    @property
    def frame(self) -> "polars.DataFrame":
        return self._typed[0]

    @property
    def dtypes(self) -> list[Any]:
        return self._typed[1]

    def kind(self, j: int) -> str:
        dtype = self.dtypes[j]
        if dtype.is_numeric() or dtype == self.polars.Boolean:
            return "coded" if j in self._dictionaries else "number"
        name = dtype.base_type().__name__
        kinds = {"String": "category", "Categorical": "category", "Enum": "category", "Null": "empty"}
        return name.lower() if dtype.is_temporal() else kinds.get(name, f"{dtype} values")

    def numbers(self, j: int) -> Array:
        series = self.frame.to_series(j)
        dtype = self.dtypes[j]
        if not dtype.is_temporal():
            return series.cast(self.polars.Float64).to_numpy()
        ticks: Array = series.to_physical().cast(self.polars.Float64).to_numpy()
        if dtype == self.polars.Date:
            return ticks * SECONDS_IN_A_DAY
        return np.asarray(ticks / {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(dtype, "time_unit", "ns")])

    def factorize(self, j: int, known: tuple[Any, ...] = ()) -> tuple[Array, list[Any]]:
        series = self.frame.to_series(j)
        if self.kind(j) != "category":
            is_exact = not (series.dtype.is_integer() and series.has_nulls())  # or NumPy would get floats
            return factorize(series.to_numpy()) if is_exact else _factorize_objects(series.to_list())
        if len(series) <= _FEW_ROWS:
            return _factorize_objects(series.to_list())
        tries_known = 0 < len(known) < len(series) and all(type(label) is str for label in known)
        labels = self.polars.Series(known) if tries_known else series.unique().drop_nulls().cast(self.polars.String)
        codes = series.cast(self.polars.Enum(labels), strict=False).to_physical().cast(self.polars.Int64)
        if tries_known and codes.null_count() > series.null_count():
            return self.factorize(j)
        return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy(), labels.to_list()

    def first_row(self) -> Sequence[Any]:
        return self._converted.row(0)

    def grades(self, j: int) -> list[Any]:
        """The labels of an ordered Arrow dictionary. An Enum is as often a closed set of names as an order."""
        column = self._dictionaries.get(j)
        if column is None or not column.type.ordered:
            return []
        declared = [chunk.dictionary.drop_null().to_pylist() for chunk in getattr(column, "chunks", [column])]
        grades: list[Any] = max(declared, key=len, default=[])
        for part in declared:
            rest = iter(grades)
            if not all(label in rest for label in part):
                raise InputError(f"column {self.names[j]!r} is ordered, but its chunks declare different orders")
        return grades

    def has_zone(self, j: int) -> bool:
        return bool(getattr(self.dtypes[j], "time_zone", None))

    def zone(self, j: int) -> str:
        return known_as(self.dtypes[j].time_zone)

    def matrix(self) -> Array | None:
        kinds = set(map(str, self._arrow_types))
        if kinds and kinds <= _ARROW_NUMBERS and self.n_rows:
            batches = self._given.to_batches() if hasattr(self._given, "to_batches") else [self._given]
            if len(batches) == 1 and (len(kinds) == 1 or "double" in kinds) and hasattr(batches[0], "to_tensor"):
                return np.asarray(batches[0].to_tensor(null_to_nan=True, row_major=False))
        dtypes: set[Any] = set(map(type, self.dtypes))
        if self._dictionaries or not all(dtype.is_integer() or dtype.is_float() for dtype in dtypes):
            return None
        return (self.frame if len(dtypes) == 1 else self.frame.cast(self.polars.Float64)).to_numpy()
