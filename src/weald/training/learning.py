"""From data and parameters to a fitted model. A forest estimator takes the same steps one by one, for warm starts."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.model.model import Model
from weald.model.trees import Trees
from weald.training.bootstrap import bootstrap_of
from weald.training.data import TrainingData, weights_to_fit
from weald.training.forest import ForestRecipe, grow_forest, out_of_bag_scores
from weald.training.grower import Grower
from weald.training.parameters import Parameters
from weald.training.problem import Problem, pose_problem
from weald.training.pruning import prune
from weald.training.settings import UNLIMITED
from weald.training.tree import grow_tree
from weald.training.validation import cross_validated_alpha


def learn_tree(data: TrainingData, parameters: Parameters, seed: int, n_threads: int) -> tuple[Model, float]:
    """Also returns the strength that it was pruned with."""
    if parameters.lookahead and parameters.max_depth is None and parameters.max_leaf_nodes is None:
        raise InputError(
            "lookahead needs max_depth or max_leaf_nodes: it judges a split by the tree that follows, "
            "and without a limit every such tree fits the training rows perfectly"
        )
    weights = weights_to_fit(data, parameters.class_weight, in_forest=False)
    problem = _pose(data, weights, parameters, n_threads, keeps_schema=False)
    grower = Grower(problem)

    def grow(rows: Array) -> Trees:
        return grow_tree(grower, rows, seed, n_threads)

    tree, alpha = grow(problem.rows), parameters.ccp_alpha
    if isinstance(alpha, str):
        alpha = cross_validated_alpha(problem, tree, grow, seed)
    tree = prune(tree, alpha) if alpha else tree
    model = data.model_of(problem.schema, tree, is_forest=False, is_weighted=problem.is_weighted)
    return replace(model, class_weights=problem.class_weights), float(alpha)


def learn_forest(
    data: TrainingData,
    parameters: Parameters,
    seed: int,
    n_threads: int,
    on_progress: Callable[[int], Any] = lambda count: None,
    scores_out_of_bag: bool = False,
) -> tuple[Model, Array | None]:
    """Also returns the rows' out-of-bag scores, if they are asked for."""
    recipe = forest_recipe(data, parameters, n_threads)
    seeds = draw_seeds(np.random.RandomState(seed), parameters.n_estimators)
    trees = grow_forest(recipe, seeds, n_threads, on_progress)
    model = data.model_of(recipe.problem.schema, trees, is_forest=True, is_weighted=recipe.is_weighted)
    if not scores_out_of_bag or recipe.bootstrap is None:
        return model, None
    drawn = [recipe.bootstrap] * len(seeds)
    return model, out_of_bag_scores(model, recipe.problem.matrix, drawn, seeds, n_threads)


def draw_seeds(random: np.random.RandomState, n_trees: int) -> Array:
    return np.asarray(random.randint(2**31 - 1, size=n_trees))


def forest_recipe(
    data: TrainingData, parameters: Parameters, n_threads: int, keeps_schema: bool = False
) -> ForestRecipe:
    balances_draws = parameters.bootstrap and parameters.class_weight == "balanced_subsample"
    class_weight = None if balances_draws else parameters.class_weight
    weights = weights_to_fit(data, class_weight, in_forest=True)
    problem, bootstrap = _pose(data, weights, parameters, n_threads, keeps_schema), None
    if parameters.bootstrap:
        bootstrap = bootstrap_of(problem.rows, weights, count_draws(parameters.max_samples, len(problem.rows), weights))
    return ForestRecipe(problem, bootstrap, balances_draws, float(parameters.ccp_alpha))


def count_draws(max_samples: float | None, n_rows: int, weights: Array | None) -> int:
    if max_samples is None or isinstance(max_samples, Integral):
        count = int(max_samples or n_rows)
    else:
        count = max(1, int(max_samples * (n_rows if weights is None else weights.sum())))
        if count < max(10, n_rows ** (1 / 3)):
            message = f"max_samples={max_samples} results in a low number ({count}) of bootstrap samples"
            warnings.warn(f"{message}; a whole number may be what is meant", stacklevel=5)
    if count > UNLIMITED:
        raise InputError(f"max_samples asks for {count:,} draws a tree; the limit is {UNLIMITED:,}")
    return count


def _pose(
    data: TrainingData, weights: Array | None, parameters: Parameters, n_threads: int, keeps_schema: bool
) -> Problem:
    n_rows = len(data.target.values) if weights is None else int(np.count_nonzero(weights))
    settings = parameters.settings(data.schema, data.target, n_rows)
    return pose_problem(data.schema, data.matrix, data.target, weights, settings, n_threads, keeps_schema)
