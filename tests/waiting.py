"""Watching the runs of a study that uses `faulty_solver`."""

import time
from collections import Counter

from faulty_solver import solved_steps
from studies import stored_runs


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def wait_for_step(study, step):
    wait_until(lambda: any(step in solved_steps(run.folder) for run in stored_runs(study)))


def repeated_steps(run):
    return sum(count - 1 for count in Counter(solved_steps(run.folder)).values())
