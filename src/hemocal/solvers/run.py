"""A run's folder in the store, and what state it is in. Cheap to import."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Literal

from hemocal.errors import HemocalError
from hemocal.files import check_format, read_json, write_json
from hemocal.solvers.request import FORMAT_VERSION, RunRequest
from hemocal.solvers.restart import read_stamp

STOP_FILE = "STOP_SIM"
State = Literal["pending", "running", "done", "failed"]


@dataclass(frozen=True)
class Outcome:
    reason: str | None = None
    """Why the run failed."""
    cycles: float = 0
    core_hours: float = 0
    """Over all attempts."""
    distance: float | None = None
    """Estimated distance of the last cycle from the periodic state, in mmHg."""
    snapshots: dict[str, float] = field(default_factory=dict)
    """The last cycle's VTU files, relative to the run's folder, each with its time in the cycle."""


@dataclass(frozen=True)
class Options:
    """The `Simulation` settings that a job needs, in a form that loads without pydantic."""

    case_folder: str
    """Relative to the run's folder."""
    tolerance: float
    max_cycles: int
    mass_balance: float
    residual: float
    keep_all_cycles: bool


@dataclass
class Progress:
    """What one attempt hands on to the next."""

    target_cycles: int = 2
    launched_at: int = 0
    """The step from which the latest launch began."""
    step: int = 0
    """The step of the latest checkpoint."""
    cycles: float = 0
    crashes: int = 0
    """Since the latest checkpoint."""
    core_hours: float = 0


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.request_file = self.folder / "request.json"
        self.options_file = self.folder / "options.json"
        self.waveforms_file = self.folder / "waveforms.h5"
        self.checkpoint_folder = self.folder / "checkpoints"
        self.log_file = self.folder / "solver.log"
        self._progress_file = self.folder / "progress.json"
        self._done_file = self.folder / "done.json"
        self._failed_file = self.folder / "failed.json"
        self._lock_file = self.folder / "lock"

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def request(self) -> RunRequest:
        content = read_json(self.request_file)
        check_format(self.request_file, content["format_version"], FORMAT_VERSION)
        return RunRequest.from_dict(content)

    @property
    def options(self) -> Options:
        return Options(**read_json(self.options_file))

    @property
    def case_folder(self) -> Path:
        return self.folder / self.options.case_folder

    @property
    def state(self) -> State:
        # The lock is probed first: a run that ends between the two looks must not seem pending.
        held = not self._done_file.exists() and self._is_held()
        return self.verdict or ("running" if held else "pending")

    @property
    def verdict(self) -> Literal["done", "failed"] | None:
        return "done" if self._done_file.exists() else "failed" if self._failed_file.exists() else None

    @property
    def outcome(self) -> Outcome:
        """For an unfinished run, how far it has come."""
        if verdict := self.verdict:
            return Outcome(**read_json(self._done_file if verdict == "done" else self._failed_file))
        progress = self.progress
        return Outcome(cycles=progress.cycles, core_hours=progress.core_hours)

    @property
    def progress(self) -> Progress:
        return Progress(**read_json(self._progress_file)) if self._progress_file.exists() else Progress()

    @property
    def ranks(self) -> int | None:
        """The number of MPI ranks that the run's checkpoint needs."""
        files = [*self.checkpoint_folder.glob("[0-9]*.bin"), *self.folder.glob("*-procs/stFile_[0-9]*.bin")]
        return next((stamp.ranks for stamp in map(read_stamp, files) if stamp), None)

    def wait(self) -> None:
        """Blocks while another process holds the run."""
        while self._is_held():
            time.sleep(0.5)

    def retry(self) -> None:
        """Makes a failed run pending. It goes on from its last good checkpoint."""
        self._failed_file.unlink(missing_ok=True)

    def save(self, progress: Progress) -> None:
        write_json(self._progress_file, asdict(progress))

    def close(self, outcome: Outcome) -> None:
        write_json(self._failed_file if outcome.reason else self._done_file, asdict(outcome))

    @contextmanager
    def claim(self) -> Iterator[int | None]:
        """The lock's descriptor, or None if another process holds it. It lasts while any heir lives."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._lock_file.open("a+") as stream:
            for _ in range(10):  # a mere probe lets go at once
                if self._try_lock(stream, fcntl.LOCK_EX):
                    yield stream.fileno()
                    return
                time.sleep(0.02)
            yield None

    def _is_held(self) -> bool:
        if not self._lock_file.exists():
            return False
        with self._lock_file.open() as stream:
            return not self._try_lock(stream, fcntl.LOCK_SH)

    def _try_lock(self, stream: IO[str], mode: int) -> bool:
        try:
            fcntl.flock(stream, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError as error:
            raise HemocalError(
                f"Cannot lock {self._lock_file}: {error.strerror}. Put the study on a file system that "
                "supports flock (on Lustre, one mounted with the flock option)."
            ) from None
        return True
