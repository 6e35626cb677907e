"""Takes one stored run as far as this job can: `python -m hemocal.solvers.simulate RUN_FOLDER`.

The exit status is 0 when the run is done, has failed by its own fault, is held by another process, or was
checkpointed for a later job. Otherwise the run stays pending, and the message says what to mend.
"""

import argparse
import math
import sys
from collections.abc import Sequence

from hemocal.errors import HemocalError
from hemocal.solvers.launch import Clock, Command
from hemocal.solvers.request import SVMULTIPHYSICS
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


def work_on(run: Run, command: Command, minutes: float) -> str:
    """`simulate` as a whole job, which heeds signals. Says how the run stands."""
    clock = Clock(minutes)
    clock.listen()
    try:
        simulate(run, command, clock)
    except (HemocalError, OSError) as error:
        raise HemocalError(f"The run in {run.folder} is still pending. {error}") from None
    outcome = run.outcome
    reason = f": {outcome.reason}" if outcome.reason else "."
    return f"Run {run.folder.name[:12]} is {run.state} after {outcome.cycles:.3g} cycles{reason}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m hemocal.solvers.simulate", description=__doc__)
    parser.add_argument("run", type=Run, help="the run's folder")
    parser.add_argument(
        "--ranks", type=int, default=1, help="unless the run's checkpoint needs another count"
    )
    parser.add_argument("--launcher", default="", help="such as 'srun --mpi=pmix -n {ranks}'")
    parser.add_argument("--prefix", default="", help="such as 'apptainer exec solver.sif'")
    parser.add_argument("--executable", default=SVMULTIPHYSICS, help="the stand-in's runs need none")
    parser.add_argument("--minutes", type=float, default=math.inf, help="the time that the job has left")
    given = parser.parse_args(arguments)
    try:
        print(
            work_on(
                given.run, Command(given.ranks, given.launcher, given.prefix, given.executable), given.minutes
            )
        )
    except HemocalError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
