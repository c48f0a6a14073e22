"""Run an export for real on a polars frame, to compare its predictions with the model's."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any

import polars as pl

from weald.errors import InputError
from weald.export.programs.dialects import DuckDB, SQLite, dialect_named
from weald.export.programs.onnx import onnx_inputs
from weald.export.programs.program import unused_prefix
from weald.export.programs.sql import to_sql
from weald.model.model import Model

Runner = Callable[[pl.DataFrame], list[Any]]

_TABLE = "weald_check"
_TYPES = {
    pl.Boolean: "BOOLEAN",
    pl.Float32: "REAL",
    pl.Float64: "DOUBLE PRECISION",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Time: "TIME",
    pl.Duration: "INTERVAL",
}


def python_runner(source: str) -> Runner:
    module: dict[str, Any] = {}
    exec(compile(source, "<export>", "exec"), module)
    return lambda frame: [module["predict"](row) for row in frame.iter_rows(named=True)]


def onnx_runner(model: Model, content: bytes) -> Runner:
    session = _needed("onnxruntime", "onnxruntime").InferenceSession(content, providers=["CPUExecutionProvider"])
    return lambda frame: session.run(["prediction"], onnx_inputs(model, frame))[0].tolist()


@contextmanager
def sql_runner(model: Model, dialect: str, server: str | None = None) -> Iterator[Runner]:
    """Run a model's query on rows in a temporary table: in memory or, for PostgreSQL, on the user's `server`."""
    language = dialect_named(dialect)
    key = unused_prefix("row", model.schema.names)
    query = to_sql(model, _TABLE, dialect, keep=[key])

    def run(frame: pl.DataFrame) -> list[Any]:
        frame = frame.select(pl.nth(frame.columns.index(name)) for name in model.schema.names).with_row_index(key)
        columns = ", ".join(f"{language.name(name)} {_type(dtype)}" for name, dtype in frame.schema.items())
        connection.execute(f"CREATE TEMPORARY TABLE {_TABLE} ({columns})")
        fill(connection, _in_utc(frame))
        try:
            answers = {row: prediction for prediction, *_, row in connection.execute(query).fetchall()}
        except driver.Error as error:
            raise InputError(f"{language.title} stops: {str(error).strip().splitlines()[0][:200]}") from None
        connection.execute(f"DROP TABLE {_TABLE}")
        return [answers[row] for row in range(frame.height)]

    if isinstance(language, SQLite):
        driver = import_module("sqlite3")
        address = ":memory:"
        fill = _fill_sqlite
    elif isinstance(language, DuckDB):
        driver = _needed("duckdb", "duckdb")
        address = ":memory:"
        fill = _fill_duckdb
    elif server:
        driver = _needed("psycopg", "'psycopg[binary]'")
        address = server
        fill = _fill_postgresql
    else:
        raise InputError("a check of PostgreSQL needs a server to run on; name one with --server")
    try:
        with closing(driver.connect(address)) as connection:
            yield run
    except driver.Error as error:
        raise InputError(f"{language.title} could not run the check: {str(error).strip()[:500]}") from None


def _needed(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this check needs {module}: pip install {package}") from None


def _type(dtype: pl.DataType) -> str:
    if getattr(dtype, "time_zone", None):
        return "TIMESTAMPTZ"
    return "BIGINT" if dtype.is_integer() else _TYPES.get(dtype.base_type(), "TEXT")


def _in_utc(frame: pl.DataFrame) -> pl.DataFrame:
    zoned = (series for series in frame if getattr(series.dtype, "time_zone", None))
    return frame.with_columns(series.dt.convert_time_zone("UTC") for series in zoned)


def _fill_sqlite(connection: Any, frame: pl.DataFrame) -> None:
    """Insert the rows. SQLite has no types for times: moments are ISO text, and durations are seconds."""
    times = [series for series in frame if series.dtype.is_temporal()]
    plain = [s.dt.total_microseconds().to_numpy() / 1e6 if s.dtype == pl.Duration else s.dt.to_string() for s in times]
    frame = frame.with_columns(pl.Series(series.name, values) for series, values in zip(times, plain, strict=True))
    connection.executemany(f"INSERT INTO {_TABLE} VALUES ({', '.join('?' * frame.width)})", frame.iter_rows())


def _fill_duckdb(connection: Any, frame: pl.DataFrame) -> None:
    """Insert the rows as a list for each column, which needs no PyArrow and is far quicker than a statement a row."""
    lists = ", ".join(f"UNNEST(?::{_type(dtype)}[])" for dtype in frame.dtypes)
    connection.execute(f"INSERT INTO {_TABLE} SELECT {lists}", [series.to_list() for series in frame])


def _fill_postgresql(connection: Any, frame: pl.DataFrame) -> None:
    connection.execute("SET jit = off")  # compiling a forest takes far longer than running it
    with connection.cursor().copy(f"COPY {_TABLE} FROM STDIN") as copy:
        for row in frame.iter_rows():
            copy.write_row(row)
