"""Calls a function in another interpreter, so that a crash costs one call.

`multiprocessing` does not serve: forking is unsafe under MPI, spawning runs the user's script again unless
it has a `__main__` guard, and one crash breaks a whole pool. Workers are kept for later calls, and end
when their input closes, which it does however this process ends.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_idle: list[subprocess.Popen[bytes]] = []


def call_in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns or raises what the function does, and raises ChildProcessError if its process dies."""
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _start()
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((function, arguments), worker.stdin)
        worker.stdin.flush()
        result = pickle.load(worker.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        raise ChildProcessError(f"it crashed with status {_stop(worker)}") from None
    _idle.append(worker)
    if isinstance(result, Exception):
        raise result
    return result


def _start() -> subprocess.Popen[bytes]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "hemocal.circuits.workers"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _stop(worker: subprocess.Popen[bytes]) -> int:
    worker.kill()
    worker.communicate()
    return worker.returncode


@atexit.register
def stop_workers() -> None:
    while _idle:
        _stop(_idle.pop())


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the solver prints must not mix with the replies
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = function(*arguments)
            except Exception as error:
                result = error
            pickle.dump(result, replies)
            replies.flush()


# A forked child must not talk to its parent's workers.
os.register_at_fork(after_in_child=_idle.clear)

if __name__ == "__main__":
    _serve()
