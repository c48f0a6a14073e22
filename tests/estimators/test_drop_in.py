"""Changing the import is the whole migration."""

import inspect
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from sklearn import datasets, ensemble, inspection, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import weald

from engine import same_trees

NAMES = [name for name in weald.__all__ if name[0].isupper() and name in tree.__all__ + ensemble.__all__]
X, y = datasets.make_classification(400, 8, n_informative=5, random_state=0)
X = X.astype(np.float32).astype(np.float64)
# scikit-learn's forests fail this too: a bootstrap of weighted rows is not a bootstrap of repeated ones.
BOOTSTRAP_FAILS = {f"check_sample_weight_equivalence_on_{kind}_data": "bootstrap" for kind in ("dense", "sparse")}


def theirs(name):
    return getattr(tree, name, None) or getattr(ensemble, name)


def forest():
    return weald.RandomForestClassifier(30, random_state=0, n_jobs=2)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, expected = (inspect.signature(kind).parameters for kind in (getattr(weald, name), theirs(name)))
    for parameter in expected.values():
        if parameter.name != "categorical_features":
            assert (ours[parameter.name].default, ours[parameter.name].kind) == (parameter.default, parameter.kind)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_check_estimator(name):
    from sklearn.utils._test_common.instance_generator import _get_expected_failed_checks

    estimator = getattr(weald, name)()
    estimator.set_params(**{"n_estimators": 10} if hasattr(estimator, "n_estimators") else {})
    excused = BOOTSTRAP_FAILS if name.startswith(("RandomForest", "Isolation")) else {}
    assert set(excused) <= set(_get_expected_failed_checks(theirs(name)()))
    results = estimator_checks.check_estimator(estimator, expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 45
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    estimator_checks.check_param_validation(name, estimator)


def test_scikit_learns_own_tests_pass_but_for_those_listed(tmp_path):
    modules = [
        "tree.tests.test_tree",
        "ensemble.tests.test_forest",
        "ensemble.tests.test_iforest",
        "tree.tests.test_monotonic_tree",
        "tree.tests.test_split",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rfE", "-p", "swap_plugin", "-p", "no:cacheprovider"]
    # The first never calls weald, and the second starts processes only to fail for its listed reason.
    command += ["--assert=plain", "-k", "not test_absolute_errors_precomputation and not test_backend_respected"]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    run = subprocess.run(
        [*command, "--pyargs", *(f"sklearn.{module}" for module in modules)],
        cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True, text=True,
    )  # fmt: skip
    failed = re.findall(r"^(?:FAILED|ERROR) \S*?::(\w+)", run.stdout, re.MULTILINE)
    n_passed = int(re.search(r"(\d+) passed", run.stdout)[1])
    assert set(failed) <= set(Path(__file__).with_name("sklearn_failures.txt").read_text().split())
    assert not re.search(r"FAILED \S*::test_importances\[(?!RandomForestRegressor-absolute_error)", run.stdout)
    assert n_passed >= max(1000, 9 * len(failed))


@pytest.mark.parametrize(
    "limits", [{"max_depth": 4, "min_samples_leaf": 9}, {"min_samples_leaf": 20, "ccp_alpha": 0.004}]
)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_the_tree_is_scikit_learns_node_for_node(criterion, limits):
    target = np.exp(X[:, 0] / 3) + np.abs(X[:, 1])
    ours, expected = (
        kind.DecisionTreeRegressor(criterion=criterion, **limits).fit(X, target) for kind in (weald, tree)
    )
    for name in ("children_left", "children_right", "feature", "threshold", "impurity", "n_node_samples", "value"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(expected.tree_, name), rtol=1e-6, err_msg=name)
    np.testing.assert_allclose(ours.feature_importances_, expected.feature_importances_)
    assert np.array_equal(ours.apply(X), expected.apply(X))
    assert (ours.decision_path(X) != expected.decision_path(X)).nnz == 0
    paths = [model.cost_complexity_pruning_path(X, target) for model in (ours, expected)]
    np.testing.assert_allclose(paths[0].ccp_alphas, paths[1].ccp_alphas)
    np.testing.assert_allclose(paths[0].impurities, paths[1].impurities)


@pytest.mark.parametrize(
    "limit", [{"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.02}, {"min_weight_fraction_leaf": 0.1}]
)
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_limits_mean_what_they_mean_in_scikit_learn(criterion, limit):
    weights = np.random.default_rng(0).lognormal(size=len(y))
    ours, expected = (
        kind.DecisionTreeClassifier(criterion=criterion, class_weight="balanced", **limit).fit(X, y, weights)
        for kind in (weald, tree)
    )
    np.testing.assert_allclose(ours.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_grid_search_over_a_pipeline(backend):
    search = GridSearchCV(make_pipeline(SimpleImputer(), forest()), {"randomforestclassifier__max_depth": [1, 8]}, cv=3)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend=backend):
        assert np.array_equal(search.set_params(n_jobs=2).fit(X, y).cv_results_["mean_test_score"], expected)
    assert search.best_params_ == {"randomforestclassifier__max_depth": 8}


@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        partial(ensemble.AdaBoostClassifier, random_state=0),
        partial(ensemble.BaggingClassifier, random_state=0),
    ],
)
def test_meta_estimators_score_as_with_scikit_learns_tree(wrap):
    ours, expected = (
        wrap(kind.DecisionTreeClassifier(max_depth=3, random_state=0)).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for kind in (weald, tree)
    )
    assert ours == pytest.approx(expected, abs=0.04)


def test_inspection_tools():
    model = weald.RandomForestRegressor(20, random_state=0).fit(X, X[:, 2])
    assert inspection.permutation_importance(model, X, X[:, 2], random_state=0).importances_mean.argmax() == 2
    dependence = inspection.partial_dependence(model, X, [2], grid_resolution=5)
    np.testing.assert_allclose(dependence.average[0], dependence.grid_values[0], atol=0.1)


@pytest.mark.parametrize("model", [weald.DecisionTreeClassifier(), weald.RandomForestClassifier(5)])
def test_weights_are_routed_as_metadata(model):
    with sklearn.config_context(enable_metadata_routing=True):
        model = sklearn.clone(model).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        fits = cross_validate(model, X, y, params={"sample_weight": y * 1.0}, return_estimator=True)["estimator"]
    assert all(fit.predict(X).all() for fit in fits)


def test_a_pickle_predicts_the_same_bits_also_from_a_memory_map(tmp_path):
    model = forest().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))


def fit_large(_=None):
    return forest().fit(np.tile(X, (20, 1)), np.tile(y, 20))


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fitting_after_a_fork_and_from_two_threads():
    expected = fit_large()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert same_trees(pool.apply_async(fit_large).get(60), expected)
    with ThreadPoolExecutor(2) as threads:
        assert all(same_trees(model, expected) for model in threads.map(fit_large, range(4)))
