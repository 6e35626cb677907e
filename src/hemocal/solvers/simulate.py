"""Takes one stored run as far as this job can."""

import math

from hemocal.errors import HemocalError
from hemocal.solvers.launch import Clock, Command
from hemocal.solvers.run import Run


def simulate(run: Run, command: Command | None = None, clock: Clock | None = None) -> None:
    if not run.request_file.exists():
        raise HemocalError(f"It has no {run.request_file.name}, so it is not a rendered run.")
    if run.verdict:
        return
    with run.claim() as lock:
        if lock is not None and not run.verdict:
            from hemocal.solvers.attempt import Attempt  # loads NumPy, which a finished run does not need

            Attempt(run, command or Command(), clock or Clock(math.inf), lock).work()
