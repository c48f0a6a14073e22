"""From data and parameters to a fitted model: the one way that estimators, commands and clusters take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.model.model import Model
from weald.model.trees import Trees, join
from weald.training.bootstrap import Bootstrap
from weald.training.data import TrainingData, weights_to_fit
from weald.training.forest import forest_recipe, grow_forest, out_of_bag_scores
from weald.training.grower import Grower
from weald.training.logarithm import exponentiated, with_log_target
from weald.training.parameters import Parameters, usual_parameters
from weald.training.pruning import prune
from weald.training.ranked import rank_data
from weald.training.request import Learned, Request
from weald.training.tree import grow_tree
from weald.training.validation import cross_validated_alpha

Drawn = Bootstrap | int | None  # a tree's rows: their number if it took all, and None if it grew on a cluster


@dataclass(frozen=True)
class Fit:
    """A model, and what is known only while it is fitted."""

    model: Model
    seeds: Array  # of each tree
    drawn: list[Drawn]
    ccp_alpha: float = 0.0  # the strength that a single tree was pruned with
    out_of_bag: Array | None = None  # the rows' scores, if they were asked for
    rows_per_tree: int | None = None  # on a cluster


def learn_tree(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    return _learn(data, usual_parameters(data.target.task, "tree", **settings), request)


def learn_forest(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    return _learn(data, usual_parameters(data.target.task, "forest", **settings), request)


def _learn(data: TrainingData, parameters: Parameters, request: Request) -> Learned:
    if request.log_target:
        logged = _learn(with_log_target(data), parameters, replace(request, log_target=False))
        return Learned(exponentiated(logged.model), None if logged.out_of_bag is None else np.exp(logged.out_of_bag))
    fit = fit_model(
        data, parameters, request.seed, request.n_threads, n_workers=request.n_workers, on_progress=request.on_progress
    )
    return Learned(fit.model, fit.out_of_bag)


def fit_model(data: TrainingData, parameters: Parameters, seed: int, n_threads: int, **for_forest: Any) -> Fit:
    """A tree or a forest, as the parameters say."""
    if parameters.in_forest:
        return fit_forest(data, parameters, draw_seeds(seed, parameters.n_estimators), n_threads, **for_forest)
    return fit_tree(data, parameters, seed, n_threads)


def fit_tree(data: TrainingData, parameters: Parameters, seed: int, n_threads: int) -> Fit:
    if parameters.lookahead and parameters.max_depth is None and parameters.max_leaf_nodes is None:
        raise InputError(
            "lookahead needs max_depth or max_leaf_nodes: it judges a split by the tree that follows, "
            "and without a limit every such tree fits the training rows perfectly"
        )
    ranked = rank_data(data, weights_to_fit(data, parameters.class_weight, in_forest=False), parameters, n_threads)
    grower = Grower(ranked)

    def grow(rows: Array) -> Trees:
        return grow_tree(grower, rows, seed, n_threads)

    tree = grow(ranked.rows)
    alpha = parameters.ccp_alpha
    if isinstance(alpha, str):
        alpha = cross_validated_alpha(ranked, tree, grow, seed)
    model = ranked.data.model_of(prune(tree, alpha) if alpha else tree, "tree", ranked.is_weighted)
    model = replace(model, class_weights=ranked.class_weights) if ranked.is_weighted else model
    return Fit(model, np.array([seed]), [data.n_rows], float(alpha))


def fit_forest(
    data: TrainingData,
    parameters: Parameters,
    seeds: Array,
    n_threads: int,
    *,
    keep: Fit | None = None,
    n_workers: int = 0,
    on_progress: Callable[[int], Any] = lambda count: None,
) -> Fit:
    """Grow a tree from each seed, after the trees of a warm start's `keep`, by whose schema `data` is encoded.

    `n_workers` are those of joblib's backend. `on_progress` is told of each further count of finished trees.
    """
    recipe = forest_recipe(data, parameters, n_threads, keep is not None, seeds)
    data, bootstrap = recipe.whole or (recipe.ranked.data, recipe.bootstrap)
    fit = keep
    if len(seeds) or fit is None:
        trees = grow_forest(recipe, seeds, n_threads, on_progress, n_workers)
        is_weighted = recipe.is_weighted
        drawn: list[Drawn] = [bootstrap or data.n_rows] * len(seeds)
        if keep is not None:
            trees = join([keep.model.trees, trees])
            is_weighted = is_weighted or bool(keep.model.is_weighted)
            seeds = np.append(keep.seeds, seeds)
            drawn = keep.drawn + drawn
        fit = Fit(data.model_of(trees, "forest", is_weighted), seeds, drawn)
    if not parameters.oob_score:
        return fit
    bootstraps = [one for one in fit.drawn if isinstance(one, Bootstrap)]
    if len(bootstraps) < len(fit.drawn) or any(one.rows.max() >= data.n_rows for one in set(bootstraps)):
        raise InputError("oob_score needs every tree to be grown from a bootstrap of these rows")
    return replace(fit, out_of_bag=out_of_bag_scores(fit.model, data.matrix, bootstraps, fit.seeds, n_threads))


def draw_seeds(random: int | np.random.RandomState, n_trees: int) -> Array:
    random = np.random.RandomState(random) if isinstance(random, int) else random
    return np.asarray(random.randint(2**31 - 1, size=n_trees))
