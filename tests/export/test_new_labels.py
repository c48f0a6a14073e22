"""Models that tell a new label from a missing one do so wherever they run."""

import numpy as np
import polars as pl
import pytest

import weald
from weald.cli import main
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner

RANDOM = np.random.default_rng(0)
SIZES = RANDOM.normal(size=600)


def table(labels):
    return pl.DataFrame({"size": SIZES, "port": pl.Series(labels * (600 // len(labels)))})


def rows(labels):
    return pl.DataFrame({"size": [0.0] * len(labels), "port": pl.Series(labels)})


def assert_agree_everywhere(estimator, new, expected, tmp_path):
    weald.save(estimator, tmp_path / "model.weald")
    model = weald.load(tmp_path / "model.weald")
    assert estimator.predict(new).tolist() == model.predict(new).tolist() == expected
    assert python_runner(weald.to_python(model))(new) == expected
    assert onnx_runner(model, weald.to_onnx(model).SerializeToString())(new) == expected
    for dialect in "sqlite", "duckdb":
        with sql_runner(model, dialect) as run:
            assert run(new) == expected


@pytest.mark.parametrize("labels", [["a"], ["a", "b"], ["a", "b", "c"], ["a", "b", None], ["a", None], [*"abcdefghij"]])
def test_an_isolation_forest_finds_a_new_label_odder_than_any_row(labels):
    forest = weald.IsolationForest(contamination=0.01, random_state=0).fit(table(labels))
    assert forest.score_samples(rows(["new"])) < forest.score_samples(table(labels)).min()
    assert forest.predict(rows([*labels, "new"])).tolist() == [1] * len(labels) + [-1]
    assert weald.explain(forest, rows(["new"]))[0].splitlines()[2].endswith("port = new (no known label)")
    assert "port is any new label" in weald.export_text(forest.estimators_[0])


def test_a_new_label_is_ordinary_where_most_labels_are_new():
    names = pl.DataFrame({"size": SIZES, "port": [f"user {number}" for number in RANDOM.integers(900, size=600)]})
    forest = weald.IsolationForest(contamination=0.02, random_state=0).fit(names)
    assert np.mean(forest.predict(names.with_columns(pl.col("port") + "!")) < 0) < 0.25


def test_a_warm_start_may_bring_new_labels():
    forest = weald.IsolationForest(n_estimators=5, warm_start=True, random_state=0).fit(table(["a", "b"]))
    forest.set_params(n_estimators=30).fit(table(["a", "b", "c"]))
    assert len(forest) == 30 and forest.predict(rows(["z"])) == -1


@pytest.mark.parametrize(
    ("labels", "new", "expected"),
    [
        (["a", "b", None], ["a", " b", None, "", "NA", "new"], [1, 1, 1, 1, 1, -1]),
        ([80, 443, None], [80, None, 22], [1, 1, -1]),
    ],
)
def test_an_isolation_forests_exports_agree(labels, new, expected, tmp_path):
    forest = weald.IsolationForest(n_estimators=10, contamination=0.01, categorical_features=["port"], random_state=0)
    assert_agree_everywhere(forest.fit(table(labels)), rows(new), expected, tmp_path)


def test_a_refined_forest_tells_a_new_label_from_a_missing_one(tmp_path):
    labels = [["a", "b", None, f"host {row}"][row % 4] for row in range(600)]
    forest = weald.RefinedForestClassifier(random_state=0).fit(table(labels)[:120], np.arange(120) % 4 // 3)
    assert_agree_everywhere(forest, rows(["a", None, "NA", "host 7", "new"]), [0, 0, 0, 1, 1], tmp_path)


@pytest.mark.parametrize("to", ["sql", "python", "onnx"])
def test_the_commands_tell_them_apart_too(to, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table(["a", "b", "-1"]).write_csv("usual.csv")
    rows(["a", "B", None, "NA", "-1", "new"]).write_csv("today.csv")
    assert not main(
        ["fit", "usual.csv", "--model", "isolation", "--trees", "10", "--missing", "port=-1", "-o", "odd.weald"]
    )
    assert not main(["predict", "odd.weald", "today.csv", "-o", "flags.csv"])
    assert pl.read_csv("flags.csv")["prediction"].to_list() == [1, 1, 1, 1, 1, -1]
    assert "never saw in 1 of 6 rows: " in capsys.readouterr().err
    assert not main(f"export odd.weald --to {to} -o exported --check today.csv".split())
