import numpy as np
import pytest
from sklearn.metrics import roc_curve

from weald.evaluation.scores.thresholds import choose_threshold, curve, negatives_needed, provable_budget


def test_how_many_negatives_a_budget_needs():
    assert (negatives_needed(0.01), negatives_needed(0.001)) == (299, 2995)
    assert provable_budget(299) < 0.01 < provable_budget(298)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_budget_holds_95_times_in_100_where_a_quantile_fails_half_the_time(copies):
    samples = np.random.default_rng(0).random((1000, 1000))  # uniform, so a threshold t has the rate 1 - t
    rates = 1 - np.array([choose_threshold(sample.repeat(copies), 0.01, 1000) for sample in samples])
    assert 0.01 < np.mean(rates > 0.01) <= 0.05
    assert np.mean(1 - np.quantile(samples, 0.99, axis=1) > 0.01) > 0.45


def test_with_too_few_negatives_none_of_them_is_alerted():
    assert choose_threshold(np.array([0.1, 0.7, 0.3]), 0.01) == 0.7


def test_the_curve_matches_scikit_learn_and_its_own_thresholds():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(100) < 0.4, rng.integers(10, size=100) / 10
    thresholds, caught, alarms = curve(positive, scores)
    rate, recall, _ = roc_curve(positive, scores, drop_intermediate=False)
    np.testing.assert_allclose([caught / positive.sum(), alarms / (~positive).sum()], [recall, rate])
    assert caught.tolist() == [np.sum(positive & (scores > threshold)) for threshold in thresholds]
