"""Shifted columns: real changes are named, and chance and trifles are not."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weald
from weald.evaluation.shift import SAMPLE, RowSample, find_shifts, important_first, with_summary


def table(n, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "weak": rng.normal(100, 10, n),
            "strong": rng.lognormal(5, 1, n),
            "count": rng.poisson(0.3, n),
            "ward": rng.choice(["a", "b", "c"], n),
            "name": rng.integers(0, 3000, n).astype(str),
            "lab": pl.Series(np.where(rng.random(n) < 0.3, np.nan, rng.random(n))).fill_nan(None),
            "day": [date(2000 + seed % 50, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 365, n)],
            "same": np.full(n, 5),
        }
    )


@pytest.fixture(scope="module")
def model():
    rows = table(1000, 0)
    fitted = weald.DecisionTreeRegressor(max_depth=3).fit(rows, rows["strong"])
    return with_summary(fitted.model_, rows)


def shifts(model, *batches):
    sample = RowSample(model)
    for batch in batches:
        sample.add(batch)
    assert len(sample.matrix) == min(SAMPLE, sum(map(len, batches)))
    return important_first(model, find_shifts(model, sample))


@pytest.mark.parametrize("n", [1, 30, 60, 300, 8000])
def test_rows_like_trainings_have_not_shifted(model, n):
    assert not [found for seed in range(1, 21) if (found := shifts(model, table(n, seed)))]


@pytest.mark.parametrize(
    ("column", "change", "relation"),
    [
        ("weak", pl.col("weak") + 10, "above"),
        ("weak", pl.col("weak") / 10, "at_most"),
        ("weak", pl.when(pl.col("ward") == "a").then(0).otherwise("weak"), "piled_at"),
        ("lab", pl.col("lab").fill_null(0.5), "piled_at"),
        ("ward", pl.col("ward").replace("a", "zebra"), "rare"),
        ("ward", pl.lit("b"), "equal_to"),
        ("name", pl.lit(None, pl.String), "blank"),
        ("day", pl.lit(None, pl.Date), "blank"),
        ("same", pl.lit(0), "piled_at"),
    ],
)
def test_a_change_is_named_and_nothing_else(model, column, change, relation):
    found = shifts(model, table(400, 1).with_columns(change.alias(column)))
    assert [(shift.column, shift.relation) for shift in found] == [(column, relation)]


def test_a_few_odd_rows_and_a_tiny_change_in_many_are_no_shift(model):
    assert not shifts(model, table(20, 1).with_columns(weak=0))
    assert not shifts(model, *[table(20_000, 1).with_columns(pl.col("weak") + 1)] * 10)


def test_every_part_of_a_stream_counts_alike(model):
    usual, blank = table(6000, 1), table(500, 2).with_columns(weak=pl.lit(None, pl.Float64))
    for batches in [usual] * 2 + [blank] * 12, [blank] * 12 + [usual] * 2:
        (shift,) = shifts(model, *batches)
        assert shift.share == pytest.approx(1 / 3, abs=0.03)


def test_the_column_that_the_model_relies_on_comes_first(model):
    changed = table(400, 1).with_columns(weak=0, strong=pl.col("strong") * 3)
    assert [shift.column for shift in shifts(model, changed)] == ["strong", "weak"]


def test_the_summary_holds_no_rows_measurement(model):
    rows = table(1000, 0)
    for column in model.summary.columns:
        if column.name in ("weak", "strong", "lab", "name"):
            assert not column.equal_to and not {cut for cut, _ in column.at_most} & set(rows[column.name])


@settings(max_examples=60)
@given(st.lists(st.floats(allow_nan=False) | st.none(), min_size=1, max_size=12), st.integers(30, 90))
def test_any_values_survive_the_file_and_match_themselves(tmp_path_factory, values, n):
    rows = pl.DataFrame({"x": pl.Series((values * n)[:n], dtype=pl.Float64)})
    bare = weald.DecisionTreeRegressor().fit(pl.DataFrame({"x": [0.0, 1.0]}), [0, 1]).model_
    weald.save(model := with_summary(bare, rows), path := tmp_path_factory.getbasetemp() / "any.weald")
    assert weald.load(path).summary == model.summary is not None
    assert not shifts(model, rows) and not shifts(replace(model, summary=None))
