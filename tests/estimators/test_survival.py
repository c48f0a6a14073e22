"""The survival forest: scikit-survival's interface, calibrated curves, its file and its exports."""

import pickle
import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sksurv.metrics import as_integrated_brier_score_scorer, concordance_index_censored
from sksurv.util import Surv

import weald

from followed import followed_table, split_target

X, Y = split_target(followed_table())


@pytest.fixture(scope="module")
def forest():
    return weald.SurvivalForest(n_estimators=10, random_state=0).fit(X, Y)


def observed(event_time, censoring_time):
    return Surv.from_arrays(event_time <= censoring_time, np.minimum(event_time, censoring_time))


def test_its_score_is_scikit_survivals_concordance(forest):
    new, truth = split_target(followed_table(seed=1))
    theirs = concordance_index_censored(truth["death"].to_numpy() == 1, truth["days"].to_numpy(), forest.predict(new))
    assert forest.score(new, truth) == pytest.approx(theirs[0], abs=1e-12) and theirs[0] > 0.7


def test_functions_and_arrays_are_the_same_curves(forest):
    curves = forest.predict_survival_function(X[:3], return_array=True)
    assert np.array_equal(forest.unique_times_, np.unique(Y["days"])) and (np.diff(curves) <= 0).all()
    assert np.allclose(-np.log(curves), forest.predict_cumulative_hazard_function(X[:3], return_array=True))
    first = forest.predict_survival_function(X[:3])[0]
    assert np.array_equal(first(first.x + np.append(np.full(len(first.x) - 1, 0.5), 0)), curves[0]) and first(0) == 1
    assert 1 - first(100) == pytest.approx(forest.model_.predict_event_probability(X[:1], 100).item())
    with pytest.raises(ValueError, match="longest follow-up"):
        first(10_000)


def test_it_can_be_searched_by_scikit_survivals_scorer():
    y = Surv.from_arrays(Y["death"].to_numpy(), Y["days"].to_numpy())
    y["time"] = np.minimum(y["time"], 500)  # the scorer needs each fold to be followed as long as the others
    y["event"] |= y["time"] == 500
    scorer = as_integrated_brier_score_scorer(weald.SurvivalForest(random_state=0), times=[50, 100, 200])
    search = GridSearchCV(scorer, {"estimator__max_depth": [1, 4]}, cv=2, error_score="raise")
    assert -0.2 < search.fit(X[["age"]].to_numpy(), y).best_score_ < 0


def test_curves_are_calibrated_where_hazards_cross():
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(2, size=6000), random.normal(size=(6000, 3))])
    shapes = np.where(x[:, 0], 0.7, 2.0)
    forest = weald.SurvivalForest(random_state=0).fit(x, observed(random.weibull(shapes), random.exponential(3, 6000)))
    times = np.array([0.05, 0.3, 0.6, 1.0, 1.5, 3.0])
    found = 1 - forest.model_.predict_event_probability(x, times)
    for shape in 0.7, 2.0:
        assert found[shapes == shape].mean(axis=0) == pytest.approx(np.exp(-(times**shape)), abs=0.035)
    gaps = found[shapes == 2].mean(axis=0) - found[shapes < 2].mean(axis=0)
    assert gaps[1] > 0.15 and gaps[-2] < -0.03


def test_delayed_entry_removes_the_bias_of_surviving_to_enter():
    random = np.random.default_rng(0)
    event_time, entry = random.exponential(1, (2, 6000)) * [[1], [0.5]]
    entry *= random.random(6000) < 0.8
    is_seen = event_time > entry
    x = random.normal(size=(is_seen.sum(), 2))
    y = observed(event_time[is_seen], entry[is_seen] + 2)

    def by_one(**given):
        return weald.SurvivalForest(random_state=0).fit(x, y, **given).model_.predict_event_probability(x, 1).mean()

    assert by_one(entry=entry[is_seen]) == pytest.approx(1 - np.exp(-1), abs=0.03) and by_one() < 0.55


def test_weights_move_the_curves_and_a_weight_of_zero_removes_a_row():
    def risk_by_200(rows, weights=None):
        fitted = weald.SurvivalForest(random_state=0).fit(X[["noise"]][rows], Y[rows], sample_weight=weights)
        return fitted.model_.predict_event_probability(X, 200)

    assert np.array_equal(risk_by_200(slice(None), np.arange(400) < 300), risk_by_200(slice(300)))
    assert risk_by_200(slice(None), 1 + 4 * Y["death"].to_numpy()).mean() > risk_by_200(slice(None)).mean() + 0.05


def test_groups_keep_it_from_trusting_what_only_names_a_patient():
    random = np.random.default_rng(0)
    patient = np.arange(100).repeat(8)
    x = random.normal(size=(100, 4))[patient] + random.normal(0, 0.2, (800, 4))
    y = Surv.from_arrays(np.ones(800, bool), random.exponential(size=100)[patient])
    apart, together = (weald.SurvivalForest(random_state=0).fit(x, y, groups=own) for own in (None, patient))
    assert together.predict(x).std() < apart.predict(x).std() / 2


def test_threads_change_nothing():
    x, y = split_target(followed_table(2500))
    one, two = (weald.SurvivalForest(n_jobs=count, random_state=0).fit(x, y).predict(x) for count in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize("event", [[1, 0], [0, 1], [1, 1], [0, 0, 1, 0, 0]])
@pytest.mark.parametrize("is_tied", [False, True])
def test_the_smallest_tables_give_curves(event, is_tied):
    x = np.arange(len(event))[:, None]
    y = Surv.from_arrays(np.array(event, bool), np.ones(len(event)) if is_tied else x[:, 0])
    curves = weald.SurvivalForest().fit(x, y).predict_survival_function(x, return_array=True)
    assert ((curves > 0) & (curves <= 1)).all()


@pytest.mark.parametrize(
    ("event", "time", "entry", "message"),
    [
        ([0, 0, 0], [1, 2, 3], None, "no row has the event"),
        ([1, 0, 1], [1, -2, 3], None, "time is negative in 1 row, first in row 1"),
        ([1, 0, 1], [1, None, 3], None, "time is missing in 1 row"),
        ([1, 0, 1], [1, 2, 3], [0, 0, 4], "entry is after the time in 1 row"),
        ([1, 0, 2], [1, 2, 3], None, "Competing risks are not modelled"),
        ([1, 2, 1], [1, 2, 3], None, "must be True or 1"),
        ([1, None, 1], [1, 2, 3], None, "is missing in some rows"),
        ([1, 0, 1], ["a", "b", "c"], None, "must be a number"),
    ],
)
def test_a_bad_follow_up_is_refused(event, time, entry, message):
    with pytest.raises(weald.InputError, match=message):
        weald.SurvivalForest().fit(np.eye(3), pl.DataFrame({"event": event, "time": time}), entry=entry)


def test_its_file_and_its_pickle_keep_the_baseline_hazard(forest, tmp_path):
    weald.save(forest, tmp_path / "m.weald")
    wanted = forest.model_.predict_event_probability(X, [30, 365])
    for model in weald.load(tmp_path / "m.weald"), pickle.loads(pickle.dumps(forest)).model_:
        assert model.task == "survival" and np.array_equal(model.predict_event_probability(X, [30, 365]), wanted)


def test_a_file_with_an_unsound_baseline_hazard_is_refused(forest, tmp_path):
    hazard = forest.model_.hazard
    for broken in None, replace(hazard, cumulative=-hazard.cumulative), replace(hazard, period_ends=np.ones(1)):
        weald.save(replace(forest.model_, hazard=broken), tmp_path / "m.weald")
        with pytest.raises(weald.InputError, match="damaged"):
            weald.load(tmp_path / "m.weald")


def test_shap_values_add_up_to_the_risk(forest):
    total = weald.shap_values(forest, X[:5]).sum(axis=1) + weald.expected_value(forest)
    assert total == pytest.approx(forest.predict(X[:5]))
    assert f"Its risk is {forest.predict(X[:1])[0]:.3g}" in weald.explain(forest, X[:1])[0]


def exported_answers(language, model, rows, horizons):
    if language == "python":
        module = {}
        exec(weald.to_python(model, horizons=horizons), module)
        return [[module["predict"](row), *module["event_probabilities"](row).values()] for row in rows.to_dicts()]
    if language == "onnx":
        session = onnxruntime.InferenceSession(weald.to_onnx(model, horizons=horizons).SerializeToString())
        return np.column_stack(session.run(None, weald.onnx_inputs(model, rows)))
    connection = {"sqlite": sqlite3, "duckdb": duckdb}[language].connect(":memory:")
    connection.execute("CREATE TABLE data (age DOUBLE, stage TEXT, noise DOUBLE, site TEXT)")
    connection.executemany("INSERT INTO data VALUES (?, ?, ?, ?)", rows.rows())
    return connection.execute(weald.to_sql(model, dialect=language, horizons=horizons)).fetchall()


@pytest.mark.parametrize("language", ["python", "onnx", "sqlite", "duckdb"])
def test_exports_give_the_risk_and_the_probabilities(language):
    model = weald.SurvivalForest(n_estimators=5, max_depth=3, random_state=0).fit(X, Y).model_
    found = np.array(exported_answers(language, model, X[:40], [30, 365]))
    assert np.array_equal(found[:, 0], model.predict(X[:40]))
    assert found[:, 1:] == pytest.approx(model.predict_event_probability(X[:40], [30, 365]), abs=1e-14)


def test_a_horizon_beyond_the_follow_up_is_refused(forest):
    with pytest.raises(weald.InputError, match="beyond the longest follow-up"):
        weald.to_sql(forest, horizons=5000)
