"""What all commands share: errors, help, safe output and clean endings."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from weald.cli import COMMANDS

from support import HEART

TEXT = HEART.read_text()
WEALD = [sys.executable, "-m", "weald"]


def test_text_from_a_file_cannot_drive_the_terminal(run):
    text = TEXT.replace("thal", "\x1b[2Jthal").replace("asymptomatic", "\x1b[31m", 1)
    outcomes = [
        run("fit odd.csv --target disease -o m --model tree", odd=text),
        run("show m"),
        run("predict m heart.csv"),
    ]
    assert "\\x1b[2Jthal" in outcomes[1].out
    assert not any("\x1b" in outcome.out + outcome.err for outcome in outcomes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit heart.csv --target desease -o m", "did you mean 'disease'"),
        ("fit absent.csv --target disease -o m", "absent.csv: No such file"),
        ("fit heart.csv --target disease -o heart.csv", "overwrite the input"),
        ("fit heart.csv --target disease -o m --lookahead 2", "use --model tree"),
        ("fit heart.csv --target disease -o m --ccp-alpha much", "--ccp-alpha is a number"),
        ("fit heart.csv --target disease -o m --criterion poisson", "'gini', 'entropy'"),
        ("predict forest.weald heart.csv -o ./heart.csv", "overwrite the input"),
        ("predict forest.weald heart.csv -o m.xlsx", "written as CSV"),
        ("predict heart.csv forest.weald", "heart.csv is not a weald model"),
        ("predict forest.weald typo.csv", "no column 'cholesterol'; if 'colesterol' is"),
        ("evaluate forest.weald odd.csv", "odd.csv, line 2, column 'disease': 'maybe' is not one of"),
        ("evaluate forest.weald heart.csv --target age", "one of the model's inputs"),
        ("show forest.weald --tree 11", "has only 10"),
        ("show forest.weald --plot m.gif", ".png, .svg or .pdf"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, line, message):
    outcome = run(line, typo=TEXT.replace("cholesterol", "colesterol"), odd=TEXT.replace(",0\n", ",maybe\n", 1))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]
    assert sorted(os.listdir()) == ["forest.weald", "heart.csv", "odd.csv", "typo.csv"]
    assert Path("heart.csv").read_text() == TEXT


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(run, command):
    examples = run(f"{command} --help").out.partition("Examples:")[2].partition("Options:")[0]
    assert f"  weald {command} " in examples and " '" not in examples  # cmd.exe knows only double quotes
    assert command in run("--help").out


def test_predict_and_show_never_import_scikit_learn(forest):
    lines = [["predict", str(forest), str(HEART)], ["show", str(forest), "--tree", "1"]]
    code = f"import sys, weald.cli as c; exit(any(map(c.main, {lines})) or 'sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev/stdin")
@pytest.mark.parametrize("ending", ["broken pipe", "Ctrl-C"])
def test_a_piped_run_that_is_cut_off_ends_quietly(forest, ending):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*WEALD, "predict", forest, "/dev/stdin"], text=True, **pipes) as process:
        process.stdin.write(TEXT + TEXT.split("\n", 1)[1] * 30)
        process.stdin.close()
        assert process.stdout.readline().startswith("age,")
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 130 if ending == "Ctrl-C" else 1)


def test_redirected_output_is_utf8_whatever_the_locale(run):
    run("fit greek.csv --target disease --model tree --plain -o m", greek=TEXT.replace("thal", "\u03b8"))
    shown, western = run("show m").out, os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "\u03b8" in shown
    assert subprocess.run([*WEALD, "show", "m"], env=western, capture_output=True).stdout == shown.encode()


def test_output_that_nobody_reads_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([*WEALD, "--version"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_wildcards_that_no_shell_expanded_stand_for_their_files(run):
    def fitted(files):
        return run(f"fit {files} --target disease --model tree --plain -o m", part2=TEXT, part1=TEXT).err

    assert re.findall(r"Read (\S+):", fitted("part*.csv")) == ["part1.csv", "part2.csv"]
    Path("part[1].csv").write_text(TEXT)
    assert re.findall(r"Read (\S+):", fitted("part[1].csv")) == ["part[1].csv"]
    assert "none*.csv: " in fitted("none*.csv")


def test_compiling_is_announced_only_by_the_first_run(run, tmp_path):
    assert run("fit heart.csv --target disease --trees 2 -o model").status == 0
    command = [*WEALD, "predict", "model", "heart.csv"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    for n_notices in 1, 0:
        said = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr
        assert said.count("Compiling for this machine") == n_notices


def test_compiling_several_functions_is_announced_once():
    code = (
        "import numba; from weald.cli.terminal import announce_compilation as a; a(); "
        "numba.njit(lambda: 1)(); numba.njit(lambda: 2)()"
    )
    said = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stderr
    assert said.count("Compiling for this machine") == 1


@pytest.mark.parametrize("command", ["fit heart.csv --target disease --trees 2", "export forest.weald --to sql"])
def test_a_model_or_an_export_never_takes_a_tables_name(run, command):
    for name in "other.csv", "new.XLSX", "new.csv.gz":
        outcome = run(f"{command} -o {name}", other=TEXT)
        assert outcome.status == 2 and "a table" in outcome.err
    assert Path("other.csv").read_text() == TEXT
    assert not list(Path().glob("new*"))


@pytest.mark.parametrize("to", ["sql", "python", "onnx", "dot"])
def test_an_earlier_model_or_export_is_replaced_whatever_its_name(run, to):
    for _ in range(2):
        assert run("fit heart.csv --target disease --model tree -o model").status == 0
        assert run(f"export model --to {to} -o out.txt").status == 0
