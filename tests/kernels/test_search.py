"""Every way of searching finds the split that brute force finds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import tree as sklearn_tree

from weald.textbook import MyDecisionTree

from engine import (
    BENCH_SETS,
    CLASS_CRITERIA,
    NUMBER_CRITERIA,
    REGRESSION_SETS,
    STRATEGIES,
    Oracle,
    bench_set,
    forced,
    loss,
    random_problem,
    rows_by_node,
    same_splits,
    seeds,
    tree_for,
    with_labels,
)

SUM_CRITERIA = [*CLASS_CRITERIA, "squared_error", "poisson"]


def assert_every_split_is_best(tree, X, y, weights, fitted_on=None):
    table, oracle = tree.tree_, Oracle(tree.criterion, tree.min_samples_leaf)
    rows, X = rows_by_node(tree, X if fitted_on is None else fitted_on), np.asarray(X, dtype=object)
    losses = [loss(tree.criterion, y[here], weights[here]) for here in rows]
    if np.isfinite(losses).all():
        assert table.impurity * table.weighted_n_node_samples == pytest.approx(losses, abs=1e-9)
    assert table.n_node_samples.tolist() == rows.sum(axis=1).tolist()
    for node, here in enumerate(rows):
        if table.compute_node_depths()[node] > tree.max_depth or len(np.unique(y[here], axis=0)) == 1:
            assert table.is_leaf[node]
            continue
        lowest = oracle.lowest_cost(X[here], y[here], weights[here])
        assert table.is_leaf[node] == (lowest is None)
        if lowest is not None:
            assert losses[table.children_left[node]] + losses[table.children_right[node]] == pytest.approx(
                lowest, abs=1e-9
            )


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("criterion", SUM_CRITERIA)
@settings(max_examples=20)
@given(seeds, st.integers(2, 90), st.sampled_from([1, 1, 4]), st.sampled_from([1, 1, 2]))
def test_each_strategy_matches_brute_force(strategy, criterion, seed, n_rows, min_samples_leaf, n_outputs):
    X, y, weights = random_problem(seed, criterion, n_rows, n_outputs=n_outputs)
    with forced(strategy):
        tree = tree_for(criterion, max_depth=3, min_samples_leaf=min_samples_leaf).fit(X, y, weights)
    assert_every_split_is_best(tree, X, y, weights)


@given(seeds, st.integers(2, 60), st.sampled_from([1, 1, 4]), st.sampled_from([1, 1, 2]))
@settings(max_examples=40)
def test_absolute_error_matches_brute_force(seed, n_rows, min_samples_leaf, n_outputs):
    X, y, weights = random_problem(seed, "absolute_error", n_rows, n_outputs=n_outputs)
    tree = tree_for("absolute_error", max_depth=3, min_samples_leaf=min_samples_leaf).fit(X, y, weights)
    assert_every_split_is_best(tree, X, y, weights)


@pytest.mark.parametrize("criterion", SUM_CRITERIA)
@settings(max_examples=25)
@given(seeds, st.integers(100, 4000), st.sampled_from([1, 1, 7]), st.sampled_from([1, 1, 2]))
def test_strategies_grow_the_same_full_tree(criterion, seed, n_rows, min_samples_leaf, n_outputs):
    X, y, weights = random_problem(seed, criterion, n_rows, 4, n_outputs)
    trees = []
    for strategy in STRATEGIES:
        with forced(strategy):
            trees.append(tree_for(criterion, min_samples_leaf=min_samples_leaf).fit(X, y, weights))
    for tree in trees[1:]:
        assert same_splits(tree, trees[0])
        assert np.array_equal(tree.tree_.exact_threshold, trees[0].tree_.exact_threshold)


@pytest.mark.parametrize("criterion", SUM_CRITERIA)
@settings(max_examples=25)
@given(seeds, st.integers(2, 60), st.integers(2, 6), st.sampled_from([1, 3]))
def test_subsets_match_brute_force(criterion, seed, n_rows, n_levels, min_samples_leaf):
    X, y, weights = random_problem(seed, criterion, n_rows)
    X[:, :2] = np.floor(X[:, :2] * 3) % n_levels
    frame = with_labels(X, [0, 1])
    tree = tree_for(criterion, max_depth=2, min_samples_leaf=min_samples_leaf).fit(frame, y, weights)
    assert_every_split_is_best(tree, frame, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(3))
def test_ordering_many_levels_finds_the_best_subset(criterion, seed):
    random = np.random.default_rng(seed)
    X = (np.arange(66) % 11)[:, None].astype(float)
    X[X == 10] = np.nan  # the textbook tries every subset of ten labels; with the missing ones the engine orders them
    y, weights = random.integers(0, 2 if criterion in CLASS_CRITERIA else 9, 66), random.lognormal(size=66)
    frame = with_labels(X, [0])
    assert_every_split_is_best(tree_for(criterion, max_depth=1).fit(frame, y, weights), frame, y, weights)


@given(seeds, st.integers(2, 60), st.sampled_from(CLASS_CRITERIA))
@settings(max_examples=40)
def test_ties_and_missing_values_go_as_in_the_textbook(seed, n_rows, criterion):
    X, y, _ = random_problem(seed, criterion, n_rows)
    new = random_problem(seed + 1, criterion, 200)[0] + 1e-6  # off the midpoints, which the textbook leaves to rounding
    expected = MyDecisionTree(criterion).fit(X, y).predict(new)
    assert np.array_equal(tree_for(criterion).fit(X, y).predict(new), expected)


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + NUMBER_CRITERIA)
@settings(max_examples=25)
@given(
    seeds, st.integers(2, 900), st.sampled_from([1, 3]), st.sampled_from([1, 2]), st.sampled_from(["best", "random"])
)
def test_sparse_input_grows_the_dense_tree(criterion, seed, n_rows, min_samples_leaf, n_outputs, splitter):
    X, y, weights = random_problem(seed, criterion, n_rows, 6, n_outputs, missing=False)
    X *= np.random.default_rng(seed).random(X.shape) < [0.02, 0.1, 0.1, 0.4, 0.9, 1]
    parameters = {"min_samples_leaf": min_samples_leaf, "splitter": splitter, "random_state": 0}
    dense = tree_for(criterion, **parameters).fit(X, y, weights)
    tree = tree_for(criterion, **parameters).fit(sparse.csr_array(X), y, weights)
    assert same_splits(tree, dense)
    assert np.array_equal(tree.predict(sparse.csc_array(X)), dense.predict(X))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", BENCH_SETS)
def test_each_split_of_real_data_is_as_good_as_scikit_learns_best_stump(name):
    _, X, y = bench_set(name, 600 if name == "fashion_mnist_30k" else 3000)
    is_regression = name in REGRESSION_SETS
    tree = tree_for("squared_error" if is_regression else "gini", min_samples_split=10).fit(X, y)
    stump = (sklearn_tree.DecisionTreeRegressor if is_regression else sklearn_tree.DecisionTreeClassifier)(max_depth=1)
    # scikit-learn takes values within 1e-7 of each other for equal; on ranks it sees them all.
    ranks = np.stack([np.where(np.isnan(x), np.nan, np.unique(x, return_inverse=True)[1]) for x in X.T], axis=1)
    losses, rows = tree.tree_.impurity * tree.tree_.n_node_samples, rows_by_node(tree, X)
    forks = np.flatnonzero(~tree.tree_.is_leaf)
    assert len(forks) > 10
    for fork in forks:
        theirs = stump.fit(ranks[rows[fork]], y[rows[fork]]).tree_
        ours = losses[tree.tree_.children_left[fork]] + losses[tree.tree_.children_right[fork]]
        assert ours == pytest.approx(theirs.impurity[1:] @ theirs.n_node_samples[1:], abs=1e-7 * losses[fork])


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_many_outputs_are_sorted_to_the_tree_that_adding_up_gives(criterion):
    X, y, weights = random_problem(1, criterion, 700, n_outputs=9)
    tree = tree_for(criterion, min_samples_leaf=3).fit(X, y, weights)
    with forced("direct"):
        assert same_splits(tree, tree_for(criterion, min_samples_leaf=3).fit(X, y, weights))
