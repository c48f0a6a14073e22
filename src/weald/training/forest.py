"""Grow a forest: batches of trees on threads, each tree from its own seed, so threads never change a bit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.kernels.state import Sample
from weald.model.editing import relisted
from weald.model.model import Model
from weald.model.trees import Pile, Trees, join
from weald.threads import run_on_threads, share_out
from weald.training.backends import on_backend
from weald.training.bootstrap import Bootstrap, bootstrap_of, bootstrap_size
from weald.training.categories import a_row_of_each_level, with_arranged_levels
from weald.training.data import TrainingData, weights_to_fit
from weald.training.grower import Grower, roots_for
from weald.training.parameters import UNLIMITED, Parameters
from weald.training.pruning import prune
from weald.training.ranked import RankedData, rank_data, rows_by_class, weighted_sample

_ROWS_A_BATCH = 2**17  # small trees share a call to the kernel
_ROWS_A_TASK = 2**19  # and more of them a task in another process, which costs milliseconds
_ROWS_WORTH_A_CALL = 2**12  # fewer grow in the time that Python takes over one
_CELLS_OF_SHORT_BATCH = 2**29  # rows times searched columns: about a second, which Ctrl-C can wait for


@dataclass(frozen=True, eq=False)
class ForestRecipe:
    """All that it takes to turn seeds into trees. It can be pickled and sent to another process."""

    ranked: RankedData
    bootstrap: Bootstrap | None
    balances_draws: bool = False  # weighs the classes equally within each tree's draw
    ccp_alpha: float = 0.0
    class_factors: Array | None = None  # or weighs each class's draws by these
    whole: tuple[TrainingData, Bootstrap] | None = None  # if `ranked` has only the rows that some tree draws

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        ranked = replace(self.ranked, data=replace(self.ranked.data, matrix=None))  # the job has its cells too
        return ForestRecipe, (ranked, self.bootstrap, self.balances_draws, self.ccp_alpha, self.class_factors)

    @cached_property
    def grower(self) -> Grower:
        return Grower(self.ranked)

    @property
    def is_weighted(self) -> bool:
        draws_by_weight = self.bootstrap is not None and self.bootstrap.weights is not None
        return self.ranked.is_weighted or draws_by_weight or self._reweights

    @property
    def rows_a_tree(self) -> int:
        return min(len(self.ranked.rows), self.bootstrap.n_draws if self.bootstrap else UNLIMITED)

    @property
    def most_cells_a_tree(self) -> int:
        """The work of the deepest tree there could be, in which each split takes off one row."""
        depth = min(self.rows_a_tree, self.ranked.job.limits.max_depth)
        return self.grower.cells_of(self.rows_a_tree * depth)

    @property
    def _reweights(self) -> bool:
        return self.balances_draws or self.class_factors is not None

    @property
    def usual_sample(self) -> Sample | None:
        """One that the grower treats as it does every tree's, unless all rows with their weights would do."""
        if self.bootstrap is None:
            return None
        return weighted_sample(self.ranked.rows[:1], np.full(1, 0.5) if self._reweights else None)

    def grow(self, seeds: Array) -> Trees:
        return self.kept(self.grow_in_place(seeds))

    def kept(self, trees: Trees) -> Trees:
        """What `grow_in_place` gave, for good."""
        return join([trees]) if self.grower.reuses_buffers else trees

    def grow_in_place(self, seeds: Array) -> Trees:
        """They are valid until this thread grows again."""
        if self.bootstrap is not None and self._reweights:
            trees = join(self._grow_reweighted(self.bootstrap, seed) for seed in seeds)
        else:
            sample = self.ranked.sample() if self.bootstrap is None else self.bootstrap.sample_for(seeds)
            trees = self.grower.grow(sample, roots_for(seeds)).trees
        if self.ccp_alpha:
            return join(relisted(prune(trees[i], self.ccp_alpha)) for i in range(len(trees)))
        return trees

    def _grow_reweighted(self, bootstrap: Bootstrap, seed: int) -> Trees:
        counts = bootstrap.counts(seed)
        drawn = np.flatnonzero(counts)
        rows = bootstrap.rows[drawn]
        counts = counts[drawn].astype(np.float64)
        weights = counts.copy()
        for labels in self.ranked.data.target.values[rows].T:
            if self.balances_draws:
                sizes = np.bincount(labels, counts)
                weights *= bootstrap.n_draws / np.count_nonzero(sizes) / sizes[labels]
            elif self.class_factors is not None:
                weights *= self.class_factors[labels]
        return self.grower.grow(weighted_sample(rows, weights), roots_for([seed])).trees


def forest_recipe(
    data: TrainingData, parameters: Parameters, n_threads: int, keeps_schema: bool, seeds: Array | None = None
) -> ForestRecipe:
    """Given `seeds`, it may serve for those trees only: if they draw few rows, no other row is ranked."""
    if not parameters.bootstrap and parameters.max_samples is not None:
        raise InputError(
            "`max_sample` cannot be set if `bootstrap=False`. "
            "Either switch to `bootstrap=True` or set `max_sample=None`."
        )
    if not parameters.bootstrap and parameters.oob_score:
        raise InputError("Out of bag estimation only available if bootstrap=True")
    weights = weights_to_fit(data, None if parameters.balances_draws else parameters.class_weight, in_forest=True)
    if not keeps_schema:
        data = with_arranged_levels(data, weights, parameters)
    bootstrap = whole = rows = None
    if parameters.bootstrap:
        rows = rows_by_class(data, weights)
        n_draws = bootstrap_size(parameters.max_samples, len(rows), weights)
        bootstrap = bootstrap_of(rows, weights, n_draws, parameters.replaces)
        if seeds is not None and 0 < len(seeds) * n_draws < len(rows):
            whole = data, bootstrap
            limits = parameters.limits(len(rows), 1, 1.0)  # shares are of all rows
            parameters = replace(parameters, min_samples_split=limits.min_samples_split)
            parameters = replace(parameters, min_samples_leaf=limits.min_samples_leaf)
            data, bootstrap = _only_drawn(data, bootstrap, seeds)
            weights = rows = None
    ranked = rank_data(data, weights, parameters, n_threads, keeps_schema=True, rows=rows)
    return ForestRecipe(ranked, bootstrap, parameters.balances_draws, float(parameters.ccp_alpha), whole=whole)


def _only_drawn(data: TrainingData, bootstrap: Bootstrap, seeds: Array) -> tuple[TrainingData, Bootstrap]:
    """The rows that these trees draw, and a bootstrap that draws the same from among them."""
    is_drawn = np.zeros(len(bootstrap.rows), bool)
    is_drawn[bootstrap.draws(seeds)] = is_drawn[a_row_of_each_level(data, bootstrap.rows)] = True
    places = np.maximum(is_drawn.cumsum(dtype=np.int32) - 1, 0)  # any will do for a row that is never drawn
    return data.take(bootstrap.rows[is_drawn]), replace(bootstrap, rows=places)


def batches_of(seeds: Array, n_rows: int, n_threads: int, is_remote: bool) -> list[Array]:
    """On threads they shrink towards the end, so that all threads finish together."""
    most = max(1, (_ROWS_A_TASK if is_remote else _ROWS_A_BATCH) // n_rows)
    least = -(-len(seeds) // (4 * n_threads)) if is_remote else -(-_ROWS_WORTH_A_CALL // n_rows)
    batches = []
    while len(seeds):
        size = min(most, least if is_remote else max(least, len(seeds) // (2 * n_threads - 1)))
        batches.append(seeds[:size])
        seeds = seeds[size:]
    return batches


def grow_forest(
    recipe: ForestRecipe, seeds: Array, n_threads: int, on_progress: Callable[[int], Any], n_workers: int
) -> Trees:
    if n_workers > 1:
        return _grow_on_backend(recipe, seeds, on_progress, n_workers)
    n_threads = recipe.grower.threads_for(n_threads, len(seeds), recipe.usual_sample)
    batches = batches_of(seeds, recipe.rows_a_tree, max(n_threads, 1), is_remote=False)
    forest = _SharedForest(recipe, len(seeds), on_progress)
    numbered = list(enumerate(batches))
    if len(batches[0]) * recipe.most_cells_a_tree <= _CELLS_OF_SHORT_BATCH:
        share_out(forest.add, numbered, n_threads)
    else:
        run_on_threads(forest.add, numbered, n_threads, recipe.ranked.job.stop)
    return forest.pile.finished()


class _SharedForest:
    """The threads that grow the batches also copy them into the forest, so that no one thread copies them all."""

    def __init__(self, recipe: ForestRecipe, n_trees: int, on_progress: Callable[[int], Any]) -> None:
        self.pile = Pile(n_trees)
        self._recipe = recipe
        self._on_progress = on_progress
        self._lock = threading.Lock()
        self._n_reserved = 0
        self._early: dict[int, Trees] = {}  # batches whose place is not known until an earlier one is done

    def add(self, batch: tuple[int, Array]) -> None:
        number, seeds = batch
        trees = self._recipe.grow_in_place(seeds)
        if number != self._n_reserved:  # it may stay behind, and this thread will grow again
            trees = self._recipe.kept(trees)
        copies = []
        with self._lock:
            self._early[number] = trees
            while self._n_reserved in self._early:
                copies.append(self.pile.reserve(self._early.pop(self._n_reserved)))
                self._n_reserved += 1
            self._on_progress(len(seeds))
        while copies:
            copies.pop()()


def _grow_on_backend(recipe: ForestRecipe, seeds: Array, on_progress: Callable[[int], Any], n_workers: int) -> Trees:
    def reporting(parts: Iterator[Trees]) -> Iterator[Trees]:
        for part in parts:
            on_progress(len(part))
            yield part

    batches = batches_of(seeds, recipe.rows_a_tree, n_workers, is_remote=True)
    with closing(on_backend(recipe.grow, batches, n_workers)) as parts:
        return join(reporting(parts), len(seeds))


def out_of_bag_scores(model: Model, matrix: Any, bootstraps: list[Bootstrap], seeds: Array, n_threads: int) -> Array:
    """Each row's scores from the trees that did not draw it, which stand in for all; NaN if all did."""
    n_rows = matrix.shape[0]
    in_bag = np.empty((len(seeds), (n_rows + 7) // 8), np.uint8)
    n_votes = np.full(n_rows, len(seeds))
    is_drawn = np.zeros(n_rows, bool)
    for tree, (bootstrap, seed) in enumerate(zip(bootstraps, seeds, strict=True)):
        is_drawn[:] = False
        is_drawn[bootstrap.rows] = bootstrap.counts(seed) > 0
        in_bag[tree] = np.packbits(is_drawn, bitorder="little")
        n_votes -= is_drawn
    divisors = np.where(n_votes > 0, n_votes, np.nan)[:, None] * model.output.divisor / len(seeds)
    return replace(model.output, divisor=1).scores(model.predictor.sums(matrix, n_threads, in_bag) / divisors)
