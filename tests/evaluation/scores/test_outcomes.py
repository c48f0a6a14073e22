from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

import weald
from weald.cli import main


def test_the_weather_app_read_as_precision():
    table = weald.outcomes(precision=0.8, npv="90%", alert_rate="3/10")
    assert astuple(table) == pytest.approx((0.24, 0.06, 0.07, 0.63))
    assert (table.precision, table.likeliest) == (pytest.approx(0.8), "true_negative")


def test_the_weather_app_read_as_recall():
    table = weald.outcomes(recall=0.8, specificity=0.9, alert_rate=0.3)
    assert (table.precision, table.base_rate) == pytest.approx((16 / 21, 2 / 7))
    assert table.likeliest == "true_negative"


@given(st.floats(0.55, 0.99), st.floats(0.55, 0.99), st.floats(0.01, 0.99))
def test_every_way_in_gives_the_same_table(recall, specificity, base_rate):
    table = weald.outcomes(recall=recall, specificity=specificity, base_rate=base_rate)
    assert sum(astuple(table)) == pytest.approx(1)
    for rates in ({"recall": recall, "specificity": specificity}, {"precision": table.precision, "npv": table.npv}):
        assert astuple(weald.outcomes(**rates, alert_rate=table.alert_rate)) == pytest.approx(astuple(table))


def test_ties_and_empty_ratios():
    table = weald.outcomes(recall=0, specificity=1, base_rate=0.5)
    assert table.precision is None
    assert table.likeliest == "false_negative or true_negative"
    assert "undefined" in str(table)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ({"recall": 0.8, "specificity": 0.9, "alert_rate": 0.05}, "between 10% and 80%"),
        ({"recall": 0.3, "specificity": 0.7, "alert_rate": 0.3}, "`base_rate` instead"),
        ({"recall": 80, "specificity": 0.9, "base_rate": 0.1}, "`recall` must lie between 0 and 1"),
        ({"recall": "nan", "specificity": 0.9, "base_rate": 0.1}, "`recall` must"),
        ({"recall": 0.8, "precision": 0.9, "base_rate": 0.1}, "give `recall` and `specificity`"),
        ({"recall": 0.8, "specificity": 0.9, "base_rate": 0.1, "alert_rate": 0.2}, "one of"),
    ],
)
def test_impossible_combinations_are_refused(rates, message):
    with pytest.raises(ValueError, match=message):
        weald.outcomes(**rates)


def test_the_command(capsys):
    assert main(["outcomes", "--recall", "80%", "--specificity", "90%", "--base-rate", "1%"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Alert 0.0080 0.0990 0.1070" in lines
    assert "P(positive | alert) 0.0748 precision" in lines
    assert "Likeliest: no alert, and negative (0.8910)" in lines
    assert main(["outcomes", "--recall", "80%"]) == 2
