"""The packed path grows the trees of the general path, whose own are held to brute force."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.base import clone

import weald
from weald.kernels.jit.networks import NETWORK_SIZES, sorting_network
from weald.training import grower, packing

from engine import FORESTS, WAYS_TO_PACK, forced, random_problem, same_trees, seeds, tree_for

LIMITS = [
    {},
    {},
    {"min_samples_leaf": 3},
    {"min_samples_leaf": 40},
    {"min_weight_fraction_leaf": 0.02},
    {"min_impurity_decrease": 1e-3},
    {"max_depth": 5, "min_samples_split": 7},
    {"categorical_features": [0]},
]


@pytest.mark.parametrize("size", NETWORK_SIZES)
def test_every_network_sorts(size):
    comparisons, order = sorting_network(list(range(size)))
    keys = np.random.default_rng(0).random((size, 2000))
    for pair in map(list, comparisons):
        keys[pair] = np.sort(keys[pair], axis=0)
    assert (np.diff(keys[order], axis=0) >= 0).all()


def assert_both_paths_agree(estimator, X, y, weights=None, way=nullcontext):
    with way(), patch.object(grower, "grow_packed", wraps=grower.grow_packed) as packed:
        ours = clone(estimator).fit(X, y, weights).model_.trees
    with forced("histogram"):
        wanted = clone(estimator).fit(X, y, weights).model_.trees
    assert packed.called
    is_cut = np.ones(len(wanted.nodes), bool)
    is_cut[wanted.subset_splits] = False
    is_cut &= wanted.nodes["skip"] > 0
    assert np.array_equal(ours.nodes[["feature", "skip"]], wanted.nodes[["feature", "skip"]])
    assert np.array_equal(ours.nodes["threshold"][is_cut], wanted.nodes["threshold"][is_cut])
    assert np.array_equal(ours.routing, wanted.routing) and ours.fine_in == wanted.fine_in
    assert np.array_equal(ours.subset_codes()[1], wanted.subset_codes()[1])
    leaves = wanted.nodes["skip"] == 0
    for figures in lambda t: t.leaf_values(), lambda t: t.leaf_rows, lambda t: t.leaf_weights:
        assert np.array_equal(figures(ours)[ours.records()[leaves]], figures(wanted)[wanted.records()[leaves]])


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("splitter", ["best", "random"])
@settings(max_examples=40, deadline=None)
@given(
    seeds,
    st.sampled_from([2, 5, 40, 300, 3000]),
    st.sampled_from([1, 2, 3, 8, 13, 40]),
    st.sampled_from(LIMITS),
    st.sampled_from([None, 1, 0.5]),
    st.sampled_from(list(WAYS_TO_PACK.values())),
    st.booleans(),
)
def test_both_paths_grow_one_tree(criterion, splitter, seed, n_rows, n_columns, limits, share, way, in_forest):
    n_outputs = 1 + seed % 3 if splitter == "random" else 1
    X, y, weights = random_problem(seed, criterion, n_rows, n_columns, n_outputs)
    X[:, 0] = np.floor(X[:, 0] * 5) % (5 + seed % 2 * 20)
    parameters = limits | {"max_features": share, "random_state": 0}
    if in_forest:
        estimator = FORESTS[(criterion != "gini") + 2 * (splitter == "random")](2, bootstrap=True, **parameters)
    else:
        estimator = tree_for(criterion, splitter=splitter, **parameters)
    with patch("weald.training.ranks._MOST_HASHED", 1):  # so that no column is left to be ranked late
        assert_both_paths_agree(estimator, X, y, weights if in_forest else np.ceil(weights), way)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("kind", [weald.RandomForestClassifier, weald.ExtraTreesClassifier])
@pytest.mark.parametrize("n_classes", [9, 70, 600])
def test_many_classes(kind, n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 5))
    y = ((X[:, 0] + random.normal(size=2000)) * n_classes).astype(int) % n_classes
    assert_both_paths_agree(kind(2, random_state=0), X, y)


@pytest.mark.parametrize("n_classes", [0, 2, 9])
def test_random_cuts_in_many_distinct_values_are_picked_from_the_matrix(n_classes):
    X = np.random.default_rng(0).normal(size=(5000, 30))
    y = (X[:, 0] * 3).astype(int) % (n_classes or 50)
    kind = weald.ExtraTreesClassifier if n_classes else weald.ExtraTreesRegressor
    with patch.object(packing, "_new_picking", wraps=packing._new_picking) as picking:
        assert_both_paths_agree(kind(2, random_state=0), X, y)
    assert picking.called


@pytest.mark.parametrize("word_bits", range(15, 23))
@pytest.mark.parametrize("n_classes", [0, 2, 9])
def test_a_table_that_fills_the_word_is_stood_in_for_by_a_shorter_word(monkeypatch, word_bits, n_classes):
    monkeypatch.setattr(packing, "_WORD_BITS", word_bits + 2 * (n_classes > 2))
    X = np.random.default_rng(0).normal(size=(511, 3))
    kind = weald.RandomForestClassifier if n_classes else weald.RandomForestRegressor
    assert_both_paths_agree(kind(2, random_state=0), X, np.arange(511) % (n_classes or 50))


@pytest.mark.parametrize("max_samples", [None, 300])
def test_trees_whose_counts_outgrow_a_word_do_not_depend_on_their_batch(monkeypatch, max_samples):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(5000, 3)), random.integers(3, size=5000)
    weights = np.ones(5000)
    weights[0] = 20_000 if max_samples else 200  # it is drawn about 255 times
    forest = weald.RandomForestClassifier(12, max_samples=max_samples, random_state=0)
    with patch.object(grower, "grow", wraps=grower.grow) as general:
        together = clone(forest).fit(X, y, weights)
    assert 0 < general.call_count < 12
    monkeypatch.setattr("weald.training.forest._ROWS_A_BATCH", 1)
    assert same_trees(forest.fit(X, y, weights), together)


@given(seeds, st.sampled_from([2, "sqrt", None]))
@settings(max_examples=20)
def test_skipping_the_sparse_columns_that_a_node_lacks_changes_no_split(seed, max_features):
    X = sparse.random_array((150, 400), density=0.02, rng=np.random.default_rng(seed))
    y = np.random.default_rng(seed).integers(3, size=150)
    tree = weald.DecisionTreeClassifier(max_features=max_features, random_state=0)
    assert np.array_equal(tree.fit(X.tocsc(), y).apply(X.tocsr()), tree.fit(X.toarray(), y).apply(X.toarray()))


def stumps(n_rows, n_columns, max_features):
    X = np.tile(np.linspace(0, 1, n_rows)[:, None] ** 3, n_columns)
    forest = weald.ExtraTreesRegressor(3000, max_depth=1, max_features=max_features, random_state=0)
    trees = forest.fit(X, np.arange(n_rows)).model_.trees
    return trees.nodes[trees.node_starts[:-1]]


@pytest.mark.parametrize("n_rows", [2, 10, 40, 300])
def test_random_cuts_and_columns_are_drawn_evenly(n_rows):
    roots = stumps(n_rows, 11, 1 if n_rows > 2 else 8)  # of two rows, any column's cut ties
    assert stats.kstest(roots["threshold"], "uniform").pvalue > 0.001
    assert stats.chisquare(np.bincount(roots["feature"], minlength=11)).pvalue > 0.001
