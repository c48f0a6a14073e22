"""Forests on a local Dask cluster of one-thread workers: a table larger than its memory, and two workers against one.

The table is generated a partition at a time, each time that it is read, so no disk is measured.
"""

import os
import resource
import sys
import time

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
from distributed import Client

import weald
from benchmarks.measure import print_table
from weald.dask.client import local_cluster
from weald.model.file import to_bytes

LIMIT = 800_000_000  # bytes a worker
COLUMNS, PARTITION_ROWS, LARGE_PARTITIONS = 40, 100_000, 150


def partition(number: int, n_rows: int = PARTITION_ROWS) -> pd.DataFrame:
    rng = np.random.default_rng(number)
    cells = rng.random((COLUMNS, n_rows))
    score = cells[0] * cells[1] + np.sin(6 * cells[2]) * cells[3] + rng.normal(0, 0.1, n_rows)
    return pd.DataFrame(cells.T, columns=[f"x{j}" for j in range(COLUMNS)], copy=False).assign(y=(score > 0.25) * 1)


def table(n_partitions: int) -> dd.DataFrame:
    return dd.from_map(partition, range(n_partitions), meta=partition(0, 0))


def forest(n_trees: int) -> weald.RandomForestClassifier:
    return weald.RandomForestClassifier(n_trees, random_state=0)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def larger_than_memory(client: Client) -> list[tuple[str, str]]:
    size, processes = LARGE_PARTITIONS * partition(0).memory_usage().sum(), client.run(os.getpid)
    start = time.perf_counter()
    fitted = weald.dask.fit(forest(16), table(LARGE_PARTITIONS), target="y")
    seconds, held_out = time.perf_counter() - start, partition(LARGE_PARTITIONS)
    restarted = set(processes.values()) - set(client.run(os.getpid).values())
    return [
        (
            f"Table of {LARGE_PARTITIONS * PARTITION_ROWS:,} rows ({size / 1e9:.1f} GB), to both workers' limits",
            f"{size / 2 / LIMIT:.2f}x",
        ),
        ("Workers restarted", str(len(restarted))),
        ("A worker's peak memory, to its limit", f"{max(client.run(peak_bytes).values()) / LIMIT:.2f}x"),
        ("The client's peak memory, to the table", f"{peak_bytes() / size:.2f}x"),
        ("Rows a tree", f"{fitted.rows_per_tree_:,}"),
        ("Held-out accuracy", f"{fitted.score(held_out.drop(columns='y'), held_out.y):.3f}"),
        ("Time for 16 trees", f"{seconds:.0f} s"),
    ]


def long_fits() -> dict[str, tuple[float, bytes]]:
    """Each way's seconds and model, on the workers that there are now."""
    rows = partition(0)

    def on_partitions() -> weald.RandomForestClassifier:
        return weald.dask.fit(forest(800), table(4), target="y", rows_per_tree=100_000, quiet=True)

    def on_joblib() -> weald.RandomForestClassifier:
        with joblib.parallel_config("dask"):
            return forest(800).fit(rows.drop(columns="y"), rows.y)

    results = {}
    for name, fit in {"`weald.dask.fit`": on_partitions, "`fit` on joblib's Dask backend": on_joblib}.items():
        start = time.perf_counter()
        fitted = fit()
        results[name] = time.perf_counter() - start, to_bytes(fitted)
    return results


def main() -> None:
    small = partition(0, 1000)
    forest(1).fit(small.drop(columns="y"), small.y)  # compiles, so that the workers find the kernels on disk
    with local_cluster(2, 1, LIMIT) as cluster, Client(cluster) as client:
        lines = larger_than_memory(client)
        two = long_fits()
        client.retire_workers(list(client.nthreads())[:1])
        assert len(client.nthreads()) == 1
        for name, (seconds, model) in long_fits().items():
            verdict = "the same model" if model == two[name][1] else "ANOTHER MODEL"
            lines.append(
                (f"{name}: two workers' speed, to one's ({seconds:.0f} s)", f"{seconds / two[name][0]:.2f}x, {verdict}")
            )
    print_table(["Measure", "Result"], map(list, lines))


if __name__ == "__main__":
    main()
