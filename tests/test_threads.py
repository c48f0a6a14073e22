import subprocess
import sys
import threading

import pytest

from weald.threads import share_out


def test_each_item_is_taken_once_and_several_threads_work():
    taken, meeting = [], threading.Barrier(3, timeout=60)

    def take(item):
        taken.append(item)
        if item < 3:
            meeting.wait()

    share_out(take, range(500), 3)
    assert sorted(taken) == list(range(500))


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_any_thread_reaches_the_caller(in_caller):
    caller, meeting = threading.current_thread(), threading.Barrier(2, timeout=60)

    def fail(item):
        meeting.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise LookupError(item)

    with pytest.raises(LookupError):
        share_out(fail, range(2), 2)


def test_work_is_still_done_while_python_exits():
    code = "import atexit, weald.threads as t; atexit.register(t.share_out, print, range(3), 2)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["0", "1", "2"], "")
