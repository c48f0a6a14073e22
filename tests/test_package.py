import os
import re
import subprocess
import sys
import zipfile
from collections import Counter

import weald

from support import ROOT


def test_every_public_name_exists_and_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for name in weald.__all__:
        assert getattr(weald, name) is not None
        assert f"`{name}" in reference


def test_the_wheel_alone_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"weald/py.typed", "weald/__init__.pyi", "weald/demo/CREDIT.md"} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-m", "weald", "baseline", "--demo"]
    compiled = os.environ.get("NUMBA_CACHE_DIR") or str(ROOT / "src/weald/kernels/__pycache__")  # of the same sources
    environment = {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": compiled}
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert str(tmp_path / "site/weald/demo/heart.csv") in run.stderr  # so it was this copy that ran
    assert (tmp_path / "weald-baseline/report.html").exists()


def test_no_class_name_stands_twice():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"(?m)^ *class (\w+)[(:]", source))
    assert [name for name, count in names.items() if count > 1] == []
