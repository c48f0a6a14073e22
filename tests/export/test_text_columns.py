"""Columns derived from text give the model's own numbers in SQL, Python and ONNX, and are put into words."""

import json
import re
import sqlite3
import zipfile
from dataclasses import replace

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import notes

import weald
from weald.data.conventions import ReadConventions
from weald.data.schema import Column, Derived
from weald.data.text import FirstNumber, HasTerm, TextLength, TextScore, folded_texts, measure_all
from weald.export.programs.dialects import dialect_named
from weald.export.programs.onnx_graph import Graph
from weald.export.programs.python_source import Definitions
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.export.recipes import emitter_of
from weald.export.recipes.emitter import SourceCode
from weald.model.file import ModelFileError

from postgres import postgres  # noqa: F401 - a fixture

SOURCE = Column("note", "text", is_feature=False, missing_texts=("un'known",))
WORDS = ["a", "ab", "é", "É", "straße", "привет", "東京", "😀", "1", "k", "i"]
PIECES = ["a b", " a", "b ", " ", "'", "\\", "%_", "*]", "[a", "東", "京都", "--", '"', ".", "$$", "?", "😀a", "k"]
RECIPES = [
    TextScore({word: 3**i for i, word in enumerate(WORDS)}, {p: -(2**i) for i, p in enumerate(PIECES)}),
    TextScore({}, {}),
    *(HasTerm(word) for word in ("ab", "é", "東京")),
    *(HasTerm(piece, is_word=False) for piece in (" a", "'", "京都")),
    TextLength(),
    FirstNumber(),
]
PARTS = [
    *WORDS,
    *PIECES,
    *"AB\t\n\r\xa0\u3000\ufeff\u212aİ\u2019。\uff0c°\x01\x7f",
    "NA",
    "0",
    "9",
    "12",
    "007",
    "e4",
    "-",
    "٣",
]
EDGES = [None, "", " NA ", "na", "un'known", "3e4x", "1.37kg", "Rs1366850", "0.0509", "1.", "1.-5", "1. 5", "a.5"]
EDGES += ["9" * 12 + ".9999", "9" * 13, *("東" * size for size in (1, 2, 3, 513, 514, 999, 1000, 1001, 1100, 5000))]


def _emitters():
    return [emitter_of(Column("derived", derived=Derived(0, recipe)), SOURCE) for recipe in RECIPES]


def _in_sql(dialect, connection):
    language = dialect_named(dialect)
    cell = language.cell("note")
    columns = ", ".join(emitter.sql(language, SourceCode(cell, cell), False) for emitter in _emitters())
    connection.execute("CREATE TEMPORARY TABLE notes (place INTEGER, note TEXT)")
    marks = "%s, %s" if dialect == "postgresql" else "?, ?"

    def run(cells):
        connection.execute("DELETE FROM notes")
        rows = ", ".join([f"({marks})"] * len(cells))
        connection.execute(f"INSERT INTO notes VALUES {rows}", [value for row in enumerate(cells) for value in row])
        return connection.execute(f"SELECT {columns} FROM notes AS t ORDER BY place").fetchall()

    return run


def _in_python():
    definitions = Definitions()
    values = [emitter.python(definitions, SourceCode("cell", "cell"), False) for emitter in _emitters()]
    module = {}
    exec("\n".join([*definitions.sources(), f"def measure(cell): return [{', '.join(values)}]"]), module)
    return lambda cells: list(map(module["measure"], cells))


def _in_onnx():
    graph = Graph("weald/")
    cell = graph.input("note", object, ["rows", 1])
    values = [emitter.onnx(graph, SourceCode(cell, cell)) for emitter in _emitters()]
    graph.output("values", graph.add("Concat", *values, axis=1), np.float64, ["rows", len(values)])
    session = onnxruntime.InferenceSession(graph.finish().SerializeToString())
    return lambda cells: session.run(None, {"note": np.array([[cell or ""] for cell in cells], object)})[0]


@pytest.mark.parametrize("target", ["python", "onnx", "sqlite", "duckdb", "postgresql"])
def test_every_measure_is_the_same_in_every_language(target, request):
    if target == "postgresql":
        run = _in_sql(target, connection := psycopg.connect(request.getfixturevalue("postgres")))
        request.addfinalizer(connection.close)
    elif target in ("sqlite", "duckdb"):
        run = _in_sql(target, connection := {"sqlite": sqlite3, "duckdb": duckdb}[target].connect(":memory:"))
        request.addfinalizer(connection.close)
    else:
        run = _in_python() if target == "python" else _in_onnx()

    def check(cells):
        expected = measure_all(RECIPES, folded_texts(cells, SOURCE)[:-1])
        np.testing.assert_array_equal(np.array(run(cells), float), expected)

    check(EDGES)
    texts = st.lists(st.sampled_from(PARTS), max_size=8).map("".join)
    settings(max_examples=6)(given(st.lists(texts, min_size=50, max_size=50))(check))()


def test_measures_of_known_texts():
    recipes = [TextScore({"pay": 5, "pal": 70}, {"y-p": 300}), HasTerm("pay"), TextLength(), FirstNumber()]
    measures = measure_all(recipes, folded_texts([" PAY-pal pay 1.3759kg", "paypal", "NA"], SOURCE))
    expected = [[375, 1, 20, 1.375], [0, 0, 6, np.nan], [0, 0, 0, np.nan], [0, 0, 0, np.nan]]
    np.testing.assert_array_equal(measures, expected)


@pytest.fixture(scope="module", params=["forest", "rules", "three classes"])
def model(request):
    X, y = notes(400)
    if request.param == "rules":
        return weald.RuleListClassifier(0.05).fit(X, y > 1).model_
    if request.param == "forest":
        return weald.RandomForestRegressor(4, max_depth=6, text_features="auto", random_state=0).fit(X, y).model_
    labels = np.array(["low", "it's so-so", "high"])[np.digitize(y, [0, 2])]
    return weald.DecisionTreeClassifier(max_depth=5, text_features="auto", random_state=0).fit(X, labels).model_


def _new_rows():
    X, _ = notes(60, seed=1)
    odd = pl.DataFrame({"note": [None, "NA", " URGENT "], "job": ["Senior Juggler", None, " SENIOR nurse."]})
    return pl.concat([X, odd], how="diagonal")


@pytest.mark.parametrize("target", ["python", "onnx", "sqlite", "duckdb", "postgresql"])
def test_exports_change_no_verdict(model, target, request):
    X = _new_rows()
    expected = model.predict(X).tolist()
    assert len(set(expected)) > 1
    if target == "python":
        assert python_runner(weald.to_python(model))(X) == expected
    elif target == "onnx":
        assert onnx_runner(model, weald.to_onnx(model).SerializeToString())(X) == expected
    else:
        with sql_runner(model, target, request.getfixturevalue("postgres") if target == "postgresql" else None) as run:
            assert run(X) == expected


def test_sqlite_stops_at_a_text_that_it_would_cut(model):
    with sql_runner(model, "sqlite") as run, pytest.raises(weald.InputError, match="NUL character"):
        run(_new_rows().with_columns(note=pl.lit("fine\0 urgent")))


def test_a_saved_model_gives_the_same_answers_and_a_row_alone_does_too(model, tmp_path):
    model = replace(model, conventions=ReadConventions(missing=("note=urgent",)))
    weald.save(model, tmp_path / "model.weald")
    loaded = weald.load(tmp_path / "model.weald")
    X = _new_rows()
    assert loaded.schema == model.schema
    assert [loaded.predict(X[[row]])[0] for row in range(X.height)] == model.predict(X.to_pandas()).tolist()


@pytest.mark.parametrize(
    "damage", [{"words": {"a b": 1}}, {"words": {"a": 1.5}}, {"pieces": {"\n": 1}}, {"pieces": []}, {"source": 2}]
)
def test_a_damaged_score_is_refused(damage, tmp_path):
    X, y = notes(200)
    weald.save(weald.DecisionTreeRegressor(max_depth=2, text_features=["note"]).fit(X, y), tmp_path / "model.weald")
    with zipfile.ZipFile(tmp_path / "model.weald") as whole, zipfile.ZipFile(tmp_path / "bad.weald", "w") as bad:
        description = json.loads(whole.read("model.json"))
        next(column for column in description["columns"] if "score" in column)["score"] |= damage
        for name in whole.namelist():
            bad.writestr(name, json.dumps(description) if name == "model.json" else whole.read(name))
    with pytest.raises(ModelFileError, match="damaged"):
        weald.load(tmp_path / "bad.weald")


def test_trees_and_explanations_say_what_a_score_is_made_of():
    X, y = notes(400)
    tree = weald.DecisionTreeRegressor(max_depth=3, text_features="auto", random_state=0).fit(X, y)
    text = weald.export_text(tree)
    assert re.search(r'- (\w+) lacks ("\w+")\n.*- \1 has \2\n', text, re.DOTALL) and "missing" not in text
    assert "\nnote score: urgent +" in text
    forest = weald.RandomForestRegressor(5, text_features="auto", random_state=0).fit(X, y)
    row = X[:1].with_columns(note=pl.lit("Urgent"))
    score = forest.model_.encode(row)[0, X.width]
    assert f'note = "Urgent", note score = {score:.0f} (urgent +' in weald.explain(forest, row)[0]
    assert weald.explain(tree, row)[0].count(f"note score = {score:.0f} (urgent +") == 1
    assert forest.feature_importances_.shape == (X.width,) and forest.feature_importances_.argmax() == 0
    assert weald.shap_values(forest, X[:5]).shape == (5, X.width)
