"""weald show, as a user runs it."""

from pathlib import Path

import weald


def test_show_prints_and_draws(run):
    run("fit heart.csv --target disease -o m --model tree --max-depth 2")
    assert weald.export_text(weald.load("m")) in run("show m").out
    assert "chest_pain" in run("show forest.weald").out
    assert run("show m --plot tree.png").status == 0
    assert Path("tree.png").read_bytes().startswith(b"\x89PNG")
