"""A command replaces only its own, unchanged output, unless it is forced."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from weald import receipts

PREDICT = "predict forest.weald heart.csv -o"
COMMANDS = {
    "out.csv": PREDICT,
    "out.csv.gz": PREDICT,
    "out.weald": "fit heart.csv --target disease --model tree --plain -o",
    "out.sql": "export tree.weald --to sql -o",
    "out.py": "export tree.weald --to python -o",
    "out.onnx": "export tree.weald --to onnx -o",
    "out.dot": "export tree.weald --to dot -o",
    "out.png": "show tree.weald --plot",
    "out.svg": "show tree.weald --plot",
    "out.pdf": "show tree.weald --plot",
}


def assert_refused(run, line, name):
    before = Path(name).read_bytes()
    outcome = run(f"{line} {name}")
    assert outcome.status == 2 and "--force" in outcome.err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(("name", "line"), COMMANDS.items())
def test_only_unchanged_output_is_replaced_unasked(run, name, line):
    run("fit heart.csv --target disease --model tree --max-depth 1 --plain -o tree.weald")
    Path(name).write_text("my thesis")
    assert_refused(run, line, name)
    assert run(f"{line} {name} --force").status == 0
    assert run(f"{line} {name}").status == 0
    with open(name, "ab") as stream:
        stream.write(b"\n# checked by me\n")
    assert_refused(run, line, name)


@pytest.mark.parametrize(
    "content",
    [b"id\n1\n2\n", b"a,b\n1\n1,2,3\n", "město,n\nPlzeň,1\n".encode("cp1250"), b"id,prediction,p_0,p_1\n7,1,0.2,0.8\n"],
)
def test_predictions_never_replace_a_users_table(run, content):
    Path("mine.csv").write_bytes(content)
    assert_refused(run, PREDICT, "mine.csv")


def test_predictions_never_replace_a_database(run):
    with closing(sqlite3.connect("mine.db")) as database:
        database.execute("create table patients (id)")
    assert_refused(run, PREDICT, "mine.db")


def test_output_of_another_kind_is_kept(run):
    assert run("export forest.weald --to sql -o out").status == 0
    assert_refused(run, "export forest.weald --to python -o", "out")
    assert_refused(run, PREDICT, "out")


def test_an_empty_file_is_replaced_and_an_input_never(run):
    Path("empty.csv").touch()
    assert run(f"{PREDICT} empty.csv").status == 0
    assert "would overwrite the input" in run(f"{PREDICT} heart.csv --force").err


def test_without_extended_attributes_the_receipt_is_in_the_users_folder(run, monkeypatch, tmp_path):
    monkeypatch.setattr(receipts, "_attach", lambda *_: False)
    monkeypatch.setattr(receipts.platformdirs, "user_state_path", lambda *_, **__: tmp_path / "state")
    assert run(f"{PREDICT} out.csv").status == 0
    assert run(f"{PREDICT} out.csv --threshold 0.9").status == 0
    assert len(os.listdir("state/receipts")) == 1
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"male", b"MALE", 1))
    assert_refused(run, PREDICT, "out.csv")
