"""Weekdays, months and hours: found, worded, saved and exported, from the raw date."""

import calendar
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weald
from weald.cli import main
from weald.data.calendar import CalendarPart
from weald.data.derived import RECIPES, with_derived_columns
from weald.data.encoding import encode, learn_schema
from weald.data.schema import Column, Derived, Recipe
from weald.data.targets import numeric_target
from weald.data.tasks import REGRESSION
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.export.recipes import EMITTERS, emitter_of
from weald.model.file import ModelFileError
from weald.model.permutation import rises_in_error
from weald.model.shap import expected_value
from weald.training.data import TrainingData
from weald.training.fit import fit_model
from weald.training.parameters import usual_parameters

from postgres import postgres  # noqa: F401 - a fixture
from support import public_data


def moments(n, seed, first=1965, years=8):
    seconds = np.random.default_rng(seed).integers(years * 365 * 86_400, size=n).tolist()
    return [datetime(first, 1, 1) + timedelta(seconds=s) for s in seconds]


def table(values):
    at = pl.Series(values)
    return pl.DataFrame({"at": at, "x": np.arange(len(at)) % 5, "day": at.dt.date().reverse()})


def fitted(X, kind, **settings):
    at, day = X["at"].dt, X["day"].dt
    y = (9 * (at.weekday() // 6) + at.month() % 4 + at.hour() // 5 + day.weekday() % 3 + day.month() % 2).fill_null(-3)
    data = TrainingData(*learn_schema(X, calendar=True), numeric_target(y.to_numpy()[:, None]))
    return fit_model(data, usual_parameters(REGRESSION, kind, **settings), 0, 1).model


def parts_of(values):
    schema, _ = learn_schema(pl.DataFrame({"t": values}), calendar=True)
    return [derived.recipe.name for derived in schema.derived.values()]


SCHEMA = learn_schema(table(moments(200, 0)), calendar=True)[0]
EDGES = [datetime(1969, 12, 31, 23, 59, 59, 999_999), datetime(1970, 1, 1), datetime(1900, 3, 1), datetime(2000, 2, 29)]
NEW = table([*moments(300, 2, 1890, 200), *EDGES, None])


@pytest.fixture(scope="module", params=["tree", "forest", "with no Sunday"])
def model(request, tmp_path_factory):
    X = table([*moments(1500, 1), *[None] * 20])
    if request.param == "with no Sunday":
        X = X.filter(pl.col("at").dt.weekday() < 7)
    model = fitted(X, "forest", n_estimators=3) if request.param == "forest" else fitted(X, "tree", max_depth=7)
    weald.save(model, path := tmp_path_factory.mktemp("calendar") / "model.weald")
    loaded = weald.load(path)
    assert loaded.schema == model.schema
    return loaded


@given(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)))
def test_parts_are_pythons(at):
    codes = encode(SCHEMA, table([at]))[0]
    weekday, month = calendar.day_name[at.weekday()], calendar.month_name[at.month]
    found = [SCHEMA.columns[j].categories[int(codes[j])] for j in SCHEMA.derived]
    assert found == [weekday, month, at.hour, weekday, month]


def test_only_parts_that_vary_and_come_round_again():
    days = [datetime(2020, 1, 1) + timedelta(days) for days in range(800)]
    assert parts_of(days) == ["weekday", "month"]
    assert parts_of(days[:300]) == parts_of([*days[:300], datetime(1900, 1, 1)]) == ["weekday"]
    assert parts_of(days[::7]) == parts_of([day for day in days if day.day == 1]) == ["month"]
    assert parts_of([days[0] + timedelta(hours=hours) for hours in range(100)]) == ["hour"]
    assert (
        parts_of([date(year, 1, 1) for year in range(1990, 2020)]) == parts_of(pl.Series([None], dtype=pl.Date)) == []
    )


@pytest.mark.parametrize(
    ("part", "zone", "labels", "text"),
    [
        ("weekday", None, ["Sunday", "Saturday"], "a Saturday or Sunday"),
        ("weekday", None, calendar.day_name[:5], "Monday to Friday"),
        ("weekday", None, ["Friday", "Monday", "Wednesday"], "a Monday, Wednesday or Friday"),
        ("month", None, ["January", "June", "November", "December"], "in June or November to January"),
        ("hour", "UTC", [7, 8, 9], "at 07:00 to 09:59 (UTC)"),
    ],
)
def test_words(part, zone, labels, text):
    column = Column(part, "category", derived=Derived(0, CalendarPart(part)))
    assert emitter_of(column, Column("at", "datetime", zone=zone)).labels_text(labels) == text


def test_every_recipe_has_an_emitter():
    assert set(RECIPES.values()) == set(EMITTERS)


def test_a_recipe_may_give_numbers_from_cells_that_no_matrix_holds():
    class Length(Recipe):
        def compute(self, column, source):
            indexes, cells = source.cells()
            return np.array([*map(len, cells), np.nan])[indexes]

        def fault(self, column, source):
            return None

    schema, _ = learn_schema(pl.DataFrame({"x": [1, 2], "title": ["a", "b"]}))
    schema = with_derived_columns(schema, [Column("X", derived=Derived(1, Length()))])
    assert schema.names == ["x", "title"] and schema.columns[2].name == "_X"
    new = pl.DataFrame({"title": ["unseen", None, "a"], "x": [1, 2, 3]})
    np.testing.assert_array_equal(encode(schema, new)[:, 2], [6, np.nan, 1])


def test_a_date_may_give_its_parts_and_be_no_feature(tmp_path):
    X = table(moments(300, 6))
    y = X["at"].dt.year() + X["at"].dt.weekday()
    schema, matrix = learn_schema(X, calendar=True, sources_only=["at"])
    data = TrainingData(schema, matrix, numeric_target(y.to_numpy()[:, None]))
    weald.save(fit_model(data, usual_parameters(REGRESSION, "tree"), 0, 1).model, tmp_path / "model.weald")
    model = weald.load(tmp_path / "model.weald")
    assert [column.is_feature for column in model.schema.inputs.columns] == [False, True, True]
    text = weald.export_text(model, max_depth=None)
    assert "at is " in text and "at <=" not in text


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])
def test_sql(model, dialect, request):
    with sql_runner(model, dialect, request.getfixturevalue("postgres") if dialect == "postgresql" else None) as run:
        assert run(NEW) == model.predict(NEW).tolist()


def test_python_and_onnx(model):
    runners = python_runner(weald.to_python(model)), onnx_runner(model, weald.to_onnx(model).SerializeToString())
    assert runners[0](NEW) == runners[1](NEW) == model.predict(NEW).tolist()
    assert weald.onnx_inputs(model, NEW)["X"].shape == NEW.shape


def test_users_see_their_own_columns(model):
    shap = weald.shap_values(model, NEW)
    assert shap.shape == NEW.shape and model.schema.names == NEW.columns
    np.testing.assert_allclose(shap.sum(axis=1) + expected_value(model), model.predict(NEW), atol=1e-9)
    assert len(shares := model.feature_importances()) == 3 and shares.sum() == pytest.approx(1) and shares[0] > 0.8
    story = weald.explain(model, table([datetime(1968, 6, 1, 12)]))[0]
    assert "at = 1968-06-01 12:00:00, " in story and "a Saturday" in story and " of at" not in story


def test_a_date_is_shuffled_with_its_parts():
    X = table(moments(300, 3))
    model, donors = fitted(X, "forest", n_estimators=2), np.arange(300)[::-1].copy()
    wanted, matrix = model.predict(X)[:, None], np.ascontiguousarray(model.encode(X))
    rise = (model.predict(X.with_columns(X["at"].reverse())) - wanted[:, 0]) ** 2
    rises = rises_in_error(model, matrix, donors, wanted, 1)
    assert len(rises) == X.width
    np.testing.assert_allclose(rises[0], rise, atol=1e-12)


def test_a_file_whose_part_has_no_date_is_refused(model, tmp_path):
    *columns, last = model.schema.columns
    schema = replace(model.schema, columns=(*columns, replace(last, derived=last.derived._replace(source=1))))
    weald.save(replace(model, schema=schema), tmp_path / "bad.weald")
    with pytest.raises(ModelFileError, match="calendar part has no date"):
        weald.load(tmp_path / "bad.weald")


def test_the_drop_in_estimators_keep_to_the_columns_of_x():
    X = table(moments(200, 4))
    tree = weald.DecisionTreeRegressor(monotonic_cst=[1, 0, 0]).fit(X, X["at"].dt.weekday())
    assert tree.tree_.n_features == tree.n_features_in_ == len(tree.feature_importances_) == 3


@pytest.mark.parametrize(("zone", "remark"), [("", "\n"), ("+00:00", " (UTC)\n")])
def test_commands(tmp_path, monkeypatch, capsys, zone, remark):
    monkeypatch.chdir(tmp_path)
    at = pl.Series(moments(300, 5))
    pl.DataFrame({"at": at.dt.to_string("%F %T") + zone, "y": 3.5 * (at.dt.weekday() > 5)}).write_csv("t.csv")
    for command in (
        "fit t.csv --target y --task regression --model tree -o m.weald",
        "show m.weald",
        "predict m.weald t.csv -o p.csv",
        "export m.weald --to sql -o m.sql --check t.csv",
        "export m.weald --to python -o m.py --check t.csv",
    ):
        assert main(command.split()) == 0
    assert f"at is a Saturday or Sunday{remark}" in capsys.readouterr().out
    assert pl.read_csv("p.csv")["prediction"].to_list() == pl.read_csv("t.csv")["y"].to_list()


def test_the_time_column_gives_its_parts_and_not_its_trend():
    days = pl.date_range(date(2020, 1, 1), date(2020, 10, 1), eager=True)
    X = pl.DataFrame({"date": days, "x": np.random.default_rng(0).normal(size=len(days))})
    run = weald.baseline(
        X.with_columns(y=9 * (days.dt.weekday().to_numpy() > 5) + np.arange(len(days)) / 200), time="date"
    )
    assert "date is a Saturday or Sunday" in str(run) and "only its weekday" in " ".join(str(run).split())
    assert "date <=" not in weald.export_text(run.tree, max_depth=None)


def test_a_series_needs_no_other_column():
    days = pl.date_range(date(2020, 1, 1), date(2020, 10, 1), eager=True)
    run = weald.baseline(pl.DataFrame({"date": days, "is_open": days.dt.weekday() < 6}), time="date")
    assert run.metrics["models"]["tree"]["accuracy"] == 1
    with pytest.raises(ValueError, match="no column is left"):
        weald.baseline(pl.DataFrame({"date": days, "is_open": days.dt.weekday() < 6}), time="date", drop="date")


def test_chicago():
    run = weald.baseline(public_data("leaks/chicago_ridership.csv.gz"), target="ridership", time="date")
    assert run.metrics["models"]["forest"]["r2"] > 0.8
