"""From training data to a refined forest's model."""

from dataclasses import replace

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.errors import InputError
from weald.model.model import Model
from weald.model.output import Output
from weald.training.data import TrainingData, unit_for, weights_to_fit
from weald.training.parameters import usual_parameters
from weald.training.ranked import rank_data
from weald.training.refined.folds import find_originals, units_of
from weald.training.refined.losses import LogisticLoss, SoftmaxLoss, SquaredLoss
from weald.training.refined.parts import Table, summed
from weald.training.refined.recipe import fit_blend
from weald.training.refined.spread import fit_spread


def fit_refined(data: TrainingData, seed: int, n_threads: int, groups: Array | None = None) -> Model:
    """The same for any number of threads. `groups` numbers each row's patient, site, period or the like.

    With groups, the parts are judged on those that they did not see.
    """
    if is_sparse(data.matrix):
        raise InputError("a refined forest takes no sparse matrix; make it dense, or use a random forest")
    if data.target.n_outputs > 1:
        raise InputError(f"a refined forest predicts one column, not {data.target.n_outputs}; fit one for each")
    data = replace(data, weights=weights_to_fit(data, None, in_forest=True))
    if data.weights is not None and not data.weights.all():
        kept = np.flatnonzero(data.weights)
        data, groups = data.take(kept), None if groups is None else groups[kept]
    if data.n_rows < 2:
        raise InputError("a refined forest needs at least 2 rows, to judge by one that it left out; got 1 sample")
    centre, unit = _centre_and_unit(data)
    table, random = _table(data, centre, unit, groups, n_threads), np.random.default_rng(seed)
    blend = fit_blend(table, random, has_groups=groups is not None)
    trees, bias = summed(blend.parts, unit), blend.bias
    model = table.ranked.data.model_of(trees, "refined", table.ranked.is_weighted)
    if not table.has_classes:
        spread = fit_spread(table, blend, unit, random)
        return replace(model, output=Output(bias=(centre + unit * bias.item(),)), spread=spread)
    if isinstance(table.loss, LogisticLoss):  # half of the log odds for each class, so that either can be explained
        trees, bias = replace(trees, n_values=2, values=np.outer(trees.values, [-0.5, 0.5]).ravel()), bias * [-0.5, 0.5]
    return replace(model, trees=trees, output=Output(bias=tuple(bias.ravel().tolist()), link="softmax"))


def _centre_and_unit(data: TrainingData) -> tuple[float, float]:
    """Of a numeric target, which the parts see with a variance of one."""
    if data.target.classes:
        return 0.0, 1.0
    values, size = data.target.values, unit_for(data.target.values)
    return float(np.median(values / size) * size), float((values / size).std() * size) or 1.0


def _table(data: TrainingData, centre: float, unit: float, groups: Array | None, n_threads: int) -> Table:
    target, n_rows = data.target, data.n_rows
    parameters = usual_parameters(target.task, "forest", splitter="random")
    ranked = replace(rank_data(data, data.weights, parameters, n_threads), target_unit=1.0)
    originals = find_originals(ranked.data.matrix, target.values[:, 0])
    # Penalties count in rows, and a copy is no further evidence.
    weights = np.ones(n_rows) if data.weights is None else data.weights / data.weights.max()
    weights = weights * (weights.sum() / (weights**2).sum() * (originals == np.arange(n_rows)).mean())
    if not target.classes:
        loss, classes = SquaredLoss(target.values.T / unit - centre / unit, weights), np.zeros(n_rows, np.uint8)
    elif len(target.classes[0]) == 2:
        loss, classes = LogisticLoss(target.values.T * 1.0, weights), target.values[:, 0]
    else:
        loss, classes = SoftmaxLoss(np.ascontiguousarray(target.as_numbers().T), weights), target.values[:, 0]
    return Table(ranked, loss, units_of(originals, classes, groups), n_threads)
