import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from weald import DecisionTreeClassifier

from engine import CLASS_CRITERIA, NUMBER_CRITERIA, random_problem, same_splits, same_trees, seeds, tree_for

limits = st.fixed_dictionaries(
    {},
    optional={
        "min_samples_leaf": st.just(7),
        "min_samples_split": st.just(25),
        "min_weight_fraction_leaf": st.just(0.06),
        "min_impurity_decrease": st.just(0.005),
        "max_features": st.just(2),
        "splitter": st.just("random"),
    },
)
sizes = st.sampled_from(
    [{"max_depth": 1}, {"max_depth": 3}, {"max_leaf_nodes": 6}, {"max_depth": 3, "max_leaf_nodes": 5}]
)


def training_loss(tree):
    return (tree.tree_.impurity * tree.tree_.weighted_n_node_samples)[tree.tree_.is_leaf].sum()


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + NUMBER_CRITERIA)
@given(seeds, sizes, limits)
@settings(max_examples=40)
def test_it_keeps_every_limit_and_never_fits_worse_than_greedy(criterion, seed, size, limit):
    X, y, weights = random_problem(seed, criterion, 150, 4)
    X[:, 0] = np.floor(X[:, 0] * 3)
    parameters = {"categorical_features": [0], "random_state": seed, **size, **limit}
    greedy, tree, again, single = (
        tree_for(criterion, lookahead=n, **parameters).fit(X, y, weights) for n in (0, 6, 6, 1)
    )
    if criterion in CLASS_CRITERIA:
        assert tree.score(X, y, weights) >= greedy.score(X, y, weights) - 1e-9
    else:
        assert training_loss(tree) <= training_loss(greedy) + 1e-9
    assert same_trees(tree, again)
    assert same_splits(single, greedy)
    table, is_leaf = tree.model_.tree(), tree.model_.tree().is_leaf
    assert np.array_equal(np.bincount(tree.apply(X))[tree.tree_.is_leaf], tree.tree_.n_node_samples[tree.tree_.is_leaf])
    assert table.max_depth <= size.get("max_depth", 99)
    assert table.n_leaves <= size.get("max_leaf_nodes", 99)
    assert table.n_node_samples.min() >= limit.get("min_samples_leaf", 1)
    assert (table.n_node_samples[~is_leaf] >= limit.get("min_samples_split", 2)).all()
    assert table.weighted_n_node_samples.min() >= limit.get("min_weight_fraction_leaf", 0) * weights.sum() - 1e-9
    decreases = table.gains[~is_leaf] / weights.sum() / (np.log(2) if criterion == "entropy" else 1)
    assert (decreases >= limit.get("min_impurity_decrease", 0) - 1e-9).all()


def test_it_sees_past_a_decoy_to_an_exclusive_or():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (2000, 3))
    y = X[:, 0] ^ X[:, 1]
    X[:, 2] = np.where(random.random(2000) < 0.3, y, X[:, 2])
    assert DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) < 0.7
    assert DecisionTreeClassifier(max_depth=2, lookahead=8).fit(X, y).score(X, y) == 1


@given(seeds, st.sampled_from([1, 5]))
@settings(max_examples=40)
def test_a_last_split_makes_the_fewest_mistakes_there_are(seed, leaf):
    random = np.random.default_rng(seed)
    x, y = random.integers(0, 30, 80).astype(float), random.integers(0, 3, 80)
    x[random.random(80) < 0.2] = np.nan
    lefts = [(x <= cut) | (np.isnan(x) & blanks) for cut in range(30) for blanks in (False, True)]
    rights = [
        np.bincount(y[left]).max() + np.bincount(y[~left]).max() for left in lefts if leaf <= left.sum() <= 80 - leaf
    ]
    stump = DecisionTreeClassifier(max_depth=1, min_samples_leaf=leaf, lookahead=2).fit(x[:, None], y)
    assert (stump.predict(x[:, None]) == y).sum() == max(rights)


@given(seeds, st.sampled_from([{"max_depth": 4}, {"max_depth": 3, "min_samples_leaf": 4}, {"max_leaf_nodes": 7}]))
@settings(max_examples=60)
def test_polished_trees_route_rows_as_they_were_counted_and_beat_greedy(seed, size):
    X, y, weights = random_problem(seed, "gini", 120, 4)
    X[:, 0] = np.floor(X[:, 0] * 3)
    greedy, tree = (
        DecisionTreeClassifier(lookahead=n, categorical_features=[0], **size).fit(X, y, weights) for n in (0, 8)
    )
    counts, is_leaf = tree.tree_.n_node_samples, tree.tree_.is_leaf
    assert np.array_equal(np.bincount(tree.apply(X))[is_leaf], counts[is_leaf])
    assert counts.min() >= size.get("min_samples_leaf", 1)
    assert tree.score(X, y, weights) >= greedy.score(X, y, weights) - 1e-9


def test_a_sparse_matrix_gives_the_same_tree():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 6)) * (random.random((500, 6)) < 0.5)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=500) > 0
    assert same_splits(*(DecisionTreeClassifier(max_depth=3, lookahead=8).fit(rows, y) for rows in (X, csr_array(X))))


def test_it_keeps_monotonic_constraints():
    X, y, _ = random_problem(2, "squared_error", 400, missing=False)
    tree = tree_for("squared_error", max_depth=4, lookahead=8, monotonic_cst=[1, 0, 0]).fit(X, y + np.sin(4 * X[:, 0]))
    assert (tree.predict(X + np.array([0.3, 0, 0])) >= tree.predict(X)).all()


def test_without_a_limit_it_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"lookahead needs max_depth or max_leaf_nodes: .* perfectly"):
        DecisionTreeClassifier(lookahead=4).fit([[0], [1]], [0, 1])
