"""Where rows are related, the printed score is the one that new cases get, or both scores are printed."""

import json

import numpy as np
import polars as pl
import pytest

import weald
from weald.cli import main

from support import public_data


def visits(n_patients, sizes, n_fixed=5, n_free=1, seed=0):
    """A patient's own effect is twice as strong as what the columns tell."""
    random = np.random.default_rng(seed)
    patients = np.arange(n_patients).repeat(sizes)
    fixed = random.normal(size=(n_patients, n_fixed))[patients]
    X = np.hstack([fixed, random.normal(size=(len(patients), n_free))]).round(2)
    y = X[:, 0] + 1.4 * random.normal(size=n_patients)[patients] + random.normal(0, 0.3, len(patients))
    return pl.DataFrame(X).with_columns(y=y).sample(fraction=1, shuffle=True, seed=0)


def test_visits_without_an_id_are_scored_as_new_patients_and_both_ways():
    run = weald.baseline(visits(300, 4), folds=3)
    answer = run.metrics["answer"]
    fresh = visits(5000, 1, seed=1)
    errors = run.result.models[answer].predict(fresh) - fresh["y"].to_numpy()
    assert run.metrics["models"][answer]["r2"] == pytest.approx(1 - np.mean(errors**2) / fresh["y"].var(), abs=0.15)
    (ways,) = run.metrics["both_ways"]
    assert ways["headline"] == "new_groups" and ways["differ"] and ways["like_these"]["r2"] > 0.7
    assert "on new rows like these, the" in " ".join(str(run).split())


def test_a_column_that_could_be_a_feature_stays_and_both_scores_are_given():
    random = np.random.default_rng(0)
    model = random.integers(150, size=700)
    specifications = {
        "torque": np.array([f"{100 + 2 * i}Nm@{random.integers(15, 45)}00rpm" for i in range(150)])[model],
        "engine": random.integers(8, 25, 150)[model] * 100,
        "mileage": random.uniform(10, 28, 150).round(1)[model],
        "seats": random.integers(4, 8, 150)[model],
    }
    age = random.integers(12, size=700)
    price = random.normal(30, 10, 150)[model] - age + random.normal(size=700)
    table = pl.DataFrame({**specifications, "age": age, "km": random.integers(200, size=700) * 1000, "price": price})
    metrics = weald.baseline(table, folds=3).metrics
    assert metrics["left_out"] == [] and metrics["models"]["forest"]["r2"] > 0.7
    ways = metrics["both_ways"][-1]
    assert (ways["columns"], ways["headline"]) == (["torque"], "like_these") and ways["new_groups"]["r2"] < 0.3
    assert "on new values of torque" in metrics["verdict"][0]


def test_independent_rows_are_scored_one_way():
    assert weald.baseline(visits(400, 1), folds=2).metrics["both_ways"] == []


def test_test_rows_with_relatives_in_training_are_scored_apart():
    table = visits(300, 4)
    run = weald.baseline(table[:1000], test=pl.concat([table[1000:], visits(200, 1, seed=1)]))
    assert run.metrics["split"]["training_rows"] > 990
    assert "Some test rows are related to training rows" in run.metrics["verdict"][0]


@pytest.mark.parametrize("n_free", [1, 5])
def test_a_budget_holds_for_new_patients_however_weak_the_evidence(tmp_path, n_free):
    sizes = np.random.default_rng(0).integers(1, 7, 600)
    table, fresh = (
        rows.with_columns(y=pl.col("y") > 0) for rows in (visits(600, sizes, 5, n_free), visits(8000, 1, 5, n_free, 1))
    )
    table.write_csv(tmp_path / "visits.csv")
    arguments = "--target", "y", "--max-fpr", "5%", "-o", str(tmp_path / "fit.weald")
    assert main(["fit", str(tmp_path / "visits.csv"), *arguments]) == 0
    run = weald.baseline(table, max_fpr=0.05, test_size=0.2)
    for model in weald.load(tmp_path / "fit.weald"), run.forest, run.refined:
        assert 0 < np.mean(model.predict(fresh.filter(~pl.col("y"))).astype(str) == str(model.classes[1])) < 0.06


def test_lumpy_groups_are_all_held_out_in_turn():
    table = visits(2400, 1).with_columns(site=np.arange(2400).clip(800))
    assert weald.baseline(table, "y", group="site", plain=True).metrics["split"]["held_out_rows"] == 2400


def test_a_duplicate_in_another_hospital_neither_joins_them_nor_trains():
    table = visits(400, 1).with_columns(site=np.arange(400) % 4)
    experiment = weald.baseline(
        pl.concat([table, table[:1].with_columns(site=pl.col("site") + 1)]), "y", group="site"
    ).result.experiment
    assert len(experiment.split.folds) == 4
    assert not any({0, 400} & set(train) and {0, 400} & set(test) for train, test in experiment.split.folds)


def test_out_of_bag_importances_are_not_fooled_by_duplicates():
    random = np.random.default_rng(0)
    X, y = np.tile(random.normal(size=(300, 30)), (2, 1)), np.tile(random.integers(2, size=300), 2)
    forest = weald.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert (weald.importances(forest, X, y, out_of_bag=True)["low"] > 0).sum() <= 2  # each may be, once in 40
    assert forest.oob_score_ > 0.9  # as scikit-learn defines it
    X, y = np.tile(X, (5, 1)), np.tile(y, 5)
    with pytest.raises(ValueError, match="pass held-out rows"):
        weald.importances(forest.fit(X, y), X, y, out_of_bag=True)


def test_evaluate_counts_duplicates_once(tmp_path, capsys):
    train, test = visits(200, 1), visits(100, 1, seed=1)
    weald.save(weald.DecisionTreeRegressor(max_depth=2).fit(train.drop("y"), train["y"]), tmp_path / "m.weald")
    intervals = []
    for copies in 1, 9:
        pl.concat([test] * copies).write_csv(tmp_path / "test.csv")
        assert main(["evaluate", str(tmp_path / "m.weald"), str(tmp_path / "test.csv"), "--target", "y", "--json"]) == 0
        intervals.append(json.loads(capsys.readouterr().out)["intervals"]["mae"])
    assert intervals[0] == pytest.approx(intervals[1])


def test_spaceship_is_split_fairly():
    metrics = weald.baseline(public_data("leaks/spaceship.csv.gz"), "Transported").metrics
    low, high = metrics["models"]["forest"]["intervals"]["accuracy"]
    assert low < 0.795 < high
