"""The person at the terminal: options, output, notices on standard error, and Ctrl-C."""

import errno
import glob
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import typer

from weald.wording import printable

COMPILING = "Compiling for this machine; later runs will reuse the code..."
STANDARD_OUTPUT = "standard output"


def option(text: str, metavar: str | None, *flags: str, least: int | None = None) -> Any:
    """An option whose help says its default in words, if at all."""
    return typer.Option(*flags, metavar=metavar, help=text, min=least, show_default=False)


def table_files(text: str) -> Any:
    """An argument of several files, which may hold wildcards: Windows' shells leave those to the program."""
    return typer.Argument(metavar="FILE", help=text, callback=_expand_wildcards)


def _expand_wildcards(paths: list[Path] | None) -> list[Path]:
    """Replace each pattern by the files that it matches.

    A name that is there is taken as it is, and so is one that matches nothing.
    """
    found = []
    for path in paths or ():
        matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path)))
        found += [Path(match) for match in matches] or [path]
    return found


class _Redirected(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            number = errno.EPIPE if error.errno == errno.EINVAL else error.errno  # as Windows calls a closed pipe
            raise OSError(number, error.strerror, STANDARD_OUTPUT) from None


def prepare_output() -> None:
    """A file or a pipe gets UTF-8 on every system; a terminal gets what its encoding can spell."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        redirected = io.BufferedWriter(_Redirected(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(redirected, "utf-8", newline="\n", line_buffering=sys.stdout.write_through)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def clean_interrupts() -> Iterator[None]:
    """Make one Ctrl-C one KeyboardInterrupt.

    polars hooks the signal when it is imported and raises a second, in the midst of the cleaning up after the
    first; and native code may turn one into an error of its own.
    """
    if current_thread() is not main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt from None


@cache
def announce_compilation() -> None:
    """Explain the wait the first time that Numba finds a kernel missing from its cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                notice(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
