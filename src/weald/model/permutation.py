"""What taking one column's value from another row does to a model's squared error."""

import numpy as np

from weald.arrays import Array
from weald.data.encoding import as_dense
from weald.kernels.fitted.permutation import SIDE_PATH, Swaps, sum_side_paths
from weald.model.model import Model
from weald.threads import count_threads, share_out

# The size of a block of rows changes only the time and the memory.
_CELLS_A_BLOCK = 2**16
_FEWEST_ROWS = 16
_MOST_ROWS = 2048


def rises_in_error(
    model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int | None, votes: Array | None = None
) -> Array:
    """Input columns by rows: the rise in squared error when the row takes that column's value from its donor.

    A date takes its calendar parts along. With `votes`, trees by rows, those that vote on a row stand in for all.
    """
    n_rows, width = matrix.shape
    n_trees = len(model.trees)
    n_threads = count_threads(n_jobs)
    rises = np.zeros((len(model.schema.inputs.columns), n_rows))
    sources = np.arange(width, dtype=np.int32)
    sources[list(model.schema.derived)] = [derived.source for derived in model.schema.derived.values()]
    step = max(_FEWEST_ROWS, min(_CELLS_A_BLOCK // width, _MOST_ROWS, -(-n_rows // n_threads)))

    def measure(start: int) -> None:
        rows = np.arange(start, min(start + step, n_rows))
        voters = np.ones((n_trees, len(rows)), bool) if votes is None else votes[:, rows]
        work = _swaps(as_dense(matrix[np.append(rows, donors[rows])]), sources, voters, model.trees.n_values)
        sum_side_paths(model.trees.for_kernels, work)
        sums = work.sums.reshape(-1, model.trees.n_values)
        new = work.new_sums.reshape(-1, model.trees.n_values)
        old = work.old_sums.reshape(new.shape)
        cells = np.flatnonzero(work.last_turn >= 0)
        scales = n_trees / voters.sum(axis=0)[:, None]
        own, columns = np.divmod(cells, width)
        before = ((model.output.scores(sums * scales) - wanted[rows]) ** 2).sum(axis=1)
        after = model.output.scores((sums[own] + (new[cells] - old[cells])) * scales[own])
        rises[columns, start + own] = ((after - wanted[start + own]) ** 2).sum(axis=1) - before[own]

    share_out(measure, range(0, n_rows, step), n_threads)
    return rises


def _swaps(own_and_donated: Array, sources: Array, votes: Array, n_values: int) -> Swaps:
    n_rows = votes.shape[1]
    n_cells = own_and_donated.size // 2
    return Swaps(
        n_rows=n_rows,
        cells=np.ascontiguousarray(own_and_donated, np.float64).ravel(),
        sources=sources,
        votes=np.ascontiguousarray(votes, np.uint8).ravel(),
        sums=np.zeros(n_rows * n_values),
        last_turn=np.full(n_cells, -1, np.int32),
        new_sums=np.zeros(n_cells * n_values),
        old_sums=np.zeros(n_cells * n_values),
        nodes=np.empty(n_rows, np.int32),
        side_paths=np.empty(n_cells + 1, SIDE_PATH),
        moving=np.empty(n_cells + 1, np.int32),
    )
