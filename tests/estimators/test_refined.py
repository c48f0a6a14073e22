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
from weald.data.wild import wild_rows
from weald.errors import InputError
from weald.model.file import to_bytes
from weald.training.refined.calibration import conformal_errors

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
    if n_classes == 2:
        raw = np.log(model.predict_proba(new) / model.predict_proba(new)[:, ::-1])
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
    assert Classifier(random_state=0).fit(X, parity).score(X, parity) == 1


def test_groups_do_not_fool_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 4)).repeat(10, axis=0) + random.normal(size=(800, 4)) / 100
    y = random.integers(2, size=80).repeat(10)
    patients = [f"patient {row // 10}" for row in range(799)] + [None]
    new = random.normal(size=(500, 4))
    assert Classifier(random_state=0).fit(X, y).predict_proba(new)[:, 1].std() > 0.25
    assert Classifier(random_state=0).fit(X, y, groups=patients).predict_proba(new)[:, 1].std() < 0.15
    assert Classifier(random_state=0).fit(X, y, groups=np.zeros(800)).score(X, y) > 0.95  # one group is none


def noisy_numbers(random, n_rows):
    X = random.normal(size=(n_rows, 4))
    return X, X[:, 0] + random.normal(size=n_rows)


def covered(estimator, X, y):
    low, high = estimator.predict_interval(X).T
    return ((low <= y) & (y <= high)).mean()


@pytest.mark.parametrize(("n_rows", "copies"), [(25, 1), (40, 8), (40, 9), (40, 25)])
def test_intervals_hold_on_few_rows_however_often_they_are_copied(n_rows, copies):
    random = np.random.default_rng(0)
    new, truth = noisy_numbers(random, 1000)
    coverages = []
    losses = []
    for _ in range(12):
        X, y = (part.repeat(copies, axis=0) for part in noisy_numbers(random, n_rows))
        coverages.append(covered(Regressor(random_state=0).fit(X, y), new, truth))
        losses.append(log_loss(truth > 0, Classifier(random_state=0).fit(X, y > 0).predict_proba(new)))
    assert 0.87 < np.mean(coverages) < 0.96  # one fit's coverage varies by 0.045
    assert np.mean(losses) < np.log(2)


@pytest.mark.parametrize(("n_rows", "coverage"), [(19, 0.9), (199, 0.99), (1999, 0.999)])
def test_a_coverage_that_the_rows_cannot_support_is_refused(n_rows, coverage):
    X, y = noisy_numbers(np.random.default_rng(0), n_rows)
    assert Regressor(random_state=0).fit(X, y).predict_interval(X, coverage).shape == (n_rows, 2)
    estimator = Regressor(random_state=0).fit(X[1:], y[1:])
    assert not estimator.model_.spread.supports(coverage)
    with pytest.raises(InputError, match=f"{n_rows:,} independent rows or groups, and this model has") as refusal:
        estimator.predict_interval(X, coverage)
    advised = float(str(refusal.value).split()[-1].removesuffix("%")) / 100
    assert coverage - 0.006 < advised and estimator.predict_interval(X, advised).shape == (n_rows, 2)


def test_intervals_hold_for_new_patients():
    random = np.random.default_rng(0)
    X, y = (part.repeat(5, axis=0) for part in noisy_numbers(random, 300))
    X += random.normal(size=X.shape) / 100
    new, truth = noisy_numbers(random, 2000)
    assert 0.87 < covered(Regressor(random_state=0).fit(X, y, groups=np.arange(1500) // 5), new, truth) < 0.95
    assert covered(Regressor(random_state=0).fit(X, y), new, truth) < 0.7


def test_errors_count_once_for_each_independent_row():
    errors = np.random.default_rng(0).normal(size=2000)
    ones = np.ones(2000)
    sites = np.arange(2000) // 50
    assert conformal_errors(errors, ones, np.arange(2000)).tolist() == sorted(errors)
    assert conformal_errors(errors[:40].repeat(50), ones, sites).tolist() == sorted(errors[:40])
    assert len(conformal_errors(errors, ones, sites)) > 1000  # these sites do not differ
    assert len(conformal_errors(errors * (1 + sites % 2 * 99), ones, sites)) < 60  # and these do, in size
    assert len(conformal_errors(errors, np.where(sites, 1e-9, 1), np.arange(2000))) == 50


def test_a_giant_easy_group_does_not_narrow_the_others_intervals():
    errors = np.append(np.zeros(5000), np.random.default_rng(0).normal(size=500))
    kept = conformal_errors(errors, np.ones(5500), np.maximum(np.arange(5500) - 4999, 0))
    assert np.quantile(kept, [0.05, 0.95]) == pytest.approx([-1.645, 1.645], abs=0.2)


@pytest.mark.parametrize("wild", [[999], [-1e200], [999] * 10, [999, 999_999]])
def test_wild_targets_do_no_harm(wild):
    random = np.random.default_rng(0)
    X, y = noisy_numbers(random, 1000)
    new, truth = noisy_numbers(random, 1000)
    clean = Regressor(random_state=0).fit(X, y).score(new, truth)
    y[: len(wild)] = wild
    estimator = Regressor(random_state=0).fit(X, y)
    assert sorted(wild_rows(y)) == list(range(len(wild)))
    assert estimator.score(new, truth) > clean - 0.02
    assert 0.87 < covered(estimator, new, truth) < 0.94


def test_extreme_targets_that_a_column_foretells_are_learned():
    X, y = noisy_numbers(np.random.default_rng(0), 1000)
    X[:, 1] = np.arange(1000) < 8
    y += 500 * X[:, 1]
    y[-1] = 999_999
    assert Regressor(random_state=0).fit(X, y).predict(X[:8]) == pytest.approx(500, rel=0.1)


def test_skewed_and_rare_amounts_are_not_wild():
    random = np.random.default_rng(0)
    for amounts in random.lognormal(size=2000), np.arange(2000) < 3, np.ones(9), [1, 2], [0, 1] * 1000 + [6]:
        assert not len(wild_rows(np.array(amounts, float)))


def test_predictions_and_bounds_stay_within_the_targets_range():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 1000, 3))
    amounts = (X[:, 0] + X[:, 1] > 1) * random.lognormal(3, 0.5, 1000)
    estimator = Regressor(random_state=0).fit(X, amounts)
    answers = np.column_stack([estimator.predict(3 * new), estimator.predict_interval(3 * new)])
    assert answers.min() == 0 and answers.max() <= amounts.max()


def test_an_interval_holds_its_prediction_where_nearly_all_amounts_are_zero():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 3))
    estimator = Regressor(random_state=0).fit(X, 100.0 * (random.random(1000) < 0.03))
    assert covered(estimator, X, estimator.predict(X)) == 1


def test_a_log_target_answers_in_the_targets_unit(tmp_path):
    random = np.random.default_rng(0)
    X, logarithms = noisy_numbers(random, 1000)
    new, truth = noisy_numbers(random, 2000)
    estimator = Regressor(log_target=True, random_state=0).fit(X, np.exp(logarithms))
    by_hand = Regressor(random_state=0).fit(X, np.log(np.exp(logarithms)))
    weald.save(estimator, tmp_path / "model.weald")
    for model in estimator, weald.load(tmp_path / "model.weald"):
        np.testing.assert_allclose(model.predict(new), np.exp(by_hand.predict(new)))
        np.testing.assert_allclose(model.predict_interval(new), np.exp(by_hand.predict_interval(new)))
    assert 0.87 < covered(estimator, new, np.exp(truth)) < 0.94


def test_a_new_label_is_like_those_that_were_rare():
    random = np.random.default_rng(0)
    is_rare = random.random(1500) < 0.2
    suffixes = np.where(is_rare, np.arange(1500).astype(str), random.choice(["com", "org", "net"], 1500))
    X = pl.DataFrame({"suffix": suffixes, "size": random.random(1500)})
    is_bad = is_rare ^ (random.random(1500) < 0.03)
    assert Classifier(random_state=0).fit(X[:1000], is_bad[:1000]).score(X[1000:], is_rare[1000:]) > 0.99


def test_a_label_that_was_seen_once_is_still_known():
    X = pl.DataFrame({"code": [*map(str, range(100, 400)), *map(str, range(250, 400))]})
    y = np.random.default_rng(0).integers(2, size=400)[X["code"].cast(int)]
    assert Classifier(random_state=0).fit(X, y).score(X[:150], y[:150]) > 0.9


@pytest.mark.parametrize("sizes", [[1] * 10, [2] * 10, [2, 2], [10, 10] + [1] * 6, [10, 10] + [1] * 7])
def test_classes_of_few_rows_are_told_apart(sizes):
    random = np.random.default_rng(0)
    y = np.arange(len(sizes)).repeat(sizes)
    X = random.normal(size=(len(sizes), 8))[y] + random.normal(size=(2, len(y), 8)) / 20
    assert Classifier(random_state=0).fit(X[0], y).score(X[1], y) > 0.95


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
    assert 0.9 < is_covered.mean() < 0.95 and is_covered[is_hard].mean() > 0.85
    assert (high - low)[is_hard].mean() > 2 * (high - low)[new[:, 1] < 0.2].mean()
    assert (high - middle).mean() > 1.5 * (middle - low).mean()
    quantiles = estimator.predict_quantiles(new, levels := np.linspace(0.001, 0.999, 40))
    assert (np.diff(quantiles) >= 0).all()
    weald.save(estimator, tmp_path / "model.weald")
    for copy in weald.load(tmp_path / "model.weald"), pickle.loads(pickle.dumps(estimator)):
        np.testing.assert_array_equal(copy.predict_quantiles(new, levels), quantiles)


def test_what_it_cannot_do_is_refused(monkeypatch):
    monkeypatch.setattr("weald.export.programs.python.MOST_SPLITS", 1)
    X, y = mixed(40)
    estimator = Regressor().fit(X, y)
    for call, words in [
        (lambda: estimator.predict_interval(X, 90), "between 0 and 1"),
        (lambda: estimator.predict_quantiles(X, [0.5, 1]), "between 0 and 1"),
        (lambda: weald.RandomForestRegressor(2).fit(X, y).model_.predict_interval(X), "only a refined forest"),
        (lambda: Regressor().fit(X, np.c_[y, y]), "one column"),
        (lambda: Regressor().fit(sparse.eye(40).tocsr(), y), "sparse"),
        (lambda: Regressor().fit(X, y, groups=[1, 2]), "one entry for each of the 40 rows, not 2"),
        (lambda: Regressor(log_target=True).fit(X, np.arange(40)), "zero or less in 1 row"),
        (lambda: weald.to_python(estimator), "ONNX, or use a random forest"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_explanations_add_up_to_the_log_odds_of_the_probabilities(n_classes):
    X = np.random.default_rng(0).normal(size=(150, 3))
    y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5][: n_classes - 1])
    model = weald.RefinedForestClassifier(random_state=0).fit(X[:, [0, 2]], y)
    rows = X[:4, [0, 2]]
    for story, probabilities in zip(weald.explain(model, rows), model.predict_proba(rows), strict=True):
        _, start, *moves = story.splitlines()
        second, first = np.argsort(probabilities)[-2:]
        assert f"the log odds of {first} against {second}" in start
        total = float(start.split()[1].rstrip(",")) + sum(float(move.split()[0]) for move in moves)
        assert total == pytest.approx(np.log(probabilities[first] / probabilities[second]), abs=0.02)
