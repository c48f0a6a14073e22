"""Compiled kernels check no index. So every line of them is also run as plain Python, which does."""

import ast
import os
import pickle
import subprocess
import sys
from pathlib import Path

import coverage
import numpy as np
import pytest

from weald import kernels

import kernel_scenarios

KERNELS = Path(kernels.__file__).parent
_PROGRAM = """
import pickle, sys
from kernel_scenarios import SCENARIOS
with open(sys.argv[1], "wb") as file:
    pickle.dump({name: run() for name, run in SCENARIOS.items()}, file)
"""


def lines_to_reach(path):
    """All of a file; but in jit/, which mostly emits LLVM, only the Python bodies of primitives and kernels."""
    module = ast.parse(path.read_text())
    parts = module.body
    if path.parent.name == "jit":
        marks = "primitive(", "inlined", "kernel", "entry"
        parts = [f for f in parts if any(ast.unparse(d).startswith(marks) for d in getattr(f, "decorator_list", []))]
    return {line for part in parts for line in range(part.lineno, part.end_lineno + 1)}


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_with_every_index_checked_every_line_runs_and_gives_what_the_compiled_code_does(tmp_path):
    program, results, lines = tmp_path / "run.py", tmp_path / "results", tmp_path / "lines"
    program.write_text(_PROGRAM)
    paths = os.pathsep.join([str(Path(kernel_scenarios.__file__).parent), os.environ.get("PYTHONPATH", "")])
    measuring = ["-m", "coverage", "run", f"--data-file={lines}", f"--include={KERNELS}/*"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-W", "ignore", *measuring, program, results], env=environment, check=True)

    for name, checked in pickle.loads(results.read_bytes()).items():
        for one, other in zip(kernel_scenarios.SCENARIOS[name](), checked, strict=True):
            np.testing.assert_array_equal(one, other, err_msg=name)

    measured = coverage.Coverage(data_file=str(lines), config_file=False)
    measured.clear_exclude()
    measured.load()
    missed = [
        f"{path.relative_to(KERNELS)}:{line}: {path.read_text().splitlines()[line - 1].strip()}"
        for path in sorted(KERNELS.rglob("*.py"))
        for line in sorted(lines_to_reach(path).intersection(measured.analysis2(str(path))[3]))
    ]
    assert not missed, "\n".join(["add to tests/helpers/kernel_scenarios.py what reaches:", *missed])
