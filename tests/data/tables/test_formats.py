import gzip
from datetime import date

import polars as pl
import pytest
from scipy.io.arff import loadarff

from weald import files, read_table
from weald.errors import InputError

from support import public_data


def test_arff_agrees_with_scipy():
    path = public_data("wild/credit-g.arff")
    theirs = [tuple(v.decode() if isinstance(v, bytes) else v for v in row) for row in loadarff(path)[0].tolist()]
    assert read_table(path).rows() == theirs


def test_arff_declarations_quotes_and_comments(read):
    text = "% it's\n@RELATION r\n@attribute 'the code' {1,2}\n@attribute s string\n@attribute x real\n@data\n"
    columns = read(text + "1, 'it\\'s, here',?\n% 'note\n2,b,1.5\n")
    assert columns == {"the code": ["1", "2"], "s": ["it's, here", "b"], "x": [None, 1.5]}
    with pytest.raises(InputError, match="line 7: sparse"):
        read(text + "{0 1}\n")


def test_parquet_keeps_its_types_and_its_text_is_typed(tmp_path):
    frame = pl.DataFrame({"day": [date(2024, 1, 2)] * 2, "n": ["1", "?"], "id": [2**60, 2**60 + 1]})
    frame.write_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t").row(1) == (date(2024, 1, 2), None, str(2**60 + 1))
    pl.DataFrame({"day": ["2024-01-03"], "n": [2]}).write_csv(tmp_path / "u")
    assert read_table([tmp_path / "t", tmp_path / "u"])["day"].dt.day().to_list() == [2, 2, 3]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(train=[["a", "b"], [1, 2]], test=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match=r"'train', 'test'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="Test").rows() == [(3, 4)]


def test_a_sheets_own_numbers_are_never_thousands(workbook):
    assert read_table(workbook(s=[["a", "b"], [1.234, "2,5"]])).rows() == [(1.234, 2.5)]


def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(workbook):
    cells = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    with pytest.raises(InputError, match="1,048,576 rows by 16,384 columns"):
        read_table(workbook(s=cells))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a," * 100_000 + "a\n", "line 1: 100,001 columns"),
        ("a,b\n" + "x" * 1_000_001 + ",1\n", "line 2.*limit"),
        ("a,b\n" + "x,1\n" * 200 + "x" * 1_000_001 + ",1\n", "line 202, column 'a': a cell of 1,000,001"),
        ("a,b\n" + "x,1\n" * 200 + "," * 9_000_000 + "\n", "line 202: longer than the limit"),
    ],
    ids=["columns", "early cell", "late cell", "line"],
)
def test_limits(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_packed_files_may_grow_only_so_far(saved, workbook, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_FLOOR", 100_000)
    pl.DataFrame({"a": [0] * 2_000_000}).write_parquet(tmp_path / "t")
    for path in saved(gzip.compress(b"0,0\n" * 500_000)), workbook(s=" " * 2_000_000), tmp_path / "t":
        with pytest.raises(InputError, match="unpacks past the limit"):
            read_table(path)


def test_percentages_read_alike_from_text_and_from_a_workbook(saved, workbook):
    stored = read_table(workbook(s=[["share", "b"], [0.4, 1], [0.007, 2], [1.1, 3]]))
    assert read_table(saved("share,b\n40%,1\n0.7%,2\n110%,3\n")).equals(stored)
