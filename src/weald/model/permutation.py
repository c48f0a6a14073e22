"""What taking one column's value from another row does to a model's squared error."""

from collections.abc import Sequence

import numpy as np

from weald.arrays import Array
from weald.kernels.fitted.permutation import PermutationWork, measure_rises
from weald.model.model import Model
from weald.threads import count_threads, share_out

WIDE = 64  # columns; beyond this, rerouting beats predicting again
_ROWS_A_CALL = 256


def rises_in_error(model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int) -> Array:
    """Input columns by rows: the rise in squared error when the row takes that column's value from its donor."""
    if matrix.shape[1] <= WIDE or model.output.link != "identity":
        return rises_by_predicting(model, matrix, donors, wanted, n_jobs)
    rises = rises_by_rerouting(model, matrix, donors, wanted, n_jobs)[: len(model.schema.inputs.columns)]
    if dates := sorted({part.source for part in model.schema.parts.values()}):
        rises[dates] = rises_by_predicting(model, matrix, donors, wanted, n_jobs, dates)
    return rises


def rises_by_predicting(
    model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int, inputs: Sequence[int] = ()
) -> Array:
    """For these input columns, or else for all. A date takes its calendar parts along."""

    def errors(rows: Array | slice) -> Array:
        return np.asarray(((model.scores(matrix[rows], n_jobs) - wanted[rows]) ** 2).sum(axis=1))

    inputs = inputs or range(len(model.schema.inputs.columns))
    before, rises = errors(slice(None)), np.zeros((len(inputs), len(matrix)))
    for rise, source in zip(rises, inputs, strict=True):
        together = [source, *(j for j, part in model.schema.parts.items() if part.source == source)]
        values = matrix[:, together]
        matrix[:, together] = values[donors]
        differs = matrix[:, source] != values[:, 0]
        changed = differs if 0 < np.mean(differs) < 0.5 else slice(None)
        rise[changed] = errors(changed) - before[changed]
        matrix[:, together] = values
    return rises


def rises_by_rerouting(model: Model, matrix: Array, donors: Array, wanted: Array, n_jobs: int) -> Array:
    """In a time that does not grow with the columns, for a model with no link. `matrix` is in C order."""
    (n_rows, width), n_values = matrix.shape, model.trees.n_values
    residuals, rises = model.scores(matrix, n_jobs) - wanted, np.zeros(matrix.shape)

    def measure(start: int) -> None:
        work = PermutationWork(
            cells=matrix.ravel(),
            donors=donors,
            divisor=float(model.output.divisor),
            residuals=residuals.ravel(),
            rises=rises.ravel(),
            last_turn=np.full(width, -1, np.int64),
            turned=np.empty(width + 1, np.int64),
            new_sums=np.zeros(width * n_values),
            old_sums=np.zeros(width * n_values),
        )
        measure_rises(model.trees.for_kernels, work, start, min(start + _ROWS_A_CALL, n_rows))

    share_out(measure, range(0, n_rows, _ROWS_A_CALL), count_threads(n_jobs))
    return rises.T
