"""Which rows each tree draws, and the scores of those that it does not."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, r2_score

from weald import RandomForestClassifier, RandomForestRegressor

from engine import random_problem

X, y, weights = random_problem(11, "gini", 600, 5)


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample"])
def test_out_of_bag_votes_are_those_of_the_trees_that_did_not_draw_the_row(class_weight):
    def metric(truth, predicted):
        return f1_score(truth, predicted, average="macro")

    forest = RandomForestClassifier(60, oob_score=metric, class_weight=class_weight, random_state=0).fit(X, y)
    is_out = np.array([~np.isin(np.arange(len(y)), drawn) for drawn in forest.estimators_samples_])
    votes = sum(tree.predict_proba(X) * out[:, None] for tree, out in zip(forest, is_out, strict=True))
    np.testing.assert_allclose(forest.oob_decision_function_, votes / is_out.sum(axis=0)[:, None])
    assert forest.oob_score_ == metric(y, forest.oob_decision_function_.argmax(axis=1))


def test_balanced_subsample_gives_each_class_the_same_weight_in_each_tree():
    for tree in RandomForestClassifier(5, class_weight="balanced_subsample").fit(
        X, X[:, 0] > np.nanquantile(X[:, 0], 0.9)
    ):
        np.testing.assert_allclose(tree.tree_.value[0, 0], 0.5)


def test_weights_are_the_chances_of_being_drawn():
    chances = np.arange(10.0)
    forest = RandomForestRegressor(20, max_samples=100.0, random_state=0).fit(X[:10], y[:10], chances)
    counts = np.bincount(np.concatenate(forest.estimators_samples_))
    assert counts.sum() == 20 * 100 * 45
    np.testing.assert_allclose(counts / counts.sum(), chances / 45, atol=0.004)


def test_rows_never_out_of_bag_stay_out_of_the_score():
    y = np.arange(500.0, 560)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestRegressor(3, oob_score=True, random_state=0).fit(y[:, None], y)
    in_every_bag = np.all([np.isin(np.arange(60), drawn) for drawn in forest.estimators_samples_], axis=0)
    assert in_every_bag.any()
    assert np.array_equal(np.isnan(forest.oob_prediction_), in_every_bag)
    assert forest.oob_score_ == r2_score(y[~in_every_bag], forest.oob_prediction_[~in_every_bag]) > 0.9
