"""weald evaluate, as a user runs it."""

import json
import zipfile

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
