"""Run the manual's examples, and write what each prints below it.

    python docs/examples.py [PAGE...]            rewrites the output blocks; by default, of every page
    python docs/examples.py --check [PAGE...]    only runs the examples

An example is a `python` block, or the `weald` lines of an `sh` block. A page's examples run in order, in an empty
folder with a copy of heart.csv. A command must succeed, unless its line ends with the comment `# refused`.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

DOCS = Path(__file__).resolve().parent
HEART = DOCS.parent / "src/weald/demo/heart.csv"
EXAMPLE = re.compile(r"^(```(python|sh)\n(.*?)^```\n)(?:\n```text output\n.*?^```\n)?", re.M | re.S)
END_OF_EXAMPLE = "\x1e"
MOST_LINES = 40  # of one example's output
MOST_ROWS = 4  # of a table that a command writes


def commands_in(block: str) -> list[str]:
    return [line for line in block.replace("\\\n", "").splitlines() if line.startswith("weald ")]


def has_examples(page: Path) -> bool:
    examples = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return any(language == "python" or commands_in(block) for _, language, block in examples)


def run_here(page: Path) -> None:
    """Run a page's examples in this process, and mark the end of each one's output."""
    from weald.cli import BAD_INPUT, main

    names = {"__name__": "__main__"}
    for _, language, block in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(block, names)
        for line in commands_in(block) if language == "sh" else []:
            if " '" in line:
                sys.exit(f"cmd.exe knows only double quotes: {line}")
            with redirect_stderr(sys.stdout):
                status = main(shlex.split(line, comments=True)[1:])
            if status != (BAD_INPUT if line.endswith("# refused") else 0):
                sys.exit(f"exit status {status}: {line}")
        print(END_OF_EXAMPLE, end="")


def outputs_of(page: Path) -> list[str]:
    """Run a page's examples in a process of their own, and return what each printed."""
    environment = os.environ | {"MPLBACKEND": "agg", "COLUMNS": "100", "PYTHONUTF8": "1"}
    command = [sys.executable, "-u", str(DOCS / "examples.py"), "--here", str(page.resolve())]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HEART, folder)
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if run.returncode:
        raise RuntimeError(f"an example of {page.name} failed:\n{run.stdout[-2000:]}\n{run.stderr}")
    return run.stdout.split(END_OF_EXAMPLE)


def refresh(page: Path) -> None:
    from weald.cli.terminal import COMPILING  # whether it is printed depends on the cache, not on the example

    outputs = iter(outputs_of(page))

    def with_output(example: re.Match[str]) -> str:
        lines = [line.rstrip() for line in next(outputs).strip("\n").splitlines() if line != COMPILING]
        if len(lines) > MOST_LINES:
            is_table = "weald predict" in example[3]
            lines = [*lines[: MOST_ROWS if is_table else MOST_LINES], "..."]
        return example[1] + ("\n```text output\n" + "\n".join(lines) + "\n```\n" if lines else "")

    page.write_text(EXAMPLE.sub(with_output, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, default=sorted(DOCS.glob("*.md")))
    parser.add_argument("--check", dest="action", action="store_const", const=outputs_of, default=refresh)
    parser.add_argument("--here", dest="action", action="store_const", const=run_here, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for page in filter(has_examples, arguments.pages):
        arguments.action(page)
