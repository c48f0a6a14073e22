"""The weald command. A command is the function `run` in the file of its name, imported when asked for."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from weald import __version__
from weald.cli.terminal import STANDARD_OUTPUT, announce_compilation, clean_interrupts, notice, prepare_output
from weald.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130

COMMANDS = {
    "baseline": "Compare a readable model and forests on a table, checked for leaks.",
    "fit": "Train a model and save it.",
    "predict": "Add a model's predictions to every row of a table.",
    "evaluate": "Score a model on a table whose target is known.",
    "show": "Print or draw a model.",
    "explain": "Say why a model gave a row its prediction.",
    "export": "Write a model as SQL, Python, ONNX or dot.",
    "outcomes": "Work out precision and the confusion matrix from three rates.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if arguments is None:  # the process is ours
        # Imports make much that lasts and little garbage: searching it costs a fifth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        prepare_output()
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return 1
    except MemoryError:
        notice("weald: out of memory; use fewer rows, columns or trees")
        return 1
    except (InputError, OSError) as error:
        notice(f"weald: {_describe(error)}")
        if getattr(error, "filename", None) == STANDARD_OUTPUT:
            _abandon_output()
        return BAD_INPUT
    return status


def _abandon_output() -> None:
    """Python flushes again on its way out, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: list[str]) -> int:
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        run = import_module(f"weald.cli.{name}").run if name == chosen else lambda: None
        app.command(name, short_help=summary)(run)
    if chosen in COMMANDS.keys() - {"outcomes"} and "--help" not in arguments:  # outcomes runs no kernel
        announce_compilation()
    try:
        with clean_interrupts():
            typer.main.get_command(app).main(arguments, prog_name="weald")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _print_version(asked: bool) -> None:
    if asked:
        print(f"weald {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Exact, fast, readable decision trees and random forests.

    Start with: weald baseline --demo
    """


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return error._for_command() if isinstance(error, InputError) else str(error)
