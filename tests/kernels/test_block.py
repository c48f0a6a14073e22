"""Small nodes, searched eight columns at once, split as they do when each column is searched on its own."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import weald
from weald.kernels.jit.lanes import LANES
from weald.training.blocks import MOST_ROWS, _sorting_networks

from engine import forced, random_problem, same_splits, seeds, tree_for


def test_every_network_sorts():
    networks, random = _sorting_networks(), np.random.default_rng(0)
    for n_rows in range(2, MOST_ROWS + 1):
        keys = random.random((networks.sizes[n_rows], 200))
        for pair in networks.pairs[networks.starts[n_rows] : networks.stops[n_rows]].reshape(-1, 2) // LANES:
            keys[pair] = np.sort(keys[pair], axis=0)
        assert len(keys) >= n_rows and (np.diff(keys, axis=0) >= 0).all()


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@settings(max_examples=60)
@given(
    seeds,
    st.integers(2, 400),
    st.integers(1, 21),
    st.sampled_from([1, 1, 3, 8, 13]),
    st.sampled_from(
        [{}, {}, {"min_samples_leaf": 3}, {"min_weight_fraction_leaf": 0.05}, {"categorical_features": [0]}]
    ),
    st.sampled_from([None, 1, 0.5]),
    st.sampled_from(["best", "best", "random"]),
)
def test_blocks_grow_the_tree_of_histograms(criterion, seed, n_rows, n_columns, n_outputs, limits, share, splitter):
    X, y, weights = random_problem(seed, criterion, n_rows, n_columns, n_outputs)
    X[:, 0] = np.floor(X[:, 0] * 2) % 5
    parameters = limits | {"max_features": share, "splitter": splitter, "random_state": 0}
    tree = tree_for(criterion, **parameters).fit(X, y, weights)
    with forced("histogram"):
        wanted = tree_for(criterion, **parameters).fit(X, y, weights)
    assert same_splits(tree, wanted)
    assert np.array_equal(tree.apply(X), wanted.apply(X))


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
