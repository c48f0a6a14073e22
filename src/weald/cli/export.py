"""weald export: a model as SQL, Python, ONNX or a Graphviz drawing."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

import weald
from weald.cli.export_check import Check
from weald.cli.follow_up import Horizons
from weald.cli.outputs import Force, check_may_replace, check_not_a_table, own_output
from weald.cli.reading import ModelFile, with_reading_options
from weald.cli.terminal import notice
from weald.cli.threshold import Threshold, load_at
from weald.data.tables import ReadOptions
from weald.errors import InputError
from weald.export.programs.onnx import to_onnx
from weald.export.programs.python import to_python
from weald.export.programs.sql import to_sql
from weald.export.programs.verify import Runner, onnx_runner, python_runner, sql_runner
from weald.files import check_output
from weald.model.model import Model
from weald.wording import printable

_SUFFIXES = {"sql": ".sql", "python": ".py", "onnx": ".onnx", "dot": ".dot"}


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    to: Annotated[Literal["sql", "python", "onnx", "dot"], typer.Option(help="What to write.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="By default, standard output.")
    ] = None,
    force: Force = False,
    dialect: Annotated[str | None, typer.Option(metavar="NAME", help="sqlite (default), postgresql or duckdb.")] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table to select from; by default, data.")
    ] = None,
    schema: Annotated[str | None, typer.Option(metavar="NAME", help="The schema that the table is in.")] = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="COL", help="A column to pass along; repeatable.")] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Also give each class's probability.")] = False,
    threshold: Threshold = None,
    horizons: Horizons = None,
    check: Annotated[Path | None, typer.Option(metavar="FILE", help="Run the export on these rows first.")] = None,
    server: Annotated[str | None, typer.Option(metavar="URL", help="The PostgreSQL server for --check.")] = None,
) -> None:
    """Write a model in a form that gives the same predictions without weald.

    --check first runs the export on a file's rows. If it predicts differently from the model, nothing is written and
    the exit status is 1.

    \b
    Examples:
      weald export tree.weald --to sql --dialect postgresql --table patients --keep id
      weald export forest.weald --to onnx -o forest.onnx --check new.csv
    """
    for_sql = {"--dialect": dialect, "--table": table, "--schema": schema, "--keep": keep, "--server": server}
    if to != "sql" and (stray := [flag for flag, value in for_sql.items() if value]):
        raise InputError(f"{stray[0]} goes with --to sql, not with --to {to}")
    if to == "dot" and check is not None:
        raise InputError("--check runs sql, python or onnx; dot is a drawing")
    kind = f"an export to {to}"
    if output is not None:
        check_output(output, filter(None, [model_file, check]))
        check_not_a_table(output, "the export", _SUFFIXES[to])
        check_may_replace(output, kind, force)
    elif to == "onnx" and sys.stdout.isatty():
        raise InputError("ONNX is not text; name a file with -o")
    model = load_at(model_file, threshold).with_horizons(horizons or ())
    dialect = dialect or "sqlite"
    if to == "sql":
        name = [*filter(None, [schema]), table or "data"]
        content = to_sql(model, name, dialect, keep=keep or (), probabilities=probabilities).encode()
    elif to == "python":
        content = to_python(model, probabilities=probabilities).encode()
    else:
        content = to_onnx(model).SerializeToString() if to == "onnx" else _dot(model).encode()
    if check is not None:
        with _runner(model, to, content, dialect, server) as runner:
            Check(model, runner, check, to, dialect).run(reading)
    _write(content, output, kind)


def _dot(model: Model) -> str:
    if model.kind == "rules":
        raise InputError("--to dot draws a tree; weald show prints a rule list")
    if model.kind != "tree":
        raise InputError("--to dot draws one tree; for a tree of this forest, use weald show --tree N --plot FILE")
    return str(weald.export_graphviz(model, filled=True))


def _runner(model: Model, to: str, content: bytes, dialect: str, server: str | None) -> AbstractContextManager[Runner]:
    if to == "sql":
        return sql_runner(model, dialect, server)
    return nullcontext(python_runner(content.decode()) if to == "python" else onnx_runner(model, content))


def _write(content: bytes, output: Path | None, kind: str) -> None:
    if output is not None:
        with own_output(output, kind) as stream:
            stream.write(content)
        notice(f"Wrote {output}")
    elif sys.stdout.isatty():
        print(printable(content.decode()), end="")
    else:
        sys.stdout.buffer.write(content)
