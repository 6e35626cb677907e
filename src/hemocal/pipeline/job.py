"""The `simulate` rule's command: one run of a round, for as long as the job's allocation lasts.

The exit status is 0 when the run is done, has failed by its own fault, is held by another process, or was
checkpointed for a later job. Otherwise the run stays pending, and the message says what to mend.
"""

import argparse
import math
import os
import subprocess
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.files import read_json
from hemocal.pipeline.console import log, logged
from hemocal.solvers.launch import Clock, Command
from hemocal.solvers.run import Run
from hemocal.solvers.simulate import simulate


def minutes_left() -> float:
    if (job := os.environ.get("SLURM_JOB_ID")) is None:
        return math.inf
    left = subprocess.run(
        ["squeue", "-h", "-j", job, "-o", "%L"], capture_output=True, text=True
    ).stdout.strip()
    if ":" not in left:  # unlimited; or squeue did not answer, and SIGTERM will have to do
        return math.inf
    days, _, clock = left.rpartition("-")
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return int(days or 0) * 24 * 60 + seconds / 60


def work_on(run: Run, command: Command) -> None:
    clock = Clock(minutes_left())
    clock.listen()
    try:
        simulate(run, command, clock)
    except (HemocalError, OSError) as error:
        raise HemocalError(f"The run in {run.folder} is still pending. {error}") from None
    outcome = run.outcome
    reason = f": {outcome.reason}" if outcome.reason else "."
    log.info("Run %s is %s after %.3g cycles%s", run.folder.name[:12], run.state, outcome.cycles, reason)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("round", type=Path)
    parser.add_argument("job", type=int)
    parser.add_argument("log", type=Path)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--launcher", default="")
    parser.add_argument("--prefix", default="")
    parser.add_argument("--executable", default=Command.executable)
    given = parser.parse_args()
    with logged(given.log):
        if given.ranks > 1 and not given.launcher:
            raise HemocalError(f"{given.ranks} ranks need a launcher: --set-resources simulate:mpi=mpiexec.")
        launcher = f"{given.launcher} -n {{ranks}}" if given.launcher else ""
        command = Command(given.ranks, launcher, given.prefix, given.executable)
        # The round is shorter than foreseen if another job has taken a run since.
        for job in read_json(given.round)[given.job : given.job + 1]:
            work_on(Run(job["folder"]), command)


if __name__ == "__main__":
    main()
