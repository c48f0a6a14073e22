"""Any sum of trees, whatever its divisor, bias, link and leaves, means the same in every place."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime import InferenceSession

import weald
from weald.cli import main
from weald.data.tasks import TASKS
from weald.errors import InputError
from weald.export.programs.verify import python_runner, sql_runner
from weald.model.output import Output
from weald.model.permutation import rises_in_error
from weald.model.shap import expected_value

from engine import rises_by_predicting
from postgres import postgres  # noqa: F401 - a fixture

RANDOM = np.random.default_rng(0)
ROWS = pl.DataFrame({"a": RANDOM.normal(size=90), "b": RANDOM.choice([1.0, 2.0, 3.0, None], 90).tolist()})
SOFTMAX = Output(2.5, (0.3, -0.1), "softmax")
CASES = {
    "regression": ("regression", 0, Output(0.7, (-3.25,))),
    "bounded": ("regression", 0, Output(0.7, (0.25,), bounds=(-0.5, 0.75))),
    "logarithm": ("regression", 0, Output(1.5, (2.0,), "exp", (6.0, np.inf))),
    "anomaly": ("anomaly", 0, Output(9.1, (0.5,), "isolation")),
    "any numbers": ("classification", 2, Output(3, (0.25, 0.1))),
    "any numbers, threshold": ("classification", 2, Output(3, (0.25, 0.1))),
    "softmax": ("classification", 3, replace(SOFTMAX, bias=(0.3, -0.1, 0.0))),
    "softmax, threshold": ("classification", 2, SOFTMAX),
}


@pytest.fixture(scope="module", params=[(case, n) for case in CASES for n in (1, 4)], ids=str)
def model(request, tmp_path_factory):
    (case, n_trees), random = request.param, np.random.default_rng(1)
    task, n_classes, output = CASES[case]
    forest = weald.RandomForestClassifier if n_classes else weald.RandomForestRegressor
    y = random.integers(n_classes or 9, size=len(ROWS))
    model = forest(n_trees, max_depth=4, random_state=0).fit(ROWS, y).model_
    trees = replace(model.trees, values=random.normal(size=len(model.trees.values)))
    model = replace(model, trees=trees, task=TASKS[task], output=output, kind="forest" if n_trees > 1 else "tree")
    if "threshold" in case:  # one that some rows' scores equal
        model = replace(model, positive=1, threshold=float(np.sort(model.predict_proba(ROWS)[:, 1])[45]))
    if task == "anomaly":
        model = replace(model, threshold=float(np.sort(model.scores(model.encode(ROWS))[:, 0])[45]))
    weald.save(model, path := tmp_path_factory.mktemp("sums") / "model.weald")
    return weald.load(path)


def agree(model, found):
    np.testing.assert_allclose(found, model.predict(ROWS), rtol=1e-14 if model.output.link == "exp" else 0)


def test_predictions_follow_the_formula(model):
    output, leaves = model.output, model.predictor.leaves(model.encode(ROWS))
    raw = sum(model.tree(i).predictions[leaf] for i, leaf in enumerate(leaves.T)) / output.divisor + output.bias
    powers = np.exp(raw)
    links = {"identity": raw, "exp": powers, "isolation": 0.5**raw, "softmax": powers / powers.sum(axis=1)[:, None]}
    scores = links[output.link]
    if output.bounds:
        scores = scores.clip(*output.bounds)
        assert 0 < np.isin(scores, output.bounds).mean() < 1
    np.testing.assert_allclose(own := model.scores(model.encode(ROWS)), scores)
    if model.task == "classification":  # some of its own scores are the threshold, to the last bit
        agree(model, scores.argmax(axis=1) if model.threshold is None else own[:, 1] > model.threshold)
    if model.task == "anomaly":
        agree(model, np.where(own[:, 0] > model.threshold, -1, 1))
    credits = weald.shap_values(model, ROWS).reshape(len(ROWS), 2, -1)
    if model.output.link == "softmax" and raw.shape[1] == 2:
        raw = raw - raw[:, ::-1]  # each class's log odds
    np.testing.assert_allclose(credits.sum(axis=1) + expected_value(model), raw, atol=1e-12)
    assert model.feature_importances().sum() == pytest.approx(1) and model.tree().impurity.min() >= 0
    with pytest.raises(InputError, match="another sum of trees"):
        weald.to_sklearn(model)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])
def test_sql(model, dialect, request):
    server = request.getfixturevalue("postgres") if dialect == "postgresql" else None
    with sql_runner(model, dialect, server) as run:
        agree(model, run(ROWS))
    if model.task == "classification":
        driver = {"sqlite": sqlite3, "duckdb": duckdb, "postgresql": psycopg}[dialect]
        rows = ", ".join(str(row) for row in ROWS.with_row_index().rows()).replace("None", "NULL")
        with closing(driver.connect(server or ":memory:")) as connection:
            connection.execute("CREATE TEMPORARY TABLE data (id INTEGER, a FLOAT8, b FLOAT8)")
            connection.execute(f"INSERT INTO data VALUES {rows}")
            query = weald.to_sql(model, dialect=dialect, keep="id", probabilities=True)
            table = np.array(sorted(connection.execute(query).fetchall(), key=lambda row: row[-1]), float)
        agree(model, table[:, 0])
        np.testing.assert_allclose(table[:, 1:-1], model.predict_proba(ROWS), rtol=1e-14)


def test_python_and_onnx_and_probabilities(model):
    agree(model, python_runner(weald.to_python(model))(ROWS))
    proto, inputs = weald.to_onnx(model), weald.onnx_inputs(model, ROWS)
    runs = [one.run(None, inputs) for one in (InferenceSession(proto.SerializeToString()), ReferenceEvaluator(proto))]
    if model.task == "classification":
        exec(weald.to_python(model, probabilities=True), module := {})
        rows = ROWS.to_dicts()
        runs.append((list(map(module["predict"], rows)), [list(module["predict_proba"](r).values()) for r in rows]))
    for predictions, *probabilities in runs:
        agree(model, predictions)
        for found in probabilities:
            np.testing.assert_allclose(found, model.scores(model.encode(ROWS)).squeeze(), rtol=1e-14)


def test_commands(model, tmp_path, capsys):
    weald.save(model, file := tmp_path / "model.weald")
    ROWS.write_csv(table := tmp_path / "rows.csv")

    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    agree(model, pl.read_csv(run("predict", file, table).encode())["prediction"])
    run("export", file, "--to", "onnx", "--check", table, "-o", tmp_path / "model.onnx")
    story, shown = run("explain", file, table, "--row", 1), run("show", file, "--tree", 1)
    first = model.predict(ROWS)[0]
    assert (("Odd: " if first < 0 else "Not odd: ") if model.task == "anomaly" else f"Predicts {first:.6g}") in story
    assert ("log odds" in story) == (model.output.link == "softmax" and model.kind != "tree")
    assert "of class" not in story and ("class: " in shown) == (model.task == "classification" and model.kind == "tree")
    if model.kind == "tree" and model.task == "regression":
        assert f"value: [{first:.6g}]" in shown


def test_permutation_importance(model):
    matrix, donors = np.ascontiguousarray(model.encode(ROWS), np.float64), np.arange(len(ROWS))[::-1].copy()
    wanted = np.ones((len(ROWS), model.trees.n_values))
    rises = rises_by_predicting(model, matrix, donors, wanted)
    np.testing.assert_allclose(rises_in_error(model, matrix, donors, wanted, 1), rises, atol=1e-10)


def test_a_logarithm_is_explained_by_factors_and_a_bound_is_named():
    rows = pl.DataFrame({"rooms": [1.0, 1.0, 2.0, 2.0]})
    forest = weald.RandomForestRegressor(2, bootstrap=False).fit(rows, np.log([100, 100, 400, 400])).model_
    model = replace(forest, output=Output(2, link="exp", bounds=(0, 300)))
    assert weald.explain(model, rows[1:3]) == [
        "Predicts 100.\nFrom 200, its geometric mean in training, the prediction is multiplied by:\n  0.500  rooms = 1",
        "Predicts 300, the highest that it ever predicts; its estimate is 400.\n"
        "From 200, its geometric mean in training, the estimate is multiplied by:\n  2.000  rooms = 2",
    ]
