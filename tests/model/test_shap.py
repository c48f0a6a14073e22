import itertools
import math

import numpy as np
import polars as pl
import pytest
import shap
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import weald
from weald.model.conditions import left_levels


def expectation(model, table, row, known, node=0):
    """A tree's mean values when only the `known` columns of the row are seen."""
    if table.is_leaf[node]:
        return table.predictions[node]
    children, j = [table.children_left[node], table.children_right[node]], table.feature[node]
    if j not in known:
        weights = table.weighted_n_node_samples[children]
        return weights @ [expectation(model, table, row, known, child) for child in children] / weights.sum()
    if np.isnan(row[j]):
        goes_left = table.missing_go_to_left[node]
    elif model.schema.columns[j].kind == "category":
        goes_left = row[j] in left_levels(table.condition(node), len(model.schema.columns[j].categories))
    else:
        goes_left = row[j] <= table.threshold[node]
    return expectation(model, table, row, known, children[not goes_left])


def brute_force(model, row):
    n, tables = len(row), [model.tree(i) for i in range(len(model.trees))]
    subsets = [frozenset(s) for size in range(n + 1) for s in itertools.combinations(range(n), size)]
    worth = {s: np.mean([expectation(model, table, row, s) for table in tables], axis=0) for s in subsets}
    return [
        sum((worth[s | {j}] - worth[s]) / (n * math.comb(n - 1, len(s))) for s in subsets if j not in s)
        for j in range(n)
    ]


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.sampled_from([0, 2, 3, 12]), st.booleans())
def test_equals_brute_force_on_mixed_columns(seed, n_classes, is_forest):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "number": random.choice([*range(9), np.nan, np.inf], 40),
            "label": random.choice(["a", "b", "c", "d", "e", None], 40).tolist(),
            "flag": random.random(40) < 0.5,
            "other": random.choice(["x", "y", "z"], 40),
        }
    )
    name = ("RandomForest" if is_forest else "DecisionTree") + ("Classifier" if n_classes else "Regressor")
    learner = getattr(weald, name)(random_state=seed, **({"n_estimators": 2} if is_forest else {}))
    y = random.integers(0, n_classes, 40) if n_classes else random.normal(size=40)
    model = learner.fit(X, y, sample_weight=random.random(40) + 0.1).model_
    rows = X.head(3).with_columns(other=pl.Series(["x", "new", None]))
    expected = np.array([brute_force(model, row) for row in model.encode(rows)])
    np.testing.assert_allclose(weald.shap_values(model, rows).reshape(expected.shape), expected, atol=1e-13)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor", "RandomForestClassifier"])
@pytest.mark.parametrize("n_values", [2, 3])
def test_equals_the_shap_package(name, n_values):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 40)).astype(np.float32)
    X[random.random(X.shape) < 0.05] = np.nan
    y = random.integers(0, n_values, 600) if "Classifier" in name else random.normal(size=(600, n_values - 1)).squeeze()
    fitted = getattr(weald, name)(random_state=0, **({"n_estimators": 3} if "Forest" in name else {})).fit(X, y)
    explainer = shap.TreeExplainer(weald.to_sklearn(fitted))
    found, expected = weald.shap_values(fitted, X[:40]), explainer.shap_values(X[:40])
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(weald.expected_value(fitted), explainer.expected_value, atol=1e-12)


@pytest.mark.parametrize("X", [np.arange(5000.0)[:, None], np.eye(300)], ids=["deep", "many columns on a path"])
def test_values_add_up_to_the_score_in_deep_trees(X):
    tree = weald.DecisionTreeClassifier().fit(X, np.arange(len(X)) % 2)
    assert tree.get_depth() >= 150
    rows = X[[0, 1, 150, -1]]
    total = weald.expected_value(tree) + weald.shap_values(tree, rows).sum(axis=1)
    np.testing.assert_allclose(total, tree.predict_proba(rows), atol=1e-11)


def test_threads_and_layouts_give_the_same_bits():
    X = np.random.default_rng(0).integers(0, 3, (70, 5))
    forest = weald.RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] * X[:, 1])
    expected = weald.shap_values(forest, X, n_jobs=1)
    for rows in (X, np.asfortranarray(X, np.float32), sparse.csc_matrix(X)):
        assert (weald.shap_values(forest, rows, n_jobs=4) == expected).all()
    assert weald.shap_values(forest, X[:0]).shape == (0, 5)


def test_a_lone_leaf_credits_nothing():
    tree = weald.DecisionTreeRegressor().fit([[0], [1]], [3, 3])
    assert weald.shap_values(tree, [[0]]).tolist() == [[0]]
    assert weald.expected_value(tree).tolist() == [3]
