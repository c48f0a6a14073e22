from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weald.data.conventions import ReadConventions
from weald.data.tables import ReadOptions
from weald.data.tables.values.infer import TypeInference
from weald.errors import InputError


def typed(cells, kind=None, trained=None, beside=None, **options):
    frame = pl.DataFrame({"x": cells, "beside": [beside] * len(cells)}, {"x": pl.String, "beside": pl.String})
    kinds = {"x": kind} if kind else {}
    inference = TypeInference(
        ReadOptions(**options), lambda row: f"line {row + 2}", kinds, conventions=ReadConventions(**trained or {})
    )
    return inference.type_frame(frame)["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2 ", "?", "NA", "-", "#DIV/0!", "NaN"], [1, 2, None, None, None, None, None]),
        ([".7", "1e3", "-inf", "\u22125", "\uff12.\uff15"], [0.7, 1000, float("-inf"), -5, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1\xa0234,5", "1'234"], [1234.5, 1234]),
        (["$1,200.50", "-$3", "($4)", "$ -5", "6"], [1200.5, -3, -4, -5, 6]),
        (["42.1%", "-3 %", "0"], [0.421, -0.03, 0]),
        (["007", "012"], [7, 12]),
        (["007", "7", "?"], ["007", "7", None]),
        ([str(2**53), str(2**53 + 1)], [str(2**53), str(2**53 + 1)]),
        ([str(10**30), str(10**30 + 1)], [str(10**30), str(10**30 + 1)]),
        (["1", " 2", str(2**53 + 1)], [1, 2, 2**53 + 1]),
        (["2", "3", "4", "5more"], ["2", "3", "4", "5more"]),
        (["2", "4", "more"] * 2, ["2", "4", "more"] * 2),
        (["192.168.100.200", "172.100.100.100"], ["192.168.100.200", "172.100.100.100"]),
        (["None", "-", "Mild", "NA"], ["None", "-", "Mild", None]),
        (["yes", "Yes ", "yes", "no"], ["yes", "yes", "yes", "no"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["caf\xe9", "cafe\u0301"], ["caf\xe9", "caf\xe9"]),
        (["2024-02-01", "2024/2/3", "?"], [date(2024, 2, 1), date(2024, 2, 3), None]),
        (["01/02/2024", "13/02/24"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/24", "2/13/24"], [date(2024, 1, 2), date(2024, 2, 13)]),
        (["99/12/31", "98/01/02"], [date(1999, 12, 31), date(1998, 1, 2)]),
        (["1/22/45"], [date(1945, 1, 22)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["5 March 2020", "05-Mar-20", "Mar 5, 2020"], [date(2020, 3, 5)] * 3),
        (["2024-02-01", "2024-02-01 10:30"], [datetime(2024, 2, 1), datetime(2024, 2, 1, 10, 30)]),
        (["2024-02-01T10:30:00Z", "2024-02-01T12:30:00.000+02:00"], [datetime(2024, 2, 1, 10, 30, tzinfo=UTC)] * 2),
        (["2/13/2024 1:05 PM"], [datetime(2024, 2, 13, 13, 5)]),
        (["18.00.00", "9:30", "1:05 pm"], [time(18), time(9, 30), time(13, 5)]),
        (["2018-09", "09/2018", "Sep 2018", "Sept-18", "September 2018", "2018 Sep"], [date(2018, 9, 1)] * 6),
        (["Sep-63"], [date(1963, 9, 1)]),
        (["2009-10", "2010-11"], ["2009-10", "2010-11"]),
        (["2/13/2024  1:05\u202fPM", "2/13/2024, 1:05  PM"], [datetime(2024, 2, 13, 13, 5)] * 2),
        (["01/11/2001", "01/12/2001", "01/01/2002"], [date(2001, 11, 1), date(2001, 12, 1), date(2002, 1, 1)]),
        (["11/1/01", "12/1/01", "1/1/02"], [date(2001, 11, 1), date(2001, 12, 1), date(2002, 1, 1)]),
        (["12E4501", "12E4502", "31E70"], ["12E4501", "12E4502", "31E70"]),
        (["1e15", "2E20", "9e999"], [1e15, 2e20, float("inf")]),
        (["10-20-30", "40-50-60", "70-80-90"], ["10-20-30", "40-50-60", "70-80-90"]),
    ],
)
def test_cells_become_values(cells, values):
    assert typed(cells) == values


@pytest.mark.parametrize(
    ("cells", "message", "option", "values"),
    [
        (["1.5", "oops", "2"], "line 3, column 'x': 'oops' is not a number", {"missing": "oops"}, [1.5, None, 2]),
        (["0", "1", "0", "l"], "line 5.*--missing 'l'.*--categorical 'x'", {"missing": "l"}, [0, 1, 0, None]),
        (["5", "1,234"], "line 3, column 'x': '1,234'.*--decimal", {"decimal": "."}, [5, 1234]),
        (["5", "1,234"], "thousands or decimals", {"decimal": ","}, [5, 1.234]),
        (["24/02/13"], "line 2.*day or the year.*ymd", {"date_order": "ymd"}, [date(2024, 2, 13)]),
        (["13.02.24"], "line 2.*day or the year", {"date_order": "dmy"}, [date(2024, 2, 13)]),
        (["01/02/2024"], "line 2.*--date-order", {"date_order": "mdy"}, [date(2024, 1, 2)]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(cells, message, option, values):
    with pytest.raises(InputError, match=message):
        typed(cells)
    assert typed(cells, **option) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["13/01/2024", "01/13/2024"],
        ["2024-01-01", "2024-01-02", "2024-02-30"],
        ["2024-01-01", "2024-01-02", "soon"],
        ["$1", "$2", "€3"],
        ["10%", "20%", "0.3"],
        [*map(str, range(50)), *["unknown"] * 100],
    ],
)
def test_a_column_that_contradicts_itself_is_refused(cells):
    with pytest.raises(InputError, match=r"line \d+, column 'x'"):
        typed(cells)


def test_other_columns_and_then_habit_settle_a_value():
    assert typed(["1,234"], beside="2.5") == [1234]
    assert typed(["1.000"], beside="2,5") == [1000]
    assert typed(["1.000"], trained={"decimal": ","}) == [1000]
    assert typed(["1.000"], beside="2.5", trained={"decimal": ","}) == [1]
    assert typed(["01/02/2024"], beside="12/31/2024") == [date(2024, 1, 2)]
    assert typed(["01/02/2024"], trained={"date_order": "dmy"}) == [date(2024, 2, 1)]


def test_a_missing_code_is_matched_by_value():
    assert typed(["-200", "-200,0", "2,5"], missing=[-200]) == [None, None, 2.5]


def test_durations_are_read_where_expected():
    assert typed(["26:30:00", "1 days 02:30:00", None], "duration") == [timedelta(hours=26.5)] * 2 + [None]


PIECES = [*"0123456789.,-+/: %$e()TZ?\xa0\u0663", "12", "2024", "000", "Jan", "PM", "9" * 20, "1/2/2024", "10:30"]
CELLS = st.none() | st.text(max_size=5) | st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=400)
@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from([None, None, "number", "date", "time", "duration"]))
def test_any_cells_are_typed_or_refused_and_no_digits_vanish(cells, kind):
    with suppress(InputError):
        for cell, value in zip(cells, typed(cells, kind), strict=True):
            assert value is not None or not any(map(str.isdigit, (cell or "").replace("#DIV/0!", "")))


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"]))
def test_formatted_amounts_come_back(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert typed(cells) == [amount / 100 for amount in cents]


@pytest.mark.parametrize("layout", ["%d/%m/%y", "%y/%m/%d", "%m/%d/%y", "%y-%m-%d", "%d.%m.%y"])
def test_many_dates_with_short_years_show_their_order(layout):
    days = pl.date_range(date(2022, 1, 1), date(2024, 6, 1), eager=True)
    assert typed(days.dt.strftime(layout).to_list()) == days.to_list()
