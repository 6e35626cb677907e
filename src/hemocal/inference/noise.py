"""What was measured, and the density of the misfit to it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.repeats import check_scatter


@dataclass(frozen=True)
class Measurements:
    """Observations of m outputs, with Gaussian noise.

    Repeats are reduced to their generalised least-squares mean, which holds all they say about the outputs.
    So they shrink the noise, but share one model error.
    """

    seen: Array
    """(m,) whether each output was observed at all. The fields below cover those outputs alone."""
    mean: Array
    covariance: Array

    @classmethod
    def of(cls, observed: ArrayLike, std: ArrayLike) -> "Measurements":
        """`observed` is (m,), or (K, m) repeats, with NaN where a value is missing.

        `std` is one standard deviation, (m,) of them, or the (m, m) covariance of one repeat.
        """
        values = np.atleast_2d(_numbers(observed, "observed"))
        if values.ndim > 2:
            raise HemocalError(f"observed must have shape (m,), or (K, m) for K repeats, not {values.shape}.")
        present = ~np.isnan(values)
        if np.isinf(values).any() or not present.any():
            raise HemocalError(
                "observed must hold at least one value, and no infinity. NaN marks a missing one."
            )
        seen = present.any(axis=0)
        noise = _noise_covariance(_numbers(std, "std"), seen)
        for column, variance in zip(np.flatnonzero(seen), np.diag(noise), strict=True):
            check_scatter(values[:, column], math.sqrt(variance), f"observed[:, {column}]")
        precision, weighted = np.zeros_like(noise), np.zeros(len(noise))
        for row, has in zip(values[:, seen], present[:, seen], strict=True):
            row_precision = np.linalg.inv(noise[np.ix_(has, has)])
            precision[np.ix_(has, has)] += row_precision
            weighted[has] += row_precision @ row[has]
        covariance = np.linalg.inv(precision)
        return cls(seen, covariance @ weighted, covariance)

    @property
    def std(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    @cached_property
    def whitener(self) -> Array:
        """`residuals @ whitener.T` is standard normal."""
        return np.linalg.inv(np.linalg.cholesky(self.covariance))

    def widen(self, values: Array) -> Array:
        """Spreads values of the observed outputs over all m, with NaN for the others."""
        wide = np.full(len(self.seen), np.nan)
        wide[self.seen] = values
        return wide

    def log_prob(self, residuals: Array) -> Array:
        """(n,) Gaussian log density."""
        constant = np.log(np.diag(self.whitener) / math.sqrt(2 * math.pi)).sum()
        return constant - 0.5 * np.square(residuals @ self.whitener.T).sum(axis=1)

    def log_prob_with_error(
        self, residuals: Array, error_std: Array, correlation: Array, dof: float
    ) -> Array:
        """(n,) log density of the noise plus a Student-t model error, whose size differs from row to row.

        The sum has the exact covariance. Each output, given those before it, is Student-t too, with the
        degrees of freedom of Welch and Satterthwaite: Gaussian where the noise dominates.
        """
        standard, scale = self.standardise(residuals, error_std, correlation)
        error_share = np.maximum(1 - (scale * np.diag(self.whitener)) ** -2, 1e-3)
        dof_each = dof / error_share**2
        constant = (
            gammaln((dof_each + 1) / 2) - gammaln(dof_each / 2) - 0.5 * np.log(math.pi * (dof_each - 2))
        )
        tail = (dof_each + 1) / 2 * np.log1p(standard**2 / (dof_each - 2))
        return np.sum(constant - tail - np.log(scale), axis=1)

    def standardise(self, residuals: Array, error_std: Array, correlation: Array) -> tuple[Array, Array]:
        """Residuals whitened by noise and model error together, and each one's conditional deviation."""
        count, size = residuals.shape
        # NumPy has no batched triangular solve, but the factor of this bordered matrix ends in its result.
        bordered = np.empty((count, size + 1, size + 1))
        total = np.multiply(error_std[:, :, None], correlation, out=bordered[:, :size, :size])
        total *= error_std[:, None, :]
        total += self.covariance
        bordered[:, size, :size] = bordered[:, :size, size] = residuals
        bordered[:, size, size] = 1e300
        factor = np.linalg.cholesky(bordered)
        return factor[:, size, :size], np.einsum("nii->ni", factor)[:, :size]


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise HemocalError(f"{name} must be an array of numbers: {error}") from None


def _noise_covariance(std: Array, seen: Array) -> Array:
    size = len(seen)
    if std.shape in ((), (1,), (size,)):
        std = np.broadcast_to(std, size)[seen]
        if not (np.isfinite(std) & (std > 0)).all():
            raise HemocalError(f"std must be positive and finite, not {std}: no measurement is exact.")
        return np.diag(std**2)
    if std.shape != (size, size):
        raise HemocalError(
            f"std must be one standard deviation, ({size},) of them, or a ({size}, {size}) covariance, "
            f"not shape {std.shape}."
        )
    covariance = std[np.ix_(seen, seen)]
    if np.isfinite(covariance).all() and (np.diag(covariance) > 0).all():
        correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        if not np.allclose(correlation, correlation.T):
            raise HemocalError("std is a matrix, so it is the noise covariance, but it is not symmetric.")
        if np.linalg.eigvalsh(correlation)[0] > 1e-10:
            return covariance
    raise HemocalError(
        "The noise covariance `std` is singular or not positive definite: it takes some combination of the "
        "observations for exact. Drop an observation that the others imply, or add a small variance to each."
    )
