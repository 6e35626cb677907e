"""Starting the solver once, and watching it until it ends."""

import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.solvers.request import STANDIN, SVMULTIPHYSICS
from hemocal.solvers.run import STOP_FILE, Run

LAUNCH_XML = "launch.xml"
_GRACE_SECONDS = 30


@dataclass(frozen=True)
class Command:
    """How to start the solver. No part of it ever reaches a shell."""

    ranks: int = 1
    launcher: str = ""
    """Such as "srun --mpi=pmix -n {ranks}". Without one, the solver runs directly, on one rank."""
    prefix: str = ""
    """Such as "apptainer exec solver.sif"."""
    executable: str = SVMULTIPHYSICS

    def words(self, solver: str, ranks: int) -> list[str]:
        try:
            launcher = shlex.split(self.launcher.replace("{ranks}", str(ranks)))
            program = [*shlex.split(self.prefix), self.executable]
        except ValueError as error:
            raise HemocalError(f"Cannot split the launcher or the prefix into words: {error}.") from None
        if solver == STANDIN and Path(self.executable).name == SVMULTIPHYSICS:
            program = [sys.executable, "-m", "hemocal.solvers.standin"]
        if not launcher and ranks > 1:
            raise HemocalError(f"Its checkpoint needs {ranks} ranks. Set a launcher that can start them.")
        for role, part in ("launcher", launcher), ("solver", program):
            if part:
                if (found := shutil.which(part[0])) is None:
                    raise HemocalError(
                        f"Cannot find the {role} '{part[0]}'. Put it on PATH or give its path."
                    )
                part[0] = str(Path(found).absolute())
        return [*launcher, *program, LAUNCH_XML]


class Clock:
    """Says when to checkpoint and leave: near the job's time limit, or once it has been told to stop."""

    def __init__(self, minutes: float) -> None:
        self._deadline = time.monotonic() + 60 * minutes
        self._reserve = min(0.1 * 60 * minutes, 180)
        self._longest_step = 0.0
        self.interrupted = False

    def listen(self) -> None:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: setattr(self, "interrupted", True))

    def note_step(self, seconds: float) -> None:
        self._longest_step = max(self._longest_step, seconds)

    @property
    def is_up(self) -> bool:
        return self.interrupted or time.monotonic() + self._reserve + 2 * self._longest_step > self._deadline


def supervise(words: list[str], run: Run, lock: int, clock: Clock, watch: Callable[[], None]) -> int:
    """Runs the solver, calling `watch` as it goes, and returns its exit status.

    The solver inherits the lock, so the run stays held for as long as anything can write to it.
    """
    stop_file, started = run.folder / STOP_FILE, time.monotonic()
    stop_file.unlink(missing_ok=True)
    with run.log_file.open("a") as log:
        print(f"$ {shlex.join(words)}", file=log, flush=True)
        process = subprocess.Popen(
            words, cwd=run.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[lock]
        )
    try:
        while True:
            try:
                return process.wait(timeout=min(0.1 + (time.monotonic() - started) / 100, 2))
            except subprocess.TimeoutExpired:
                if clock.is_up:
                    stop_file.touch()
                watch()
    finally:
        if process.poll() is None:
            _end(process)
        stop_file.unlink(missing_ok=True)


def _end(process: subprocess.Popen[bytes]) -> None:
    """A launcher passes SIGTERM on to its ranks; SIGKILL would leave them running."""
    process.terminate()
    try:
        process.wait(timeout=_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
