"""Grow a forest: batches of trees on threads, each tree from its own seed, so threads never change a bit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.model.editing import relisted
from weald.model.model import Model
from weald.model.trees import Trees, join
from weald.threads import in_order
from weald.training.backends import on_backend
from weald.training.bootstrap import Bootstrap, bootstrap_of, bootstrap_size
from weald.training.data import TrainingData, weights_to_fit
from weald.training.grower import Grower, roots_for
from weald.training.parameters import Parameters
from weald.training.pruning import prune
from weald.training.ranked import RankedData, rank_data, weighted_sample

_ROWS_A_BATCH = 2**14  # small trees share a call to the kernel
_ROWS_A_TASK = 2**19  # and more of them a task in another process, which costs milliseconds


@dataclass(frozen=True, eq=False)
class ForestRecipe:
    """All that it takes to turn seeds into trees. It can be pickled and sent to another process."""

    ranked: RankedData
    bootstrap: Bootstrap | None
    balances_draws: bool = False  # weighs the classes equally within each tree's draw
    ccp_alpha: float = 0.0
    class_factors: Array | None = None  # or weighs each class's draws by these

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        ranked = replace(self.ranked, data=replace(self.ranked.data, matrix=None))  # the job has its cells too
        return ForestRecipe, (ranked, self.bootstrap, self.balances_draws, self.ccp_alpha, self.class_factors)

    @cached_property
    def grower(self) -> Grower:
        return Grower(self.ranked)

    @property
    def is_weighted(self) -> bool:
        return self.ranked.is_weighted or self.balances_draws or self.class_factors is not None

    def grow(self, seeds: Array) -> Trees:
        if self.bootstrap is not None and (self.balances_draws or self.class_factors is not None):
            trees = join(self._grow_reweighted(self.bootstrap, seed) for seed in seeds)
        else:
            sample = self.ranked.sample() if self.bootstrap is None else self.bootstrap.sample
            trees = self.grower.grow(sample, roots_for(seeds)).trees
        if self.ccp_alpha:
            return join(relisted(prune(trees[i], self.ccp_alpha)) for i in range(len(trees)))
        return join([trees]) if self.grower.reuses_buffers else trees

    def _grow_reweighted(self, bootstrap: Bootstrap, seed: int) -> Trees:
        counts = bootstrap.counts(seed)
        drawn = np.flatnonzero(counts)
        rows, counts = bootstrap.rows[drawn], counts[drawn].astype(np.float64)
        weights = counts.copy()
        for labels in self.ranked.data.target.values[rows].T:
            if self.balances_draws:
                sizes = np.bincount(labels, counts)
                weights *= bootstrap.n_draws / np.count_nonzero(sizes) / sizes[labels]
            elif self.class_factors is not None:
                weights *= self.class_factors[labels]
        return self.grower.grow(weighted_sample(rows, weights), roots_for([seed])).trees


def forest_recipe(data: TrainingData, parameters: Parameters, n_threads: int, keeps_schema: bool) -> ForestRecipe:
    if not parameters.bootstrap and parameters.max_samples is not None:
        raise InputError(
            "`max_sample` cannot be set if `bootstrap=False`. "
            "Either switch to `bootstrap=True` or set `max_sample=None`."
        )
    if not parameters.bootstrap and parameters.oob_score:
        raise InputError("Out of bag estimation only available if bootstrap=True")
    weights = weights_to_fit(data, None if parameters.balances_draws else parameters.class_weight, in_forest=True)
    ranked, bootstrap = rank_data(data, weights, parameters, n_threads, keeps_schema), None
    if parameters.bootstrap:
        n_draws = bootstrap_size(parameters.max_samples, len(ranked.rows), weights)
        bootstrap = bootstrap_of(ranked.rows, weights, n_draws)
    return ForestRecipe(ranked, bootstrap, parameters.balances_draws, float(parameters.ccp_alpha))


def batches_of(seeds: Array, n_rows: int, n_threads: int, is_remote: bool) -> list[Array]:
    size = max(1, min((_ROWS_A_TASK if is_remote else _ROWS_A_BATCH) // n_rows, -(-len(seeds) // (4 * n_threads))))
    return [seeds[start : start + size] for start in range(0, len(seeds), size)]


def grow_forest(
    recipe: ForestRecipe, seeds: Array, n_threads: int, on_progress: Callable[[int], Any], n_workers: int
) -> Trees:
    batches = batches_of(seeds, len(recipe.ranked.rows), n_workers or n_threads, is_remote=n_workers > 1)

    def reporting(parts: Iterator[Trees]) -> Iterator[Trees]:
        for part in parts:
            on_progress(len(part))
            yield part

    if n_workers > 1:
        parts = on_backend(recipe.grow, batches, n_workers)
    else:
        n_threads = recipe.grower.threads_for(n_threads, len(seeds))
        parts = in_order(recipe.grow, batches if n_threads else [seeds], n_threads, recipe.ranked.job.stop)
    try:
        return join(reporting(parts), len(seeds))
    finally:
        parts.close()


def out_of_bag_scores(model: Model, matrix: Any, bootstraps: list[Bootstrap], seeds: Array, n_threads: int) -> Array:
    """Each row's scores from the trees that did not draw it, which stand in for all; NaN if all did."""
    n_rows = matrix.shape[0]
    in_bag, n_votes = np.empty((len(seeds), (n_rows + 7) // 8), np.uint8), np.full(n_rows, len(seeds))
    is_drawn = np.zeros(n_rows, bool)
    for tree, (bootstrap, seed) in enumerate(zip(bootstraps, seeds, strict=True)):
        is_drawn[:] = False
        is_drawn[bootstrap.rows] = bootstrap.counts(seed) > 0
        in_bag[tree] = np.packbits(is_drawn, bitorder="little")
        n_votes -= is_drawn
    divisors = np.where(n_votes > 0, n_votes, np.nan)[:, None] * model.output.divisor / len(seeds)
    return replace(model.output, divisor=1).scores(model.predictor.sums(matrix, n_threads, in_bag) / divisors)
