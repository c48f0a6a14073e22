"""weald evaluate, as a user runs it."""

import json
import zipfile

import polars as pl
import pytest
from sklearn import metrics

import weald

from support import HEART, public_data

TABLE = weald.read_table(HEART)


def test_evaluate_agrees_with_scikit_learn(run):
    assert run("fit heart.csv --target disease -o m --model tree --max-depth 2").status == 0
    predicted = weald.load("m").predict(TABLE)
    scores = json.loads(run("evaluate m heart.csv --json").out)
    assert scores["f1"] == pytest.approx(metrics.f1_score(TABLE["disease"], predicted))
    assert scores["confusion"] == metrics.confusion_matrix(TABLE["disease"], predicted).tolist()
    assert f"{scores['accuracy']:.1%}" in run("evaluate m heart.csv").out
    run("fit heart.csv --target age -o m --model tree --max-depth 2")
    r2 = metrics.r2_score(TABLE["age"], weald.load("m").predict(TABLE))
    assert json.loads(run("evaluate m heart.csv --json").out)["r2"] == pytest.approx(r2)


@pytest.mark.parametrize("positive", [">0", "1,2,3", "2,3"])
def test_merged_classes_are_merged_again_and_blank_targets_are_counted(run, positive):
    fitted = run(f"fit heart.csv --target vessels --positive {positive} -o m --model tree")
    scored = run("evaluate m heart.csv --json")
    assert "Left out 4 of 303 rows" in fitted.err and "Left out 4 of 303 rows" in scored.err
    assert json.loads(scored.out)["accuracy"] == 1


@pytest.mark.parametrize("positive", [">0", "1,2,3", "2,3"])
def test_a_file_with_no_record_of_its_merge_is_merged_by_its_classes_names(run, positive):
    run(f"fit heart.csv --target vessels --positive {positive} -o m --model tree")
    with zipfile.ZipFile("m") as new, zipfile.ZipFile("old", "w") as old:
        description = json.loads(new.read("model.json"))
        del description["merge"]
        for name in new.namelist():
            old.writestr(name, json.dumps(description) if name == "model.json" else new.read(name))
    assert weald.load("old").merge == weald.load("m").merge is not None


def test_the_census_test_file_is_scored_despite_its_title_and_full_stops(run):
    run(f"fit {public_data('wild/adult.data')} --target c15 -o m --trees 10")
    scores = json.loads(run(f"evaluate m {public_data('wild/adult.test')} --json").out)
    assert (scores["rows"], scores["positive"], scores["per_class"][">50K"]["rows"]) == (3000, ">50K", 725)
    assert scores["accuracy"] > 0.8


def test_auc_brier_and_groups_agree_with_scikit_learn(run):
    run("fit heart.csv --target disease -o m --model tree --max-depth 2 --drop vessels")
    rows = TABLE.with_columns(p=weald.load("m").predict_proba(TABLE)[:, 1])
    scores = json.loads(run("evaluate m heart.csv --by Vessels --json").out)
    groups = scores["by"]["vessels"]
    assert list(groups) == ["0", "1", "2", "3", "(blank)"] and scores["shifted"] == []
    for figures, own in (scores, rows), (groups["1"], rows.filter(vessels=1)):
        low, high = figures["intervals"]["auc"]
        assert low < figures["auc"] == pytest.approx(metrics.roc_auc_score(own["disease"], own["p"]))
        assert figures["auc"] < high and figures["rows"] == own.height
        assert figures["brier"] == pytest.approx(metrics.brier_score_loss(own["disease"], own["p"]))
    assert "(blank)" in run("evaluate m heart.csv --by vessels").out
    assert "did you mean 'sex'" in run("evaluate m heart.csv --by sexx").err


def test_predict_and_evaluate_name_what_has_shifted(run):
    sick = TABLE.filter((pl.col("disease") == 1) | (pl.col("age") < 40)).with_columns(cholesterol=0)
    assert "shifted" not in run("predict forest.weald heart.csv").err
    assert "cholesterol is 0 in 100% of rows" in run("predict forest.weald new.csv", new=sick.write_csv()).err
    assert "cholesterol is 0 in 100% of rows" in run("evaluate forest.weald new.csv").out
    scores = json.loads(run("evaluate forest.weald new.csv --json", new=TABLE.with_columns(disease=1).write_csv()).out)
    assert (scores["shifted"], scores["lean"]["observed"], scores["auc"]) == ([], 1, None)
    new_labels = TABLE.with_columns(pl.col("sex").cast(pl.String).replace("male", "m"), thal=pl.lit("?"))
    said = run("predict forest.weald new.csv", new=new_labels.write_csv()).err
    assert "sex has a rare or new label in 68% of rows" in said and "thal is missing in 100% of rows" in said


@pytest.mark.parametrize(
    "fault",
    [
        {"name": "height"},
        {"name": "age"},
        {"blank": 2},
        {"blank": None},
        {"equal_to": [[2, 0.5]]},
        {"equal_to": [[0, float("nan")]]},
        {"at_most": [[0, 0.5]]},
        {"at_most": [[0]]},
    ],
)
def test_a_damaged_summary_is_refused(run, fault):
    with zipfile.ZipFile("forest.weald") as sound, zipfile.ZipFile("damaged", "w") as damaged:
        summary = json.loads(sound.read("summary.json"))
        summary["columns"][1] |= fault
        for name in sound.namelist():
            damaged.writestr(name, json.dumps(summary) if name == "summary.json" else sound.read(name))
    outcome = run("evaluate damaged heart.csv")
    assert outcome.status == 2 and "damaged (" in outcome.err


def test_a_group_of_one_row_gets_no_interval(run):
    run("fit heart.csv --target max_heart_rate -o m --model tree --max-depth 2")
    new = TABLE.with_columns(ward=pl.Series(["lone"] + ["main"] * 302)).write_csv()
    lone, main = run("evaluate m new.csv --by ward", new=new).out.splitlines()[-2:]
    assert "\N{EN DASH}" in main and "\N{EN DASH}" not in lone
    groups = json.loads(run("evaluate m new.csv --by ward --json").out)["by"]["ward"]
    assert groups["lone"]["intervals"]["mae"] == [0, None]
