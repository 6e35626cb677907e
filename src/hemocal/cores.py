"""The cores that this job was given, and threads on them for work that NumPy or Numba does without the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from hemocal.arrays import Array

BLOCK = 2**16  # matrix entries handled at once, to stay in the processor's cache
Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """Snakemake states a rule's share in OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(share))) if share.isdigit() else cores


def map_on_cores(
    function: Callable[[Item], Result], items: Sequence[Item], cores: int | None = None
) -> list[Result]:
    """Callers cut their work the same way on any machine, so that results do not depend on the cores."""
    cores = cores or available_cores()
    is_nested = threading.current_thread().name.startswith(__name__)
    if len(items) < 2 or cores == 1 or is_nested:
        return list(map(function, items))
    with ThreadPoolExecutor(min(cores, len(items)), __name__) as threads:
        return list(threads.map(function, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More only slow matrices as small as ours, and their number would change the rounding."""
    with threadpool_limits(1, "blas"):
        yield


def row_blocks(rows: int, size: int) -> list[slice]:
    """At least one, so that no rows give an empty result and not an error."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def by_blocks(function: Callable[[slice], Array], rows: int, entries_per_row: int) -> Array:
    """Joins the (m, block) results for blocks of rows. None is so small that setting it up outweighs it."""
    blocks = row_blocks(rows, max(BLOCK // max(entries_per_row, 1), 32))
    return np.hstack(map_on_cores(function, blocks, 1 if rows * entries_per_row < 4 * BLOCK else None))
