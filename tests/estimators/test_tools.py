"""Tools that read scikit-learn's trees get weald's right, or refuse them."""

import pickle

import forestci
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap
import sklearn
import treelite
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline

import weald
from weald.errors import InputError

KINDS = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"]
NAMES = [kind + task for kind in KINDS for task in ("Classifier", "Regressor")]
FORESTS = NAMES[4:]
CITIES = pd.DataFrame({"city": list("abcd") * 10, "age": np.arange(40) // 4 / 10})
INEXPRESSIBLE = {
    "categories": CITIES,
    "dates": pd.DataFrame({"day": pd.date_range("2020", periods=40)}),
    "epoch seconds": pd.DataFrame({"at": 1.7e9 + np.arange(40)}),
}


def fitted(name):
    """On long floats or on short decimals, with a third of the rows held out."""
    X, y = (load_diabetes if "Regressor" in name else load_breast_cancer)(return_X_y=True)
    size = {"n_estimators": 8} if name in FORESTS else {}
    return getattr(weald, name)(random_state=0, **size).fit(X[:300], y[:300]), X


def scores(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def test_only_plain_means_pass_for_scikit_learns_trees_and_forests():
    theirs = tuple(getattr(tree, name, None) or getattr(ensemble, name) for name in NAMES)
    classes = {name: kind for name in weald.__all__ if isinstance(kind := getattr(weald, name), type)}
    assert {name for name, kind in classes.items() if issubclass(kind, theirs)} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_shap(name):
    model, X = fitted(name)
    for explainer in (shap.TreeExplainer(model), shap.Explainer(model, X[:5].astype(np.float32))):
        explanation = explainer(X)
        np.testing.assert_allclose(explanation.values.sum(1) + explanation.base_values, scores(model, X), 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FORESTS)
def test_treelite(name, dtype):
    model, X = fitted(name)
    predicted = treelite.gtil.predict(treelite.sklearn.import_model(model), X.astype(dtype), nthread=1)
    np.testing.assert_allclose(predicted.squeeze(), scores(model, X), 1e-6)


@pytest.mark.skipif(sklearn.__version__.startswith("1.10."), reason="skl2onnx 1.20 cannot be imported beside it")
@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_skl2onnx_takes_a_converted_pipeline(name):
    import skl2onnx

    model, X = fitted(name)
    pipeline, rows = make_pipeline(SimpleImputer().fit(X), model), X.astype(np.float32)
    options = {"zipmap": False} if "Classifier" in name else None
    graph = skl2onnx.to_onnx(weald.to_sklearn(pipeline, X), rows, options=options)
    predicted = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[-1]
    np.testing.assert_allclose(predicted.squeeze(), scores(pipeline, X), 1e-5, 1e-6)
    assert pipeline[-1] is model


@pytest.mark.parametrize("is_weighted", [False, True])
def test_forestci_finds_the_true_bags(is_weighted):
    X, y = load_diabetes(return_X_y=True)
    forest = weald.RandomForestRegressor(30, random_state=0).fit(X, y, np.arange(len(y)) % 3 if is_weighted else None)
    bags = np.transpose([np.bincount(rows, minlength=len(y)) for rows in forest.estimators_samples_])
    assert np.array_equal(forestci.calc_inbag(len(y), pickle.loads(pickle.dumps(forest))), bags)
    assert np.median(forestci.random_forest_error(forest, X.shape, X[:50])) > 1
    with pytest.raises(ValueError, match="the weald forest itself"):
        forestci.calc_inbag(len(y), weald.to_sklearn(forest))


def test_a_members_random_state_still_serves_as_its_number():
    model, X = fitted("RandomForestRegressor")
    number = int(model[0].random_state)
    assert {model[0].random_state, pickle.loads(pickle.dumps(model[0])).random_state} == {number}
    again = [
        clone(model[0]).set_params(max_features=2, **seed).fit(X, X[:, 0]) for seed in ({}, {"random_state": number})
    ]
    assert np.array_equal(again[0].tree_.feature, again[1].tree_.feature)


def test_scikit_learns_exporters():
    model, _ = fitted("DecisionTreeClassifier")
    converted = weald.to_sklearn(model)
    assert tree.export_text(model) == tree.export_text(converted)
    assert tree.export_graphviz(model) == tree.export_graphviz(converted)
    assert "gini" in tree.plot_tree(model, max_depth=1)[0].get_text()


@pytest.mark.parametrize("what", INEXPRESSIBLE)
def test_what_a_tool_would_misread_is_refused(what):
    forest = weald.RandomForestRegressor(2, random_state=0).fit(INEXPRESSIBLE[what], np.arange(40) % 2)
    uses = [(tool, forest) for tool in (shap.TreeExplainer, treelite.sklearn.import_model)]
    for tool, model in uses + [(tool, forest[0]) for tool in (tree.export_text, tree.export_graphviz, tree.plot_tree)]:
        with pytest.raises(InputError, match=r"weald\.shap_values"), pytest.warns(UserWarning):
            tool(model)
    with pytest.raises(TypeError), pytest.warns(UserWarning, match=r"weald\.shap_values"):
        shap.Explainer(forest)
    assert len(forest[0].tree_.exact_threshold) == len(forest[0].tree_.value) > 1


def test_two_measurements_that_share_a_float32_by_chance_get_a_warning():
    X = np.random.default_rng(0).normal(size=(500, 1))
    X[1], y = X[0] + 1e-11, np.arange(500) % 2
    model = weald.DecisionTreeRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="equal in float32"):
        explainer = shap.TreeExplainer(model)
    assert np.flatnonzero(explainer.model.predict(X) != y).tolist() in ([0], [1])
    with pytest.raises(InputError, match="1 rows of X"):
        weald.to_sklearn(model, X)
    X[:2, 0] = 0.3, 0.1 + 0.2  # any number of rows may hold these
    with pytest.raises(InputError, match="float32"), pytest.warns(UserWarning):
        shap.TreeExplainer(model.fit(X, y))


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor"])
@pytest.mark.parametrize("columns", [[2], [8, 2]])
def test_recursive_partial_dependence_is_scikit_learns(name, columns):
    model, X = fitted(name)
    ours, expected = (
        partial_dependence(one, X, columns, method="recursion", grid_resolution=9).average
        for one in (model, weald.to_sklearn(model))
    )
    np.testing.assert_allclose(ours, expected)


@pytest.mark.parametrize("columns", [["city"], ["age"], ["age", "city"]])
@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_partial_dependence_on_categories_and_two_outputs(columns, dtype):
    X = CITIES.astype({"city": dtype})  # a full grid, on which both methods agree
    y = np.column_stack([X.city.isin(["a", "c"]) * X.age, X.age])
    model = weald.DecisionTreeRegressor().fit(X, y)
    ours, expected = (
        partial_dependence(model, X, columns, categorical_features=["city"], method=method).average
        for method in ("auto", "brute")
    )
    np.testing.assert_allclose(ours, expected)
