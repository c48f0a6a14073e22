"""Scores of survival curves. Rows whose outcome is known stand in for the censored ones, by inverse weights.

A model's `scores` hold, for each row: its risk, and then its probability of no event by each of `Timing.all_times`.
For a row that entered late, that is the probability given no event before its entry.
"""

from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.concordance import pairs_of_each_row
from weald.data.follow_up import FollowUp
from weald.evaluation.scores import intervals
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.losses import Loss
from weald.evaluation.target import TargetColumn, Timing
from weald.model.hazard import risks_of
from weald.model.model import Model, hazard_of

N_RISK_GROUPS = 4
FEWEST_EVENTS = 5  # to compare models on


def model_scores(model: Model, matrix: Array, timing: Timing, n_jobs: int | None) -> Array:
    raw = model.raw_scores(matrix, n_jobs)
    survival = hazard_of(model).survival_after_entry(raw, timing.all_times, timing.follow_up.entry)
    return np.column_stack([risks_of(raw), survival])


def kaplan_meier_scores(trained: FollowUp, timing: Timing) -> Array:
    """The scores of the dummy, which gives every row one risk and the training rows' curve."""
    survival = trained.kaplan_meier(timing.all_times) / trained.kaplan_meier(timing.follow_up.entry)[:, None]
    return np.column_stack([np.zeros(len(survival)), np.minimum(survival, 1)])


def probabilities_at_horizon(scores: Array) -> Array:
    return np.asarray(1 - scores[:, -1])


class KnownOutcomes:
    """Rows by times: who had the event by then, and how many rows each known outcome stands for."""

    def __init__(self, follow_up: FollowUp, times: Array) -> None:
        exits = follow_up.time[:, None]
        self.has_entered = follow_up.entry[:, None] < times
        self.has_failed = follow_up.event[:, None] & (exits <= times)
        is_known = self.has_entered & (self.has_failed | (exits >= times))
        still_followed = follow_up.still_followed
        probabilities = np.where(self.has_failed, still_followed(follow_up.time)[:, None], still_followed(times))
        self.weights = is_known * still_followed(follow_up.entry, "right")[:, None] / probabilities
        ends_in_censoring = not follow_up.event[follow_up.time == follow_up.longest].all()
        is_beyond = ends_in_censoring and times.max() > follow_up.longest
        self.can_be_scored = bool(is_known.any(axis=0).all() and not is_beyond)
        self._times = times

    def brier_terms(self, survival: Array) -> Array:
        """Each row's loss. Their mean is the Brier score, averaged between the times by the trapezoid rule."""
        shares = np.ones(1)
        if len(self._times) > 1:
            gaps = np.diff(self._times) / np.ptp(self._times)
            shares = (np.append(gaps, 0) + np.append(0, gaps)) / 2
        entered = np.maximum(self.has_entered.mean(axis=0), 1 / len(survival))
        return np.asarray((self.weights * (survival - ~self.has_failed) ** 2 * (shares / entered)).sum(axis=1))


def misordered_pairs(truth: TargetColumn, _: Array, risks: Array) -> Loss:
    """One less Harrell's concordance."""
    pairs = pairs_of_each_row(truth.timed.follow_up, risks)
    if (concordance := pairs.concordance) is None:
        return Loss(0.5, np.zeros(len(risks)))
    terms = (concordance * pairs.comparable - pairs.concordant) / pairs.comparable.sum()
    return Loss(1 - concordance, 2 * terms)  # each of a pair's rows has a whole share in it


def integrated_brier(truth: TargetColumn, scores: Array, _: Array) -> Loss:
    losses = KnownOutcomes(truth.timed.follow_up, truth.timed.scored_times).brier_terms(scores[:, 1:-1])
    return Loss(float(losses.mean()), (losses - losses.mean()) / len(losses))


def survival_estimates(timing: Timing, scores: Array, groups: Array) -> dict[str, Estimate | None]:
    """Each metric with its interval, or None where these rows cannot give it."""

    def brier(times: Array, survival: Array) -> Estimate | None:
        known = KnownOutcomes(timing.follow_up, times)
        if not known.can_be_scored:
            return None
        found = intervals.loss_ratio(known.brier_terms(survival), np.ones(len(groups)), groups)
        return found and found._replace(high=max(found.value, min(found.high, 1.0)))

    return {
        "concordance": _concordance(timing.follow_up, scores[:, 0], groups),
        "integrated_brier": brier(timing.scored_times, scores[:, 1:-1]),
        "horizon_brier": brier(np.array([timing.horizon]), scores[:, -1:]),
    }


def _concordance(follow_up: FollowUp, risks: Array, groups: Array) -> Estimate | None:
    pairs = pairs_of_each_row(follow_up, risks)
    if (value := pairs.concordance) is None:
        return None
    if not np.ptp(risks):
        return Estimate(value, value, value)
    terms = 2 * (pairs.concordant - value * pairs.comparable) / pairs.comparable.sum()
    n_events = int(follow_up.event.sum())
    if n_events < FEWEST_EVENTS:  # their spread says nothing
        return intervals.wilson(value, n_events)
    return _as_share(value, terms, groups, fallback=n_events)


def _as_share(value: float, terms: Array, groups: Array, fallback: int) -> Estimate:
    """Wilson's interval, on as many rows as the terms' spread is worth or, if they have none, on `fallback` rows."""
    half = intervals.margin(terms, groups)
    has_spread = half > 0 and 0 < value < 1
    return intervals.wilson(value, value * (1 - value) * (intervals.Z / half) ** 2 if has_spread else fallback)


class RiskGroup(NamedTuple):
    """Some scored rows, and the share of them that has the event by the horizon."""

    rows: Array
    expected: float | None  # None if no row entered before the horizon
    observed: Estimate | None  # Kaplan-Meier's; None if the rows were not followed so long


class HorizonCalibration(NamedTuple):
    overall: RiskGroup
    groups: list[RiskGroup]  # of about one size, the lowest risks first

    @property
    def is_off(self) -> bool:
        """Whether the mean prediction is further from what happened than chance explains, by a wide margin."""
        _, expected, observed = self.overall
        if expected is None or observed is None:
            return False
        wide = observed.widened(intervals.CAUTIOUS_WIDENING)
        return not wide.low <= expected <= wide.high


def calibrate_at_horizon(timing: Timing, scores: Array, groups: Array) -> HorizonCalibration:
    probabilities = probabilities_at_horizon(scores)

    def risk_group(rows: Array) -> RiskGroup:
        known = KnownOutcomes(timing.follow_up.take(rows), np.array([timing.horizon]))
        entered = rows[known.has_entered[:, 0]]
        expected = float(probabilities[entered].mean()) if len(entered) else None
        if not known.can_be_scored:
            return RiskGroup(rows, expected, None)
        weights = known.weights[:, 0] / known.weights.sum()
        has_failed = known.has_failed[:, 0]
        share = min(float(weights[has_failed].sum()), 1.0)
        observed = _as_share(share, weights * (has_failed - share), groups[rows], fallback=int(np.sum(weights > 0)))
        return RiskGroup(rows, expected, observed)

    risks = scores[:, 0]
    places = np.quantile(risks, np.arange(1, N_RISK_GROUPS) / N_RISK_GROUPS).searchsorted(risks)
    by_risk = [risk_group(np.flatnonzero(places == place)) for place in np.unique(places)]
    return HorizonCalibration(risk_group(np.arange(len(risks))), by_risk)


def rises_in_brier(
    model: Model, matrix: Array, timing: Timing, n_repeats: int, random: np.random.Generator, n_jobs: int | None
) -> Array:
    """Input columns by rows: the rise in the integrated Brier score when a column is shuffled, over Kaplan-Meier's."""
    known = KnownOutcomes(timing.follow_up, timing.scored_times)

    def losses(scores: Array) -> Array:
        return known.brier_terms(scores[:, 1:-1])

    before = losses(model_scores(model, matrix, timing, n_jobs))
    sources = np.array([model.schema.source_of(j) for j in range(matrix.shape[1])])
    rises = np.zeros((len(model.schema.inputs.columns), len(matrix)))
    shuffled = np.array(matrix)
    for donors in [random.permutation(len(matrix)) for _ in range(n_repeats)]:
        for source in range(len(rises)):
            own = np.flatnonzero(sources == source)  # with the columns that are derived from it
            shuffled[:, own] = matrix[:, own][donors]
            rises[source] += losses(model_scores(model, shuffled, timing, n_jobs)) - before
            shuffled[:, own] = matrix[:, own]
    return np.asarray(rises / n_repeats / (losses(kaplan_meier_scores(timing.follow_up, timing)).mean() or 1))
