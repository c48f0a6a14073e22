import errno
import json
import os
import shlex
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from sklearn import metrics as reference

import weald
from weald.cli import main
from weald.errors import InputError
from weald.evaluation.baseline.options import Options
from weald.report.folder import output_names
from weald.report.terminal import HEIGHT

from support import HEART, public_data

FILES = output_names(Options())


def run_command(folder, *arguments):
    assert main(["baseline", *map(str, arguments), "-o", str(folder)]) == 0
    return json.loads((folder / "metrics.json").read_text()), pl.read_csv(folder / "predictions.csv")


def test_the_demo(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["baseline", "--demo"]) == 0
    assert {path.name for path in (tmp_path / "weald-baseline").iterdir()} == set(FILES)
    screen = capsys.readouterr().out
    assert max(map(cell_len, screen.splitlines())) <= 80 and len(screen.splitlines()) <= HEIGHT
    for expected in "1 is positive", "undefined", "thal is normal", os.path.join("weald-baseline", "report.html"):
        assert expected in screen


@pytest.mark.parametrize(
    "options",
    [
        "--max-fpr 10% --positive 0",
        "--plain --impute median",
        "--target vessels --positive >0",
        "--target chest_pain",
        "--target max_heart_rate --categorical vessels",
    ],
)
def test_models_predictions_and_metrics_agree(tmp_path, options):
    metrics, predictions = run_command(tmp_path, HEART, "--test-size", "0.3", *options.split())
    rows = weald.read_table(HEART, categorical="vessels" * ("categorical" in options))[predictions["line"] - 2]
    for name in list(metrics["models"])[1:]:
        model, figures = weald.load(tmp_path / f"{name}.weald"), metrics["models"][name]
        truth, said = predictions["actual"], predictions[name]
        assert model.predict(rows).tolist() == said.to_list()
        assert (model.target, model.threshold) == (metrics["target"], figures["threshold"])
        if metrics["task"] == "regression":
            assert figures["r2"] == pytest.approx(reference.r2_score(truth, said))
            continue
        assert figures["accuracy"] == pytest.approx(reference.accuracy_score(truth, said))
        if (positive := metrics["positive"]) is not None:
            assert str(model.classes[model.positive]) == positive
            alerts = [column.cast(pl.String) == positive for column in (truth, said)]
            assert figures["false_positives"] == (~alerts[0] & alerts[1]).sum()
            assert figures["f1"] == pytest.approx(reference.f1_score(*alerts))
            scores = alerts[1] if name == "rules" else predictions[f"{name}_p_{positive}"]
            assert figures["auc"] == pytest.approx(reference.roc_auc_score(alerts[0], scores))


def test_the_recorded_command_gives_the_same_files(tmp_path):
    options = "--positive", ">0", "--drop", "age,sex", "--categorical", "vessels", "--seed", "7", "--folds", "2"
    metrics, _ = run_command(tmp_path / "first", "--demo", *options)
    run_command(tmp_path / "second", *shlex.split(metrics["command"])[2:], "--jobs", "1")
    for name in FILES:
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_a_frame_gives_what_its_file_gives():
    from_file = weald.baseline(HEART, test_size=0.3)
    from_frame = weald.baseline(pd.read_csv(HEART).astype({"thal": "category"}), test_size="30%")
    assert from_frame.metrics["models"] == from_file.metrics["models"]
    assert "disease (the last column)" in repr(from_frame)
    assert from_frame._repr_html_().startswith("<iframe") and "<script" not in from_frame._repr_html_()


def test_leaves_account_for_every_held_out_row():
    run = weald.baseline(HEART, test_size=0.5)
    tallies = [line.split()[-2].split("/") for line in str(run).splitlines() if line.endswith(" right") and "─" in line]
    right, rows = np.array(tallies, int).sum(axis=0)
    assert (right, rows) == ((run.predictions["tree"] == run.predictions["actual"]).sum(), run.predictions.height)


def test_an_input_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "predictions.csv").write_bytes(HEART.read_bytes())
    assert main(["baseline", str(tmp_path / "predictions.csv"), "-o", str(tmp_path)]) == 2
    assert main(["baseline", "--demo", "-o", str(tmp_path / "predictions.csv" / "out")]) == 2
    assert main(["baseline"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 3
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [HEART.read_bytes()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def runs():
    return [weald.baseline(HEART, plain=True, seed=seed, jobs=1) for seed in (1, 2)]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("earlier", [False, True])
def test_only_an_earlier_runs_files_are_replaced(tmp_path, runs, name, earlier):
    if earlier:
        for run in runs:
            run.save(tmp_path)
            assert json.loads((tmp_path / "metrics.json").read_text()) == run.metrics
    (tmp_path / name).write_text("my own")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        runs[0].save(tmp_path)
    assert main(["baseline", "--demo", "-o", str(tmp_path)]) == 2
    assert contents(tmp_path) == before
    runs[0].save(tmp_path, force=True)
    assert (tmp_path / name).read_bytes() != b"my own"


def test_an_edited_metrics_file_is_kept(tmp_path, runs):
    runs[0].save(tmp_path)
    (tmp_path / "metrics.json").write_text(json.dumps(runs[0].metrics | {"note": "mine"}))
    with pytest.raises(InputError, match=r"metrics\.json.*force=True"):
        runs[0].save(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_open_elsewhere_leaves_the_earlier_results(tmp_path, monkeypatch, runs, name):
    def as_on_windows(source, destination, replace=os.replace):
        if tmp_path / name in (source, destination):
            raise PermissionError(errno.EACCES, "in use", str(source), None, str(destination))
        replace(source, destination)

    runs[0].save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(PermissionError, match=name):
        runs[1].save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("keyword", "advice"), [("max_fp", "'max_fpr'"), ("output", "save"), ("zzz", "folds")])
def test_an_unknown_keyword_is_answered_with_the_right_one(keyword, advice):
    with pytest.raises(InputError, match=advice):
        weald.baseline(HEART, **{keyword: 1})


def test_text_stays_text_in_a_terminal_and_a_spreadsheet(tmp_path):
    labels = {0: "=1+1", 1: "[red]x\x1b[2J"}
    table = pl.read_csv(HEART).with_columns(pl.col("disease").replace_strict(labels)).rename({"thal": "[b]\x07"})
    run = weald.baseline(table, plain=True)
    run.save(tmp_path)
    assert "[red]x\\x1b[2J" in str(run) and "[b]\\x07" in str(run)
    assert all(line.isprintable() for line in str(run).splitlines())
    assert set(pl.read_csv(tmp_path / "predictions.csv")["actual"]) == {"'=1+1", labels[1]}


CELLS = [
    st.integers(0, 1),
    st.integers(-5, 40),
    st.sampled_from([0.5, 1e-9, 3e12, float("inf"), float("nan"), 2.0]),
    st.floats(-1e6, 1e6),
    st.sampled_from(["a", "b", "ç"]),
    st.booleans(),
    st.integers(0, 9).map(lambda days: date(2020, 1, 1) + timedelta(days)),
]
OPTIONS = [{}, {"max_fpr": 0.1}, {"base_rate": 0.1}, {"plain": True, "impute": "median"}, {"also": "perceptron"}]
SPLITS = [{"folds": 2}, {"test_size": 0.3, "by": "c1"}, {"time": "c0", "by": "c0"}, {"group": "c0", "folds": 2}]


@settings(max_examples=40)
@given(st.data(), st.integers(10, 40), st.sampled_from(OPTIONS), st.sampled_from(SPLITS))
def test_any_small_table_gets_a_report_or_a_refusal(data, n_rows, options, split):
    kinds = data.draw(st.lists(st.sampled_from(CELLS), min_size=3, max_size=4))
    columns = [
        data.draw(st.lists(st.one_of(kind, kind, st.none()), min_size=n_rows, max_size=n_rows)) for kind in kinds
    ]
    try:
        run = weald.baseline(pl.DataFrame({f"c{i}": cells for i, cells in enumerate(columns)}), **options, **split)
    except InputError:
        return
    assert "nan" not in (str(run) + run.to_html().split("</style>")[1]).replace("e-nan", "")
    assert json.loads(json.dumps(run.metrics, allow_nan=False))["split"]["held_out_rows"] == run.predictions.height


def test_clamp_fits_a_screen_and_its_tree_counts_every_row():
    run = weald.baseline(public_data("malware/ClaMP_Raw-5184.csv"))
    screen = str(run).splitlines()
    assert len(screen) < 45 and not any("else" in line for line in screen)
    assert (
        sum(int(line.split()[-2].split("/")[1]) for line in screen if line.endswith(" right")) == run.predictions.height
    )


def test_an_earlier_runs_rules_do_not_outlive_it_and_ones_own_do(tmp_path, runs):
    weald.baseline(HEART, plain=True, max_fpr=0.1).save(tmp_path)
    runs[0].save(tmp_path)
    assert set(contents(tmp_path)) == set(FILES)
    (tmp_path / "rules.weald").write_text("my own")
    runs[1].save(tmp_path)
    assert contents(tmp_path)["rules.weald"] == b"my own"


def test_a_leaking_count_does_not_tie_a_whole_class_to_one_side():
    rng = np.random.default_rng(0)
    is_open = rng.random(3000) > 0.05
    table = pl.DataFrame({"sold": rng.integers(1, 500, 3000) * is_open, "x": rng.normal(size=3000), "y": is_open})
    metrics = weald.baseline(table).metrics
    assert [column["column"] for column in metrics["left_out"]] == ["sold"]
    assert metrics["models"]["tree"]["per_class"]["False"]["rows"] == pytest.approx(np.sum(~is_open) / 5, abs=1)


def test_a_target_too_large_to_square_is_refused():
    with pytest.raises(InputError, match="rescale"):
        weald.baseline(pl.DataFrame({"x": [1, 2] * 10, "y": np.arange(20) * 1e200}))


def test_many_classes_get_one_score_a_row(tmp_path):
    y = np.arange(600) % 60
    table = pl.DataFrame({"x": y + np.random.default_rng(0).normal(size=600), "y": [f"c{label}" for label in y]})
    run = weald.baseline(table, test_size=0.3)
    run.save(tmp_path)
    assert run.predictions.columns[-3:] == ["forest", "tree_p", "forest_p"]
    assert run.refined is None and "Left out The refined forest" in str(run)
    assert np.array_equal(run.predictions["forest_p"], run.forest.predict_proba(table[run.predictions["row"]]).max(1))
    assert json.loads((tmp_path / "metrics.json").read_text()) == run.metrics


@pytest.mark.parametrize("grades", [["S", "M", "L", "XL"], [30, 4, 20, 1]])
@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
def test_an_ordered_category_keeps_its_order(grades, library):
    pandas = pytest.importorskip("pandas")
    sizes = pandas.Categorical(grades[:3] * 40 + grades[:1] * 80, grades, ordered=True)
    frame = pandas.DataFrame({"size": sizes, "y": 1 * (sizes == grades[2])})
    new = pandas.DataFrame({"size": pandas.Categorical(grades[3:] * 5, grades, ordered=True), "y": 1})
    given = [frame, new]
    if library == "pyarrow":
        given = [pytest.importorskip("pyarrow").table(part) for part in given]
    run = weald.baseline(given[0], "y", test=given[1], keep="size")
    assert run.tree.schema == weald.DecisionTreeClassifier().fit(frame[["size"]], frame["y"]).model_.schema
    assert run.predictions["tree"].to_list() == run.tree.predict(new[["size"]]).tolist() == [1] * 5
    assert "never saw" not in str(run)


def test_a_forest_that_alerts_is_not_said_never_to():
    run = weald.baseline(HEART, "disease", max_fpr="5%", test_size="30%")
    assert (run.forest.predict(weald.read_table(HEART)) == 1).any()
    assert not run.result.never_alerts("forest")
