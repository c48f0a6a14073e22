"""Concordance, Kaplan-Meier and the Brier score, against scikit-survival and against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sksurv import metrics
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from weald.data.concordance import pairs_of_each_row
from weald.data.follow_up import follow_up_of
from weald.evaluation.scores.survival import calibrate_at_horizon, survival_estimates
from weald.evaluation.target import Timing

TIMES = np.array([3.0, 5.0, 9.0, 14.0])
HORIZON = 8.0


def sample(seed, n_rows=300, enters_late=False):
    """Whole times, so that events tie with each other and with censoring; and the true curves as the scores."""
    random = np.random.default_rng(seed)
    rates = np.exp(random.normal(size=n_rows).round(1)) / 10
    entry = random.integers(0, 8, n_rows) * float(enters_late)
    event_time = entry + np.ceil(random.exponential(1 / rates))
    censoring_time = entry + random.integers(1, 25, n_rows)
    follow_up = follow_up_of(event_time <= censoring_time, np.minimum(event_time, censoring_time), entry)
    timing = Timing(follow_up, "time", None, "1", "0", TIMES, HORIZON)
    survival = np.exp(-rates[:, None] * np.maximum(timing.all_times - entry[:, None], 0))
    return timing, np.column_stack([rates, survival])


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_survival(seed):
    timing, scores = sample(seed)
    event, time = timing.follow_up.event, timing.follow_up.time
    y = Surv.from_arrays(event, time + 0.001 * ~event)  # spells out that a censored row outlives its time
    found = survival_estimates(timing, scores, np.arange(len(y)))
    assert {name: one.value for name, one in found.items()} == pytest.approx(
        {
            "concordance": metrics.concordance_index_censored(event, time, scores[:, 0])[0],
            "integrated_brier": metrics.integrated_brier_score(y, y, scores[:, 1:-1], TIMES),
            "horizon_brier": metrics.brier_score(y, y, scores[:, -1], HORIZON)[1][0],
        },
        rel=1e-10,
    )


@pytest.mark.parametrize("enters_late", [False, True])
def test_kaplan_meier_agrees_with_scikit_survival(enters_late):
    follow_up = sample(0, enters_late=enters_late)[0].follow_up
    times, survival = kaplan_meier_estimator(follow_up.event, follow_up.time, follow_up.entry.clip(min=0))
    assert follow_up.kaplan_meier(times) == pytest.approx(survival, abs=1e-10)


def test_the_observed_share_at_the_horizon_is_kaplan_meiers():
    timing, scores = sample(0)
    for group in calibrate_at_horizon(timing, scores, np.arange(300)).groups:
        assert group.observed.value == pytest.approx(1 - timing.follow_up.take(group.rows).kaplan_meier(HORIZON))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), *[st.integers(0, 4)] * 3), min_size=1, max_size=12))
def test_pairs_are_those_of_the_definition(rows):
    event, entry, span, risks = map(np.array, zip(*rows, strict=True))
    follow_up = follow_up_of(event, entry + span, entry)
    time = follow_up.time
    outlives = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    comparable = event[:, None] & outlives & (follow_up.entry < time[:, None])
    concordant = comparable * (np.sign(risks[:, None] - risks) + 1) / 2
    wanted = [pairs.sum(axis=0) + pairs.sum(axis=1) for pairs in (comparable, concordant)]
    assert np.array_equal(pairs_of_each_row(follow_up, risks * 1.0), wanted)


def test_with_late_entries_the_true_curves_are_calibrated_and_score_their_variance():
    timing, scores = sample(0, 20_000, enters_late=True)
    groups = np.arange(len(scores))
    for group in calibrate_at_horizon(timing, scores, groups).groups:
        assert group.observed.value == pytest.approx(group.expected, abs=0.02)
    variance = np.mean(scores[:, -1] * (1 - scores[:, -1]))
    assert survival_estimates(timing, scores, groups)["horizon_brier"].value == pytest.approx(variance, abs=0.004)


def test_intervals_hold_the_truth_about_95_times_in_100():
    truth = survival_estimates(*sample(1000, 50_000), np.arange(50_000))
    runs = [survival_estimates(*sample(seed), np.arange(300)) for seed in range(200)]
    for name, wanted in truth.items():
        assert 0.9 <= np.mean([run[name].low <= wanted.value <= run[name].high for run in runs]) <= 0.995


def test_rows_that_are_not_followed_to_the_horizon_have_no_brier_score():
    timing, scores = sample(0)
    rows = np.flatnonzero(timing.follow_up.time < 6)
    short = Timing(timing.follow_up.take(rows), "time", None, "1", "0", TIMES, HORIZON)
    assert survival_estimates(short, scores[rows], rows)["horizon_brier"] is None
