"""Every command on every kind of model, with budgets, thresholds and intervals."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import weald

from support import HEART, beside_heart

TABLE = weald.read_table(HEART)


def made(n_rows, seed):
    random = np.random.default_rng(seed)
    y = random.random(n_rows) < 0.4
    columns = {name: (random.normal(size=n_rows) + 1.5 * y).round(4) for name in "abc"}
    return pl.DataFrame(columns | {"y": np.where(y, "attack", "normal")})


@pytest.mark.parametrize("kind", ["tree", "forest", "refined", "rules", "isolation"])
def test_a_budget_holds_on_new_rows_though_every_training_row_has_duplicates(run, kind):
    table = made(700, 0)
    table = table.filter(pl.col("y") == "normal") if kind == "isolation" else table
    options = "--drop y" if kind == "isolation" else "--target y"
    files = {"t": pl.concat([table] * 3).write_csv(), "new": made(3000, 1).write_csv()}
    fit = run(f"fit t.csv {options} --model {kind} --max-fpr 5% -o m.weald", **files)
    assert fit.status == 0, fit.err
    figures = json.loads(run("evaluate m.weald new.csv --target y --json").out)
    assert figures["positive"] == "attack" and figures["recall"] > 0.3
    assert figures["false_positive_rate"] <= (0.07 if kind == "rules" else 0.05)  # rules keep it only on average
    assert ("brier" in figures) == (kind not in ("rules", "isolation")) and ("auc" in figures) == (kind != "rules")
    assert run("evaluate m.weald new.csv --target y --by a").status == 0
    assert kind.removesuffix("s") in run("show m.weald").out and run("explain m.weald new.csv --row 1").status == 0
    assert "40 of 40" in run("export m.weald --to python --check few.csv", few=made(40, 2).write_csv()).err


def test_groups_are_held_out_together(run):
    near_copies = pl.concat(made(300, 0).with_columns(pl.col("a") + i / 1e4, site=np.arange(300)) for i in range(4))
    files = {"t": near_copies.write_csv(), "new": made(3000, 1).write_csv()}
    assert run("fit t.csv --target y --group site --max-fpr 5% --trees 20 -o m.weald", **files).status == 0
    assert json.loads(run("evaluate m.weald new.csv --json").out)["false_positive_rate"] <= 0.05


def test_evaluate_counts_each_rule_as_training_did(run):
    run("fit heart.csv --target disease --model rules --max-fpr 10% -o m.weald")
    rules, counts = json.loads(run("evaluate m.weald heart.csv --json").out)["rules"], weald.load("m.weald").rule_counts
    assert [(rule["caught"], rule["false_alarms"]) for rule in rules] == [
        *zip(counts.caught, counts.false_alarms, strict=True)
    ]
    assert "--max-fpr" in run("predict m.weald heart.csv --threshold 0.5").err


def test_rules_use_weekdays(run):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 12, 31), eager=True).sample(
        900, with_replacement=True, seed=0
    )
    table = pl.DataFrame({"day": days, "y": (days.dt.weekday() > 5).cast(int)})
    run("fit t.csv --target y --model rules -o m.weald", t=table.write_csv())
    in_python = weald.RuleListClassifier().fit(table[["day"]], table["y"])
    assert "Saturday or Sunday" in in_python.rules_[0] and in_python.rules_[0] in run("show m.weald").out


def test_a_threshold_reaches_every_command(run):
    scored = run("predict forest.weald heart.csv --threshold 0.8").table
    alerts = scored["prediction"] == "1"
    assert alerts.equals(scored["p_1"].cast(float) > 0.8) and (scored["p_1"].cast(float) > 0.5).sum() > alerts.sum()
    confusion = json.loads(run("evaluate forest.weald heart.csv --threshold 80% --json").out)["confusion"]
    assert confusion[0][1] + confusion[1][1] == alerts.sum()
    exec(run("export forest.weald --to python --threshold 0.8").out, module := {})
    assert [module["predict"](row) == 1 for row in TABLE.iter_rows(named=True)] == alerts.to_list()
    assert "threshold of 0.8" in run("explain forest.weald heart.csv --row 1 --threshold 0.8").out


def test_intervals(run):
    run("fit heart.csv --target max_heart_rate --model refined -o m.weald")
    ends = run("predict m.weald heart.csv --interval 80%").table["low", "high"].cast(pl.Float64)
    np.testing.assert_allclose(ends, weald.load("m.weald").predict_interval(TABLE, 0.8))
    assert "90% intervals hold the truth in" in run("evaluate m.weald heart.csv").out
    assert "below 100%" in run("predict m.weald heart.csv --interval 100%").err
    assert "two classes" in run("predict m.weald heart.csv --threshold 0.5").err


def test_with_no_budget_an_isolation_forest_flags_the_oddest_hundredth(run):
    said = run("fit t.csv --model isolation -o m.weald", t=beside_heart(id=range(303))).err
    assert "Left out 'id', which looks like a row number;" in said and "flags 3 of these 303 rows" in said
    scored = run("predict m.weald t.csv").table.sort("anomaly_score", descending=True)
    assert scored["prediction"].to_list() == ["-1"] * 3 + ["1"] * 300
    assert "Odd: " in run(f"explain m.weald t.csv --row {int(scored['id'][0]) + 1}").out
    for to in "sql", "onnx":
        assert "303 of 303" in run(f"export m.weald --to {to} --check t.csv -o odd_{to}").err


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("fit heart.csv -o m", "--target"),
        ("fit heart.csv -o m --model isolation --target disease", "--drop"),
        ("fit heart.csv -o m --target disease --model refined --trees 5", "--trees is not for --model refined"),
        ("fit heart.csv -o m --target disease --model refined --cluster local", "--model refined"),
        ("fit heart.csv -o m --target disease --max-fpr 1% --trees 5", "at least 299"),
        ("fit heart.csv -o m --target disease --model rules --max-fpr 0.1%", "at least 1,000"),
        ("fit heart.csv -o m --target age --model rules", "--positive"),
        ("predict forest.weald heart.csv -o m --interval 90%", "--model refined"),
    ],
)
def test_refusals(run, line, advice):
    refused = run(line)
    assert refused.status == 2 and advice in refused.err and not Path("m").exists()
