import gzip
import json
import re
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from weald import read_table
from weald.data.tables import ReadOptions, read_source
from weald.errors import InputError

from support import HEART, public_data

TEXT = HEART.read_text()
CLEAN = pl.read_csv(HEART, null_values="?")
HEADER, BODY = TEXT.split("\n", 1)
VARIANTS = {
    "as it is": TEXT,
    "semicolons and decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "pipes": TEXT.replace(",", "|"),
    "runs of spaces": re.sub("(?m)(?:^|,)([^,\n]*)(?=.*\n)", r'   "\1"', TEXT),
    "spaces around cells": TEXT.replace(",", " , "),
    "spaces around quotes": CLEAN.write_csv(quote_style="always").replace(",", " , "),
    "all quoted": CLEAN.write_csv(quote_style="always"),
    "quoted decimal commas": CLEAN.write_csv(decimal_comma=True),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 without BOM": TEXT.encode("utf-16-le"),
    "gzip": gzip.compress(TEXT.encode()),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "no last line end": TEXT.rstrip(),
    "blank lines": "\n" + TEXT.replace("\n", "\n\n"),
    "rows of separators": TEXT + "," * 13 + "\n , ,\n",
    "a row of dashes": f"{HEADER}\n{'-,' * 13}-\n{BODY}",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "a separator after each row but the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "a separator after the header alone": f"{HEADER},\n{BODY}",
    "a title": "Heart study, Cleveland\n\n" + TEXT,
    "padded details": f"Exported,2020-01-02{',' * 12}\nRows,303{',' * 12}\n{TEXT}",
    "Excel's sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "NA": CLEAN.write_csv(null_value="NA"),
    "whole numbers with a point": CLEAN.cast({pl.Int64: pl.Float64}).write_csv(),
    "one label in capitals": TEXT.replace(",male,", ",MALE,", 1),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_demo_as_people_save_it(saved, variant):
    assert_frame_equal(read_table(saved(VARIANTS[variant], "heart [1].XLS")), CLEAN)


def test_no_header(saved):
    assert_frame_equal(read_table(saved(BODY)), CLEAN.rename(lambda name: f"c{CLEAN.columns.index(name) + 1}"))


def test_a_workbook_and_parquet_give_the_same_table(workbook, tmp_path):
    rows = [["Heart study"], [], [None, *CLEAN.columns], *([None, *row] for row in CLEAN.rows())]
    source = read_source(workbook(notes=[["See the next sheet"]], heart=rows))
    assert_frame_equal(source.frame, CLEAN)
    assert source.line_of_row[0] == 4
    CLEAN.write_parquet(tmp_path / "heart[1]")
    assert_frame_equal(read_table(tmp_path / "heart[1]"), CLEAN)


WILD = "adult.data adult.test AirQualityUCI.csv SeoulBikeData.csv diagnosis.data bank.csv horse-colic.data"


@pytest.mark.parametrize("name", [*WILD.split(), "credit-g.arff", "special-elections.csv"])
def test_wild_files_match_their_descriptions(name):
    truth = json.loads(public_data("wild/truth.json").read_text())[name]
    table = read_table(public_data(f"wild/{name}"))
    target = table[:, truth["target"]]
    features = table.drop(target.name)
    assert table.shape == (truth["rows"], truth["columns"])
    assert sum(table.null_count().row(0)) == truth["missing_cells"]
    assert sum(dtype.is_numeric() for dtype in features.dtypes) == truth["numeric"]
    assert features.select(pl.col(pl.String)).columns == [table[:, key].name for key in truth["categorical"]]
    assert features.select(pl.selectors.temporal()).columns == truth["dates"]
    if "classes" in truth:
        assert dict(target.cast(pl.String).value_counts().rows()) == truth["classes"]


def test_the_wild_file_of_two_tables_is_settled_step_by_step():
    path = public_data("wild/Algerian_forest_fires.csv")
    with pytest.raises(InputError, match=r"line 127: the header is repeated.*skip_lines='126-127'"):
        read_table(path)
    with pytest.raises(InputError, match=r"line 171, column 'DC': '14.6 9' is not a number"):
        read_table(path, skip_lines="126-127")
    table = read_table(path, skip_lines="126-127", missing="14.6 9")
    assert dict(table["Classes"].value_counts().rows()) == {"fire": 138, "not fire": 106}


def test_four_hospitals_make_one_table():
    names = "cleveland", "hungarian", "switzerland", "va"
    source = read_source([public_data(f"heart/processed.{name}.data") for name in names])
    assert source.frame.shape == (920, 14)
    assert all(dtype.is_numeric() for dtype in source.frame.dtypes)


def test_several_files_are_typed_together_and_rows_keep_their_origin(saved):
    first = saved("doors,Size,only\n2,1.5,a\n3,2.5,b\n", "first.csv")
    second = saved("Title\nsize;doors\n3,5;5more\n", "second.csv")
    source = read_source([first, second])
    assert source.frame.rows() == [("2", 1.5, "a"), ("3", 2.5, "b"), ("5more", 3.5, None)]
    assert [file.absent for file in source.files] == [(), ("only",)]
    assert source.where(2) == f"{second}, line 3"
    with pytest.raises(InputError, match="shares no column"):
        read_source([first, saved("x,y\n1,2\n")])


def test_kinds_replace_guessing(saved):
    kinds = {"zip code": "category", "n": "number"}
    source = read_source(saved("ZIP_CODE,n\n01234,TRUE\n"), ReadOptions(), kinds)
    assert source.frame.to_dicts() == [{"zip code": "01234", "n": 1}]


def test_one_line_says_how_a_file_was_read(saved):
    path = saved("Prices\nday;price\n13/01/2024;1,5 €\n;\n14/01/2024;2 €\n")
    assert read_source(path).files[0].how == (
        f"Read {path}: 2 rows, 2 columns; UTF-8; semicolon-separated; line 1 taken as a title; "
        "1 empty row left out; decimal comma; € dropped ('price'); day first ('day')"
    )


def test_a_row_of_totals_is_not_learned_from(read):
    with pytest.raises(InputError, match="line 4: a row of totals"):
        read("firm,sales\nShell,1\nBP,2\nTotal,3\n")
    assert read("firm,sales\nShell,1\nBP,2\nTotal,9\n")["sales"] == [1, 2, 9]


@pytest.mark.parametrize(
    ("feet", "message"),
    [
        (["sum"], "line 305: a row of totals.*skip_lines='305'$"),
        (["mean"], "line 305: a row of averages"),
        (["sum", "mean"], "line 305: a row of totals.*skip_lines='305-306'$"),
    ],
)
def test_totals_and_averages_need_no_title(saved, feet, message):
    heart = read_table(HEART)
    rows = [[round(getattr(c, foot)(), 2) if c.dtype.is_numeric() else "" for c in heart] for foot in feet]
    path = saved(HEART.read_text() + "".join(",".join(map(str, row)) + "\n" for row in rows))
    for paths in [path], [path, HEART]:
        with pytest.raises(InputError, match=message):
            read_table(paths)
    assert read_table(path, skip_lines="305-306").equals(heart)


def test_an_ordinary_last_row_is_no_average(read):
    sparse = "a,b,c\n" + "1,0,0\n0,1,0\n0,0,1\n" * 5 + "0,0,0\n"
    centre_point = "a,b,y\n" + "-1.5,-1.5,3\n1.5,1.5,8\n" * 5 + "0,0,4\n"
    assert len(read(sparse)["a"]) == 16 and len(read(centre_point)["a"]) == 11


def test_codes_with_a_point_stay_apart_and_measurements_stay_numbers(read):
    def column(*cells):
        return read("x,y\n" + "".join(f"{cell},a\n" for cell in cells) * 8)["x"][: len(cells)]

    assert column("250.1", "250.10", "414.0", "414.00") == ["250.1", "250.10", "414.0", "414.00"]
    assert column("1.5", "1.50", "20.25") == [1.5, 1.5, 20.25]
    assert column("170.5", "170.50", "171.2", "173") == [170.5, 170.5, 171.2, 173]
    assert column("100.0", "100.00", "500.0") == [100, 100, 500]


def test_two_digit_years_in_the_future(read, saved, monkeypatch):
    class Calendar(date):
        @classmethod
        def today(cls):
            return date(2027, 1, 1)

    monkeypatch.setattr("weald.data.tables.values.infer.date", Calendar)
    births = "born,y\n27 Jan 32,a\n13 Feb 58,b\n14 Mar 19,c\n"
    with pytest.raises(InputError, match=r"line 2, column 'born'.*2032 or in 1932.*`last_year`"):
        read(births)
    assert [day.year for day in read(births, last_year=2000)["born"]] == [1932, 1958, 1919]
    source = read_source(saved("expires,y\n27 Jan 32,a\n13 Feb 25,b\n"))
    assert source.frame["expires"][0].year == 2032 and "in the future" in source.files[0].how


CASES_THAT_SUM_UP = {
    "a centre point": "heat,pressure,y\n" + "150,100,31\n250,300,64\n" * 4 + "200,200,52\n",
    "a middling case": "metres,feet\n" + "".join(f"{30 * i},{100 * i}\n" for i in (1, 2, 3, 4, 6, 7, 8, 9, 5)),
    "a rating": "quality,score\ngood,90\naverage,55\npoor,10\ngood,85\naverage,60\n",
    "a kind of operation": "resection,deaths\npartial,1\ntotal,0\npartial,0\ntotal,1\n",
    "doubling sizes": "items,bytes\n" + "".join(f"{2**i},{8 * 2**i}\n" for i in range(14)),
    "a rare count": "name,faults\n" + "a,0\n" * 25 + "b,1\nc,1\nd,2\n",
}


@pytest.mark.parametrize("name", CASES_THAT_SUM_UP)
def test_a_case_may_equal_the_sum_or_the_mean_above_it(saved, name):
    text = CASES_THAT_SUM_UP[name]
    assert read_table(saved(text)).height == text.count("\n") - 1


def test_averages_show_by_a_title_or_by_their_digits(read):
    with pytest.raises(InputError, match="line 5: a row of averages"):
        read("firm,sales\nShell,100\nBP,200\nEni,600\nAverage,300\n")
    rows = [(i**0.5, i**0.25) for i in range(2, 14)]
    rows.append(tuple(sum(column) / 12 for column in zip(*rows, strict=True)))
    with pytest.raises(InputError, match="line 14: a row of averages"):
        read("a,b\n" + "".join(f"{a},{b}\n" for a, b in rows))


def test_prices_that_look_like_codes_have_a_way_back(saved):
    path = saved("price,y\n" + "199.9,a\n199.90,b\n499.99,c\n" * 8)
    assert "unless you pass --decimal . ('price')" in read_source(path).files[0].how
    assert read_table(path, decimal=".")["price"][:3].to_list() == [199.9, 199.9, 499.99]
