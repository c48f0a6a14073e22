"""From a frame, an array or a sparse matrix to the matrix of numbers that trees are grown on and read."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, cast, get_args

import numpy as np

from weald.arrays import Array
from weald.data.calendar import calendar_columns
from weald.data.derived import with_derived_columns, with_derived_values
from weald.data.frames import ArrayFrame, Frame, Orders, frame_of, is_frame
from weald.data.labels import distinct_labels, plain_label
from weald.data.schema import SECONDS_IN_A_DAY, TIMES, Column, Kind, NumberColumns, Schema, numeric_schema
from weald.data.text import fingerprints
from weald.data.zones import NO_ZONE, zone_complaint
from weald.errors import InputError

_NO_SPARSE_CATEGORIES = "Categorical features not supported with sparse input"
_LABEL_TYPES = frozenset([str, bool, int, np.bool_, np.int8, np.int16, np.int32, np.int64])
_NUMBER_TYPES = _LABEL_TYPES - {str} | {float, np.float32, np.float64}


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def as_dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def learn_schema(
    data: Any,
    categorical_features: Any = "from_dtype",
    orders: Orders | None = None,
    calendar: bool = False,
    sources_only: Collection[str] = (),
    kinds: Mapping[str, Kind] | None = None,
) -> tuple[Schema, Any]:
    """Learn the schema of training data, and encode the data by it.

    `orders` are those that the frame cannot hold itself. With `calendar`, dates also give their weekday, month and
    hour, as columns after the data's own. The columns named in `sources_only` give such derived columns, but are no
    features themselves: the matrix holds a constant in their place, on which no tree can split.
    `kinds` are those of the columns of text: "category" if they are labels too, and otherwise "text".
    """
    is_automatic = categorical_features is None or isinstance(categorical_features, str)
    kinds = kinds or {}
    if is_automatic and not kinds and not is_frame(data):
        return numeric_schema(data.shape[1]), encode(numeric_schema(data.shape[1]), data)
    if is_sparse(data):
        raise NotImplementedError(_NO_SPARSE_CATEGORIES)
    frame = frame_of(data)
    names, is_named = column_names(frame)
    chosen = set() if is_automatic else chosen_positions("categorical_features", categorical_features, names, is_named)
    if not (chosen or sources_only or kinds) and (whole := frame.matrix()) is not None:
        return Schema(NumberColumns(len(names), names), is_named), whole
    columns = []
    codes = {}  # of the category columns, which need not be read twice
    for j, name in enumerate(names):
        kind = kinds.get(name) or _learn_kind(frame.kind(j), name, j in chosen, categorical_features)
        if kind == "category":
            indexes, labels = frame.factorize(j)
            grades = [] if j in chosen else frame.grades(j) or (orders or {}).get(name, [])
            columns.append(Column(name, kind, distinct_labels(grades or _in_order(labels)), is_ordered=bool(grades)))
            codes[j] = _recode(columns[j], indexes, labels)
        elif kind in ("date", "datetime"):
            columns.append(Column(name, kind, zone=frame.zone(j) if frame.has_zone(j) else NO_ZONE))
        else:
            columns.append(Column(name, kind))
    schema = Schema(tuple(columns), is_named)
    matrix = _encode_frame(schema, frame, range(len(names)), codes)
    if calendar and not schema.is_numeric:
        schema = with_derived_columns(schema, calendar_columns(schema, matrix))
    matrix = with_derived_values(schema, matrix, data)
    if sources_only:
        matrix = matrix.copy("K") if schema.is_numeric else matrix  # it may be the caller's own
        schema = without_features(schema, matrix, sources_only)
    return schema, matrix


def column_names(frame: Frame) -> tuple[list[str], bool]:
    """Name a frame's columns as a schema does, and say whether the names are the user's own."""
    is_named = all(isinstance(name, str) for name in frame.names)
    names = frame.names if is_named else [f"feature_{j}" for j in range(len(frame.names))]
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"X has more than one column named {repeated!r}")
    return names, is_named


def without_features(schema: Schema, matrix: Array, names: Collection[str]) -> Schema:
    """Mark the named input columns as no features, and make them constant in `matrix` itself."""
    columns = list(schema.columns)
    for j, name in enumerate(schema.names):
        if name in names:
            columns[j] = replace(columns[j], is_feature=False)
            matrix[:, j] = 0
    return replace(schema, columns=tuple(columns))


def chosen_positions(parameter: str, chosen: Any, names: list[str], is_named: bool) -> set[int]:
    """Find the columns that a parameter gives as names, positions or a mask."""
    items = list(np.asarray(chosen, dtype=object).ravel())
    count = len(names)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise InputError(f"{parameter} as a boolean mask must have shape ({count},), not ({len(items)},)")
        return {j for j, item in enumerate(items) if item}
    for item in items:
        if not isinstance(item, str | int | np.integer):
            raise InputError(f"{parameter} must be an array-like of bool, int or str, but has {item!r}")
        if isinstance(item, str) and not (is_named and item in names):
            raise InputError(f"{parameter} names {item!r}, which is not a column of X")
        if not isinstance(item, str) and not 0 <= item < count:
            raise InputError(f"{parameter} has {item}, but must be in [0, n_features - 1] = [0, {count - 1}]")
    return {names.index(item) if isinstance(item, str) else int(item) for item in items}


def _learn_kind(found: str, name: str, is_chosen: bool, categorical_features: Any) -> Kind:
    if is_chosen and found not in TIMES:
        return "category"
    if found == "coded":
        return "category" if isinstance(categorical_features, str) else "number"
    if found == "category" and categorical_features is None:
        raise InputError(f"column {name!r} holds text, but categorical_features is None")
    if found not in (*get_args(Kind), "empty"):
        raise InputError(f"column {name!r} holds {found}; it must be all numbers, all text or all dates")
    return "number" if found == "empty" else cast(Kind, found)


def _in_order(labels: list[Any]) -> list[Any]:
    """Sort labels, so that the model does not depend on the order of the rows or on a frame's own codes."""
    return sorted(set(map(plain_label, labels)), key=lambda label: (isinstance(label, str), label))


def _recode(column: Column, indexes: Array, labels: list[Any]) -> Array:
    codes = [column.new_code if column.is_new(label) else column.code_of(label) for label in labels]
    return np.array([*codes, None], np.float64).take(indexes, mode="wrap")


def encode(schema: Schema, data: Any) -> Any:
    """Turn data into the schema's numbers: a category is its code, and what is missing is NaN.

    So is a label that training never saw, unless its column has a `new_code`.
    """
    matrix = _encode_inputs(schema.inputs, data)
    if schema.missing_values:
        matrix = _without_missing_values(schema, matrix)
    return with_derived_values(schema, as_dense(matrix), data) if schema.derived else matrix


def _without_missing_values(schema: Schema, matrix: Any) -> Array:
    """Put NaN for the values that count as missing, in a copy: the matrix may be the caller's own."""
    copy = np.array(as_dense(matrix), np.float64)
    for j, values in schema.missing_values.items():
        for value in values:
            copy[copy[:, j] == value, j] = np.nan
    return copy


def _encode_inputs(schema: Schema, data: Any) -> Any:
    n_columns = len(schema.columns)
    if is_frame(data):
        frame = frame_of(data)
        if schema.is_named and frame.names != schema.names and any(isinstance(n, str) for n in frame.names):
            return _encode_frame(schema, frame, _positions_by_name(schema, frame), {})
        _check_shape((frame.n_rows, len(frame.names)), n_columns)
        return _encode_frame(schema, frame, range(n_columns), {})
    if is_sparse(data):
        return _checked_sparse(schema, data)
    may_mix_types = not schema.is_numeric and isinstance(data, list | tuple)
    array = np.asarray(data, dtype=object if may_mix_types else None)
    _check_shape(array.shape, n_columns)
    if array.dtype.kind in "mM" and schema.is_numeric:  # as scikit-learn reads it, and so as it was fitted
        return array.astype(np.float64)
    if array.dtype.kind in "biuf" and not (schema.labelled or schema.texts):
        return array
    return _encode_frame(schema, frame_of(array), range(n_columns), {})


def _check_shape(shape: tuple[int, ...], n_columns: int) -> None:
    if len(shape) != 2:
        raise InputError(f"X must be a table of rows and columns, but its shape is {shape}")
    if shape[1] != n_columns:
        raise InputError(f"X has {shape[1]} features, but the model is expecting {n_columns} features as input")


def _checked_sparse(schema: Schema, matrix: Any) -> Any:
    _check_shape(matrix.shape, len(schema.columns))
    if schema.labelled or schema.texts:
        raise NotImplementedError(_NO_SPARSE_CATEGORIES)
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)  # with no stale flags
    matrix.check_format(full_check=True)  # kernels trust the indexes
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.nnz and np.isnan(matrix.data.min()):
        raise InputError("Input X contains NaN, which a sparse matrix cannot use for missing values")
    return matrix


def _positions_by_name(schema: Schema, frame: Frame) -> list[int]:
    positions = {name: j for j, name in enumerate(frame.names)}
    if absent := [name for name in schema.names if name not in positions]:
        raise InputError(f"the model needs the column {absent[0]!r}, which X does not have")
    return [positions[name] for name in schema.names]


def _encode_frame(schema: Schema, frame: Frame, positions: Any, known: dict[int, Array]) -> Array:
    if isinstance(positions, range) and schema.is_numeric and (whole := frame.matrix()) is not None:
        return whole
    if frame.n_rows == 1 and not known:
        return _encode_row(schema, frame, positions)
    matrix = np.empty((frame.n_rows, len(schema.columns)), order="F")
    for j, (column, position) in enumerate(zip(schema.columns, positions, strict=True)):
        matrix[:, j] = known.pop(j) if j in known else _encode_column(column, frame, position)
    return matrix


def _encode_row(schema: Schema, frame: Frame, positions: Any) -> Array:
    """Encode a frame of one row from its cells: asking for each column would cost far more than the trees do."""
    cells = frame.first_row()
    values: list[Any] = []
    for column, position in zip(schema.columns, positions, strict=True):
        cell = cells[position]
        cell_type = type(cell)
        if cell_type in _NUMBER_TYPES and (column.kind == "number" or cell != cell):
            values.append(cell)
        elif cell is None:
            values.append(np.nan)
        elif cell_type in _LABEL_TYPES and (code := column.spellings.get(cell)) is not None:
            values.append(code)
        else:
            values.append(np.ravel(_encode_column(column, frame, position))[0])
    return np.array([values], np.float64)


def _encode_column(column: Column, frame: Frame, position: int) -> Any:
    if column.kind == "category":
        return _recode(column, *frame.factorize(position, column.categories))
    if column.kind == "text":
        return fingerprints(*frame.factorize(position))
    if isinstance(frame, ArrayFrame) and column.kind != "number":
        frame = frame.typed(position)
        position = 0
    found = frame.kind(position)
    kinds = {column.kind, "number" if found == "coded" else found}
    may_be_encoded = isinstance(frame.names[position], int) and found not in TIMES  # as in a plain array
    if len(kinds) > 1 and kinds != {"date", "datetime"} and not may_be_encoded:
        if not frame.factorize(position)[1]:
            return np.nan  # a column with nothing in it has no type to speak of
        plural = found if " " in found else f"{found}s"
        holds = "text" if found == "category" else plural
        raise InputError(f"column {column.name!r} holds {holds}, but the model was trained on {column.kind}s")
    try:
        numbers = frame.numbers(position)
    except (TypeError, ValueError) as error:
        advice = "name it in categorical_features, or pass a data frame"
        raise InputError(f"column {column.name!r} is not numbers ({error}); {advice}") from None
    if found in ("date", "datetime") and not np.isnan(numbers).all():
        _check_zone(column, frame.has_zone(position))
    if column.kind != "date" or found == "number":
        return numbers
    days = numbers / SECONDS_IN_A_DAY
    return np.floor(days) if column.is_whole_days else days


def _check_zone(column: Column, has_zone: bool) -> None:
    if complaint := zone_complaint(column.zone, has_zone):
        if has_zone:
            advice = "Convert it to the clock of training and drop the zone"
        else:
            advice = "Give it the zone that its times are in"
        ways = "dt.replace_time_zone in polars or dt.tz_localize in pandas"
        raise InputError(f"column {column.name!r} {complaint}. {advice}, with {ways}")
