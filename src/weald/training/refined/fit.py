"""From training data to a refined forest's model."""

from dataclasses import replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.linking import link_rows
from weald.data.tasks import CLASSIFICATION
from weald.errors import InputError
from weald.model.interval import Spread
from weald.model.model import Model
from weald.model.output import Output
from weald.training.data import TrainingData, weights_to_fit
from weald.training.fit import fit_model
from weald.training.logarithm import with_log_target
from weald.training.parameters import usual_parameters
from weald.training.refined.losses import LogisticLoss
from weald.training.refined.parts import summed
from weald.training.refined.problem import Problem, RowGroups, is_in_one_group, ranked_problem
from weald.training.refined.rare_labels import with_rare_labels_pooled
from weald.training.refined.recipe import Blend, fit_blend, forest_alone
from weald.training.refined.spread import fit_spread
from weald.training.refined.taming import tamed
from weald.training.request import Learned, Request

# With fewer rows than this, or more in classes that have one group, a plain forest did better on generated tables.
_FEWEST_ROWS = 8
_MOST_LONE_SHARE = 0.25


def learn(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    return Learned(fit_refined(data, request.seed, request.n_threads, log_target=request.log_target))


def fit_refined(
    data: TrainingData, seed: int, n_threads: int, groups: Array | None = None, *, log_target: bool = False
) -> Model:
    """Fit a refined forest, which is the same for any number of threads.

    `groups` numbers each row's patient, site, period or the like, with -1 for none; None is the data's own.
    Those, and duplicates of a row, are held out together.
    With `log_target` it learns the target's logarithm, and answers in the target's own unit.
    """
    groups = data.groups if groups is None else groups
    check_rows(data, groups)
    data = replace(data, weights=weights_to_fit(data, None, in_forest=True))
    if data.weights is not None and not data.weights.all():
        kept = np.flatnonzero(data.weights)
        data = data.take(kept)
        groups = None if groups is None else groups[kept]
    if data.n_rows < 2:
        raise InputError("a refined forest needs at least 2 rows, to judge by one that it left out; got 1 sample")
    row_groups = row_groups_of(data, groups)
    if data.target.classes:
        return _fit_classes(data, row_groups, seed, n_threads)
    return _fit_number(data, row_groups, log_target, seed, n_threads)


def check_rows(data: TrainingData, groups: Array | None) -> None:
    if is_sparse(data.matrix):
        raise InputError("a refined forest takes no sparse matrix; make it dense, or use a random forest")
    if data.target.n_outputs > 1:
        raise InputError(f"a refined forest predicts one column, not {data.target.n_outputs}; fit one for each")
    if groups is not None and np.shape(groups) != (data.n_rows,):
        raise InputError(f"groups must have one entry for each of the {data.n_rows:,} rows, not {len(groups):,}")


def row_groups_of(data: TrainingData, known: Array | None) -> RowGroups:
    """Join related rows with the known groups. One group of all rows leaves nothing to hold out, and is ignored."""
    related = data.related_rows()
    joined = related if known is None else link_rows(data.n_rows, [known, related])
    groupings = (joined, related, np.arange(data.n_rows))  # the widest first
    numbers = next(grouping for grouping in groupings if grouping.any())
    return RowGroups(numbers, n_distinct=int(related.max()) + 1)


def _fit_classes(data: TrainingData, groups: RowGroups, seed: int, n_threads: int) -> Model:
    if groups.n_distinct < _FEWEST_ROWS or _lone_share(data, groups.numbers) > _MOST_LONE_SHARE:
        return fit_model(data, usual_parameters(CLASSIFICATION, "forest"), seed, n_threads).model
    problem = ranked_problem(*with_rare_labels_pooled(data, groups), n_threads)
    blend = fit_blend(problem, np.random.default_rng(seed))
    model = _model_of(problem, blend)
    trees = model.trees
    bias = blend.bias
    if isinstance(problem.loss, LogisticLoss):  # half of the log odds for each class, so that either can be explained
        halves = np.array([-0.5, 0.5])
        trees = replace(trees, n_values=2, values=np.outer(trees.values, halves).ravel())
        bias = bias * halves
    return replace(model, trees=trees, output=Output(bias=tuple(bias.ravel().tolist()), link="softmax"))


def _lone_share(data: TrainingData, groups: Array) -> float:
    """The share of rows whose class has no row in another group: held out, they cannot be answered rightly."""
    classes = data.target.values[:, 0]
    return float(is_in_one_group(classes, groups).mean())


def _fit_number(data: TrainingData, groups: RowGroups, log_target: bool, seed: int, n_threads: int) -> Model:
    amounts = data.target.values[:, 0]
    data = with_log_target(data) if log_target else data
    targets = data.target.values[:, 0]
    random = np.random.default_rng(seed)
    data = tamed(data, groups, random, n_threads)
    problem = ranked_problem(*with_rare_labels_pooled(data, groups), n_threads)
    blend = fit_blend(problem, random) if groups.n_distinct >= _FEWEST_ROWS else forest_alone(problem, random)
    ordinary = amounts[data.target.values[:, 0] == targets]
    output = Output(
        bias=(problem.centre + problem.scale * blend.bias.item(),),
        link="exp" if log_target else "identity",
        bounds=(float(ordinary.min()), float(ordinary.max())),
    )
    spread = Spread(*fit_spread(problem, blend, targets, random), float(amounts.min()), float(amounts.max()))
    return replace(_model_of(problem, blend), output=output, spread=spread)


def _model_of(problem: Problem, blend: Blend) -> Model:
    ranked = problem.ranked
    return ranked.data.model_of(summed(blend.parts, problem.scale), "refined", ranked.is_weighted)
