"""weald.as_estimator."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.inspection import PartialDependenceDisplay
from sklearn.metrics import RocCurveDisplay

import weald
from weald.cli import main

from support import HEART

TABLE = weald.read_table(HEART)
X = TABLE.drop("disease")
Y = TABLE["disease"]


def fitted_by_command(tmp_path, *options, file=HEART):
    assert main(["fit", str(file), "-o", str(tmp_path / "m.weald"), *options]) == 0
    return weald.load(tmp_path / "m.weald")


@pytest.mark.parametrize(
    "original",
    [
        weald.DecisionTreeClassifier(max_depth=np.int64(3), class_weight={0: 1, 1: 3.0}, min_samples_leaf=0.05),
        weald.ExtraTreesRegressor(5, max_features=1, random_state=1, categorical_features=["vessels"]),
        weald.RandomForestClassifier(5, max_features=1.0, random_state=2),
        weald.IsolationForest(n_estimators=5, contamination=0.1, random_state=3),
        weald.RefinedForestClassifier(random_state=4),
        weald.RuleListClassifier(0.1, 2, pos_label=0),
    ],
    ids=lambda original: type(original).__name__,
)
def test_a_saved_estimator_comes_back_and_refits_to_the_same_model(original, tmp_path):
    weald.save(original.fit(X, Y), tmp_path / "m.weald")
    restored = weald.as_estimator(weald.load(tmp_path / "m.weald"))
    assert type(restored) is type(original)
    assert restored.get_params() == original.get_params()
    assert (restored.predict(X) == original.predict(X)).all()
    assert (clone(restored).fit(X, Y).predict(X) == original.predict(X)).all()


def test_a_commands_forest_refits_and_goes_to_the_displays(tmp_path):
    model = fitted_by_command(tmp_path, "--target", "disease", "--trees", "7", "--max-depth", "3", "--balanced")
    forest = weald.as_estimator(model)
    assert (clone(forest).fit(X, Y).predict_proba(X) == model.predict_proba(X)).all()
    assert [tree.get_depth() for tree in forest.estimators_] == [3] * 7
    frame = X.to_pandas().astype({"age": float})
    assert RocCurveDisplay.from_estimator(forest, frame, Y).roc_auc > 0.8
    assert PartialDependenceDisplay.from_estimator(forest, frame, ["age"], grid_resolution=3).lines_.size == 1


def test_a_forest_of_a_logarithm_learns_the_logarithm_again(tmp_path):
    model = fitted_by_command(tmp_path, "--target", "cholesterol", "--trees", "5", "--log-target")
    forest = weald.as_estimator(model)
    rows = TABLE.drop("cholesterol")
    np.testing.assert_allclose(forest.predict(rows), model.predict(rows))
    np.testing.assert_allclose(clone(forest).fit(rows, TABLE["cholesterol"]).predict(rows), model.predict(rows))


def test_a_plain_array_keeps_the_codes_for_missing_values():
    tree = weald.DecisionTreeRegressor().fit([[1.0], [2.0], [np.nan]], [1.0, 2.0, 9.0]).model_
    model = replace(tree, conventions=replace(tree.conventions, missing=("-1",)))
    assert weald.as_estimator(model).predict(np.array([[-1.0], [1.0]])).tolist() == [9, 1]


def test_a_model_without_settings_warns_and_foreign_settings_are_refused():
    model = weald.RandomForestClassifier(3, criterion="entropy").fit(X, Y).model_
    with pytest.warns(UserWarning, match="does not hold the settings"):
        forest = weald.as_estimator(replace(model, settings={}))
    assert (forest.n_estimators, forest.criterion) == (3, "entropy")
    for settings in {"estimator": "load"}, {"max_depth": "deep"}, {"class_weight": {"other": 1}}:
        with pytest.raises(weald.InputError):
            weald.as_estimator(replace(model, settings=settings))
