"""The person at the terminal: options, notices on standard error, and Ctrl-C."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import current_thread, main_thread
from typing import Any

import typer

from weald.wording import printable


def option(text: str, metavar: str | None, *flags: str, least: int | None = None) -> Any:
    """An option whose help says its default in words, if at all."""
    return typer.Option(*flags, metavar=metavar, help=text, min=least, show_default=False)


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
                notice("Compiling for this machine (once per install)...")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
