"""A model takes values as its training table's reader did: in the commands, in Python and in every export."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import psycopg
import pytest
from onnxruntime import InferenceSession

import weald
from weald.cli import main
from weald.data.zones import offsets_of
from weald.errors import InputError
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner

from postgres import postgres  # noqa: F401 - a fixture

DIALECTS = ["sqlite", "duckdb", "postgresql"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def everywhere(postgres):  # noqa: F811
    """Asserts that the model and each of its exports predict as wanted."""

    def everywhere(model, rows, wanted):
        wanted = list(wanted)
        assert model.predict(rows).tolist() == model.predict(rows.to_pandas()).tolist() == wanted
        assert python_runner(weald.to_python(model))(rows) == wanted
        assert onnx_runner(model, weald.to_onnx(model).SerializeToString())(rows) == wanted
        for dialect in DIALECTS:
            with sql_runner(model, dialect, f"{postgres} options='-c TimeZone=Asia/Tokyo'") as run:
                assert run(rows) == wanted, dialect

    return everywhere


def fitted(table, *options, file="train.csv"):
    """The tree that `weald fit` grows for the column y."""
    if isinstance(table, pl.DataFrame):
        (table.write_csv if file.endswith(".csv") else table.write_parquet)(file)
    else:
        Path(file).write_bytes(table)
    assert main(["fit", file, "--target", "y", "--model", "tree", "--plain", "-o", "m.weald", *options]) == 0
    return weald.load("m.weald")


def predicted(file, *options):
    assert main(["predict", "m.weald", file, "-o", "p.csv", *options]) == 0
    return pl.read_csv("p.csv")["prediction"].to_list()


def in_sqlite(model, cell):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(f"WITH data AS (SELECT ? AS x) {weald.to_sql(model)}", [cell]).fetchone()[0]


def in_python(model, cell):
    exec(weald.to_python(model), module := {})
    return module["predict"]({"x": cell})


def in_onnx(model, inputs):
    return InferenceSession(weald.to_onnx(model).SerializeToString()).run(None, inputs)[0].tolist()


def steps(*cells):
    """A table in which each cell has its place as its class."""
    return pl.DataFrame({"x": cells * 9, "y": [*range(len(cells))] * 9})


@pytest.mark.parametrize(
    ("cells", "missing", "values"),
    [
        (["100", "200", "0"], "x=0", pl.Series([100, 200, 0])),
        (["-120.5", "-50", "-99.9"], "-99.9", pl.Series([-120.5, -50, -99.9], dtype=pl.Float32)),
        (["-120,5", "-50", "-99,9"], "-99,9", pl.Series([-120.5, -50, -99.9])),
        (["10%", "40%", "0%"], "0%", pl.Series([0.1, 0.4, 0])),
        (
            ["25/01/2024", "13/02/2024", "01/01/1900"],
            "1900-01-01",
            [date(2024, 1, 25), date(2024, 2, 13), date(1900, 1, 1)],
        ),
    ],
)
def test_a_missing_value_is_missing_everywhere(everywhere, cells, missing, values):
    model = fitted(steps(*cells), f"--missing={missing}")
    assert weald.read_table("train.csv", missing=missing)["x"][2] is None
    everywhere(model, pl.DataFrame({"x": values}), [0, 1, 2])


def test_a_missing_value_in_arrays_and_graphs_and_as_a_word():
    model = fitted(steps("100", "200", "0"), "--missing", "x=0", "--missing", "unknown")
    matrix = np.array([[100.0], [200.0], [0.0]])
    assert model.predict(matrix).tolist() == in_onnx(model, {"X": matrix}) == [0, 1, 2]
    assert matrix[2, 0] == 0
    assert "x is missing" in weald.explain(model, matrix)[2]
    for cell in "unknown", "0.0", "NA", " ? ", "", None:
        assert in_sqlite(model, cell) == in_python(model, cell) == 2
    for target in "sql", "python", "onnx":
        assert main(["export", "m.weald", "--to", target, "--check", "train.csv", "-o", target]) == 0


def test_a_missing_value_with_a_unit_says_nothing_of_other_columns():
    assert fitted(steps(0, 1), "--missing", "0%").schema.missing_values == {}
    assert weald.read_table("train.csv", missing="0%")["x"][0] == 0


def test_labels_that_the_reader_joined_are_one_everywhere(everywhere):
    cells = ["mild", "mild", "Mild", "\xfcbel", "\xfcbel", "\xdcBEL", "sharp", "sharp", "sharp.", "Na", None]
    classes = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4]
    model = fitted(pl.DataFrame({"x": cells * 9, "z": 1, "y": classes * 9}))
    rows = pl.DataFrame({"x": [*cells, "MILD", "NA", "new"], "z": 1})
    everywhere(model, rows, [*classes, 0, 4, 4])
    assert in_onnx(model, {"x": np.array(cells[:-1], object)[:, None], "z": np.ones((10, 1))}) == classes[:-1]


@pytest.mark.parametrize("cell", ["10%", "900g", "1,234", "$5"])
def test_an_export_stops_at_a_number_that_it_cannot_read(cell):
    model = fitted(steps(0.1, 0.4))
    with pytest.raises(sqlite3.OperationalError, match="column x does not hold a plain number"):
        in_sqlite(model, cell)
    with pytest.raises(ValueError, match="could not convert"):
        in_python(model, cell)


def test_an_export_stops_where_a_point_marked_thousands_in_training(everywhere, postgres):  # noqa: F811
    model = fitted(steps("1,5", "1.234"))
    everywhere(model, pl.DataFrame({"x": [1.234, 1234]}), [0, 1])
    with pytest.raises(ValueError, match="may mark thousands"):
        in_python(model, "1.234")
    for dialect in DIALECTS:
        with sql_runner(model, dialect, postgres) as run, pytest.raises(InputError, match="may mark thousands"):
            assert run(pl.DataFrame({"x": ["1.5", "1234.000"]})) == [0, 1]
            run(pl.DataFrame({"x": ["1.234"]}))


def hours(zone, n=900, seed=0, year=2023):
    seconds = np.random.default_rng(seed).integers(365 * 86_400, size=n).tolist()
    start = datetime(year, 1, 1, tzinfo=UTC)
    return pl.Series("x", [start + timedelta(seconds=one) for one in seconds]).dt.convert_time_zone(zone)


def at_eight(times):
    return (times.dt.hour() == 8).cast(pl.Int64).alias("y")


def on_a_weekend(times):
    return (times.dt.weekday() > 5).cast(pl.Int64).alias("y")


@pytest.mark.parametrize(
    ("zone", "truth", "file", "rule"),
    [
        ("Australia/Sydney", on_a_weekend, "train.csv", "x is a Saturday or Sunday (Australia/Sydney)"),
        ("Europe/Berlin", at_eight, "train.csv", "at 08:00 to "),
        ("America/Sao_Paulo", at_eight, "train.parquet", "(America/Sao_Paulo)"),
        ("America/Santiago", at_eight, "train.csv", "(America/Santiago)"),
        ("Asia/Kolkata", at_eight, "train.csv", "(Asia/Kolkata)"),
        ("Etc/GMT-10", on_a_weekend, "train.csv", "x is a Saturday or Sunday (UTC+10)"),
    ],
)
def test_weekdays_and_hours_are_local(everywhere, zone, truth, file, rule):
    times = hours(zone)
    model = fitted(pl.DataFrame([times, truth(times)]), file=file)
    assert rule in weald.export_text(model)
    assert model.trees.n_leaves <= 3
    later = pl.concat([hours(zone, 150, 1, year) for year in (1995, 2031)])
    everywhere(model, later.dt.convert_time_zone("America/Denver").to_frame(), truth(later))
    for target in "sql", "sql --dialect duckdb", "python", "onnx":
        assert main(f"export m.weald --check {file} -o out --force --to {target}".split()) == 0


def test_a_zones_offsets_are_those_of_zoneinfo():
    for zone in "Europe/Berlin", "Australia/Lord_Howe", "Africa/Casablanca":
        offsets = offsets_of(zone)
        moments = np.concatenate([offsets.changes - 1, offsets.changes, np.arange(0, 4e9, 999_983)])
        local = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=one) for one in moments.tolist())
        assert offsets.at(moments).tolist() == [
            one.astimezone(ZoneInfo(zone)).utcoffset().total_seconds() for one in local
        ]


def test_the_user_names_the_zone_of_a_log_in_utc():
    times = hours("Australia/Sydney")
    table = pl.DataFrame([times.dt.convert_time_zone("UTC"), on_a_weekend(times)])
    for file in "train.csv", "train.parquet":
        assert fitted(table, "--time-zone", "Australia/Sydney", file=file).trees.n_leaves == 2
        assert predicted(file) == table["y"].to_list()


@pytest.mark.parametrize("is_zoned", [True, False])
def test_times_with_and_without_a_zone_are_not_mixed_up(is_zoned, postgres, capsys):  # noqa: F811
    zoned = hours("Europe/Berlin")
    bare = zoned.dt.replace_time_zone(None)
    trained, other = (zoned, bare) if is_zoned else (bare, zoned)
    model = fitted(pl.DataFrame([trained, at_eight(zoned)]))
    complaint = "has no time zone" if is_zoned else "has a time zone"
    for rows in other.to_frame(), other.to_frame().to_pandas(), np.array(other.to_list())[:, None]:
        with pytest.raises(InputError, match=complaint):
            model.predict(rows)
    with pytest.raises(ValueError, match="time zone"):
        in_python(model, other[0])
    for dialect in DIALECTS:
        with sql_runner(model, dialect, postgres) as run, pytest.raises(InputError, match=complaint):
            run(other.to_frame())
    other.to_frame().write_csv("new.csv")
    assert main(["predict", "m.weald", "new.csv"]) == 2
    assert "Pass --time-zone" in capsys.readouterr().err
    assert predicted("new.csv", "--time-zone", "Europe/Berlin") == at_eight(zoned).to_list()


def test_a_model_of_utc_takes_any_column_in_any_session(postgres):  # noqa: F811
    times = hours("UTC")
    model = fitted(pl.DataFrame([times, at_eight(times)]))
    for cell in "2024-02-13 08:10:00 UTC", "2024-02-13T08:10Z", "2024-02-13 13:40:00+05:30", "2024-02-13 08:10":
        assert in_sqlite(model, cell) == 1
    for dialect, database in ("duckdb", duckdb.connect()), ("postgresql", psycopg.connect(postgres)):
        with closing(database):
            database.execute("SET TimeZone = 'Asia/Tokyo'")
            for cell in "TIMESTAMPTZ '2024-02-13 13:40:00+05:30'", "TIMESTAMP '2024-02-13 08:10:00'":
                query = f"WITH data AS (SELECT {cell} AS x) {weald.to_sql(model, dialect=dialect)}"
                assert database.execute(query).fetchone() == (1,)
    unreadable = [1707811800, "1707811800", 2460353.8, "13/02/2024", "2024-02-30 08:10", "2024-02-13 08:10 PM", "now"]
    for cell in [*unreadable, "2024-02-13 08:10:00 EST", "20240213T081000"]:
        with pytest.raises(sqlite3.OperationalError, match="column x does not hold a time"):
            in_sqlite(model, cell)


def test_a_frames_zone_is_kept_whatever_its_type():
    times = hours("Europe/Berlin", 40)
    with_offsets = [one.astimezone(timezone(one.utcoffset())) for one in times]
    frames = [times.to_frame(), times.to_frame().to_arrow(), times.to_frame().to_pandas()]
    frames += [
        pd.DataFrame({"x": pd.Series(with_offsets, dtype=object)}),
        frames[2].convert_dtypes(dtype_backend="pyarrow"),
    ]
    for frame in [*frames, frames[2].astype("category")]:
        tree = weald.DecisionTreeClassifier(max_depth=1).fit(frame, np.arange(40) % 2)
        assert tree.model_.schema.columns[0].zone == "Europe/Berlin"


def test_a_threshold_is_printed_on_the_local_clock():
    times = pl.Series([datetime(2024, 7, 1, 8), datetime(2024, 7, 1, 10)]).dt.replace_time_zone("Europe/Berlin")
    tree = weald.DecisionTreeClassifier().fit(pl.DataFrame({"x": times}), [0, 1])
    assert "x <= 2024-07-01 09:00:00+02:00" in weald.export_text(tree)


def test_a_column_with_a_zone_in_some_rows_gets_a_question():
    Path("t.csv").write_text("x,y\n2024-02-13 08:00+01:00,0\n2024-02-14 08:00,1\n")
    with pytest.raises(InputError, match=r"line 3.*has no time zone"):
        weald.read_table("t.csv")
    assert weald.read_table("t.csv", time_zone="Europe/Berlin")["x"].dt.hour().to_list() == [8, 8]


def test_new_offsets_after_one_are_pointed_out(capsys):
    times = hours("Europe/Berlin")
    winter = times.filter(times.dt.month() < 3)
    fitted(pl.DataFrame([winter, at_eight(winter)]))
    times.to_frame().write_csv("new.csv")
    predicted("new.csv")
    assert "taken in UTC+1 as there" in " ".join(capsys.readouterr().err.split())


def test_a_compact_iso_time_is_one():
    Path("t.csv").write_text("x,z\n20220819T000000,20220819T0930Z\n20221231T235959.5,20220820T093000Z\n")
    assert weald.read_table("t.csv").rows() == [
        (datetime(2022, 8, 19), datetime(2022, 8, 19, 9, 30, tzinfo=UTC)),
        (datetime(2022, 12, 31, 23, 59, 59, 500_000), datetime(2022, 8, 20, 9, 30, tzinfo=UTC)),
    ]


def test_a_pandas_period_is_its_start():
    months = pd.DataFrame({"x": pd.period_range("2024-01", periods=2, freq="M")})
    tree = weald.DecisionTreeClassifier().fit(months, [0, 1])
    assert tree.predict(pl.DataFrame({"x": [date(2024, 1, 1), date(2024, 2, 1)]})).tolist() == [0, 1]


@pytest.mark.parametrize("later", ["cp1257", "utf-8", "utf-8-sig", "utf-16"])
def test_a_code_page_is_remembered_but_unicode_is_read_as_that(later):
    table = steps("Šiauliai", "Panevėžys", None).with_columns(z=1)
    fitted(table.write_csv().encode("cp1257"), "--encoding", "cp1257")
    Path("new.csv").write_bytes("x,z\nPanevėžys,1\n".encode(later))
    assert predicted("new.csv") == [1]


def test_a_time_stands_for_its_day_where_training_had_days(everywhere):
    model = fitted(steps("1969-12-30", "1969-12-31", "1970-01-01", "1970-01-02"))
    evenings = pl.DataFrame({"x": [datetime(1969, 12, 30, 18) + timedelta(days) for days in range(4)]})
    everywhere(model, evenings, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("labels", "number"), [(["007", "7"], 7), (["12345678901234567", "12345678901234569"], 12345678901234567.0)]
)
def test_a_number_that_may_be_two_labels_gets_no_verdict(labels, number, postgres):  # noqa: F811
    model = fitted(steps(*labels))
    rows = pl.DataFrame({"x": [number]})
    for predict in model.predict, python_runner(weald.to_python(model)):
        with pytest.raises(ValueError, match="read the column as text"):
            predict(rows)
    for dialect in DIALECTS:
        with sql_runner(model, dialect, postgres) as run, pytest.raises(InputError, match="may be several labels"):
            assert run(pl.DataFrame({"x": labels})) == [0, 1]
            run(rows)


def test_scikit_learn_gets_no_model_with_a_missing_value():
    with pytest.raises(InputError, match="takes 0 in 'x' as missing"):
        weald.to_sklearn(fitted(steps(1, 2, 0), "--missing", "0"))


def test_a_rule_says_once_that_its_date_is_needed():
    times = hours("UTC", 3000).dt.replace_time_zone(None)
    alerts = on_a_weekend(times) * (times.dt.hour() < 12)
    rules = weald.RuleListClassifier().fit(pl.DataFrame({"x": times.scatter([0, 1, 2], None)}), alerts).rules_
    assert rules == ["x is a Saturday or Sunday and x is at 00:00 to 11:59"]
