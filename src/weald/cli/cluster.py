"""--cluster, and folders of Parquet files, for `fit` and `predict`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from weald.cli.terminal import notice, option
from weald.data.tables import ReadOptions
from weald.errors import InputError
from weald.files import refuse_overwrite
from weald.threads import count_threads

if TYPE_CHECKING:
    from weald.dask.tables import RemoteTable

Cluster = Annotated[str | None, option("A Dask scheduler's address, or 'local', the default for a folder.", "ADDRESS")]


def needs_cluster(address: str | None, paths: Sequence[Path]) -> bool:
    return address is not None or any(path.is_dir() for path in paths)


@contextmanager
def on_cluster(
    address: str | None, paths: Sequence[Path], options: ReadOptions, output: Path | None, jobs: int | None
) -> Iterator["RemoteTable | None"]:
    """Connect to the cluster, if one is needed, so that forests grow on it.

    It yields the table if the workers can read it themselves, which they can with Parquet; otherwise None.
    """
    if not needs_cluster(address, paths):
        yield None
        return
    try:
        from weald.dask.client import connect
    except ModuleNotFoundError:
        install = "pip install 'dask[dataframe,distributed]'"
        raise InputError(f"--cluster and folders of Parquet files need Dask: {install}") from None
    from joblib import parallel_config

    from weald.dask.parquet import is_parquet, list_slices
    from weald.dask.tables import RemoteTable

    others = [path for path in paths if not (path.is_dir() or is_parquet(path))]
    if others and any(path.is_dir() for path in paths):
        raise InputError(f"{others[0]} is not a Parquet file, so it cannot be read together with a folder")
    if not others and options.skipped:
        raise InputError("--skip-lines is for a file of text, not for Parquet files on a cluster")
    slices = [] if others else list_slices(paths)
    if output is not None:
        refuse_overwrite(output, {part.path for part in slices})
    with connect(address or "local", count_threads(jobs or -1)) as client, parallel_config("dask"):
        yield RemoteTable(client, slices, options, notice) if slices else None
