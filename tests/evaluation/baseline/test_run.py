"""The traps in evaluating a model, each avoided by default."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import weald
from weald.data.tables import read_source
from weald.evaluation.baseline import candidates
from weald.evaluation.baseline.contenders import TREE
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.selection import select_and_fit
from weald.evaluation.dataset import Dataset
from weald.evaluation.target import prepare_target
from weald.training.rules import fit as rules
from weald.workflows.experiment import make_experiment

from support import HEART, public_data

HEARTS = pl.read_csv(HEART, null_values=["", "?"])


def sample(n_rows, gap=1.5, seed=0):
    """Two classes, sorted by label, that one column tells apart with some overlap."""
    rng = np.random.default_rng(seed)
    label = (np.arange(n_rows) >= 0.4 * n_rows).astype(int)
    return pl.DataFrame({"signal": rng.normal(gap * label), "noise": rng.random(n_rows), "label": label})


def told(run):
    return " ".join(run.metrics["findings"])


def left_out(run):
    return {entry["column"]: entry["reason"] for entry in run.metrics["left_out"]}


def sides(run, column):
    """The values of a column among the training rows and among the held-out rows of each fold."""
    values = run.result.experiment.table[column]
    return [(set(values[train]), set(values[test])) for train, test in run.result.experiment.split.folds]


@pytest.fixture(scope="module")
def clamp():
    return pl.read_csv(public_data("malware/ClaMP_Raw-5184.csv"))


@pytest.fixture(scope="module")
def clamp_run(clamp):
    return weald.baseline(clamp.with_row_index("id"))


def test_leaks_are_left_out_and_both_scores_shown():
    clean = sample(2000)
    leaky = clean.with_row_index("a").with_columns(b=pl.col("label").replace_strict({0: "home", 1: "feed"}))
    run = weald.baseline(leaky, "label")
    assert left_out(run) == {"a": "id", "b": "leak"}
    assert run.metrics["models"] == weald.baseline(clean).metrics["models"]
    assert run.metrics["models"]["forest"]["accuracy"] < 0.85 < 0.99 < run.metrics["with_leaks"]["forest"]["accuracy"]
    assert "Undo with --keep b." in told(run)

    kept = weald.baseline(leaky, "label", keep="b", drop="noise")
    assert left_out(kept) == {"noise": "asked", "a": "id"}
    assert kept.metrics["models"]["tree"]["accuracy"] == 1
    assert kept.metrics["verdict"][2].startswith("You kept b")


def test_a_column_that_only_some_files_have(tmp_path):
    table = sample(200)
    table.filter(label=0).write_csv(tmp_path / "benign.csv")
    table.filter(label=1).with_columns(extra=pl.col("noise") * 2).write_csv(tmp_path / "malware.csv")
    run = weald.baseline([tmp_path / "benign.csv", tmp_path / "malware.csv"], "label", test_size=0.5)
    assert left_out(run) == {"extra": "leak"}
    assert "extra has no values in benign.csv" in told(run)
    assert "Each file holds a single class" in told(run)


def test_a_copy_of_the_target_is_found_after_its_values_are_merged():
    table = sample(200).with_columns(copy=pl.col("signal") * 100)
    assert left_out(weald.baseline(table, "signal", positive=">1", test_size=0.5)) == {"copy": "leak"}


def test_a_merely_strong_feature_stays_and_is_flagged():
    run = weald.baseline(sample(300, gap=5), test_size=0.5)
    assert left_out(run) == {}
    assert "signal alone gives an accuracy of" in told(run)
    assert "alone" not in told(weald.baseline(sample(300), test_size=0.5))


def test_a_target_summed_from_columns_is_flagged():
    parts = pl.DataFrame(np.random.default_rng(0).integers(9, size=(2500, 2)), ["a", "b"])
    run = weald.baseline(parts.with_columns(total=pl.col("a") + pl.col("b")), task="regression")
    assert "close to perfect" in told(run)


def test_duplicates_behind_an_id_stay_on_one_side(clamp, clamp_run):
    run = clamp_run
    assert run.metrics["repeated_rows"] == 624
    train, test = (set(clamp[rows].rows()) for rows in run.result.experiment.split.folds[0])
    assert not train & test
    assert run.metrics["positive"] == "1"
    assert "1 is positive (52% of rows)" in str(run)
    assert "--time CreationYear" in told(run)


def test_copied_rows_of_noise_cannot_be_predicted():
    noise = sample(300, gap=0)
    assert weald.baseline(pl.concat([noise] * 3), test_size=0.5).metrics["verdict"][0].startswith("No model is clearly")
    assert weald.baseline(pl.concat([noise] * 3), plain=True).metrics["models"]["forest"]["accuracy"] > 0.9


def test_visits_of_one_patient_stay_together_unasked():
    visits = pl.concat([sample(150, gap=0).with_row_index("patient")] * 4).with_columns(
        patient="p" + pl.col("patient").cast(pl.String), signal=pl.col("signal") + sample(600)["noise"] / 1000
    )
    run = weald.baseline(visits, folds=2)
    assert all(not train & test for train, test in sides(run, "patient"))
    assert run.metrics["models"]["forest"]["accuracy"] < 0.7


def test_groups_stay_together():
    run = weald.baseline(HEARTS, group="age", folds=2)
    assert all(not train & test for train, test in sides(run, "age"))
    assert left_out(run) == {"age": "asked"}


def test_later_years_are_harder(clamp):
    run = weald.baseline(clamp, time="creationyear")
    [(train, test)] = sides(run, "CreationYear")
    assert max(train) < min(test)
    greedy = weald.baseline(clamp, time="creationyear", plain=True)
    assert greedy.metrics["models"]["tree"]["false_positive_rate"] > 0.15
    at_random = weald.baseline(clamp, plain=True).metrics["models"]["forest"]
    assert greedy.metrics["models"]["forest"]["false_positive_rate"] > 2 * at_random["false_positive_rate"]


def test_duplicates_of_test_rows_are_kept_out_of_training():
    table = sample(300).sample(fraction=1, shuffle=True, seed=0)
    run = weald.baseline(table[:220], test=table[200:])
    assert run.metrics["split"] == {"kind": "file", "folds": 1, "training_rows": 200, "held_out_rows": 100}


def test_the_test_labels_change_no_model_and_no_threshold(tmp_path):
    train, test = sample(600).with_row_index("id"), sample(200, seed=1).with_row_index("id")
    runs = []
    for name, rows in ("true", test), ("shuffled", test.with_columns(pl.col("label").shuffle(seed=0))):
        runs.append(weald.baseline(train, test=rows, tune=True, max_fpr="5%", also="perceptron"))
        runs[-1].save(tmp_path / name)
    for name in "tree.weald", "rules.weald", "forest.weald", "refined.weald":
        assert (tmp_path / "true" / name).read_bytes() == (tmp_path / "shuffled" / name).read_bytes()
    first, second = (run.predictions.drop("actual") for run in runs)
    assert first.equals(second)
    assert runs[0].metrics["models"]["forest"]["recall"] != runs[1].metrics["models"]["forest"]["recall"]


def test_choices_are_nested_under_cross_validation():
    """A fold's predictions are those of a run that was given only the other folds to learn from."""
    table = sample(400)
    run = weald.baseline(table, max_fpr=0.1, folds=2)
    train, test = run.result.experiment.split.folds[0]
    alone = weald.baseline(table[train], test=table[test], max_fpr=0.1)
    assert run.predictions.filter(fold=1).drop("row", "fold").equals(alone.predictions.drop("row"))


def test_a_small_table_is_cross_validated_and_ties_are_ties():
    run = weald.baseline(HEARTS, tune=True, folds=2, seed=0)
    assert run.predictions["row"].to_list() == list(range(303))
    default, *others = run.metrics["models"]["forest"]["trials"]
    best = min(others, key=lambda trial: trial["loss"])
    assert best["loss"] < default["loss"] and default["ties_best"] and default["chosen"]
    assert "<td>tie, chosen</td>" in run.to_html()
    assert make_experiment(read_source(HEART), Options()).split.kind == "folds"


def test_a_budget_holds_on_fresh_rows():
    run = weald.baseline(sample(8000, gap=2.5), test=sample(40_000, gap=2.5, seed=1), max_fpr="1%")
    for name in "tree", "forest", "refined":
        assert run.metrics["models"][name]["false_positive_rate"] <= 0.01
        assert run.metrics["models"][name]["recall"] > 0.2
    assert run.metrics["models"]["dummy"]["recall"] == 0


def test_the_rows_that_set_a_trees_threshold_do_not_choose_its_settings():
    table, options = sample(600), Options(max_fpr=0.05, tune=True)
    rows = Dataset(table.drop("label"), prepare_target(table["label"]), np.arange(600), np.arange(600) % 2)
    noisy = replace(rows, features=rows.features.with_columns(pl.col("signal") * np.where(rows.times, -1, 1)))
    first, second = (select_and_fit(TREE, one, options) for one in (rows, noisy))
    assert first.trials == second.trials and not np.array_equal(first.out_of_fold.scores, second.out_of_fold.scores)


def test_a_trees_budget_holds_from_sample_to_sample():
    options, fresh = Options(max_fpr=0.05, plain=True, n_jobs=1), sample(20_000, seed=99).filter(label=0)
    rates = []
    for seed in range(30):
        table = sample(1000, seed=seed)
        rows = Dataset(table.drop("label"), prepare_target(table["label"]), np.arange(1000), None)
        rates.append(select_and_fit(TREE, rows, options).fitted.model.predict(fresh).mean())
    assert np.sum(np.array(rates) > 0.05) <= 3 and np.count_nonzero(rates) > 15


def test_a_budget_that_cannot_be_shown_or_met_says_so():
    run = weald.baseline(sample(500, gap=0.2), test_size=0.2, max_fpr=0.001)
    assert "a 0.1% budget needs 2,995 to set a threshold, not 160" in told(run)
    assert "Do not rely on the rule list: 160 negative rows cannot show" in told(run)


def test_a_model_that_never_alerts_does_not_outrank_one_that_breaks_the_budget():
    test = sample(400, seed=1).with_columns(pl.col("signal") + 1.5)
    result = weald.baseline(sample(600), test=test, max_fpr=0.05).result
    silent = replace(result, held_out=result.held_out | {"tree": result.held_out["dummy"]})
    assert silent.ranking[-1] == "tree" and silent.breaks_budget(silent.answer) and silent.readable == "rules"


def test_a_budget_adds_rules_with_held_out_counts():
    X = np.random.default_rng(0).random((1500, 6))
    table = pl.DataFrame(X).with_columns(y=((X[:, ::2] > 0.7) & (X[:, 1::2] > 0.6)).any(axis=1))
    run = weald.baseline(table, test_size=0.4, max_fpr="2%")
    rules, tree = (run.metrics["models"][name] for name in ("rules", "tree"))
    assert rules["recall"] > 0.9 > tree["recall"] and rules["counted_on"] == "held out"
    assert sum(rule["caught"] for rule in rules["rules"]) == rules["true_positives"]
    assert sum(rule["false_alarms"] for rule in rules["rules"]) == rules["false_positives"]
    assert run.rules.predict(table[run.predictions["row"]]).tolist() == run.predictions["rules"].to_list()
    assert "rule list" in run.metrics["verdict"][1] and rules["rules"][0]["rule"] in str(run)


@pytest.mark.parametrize("split", [{"group": "visit"}, {"time": "visit"}])
def test_groups_and_time_order_do_not_fool_the_refined_forest(split):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4)).repeat(10, axis=0) + rng.normal(size=(800, 4)) / 100
    table = pl.DataFrame(X).with_columns(visit=np.arange(800) // 10, y=rng.integers(2, size=80).repeat(10))
    scores = weald.baseline(table.sample(fraction=1, shuffle=True, seed=0), test_size=0.3, **split).predictions
    assert scores["refined_p_1"].std() < 0.15 < scores["forest_p_1"].std()


def test_the_rules_hold_out_duplicates_and_groups_together(monkeypatch):
    given, fit = [], rules.fit_rules
    monkeypatch.setattr(rules, "fit_rules", lambda *arguments: given.append(arguments) or fit(*arguments))
    table = sample(500).with_columns(site=np.arange(500) // 10)
    table = pl.concat([table, table[:1].with_columns(site=pl.lit(1, pl.Int64))])
    run = weald.baseline(table, "label", group="site", max_fpr=0.1, test_size=0.1)
    sites = table["site"].to_numpy()[run.result.experiment.split.folds[0].train]
    assert len(set(zip(given[0][-1], sites.clip(1), strict=True))) == len(set(given[0][-1])) == len(set(sites.clip(1)))


def test_the_refined_forest_answers_only_where_it_is_clearly_better():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6))
    run = weald.baseline(pl.DataFrame(X).with_columns(y=X.sum(axis=1) + rng.normal(size=600)), test_size=0.5)
    refined, rows = run.metrics["models"]["refined"], run.predictions
    assert run.metrics["answer"] == "refined" and run.metrics["verdict"][0].startswith("The refined forest reaches")
    assert refined["coverage"] == rows.select(pl.col("actual").is_between("refined_low", "refined_high").mean()).item()
    assert 0.85 < refined["coverage"] < 0.96 and f"{refined['coverage']:.1%}" in str(run)
    forest, scored = run.result.held_out["forest"], run.result.held_out["refined"]
    errors, noise = scored.predicted - run.result.truth.values, rng.normal(0, 0.1, 300)
    nearly_as_good = replace(forest, predicted=scored.predicted + noise - errors * (noise @ errors) / (errors @ errors))
    close = replace(run.result, held_out=run.result.held_out | {"forest": nearly_as_good})
    assert (close.ranking[0], close.answer) == ("refined", "forest")


def test_a_large_tables_refined_forest_learns_from_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(candidates, "REFINED_ROWS", 50)
    run = weald.baseline(sample(1000), test_size=0.5)
    assert run.refined.trees[0].leaf_rows.sum() <= 100 and run.metrics["models"]["refined"]["accuracy"] > 0.65
    assert "learned from a sample of 100 rows" in told(run)


def test_every_model_reads_the_weekday_which_is_no_leak():
    days = pl.date_range(date(2020, 1, 1), date(2021, 1, 1), eager=True)
    noise = pl.DataFrame(np.random.default_rng(0).random((len(days), 4)))
    run = weald.baseline(noise.with_columns(day=days, y=days.dt.weekday() > 5), time="day", max_fpr=0.05)
    assert [run.metrics["models"][name]["recall"] for name in run.result.models] == [1] * 4
    assert run.metrics["models"]["rules"]["rules"][0]["rule"] == "day is a Saturday or Sunday"
    assert run.metrics["warned"] == []


def test_precision_is_converted_to_the_base_rate():
    forest = weald.baseline(HEARTS, base_rate="2%", test_size=0.5).metrics["models"]["forest"]
    expected = weald.outcomes(recall=forest["recall"], specificity=1 - forest["false_positive_rate"], base_rate=0.02)
    low, high = forest["precision_at_base_rate"]["interval"]
    assert low < forest["precision_at_base_rate"]["value"] == pytest.approx(expected.precision)
    assert expected.precision < high < forest["precision"]


def test_random_columns_have_no_importance():
    noise = pl.DataFrame(np.random.default_rng(0).random((303, 10)))
    run = weald.baseline(HEARTS.hstack(noise), "disease")
    importances = run.metrics["importances"]
    assert sum(importances[name]["interval"][0] > 0 for name in noise.columns) <= 1  # each may be, once in 40
    assert abs(np.mean([importances[name]["value"] for name in noise.columns])) < 0.005
    assert importances["thal"]["interval"][0] > 0
    assert set(list(importances)[:3]) == {"thal", "vessels", "chest_pain"}
    assert "--categorical" not in told(run) and "--base-rate" not in told(run)


def test_rare_classes_are_reported_and_never_dropped():
    table = sample(200).with_columns(label=pl.Series(["a"] * 80 + ["b"] * 119 + ["lone"]))
    run = weald.baseline(table, folds=2)
    lone = run.metrics["models"]["forest"]["per_class"]["lone"]
    assert (lone["rows"], lone["recall"], run.predictions.height) == (1, 0, 200)
    assert "lone (1)" in told(run)
    assert "misses every lone" in run.metrics["verdict"][0]


def test_test_rows_with_another_class_mix_do_not_flatter():
    test = sample(200, seed=1)
    run = weald.baseline(
        sample(300), test=pl.concat([test.filter(label=0), test.filter(label=1).head(4)]), metric="accuracy"
    )
    assert "95.2% of them are 0" in run.metrics["verdict"][0]


def test_plain_is_the_labs_recipe():
    table = sample(1000).with_columns(pl.when(pl.col("noise") > 0.2).then("signal"), source=pl.col("label"))
    run = weald.baseline(table, "label", plain=True, impute="median", drop="source")
    X, y = table.select("signal", "noise").to_numpy(), table["label"].to_numpy()
    train, test = train_test_split(np.arange(1000), test_size=0.2, stratify=y, random_state=42)
    filled = SimpleImputer(strategy="median").fit(X[train]).transform(X)
    tree = DecisionTreeClassifier(max_depth=4, min_samples_leaf=10, random_state=42).fit(filled[train], y[train])
    assert run.predictions["row"].to_list() == sorted(test)
    np.testing.assert_allclose(run.predictions["tree_p_1"], tree.predict_proba(filled[np.sort(test)])[:, 1])
    assert "lookahead" not in run.metrics["models"]["tree"]["settings"]


def test_look_ahead_is_chosen_where_it_clearly_helps():
    X = np.random.default_rng(0).random((1000, 6))
    is_odd = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
    decoys = is_odd[:, None] * 0.1 + X[:, 2:]
    run = weald.baseline(pl.DataFrame(np.hstack([X[:, :2], decoys])).with_columns(y=is_odd), test_size=0.2)
    greedy, ahead = run.metrics["models"]["tree"]["trials"]
    assert ahead["chosen"] and ahead["loss"] < greedy["loss"]
    assert "look-ahead" in str(run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "diseas"}, "did you mean 'disease'"),
        ({"time": "age", "folds": 3}, "`time` and `folds` split the rows in different ways"),
        ({"time": "sex"}, "`time` needs numbers or dates"),
        ({"group": "disease"}, "names the target"),
        ({"test": HEARTS}, "every training row is also a held-out row"),
        ({"test": HEARTS.drop("disease")}, "no test row has a value in 'disease'"),
        ({"test_size": 0.001}, "choose another split"),
        ({"max_fpr": 0}, "above 0"),
        ({"target": "chest_pain", "max_fpr": 0.1}, "needs two classes"),
        ({"drop": "age", "keep": "age"}, "both `drop` and `keep`"),
        ({"drop": HEARTS.columns}, "no column is left"),
        ({"also": "svm"}, "takes 'perceptron'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        weald.baseline(HEARTS, **options)


def test_a_saved_tree_that_can_never_alert_is_called_so():
    run = weald.baseline(HEARTS, max_fpr=0.01, folds=3)
    assert not run.tree.predict(HEARTS).any() and run.forest.predict(HEARTS).any()
    assert "Alerts on scores never above" in " ".join(str(run).split())
    assert "The saved tree, tree.weald, never alerts" in told(run)
    assert 'id="tree"' not in run.to_html()


def test_the_default_target_is_the_first_files_last_column(tmp_path):
    first, second = HEARTS[:200], HEARTS[200:].rename({"thal": "thall"})
    first.write_csv(tmp_path / "a.csv")
    second.write_csv(tmp_path / "b.csv")
    run = weald.baseline(tmp_path / "a.csv", test=tmp_path / "b.csv")
    assert run.metrics["target"] == "disease"
    assert "thal has no values in b.csv, so it names the file; if it is 'thall' there" in told(run)
    run = weald.baseline(first, test=second)
    assert run.metrics["target"] == "disease"
    assert "thal is missing in 100% of rows" in told(run)


def test_labels_that_only_the_test_rows_have_are_named():
    test = HEARTS[200:].with_columns(pl.col("sex").replace({"male": "M", "female": "F"}))
    assert "In 103 of 103 held-out rows, sex has a label that training never saw" in told(
        weald.baseline(HEARTS[:200], test=test)
    )


def test_many_doubts_are_one_finding():
    random = np.random.default_rng(0)
    label = np.arange(600) % 2
    calls = {f"call{i}": np.where(label & (random.random(600) < 0.3), 1, np.nan) for i in range(12)}
    run = weald.baseline(pl.DataFrame({**calls, "label": label}), test_size=0.5)
    assert run.metrics["left_out"] == []
    (finding,) = [text for text in run.metrics["findings"] if "stayed in" in text]
    assert finding.startswith("call0, call1, call2 and 9 more: each gives the answer away")
