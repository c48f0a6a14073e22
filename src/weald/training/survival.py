"""Learn the time to an event: a survival forest, and a small tree. docs/survival.md gives the recipe in words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.folds import deal_folds
from weald.data.follow_up import FollowUp, RiskSets
from weald.data.targets import Target
from weald.data.tasks import REGRESSION, SURVIVAL
from weald.errors import InputError
from weald.model.hazard import BaselineHazard, usual_horizon
from weald.model.model import Model
from weald.model.output import Output
from weald.model.trees import Trees, join
from weald.training.data import TrainingData, weights_to_fit
from weald.training.grower import Grower
from weald.training.parameters import usual_parameters
from weald.training.ranked import rank_data
from weald.training.refined.additive import additive
from weald.training.refined.fit import check_rows, row_groups_of
from weald.training.refined.losses import PoissonLoss
from weald.training.refined.parts import (
    Part,
    bagged,
    grow,
    on_grid,
    records_reached,
    sums_by_record,
    with_values,
)
from weald.training.refined.problem import Problem, ranked_problem
from weald.training.refined.stacking import Prior, stack
from weald.training.request import Learned, Request
from weald.training.tree import grow_tree

N_TREES = 50
_N_PERIODS = 4
_N_FOLDS = 3  # five scored no better on the benchmark, and are slower
_COLUMN_SHARE = 0.5  # that a node looks at
_FEWEST_IN_LEAF = 3
_LEAF_OVER_ROOT = 0.2  # a leaf's fewest rows, over the root of the number of rows
_PRIOR_EVENTS = 1.0  # added to a leaf's observed and expected events, which pulls their ratio towards 1
_MOST_ROWS = 2**18  # that one tree is grown on
_MOST_ROWS_TO_STACK = 2**16
# The weights of the additive model, the leaves' levels and their tilts, until some 20 events say otherwise.
_USUAL_WEIGHTS = Prior(np.array([0.5, 0.7, 1.3]), penalty=20.0)
_LEAF_STEP = 1 / 32  # of a log hazard ratio; see `on_grid`
_MOST_TIMES = 10_000  # of a curve


class _Periods:
    """The follow-up, cut into periods with about as many events each. Arrays are periods by rows."""

    def __init__(self, follow_up: FollowUp, weights: Array) -> None:
        self.follow_up = follow_up
        self.weights = weights
        self.risk_sets = risk_sets = RiskSets(follow_up)
        events_so_far = np.bincount(risk_sets.last_step, follow_up.event * weights).cumsum()
        last_steps = np.unique(events_so_far.searchsorted(np.arange(1, _N_PERIODS) / _N_PERIODS * events_so_far[-1]))
        last_steps = last_steps[last_steps < risk_sets.n_steps - 1]
        self.ends = risk_sets.times[last_steps - 1]
        self.has_step = last_steps.searchsorted(np.arange(risk_sets.n_steps)) == np.arange(len(self.ends) + 1)[:, None]
        self.events = self.has_step[:, risk_sets.last_step] * (1.0 * follow_up.event)
        self.plain_exposures = self.exposures(np.zeros_like(self.events))

    def hazard_steps(self, raw: Array) -> Array:
        """Periods by steps: the baseline hazard, if these are the rows' log hazard ratios."""
        return np.asarray([self.risk_sets.hazard_steps(np.exp(own), self.weights) for own in raw] * self.has_step)

    def exposures(self, raw: Array) -> Array:
        """How much of that baseline hazard each row met."""
        return np.array([self.risk_sets.exposure(steps) for steps in self.hazard_steps(raw)])

    def residuals(self) -> Target:
        """What trees are split on: observed less expected events, up to the end of each period."""
        return Target(np.ascontiguousarray((self.events - self.plain_exposures).cumsum(axis=0).T))

    def baseline(self, raw: Array) -> BaselineHazard:
        times = np.unique(self.follow_up.time)
        if len(times) > _MOST_TIMES:
            kept = np.linspace(0, len(times) - 1, _MOST_TIMES - len(self.ends)).astype(np.intp)
            times = np.union1d(times[kept], self.ends)
        cumulative = self.hazard_steps(raw).sum(axis=0).cumsum()[self.risk_sets.times.searchsorted(times, "right")]
        return BaselineHazard(times, cumulative, self.ends, (usual_horizon(self.follow_up.time),))


@dataclass(frozen=True)
class _Leaves:
    """What each row adds to its leaf: its weighted events in each period, and then its expected ones."""

    amounts: Array

    @classmethod
    def of(cls, periods: _Periods) -> "_Leaves":
        return cls(np.vstack([periods.events, periods.plain_exposures]) * periods.weights)

    def levels_and_tilts(self, trees: Trees, matrix: Array, rows: Array) -> Array:
        """By record: the log of observed over expected events, and then how far each period departs from that."""
        records = records_reached(trees, matrix.take(rows, axis=0))
        observed, expected = np.split(sums_by_record(trees, records, self.amounts.take(rows, axis=1)), 2)
        ratios = (observed.sum(axis=0) + _PRIOR_EVENTS) / (expected.sum(axis=0) + _PRIOR_EVENTS)
        tilts = (observed + _PRIOR_EVENTS) / (expected * ratios + _PRIOR_EVENTS)
        return np.asarray(np.log(np.vstack([ratios, tilts])))


def learn_forest(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    """Fit a survival forest, which is the same for any number of threads."""
    data, follow_up = _usable(data)
    random = np.random.default_rng(request.seed)
    periods = _Periods(follow_up, _relative_weights(data))
    groups = row_groups_of(data, data.groups)
    problem = ranked_problem(replace(data, target=periods.residuals()), groups, request.n_threads)
    forest = _grow_forest(problem, periods, settings, random)
    levels = forest.held_out[:1]
    tilts = forest.held_out[1:]

    # With the forest's baseline hazard, Poisson regression stands in for Cox's.
    exposure = periods.exposures(levels + np.zeros_like(tilts)).sum(axis=0, keepdims=True)
    loss = PoissonLoss(periods.events.sum(axis=0, keepdims=True), problem.loss.weights, exposure)
    smooth, _ = additive(replace(problem, loss=loss), _deal(problem, periods, random), forest.trees[0], random)

    answers = [np.broadcast_to(own, tilts.shape) for own in (smooth.held_out - smooth.bias, levels, tilts)]
    smooth_weight, level_weight, tilt_weight = weights = _weigh(answers, periods, problem, random)
    held_out = sum(weight * own for weight, own in zip(weights, answers, strict=True))
    grown = join(forest.trees)
    by_record = grown.leaf_values().T
    values = on_grid(level_weight * by_record[0] + tilt_weight * by_record[1:], _LEAF_STEP) * forest.scale
    parts = [with_values(grown, values, is_sparse=False)]
    if smooth.trees and smooth_weight > 0:
        effects = join(smooth.trees)
        parts.append(with_values(effects, np.tile(smooth_weight * effects.values, (len(tilts), 1)), is_sparse=False))
    model = problem.ranked.data.model_of(join(parts), "forest", problem.ranked.is_weighted)
    return Learned(_with_baseline(model, periods, np.asarray(held_out)))


def learn_tree(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    """Fit one tree. Each leaf has its own hazard in each period."""
    data, follow_up = _usable(data)
    periods = _Periods(follow_up, _relative_weights(data))
    usual_leaf = max(_FEWEST_IN_LEAF, int(data.n_rows**0.5))  # a curve needs many rows, and no other tree evens it out
    parameters = usual_parameters(REGRESSION, "tree", **{"min_samples_leaf": usual_leaf} | settings)
    ranked = rank_data(replace(data, target=periods.residuals()), data.weights, parameters, request.n_threads)
    tree = grow_tree(Grower(ranked), ranked.rows, request.seed, request.n_threads)
    by_record = _Leaves.of(periods).levels_and_tilts(tree, ranked.data.matrix, ranked.rows)
    tree = with_values(tree, by_record[0] + by_record[1:], is_sparse=False)
    raw = tree.leaf_values()[records_reached(tree, ranked.data.matrix)[:, 0]].T
    return Learned(_with_baseline(ranked.data.model_of(tree, "tree", ranked.is_weighted), periods, raw))


def _usable(data: TrainingData) -> tuple[TrainingData, FollowUp]:
    """The rows that have weight, and their follow-up."""
    if is_sparse(data.matrix):
        raise InputError("a survival model takes no sparse matrix; make it dense")
    check_rows(data, data.groups)
    data = replace(data, weights=weights_to_fit(data, None, in_forest=True))
    if data.weights is not None and not data.weights.all():
        data = data.take(np.flatnonzero(data.weights))
    follow_up = data.target
    assert isinstance(follow_up, FollowUp)
    if not follow_up.event.any():
        raise InputError("no row has the event: all are censored, so there is nothing to learn")
    if not follow_up.longest > 0:
        raise InputError("every time is 0, so no row was followed")
    if data.n_rows < 2:
        raise InputError("a survival model needs at least 2 rows; got 1 sample")
    return data, follow_up


def _relative_weights(data: TrainingData) -> Array:
    """With a mean of 1, so that the priors count in rows."""
    if data.weights is None:
        return np.ones(data.n_rows)
    weights = data.weights / data.weights.max()
    return np.asarray(weights / weights.mean())


def _deal(problem: Problem, periods: _Periods, random: np.random.Generator) -> Array:
    return deal_folds(problem.groups.numbers, periods.follow_up.event.view(np.uint8), _N_FOLDS, random)


def _grow_forest(problem: Problem, periods: _Periods, settings: dict[str, Any], random: np.random.Generator) -> Part:
    """Grow extra trees on the residuals, whose leaves hold `_Leaves.levels_and_tilts`."""
    usual_leaf = max(_FEWEST_IN_LEAF, int(_LEAF_OVER_ROOT * min(len(problem.matrix), _MOST_ROWS) ** 0.5))
    limits = {"min_samples_leaf": usual_leaf} | settings
    folds = _deal(problem, periods, random)
    n_folds = int(folds.max()) + 1
    n_trees = max(limits.pop("n_estimators", N_TREES), n_folds)
    grower = problem.grower(problem.ranked.data.target.values, _COLUMN_SHARE, at_random=True, **limits)
    leaves = _Leaves.of(periods)

    def grow_on(rows: Array, fold: int, random: np.random.Generator) -> Trees:
        if len(rows) > _MOST_ROWS:
            rows = rows[random.random(len(rows)) < _MOST_ROWS / len(rows)]
        trees = grow(grower, problem.sample(rows), len(range(fold, n_trees, n_folds)), random)
        return with_values(trees, leaves.levels_and_tilts(trees, problem.matrix, rows), is_sparse=False)

    return bagged(problem, grow_on, [folds], random)


def _weigh(answers: list[Array], periods: _Periods, problem: Problem, random: np.random.Generator) -> Array:
    """Each part's weight, by the likelihood of its held-out log hazard ratios."""
    usual = sum(weight * own for weight, own in zip(_USUAL_WEIGHTS.weights, answers, strict=True))
    rows = problem.bag(np.ones(len(problem.matrix), bool), random, _MOST_ROWS_TO_STACK)
    loss = PoissonLoss(periods.events, problem.loss.weights, periods.exposures(np.asarray(usual))).take(rows)
    return stack(loss, np.zeros(1), [own.take(rows, axis=1) for own in answers], _USUAL_WEIGHTS)[0]


def _with_baseline(model: Model, periods: _Periods, raw: Array) -> Model:
    """Finish a model from the training rows' raw scores. Those are centred, so that a risk of 0 is the usual one."""
    centres = np.average(raw, axis=1, weights=periods.weights)
    return replace(
        model,
        trees=replace(model.trees, n_outputs=len(centres)),
        task=SURVIVAL,
        output=Output(bias=tuple((-centres).tolist())),
        hazard=periods.baseline(raw - centres[:, None]),
    )
