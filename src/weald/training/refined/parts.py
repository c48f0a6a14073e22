"""The parts of a refined forest, and what they are all grown from."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.model.prediction import Predictor
from weald.model.trees import Trees, join
from weald.threads import in_order
from weald.training.grower import Grower, roots_for
from weald.training.ranked import RankedData, weighted_sample
from weald.training.refined.folds import Units
from weald.training.refined.losses import SoftmaxLoss, SquaredLoss

Item = TypeVar("Item")
Result = TypeVar("Result")

_MANY_LEVELS = 16  # fewer are not worth a search for subsets at every node
LOG_ODDS_STEP = 1 / 64  # see `on_grid`
_MOST_ROWS = 2**20  # that one tree is grown on
_SKETCH_WIDTH = 4
_ROWS_WORTH_THREADS = 2000


@dataclass(frozen=True)
class Part:
    """A sum of trees, times `scale`, plus `bias`; and each row's answer from those of them that did not see it."""

    trees: list[Trees]
    scale: float
    held_out: Array
    bias: Array | float = 0.0


@dataclass(frozen=True)
class Table:
    """The rows, ranked once for all the parts."""

    ranked: RankedData
    loss: SquaredLoss
    units: Units
    n_threads: int

    @property
    def matrix(self) -> Array:
        return np.asarray(self.ranked.data.matrix)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.loss, SoftmaxLoss)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        is_shared = self.n_threads > 1 and len(self.matrix) >= _ROWS_WORTH_THREADS
        return list(in_order(function, items, self.n_threads * is_shared, self.ranked.job.stop))

    def grower(self, targets: Array | None, column_share: float, at_random: bool, **limits: int) -> Grower:
        """For the squared error of `targets`, rows by numbers, which may change between trees; or for the classes."""
        job, (n_rows, n_columns) = self.ranked.job, self.matrix.shape
        parameters = replace(self.ranked.parameters, max_features=math.ceil(column_share * n_columns), **limits)  # type: ignore[arg-type]
        job = replace(job, limits=parameters.limits(n_rows, n_columns, 1.0), cuts_at_random=at_random)
        is_gated = job.gated_levels > _MANY_LEVELS
        job = replace(
            job, n_gated=int(is_gated.sum()), gated=job.gated[is_gated], gated_levels=job.gated_levels[is_gated]
        )
        if targets is not None:
            width, flat = targets.shape[1], targets.reshape(-1)
            job = replace(
                job,
                criterion=state.SQUARED_ERROR,
                has_class_groups=False,
                targets=flat,
                n_targets=width,
                n_values=width,
            )
        return Grower(replace(self.ranked, parameters=parameters, job=job))

    def bag(self, is_allowed: Array, random: np.random.Generator, most_rows: int = _MOST_ROWS) -> Array:
        """The allowed rows, or a draw of them, in the order that the grower needs."""
        rows = self.ranked.rows[is_allowed[self.ranked.rows]]
        return rows if len(rows) <= most_rows else rows[random.random(len(rows)) < most_rows / len(rows)]

    def sample(self, rows: Array) -> state.Sample:
        return weighted_sample(rows, self.loss.weights[rows] if self.ranked.is_weighted else None)


def grow(grower: Grower, sample: state.Sample, n_trees: int, random: np.random.Generator) -> Trees:
    """They are valid until this thread uses the grower again."""
    return grower.grow(sample, roots_for(random.integers(2**31, size=n_trees))).trees


def sketch_width(n_scores: int) -> int:
    return min(n_scores, _SKETCH_WIDTH)


def sketch(residuals: Array, random: np.random.Generator) -> Array:
    """Rows by a few signed sums of the classes' residuals. Splits on those are nearly as good, and cost far less."""
    if len(residuals) <= _SKETCH_WIDTH:
        return np.ascontiguousarray(residuals.T)
    sums = np.zeros((_SKETCH_WIDTH, residuals.shape[1]))
    for turn, k in enumerate(random.permutation(len(residuals))):
        own = sums[turn % _SKETCH_WIDTH]
        (np.add if random.random() < 0.5 else np.subtract)(own, residuals[k], out=own)
    return np.ascontiguousarray(sums.T)


def records_reached(trees: Trees, matrix: Array) -> Array:
    """Rows by trees."""
    leaves = Predictor(trees).leaves(matrix) + trees.node_starts[:-1]
    return np.asarray(trees.nodes["threshold"].take(leaves).astype(np.intp) + trees.leaf_starts[:-1])


def sums_by_record(trees: Trees, records: Array, amounts: Array) -> Array:
    """Of each row of `amounts`, over the table's rows that reach the record."""
    spread_out = (own.repeat(len(trees)) if len(trees) > 1 else own for own in amounts)
    return np.array([np.bincount(records.ravel(), own, trees.n_leaves) for own in spread_out])


def on_grid(values: Array, step: float) -> Array:
    """Few distinct values make a small file, and zeros are not stored at all."""
    return np.asarray(np.rint(values / step) * step + 0.0)


def with_values(trees: Trees, values: Array, is_sparse: bool) -> Trees:
    """A copy whose leaves hold these values, which are scores by records."""
    by_record, starts, classes = values.T, np.empty(0, np.int64), state.NO_INTEGERS
    if is_sparse:
        records, classes = np.nonzero(by_record)
        by_record, starts = by_record[records, classes], records.searchsorted(np.arange(len(by_record) + 1))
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


def summed(parts: Sequence[Part], unit: float) -> Trees:
    """All the parts' trees, with each part's scale in its leaves."""
    trees = join(trees for part in parts for trees in part.trees)
    sizes = [sum(len(trees.values) for trees in part.trees) for part in parts]
    return replace(trees, values=trees.values * np.repeat([part.scale * unit for part in parts], sizes))


def bagged(
    table: Table,
    grow_on: Callable[[Array, np.random.Generator], Trees],
    random: np.random.Generator,
    n_folds: int,
    n_deals: int = 1,
) -> Part:
    """The mean of trees that each leave out a fold. Unlike a bootstrap, that gives every row as many answers."""
    deals = [table.units.deal(n_folds, random) for _ in range(n_deals)]
    jobs = [(folds, fold) for folds in deals for fold in range(int(folds.max()) + 1)]

    def answer(job: tuple[tuple[Array, int], np.random.Generator]) -> tuple[Trees, Array, Array]:
        (folds, fold), own = job
        trees, left_out = grow_on(table.bag(folds != fold, own), own), np.flatnonzero(folds == fold)
        return trees, left_out, Predictor(trees).sums(table.matrix[left_out]).T / (len(trees) * n_deals)

    grown = table.each(answer, zip(jobs, random.spawn(len(jobs)), strict=True))
    held_out = np.zeros((grown[0][0].n_values, len(table.matrix)))
    for _, rows, answers in grown:
        held_out[:, rows] += answers
    return Part([trees for trees, _, _ in grown], 1 / sum(len(trees) for trees, _, _ in grown), held_out)


def own_folds(scores: Array, folds: Array) -> Array:
    """Of the scores of one model for each fold, each row's from the model that left it out."""
    return np.asarray(np.take_along_axis(scores, folds[None, None], axis=0)[0])
