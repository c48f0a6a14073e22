import csv
import gzip
import io
from contextlib import suppress
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald.data.tables import ReadOptions, read_source
from weald.data.tables.formats import delimited
from weald.errors import InputError


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ('a,b\n5" nail,1\n6" nail,2\n', {"a": ['5" nail', '6" nail'], "b": [1, 2]}),
        ("a,b\n#1,x\n'2,y\n", {"a": ["#1", "'2"], "b": ["x", "y"]}),
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("1,2\n", {"c1": [1], "c2": [2]}),
        ("a,a,,a_2\n1,2,3,4\n", {"a": [1], "a_3": [2], "c3": [3], "a_2": [4]}),
        (",x\n0,5\n1,6\n", {"c1": [0, 1], "x": [5, 6]}),
        ("^a.*$,*\n1,x\n", {"^a.*$_": [1], "*_": ["x"]}),
        ("y,n\nn,n\ny,y\n", {"c1": ["y", "n", "y"], "c2": ["n", "n", "y"]}),
        ("colour,size\nred,big\n", {"colour": ["red"], "size": ["big"]}),
        ("0,1,y\n5,1,3\n9,2,2\n4,4,1\n", {"0": [5, 9, 4], "1": [1, 2, 4], "y": [3, 2, 1]}),
        ("x,2019,2020\na,5,9\nb,7,3\nc,9,1\n", {"x": ["a", "b", "c"], "2019": [5, 7, 9], "2020": [9, 3, 1]}),
        ("\n" * 50 + "a,b\n" + "\n" * 50 + "1,2\n", {"a": [1], "b": [2]}),
        ("5,,\n6,1,2\n7,1,2\n", {"c1": [5, 6, 7], "c2": [None, 1, 1], "c3": [None, 2, 2]}),
        ("x,y\ncontinuous,discrete\n,class\n0.5,C1\n1.5,C2\n", {"x": [0.5, 1.5], "y": ["C1", "C2"]}),
        ("  a   b\n  1 \t 2 \n 10  20\n", {"a": [1, 10], "b": [2, 20]}),
        ("item,price\ntea,£5\n", {"item": ["tea"], "price": [5]}),
    ],
)
def test_small_files(read, content, columns):
    assert read(content) == columns


@pytest.mark.parametrize(
    ("content", "message", "option", "height"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3: a row of 1 .* 2 columns.*--skip-lines 3", {"skip_lines": "3"}, 2),
        ("a,b\n1,2\n3,4,\n4,5\n", "line 3: a row of 3", {"skip_lines": [3]}, 2),
        ("a,b\n1,2\n3\n4,5,6\n7,8\n", "line 3", {"skip_lines": "3-4"}, 2),
        ("1,2\n3,4,5\n6,7,8\n", "line 1: a row of 2", {"skip_lines": "1"}, 2),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "line 2: a quote is not closed", {"skip_lines": "2"}, 2),
        ("a,b\nx,y\na,b\nz,w\n", "line 3: the header is repeated", {"skip_lines": "3"}, 2),
        ("a,b\nkg,cm\n1,2\n3,4\n", "line 2: words .* units", {"skip_lines": "2"}, 2),
        ("1,2,3\n4,1,6\n7,8,1\n9,1,2\n", "names or data", {"header": False}, 4),
        ("id,9,3\n1,5,2\n2,6,3\n", "line 1: .*--header or --no-header", {"header": True}, 2),
        ("name,n\nJosé,£5\n".encode("cp1252"), "'José'.*--encoding", {"encoding": "cp1252"}, 1),
        ("a,b\né,1\n".encode() + b"x,1\n" * 50_000 + b"\xe9,1\n", "--encoding", {"encoding": "latin1"}, 50_002),
    ],
    ids=lambda value: value[:20] if isinstance(value, str | bytes) else "",
)
def test_a_doubtful_line_is_named(saved, content, message, option, height):
    with pytest.raises(InputError, match=message):
        read_source(saved(content))
    assert read_source(saved(content), ReadOptions(**option)).frame.height == height


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\1\2\3" * 9, "not a table"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"PAR1\x15 and no more", "cut short"),
    ],
    ids=range(6),
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("option", ["encoding", "separator", "skip_lines", "decimal", "date_order", "categorical"])
def test_a_wrong_option_is_refused(read, option):
    with pytest.raises(InputError, match="nonsense"):
        read("a,b\n1,2\n", **{option: "nonsense"})


def test_accents_far_down_decide_the_encoding(read):
    words = "Łódź,2\nKraków,2\nGdańsk,2\n".encode("cp1250")
    assert read(b"a,b\n" + b"x,1\n" * 100_000 + words)["a"][-1] == "Gdańsk"


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1253", "πόλη Αθήνα Πάτρα Λάρισα"), ("gbk", "城市 北京 上海 广州"), ("cp1252", "Stadt Zürich Gießen Köln")],
)
def test_code_pages(read, encoding, words):
    name, *labels = words.split()
    assert read((f"{name};n\n" + "".join(f"{label};1\n" for label in labels)).encode(encoding))[name] == labels


def test_a_close_call_between_code_pages_is_a_question(read):
    content = "город,n\nОмск,1\nТверь,2\nТула,3\n".encode("cp1251")  # noqa: RUF001
    with pytest.raises(InputError, match=r"cp1251 \('Омск'\).*`encoding`"):
        read(content)
    assert read(content, encoding="cp1251")["город"][0] == "Омск"


def test_codes_far_down_are_not_merged(read):
    assert read("a,b\n" + "7,1\n" * 200 + "007,2\n")["a"][-2:] == ["7", "007"]


def outcome(path):
    try:
        source = read_source(path, ReadOptions(separator=",", header=True, categorical="a,b"))
    except InputError as error:
        return str(error)
    return source.frame.rows(), source.line_of_row.tolist()


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'1x,,""\n 0', "1,2\n", '"x\ny",', "\n"]), max_size=10), st.sampled_from([3, 99]))
def test_polars_and_the_standard_parser_agree_at_any_block_size(tmp_path_factory, pieces, block):
    path = tmp_path_factory.getbasetemp() / "agree.csv"
    path.write_text("a,b\n" + "1,2\n" * 3 + "".join(pieces))
    with patch.object(delimited, "HEAD_ROWS", 4), patch.object(delimited, "BLOCK", block):
        fast = outcome(path)
        with patch.object(delimited, "_read_regular", return_value=None):
            assert fast == outcome(path)


@given(st.lists(st.tuples(*[st.text('xy,";\n', min_size=1).map(lambda text: f"<{text}>")] * 2), min_size=1))
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows):
    text = io.StringIO()
    csv.writer(text).writerows([("a", "b"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert outcome(path)[0] == rows


@settings(max_examples=200)
@given(st.binary(max_size=30) | st.text('ab1.,;"\t \r\n?-', max_size=30).map(str.encode))
def test_any_bytes_are_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    with suppress(InputError):
        assert isinstance(read_source(path).frame, pl.DataFrame)
