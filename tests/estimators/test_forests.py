import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris

import weald
from weald import RandomForestClassifier, RandomForestRegressor

from engine import random_problem, same_trees

X, y, weights = random_problem(11, "gini", 600, 5)


def test_a_warm_start_grows_the_forest_that_one_fit_would():
    forest = RandomForestClassifier(4, warm_start=True, random_state=0).fit(X, y)
    forest = pickle.loads(pickle.dumps(forest)).set_params(n_estimators=9).fit(X, y)
    assert same_trees(forest, RandomForestClassifier(9, random_state=0).fit(X, y))
    with pytest.raises(ValueError, match="same classes"):
        forest.set_params(n_estimators=12).fit(X, y + 1)


def test_changes_to_the_list_of_trees_take_effect():
    one, other = (RandomForestRegressor(4, random_state=seed).fit(X, y) for seed in (0, 1))
    expected = (one.predict(X) + other.predict(X)) / 2
    one.estimators_ += other.estimators_
    np.testing.assert_allclose(pickle.loads(pickle.dumps(one)).predict(X), expected)
    del one.estimators_[:4]
    assert np.array_equal(one.predict(X), other.predict(X))
    one.estimators_ = [RandomForestRegressor(1).fit(X[:, :2], y)[0]]
    with pytest.raises(ValueError, match="this forest's columns"):
        one.predict(X)


def test_verbose_shows_progress_on_standard_error(capsys):
    RandomForestClassifier(7, verbose=1).fit(X, y)
    output = capsys.readouterr()
    assert "7/7" in output.err
    assert not output.out


def test_a_loaded_model_numbers_leaves_as_the_estimator_does(tmp_path):
    X, y = load_iris(return_X_y=True)
    for fitted in RandomForestClassifier(3, random_state=0).fit(X, y), weald.ExtraTreeRegressor().fit(X, y):
        weald.save(fitted, tmp_path / "model.weald")
        assert np.array_equal(weald.load(tmp_path / "model.weald").apply(X), fitted.apply(X).reshape(len(X), -1))


def test_a_fit_that_fails_while_scoring_changes_nothing():
    def interrupted(truth, predicted):
        raise KeyboardInterrupt

    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    shares, score = forest.predict_proba(X), forest.oob_score_
    with pytest.raises(ValueError, match="OOB estimates"):
        forest.fit(X[:, :2], np.column_stack([y, y]))
    with pytest.raises(KeyboardInterrupt):
        forest.set_params(oob_score=interrupted).fit(X[:, :2], y > 0)
    assert np.array_equal(forest.predict_proba(X), shares)
    assert (forest.oob_score_, forest.n_features_in_, forest.n_classes_) == (score, 4, 3)


def test_trees_keep_the_parameters_that_they_were_grown_with():
    forest = RandomForestRegressor(2, max_depth=3).fit(*load_iris(return_X_y=True)).set_params(max_depth=1)
    assert forest[0].max_depth == 3
    assert "max_depth" in forest.estimator_params
    assert forest.class_weight is None


def test_constraints_by_name_are_refused_by_the_parameters_name():
    with pytest.raises(ValueError, match="monotonic_cst must list"):
        RandomForestRegressor(monotonic_cst={"a": 1}).fit([[0], [1]], [0, 1])


def test_a_forest_follows_members_that_are_refitted_or_picked_with_numpy():
    X = np.random.default_rng(0).normal(size=(99, 3))
    forest = weald.RandomForestRegressor(5, random_state=0).fit(X, X[:, 0])
    for tree in forest.estimators_:
        tree.fit(X, -X[:, 0])
    assert forest.score(X, -X[:, 0]) == pytest.approx(1)
    forest.estimators_ = np.array(forest.estimators_, dtype=object)[[0, 2]]
    assert forest.apply(X).shape == (99, 2)
