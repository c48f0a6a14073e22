"""Isolation forests (Liu, Ting and Zhou, 2008): random cuts set an odd row apart sooner than an ordinary one."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.schema import Schema
from weald.data.targets import Target
from weald.data.tasks import ANOMALY
from weald.kernels.layout import LEAF
from weald.model.conditions import AtMost
from weald.model.editing import behind_exits, route_missing_as
from weald.model.model import Model
from weald.model.output import Output
from weald.model.trees import Trees, join
from weald.training.bootstrap import bootstrap_of
from weald.training.categories import with_arranged_levels
from weald.training.data import TrainingData, weights_to_fit
from weald.training.fit import Fit, draw_seeds, fit_forest
from weald.training.forest import forest_recipe
from weald.training.parameters import Parameters
from weald.training.ranked import rows_by_class
from weald.training.request import Learned, Request

_USUAL_TREES = 100  # this and the next are the paper's, and scikit-learn's
USUAL_ROWS = 256  # of a tree
_ROWS_WITHOUT_NEW_LABEL = 100  # a new label is as odd as it is likely that so many new rows bring none


def learn(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    data = replace(data, target=Target(stand_in_target(data.n_rows)[:, None]))
    n_trees = settings.get("n_estimators", _USUAL_TREES)
    parameters = isolation_parameters(n_trees, min(USUAL_ROWS, data.n_rows))
    return Learned(fit_isolation(data, parameters, draw_seeds(request.seed, n_trees), request.n_threads).model)


def stand_in_target(n_rows: int) -> Array:
    """Make a target that differs in every row, since the grower splits a node only while its targets differ."""
    return np.arange(n_rows, dtype=np.float64)


def isolation_parameters(n_trees: int, n_draws: int, replaces: bool = False) -> Parameters:
    return Parameters(
        criterion="squared_error",
        splitter="random",
        max_features=1,
        max_depth=(max(n_draws, 2) - 1).bit_length(),
        n_estimators=n_trees,
        max_samples=n_draws,
        replaces=replaces,
        is_supervised=False,
    )


def fit_isolation(
    data: TrainingData,
    parameters: Parameters,
    seeds: Array,
    n_threads: int,
    columns: list[Array] | None = None,
    keep: Fit | None = None,
    **for_forest: Any,
) -> Fit:
    """Grow an isolation tree from each seed.

    `data` has a `stand_in_target`, and `columns` are those that each tree may cut. See also `fit_forest`.
    """
    if keep is not None:
        data = _with_new_labels_missing(data)
    if columns is None or not len(seeds):
        fit = fit_forest(data, parameters, seeds, n_threads, keep=keep, **for_forest)
    else:
        fit = _fit_on_columns(data, parameters, seeds, columns, keep)
    schema = _with_new_codes(fit.model.schema)
    trees = fit.model.trees
    if len(seeds):
        grown = _with_path_lengths(trees[len(trees) - len(seeds) :])
        grown = _with_odd_labels(grown, schema, data, seeds) if schema.categorical else grown
        trees = grown if keep is None else join([keep.model.trees, grown])
    model = replace(fit.model, schema=schema, trees=trees, kind="isolation", task=ANOMALY, threshold=0.5)
    return replace(fit, model=replace(model, output=isolation_output(trees)))


def _with_new_codes(schema: Schema) -> Schema:
    """Give new labels the code after the rarest. A weekday or month that training lacked is no new label."""
    if not schema.categorical:
        return schema
    columns = list(schema.columns)
    for j in schema.inputs.categorical:
        if n_labels := len(columns[j].categories):
            columns[j] = replace(columns[j], new_code=n_labels)
    return replace(schema, columns=tuple(columns))


def _with_new_labels_missing(data: TrainingData) -> TrainingData:
    """Make new labels missing for a warm start, since the grower knows only the first fit's labels."""
    if not data.schema.categorical:
        return data
    new_codes = np.array([column.new_code for column in data.schema.columns], np.float64)
    return replace(data, matrix=np.where(data.matrix == new_codes, np.nan, data.matrix))


def _with_odd_labels(trees: Trees, schema: Schema, data: TrainingData, seeds: Array) -> Trees:
    """Make a new label odd, and a missing value as rare as any label where training had none.

    A cut falls between labels that a tree drew, so none would set a new label apart. Trees therefore first ask for one:
    the more of them, the less a new label is to be expected.
    """
    rarest = np.full(len(schema.columns), np.nan)
    rarest[[j for j in schema.categorical if j not in trees.missing_in]] = np.inf
    trees = route_missing_as(trees, rarest.tolist())
    columns = [j for j in schema.categorical if schema.columns[j].new_code is not None]
    exits = [AtMost(j, len(schema.columns[j].categories) - 0.5, missing_goes_left=True) for j in columns]
    shares = np.array([(1 - _probability_of_new_label(data.matrix[:, j])) ** _ROWS_WITHOUT_NEW_LABEL for j in columns])
    draws = seeds / 2**31  # from 0 to 1, and the same for a tree of a warm start
    return join(
        behind_exits(trees[index], list(compress(exits, draw < shares)), value=1.0) for index, draw in enumerate(draws)
    )


def _probability_of_new_label(codes: Array) -> float:
    """Good and Turing's estimate: the share of rows whose label no other row has."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return float(np.count_nonzero(counts == 1) / len(codes))


def flagging(model: Model, matrix: Any, share: float, n_threads: int) -> Model:
    """Set the model's threshold so that this share of the rows is above it."""
    return replace(model, threshold=-float(np.percentile(-model.scores(matrix, n_threads), 100 * share)))


def mean_path_length(n_rows: Array) -> Array:
    """How many more cuts it would take, on average, to set apart one of so many rows."""
    n = np.maximum(n_rows, 3.0)
    return np.where(n_rows > 2, 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n, n_rows - 1.0)


def isolation_output(trees: Trees) -> Output:
    """Make the output that turns path lengths into scores.

    A row's paths are measured against the usual ones, added in the same order so that equal paths score 0.5.
    """
    n_draws = np.add.reduceat(trees.leaf_weights, trees.leaf_starts[:-1])
    usual = float(mean_path_length(n_draws).cumsum()[-1])
    return Output(usual, link="isolation") if usual else Output(bias=(1.0,), link="isolation")


def _with_path_lengths(trees: Trees) -> Trees:
    leaves = np.flatnonzero(trees.nodes["feature"] == LEAF)
    lengths = mean_path_length(trees.leaf_rows)
    lengths[trees.records()[leaves]] += trees.locate_nodes().depths[leaves]
    return replace(trees, values=lengths, leaf_losses=np.zeros(len(lengths)))


def _fit_on_columns(
    data: TrainingData, parameters: Parameters, seeds: Array, columns: list[Array], keep: Fit | None
) -> Fit:
    """Grow each tree on a copy of its rows, in which all columns but its own are constant."""
    weights = weights_to_fit(data, None, in_forest=True)
    data = data if keep else with_arranged_levels(data, weights, parameters)
    data = replace(data, matrix=data.matrix.tocsr()) if is_sparse(data.matrix) else data
    n_draws = int(parameters.max_samples or 0)
    on_all = replace(parameters, bootstrap=False, max_samples=None)
    bootstrap = bootstrap_of(rows_by_class(data, weights), weights, n_draws, parameters.replaces)
    parts = [keep.model.trees] if keep else []
    for seed, own in zip(seeds[:, None], columns, strict=True):
        places, counts = np.unique(bootstrap.draws(seed), return_counts=True)
        drawn = data.take(bootstrap.rows[places])
        is_cut = np.isin(np.arange(data.matrix.shape[1]), own)
        matrix = drawn.matrix.multiply(is_cut) if is_sparse(drawn.matrix) else np.where(is_cut, drawn.matrix, 0)
        parts.append(forest_recipe(replace(drawn, matrix=matrix, weights=counts * 1.0), on_all, 1, True).grow(seed))
    model = data.model_of(join(parts), "forest", bootstrap.weights is not None)
    earlier = keep or Fit(model, seeds[:0], [])
    return Fit(model, np.append(earlier.seeds, seeds), earlier.drawn + [bootstrap] * len(seeds))
