import _thread
import subprocess
import sys
import threading
import time

import pytest

from weald.threads import in_order, share_out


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


def test_ctrl_c_stops_work_even_where_it_wakes_no_wait():
    stop, stopped = [0], []

    def work(_):
        time.sleep(0.05)
        _thread.interrupt_main()  # marks the signal and sends none, as Windows does
        deadline = time.monotonic() + 10
        while not stop[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        stopped.append(stop[0])

    with pytest.raises(KeyboardInterrupt):
        list(in_order(work, [0], 1, stop))
    assert stopped == [1]
