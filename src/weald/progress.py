"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from weald.wording import printable

Update = Callable[..., None]  # takes `advance`, the steps just done; or by name `done`, `total` and `label`
GROWING_TREES = "Growing trees"


@contextmanager
def progress(label: str, total: int | None = None, is_shown: bool | None = None) -> Iterator[Update]:
    """Show a bar while the block runs, by default on a terminal. One that starts with a `total` counts, and stays."""
    if is_shown is None:
        is_shown = sys.stderr.isatty()
    if not is_shown:
        yield lambda *_, **__: None
        return
    from rich import progress as rich
    from rich.console import Console

    title = rich.TextColumn("{task.description}", markup=False)
    ends = [rich.TimeRemainingColumn(), rich.MofNCompleteColumn()] if total else [rich.TimeElapsedColumn()]
    columns = title, rich.BarColumn(), rich.TaskProgressColumn(), *ends
    with rich.Progress(*columns, console=Console(stderr=True), transient=not total, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label), total=total)

        def update(advance: int = 0, *, done: int | None = None, total: int | None = None, label: str = "") -> None:
            bar.update(task, advance=advance, completed=done, total=total, description=printable(label) or None)

        yield update
