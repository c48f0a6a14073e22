import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot as plt

from support import ROOT, public_data

RUNS = {
    "1_1_inf": "-data 1",
    "1_3_2": "-data 1 -sample 3 -depth 2",
    "2_1_inf": "-data 2",
    "2_20_10": "-data 2 -sample 20 -depth 10",
}


@pytest.mark.parametrize("is_handout", [False, True])
@pytest.mark.parametrize("name", RUNS)
def test_the_four_runs_match_byte_for_byte(example, capfdbinary, name, is_handout):
    shutil.copy(public_data(f"course/data_{name[0]}.csv"), ".")
    example("DecisionTree").main(RUNS[name].split() + ["-handout"] * is_handout)
    assert capfdbinary.readouterr().out == public_data(f"course/tree_{name}{'.handout' * is_handout}.txt").read_bytes()
    assert Path(f"Result_Decision_Tree_{name}.png").is_file()


def test_it_runs_anywhere_on_the_file_that_ships_with_it(tmp_path):
    command = [sys.executable, ROOT / "examples/DecisionTree.py", "-data", "3", "-depth", "1"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [line[1:4] for line in run.stdout.splitlines()] == [" > ", " < "]
    red, _, blue, _ = plt.imread(tmp_path / "Result_Decision_Tree_3_1_1.png").T
    assert (red - blue > 0.5).any() and (blue - red > 0.5).any()


def test_data_3_is_what_its_generator_prints(capsys):
    runpy.run_path(str(ROOT / "examples/make_data_3.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "examples/data_3.csv").read_text()


@pytest.mark.parametrize(("sample", "n_lines"), [(2, 4), (3, 2), (99, 2)])
def test_a_child_needs_more_than_s_points(example, capsys, sample, n_lines):
    rows = [f"0.{x},0.5,C{label}" for x, label in zip("12345", "11221", strict=True)]  # the impure child has three
    Path("data_7.csv").write_text("\n".join(["x,y,Class", "continuous,continuous,discrete", ",,class", *rows]))
    example("DecisionTree").main(["-data", "7", "-sample", str(sample)])
    assert len(capsys.readouterr().out.splitlines()) == n_lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-data 9", "no data_9.csv"), ("-data 8", "C1 or C2"), ("-data 3 -depth 0", "at least 1")],
)
def test_bad_input_gets_a_message_and_no_output(example, capsys, arguments, message):
    Path("data_8.csv").write_text("x,y,Class\n0.1,0.2,C1\n0.3,0.4,C3\n")
    with pytest.raises(SystemExit, match="2"):
        example("DecisionTree").main(arguments.split())
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out and not list(Path().glob("*.png"))
