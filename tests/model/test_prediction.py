import multiprocessing
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import weald
from weald.model import prediction

from engine import seeds


def walked_by_hand(tree, X):
    table, nodes = tree.tree_, np.zeros(len(X), int)
    while len(moving := np.flatnonzero(table.children_left[nodes] >= 0)):
        at = nodes[moving]
        values = X[moving, table.feature[at]].astype(float)
        goes_left = np.where(np.isnan(values), table.missing_go_to_left[at], values <= table.exact_threshold[at])
        nodes[moving] = np.where(goes_left, table.children_left[at], table.children_right[at])
    return nodes


@settings(max_examples=40)
@given(
    seed=seeds,
    n_rows=st.sampled_from([2, 7, 8, 255, 257, 1025, 20_000]),
    n_trees=st.sampled_from([1, 3, 40]),
    n_classes=st.sampled_from([1, 2, 5]),
    missing=st.sampled_from([0, 0.01, 0.5]),
    dtype=st.sampled_from(["f8", "f4"]),
    order=st.sampled_from("CF"),
)
def test_every_row_reaches_its_leaf_and_gets_the_mean(seed, n_rows, n_trees, n_classes, missing, dtype, order):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300 + n_rows, 4))
    X[random.random(X.shape) < missing] = np.nan
    X[-1], X[-2, 0] = np.inf, -np.inf
    forest = weald.RandomForestClassifier(n_trees, min_samples_leaf=1 + seed % 3, random_state=0, n_jobs=2)
    forest.fit(X[:300], random.integers(n_classes, size=300))
    new = np.array(X[300:], dtype, order=order)
    leaves = [walked_by_hand(tree, new) for tree in forest]
    assert np.array_equal(forest.apply(new).T, leaves)
    total = sum(tree.tree_.value[own, 0] for tree, own in zip(forest, leaves, strict=True))
    assert np.array_equal(forest.predict_proba(new), total / n_trees)
    assert np.array_equal(forest.predict_proba(new[:1]), total[:1] / n_trees)


def test_trees_that_outgrow_the_cache():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 60_000, 2))
    forest = weald.RandomForestRegressor(2, n_jobs=2, random_state=0).fit(X, random.normal(size=len(X)))
    assert forest[0].tree_.node_count > 2**16
    assert np.array_equal(forest.apply(new).T, [walked_by_hand(tree, new) for tree in forest])


@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_entries_may_repeat_and_come_in_any_order(dtype, layout):
    random = np.random.default_rng(0)
    parts = (random.integers(1, 4, 8000) * 40.1).astype(dtype), random.integers(400, size=8000), np.arange(0, 8001, 20)
    matrix = layout(parts, shape=(400, 400))
    dense, y = matrix.toarray(), random.integers(2, size=400)
    forest = weald.RandomForestClassifier(3, max_depth=6, random_state=0)
    expected = forest.fit(dense, y).predict_proba(dense)
    assert np.array_equal(forest.fit(matrix, y).predict_proba(matrix), expected)
    assert np.array_equal(matrix.indices, parts[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_predicts_on_threads_of_its_own():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    forest = weald.RandomForestRegressor(20, n_jobs=2).fit(X, X[:, 0])
    expected = forest.predict(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(forest.predict, [X]).get(60), expected)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_beyond_the_reach_of_32_bits_goes_in_pieces(monkeypatch, order):
    X = np.array(np.random.default_rng(0).normal(size=(9000, 3)), order=order)
    forest = weald.RandomForestRegressor(20, n_jobs=2).fit(X, X[:, 0])
    expected = forest.predict(X)
    monkeypatch.setattr(prediction, "CELLS_IN_REACH", 1000)
    monkeypatch.setattr(prediction, "_CELLS_A_PIECE", 1000)
    assert np.array_equal(forest.predict(X), expected)


@pytest.mark.parametrize("given", [np.asarray, np.asfortranarray, np.float32])
def test_shallow_trees_give_many_rows_what_they_give_a_few(given):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 9, 2001), random.normal(size=(2001, 2))])
    y = np.isin(X[:, 0], [1, 4, 6]) + (X[:, 1] > 0) * 1
    forest = weald.RandomForestClassifier(9, max_depth=5, categorical_features=[0], random_state=0).fit(X, y)
    X[::7, 1], X[::11, 0], X[::13, 2] = np.nan, np.nan, np.inf
    predictor, X = forest.model_.predictor, given(forest.model_.encode(X))
    assert predictor._shallow(len(X), 1) and not predictor._shallow(50, 1) and len(forest.model_.trees.subset_splits)
    for walk in predictor.sums, predictor.leaves:
        assert np.array_equal(walk(X, 2), np.vstack([walk(X[row : row + 50]) for row in range(0, len(X), 50)]))


@pytest.mark.parametrize("given", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("kind", [weald.RandomForestClassifier, weald.RandomForestRegressor])
def test_small_trees_that_are_swept_give_many_rows_what_they_give_a_few(kind, given):
    random = np.random.default_rng(0)
    X = random.normal(size=(2001, 3))
    y = (X.sum(axis=1) + random.normal(size=len(X))).round().clip(-1, 1)
    X[:900:7, 1], X[::13, 2] = np.nan, np.inf
    predictor = kind(9, max_leaf_nodes=30, random_state=0).fit(X, y).model_.predictor
    X[:500:11, 0] = np.nan
    X = given(X)
    assert predictor._suits_sweeping(len(X)) and not predictor._suits_sweeping(50)
    for walk in predictor.sums, predictor.leaves:
        assert np.array_equal(walk(X, 2), np.vstack([walk(X[row : row + 50]) for row in range(0, len(X), 50)]))
