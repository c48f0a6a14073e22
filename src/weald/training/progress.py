"""A bar that counts a forest's trees as they are grown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def tree_progress(n_trees: int, is_shown: bool) -> Iterator[Callable[[int], Any]]:
    if not is_shown:
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("Growing trees", total=n_trees)
        yield lambda count: bar.advance(task, count)
