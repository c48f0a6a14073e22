"""Numbers with a unit or a currency, and codes that resemble them."""

import polars as pl
import pytest

import weald
from weald.cli import main
from weald.errors import InputError


def column(cells):
    return "x;n\n" + "".join(f"{cell};1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.37kg", "2kg", "?", "0"], [1.37, 2, None, 0]),
        (["Rs485064", "Rs 1,200.5"], [485064, 1200.5]),
        (["USD 12", "USD -3"], [12, -3]),
        (["1 200,5 zł", "7 zł"], [1200.5, 7]),
        (["-3.5 °C", "20°C"], [-3.5, 20]),
        (["22.5 kg/m2", "31 kg/m2"], [22.5, 31]),
        (["900 sq ft", "1200 sq ft"], [900, 1200]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["1.5L", "2L"], [1.5, 2]),
        ([f"{watts}W" for watts in range(13)], list(range(13))),
        ([f"{grams}g" for grams in range(1500)], list(range(1500))),
    ],
    ids=range(11),
)
def test_numbers_in_one_unit_are_numbers(read, cells, values):
    assert read(column(cells))["x"] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["A12", "A13", "A14"],
        ["rs123", "rs456"],
        ["1st", "2nd", "3rd"],
        ["4th", "5th", "6th"],
        ["3G", "4G", "5G"],
        ["007ab", "012ab"],
        ["1.2kg", "900g"],
        ["2019Q2", "2020Q2"],
        ["0-5 years", "6-9 years"],
        ["1 Low", "2 High"],
    ],
)
def test_codes_and_mixed_units_stay_labels(read, cells):
    assert read(column(cells))["x"] == cells


@pytest.mark.parametrize(
    ("stray", "complaint"), [("900g", "not in kg"), ("$9", "not in kg"), ("heavy", "not a number")]
)
def test_a_stray_is_named(read, stray, complaint):
    content = column(["1.5kg", "2kg", "3kg", stray])
    with pytest.raises(InputError, match=f"line 5.*{complaint}"):
        read(content)
    assert read(content, categorical="x")["x"][0] == "1.5kg"


@pytest.mark.parametrize(("usual", "other"), [("{}kg", "{}lb"), ("${}", "€{}"), ("Rs{}", "${}"), ("{} ms", "{} m")])
def test_a_model_reads_its_own_unit_and_no_other(saved, tmp_path, capsys, usual, other):
    rows = "".join(f"{usual.format(x % 30)},Rs{x % 30 * 1000}\n" for x in range(90))
    model = str(tmp_path / "m.weald")
    assert main(["fit", str(saved("x,y\n" + rows)), "--target", "y", "--model", "tree", "--plain", "-o", model]) == 0
    assert weald.load(model).task == "regression"
    capsys.readouterr()
    assert main(["predict", model, str(saved(f"x,n\n{usual.format(7)},1\n9,1\n"))]) == 0
    assert pl.read_csv(capsys.readouterr().out.encode())["prediction"].to_list() == [7000, 9000]
    assert main(["predict", model, str(saved(f"x,n\n{other.format(7)},1\n"))]) == 2
    assert "as the training table was" in capsys.readouterr().err


def test_a_missing_code_with_a_unit_is_missing_without_it_too(read):
    assert read(column(["1.5kg", "999kg", "999.0 kg", "2kg"]), missing="x=999kg")["x"] == [1.5, None, None, 2]
