"""The two forests that have no target."""

import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.ensemble._iforest import _average_path_length

import weald

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_t(4, size=(1500, 4))
TABLE = pl.DataFrame(
    {
        "size": np.where(RANDOM.random(1500) < 0.05, np.nan, X[:, 0]),
        "port": RANDOM.choice(["http", "dns", "mail", "irc", "ssh"], 1500, p=[0.5, 0.3, 0.12, 0.005, 0.075]),
    }
)


@pytest.mark.parametrize("settings", [{}, {"bootstrap": True}, {"max_features": 2}, {"max_samples": 0.02}], ids=str)
def test_scores_are_scikit_learns_within_noise(settings):
    ours, theirs = (
        library.IsolationForest(n_estimators=200, random_state=0, **settings).fit(X).score_samples(X)
        for library in (weald, ensemble)
    )
    assert np.corrcoef(ours, theirs)[0, 1] > 0.96 and abs(ours.mean() - theirs.mean()) < 0.015


@pytest.mark.parametrize("given_as", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("max_features", [2, 4])
def test_a_score_is_the_mean_path_among_the_rows_and_columns_drawn(max_features, given_as):
    model = weald.IsolationForest(n_estimators=4, max_features=max_features, random_state=0).fit(given_as(X))
    lengths = []
    for tree, rows, columns in zip(model, model.estimators_samples_, model.estimators_features_, strict=True):
        assert len(set(rows)) == 256 and tree.get_depth() == 8
        assert len(set(tree.tree_.feature) - {-2}) == max_features
        sizes = np.bincount(tree.apply(X[rows][:, columns]))[tree.apply(X)]
        lengths.append(np.ravel(tree.decision_path(X).sum(axis=1)) - 1 + _average_path_length(sizes))
    np.testing.assert_allclose(-model.score_samples(X), 2 ** -(np.mean(lengths, axis=0) / _average_path_length([256])))


@pytest.mark.parametrize("max_features", [2, 4])
def test_the_shap_package_reads_it(max_features):
    model = weald.IsolationForest(n_estimators=5, max_features=max_features, random_state=0).fit(X.round(2))
    theirs = pytest.importorskip("shap").TreeExplainer(model).shap_values(X[:20].round(2))
    np.testing.assert_allclose(weald.shap_values(model, X[:20].round(2)) * _average_path_length([256]), theirs)


def test_rare_and_new_labels_are_odd():
    rows = pl.DataFrame({"size": [0.0] * 4, "port": ["http", "dns", "irc", "never seen"]})
    http, dns, rare, new = -weald.IsolationForest(random_state=0).fit(TABLE).score_samples(rows)
    assert new >= rare > max(http, dns) + 0.1


def test_a_row_with_no_weight_is_never_drawn():
    weights = np.arange(len(X)) % 3
    model = weald.IsolationForest(n_estimators=20, random_state=0).fit(X, sample_weight=weights)
    none, once, twice = np.bincount(weights[np.concatenate(model.estimators_samples_)])
    assert none == 0 and 1.6 < twice / once < 2.1


def test_threads_and_warm_starts_change_no_bit():
    whole = weald.IsolationForest(random_state=0, n_jobs=2).fit(TABLE)
    parts = weald.IsolationForest(n_estimators=3, random_state=0, warm_start=True).fit(TABLE)
    assert np.array_equal(
        parts.set_params(n_estimators=100).fit(TABLE).score_samples(TABLE), whole.score_samples(TABLE)
    )


def test_the_flag_survives_saving_and_sql(tmp_path):
    model = weald.IsolationForest(n_estimators=20, contamination=0.02, random_state=0).fit(TABLE)
    assert np.mean(model.predict(TABLE) < 0) == pytest.approx(0.02, abs=0.002)
    model.offset_ = np.sort(model.score_samples(TABLE))[100]
    flags = np.where(model.decision_function(TABLE) < 0, -1, 1)
    weald.save(model, tmp_path / "odd.weald")
    assert np.array_equal(weald.load(tmp_path / "odd.weald").predict(TABLE), flags)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (size, port)")
        connection.executemany("INSERT INTO data VALUES (?, ?)", TABLE.rows())
        found = np.array(connection.execute(weald.to_sql(model)).fetchall())
    assert np.array_equal(found[:, 0], flags)
    np.testing.assert_allclose(found[:, 1], -model.score_samples(TABLE), rtol=1e-14)


def test_an_explanation_names_the_odd_column():
    forest = weald.IsolationForest(n_estimators=500, random_state=0).fit(X)  # with 100, the score varies by 0.03
    story = weald.explain(forest, np.array([[0, 0, 30.0, 0]]))[0].splitlines()
    assert story[0].startswith("Odd: ") and story[2].strip().startswith("-") and story[2].endswith("= 30")


def test_an_embedding_is_its_leaves_one_hot():
    model = weald.RandomTreesEmbedding(7, random_state=0)
    ones, leaves = model.fit_transform(TABLE), model.apply(TABLE)
    assert (ones != model.one_hot_encoder_.transform(leaves)).nnz == 0 and ones.sum(axis=0).min() > 0
    names = model.get_feature_names_out()[ones[[0]].indices]
    assert names.tolist() == [f"randomtreesembedding_{tree}_{leaf}" for tree, leaf in enumerate(leaves[0])]
