"""weald fit --model isolation, and the other commands on its model."""

import polars as pl
import pytest

from weald.cli import main

from support import HEART, beside_heart


def test_from_fit_to_export(tmp_path, capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        return "".join(capsys.readouterr())

    (table := tmp_path / "heart.csv").write_text(beside_heart(id=range(303)))
    said = run("fit", table, "--model", "isolation", "--max-fpr", "2%", "-o", model := tmp_path / "odd.weald")
    assert "Left out 'id', which numbers the rows;" in said and "flags 6 of these 303 rows" in said
    run("predict", model, table, "-o", tmp_path / "scored.csv")
    scored = pl.read_csv(tmp_path / "scored.csv").sort("anomaly_score", descending=True)
    assert scored["prediction"].to_list() == [-1] * 6 + [1] * 297
    assert "Odd: " in run("explain", model, table, "--row", scored["id"][0] + 1)
    assert "an isolation forest of 100 trees" in run("show", model)
    for to in "sql", "python", "onnx":
        assert "303 of 303" in run("export", model, "--to", to, "--check", table, "-o", tmp_path / f"odd_{to}")


@pytest.mark.parametrize(
    ("options", "advice"), [([], "--target"), (["--model", "isolation", "--target", "disease"], "--drop")]
)
def test_only_an_isolation_forest_has_no_target(options, advice, tmp_path, capsys):
    assert main(["fit", str(HEART), "-o", str(tmp_path / "model.weald"), *options]) == 2
    assert advice in capsys.readouterr().err
