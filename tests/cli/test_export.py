"""explain and export, as a user runs them."""

from pathlib import Path

import polars as pl
import pytest

import weald
from weald.cli import export, main

from postgres import postgres  # noqa: F401 - a fixture
from support import HEART

TABLE = weald.read_table(HEART)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line beside tree.weald, forest.weald and heart.csv, whose last row has a new label."""
    monkeypatch.chdir(tmp_path)
    Path("heart.csv").write_text(HEART.read_text() + "63,male,typical ang,145,233,1,normal,150,0,2.3,flat,,odd,0\n")
    models = {"tree": weald.DecisionTreeClassifier(max_depth=3), "forest": weald.RandomForestClassifier(4)}
    for name, learner in models.items():
        weald.save(learner.set_params(random_state=0).fit(TABLE.drop("disease"), TABLE["disease"]), f"{name}.weald")

    def run(line, *more):
        return main([*line.split(), *more]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_explain(run, name):
    story = weald.explain(weald.load(f"{name}.weald"), TABLE[2])[0]
    assert run(f"explain {name}.weald heart.csv --row 3")[:2] == (0, f"Row 3 (line 4 of heart.csv)\n{story}\n")


def test_explain_names_a_new_label(run):
    assert "thal = odd (no known label, so taken as missing)" in run("explain tree.weald heart.csv --row 304")[1]


def test_export_prints_what_the_library_writes(run):
    model = weald.load("tree.weald")
    assert run("export tree.weald --to python")[:2] == (0, weald.to_python(model))
    query = weald.to_sql(model, ("s", "t"), "duckdb", keep=["id"], probabilities=True)
    assert run("export tree.weald --to sql --dialect duckdb --schema s --table t --keep id --probabilities")[1] == query
    assert run("export tree.weald --to dot")[1].startswith("digraph")


@pytest.mark.parametrize("target", ["python", "onnx", "sql", "sql --dialect duckdb", "sql --dialect postgresql"])
def test_check(run, target, request):
    server = ["--server", request.getfixturevalue("postgres")] if "postgresql" in target else []
    status, out, err = run(f"export forest.weald --check heart.csv -o out --to {target}", *server)
    assert (status, out) == (0, "")
    assert "agrees with the model on 304 of 304 rows" in err
    assert Path("out").stat().st_size > 1000


@pytest.mark.parametrize("target", ["python", "onnx", "sql", "sql --dialect duckdb"])
def test_check_on_dates_booleans_and_numbers_as_labels(run, target):
    lines = [f"2020-01-{i % 28 + 1:02},{['true', 'false'][i % 2]},{i % 7 or '?'},{i * i % 11}\n" for i in range(60)]
    Path("kinds.csv").write_text("day,flag,code,y\n" + "".join(lines))
    table = weald.read_table("kinds.csv")
    forest = weald.RandomForestRegressor(3, random_state=0, categorical_features=["code"])
    weald.save(forest.fit(table.drop("y"), table["y"]), "kinds.weald")
    assert "on 60 of 60 rows" in run(f"export kinds.weald --check kinds.csv -o out --to {target}")[2]


def test_a_failed_check_writes_nothing(run, monkeypatch):
    monkeypatch.setattr(export, "to_python", lambda *_, **__: "def predict(row): return 0")
    status, _, err = run("export tree.weald --to python --check heart.csv -o out.py")
    assert status == 1
    assert "line 3: the model predicts 1, and the export 0" in err
    assert not Path("out.py").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain tree.weald heart.csv --row 0", "rows count from 1"),
        ("explain tree.weald heart.csv --row 305", "has only 304 rows"),
        ("export forest.weald --to dot", "draws one tree"),
        ("export tree.weald --to python --table t", "--table goes with --to sql"),
        ("export tree.weald --to sql --dialect postgresql --check heart.csv", "name one with --server"),
        ("export tree.weald --to sql --check heart.csv -o heart.csv", "would overwrite the input"),
    ],
)
def test_bad_input(run, line, message):
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("target", ["python", "onnx", "sql", "sql --dialect duckdb", "sql --dialect postgresql"])
@pytest.mark.parametrize(
    ("plain", "written"),
    [
        (["12", "5006.00", "7000.50"], ["12", '"5,006.00"', '"7,000.50"']),
        (["0.1", "0.4"], ["10%", "40%"]),
        (["2024-01-25", "2024-02-13"], ["25/01/2024", "13/02/2024"]),
        (["mild", "sharp"], ["MILD", "SHARP"]),
        (["1", "", "2"], ["1", "-999", "2"]),
    ],
)
def test_a_check_is_of_the_files_own_cells(run, target, plain, written, request):
    server = ["--server", request.getfixturevalue("postgres")] if "postgresql" in target else []
    for name, cells in ("plain.csv", plain), ("written.csv", written):
        Path(name).write_text("x,y\n" + "".join(f"{cell},{y}\n" for y, cell in enumerate(cells)) * 3)
    table = weald.read_table("plain.csv")
    weald.save(weald.DecisionTreeClassifier().fit(table.drop("y"), table["y"]), "m.weald")
    status, _, err = run(f"export m.weald --check written.csv --missing -999 -o out --to {target}", *server)
    assert status == 1 and "Column 'x', line " in err and not Path("out").exists()
    assert run(f"export m.weald --check plain.csv -o out --to {target}", *server)[0] == 0


def test_a_check_needs_the_names_that_the_export_does(run):
    TABLE.rename({"thal": "Thal"}).write_csv("new.csv")
    assert run("export tree.weald --to sql --check new.csv")[0] == 0
    status, out, err = run("export tree.weald --to python --check new.csv")
    assert (status, out) == (1, "") and "needs the column 'thal'" in err


def test_an_onnx_graph_matches_no_other_spelling(run):
    Path("new.csv").write_text("x\ntrue\nfalse\n")
    weald.save(weald.DecisionTreeClassifier().fit(pl.DataFrame({"x": ["TRUE", "FALSE"]}), [0, 1]), "m.weald")
    assert run("export m.weald --to python --check new.csv")[0] == 0
    status, _, err = run("export m.weald --to onnx --check new.csv -o out")
    assert status == 1 and "Column 'x'" in err
