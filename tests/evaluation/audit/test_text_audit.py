"""Text in `weald baseline` and `weald fit`: used, kept as an id, or left out as a leak."""

import numpy as np
import polars as pl
import pytest
from texts import notes

import weald
from weald.cli import main
from weald.export.tree_wording import Rules
from weald.report.leaves import tree_lines


@pytest.fixture
def table():
    X, y = notes(300)
    return X.with_columns(order=pl.Series(f"ORD-{i:05}" for i in range(300)), late=np.where(y > 1, "yes", "no"))


def fit(table, folder, *options):
    table.write_csv(folder / "table.csv")
    model = ["-o", str(folder / "model.weald"), "--model", "tree", "--max-depth", "3"]
    return main(["fit", str(folder / "table.csv"), "--target", "late", *model, *options])


def texts_of(folder):
    schema = weald.load(folder / "model.weald").schema
    return [schema.names[j] for j in schema.texts]


def test_fit_reads_text_with_no_option_and_predicts_a_file_as_its_exports_do(table, tmp_path, capsys):
    assert not fit(table, tmp_path)
    said = capsys.readouterr().err
    assert "Read 'note' as text: a score of" in said and "Left out 'order'" in said
    padded = table.with_columns(" " + pl.col("note").str.replace(" ", "\xa0"), job=pl.col("job") + " II")
    padded.write_csv(tmp_path / "new.csv")
    for to in "sql", "python", "onnx":
        export = ["export", str(tmp_path / "model.weald"), "--to", to, "-o", str(tmp_path / f"model.{to}")]
        assert not main([*export, "--check", str(tmp_path / "new.csv")])
        assert "agrees with the model on 300 of 300" in capsys.readouterr().err


def test_options_choose_between_text_and_labels(table, tmp_path, capsys):
    assert not fit(table, tmp_path, "--categorical", "job,note", "--text", "order")
    assert texts_of(tmp_path) == ["order"]
    assert not fit(table, tmp_path, "--plain")
    assert texts_of(tmp_path) == []
    assert fit(table, tmp_path, "--text", "x")
    assert "--text names 'x', which holds numbers" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("leak", "evidence"),
    [
        (pl.when(pl.col("late") == "yes").then(pl.col("note") + " overdue").otherwise("note"), 'has "overdue" in 100%'),
        (pl.when((pl.col("late") == "no") | (pl.col("x") > 0.5)).then("note"), "rows, and the target is 'yes' in all"),
        (pl.format("{} {}", (pl.col("late") == "no").cast(pl.Int8), "note"), "in 100% of the rows"),
    ],
)
def test_a_text_that_gives_the_target_away_is_left_out_whole(table, tmp_path, capsys, leak, evidence):
    table = table.with_columns(note=leak)
    assert fit(table, tmp_path)
    said = " ".join(capsys.readouterr().err.split())
    assert "there may be a leak: 'note'" in said and evidence in said
    assert not fit(table, tmp_path, "--keep", "note")
    assert not weald.load(tmp_path / "model.weald").schema.columns[0].categories


def test_a_text_that_holds_the_number_to_predict_is_a_leak(table, tmp_path, capsys):
    price = (1000 + 200 * table["x"]).round().cast(pl.Int64)
    table = table.with_columns(late=price, note=pl.format("sold for {} {}", price, "note")).drop("x")
    assert fit(table, tmp_path)
    assert "has a first number that is the target rescaled" in " ".join(capsys.readouterr().err.split())


def test_a_baseline_learns_text_in_each_fold_and_shows_its_points(table):
    outcome = weald.baseline(table[["note", "late"]], "late", folds=2, n_jobs=1)
    assert outcome.metrics["models"]["forest"]["auc"] > 0.85
    assert list(outcome.metrics["importances"]) == ["note"]
    assert "note score: urgent\xa0+" in outcome.to_html() and "as text" in repr(outcome)


def test_points_of_noise_score_nothing_on_held_out_rows(table):
    noise = table.select("note", late=pl.col("late").shuffle(0))
    outcome = weald.baseline(noise, "late", text="note", folds=2, n_jobs=1)
    assert outcome.metrics["models"]["forest"]["auc"] < 0.6


def test_a_score_speaks_for_the_positive_class_and_training_counts_are_the_trees_own(table):
    rows = table.select("note", late=pl.col("late").replace("yes", "late"), half=pl.col("x") > 0)
    outcome = weald.baseline(rows, "late", positive="late", folds=2, n_jobs=1)
    page = " ".join(outcome.to_html().split())
    assert "note score: urgent +" in page and "speaks for <code>late</code>" in page
    rules = weald.RuleListClassifier(0.1, pos_label="late").fit(rows[["note"]], rows["late"])
    assert "note score: urgent +" in weald.export_text(rules)
    result = outcome.result
    words = Rules(result.models["tree"])
    ends = [branch.node for branch in words.branches() if words.is_end[branch.node]]
    counted = [line.leaf.rows for line in tree_lines(result, 5) if line.leaf]
    assert counted == words.table.n_node_samples[ends].tolist()


def test_rows_with_different_texts_are_not_called_repeats(table):
    rows = table.select(pl.format("{} {}", "note", "order").alias("note"), "late", half=pl.col("x") > 0)
    said = repr(weald.baseline(rows, "late", folds=2, n_jobs=1))
    assert "note read as text" in said and "repeat an earlier row" not in said
