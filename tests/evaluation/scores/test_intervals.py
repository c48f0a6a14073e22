import numpy as np
import pytest
from scipy import stats

from weald.evaluation.scores import intervals


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_independent_rows_get_wilsons_interval(hits):
    expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    assert intervals.share(np.arange(40) < hits, np.arange(40))[1:] == pytest.approx(expected, abs=1e-6)


def test_copies_of_a_row_are_no_more_evidence():
    hits, groups = np.arange(200) < 150, np.arange(200)
    copied = intervals.share(hits.repeat(10), groups.repeat(10))
    assert copied == pytest.approx(intervals.share(hits, groups), abs=0.002)


def test_a_mean_gets_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert intervals.mean(values, np.arange(12))[1:] == pytest.approx(expected)


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, groups = np.random.default_rng(0), np.arange(300)
    truths = [stats.norm.cdf(1 / 2**0.5), stats.norm.cdf(0.5), 0.25]
    covered = []
    for _ in range(500):
        positive = rng.random(300) < 0.5
        scores, errors = positive + rng.normal(size=300), rng.normal(size=(2, 300))
        estimates = [
            intervals.auc(positive, scores, groups),
            intervals.f1_score(positive, scores > 0.5, groups),
            intervals.loss_ratio(errors[0] ** 2, 4 * errors[1] ** 2, groups),
        ]
        covered.append([e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)


def test_precision_at_a_base_rate():
    field = intervals.precision_at(0.01, intervals.wilson(0.98, 500), intervals.wilson(0.026, 500))
    assert field.value == pytest.approx(0.276, abs=0.001)
    assert field.low < 0.2 and field.high > 0.38
    assert intervals.precision_at(0.01, intervals.wilson(0, 9), intervals.wilson(0, 9)) is None
