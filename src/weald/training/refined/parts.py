"""The parts of a refined forest, and the steps that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.model.prediction import Predictor
from weald.model.trees import Trees, join
from weald.training.grower import Grower, roots_for
from weald.training.refined.problem import Problem

N_FOLDS = 5
LOG_ODDS_STEP = 1 / 64  # see `on_grid`
_SKETCH_WIDTH = 4


@dataclass(frozen=True)
class Part:
    """A sum of trees, times `scale`, plus `bias`; and each row's answer from those of them that did not see it."""

    trees: list[Trees]
    scale: float
    held_out: Array
    bias: Array | float = 0.0


def grow(grower: Grower, sample: state.Sample, n_trees: int, random: np.random.Generator) -> Trees:
    """Grow trees on a sample. They are valid until this thread uses the grower again."""
    return grower.grow(sample, roots_for(random.integers(2**31, size=n_trees))).trees


def sketch_width(n_scores: int) -> int:
    return min(n_scores, _SKETCH_WIDTH)


def sketch(residuals: Array, random: np.random.Generator) -> Array:
    """Reduce the classes' residuals to a few columns to split on.

    Rows by a few signed sums of the classes' residuals. Splits on those are nearly as good, and cost far less.
    """
    if len(residuals) <= _SKETCH_WIDTH:
        return np.ascontiguousarray(residuals.T)
    sums = np.zeros((_SKETCH_WIDTH, residuals.shape[1]))
    for turn, k in enumerate(random.permutation(len(residuals))):
        own = sums[turn % _SKETCH_WIDTH]
        sign = 1 if random.random() < 0.5 else -1
        own += sign * residuals[k]
    return np.ascontiguousarray(sums.T)


def records_reached(trees: Trees, matrix: Array) -> Array:
    """Find the leaf record that each row reaches in each tree, as rows by trees."""
    leaves = Predictor(trees).leaves(matrix) + trees.node_starts[:-1]
    return np.asarray(trees.nodes["threshold"].take(leaves).astype(np.intp) + trees.leaf_starts[:-1])


def sums_by_record(trees: Trees, records: Array, amounts: Array) -> Array:
    """Sum each row of `amounts` over the table's rows that reach each leaf record."""
    spread_out = (own.repeat(len(trees)) if len(trees) > 1 else own for own in amounts)
    return np.array([np.bincount(records.ravel(), own, trees.n_leaves) for own in spread_out])


def on_grid(values: Array, step: float) -> Array:
    """Round to multiples of `step`. Few distinct values make a small file, and zeros are not stored at all."""
    return np.asarray(np.rint(values / step) * step + 0.0)


def with_values(trees: Trees, values: Array, is_sparse: bool) -> Trees:
    """A copy whose leaves hold these values, which are scores by records."""
    by_record = values.T
    starts = np.empty(0, np.int64)
    classes = state.NO_INTEGERS
    if is_sparse:
        records, classes = np.nonzero(by_record)
        starts = records.searchsorted(np.arange(len(by_record) + 1))
        by_record = by_record[records, classes]
    return replace(
        trees,
        criterion=state.SQUARED_ERROR,
        n_values=len(values),
        values=by_record.flatten(),
        value_starts=starts,
        value_classes=classes.astype(np.int32),
        leaf_losses=np.zeros(values.shape[1]),
        **{name: getattr(trees, name).copy() for name in ("routing", "subsets", "leaf_rows", "leaf_weights")},
        nodes=trees.nodes.view(np.uint8).copy().view(trees.nodes.dtype),
    )


def summed(parts: Sequence[Part], target_scale: float) -> Trees:
    """All the parts' trees, with each part's scale in its leaves."""
    trees = join(trees for part in parts for trees in part.trees)
    sizes = [sum(len(trees.values) for trees in part.trees) for part in parts]
    return replace(trees, values=trees.values * np.repeat([part.scale * target_scale for part in parts], sizes))


def bagged(
    problem: Problem,
    grow_on: Callable[[Array, int, np.random.Generator], Trees],
    deals: list[Array],
    random: np.random.Generator,
) -> Part:
    """The mean of trees that each leave out a fold of a deal. Unlike a bootstrap, that gives every row as many answers.

    `grow_on` takes the rows to grow on, and the fold that they lack.
    """
    jobs = [(folds, fold) for folds in deals for fold in range(int(folds.max()) + 1)]

    def answer(job: tuple[tuple[Array, int], np.random.Generator]) -> tuple[Trees, Array, Array]:
        (folds, fold), own = job
        trees = grow_on(problem.bag(folds != fold, own), fold, own)
        left_out = np.flatnonzero(folds == fold)
        return trees, left_out, Predictor(trees).sums(problem.matrix[left_out]).T / (len(trees) * len(deals))

    grown = problem.each(answer, zip(jobs, random.spawn(len(jobs)), strict=True))
    held_out = np.zeros((grown[0][0].n_values, len(problem.matrix)))
    for _, rows, answers in grown:
        held_out[:, rows] += answers
    forests = [trees for trees, _, _ in grown]
    return Part(forests, 1 / sum(map(len, forests)), held_out)


def own_folds(scores: Array, folds: Array) -> Array:
    """Pick each row's scores from the model that left it out, given the scores of one model for each fold."""
    return np.asarray(np.take_along_axis(scores, folds[None, None], axis=0)[0])
