import gzip
import io
import lzma
import os
import pickle
import zipfile
from datetime import UTC, date, datetime

import polars as pl
import pyarrow.feather
import pyarrow.parquet
import pytest
from scipy.io.arff import loadarff

from weald import files, read_table
from weald.errors import InputError

from support import HEART, public_data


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
    with pytest.raises(InputError, match=r"'train', 'test'.*`sheet`"):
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


def test_arff_comments_may_follow_a_row(read):
    head = "@relation r\n@attribute x real % it's\n@attribute k {a,'5%'}\n@data\n"
    assert read(head + "1,a % it's, \"one\"\n2,'5%'%two\n  % none\n3,a,% three\n") == {
        "x": [1, 2, 3],
        "k": ["a", "5%", "a"],
    }


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_a_zone_that_is_an_offset_keeps_its_instants(tmp_path, write):
    write(pyarrow.table({"t": pyarrow.array([0], pyarrow.timestamp("us", "+05:30"))}), tmp_path / "t")
    before = dict(os.environ)
    assert read_table(tmp_path / "t")["t"][0] == datetime(1970, 1, 1, tzinfo=UTC)
    assert os.environ == before


def zipped(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def ods(rows):
    body = "".join(f"<table:table-row {repeats}>{cells}</table:table-row>" for repeats, cells in rows)
    sheet = f'<office:spreadsheet><table:table table:name="s">{body}</table:table></office:spreadsheet>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": sheet})


def test_ods_with_repeated_cells(saved):
    cell = '<table:table-cell office:value-type="float" office:value="2.5" table:number-columns-repeated="{}"/>'
    blank = ('table:number-rows-repeated="1000000"', '<table:table-cell table:number-columns-repeated="1000"/>')
    assert (
        read_table(saved(ods([('table:number-rows-repeated="2"', cell.format(2)), blank]))).rows() == [(2.5, 2.5)] * 2
    )
    with pytest.raises(InputError, match="1,000,000 rows by 1,000 columns"):
        read_table(saved(ods([(blank[0], cell.format(1000))])))


def test_other_formats_give_the_same_table(saved):
    heart = read_table(HEART)
    archive = {"d/": "", "d/heart.csv": HEART.read_bytes(), "__MACOSX/d/._heart.csv": "x", "README": "x"}
    lines = heart.write_ndjson().encode()
    for content in heart.write_ipc(None).getvalue(), lines, gzip.compress(lines), zipped(archive):
        assert read_table(saved(content)).equals(heart)


def test_json_lines_with_late_keys_mixed_values_and_a_broken_line(read):
    assert read('{"a":1.234,"k":1}\n\n{"a":null,"k":"x","z":true}\n') == {
        "a": [1.234, None],
        "k": ["1", "x"],
        "z": [None, "true"],
    }
    with pytest.raises(InputError, match="line 3: not one JSON object"):
        read('{"a":1}\n\n{"a":\n')


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("0 1:20 2:0.00\n1 1:21 2:0.14\n", "LIBSVM"),
        ('[{"a":1},\n{"a":2}]', "JSON"),
        ('{"a":[1,2],"b":[3,4]}', "one JSON document"),
        ("<!DOCTYPE html>\n<p>a,b", "web page"),
        (pickle.dumps([1]), "pickle"),
        (lzma.compress(b"a,b\n1,2\n"), "xz"),
        (gzip.compress(b"X\n\0\0\0\3"), "R data"),
        (zipped({"a.csv": "a\n1\n", "b.csv": "b\n2\n"}), "'a.csv', 'b.csv', not of one table"),
    ],
    ids=range(8),
)
def test_other_formats_are_refused_by_name(read, content, name):
    with pytest.raises(InputError, match=name):
        read(content)


def test_durations_in_a_workbook_keep_their_sign_and_fractions(workbook):
    seconds = [1.25, -90.5, 95_400]
    cells = "".join(f'<row r="{n}"><c r="A{n}" s="1"><v>{s / 86_400}</v></c></row>' for n, s in enumerate(seconds, 1))
    with zipfile.ZipFile(path := workbook(s=cells), "a") as archive:
        archive.writestr(
            "xl/styles.xml", '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="46"/></cellXfs></styleSheet>'
        )
    assert [value.total_seconds() for value in read_table(path, header=False)["c1"]] == seconds
