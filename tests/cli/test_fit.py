"""weald fit, as a user runs it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import weald

from support import HEART, beside_heart

TEXT = HEART.read_text()
TABLE = weald.read_table(HEART)


def test_fit_asks_about_a_leak(run):
    leaky = TABLE.with_columns(ward=pl.col("disease").replace_strict({0: "home", 1: "cardiac"})).write_csv()
    asked = run("fit leaky.csv --target disease -o m --model tree", leaky=leaky)
    assert asked.status == 2 and "--keep ward" in asked.err and "--drop ward" in asked.err and not Path("m").exists()
    run("fit leaky.csv --target disease -o m --model tree --drop ward")
    assert "ward" not in weald.load("m").schema.names
    run("fit leaky.csv --target disease -o m --model tree --keep ward --drop age")
    assert weald.load("m").schema.names == [*TABLE.columns[1:-1], "ward"]


@pytest.mark.parametrize("order", [list, sorted])
def test_fit_saves_no_model_of_noise(run, order):
    used = order(np.random.default_rng(0).choice(90_000, 100, replace=False))
    bills = "kwh,rooms,bill\n" + "".join(f"{kwh},{kwh % 7},{kwh * 0.3:.2f}\n" for kwh in used)
    assert "--keep kwh" in run("fit t.csv --target bill -o m", t=bills).err
    names = "name,same,y\n" + "".join(f"n{kwh},1,{kwh % 2}\n" for kwh in used)
    assert "no column is left" in run("fit t.csv --target y -o m", t=names).err
    assert not Path("m").exists()


@pytest.mark.parametrize("rows", [pl.lit(True), pl.col("disease") == 1])
def test_a_column_that_is_blank_in_one_small_file_is_no_leak(run, rows):
    small = TABLE[250:].filter(rows).with_columns(age=None).write_csv()
    files = {"a": TABLE[:125].write_csv(), "b": TABLE[125:250].write_csv(), "c": small}
    assert run("fit a.csv b.csv c.csv --target disease -o m --model tree", **files).status == 0
    assert "age" in weald.load("m").schema.names


def test_whole_numbers_taken_as_classes_get_a_hint(run):
    fit = "fit heart.csv --target vessels -o m --model tree"
    assert "--task regression" in run(fit).err and "--task" not in run(f"{fit} --task classification").err
    assert "--task regression" in run("baseline heart.csv --target vessels --plain").out


def test_lookahead_and_pruning_reach_the_tree(run):
    run("fit heart.csv --target disease -o m --model tree --max-depth 3 --lookahead 4 --ccp-alpha cv")
    library = weald.DecisionTreeClassifier(max_depth=3, lookahead=4, ccp_alpha="cv", random_state=42)
    library.fit(TABLE.drop("disease"), TABLE["disease"])
    assert np.array_equal(weald.load("m").trees.nodes, library.model_.trees.nodes)


def test_fit_warns_of_a_column_that_decides_alone(run):
    table = beside_heart(marker=TABLE["disease"] + np.linspace(0, 0.5, TABLE.height))
    fit = "fit t.csv --target disease -o m.weald --trees 10"
    assert "Check 'marker', which alone gives an accuracy of" in run(fit, t=table).err
    assert "Check" not in run(fit, t=TEXT).err + run(f"{fit} --plain", t=table).err


def test_fit_audits_as_baseline_does(run):
    rate = TABLE["max_heart_rate"]
    table = TABLE.with_columns(copy=rate * 2, late=pl.Series(np.where(rate > 150, TABLE["age"], np.nan)))
    table.write_parquet("t.parquet")
    fit = "fit t.parquet --target max_heart_rate --positive >150 -o m.weald --trees 2"
    assert "--drop late,copy" in run(fit).err and run(f"{fit} --drop copy,late").status == 0
    used = weald.baseline("t.parquet", "max_heart_rate", positive=">150").metrics["features"]
    assert list(weald.load("m.weald").schema.names) == used and not {"copy", "late"} & set(used)


@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest"])
@pytest.mark.parametrize(("target", "task"), [("disease", "Classifier"), ("max_heart_rate", "Regressor")])
def test_fit_gives_the_estimators_model_without_importing_scikit_learn(tmp_path, kind, target, task):
    shape = "tree" if kind == "DecisionTree" else "forest"
    line = ["fit", str(HEART), "--target", target, "-o", str(tmp_path / "m.weald"), "--model", shape]
    code = f"import sys, weald.cli; assert weald.cli.main({line}) == 0 and 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    table = weald.read_table(HEART)
    estimator = getattr(weald, kind + task)(random_state=42).fit(table.drop(target), table[target])
    assert weald.load(tmp_path / "m.weald").apply(table).tolist() == estimator.model_.apply(table).tolist()
