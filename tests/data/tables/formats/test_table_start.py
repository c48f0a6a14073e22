"""Where a table starts, what its names are, and how its cells are quoted."""

import pytest

from weald.data.tables import ReadOptions, read_source
from weald.errors import InputError

PLACES = "AB,Alder Bay\nCD,Cedar Down\nEF,Elm Field\nGH,Gorse Hill\nIJ,Ivy Junction\n"
ANSWERS = "Yes,Monday,,young\nNo,,,old\nYes,Monday,Friday,old\nNo,,Friday,young\n" * 3
SURVEY = "Cycle?,Days?,,Age\nResponse,Monday,Friday,Response\n" + ANSWERS
LESSONS = "Lessons,,,\nteacher,month,room,\n" + "".join(f"T{i % 2},M{i},R{i % 3},\n" for i in range(8))
TRIPS = "teacher,place,reason,cost\n" + "".join(f"T{i % 2},P{i},W0,{i * 7 % 11}\n" for i in range(14))
PETS = "pet,size\n" + "cat,small\ndog,big\n" * 60


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("'red','12',3\n'it''s, blue','15',4\n", {"c1": ["red", "it's, blue"], "c2": [12, 15], "c3": [3, 4]}),
        ("a;b\n'x y';1\nO'Neil;2\n", {"a": ["x y", "O'Neil"], "b": [1, 2]}),
        ("a,b\n'tis,1\n'x',2\n", {"a": ["'tis", "'x'"], "b": [1, 2]}),
        ('a,b\n"The \\"Old\\", Mill",3\n"5\\"",4\n', {"a": ['The "Old", Mill', '5"'], "b": [3, 4]}),
        ('a,b\n"C:\\dir\\",3\n "D:\\",4\n', {"a": ["C:\\dir\\", "D:\\"], "b": [3, 4]}),
        ('"x","k"\n"1",4.5,"a"\n"2",6.5,"b"\n', {"c1": [1, 2], "x": [4.5, 6.5], "k": ["a", "b"]}),
        (
            '"mpg" "cyl"\n"Fiat 128" 32.4 4\n"Valiant" 18.1 6\n',
            {"c1": ["Fiat 128", "Valiant"], "mpg": [32.4, 18.1], "cyl": [4, 6]},
        ),
    ],
)
def test_quotes_and_row_names(read, content, columns):
    assert read(content) == columns


def test_an_escaped_quote_far_down(read):
    assert read("a,b\n" + '"x",1\n' * 5_000 + '"a \\"b\\"",2\n')["a"][-1] == 'a "b"'


@pytest.mark.parametrize(
    ("content", "message", "option", "shape"),
    [
        (PLACES, "--header or --no-header", {"header": False}, (5, 2)),
        ("Peru,PE,Asia\n" + "Mali,ML,Africa\nChad,TD,Africa\n" * 2, "names or data", {"header": False}, (5, 3)),
        ("ID,Q1,Q2,\n,Response,Mon,Tue\n" + "1,y,Mon,\n2,n,,Tue\n" * 4, "both may", {"header_rows": 2}, (8, 4)),
        (SURVEY, "lines 1-2: .*--header-rows 2", {"header_rows": 2}, (12, 4)),
        ("q1,q2,q3,q4\nCycle?,First day?,Last day?,Age?\n" + ANSWERS, "--header-rows 2", {"header_rows": 2}, (12, 4)),
        (",2019,,2020,\nid,n,share,n,share\n" + "a,1,2,5,3\n" * 3, "--header-rows 2", {"header_rows": 2}, (3, 5)),
        (LESSONS + ",,,\nTrips,,,\n" + TRIPS, "table of their own.*1-12", {"skip_lines": "1-12"}, (14, 4)),
        (PETS + "\nCars,\nmake,fuel\nFiat,gas\nKia,gas\n", "line 123: a second", {"skip_lines": "123-126"}, (120, 2)),
        ("id,score,yes,no\n1,4.5\n2,3.5\n3,5.0\n", "line 2: .*--pad-rows", {"pad_rows": True}, (3, 4)),
        ("a,b,c\n1,4,5\n2\n3,5\n4,1,1\n", "line 3: .*--pad-rows", {"pad_rows": True}, (4, 3)),
        ("id,age\n1,30,a\n2,40,b\n", "line 2: a row of 3", {"header": False, "skip_lines": "1"}, (2, 3)),
        ('a\tb\n"x" y\t1\nz\t2\n', "--quote none", {"quote": "none"}, (2, 2)),
    ],
    ids=range(12),
)
def test_a_doubtful_layout_gets_a_question_that_an_option_answers(saved, content, message, option, shape):
    with pytest.raises(InputError, match=message):
        read_source(saved(content))
    assert read_source(saved(content), ReadOptions(**option)).frame.shape == shape


@pytest.mark.parametrize("header", ["code,place", "Code,Place"])
def test_names_that_differ_from_the_text_below_need_no_question(read, header):
    assert list(read(f"{header}\n{PLACES}")) == header.split(",")


def test_names_are_joined_from_two_rows_and_a_model_finds_them_again(read, saved):
    names = ["Cycle? Response", "Days? Monday", "Days? Friday", "Age Response"]
    assert list(read(SURVEY, header_rows=2)) == names
    assert read_source(saved(SURVEY), kinds=dict.fromkeys(names, "category")).frame.columns == names


def test_a_long_row_is_never_cut(read):
    with pytest.raises(InputError, match="line 3: a row of 3"):
        read("a,b\n1\n2,3,4\n5,6\n", pad_rows=True)
