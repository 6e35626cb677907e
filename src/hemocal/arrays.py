"""Array types, and the checks on arrays that users hand in."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hemocal.errors import HemocalError

Array = NDArray[Any]
Model = Callable[[Array], Array]
"""Maps (n, d) inputs to (n, m) outputs."""


def as_matrix(
    values: ArrayLike, name: str, rows: int | None = None, columns: int | None = None, finite: bool = True
) -> Array:
    """A (rows, columns) array. A vector is one column, unless `columns` says it is one row."""
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise HemocalError(f"{name} must be an array of numbers: {error}") from None
    given = matrix.shape
    if matrix.ndim < 2:
        matrix = matrix.reshape(-1, 1) if columns in (None, 1) else matrix.reshape(1, -1)
    if matrix.ndim > 2 or rows not in (None, len(matrix)) or columns not in (None, matrix.shape[1]):
        raise HemocalError(f"{name} must have shape ({rows or 'n'}, {columns or 'm'}), not {given}.")
    if finite and not np.isfinite(matrix).all():
        row = int(np.argmin(np.isfinite(matrix).all(axis=1)))
        raise HemocalError(f"{name} holds NaN or infinity, first in row {row}: {matrix[row]}.")
    return matrix


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise HemocalError(f"{name} must be a whole number, at least {least}, not {value!r}.")


def evaluate(model: Model, x: Array, name: str) -> Array:
    """Calls a user's model and checks what it returns."""
    y = as_matrix(model(x.copy()), f"The output of {name}", len(x), finite=False)  # it may work in place
    if not np.isfinite(y).all():
        row = np.isfinite(y).all(axis=1).argmin()
        raise HemocalError(f"The output of {name} holds NaN or infinity at the inputs {x[row]}: {y[row]}.")
    return y


def derive_seed(seed: int, purpose: str) -> int:
    """An independent seed for each stage, so that editing one stage leaves the others' draws alone."""
    return int(np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]).generate_state(1)[0])
