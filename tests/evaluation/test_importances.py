import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance

import weald
from weald.errors import InputError
from weald.model.permutation import rises_in_error

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1200, 3))
AMOUNT = 2 * X[:, 0] + X[:, 1] + RANDOM.normal(size=len(X)) / 2
LABEL = np.where(AMOUNT > 1, "yes", "no")


@pytest.mark.parametrize("model", [weald.DecisionTreeRegressor(max_depth=5), weald.RandomForestRegressor(10)], ids=str)
def test_a_quantitys_importance_is_scikit_learns_fall_in_r2(model):
    model.fit(X[:600], AMOUNT[:600])
    ours = weald.importances(model, X[600:], AMOUNT[600:], n_repeats=30).sort("column")
    theirs = permutation_importance(model, X[600:], AMOUNT[600:], n_repeats=30, random_state=0).importances_mean
    np.testing.assert_allclose(ours["importance"], theirs, rtol=0.06, atol=0.005)
    assert (ours["low"] <= ours["importance"]).all() and (ours["importance"] <= ours["high"]).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (weald.RandomForestClassifier(10), LABEL),
        (weald.ExtraTreesClassifier(10), np.column_stack([AMOUNT > 0, np.digitize(AMOUNT, [-1, 1])])),
        (weald.RuleListClassifier(max_fpr=0.05), LABEL),
    ],
    ids=["forest", "two outputs", "rules"],
)
def test_any_classifier_and_its_file(model, y, tmp_path):
    weald.save(model.fit(X[:800], y[:800]), tmp_path / "model.weald")
    found = weald.importances(model, X[800:], y[800:])
    assert found["column"][0] == "feature_0" and found["low"][0] > 0.3
    assert found.equals(weald.importances(weald.load(tmp_path / "model.weald"), sparse.csc_array(X[800:]), y[800:]))


def test_an_isolation_forest_needs_no_target():
    rows = np.column_stack([X[:, 0], np.zeros(len(X))])
    found = weald.importances(weald.IsolationForest(n_estimators=10).fit(rows), rows)
    assert found["importance"].to_list() == [pytest.approx(2, abs=0.3), 0]


def test_out_of_bag_rises_are_those_of_each_rows_own_trees():
    forest, votes = weald.RandomForestRegressor(4).fit(X, AMOUNT), RANDOM.random((4, 50)) < 0.5
    votes[0], rows, donors = True, X[:50], np.arange(50)[::-1]

    def errors(rows):
        return (np.average([tree.predict(rows) for tree in forest], axis=0, weights=votes) - AMOUNT[:50]) ** 2

    rises = rises_in_error(forest.model_, rows, donors, AMOUNT[:50, None], 1, votes)
    np.testing.assert_allclose(
        rises[0], errors(np.column_stack([rows[donors, 0], rows[:, 1:]])) - errors(rows), atol=1e-9
    )


@pytest.mark.parametrize("out_of_bag", [False, True])
def test_a_noise_column_of_many_levels_gets_an_interval_around_zero(out_of_bag):
    covers = []
    for seed in range(10):
        table = pl.DataFrame(X).with_columns(noise=np.random.default_rng(seed).integers(200, size=len(X)).astype(str))
        forest, rows = (
            weald.RandomForestClassifier(40, random_state=seed),
            slice(800) if out_of_bag else slice(800, None),
        )
        found = weald.importances(forest.fit(table[:800], LABEL[:800]), table[rows], LABEL[rows], out_of_bag=out_of_bag)
        _, _, low, high = found.row(by_predicate=pl.col("column") == "noise")
        covers.append(low <= 0 <= high and high - low < 0.05)
    assert sum(covers) >= 7


def test_rows_and_labels_that_would_mislead_are_refused():
    forest = weald.RandomForestClassifier(3).fit(X, LABEL)
    for rows in slice(None, None, -1), slice(600):
        with pytest.raises(InputError, match="in the same order"):
            weald.importances(forest, X[rows], LABEL[rows], out_of_bag=True)
    for model in forest.model_, weald.ExtraTreesClassifier(3).fit(X, LABEL):
        with pytest.raises(InputError, match="bootstrap=True"):
            weald.importances(model, X, LABEL, out_of_bag=True)
    with pytest.raises(InputError, match="model's classes"):
        weald.importances(forest, X, np.where(AMOUNT > 0, "yes", "maybe"))
    with pytest.raises(InputError, match="target of each"):
        weald.importances(forest, X)
