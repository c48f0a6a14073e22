"""Growing a forest: its accuracy, its memory and its leaves' records."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone

import weald
from weald import RandomForestClassifier

from engine import BENCH_SETS, REGRESSION_SETS, bench_set, same_trees


@pytest.mark.parametrize("name", BENCH_SETS)
def test_as_accurate_on_the_raw_frame_as_scikit_learn_on_codes(name):
    frame, coded, target = bench_set(name, 2400 if name == "fashion_mnist_30k" else 6000)
    kind, half = "RandomForestRegressor" if name in REGRESSION_SETS else "RandomForestClassifier", len(target) // 2
    ours, theirs = (
        getattr(library, kind)(50, random_state=0).fit(rows[:half], target[:half]).score(rows[half:], target[half:])
        for library, rows in ((weald, frame), (ensemble, coded))
    )
    assert ours >= theirs - 2 * np.sqrt(theirs * (1 - theirs) / half)


def test_a_text_matrix_is_never_made_dense():
    words = sparse.random_array((20_000, 50_000), density=4e-4, format="csr", random_state=np.random.default_rng(0))
    labels = words[:, :2000].sum(axis=1) > 0
    forest = RandomForestClassifier(2, max_depth=30, random_state=0)
    forest.fit(words[:50], labels[:50]).predict(words[:50])  # so that compiling is not counted
    tracemalloc.start()
    shares = forest.fit(words, labels).predict_proba(words)[:, 1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # dense, it would take 8e9
    assert shares[labels].mean() > shares[~labels].mean()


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


def test_a_forest_is_the_same_whether_or_not_its_buffers_are_reused(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    forest = RandomForestClassifier(5, n_jobs=2, random_state=0)
    expected = clone(forest).fit(rows, rows.argmax(axis=1))
    monkeypatch.setattr("weald.training.grower._ROWS_MAPPED_APART", 0)
    assert same_trees(forest.fit(rows, rows.argmax(axis=1)), expected)
