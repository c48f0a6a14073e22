import pickle
import sqlite3
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import weald
from weald.data.schema import numeric_schema
from weald.data.targets import class_target
from weald.errors import InputError
from weald.model.file import to_bytes
from weald.training.data import TrainingData
from weald.training.refined.fit import fit_refined
from weald.training.refined.folds import find_originals

Classifier, Regressor = weald.RefinedForestClassifier, weald.RefinedForestRegressor


def mixed(n_rows, seed=0):
    random = np.random.default_rng(seed)
    a, b, days = random.normal(size=n_rows), random.random(n_rows), random.integers(400, size=n_rows)
    site = random.choice(list("pqrst"), n_rows)
    signal = a + 2 * b * (site == "p") + days / 200
    dates = [date(2020, 1, 1) + timedelta(int(day)) for day in days]
    X = pl.DataFrame({"a": a, "b": np.where(b < 0.1, np.nan, b), "site": site, "day": dates}, nan_to_null=True)
    return X, signal + random.normal(size=n_rows) * 0.4


def noisy_classes(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + random.logistic(size=n_rows) / 2 > 0) * 1


def fitted(n_classes, X, y, **parameters):
    if not n_classes:
        return Regressor(random_state=0, **parameters).fit(X, y)
    return Classifier(random_state=0, **parameters).fit(X, y.argsort().argsort() * n_classes // len(y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_check_estimator(kind):
    excused = {"check_sample_weight_equivalence_on_dense_data": "rows are drawn at random, as in a random forest"}
    estimator_checks.check_estimator(kind(), expected_failed_checks=excused)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_files_explanations_and_exports_agree(n_classes, tmp_path):
    estimator, new = fitted(n_classes, *mixed(120)), mixed(40, seed=1)[0]
    new = new.with_columns(pl.col("site").replace("t", "new"), pl.when(pl.col("a") < 1).then("a"))
    weald.save(estimator, tmp_path / "model.weald")
    model, expected = weald.load(tmp_path / "model.weald"), estimator.predict(new).tolist()
    assert model.kind == "refined" and model.predict(new).tolist() == expected
    credits = weald.shap_values(model, new).reshape(len(new), new.width, -1)
    raw = model.raw_scores(model.encode(new))
    np.testing.assert_allclose(credits.sum(axis=1) + weald.expected_value(model), raw, atol=1e-9)
    assert weald.explain(model, new[:1])[0].startswith("Predicts")
    exec(weald.to_python(model), program := {})
    assert [program["predict"](row) for row in new.to_dicts()] == expected
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE data (a, b, site, day)")
    database.executemany("INSERT INTO data VALUES (?, ?, ?, ?)", new.cast({"day": pl.String}).rows())
    assert [row[0] for row in database.execute(weald.to_sql(model, table="data", dialect="sqlite"))] == expected
    session = pytest.importorskip("onnxruntime").InferenceSession(weald.to_onnx(model).SerializeToString())
    assert session.run(None, weald.onnx_inputs(model, new))[0].ravel().tolist() == expected


@pytest.mark.parametrize("n_classes", [0, 2, 6])
def test_threads_change_no_bit(n_classes):
    X, y = mixed(2100)
    with threadpool_limits(1):
        alone = fitted(n_classes, X, y, n_jobs=1)
    with threadpool_limits(3):
        assert to_bytes(fitted(n_classes, X, y, n_jobs=3)) == to_bytes(alone)


def test_it_beats_the_forest_and_is_calibrated():
    (X, y), (new, truth) = noisy_classes(1500, 0), noisy_classes(5000, 1)
    shares = Classifier(random_state=0).fit(X, y).predict_proba(new)
    plain = weald.RandomForestClassifier(random_state=0).fit(X, y).predict_proba(new)
    assert ((shares[:, 1] - truth) ** 2).mean() < 0.98 * ((plain[:, 1] - truth) ** 2).mean()
    slope = LogisticRegression(C=1e6).fit(np.diff(np.log(shares)), truth).coef_.item()
    assert 0.85 < slope < 1.15


@pytest.mark.parametrize("copies", [2, 10])
def test_copies_of_rows_do_not_fool_it(copies):
    (X, y), (new, truth) = noisy_classes(500, 0), noisy_classes(3000, 1)
    X, y = np.tile(X, (copies, 1)), np.tile(y, copies)
    kinds = Classifier, weald.RandomForestClassifier
    own, plain = (log_loss(truth, kind(random_state=0).fit(X, y).predict_proba(new)) for kind in kinds)
    assert own < plain


def test_rows_that_repeat_by_chance_are_not_copies():
    X = np.random.default_rng(0).integers(2, size=(600, 6)) * 1.0
    parity = X.sum(axis=1) % 2
    assert find_originals(X, parity).tolist() == list(range(600))
    assert Classifier(random_state=0).fit(X, parity).score(X, parity) == 1


def test_groups_do_not_fool_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 4)).repeat(10, axis=0) + random.normal(size=(800, 4)) / 100
    data = TrainingData(numeric_schema(4), X, class_target(random.integers(2, size=(80, 1)).repeat(10, axis=0)))
    new = random.normal(size=(500, 4))
    fooled, careful = (
        fit_refined(data, 0, 1, groups).predict_proba(new)[:, 1].std() for groups in (None, np.arange(800) // 10)
    )
    assert careful < 0.15 and fooled > 0.25


def test_awkward_tables_give_sane_models():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 400, 4))
    assert Classifier(random_state=0).fit(X, random.integers(2, size=400)).predict_proba(new)[:, 1].std() < 0.08
    assert Regressor(random_state=0).fit(X, random.normal(size=400)).predict(new).std() < 0.2
    assert Classifier(random_state=0).fit(X[:20], X[:20, 0] > 0).score(new, new[:, 0] > 0) > 0.8
    assert Classifier(random_state=0).fit(X, np.arange(400) < 2).predict_proba(new)[:, 1].mean() < 0.02
    assert (Classifier().fit(X, ["only"] * 400).predict_proba(new) == 1).all()
    constant = Regressor().fit(X, np.full(400, 0.1))
    assert (constant.predict(new) == 0.1).all() and (constant.predict_interval(new) == 0.1).all()
    assert Regressor().fit(np.full((9, 2), np.nan), np.arange(9)).predict(new[:, :2]) == pytest.approx(4, abs=1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    X, new = np.random.default_rng(0).normal(size=(2, 200, 3))
    predictions = Regressor(random_state=0).fit(X * unit, X.sum(axis=1) * unit).predict(new * unit) / unit
    assert np.abs(predictions - new.sum(axis=1)).mean() < 0.15


def test_weights_count_and_rows_without_any_do_not():
    X, y = noisy_classes(600, 0)
    plain, heavy = (Classifier(random_state=0).fit(X, y, weights) for weights in (np.full(600, 7.0), 1 + 9 * y))
    assert heavy.predict_proba(X)[:, 1].mean() > plain.predict_proba(X)[:, 1].mean() + 0.1
    assert heavy.model_.is_weighted and not plain.model_.is_weighted
    padded = Classifier(random_state=0).fit(np.vstack([X, X]), np.append(y, 1 - y), np.arange(1200) < 600)
    np.testing.assert_array_equal(padded.predict_proba(X), plain.predict_proba(X))


def test_intervals_follow_difficulty_and_skew_from_a_file_too(tmp_path):
    random = np.random.default_rng(0)
    X, new = random.random((2, 3000, 3))
    y, truth = (5 * rows[:, 0] + (0.2 + rows[:, 1]) * random.exponential(size=3000) for rows in (X, new))
    estimator, is_hard = Regressor(random_state=0).fit(X, y), new[:, 1] > 0.8
    (low, high), middle = estimator.predict_interval(new).T, estimator.predict(new)
    is_covered = (low <= truth) & (truth <= high)
    assert 0.88 < is_covered.mean() < 0.93 and is_covered[is_hard].mean() > 0.85
    assert (high - low)[is_hard].mean() > 2 * (high - low)[new[:, 1] < 0.2].mean()
    assert (high - middle).mean() > 1.5 * (middle - low).mean()
    quantiles = estimator.predict_quantiles(new, levels := np.linspace(0.001, 0.999, 40))
    assert (np.diff(quantiles) >= 0).all()
    weald.save(estimator, tmp_path / "model.weald")
    for copy in weald.load(tmp_path / "model.weald"), pickle.loads(pickle.dumps(estimator)):
        np.testing.assert_array_equal(copy.predict_quantiles(new, levels), quantiles)


def test_what_it_cannot_do_is_refused(monkeypatch):
    monkeypatch.setattr("weald.export.programs.python.MOST_FORKS", 1)
    X, y = mixed(40)
    estimator = Regressor().fit(X, y)
    for call, words in [
        (lambda: estimator.predict_interval(X, 90), "between 0 and 1"),
        (lambda: estimator.predict_quantiles(X, [0.5, 1]), "between 0 and 1"),
        (lambda: weald.RandomForestRegressor(2).fit(X, y).model_.predict_interval(X), "only a refined forest"),
        (lambda: Regressor().fit(X, np.c_[y, y]), "one column"),
        (lambda: Regressor().fit(sparse.eye(40).tocsr(), y), "sparse"),
        (lambda: weald.to_python(estimator), "ONNX, or use a random forest"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
