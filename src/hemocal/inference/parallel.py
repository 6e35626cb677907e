"""Evaluating the likelihood, on one process or shared between MPI ranks.

Rank 0 samples, and the others only evaluate. A batch is cut into the same blocks whatever the number of
ranks, because the rounding of a matrix product depends on its shape.
"""

import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.inference.dream import LogDensity
from hemocal.inference.plan import Plan

Communicator = Any
"""An mpi4py communicator, or None for one process."""
Result = TypeVar("Result")

BLOCK_SECONDS = 2e-3
"""A block of less work than this would cost more in overhead than another rank could save."""


def world(expected_ranks: int) -> Communicator:
    """The communicator of a job that was launched with this many ranks. One rank needs no MPI."""
    if expected_ranks == 1:
        return None
    from mpi4py import MPI  # starts MPI, which aborts under some launchers

    if MPI.COMM_WORLD.size != expected_ranks:
        raise HemocalError(
            f"This process is one of {MPI.COMM_WORLD.size} MPI rank(s), but {expected_ranks} were asked for. "
            "A launcher from another MPI than mpi4py's starts separate copies of rank 0. Use that MPI's own "
            "mpiexec, `srun --mpi=pmi2` for MPICH, or `srun --mpi=pmix` for Open MPI."
        )
    return MPI.COMM_WORLD


def checked(log_likelihood: LogDensity, names: tuple[str, ...], x: Array) -> Array:
    """Calls a user's log-likelihood, and checks what it returns."""
    returned = log_likelihood(x.copy())
    try:
        values = np.array(returned, dtype=float).reshape(len(x))
    except (TypeError, ValueError):
        raise HemocalError(
            f"The log-likelihood must return one number for each row: given shape {x.shape}, it returned "
            f"{getattr(returned, 'shape', type(returned).__name__)}."
        ) from None
    if not (values < np.inf).all():
        row = np.argmin(values < np.inf)
        where = ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, x[row], strict=True))
        raise HemocalError(
            f"The log-likelihood is {'NaN' if np.isnan(values[row]) else '+inf'} at {where}. Narrow the "
            "priors to where the model holds, or return -inf where a point is impossible."
        )
    return values


class Evaluator:
    """The log-likelihood as rank 0 calls it: shared out, counted, and shown as progress in a long run."""

    def __init__(self, log_likelihood: LogDensity, plan: Plan, comm: Communicator) -> None:
        self._log_likelihood, self._plan, self._comm = log_likelihood, plan, comm
        self._ranks = 1 if comm is None else comm.size
        self.evaluations = 0
        pause = 0.5 if sys.stderr.isatty() else 30  # a log file keeps every update
        self.progress = tqdm(desc="Sampling", unit=" points", unit_scale=True, delay=10, mininterval=pause)

    def __call__(self, x: Array) -> Array:
        if not len(x):
            return np.empty(0)
        self.evaluations += len(x)
        self.progress.update(len(x))
        worthwhile = max(1, min(len(x), int(len(x) * self._plan.cost / BLOCK_SECONDS)))
        count = min(self._plan.settings.blocks, 1 << worthwhile.bit_length() - 1)
        if count == 1:
            return self._log_likelihood(x)
        blocks = np.array_split(x, count)
        ranks = min(self._ranks, count)
        own, *others = (blocks[rank * count // ranks : (rank + 1) * count // ranks] for rank in range(ranks))
        for rank, share in enumerate(others, start=1):
            self._comm.send(share, rank)
        try:
            values = [self._log_likelihood(block) for block in own]
        finally:  # a rank whose answer is not taken would wait for ever
            answers = [_receive(self._comm, rank) for rank in range(1, ranks)]
        for answer in answers:
            values += _unless_failed(answer)
        return np.concatenate(values)


def lead(
    task: Callable[[Evaluator], Result], log_likelihood: LogDensity, plan: Plan, comm: Communicator
) -> Result:
    """Runs the task on rank 0 while the others serve it. Every rank returns its result, or raises."""
    if comm is not None and comm.rank > 0:
        return _serve(log_likelihood, comm)
    evaluator = Evaluator(log_likelihood, plan, comm)
    outcome: Any = HemocalError("Sampling was interrupted on MPI rank 0.")
    try:
        with evaluator.progress:
            outcome = task(evaluator)
        return outcome
    except Exception as error:
        outcome = _portable(error, 0)
        raise
    finally:
        for rank in range(1, 1 if comm is None else comm.size):
            comm.send((outcome,), rank)


def _serve(log_likelihood: LogDensity, comm: Communicator) -> Any:
    """A list of blocks is work to do; a tuple holds the outcome."""
    while isinstance(message := _receive(comm, 0), list):
        try:
            answer: Any = [log_likelihood(block) for block in message]
        except Exception as error:
            answer = _portable(error, comm.rank)
        comm.send(answer, 0)
    return _unless_failed(message[0])


def _receive(comm: Communicator, rank: int) -> Any:
    # A blocking receive spins, and would take the core from the rank it waits for if they share one.
    while not comm.iprobe(rank):
        time.sleep(2e-5)
    return comm.recv(source=rank)


def _portable(error: Exception, rank: int) -> HemocalError:
    """Not every exception survives pickling."""
    own = isinstance(error, HemocalError)
    return HemocalError(str(error) if own else f"MPI rank {rank} failed with {type(error).__name__}: {error}")


def _unless_failed(message: Any) -> Any:
    if isinstance(message, HemocalError):
        raise message
    return message
