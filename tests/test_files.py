import itertools
import os
import signal
import subprocess
import sys

import pytest

from weald.errors import InputError
from weald.files import atomic_write, check_output, write_atomically, write_together


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    write_atomically(path, "old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and symbolic links")
def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_an_output_needs_a_place_of_its_own(tmp_path):
    (tmp_path / "in").touch()
    link = tmp_path / "link"
    (link.hardlink_to if sys.platform == "win32" else link.symlink_to)(tmp_path / "in")  # the other needs privileges
    for output, message in ("link", "overwrite the input"), (".", "is a folder"), ("no/out", "no folder"):
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / output, [tmp_path / "in"])


@pytest.mark.parametrize("step", range(5))
def test_files_that_are_written_together_are_all_old_after_a_failure(tmp_path, monkeypatch, step):
    def interrupted(source, destination, replace=os.replace, steps=itertools.count()):  # noqa: B008
        if next(steps) == step:
            raise KeyboardInterrupt
        replace(source, destination)

    write_together({tmp_path / name: b"old" for name in "ac"})
    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_together({tmp_path / name: b"new" for name in "abc"})
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "old", "c": "old"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("write", ["write_atomically('out', b'new')", "write_together({'b': b'', 'out': b'new'})"])
@pytest.mark.parametrize("fault", ["terminated", "no room"])
def test_a_stopped_or_starved_process_leaves_no_draft(tmp_path, write, fault):
    setup = {
        "terminated": "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)",
        "no room": "resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))",
    }
    (tmp_path / "out").write_text("old")
    script = f"import os, resource, signal; from weald.files import *; {setup[fault]}; {write}"
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.returncode == -signal.SIGTERM if fault == "terminated" else ended.stderr.endswith(": 'out'\n")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_new_files_are_made_in_their_own_folder_and_so_get_its_permissions(tmp_path, monkeypatch):
    moved, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda source, final: (moved.append(source.parent), replace(source, final)))
    write_atomically(tmp_path / "a", b"")
    write_together({tmp_path / "b": b""})
    (tmp_path / "plain").touch()
    assert moved == [tmp_path] * 2 and len({file.stat().st_mode for file in tmp_path.iterdir()}) == 1
