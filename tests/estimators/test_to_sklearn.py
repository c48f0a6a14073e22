import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.inspection import partial_dependence
from sklearn.preprocessing import minmax_scale, scale
from sklearn.tree import export_text

import weald
from weald.errors import InputError

KINDS = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"]


@pytest.mark.parametrize("name", [kind + task for kind in KINDS for task in ("Classifier", "Regressor")])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_same_model(name, n_outputs):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    y = y + 5 if n_outputs == 1 else np.column_stack([y + 5, y % 2])
    size = {"n_estimators": 5} if name.startswith(("RandomForest", "ExtraTrees")) else {}
    ours = getattr(weald, name)(min_samples_leaf=2, random_state=0, **size).fit(X, y)
    theirs = pickle.loads(pickle.dumps(weald.to_sklearn(ours)))
    assert (type(theirs).__name__, type(theirs).__module__[:8]) == (name, "sklearn.")
    assert theirs.min_samples_leaf == clone(theirs).fit(X, y).min_samples_leaf == 2
    np.testing.assert_array_equal(theirs.apply(X), ours.apply(X))
    np.testing.assert_array_equal(theirs.predict(X), ours.predict(X))
    np.testing.assert_allclose(theirs.feature_importances_, ours.feature_importances_, atol=1e-9)
    if "Classifier" in name:
        np.testing.assert_equal(theirs.predict_proba(X), ours.predict_proba(X))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_out_of_bag_values_that_lie_on_thresholds(dtype):
    random = np.random.default_rng(0)
    X = (random.integers(-300, 300, (400, 3)) / 10).astype(dtype)
    forest = weald.RandomForestRegressor(10, random_state=0).fit(X, random.normal(size=400))
    assert np.isin(forest.model_.trees.nodes["threshold"], X[X % 1 != 0]).any()
    np.testing.assert_array_equal(weald.to_sklearn(forest).apply(X), forest.apply(X))


@pytest.mark.parametrize("rescale", [scale, minmax_scale, lambda X: X / 255])
def test_rescaled_whole_numbers_that_lie_halfway(rescale):
    random = np.random.default_rng(0)
    X = rescale(random.integers(0, 300, (3000, 4)) * 1.0)
    forest = weald.RandomForestRegressor(10, random_state=0).fit(X[::2], random.normal(size=1500))
    np.testing.assert_array_equal(weald.to_sklearn(forest).apply(X), forest.apply(X))


def test_random_thresholds_just_below_a_decimal():
    random = np.random.default_rng(0)
    X = random.integers(12200, 12300, (3000, 2)) / 100
    forest = weald.ExtraTreesRegressor(5, random_state=0).fit(X, random.normal(size=3000))
    assert np.isin(forest.model_.trees.nodes["threshold"].astype(np.float32), X[X % 1 != 0].astype(np.float32)).any()
    np.testing.assert_array_equal(weald.to_sklearn(forest).apply(X), forest.apply(X))


def test_neighbouring_float32_values_stay_apart():
    X = (np.float32(0.1).view(np.int32) + np.arange(20, dtype=np.int32)).view(np.float32)[:, None]
    tree = weald.DecisionTreeClassifier().fit(X, np.arange(20) % 2)
    assert weald.to_sklearn(tree).predict(X).tolist() == [0, 1] * 10


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_given_rows_settle_thresholds_that_rounding_leaves_open(layout):
    X, y = load_iris(return_X_y=True)
    forest = weald.RandomForestRegressor(1, max_depth=1, bootstrap=False, random_state=0).fit(X, y)
    root = forest[0].tree_
    X[0, root.feature[0]] = np.nextafter(root.threshold[0], np.inf)
    assert weald.to_sklearn(forest).apply(X)[0] != forest.apply(X)[0]
    np.testing.assert_array_equal(weald.to_sklearn(forest, layout(X)).apply(X), forest.apply(X))


@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest", "ExtraTrees"])
def test_held_out_rows_of_the_diabetes_data(kind):
    X, y = load_diabetes(return_X_y=True)
    fitted = getattr(weald, kind + "Regressor")(random_state=0).fit(X[:331], y[:331])
    np.testing.assert_array_equal(weald.to_sklearn(fitted).apply(X), fitted.apply(X))


@settings(max_examples=300)
@given(st.floats(-1e30, 1e30), st.floats(1e-9, 10), st.sampled_from([None, 0, 2]), st.sampled_from(["best", "random"]))
def test_a_fork_is_exact_or_refused(low, gap, decimals, splitter):
    def on_grid(values):
        return values if decimals is None else np.array([round(value, decimals) for value in values.tolist()])

    X = on_grid(np.array([low, low + gap * (abs(low) or 1)]))[:, None]
    tree = weald.DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, [0, 1])
    assert X[0] == X[1] or tree.predict(X).tolist() == [0, 1]
    try:
        theirs = weald.to_sklearn(tree)
    except InputError:
        assert X[1] - X[0] < 40 * np.spacing(np.abs(X).max().astype(np.float32))
        return
    cut = tree.tree_.exact_threshold[0]
    near = np.append(cut + np.arange(-9, 9) * 10.0 ** -(decimals or 0), cut * (1 + np.arange(-9, 9) * 3e-8))
    is_decimal = float(f"{cut:.9g}") == cut
    new = on_grid(near) if decimals is not None or not is_decimal else X
    new = np.append(new, [] if is_decimal else [cut, np.nextafter(cut, np.inf)])[:, None]
    np.testing.assert_array_equal(theirs.apply(np.vstack([X, new])), tree.apply(np.vstack([X, new])))


@pytest.mark.parametrize("start", [20240101, 1_700_000_000])
def test_dates_as_numbers_are_exact_or_refused_by_name(start, tmp_path):
    days = pd.DataFrame({"day": start + np.arange(20)})
    weald.save(weald.DecisionTreeClassifier().fit(days, np.arange(20) > 10), tmp_path / "m.weald")
    with pytest.raises(InputError, match="'day'"):
        weald.to_sklearn(weald.load(tmp_path / "m.weald"))
    tree = weald.DecisionTreeClassifier().fit([[start], [start + 10_000]], [0, 1])
    new = start + np.arange(10_000.0)[:, None]
    assert tree.tree_.exact_threshold[0] % 1 == 0
    np.testing.assert_array_equal(weald.to_sklearn(tree).predict(new), tree.predict(new))


def test_a_loaded_model_works_in_scikit_learns_tools(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    forest = weald.RandomForestRegressor(4, random_state=0).fit(X, y)
    weald.save(forest, tmp_path / "m.weald")
    theirs = weald.to_sklearn(weald.load(tmp_path / "m.weald"))
    np.testing.assert_array_equal(theirs.predict(X), forest.predict(X))
    assert "feature_" in export_text(theirs.estimators_[0])
    assert np.ptp(
        partial_dependence(theirs, X, [int(forest.feature_importances_.argmax())], method="recursion").average
    )


@pytest.mark.parametrize(
    "values", [[48.85837, 48.8583701], [1.0, 1 + 1e-9], [0.3, 0.1 + 0.2], [1.7e9 + 3, 1.7e9 + 4], [1e-50, 2e-50]]
)
@pytest.mark.parametrize("gives_rows", [False, True])
def test_values_that_float32_merges_are_refused(values, gives_rows):
    X = np.array(values)[:, None]
    with pytest.raises(InputError, match="float32"):
        weald.to_sklearn(weald.DecisionTreeClassifier().fit(X, [0, 1]), X if gives_rows else None)


def test_categories_dates_and_thresholds_are_refused():
    for values, reason in [(["a", "b"], "holds categories"), (pd.date_range("2020", periods=2), "holds datetimes")]:
        with pytest.raises(InputError, match=reason):
            weald.to_sklearn(weald.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), [0, 1]))
    model = weald.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).model_
    with pytest.raises(InputError, match="decision threshold"):
        weald.to_sklearn(replace(model, positive=1, threshold=0.9))
