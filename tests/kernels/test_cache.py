import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

import weald
from weald.kernels.jit.decorators import entry

_DRAWS = """
import numpy as np
from weald.kernels.grow.sampling import count_draws
from weald.training.bootstrap import Bootstrap
print(Bootstrap(np.arange(4, dtype=np.int32), None, 99).counts(0).tolist(), sum(count_draws.stats.cache_hits.values()))
"""


def doubled(number):
    return number + number


def run_anew(number):
    """As a new process would: the answer, and whether its code came from the disk."""
    compiled = entry(doubled)
    return compiled(number), bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # Numba reads its environment again when it compiles
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    yield tmp_path / "weald-kernels"
    monkeypatch.undo()
    numba.config.reload_config()


def test_each_signature_has_a_file_whose_name_does_not_depend_on_who_came_first(folder):
    assert [run_anew(2), run_anew(0.25), run_anew(2)] == [(4, False), (0.5, False), (4, True)]
    names = set(folder.iterdir())
    shutil.rmtree(folder)
    assert [run_anew(0.25), run_anew(2), run_anew(0.25)] == [(0.5, False), (4, False), (0.5, True)]
    assert set(folder.iterdir()) == names and len(names) == 2


@pytest.mark.parametrize(
    "damaged",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: bytes(len(stored)),
        lambda stored: stored[:999] + bytes([stored[999] ^ 1]) + stored[1000:],
    ],
    ids=["empty", "cut short", "zeros", "one bit"],
)
def test_a_damaged_file_is_a_miss_and_is_replaced(folder, damaged):
    run_anew(2)
    (path,) = folder.iterdir()
    path.write_bytes(damaged(path.read_bytes()))
    assert [run_anew(2), run_anew(2)] == [(4, False), (4, True)]


def test_sound_code_under_another_name_is_a_miss(folder):
    run_anew(2), run_anew(0.25)
    one, other = folder.iterdir()
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0]), one.write_bytes(contents[1])
    assert [run_anew(2), run_anew(0.25)] == [(4, False), (0.5, False)]


def test_a_full_disk_is_a_miss_and_leaves_nothing(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert [run_anew(2), run_anew(2)] == [(4, False), (4, False)]
    assert not list(folder.iterdir())


def test_a_folder_that_cannot_be_made_is_a_miss(folder):
    folder.touch()  # a file in a folder's place stops even root
    assert [run_anew(2), run_anew(2)] == [(4, False), (4, False)]


def test_only_old_files_of_other_builds_are_removed(folder):
    run_anew(2)
    (own,) = folder.iterdir()
    for path in own, folder / "old.kernel", folder / ".weald-0.tmp", folder / "notes.txt":
        path.touch()
        os.utime(path, (time.time() - 8 * 24 * 3600,) * 2)
    (folder / "recent.kernel").touch()
    run_anew(0.25)
    assert {path.name for path in folder.iterdir() if "doubled" not in path.name} == {"notes.txt", "recent.kernel"}
    assert run_anew(2) == (4, True)


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(
        Path(weald.__file__).parent, tmp_path / "weald", ignore=shutil.ignore_patterns("__pycache__")
    )


def draw(package, n_processes=1):
    home = str(package.with_name("home"))
    places = {"PYTHONPATH": str(package.parent), "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-c", _DRAWS]
    runs = [subprocess.Popen(command, env=os.environ | places, stdout=subprocess.PIPE) for _ in range(n_processes)]
    return [tuple(run.communicate()[0].decode().rsplit(maxsplit=1)) for run in runs]


def test_the_cache_of_racing_first_runs_is_used_until_a_source_changes_in_any_folder(package):
    below = package / "kernels/deep/down/source.py"
    below.parent.mkdir(parents=True)
    below.write_text("STEP = 1")
    (counts,) = {counts for counts, _ in draw(package, n_processes=2)}
    assert draw(package) == [(counts, "1")]
    below.write_text("STEP = 2")
    assert draw(package) == [(counts, "0")]


def test_a_package_that_is_read_only_is_cached_in_the_users_folder(package):
    (package / "kernels/__pycache__").touch()
    assert [draw(package)[0][1] for _ in range(2)] == ["0", "1"]
