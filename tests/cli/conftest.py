"""Running a command line beside a table and a model."""

import io
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from weald.cli import main

from support import HEART

TEXT = HEART.read_text()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "forest.weald"
    assert main(["fit", str(HEART), "--target", "Disease", "-o", str(path), "--trees", "10"]) == 0
    return path


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, forest):
    """Run a command line in a folder that holds heart.csv, forest.weald and the given CSV files."""
    monkeypatch.chdir(tmp_path)
    Path("heart.csv").write_text(TEXT)
    Path("forest.weald").write_bytes(forest.read_bytes())

    def run(line, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text, encoding="utf-8")
        capsys.readouterr()
        return Outcome(main(line.split()), *capsys.readouterr())

    return run
