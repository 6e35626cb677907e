"""Whose fault it is when the solver dies: a failed run uses up the budget, and a pending one does not."""

import re
import signal
import tempfile
from pathlib import Path

from hemocal.solvers.output import HISTORY_FILE

_KILLS = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXFSZ, signal.SIGXCPU}
_EXHAUSTED = re.compile(r"No space left|quota exceeded|Out of memory|oom.kill|bad_alloc", re.IGNORECASE)
_KILLED = re.compile(r"Killed|Terminated|CANCELLED|Node failure")
_NOT_A_NUMBER = re.compile(r"\bNaN\b")
_ABORTED = re.compile(r"\bNaN\b|terminate called|exception|Segmentation fault|MPI_A[bB]|Aborted")
_PROBE_BYTES = 1 << 22


def outside_cause(status: int, log: str, output_folder: Path) -> str | None:
    """Why the solver died, unless it was by the run's own fault. Raises `OSError` on a full disk."""
    if _EXHAUSTED.search(log):
        return "The solver ran out of memory or disk space."
    # When one rank aborts, the launcher kills the others.
    if (-status in _KILLS or status - 128 in _KILLS or _KILLED.search(log)) and not _ABORTED.search(log):
        return "The solver was killed."
    history = output_folder / HISTORY_FILE
    iterated = history.exists() and re.search(r"\d-\d", history.read_text(errors="replace"))
    if not iterated and not _NOT_A_NUMBER.search(log):
        return f"The solver stopped before its first step, with status {status}."
    with tempfile.TemporaryFile(dir=output_folder.parent) as probe:  # only a real write shows a quota
        probe.write(bytes(_PROBE_BYTES))
    return None


def last_words(log: str) -> str:
    """The first lines that follow the table of iterations, which say more than the launcher's after them."""
    lines = [line.strip() for line in re.split(r"(?m)^ \w\w \d+-\d+.*$", log)[-1].splitlines()]
    return " | ".join([line for line in lines if re.search("[a-z]", line)][:8])[:700] or "none"
