from datetime import date

import polars as pl
import pytest

from weald.errors import InputError
from weald.evaluation.target import prepare_target


def prepare(values, *arguments):
    return prepare_target(pl.Series("y", values * 10), *arguments)


@pytest.mark.parametrize(
    ("values", "positive"),
    [
        ([0, 1, 1], "1"),
        ([1.0, 2.0], "2"),
        ([True, False], "True"),
        (["malware", "malware", "benign"], "malware"),
        (["not fire", "fire", "fire"], "fire"),
        (["normal", "anomaly", "anomaly"], "anomaly"),
        (["cat", "cat", "dog"], "dog"),
    ],
)
def test_the_usual_positive_class(values, positive):
    target = prepare(values)
    assert target.names[target.positive] == positive


def test_the_task_follows_the_values_unless_it_is_given():
    assert prepare([0, 1, 2, 3]).task == "classification"
    assert prepare([0.5, 1.5, 2.0]).task == prepare(list(range(30))).task == "regression"
    assert prepare([0, 1, 2, 3], None, "regression").task == "regression"
    assert len(prepare(list(range(30)), None, "classification").classes) == 30


@pytest.mark.parametrize("positive", [">1", " >= 2", "2,3", [3, 2.0]])
def test_merging_classes_can_be_repeated_from_the_name(positive):
    target = prepare([0, 1, 2, 3], positive)
    assert (target.values == target.positive)[:4].tolist() == [False, False, True, True]
    assert prepare([0, 1, 2, 3], target.names[target.positive]).labels.tolist() == target.labels.tolist()


def test_a_label_that_looks_like_a_comparison_is_a_label():
    target = prepare(["<5", ">5"], "<5")
    assert target.names[target.positive] == "<5"


def test_spellings_merge_and_blanks_are_counted():
    target = prepare(["yes", "yes", " Yes", "no", "no.", "", None])
    assert (target.names, target.n_missing) == (["no", "yes"], 20)
    assert prepare([0.0, 1.0, float("nan")]).n_missing == 10


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        ([1], None, "is always 1"),
        ([0, 1], "2", "no label '2'"),
        ([0, 1, 2], ">5", "matches no row"),
        ([0.5, float("inf")], None, "infinite"),
        ([date(2020, 1, 1)], None, "Date"),
        ([f"name {i}" for i in range(600)], None, "600 labels"),
    ],
)
def test_refusals(values, positive, message):
    with pytest.raises(ValueError, match=message):
        prepare(values, positive)


@pytest.mark.parametrize(("alarm", "calm"), [("Dead", "Alive"), ("died", "survived"), ("CAD", "None"), ("+", "-")])
def test_the_alarming_class_is_positive_even_as_the_majority(alarm, calm):
    target = prepare_target(pl.Series([alarm, alarm, alarm, calm]))
    assert target.names[target.positive] == alarm


def test_a_target_that_is_marked_or_blank_is_explained():
    with pytest.raises(InputError, match="is 'x' in 2 rows and missing in the other 3"):
        prepare_target(pl.Series(["x", None, "", "x", None]))
