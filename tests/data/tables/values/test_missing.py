from datetime import date

import polars as pl
import pytest

from weald import read_table
from weald.data.schema import Column, Schema
from weald.data.tables import ReadOptions, read_source
from weald.data.tables.by_schema import SchemaReader
from weald.errors import InputError

VISITS = "Chol,visits,note\n0,0,<=5\n0.0,1,a=b\n210.5,0,0\n"


@pytest.mark.parametrize("missing", ["chol=0", ["Chol = 0.0"], {"chol": 0}, {"chol": [0, "?"]}])
def test_a_code_for_one_column_leaves_the_others(read, missing):
    assert read(VISITS, missing=missing) == {
        "Chol": [None, None, 210.5],
        "visits": [0, 1, 0],
        "note": ["<=5", "a=b", "0"],
    }


def test_a_text_with_an_equals_sign_is_no_column_but_a_mistyped_name_is_refused(read):
    assert read(VISITS, missing=["<=5", "a=b"])["note"] == [None, None, 0]
    with pytest.raises(InputError, match="no column 'chl'; did you mean 'Chol'"):
        read(VISITS, missing="chl=0")


def test_codes_in_typed_columns(tmp_path):
    columns = {"x": [-99.9, 0.0], "n": [0, 1], "day": [date(1900, 1, 1), date(2024, 1, 1)], "k": ["none", "a"]}
    pl.DataFrame(columns).cast({"x": pl.Float32, "k": pl.Categorical}).write_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t", missing=["x=-99.9", "n=0.0", "day=1900-01-01", "k=none"])
    assert table.rows() == [(None,) * 4, (0, 1, date(2024, 1, 1), "a")]


def test_a_model_remembers_the_column_of_a_code(saved):
    conventions = read_source(saved(VISITS), ReadOptions(missing="chol=0")).conventions
    schema = Schema((Column("Chol", "number"), Column("visits", "number")))
    (batch,) = SchemaReader(saved("visits,CHOL\n0,0.0\n"), schema, ReadOptions(), conventions)
    assert batch.frame.rows() == [(None, 0)]


def test_na_is_a_label_among_codes_and_where_a_format_has_its_own_nulls(read, tmp_path):
    regions = "region,n\nEU,1\nNA,NA\nAS,3\n,4\n"
    assert read(regions) == {"region": ["EU", "NA", "AS", None], "n": [1, None, 3, 4]}
    assert read(regions, missing="NA")["region"] == ["EU", None, "AS", None]
    assert read("@relation r\n@attribute k {NA,low}\n@data\nNA\nlow\n?\n") == {"k": ["NA", "low", None]}
    pl.DataFrame({"k": ["NA", "low", None]}).write_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t")["k"].to_list() == ["NA", "low", None]


def test_an_unused_column_raises_no_question(saved):
    path = saved("age,day,y\n1.5,01/02/2024,0\nUnknown,02/03/2024,1\n2.5,03/04/2024,0\n")
    assert read_source(path, unused=["AGE,day", "y"]).frame.row(1) == ("Unknown", "02/03/2024", 1)
