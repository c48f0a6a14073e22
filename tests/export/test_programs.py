"""Every export is run for real, and must give the model's own prediction on every row."""

import ast
import datetime as dt
import math
import sqlite3
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import weald
from weald.errors import InputError
from weald.export.programs import dialects, onnx_graph, python
from weald.export.programs.program import Program
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.model.output import Output
from weald.model.trees import join

from postgres import postgres  # noqa: F401 - a fixture
from support import HEART, SAME_LABELS

TARGETS = ["python", "onnx", "onnx reference", "sqlite", "duckdb", "postgresql"]
TABLE = weald.read_table(HEART)
X_HEART, Y_HEART = TABLE.drop("disease"), TABLE["disease"]
AWKWARD = ["it's", 'say "no"', "a\nb", "'); DROP TABLE data; --", "back\\", "%s ? $1 {0} */", "Ünï ☃", "nan", "None"]


@pytest.fixture(scope="module", params=TARGETS)
def agrees(request):
    """Asserts that the export of a model predicts as the model does."""
    target = request.param
    server = request.getfixturevalue("postgres") if target == "postgresql" else None

    def exported(model, rows):
        if target == "python":
            return python_runner(weald.to_python(model))(rows)
        if target == "onnx":
            proto = weald.to_onnx(model)
            onnx.checker.check_model(proto, full_check=True)
            return onnx_runner(model, proto.SerializeToString())(rows)
        if target == "onnx reference":
            return ReferenceEvaluator(weald.to_onnx(model)).run(None, weald.onnx_inputs(model, rows))[0].tolist()
        with sql_runner(model, target, server) as run:
            return run(rows)

    def agrees(fitted, rows):
        model = getattr(fitted, "model_", fitted)
        assert exported(model, rows) == model.predict(rows).tolist()

    return agrees


def mixed_table(random, n_rows, labels):
    def with_missing(values):
        return pl.Series(values).scatter(np.flatnonzero(random.random(n_rows) < 0.1), None)

    return pl.DataFrame(
        {
            "wide": with_missing(random.normal(size=n_rows) * 10.0 ** random.integers(-40, 40)),
            "tenths": with_missing(random.choice([*np.arange(30) / 10, np.nan, np.inf, -np.inf], n_rows)),
            "single": random.random(n_rows).astype(np.float32),
            "flag": with_missing(random.random(n_rows) < 0.5),
            "few": with_missing(random.choice(labels, n_rows).tolist()),
            "many": with_missing([f"level {i}" for i in random.integers(0, 3 * len(labels), n_rows)]),
            "code": with_missing(random.integers(0, len(labels) // 2, n_rows)),
        }
    )


def at_thresholds(model, rows, random):
    """The rows with their floats moved onto the model's thresholds, or one step to either side."""
    nodes = model.trees.nodes
    for name in ("wide", "tenths", "single"):
        cuts = nodes["threshold"][nodes["feature"] == model.schema.names.index(name)].astype(
            rows[name].to_numpy().dtype
        )
        if len(cuts):
            near = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
            rows = rows.with_columns(pl.Series(name, random.choice(near, rows.height)))
    return rows


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**31),
    kind=st.sampled_from(["DecisionTree", "RandomForest", "ExtraTrees"]),
    labels=st.sampled_from([None, [0, 1], [False, True], AWKWARD[:3], [-1.0, 2.0, 7.0, 9.0]]),
    leaf=st.sampled_from([1, 3, 10]),
    threshold=st.sampled_from([None, 0.25, 1 / 3, 0.5]),
)
def test_no_verdict_differs(agrees, seed, kind, labels, leaf, threshold):
    random = np.random.default_rng(seed)
    X = mixed_table(random, 80, AWKWARD[:7])
    y = random.normal(size=80) if labels is None else random.permutation(np.resize(labels, 80))
    size = {} if kind == "DecisionTree" else {"n_estimators": 4}  # an even number, so that votes tie
    learner = getattr(weald, kind + ("Regressor" if labels is None else "Classifier"))
    model = learner(min_samples_leaf=leaf, random_state=seed, categorical_features=["code"], **size).fit(X, y).model_
    if labels is not None and len(labels) == 2:
        model = replace(model, positive=seed % 2, threshold=threshold)
    new = mixed_table(random, 80, AWKWARD)
    agrees(model, pl.concat([X, new, at_thresholds(model, new, random)]))


@pytest.mark.parametrize("learner", [weald.DecisionTreeRegressor(), weald.RandomForestRegressor(2, random_state=0)])
def test_models_too_large_to_be_written_for_reading(agrees, learner):
    random = np.random.default_rng(0)
    learner.fit(mixed_table(random, 900, AWKWARD[:7]), random.normal(size=900))
    assert Program(learner).is_large
    agrees(learner, mixed_table(random, 300, AWKWARD))


def test_ties_that_rest_on_rounding(agrees):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.integers(0, 4, (60, 4)))
    forest = weald.RandomForestClassifier(6, max_leaf_nodes=14, random_state=1).fit(X, random.integers(0, 3, 60))
    rows = pl.DataFrame(np.indices([4] * 4).reshape(4, -1).T)
    best = np.sort(forest.predict_proba(rows), axis=1)
    assert (best[:, -1] - best[:, -2] < 1e-12).any()
    agrees(forest, rows)


def test_a_tree_5000_deep(agrees):
    X = pl.DataFrame({"x": np.arange(5000.0)})
    tree = weald.DecisionTreeClassifier().fit(X, np.arange(5000) % 2)
    assert tree.get_depth() == 4999
    agrees(tree, pl.DataFrame({"x": [*X["x"][::37], 4999.0, None]}))


def test_more_trees_than_an_expression_is_deep(agrees):
    forest = weald.RandomForestRegressor(1100, max_depth=1, max_features=3, random_state=0).fit(X_HEART, Y_HEART)
    agrees(forest, X_HEART.head(20))


def test_more_classes_than_a_function_has_arguments(agrees):
    X = pl.DataFrame({"x": np.arange(450)})
    agrees(weald.RandomForestClassifier(2, random_state=0).fit(X, np.arange(450) // 3), X)


@pytest.mark.parametrize("learner", [weald.DecisionTreeClassifier(), weald.RandomForestClassifier(2)])
def test_a_model_with_no_split(agrees, learner):
    agrees(learner.fit(X_HEART, ["same"] * len(X_HEART)), X_HEART.head(3))


def test_extreme_thresholds(agrees):
    values = [-math.inf, -1.7e308, -1e300, -1e-300, 0.0, 1e-305, 2e-9, 3e-9, 48.85837, 48.8583701, 1e23, math.inf]
    tree = weald.DecisionTreeRegressor().fit(pl.DataFrame({"x": [*values, None]}), np.arange(13.0))
    cuts = tree.tree_.exact_threshold[~tree.tree_.is_leaf]
    agrees(tree, pl.DataFrame({"x": [*values, None, *cuts, *np.nextafter(cuts, np.inf)]}))


def test_dates_and_times(agrees):
    start = dt.datetime(1969, 12, 25, 23, 59, 59, 999_990)
    steps = [dt.timedelta(days=i // 8 * 4001, microseconds=i) for i in range(40)]
    moments = pl.Series("x", [start + step for step in steps] + [None])
    for values in (moments, moments.dt.replace_time_zone("Asia/Tokyo"), moments.dt.date(), moments.dt.time()):
        rows = values.to_frame()
        agrees(weald.DecisionTreeRegressor().fit(rows[::2], np.arange(21.0)), rows)
    rows = pl.DataFrame({"x": [*steps, None]})
    agrees(weald.DecisionTreeRegressor().fit(rows[::2], np.arange(21.0)), rows)


@pytest.mark.parametrize("n_others", [0, 20])
def test_labels_in_another_readers_spelling(agrees, n_others):
    for trained, spelled in SAME_LABELS:
        others = [] if isinstance(trained[0], bool) else [type(trained[0])(i + 50) for i in range(n_others)]
        X = pl.DataFrame({"x": [*trained, *others, None]})
        forest = weald.RandomForestRegressor(1, bootstrap=False, categorical_features=["x"])
        agrees(forest.fit(X, np.arange(X.height)), pl.DataFrame({"x": [*spelled, None]}))
        agrees(forest, pl.DataFrame({"x": ["new", "", "2E0", "1-2", "+", ".5", "02 ", "-0", " True"]}))


def test_labels_that_differ_only_in_spelling(agrees):
    X = pl.DataFrame({"x": ["007", "7", "a", "a ", " b", "b ", "true", "TRUE", None]})
    tree = weald.DecisionTreeRegressor().fit(X, np.arange(9.0))
    agrees(tree, pl.DataFrame({"x": [*X["x"], "07", "a  ", "b", "True", "A"]}))


@pytest.mark.parametrize("n_grades", [5, 30])
def test_grades(agrees, n_grades):
    grades = [f"grade {n_grades - i}" for i in range(n_grades)]
    X = pd.DataFrame({"x": pd.Categorical(grades[1:-1:2] * 3, grades, ordered=True)})
    for learner in weald.DecisionTreeRegressor(), weald.ExtraTreesRegressor(3, random_state=0):
        agrees(learner.fit(X, X["x"].cat.codes), pl.DataFrame({"x": [*grades, "new", None]}))


@pytest.mark.parametrize(
    ("dialect", "declared"),
    [
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("sqlite", "TEXT COLLATE RTRIM"),
        ("duckdb", "TEXT COLLATE NOCASE.NOACCENT"),
        ("postgresql", "CHAR(6)"),
        ("postgresql", "TEXT COLLATE pg_temp.blind"),
    ],
)
@pytest.mark.parametrize(
    "labels", [["a", "A", "e"], ["a", "a ", "\xe9"], ["a     ", "e     "], [*"aAe", *"0123456789BCDFG"]]
)
def test_sql_ignores_a_columns_collation(dialect, declared, labels, request):
    if dialect == "postgresql":
        connection = psycopg.connect(request.getfixturevalue("postgres"))
        connection.execute(
            "CREATE COLLATION pg_temp.blind (provider=icu, locale='und-u-ks-level1', deterministic=false)"
        )
    else:
        connection = {"sqlite": sqlite3, "duckdb": duckdb}[dialect].connect(":memory:")
    cells = ", ".join(f"('{label}')" for label in [*labels, "E", "\xe9", "e ", "b"])
    connection.execute(f"CREATE TEMPORARY TABLE data (x {declared})")
    connection.execute(f"INSERT INTO data VALUES {cells}")
    X = pl.DataFrame({"x": [*labels, None]})
    for learner in weald.DecisionTreeRegressor(), weald.RandomForestRegressor(2, bootstrap=False):
        learner.fit(X, np.arange(X.height))
        found, stored = zip(
            *connection.execute(weald.to_sql(learner, "data", dialect, keep="x")).fetchall(), strict=True
        )
        if declared == "CHAR(6)" and "a " in labels:  # it cannot hold both
            stored = [label.rstrip() for label in stored]
        assert list(found) == learner.predict(pl.DataFrame({"x": stored})).tolist()
    connection.close()


def test_sqlite_reads_every_iso_offset():
    clocks, zones = [" 10:07", "T10:07:09", " 10:07:09.123456"], ["", "Z", "+0900", "-0330", "+05:45", "+09", " -0800"]
    connection, seconds = sqlite3.connect(":memory:"), dialects.SQLite().as_seconds("?1", "datetime")
    for text in ["2024-02-13", *(f"2024-02-13{clock}{zone}" for clock in clocks for zone in zones)]:
        assert connection.execute(f"SELECT {seconds}", [text]).fetchone()[0] == pd.Timestamp(text).timestamp()


def test_names_stay_text(agrees):
    names = [*AWKWARD, "select", "prediction", "weald_score_1", "row", "t", "X"]
    random = np.random.default_rng(0)
    X = pl.DataFrame({name: random.choice(AWKWARD, 90) if i % 2 else random.random(90) for i, name in enumerate(names)})
    agrees(weald.RandomForestClassifier(3, random_state=0).fit(X, random.choice(AWKWARD, 90)), X)


def test_a_loaded_model_explains_and_exports_without_scikit_learn(tmp_path):
    forest = weald.RandomForestClassifier(3, random_state=0).fit(X_HEART, Y_HEART)
    weald.save(forest, tmp_path / "m.weald")
    script = f"""
import sys, weald
model, rows = weald.load(sys.argv[1]), weald.read_table({str(HEART)!r}).head(2)
texts = [weald.explain(model, rows), weald.to_sql(model), weald.to_python(model)]
print(repr([*texts, weald.to_onnx(model).SerializeToString(), "sklearn" in sys.modules]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.weald"], text=True)
    texts = [weald.explain(forest, X_HEART.head(2)), weald.to_sql(forest), weald.to_python(forest)]
    assert ast.literal_eval(printed) == [*texts, weald.to_onnx(forest).SerializeToString(), False]


@pytest.fixture(scope="module")
def small_tree():
    X = pl.DataFrame({"age": [30, 40, 60, 70, 60, 70], "pain": ["mild"] * 4 + ["sharp"] * 2})
    return weald.DecisionTreeClassifier().fit(X, ["well", "well", "ill", "ill", "well", "ill"])


def test_a_small_tree_reads_well(small_tree):
    assert weald.to_sql(small_tree, dialect="duckdb").startswith("SELECT\n  CASE\n    WHEN \"age\" <= 50 THEN 'well'\n")
    source = weald.to_python(small_tree)
    assert '    if row["age"] <= 50.0:\n        return "well"\n' in source
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(ast.parse(source)))


def test_python_takes_rows_as_pandas_and_csv_give_them():
    forest = weald.RandomForestClassifier(5, random_state=0, categorical_features=["vessels"]).fit(X_HEART, Y_HEART)
    module = {}
    exec(weald.to_python(forest), module)
    tables = pd.read_csv(HEART), pd.read_csv(HEART).convert_dtypes(), pd.read_csv(HEART, dtype=str, na_filter=False)
    for table in tables:
        shares = [list(module["predict_proba"](row).values()) for _, row in table.iterrows()]
        assert shares == forest.predict_proba(X_HEART).tolist()
    with pytest.raises(KeyError, match="age"):
        module["predict"]({})


def test_sqlite_takes_a_table_imported_as_text_and_misses_no_column():
    forest = weald.RandomForestClassifier(5, random_state=0).fit(X_HEART, Y_HEART)
    connection = sqlite3.connect(":memory:")
    pd.read_csv(HEART, dtype=str, na_filter=False).to_sql("data", connection)
    assert [row[0] for row in connection.execute(weald.to_sql(forest))] == forest.predict(X_HEART).tolist()
    connection.execute("ALTER TABLE data DROP COLUMN thal")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(weald.to_sql(forest))


def test_sqlite_reads_every_literal_back_exactly():
    random = np.random.default_rng(0)
    numbers = [*(random.normal(size=5000) * 10.0 ** random.integers(-320, 300, 5000)), *np.arange(20_000) / 2000]
    connection, literal = sqlite3.connect(":memory:"), dialects.SQLite().double
    assert [connection.execute(f"SELECT {literal(float(x))}").fetchone()[0] for x in numbers] == numbers


@pytest.mark.parametrize("n_trees", [1, 5])
def test_probabilities_and_kept_columns(n_trees):
    forest = weald.RandomForestClassifier(n_trees, min_samples_leaf=7, random_state=0).fit(X_HEART, Y_HEART)
    connection, expected = duckdb.connect(), forest.predict_proba(X_HEART)
    connection.register("heart", TABLE)
    connection.execute('CREATE SCHEMA "a b"; CREATE TABLE "a b"."c.d" AS FROM heart')
    found = connection.sql(weald.to_sql(forest, ("a b", "c.d"), "duckdb", keep="age", probabilities=True)).pl()
    assert found.columns == ["prediction", "p_0", "p_1", "age"]
    assert found["age"].equals(TABLE["age"])
    assert (found.select("p_0", "p_1").to_numpy() == expected).all()
    session = onnxruntime.InferenceSession(weald.to_onnx(forest).SerializeToString())
    assert (session.run(None, weald.onnx_inputs(forest, X_HEART))[1] == expected).all()


def test_postgresql_backslashes_do_not_depend_on_settings(postgres):  # noqa: F811
    with psycopg.connect(postgres) as connection:
        connection.execute("SET standard_conforming_strings = off")
        assert connection.execute("SELECT " + dialects.PostgreSQL().text("a\\'b\\")).fetchone() == ("a\\'b\\",)


def test_onnx_inputs(small_tree):
    X = np.random.default_rng(0).random((50, 3))
    forest = weald.RandomForestRegressor(3).fit(X, X[:, 0])
    session = onnxruntime.InferenceSession(weald.to_onnx(forest).SerializeToString())
    assert [(i.name, i.type, i.shape) for i in session.get_inputs()] == [("X", "tensor(double)", ["rows", 3])]
    assert (session.run(None, {"X": X})[0] == forest.predict(X)).all()
    assert session.run(None, {"X": X[:0]})[0].shape == (0,)
    session = onnxruntime.InferenceSession(weald.to_onnx(small_tree).SerializeToString())
    rows = {"age": [60.0, 60.0, 60.0, math.nan], "pain": ["mild", "sharp", "new", ""]}
    found = session.run(None, {name: np.array(values)[:, None] for name, values in rows.items()})[0]
    assert found.tolist() == small_tree.predict(pl.DataFrame(rows)).tolist()


def test_refusals(small_tree, monkeypatch):
    def tree_on(**columns):
        return weald.DecisionTreeClassifier().fit(pl.DataFrame(columns), [0, 1])

    several = weald.DecisionTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]])
    for export, reason in [
        (lambda: weald.to_sql(small_tree, dialect="oracle"), "choose one of sqlite"),
        (lambda: weald.to_sql(tree_on(a=[0, 1], A=[0, 0])), "cannot tell the column 'A' from 'a'"),
        (lambda: weald.to_sql(tree_on(**{"a\0": [0, 1]})), "a character that SQL cannot hold"),
        (lambda: weald.to_sql(small_tree, keep=[f"k{i}" for i in range(2000)]), "columns at once"),
        (lambda: weald.to_onnx(several), "2 targets at once"),
    ]:
        with pytest.raises(InputError, match=reason):
            export()
    monkeypatch.setattr(dialects.SQLite, "most_tests", 1)
    monkeypatch.setattr(python, "MOST_SPLITS", 1)
    monkeypatch.setattr(onnx_graph, "MOST_BYTES", 1)
    for export in (weald.to_sql, weald.to_python, weald.to_onnx):
        with pytest.raises(InputError, match="fewer trees"):
            export(small_tree)


def test_exports_grow_with_the_model_and_not_with_its_levels_or_classes():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"code": [f"c{i}" for i in random.integers(0, 2000, 4000)], "x": random.random(4000)})
    levels = weald.DecisionTreeRegressor().fit(X, random.normal(size=4000)).model_
    classes = weald.RandomForestClassifier(2, random_state=0).fit(X[:, 1:], np.arange(4000) // 4).model_
    for model in (levels, classes):
        assert weald.to_onnx(model).ByteSize() < 60 * len(model.trees.nodes) + 20 * len(model.trees.subsets) + 100_000
        assert onnx_runner(model, weald.to_onnx(model).SerializeToString())(X[:50]) == model.predict(X[:50]).tolist()
    tracemalloc.start()
    weald.to_python(classes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(classes.trees.nodes)


def test_a_column_with_both_sets_and_cuts(agrees):
    random = np.random.default_rng(0)
    X = pl.DataFrame({"code": [None, *(f"c{i}" for i in random.integers(0, 30, 99))]})
    ways = [weald.DecisionTreeRegressor(random_state=0).fit(X, random.normal(size=100)).model_ for _ in range(2)]
    nodes, routing = ways[1].trees.nodes.copy(), ways[1].trees.routing.copy()
    nodes["threshold"][0], routing[0] = 14.5, 1
    trees = join([ways[0].trees, replace(ways[1].trees, nodes=nodes, routing=routing)])
    agrees(
        replace(ways[0], trees=trees, kind="forest", output=Output(len(trees))),
        pl.concat([X, pl.DataFrame({"code": ["new"]})]),
    )
