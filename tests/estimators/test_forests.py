import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import f1_score

import weald
from weald import RandomForestClassifier, RandomForestRegressor

from engine import BENCH_SETS, REGRESSION_SETS, bench_set, random_problem, same_trees

X, y, weights = random_problem(11, "gini", 600, 5)


@pytest.mark.parametrize("name", BENCH_SETS)
def test_as_accurate_on_the_raw_frame_as_scikit_learn_on_codes(name):
    frame, coded, target = bench_set(name, 2400 if name == "fashion_mnist_30k" else 6000)
    kind, half = "RandomForestRegressor" if name in REGRESSION_SETS else "RandomForestClassifier", len(target) // 2
    ours, theirs = (
        getattr(library, kind)(50, random_state=0).fit(rows[:half], target[:half]).score(rows[half:], target[half:])
        for library, rows in ((weald, frame), (ensemble, coded))
    )
    assert ours >= theirs - 2 * np.sqrt(theirs * (1 - theirs) / half)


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


def test_a_text_matrix_is_never_made_dense():
    words = sparse.random_array((20_000, 50_000), density=4e-4, format="csr", rng=np.random.default_rng(0))
    labels = words[:, :2000].sum(axis=1) > 0
    forest = RandomForestClassifier(2, max_depth=30, random_state=0)
    forest.fit(words[:50], labels[:50]).predict(words[:50])  # so that compiling is not counted
    tracemalloc.start()
    shares = forest.fit(words, labels).predict_proba(words)[:, 1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # dense, it would take 8e9
    assert shares[labels].mean() > shares[~labels].mean()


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


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("parameters", [{}, {"min_samples_leaf": 3}, {"class_weight": "balanced_subsample"}])
def test_leaves_that_share_a_record_each_keep_their_own_figures(n_classes, parameters):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 3)), random.integers(n_classes, size=3000)
    forest = weald.RandomForestClassifier(3, random_state=0, **parameters).fit(X, y)
    assert len(forest.model_.trees.leaf_rows) < 0.9 * forest.model_.trees.n_leaves
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        table, drawn = tree.tree_, np.bincount(y[rows])
        weights = len(rows) / n_classes / drawn[y[rows]] if "class_weight" in parameters else np.ones(len(rows))
        sums = np.zeros((table.node_count, n_classes))
        np.add.at(sums, (tree.apply(X[rows]), y[rows]), weights)
        leaves = table.children_left < 0
        np.testing.assert_allclose((table.value[:, 0] * table.weighted_n_node_samples[:, None])[leaves], sums[leaves])
        counts = np.bincount(tree.apply(X[np.unique(rows)]), minlength=table.node_count)
        assert np.array_equal(table.n_node_samples[leaves], counts[leaves])


def test_a_forest_follows_members_that_are_refitted_or_picked_with_numpy():
    X = np.random.default_rng(0).normal(size=(99, 3))
    forest = weald.RandomForestRegressor(5, random_state=0).fit(X, X[:, 0])
    for tree in forest.estimators_:
        tree.fit(X, -X[:, 0])
    assert forest.score(X, -X[:, 0]) == pytest.approx(1)
    forest.estimators_ = np.array(forest.estimators_, dtype=object)[[0, 2]]
    assert forest.apply(X).shape == (99, 2)


def test_a_forest_is_the_same_whether_or_not_its_harvests_are_reused(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    forest = RandomForestClassifier(5, n_jobs=2, random_state=0)
    expected = clone(forest).fit(rows, rows.argmax(axis=1))
    monkeypatch.setattr("weald.training.grower._ROWS_MAPPED_APART", 0)
    assert same_trees(forest.fit(rows, rows.argmax(axis=1)), expected)
