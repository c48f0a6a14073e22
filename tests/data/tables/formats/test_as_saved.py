"""Files as pandas, spreadsheets and older systems save them."""

import gzip
import io
import zipfile

import pandas as pd
import pytest

from weald import read_table
from weald.data.tables import ReadOptions, read_source
from weald.data.tables.formats import delimited
from weald.data.tables.formats.detect import open_table
from weald.errors import InputError

WRITERS = [pd.DataFrame.to_parquet, pd.DataFrame.to_feather]


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def cities(words, encoding):
    return ("city,n\n" + "".join(f"{word},1\n" for word in words.split())).encode(encoding)


@pytest.mark.filterwarnings("ignore:Period.*(BDay|\\[B\\])")
@pytest.mark.parametrize("write", WRITERS)
def test_periods_are_the_dates_on_which_they_start(tmp_path, write):
    moments = pd.Series(pd.to_datetime(["1965-03-03 04:05:06", None, "2024-12-31 23:59:58", "1970-01-02 00:00:00"]))
    units = ["M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "W-SAT", "D", "B", "h", "min", "s", "ms", "us", "ns"]
    periods = pd.DataFrame({unit: moments.dt.to_period(unit) for unit in units})
    write(periods, tmp_path / "t")
    table = read_table(tmp_path / "t")
    for unit in units:
        assert list(pd.to_datetime(table[unit].to_list())) == list(periods[unit].dt.start_time), unit


@pytest.mark.parametrize("write", WRITERS)
def test_what_pandas_saves_beside_plain_columns(tmp_path, write):
    frame = pd.DataFrame(
        {"colour": pd.Categorical(["red", None, "blue"]), "zip": ["01234", "02139", "10001"]}, index=[7, 2, 4]
    )
    frame["band"] = pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3])
    write(frame, tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert table.columns == ["colour", "zip", "band"]
    assert table["colour"].to_list() == ["red", None, "blue"]
    assert table["zip"].to_list() == ["01234", "02139", "10001"]
    with open_table(tmp_path / "t", ReadOptions(), ["colour"]) as for_a_model:
        assert next(iter(for_a_model)).frame["__index_level_0__"].to_list() == [7, 2, 4]
    write(frame.rename_axis("patient"), tmp_path / "t")
    assert read_table(tmp_path / "t")["patient"].to_list() == [7, 2, 4]


def test_json_strings_stay_as_written(read):
    lines = '{"zip":"01234","v":"1.10","n":1,"m":"07"}\n{"zip":"10001","v":"1.1","n":"2","m":8}\n'
    assert read(lines) == {"zip": ["01234", "10001"], "v": ["1.10", "1.1"], "n": [1, 2], "m": ["07", "8"]}
    assert read('{"x":"7","n":1}\n{"x":"2","n":2}\n')["x"] == ["7", "2"]
    all_quoted = '{"x":"1.5","v":"1.10"}\n{"x":"2.0","v":"1.2"}\n'
    assert read(all_quoted) == {"x": [1.5, 2], "v": ["1.10", "1.2"]}
    assert read(all_quoted, decimal=".")["v"] == [1.1, 1.2]
    with pytest.raises(InputError, match="each line must be an object"):
        read('["name","n"]\n["x",1]\n')


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ('"year,""north"""\n"2000,0"\n"2001,3"\n', {"year": [2000, 2001], "north": [0, 3]}),
        ('id,name\r\n"1,""Ng, Al"""\r\n2,Bo\r\n', {"id": [1, 2], "name": ["Ng, Al", "Bo"]}),
        ('"name"\n"Ng, Al"\n"Li, Bo"\n', {"name": ["Ng, Al", "Li, Bo"]}),
        ('"Sales, 2020"\nshop,n\na,1\nb,2\n', {"shop": ["a", "b"], "n": [1, 2]}),
    ],
)
@pytest.mark.parametrize("block", [4, 1000])
def test_rows_that_were_saved_as_one_cell(read, monkeypatch, content, columns, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    assert read(content) == columns


def test_archives_with_a_member_more_or_less(read):
    assert read(zipped({"t.csv": "a,b\n1,2\n", "Thumbs.db": "x", "d/desktop.ini": "x"})) == {"a": [1], "b": [2]}
    cells = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cells.format(text)}</table:table-row>" for text in ("colour", "red", "blue"))
    sheet = f'<office:spreadsheet><table:table table:name="s">{rows}</table:table></office:spreadsheet>'
    ods = zipped({"content.xml": sheet, "META-INF/manifest.xml": "<manifest/>"})
    assert read(ods, header=True) == {"colour": ["red", "blue"]}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1257", "Šiauliai Panevėžys Klaipėda Marijampolė"),
        ("cp950", "臺北市 高雄市 臺中市 新竹縣"),
        ("euc_jp", "東京都 大阪府 さいたま市 つくば市"),
        ("cp850", "München Köln Düsseldorf Nürnberg"),
        ("mac_roman", "München Köln Düsseldorf Nürnberg"),
        ("iso2022_jp", "東京都 大阪府"),
        ("utf-16-le", "München"),
        ("ascii", "a+AGE-b ~{x~}"),
    ],
)
def test_encodings_that_leave_no_doubt(read, encoding, words):
    assert read(cities(words, encoding))["city"] == words.split()


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "£5"), ("cp1250", "Plzeň"), ("cp1252", "José")])
def test_a_word_or_two_among_english_is_a_question(read, encoding, word):
    content = cities("London " * 30_000 + word, encoding)
    for file in content, gzip.compress(content):
        with pytest.raises(InputError, match=f"'{word}'.*`encoding`"):
            read(file)
    assert read(content, encoding=encoding)["city"][-1] == word


def test_one_broken_cell_does_not_garble_a_unicode_file(read):
    with pytest.raises(InputError, match="not all of it is UTF-8"):
        read(cities("München Köln Düsseldorf", "utf-8") + b"N\xfcrnberg,1\n")


@pytest.mark.parametrize(("encoding", "code_page"), [("cp1250", "cp1250"), ("utf-8", None), ("utf-16", None)])
def test_the_usual_encoding_serves_only_what_is_not_unicode(saved, encoding, code_page):
    path = saved(cities("Plzeň Brno", encoding))
    options = ReadOptions(usual_encoding="cp1250")
    assert read_source(path, options).frame["city"][0] == "Plzeň"
    with open_table(path, options) as table:
        assert table.code_page == code_page


@pytest.mark.parametrize("unsaved", ["", "<v />", "<v></v>", "<v>0</v>"])
def test_formulas_that_were_never_calculated_are_refused(workbook, read, unsaved):
    def book(value):
        rows = f'<row r="1"><c r="A1"><v>4</v></c></row><row r="2"><c r="A2"><f>A1*2</f>{value}</c></row>'
        with zipfile.ZipFile(workbook(sums=rows, plain=[["n"], [1]])) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        asking = b'<calcPr fullCalcOnLoad="1"/></workbook>'
        return zipped(members | {"xl/workbook.xml": members["xl/workbook.xml"].replace(b"</workbook>", asking)})

    with pytest.raises(InputError, match="cell A2: a formula"):
        read(book(unsaved), sheet="sums")
    assert read(book(unsaved), sheet="plain") == {"n": [1]}
    assert read(book(unsaved), sheet="sums", skip_lines="2") == {"c1": [4]}
    assert read(book("<v>8</v>"), sheet="sums") == {"c1": [4, 8]}


@pytest.mark.parametrize(("foot", "what"), [("1282,9381", "totals"), ("142,1042", "averages")])
def test_an_untitled_last_row_that_does_not_stand_out(read, foot, what):
    rows = "a,b\n1000,9000\n31,52\n45,17\n12,88\n60,41\n27,35\n38,70\n19,23\n50,55\n"
    with pytest.raises(InputError, match=f"line 11: a row of {what}"):
        read(f"{rows}{foot}\n")
    assert len(read(rows + "1280,1042\n")["a"]) == 10
