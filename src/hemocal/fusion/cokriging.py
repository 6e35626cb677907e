"""Gaussian-process regression, and one level of recursive co-kriging (Le Gratiet and Garnier 2014).

Each output is `rho * low + trend(x) + process(x, low)`. Fitted hyperparameters make a process look surer than
it is, so every run is also predicted with hyperparameters that never saw it, and the variance is scaled to
match those errors.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial.distance import cdist

from hemocal.arrays import Array
from hemocal.cores import BLOCK, by_blocks, map_on_cores, one_blas_thread
from hemocal.fusion.kernel import Kernel, doubt

FOLDS = 5
MOST_RUNS = 256  # that set the hyperparameters and the shape of the variance
MOST_IN_MEAN = 2500  # the cost grows with their cube; any others only test the fit


@dataclass(frozen=True)
class Units:
    """Brings the features and the targets to unit size."""

    rho: Array
    """(m,) the multiple of `low` that is taken off before the fit, which then corrects it."""
    centre: Array
    size: Array
    low_centre: Array
    low_size: Array

    @classmethod
    def of(cls, y: Array, low: Array | None) -> "Units":
        if low is None:
            return cls(np.zeros(y.shape[1]), y.mean(axis=0), _size(y, np.abs(y)), np.empty(0), np.empty(0))
        rho = np.where((len(y) < 3) | ((y - low).var(axis=0) <= y.var(axis=0)), 1.0, 0.0)
        rest = y - rho * low
        # A first run may fall where the models happen to agree, so its gap counts threefold.
        size = _size(rest, 3 * np.abs(rest) + 0.05 * np.abs(y))
        return cls(rho, rest.mean(axis=0), size, low.mean(axis=0), _size(low, 0.2 * np.abs(low)))

    def features(self, x: Array, low: Array | None) -> Array:
        if low is None or not self.low_size.size:
            return x
        return np.hstack([x, 0.5 * (low - self.low_centre) / self.low_size])

    def offset(self, low: Array | None) -> Array:
        return self.centre if low is None else self.centre + self.rho * low


def _size(values: Array, level: Array) -> Array:
    """How much each column varies. One run cannot show that, so `level` stands in until more arrive."""
    level = np.where(level.any(axis=0), level.mean(axis=0), 1.0)
    variance = values.var(axis=0, ddof=1) if len(values) > 1 else 0.0
    return np.sqrt(variance + (level * max(doubt(len(values)) ** 2, 1e-9)) ** 2)


@dataclass(frozen=True)
class Cokriging:
    """A fitted process. `x` is scaled to about [-1, 1]; `low` is (n, m), or None if the fit had none."""

    units: Units
    kernel: Kernel
    features: Array
    """(n, p) of the runs, shuffled: the first `MOST_RUNS` shape the variance."""
    coefficients: Array
    """(m, n)"""
    amplitude: Array
    """(m,) turns the kernel's variance into that of the error, in the outputs' units."""
    held_out: Array
    """(n, m) residuals of predictions that never saw the run."""

    def predict(self, x: Array, low: Array | None = None) -> Array:
        features = self.units.features(x, low)
        fitted = _mean(self.kernel, features, self.features, self.coefficients)
        return self.units.offset(low) + self.units.size * fitted.T

    def variance(self, x: Array, low: Array | None = None) -> Array:
        features = self.units.features(x, low)
        explained = by_blocks(
            lambda rows: np.square(self._project(features[rows])).sum(axis=2),
            len(x),
            self._whitener[:, 0].size,
        )
        return self.amplitude * np.maximum(self.kernel.variance(features) - explained, 0).T

    def covariance(self, x_a: Array, low_a: Array | None, x_b: Array, low_b: Array | None) -> Array:
        """(m, len(x_a), len(x_b)) covariance of the error."""
        a, b = self.units.features(x_a, low_a), self.units.features(x_b, low_b)
        prior = self.kernel(a, b) + self.kernel.nugget[:, None, None] * (cdist(x_a, x_b) == 0)
        return self.amplitude[:, None, None] * (prior - self._project(a) @ self._project(b).mT)

    def _project(self, features: Array) -> Array:
        return self.kernel(features, self.features[:MOST_RUNS]) @ self._whitener.mT

    @cached_property
    def _whitener(self) -> Array:
        return self.kernel.whitener(self.features[:MOST_RUNS])


@one_blas_thread()
def fit_cokriging(x: Array, y: Array, low: Array | None, seed: int) -> Cokriging:
    """Fits (n, m) outputs at (n, d) inputs, given a cheaper model's (n, m) values there, or None."""
    runs, outputs = y.shape
    units = Units.of(y, low)
    order = np.random.default_rng(seed).permutation(runs)
    features = units.features(x, low)[order]
    targets = ((y - units.offset(low)) / units.size)[order].T
    relevance = np.full((outputs, x.shape[1]), 1 / x.shape[1])
    if low is not None:
        relevance = np.hstack([relevance, np.where(np.eye(outputs), 0.3, 0.03 / outputs)])

    groups = np.array_split(np.arange(outputs), min(outputs, 1 + outputs * runs**2 // BLOCK))
    fits = map_on_cores(lambda group: _fit_outputs(features, targets[group], relevance[group]), groups)
    weights, coefficients, residuals, surprise = map(np.concatenate, zip(*fits, strict=True))
    held_out = units.size * residuals.T[np.argsort(order)] if runs > 1 else y - (0 if low is None else low)
    # The mean surprise, with a margin for its own error that keeps 90% intervals near 90% with few runs.
    amplitude = (2 + surprise) / (runs - 1.5 if runs > 1 else 1) * units.size**2
    return Cokriging(units, Kernel(weights), features[:MOST_IN_MEAN], coefficients, amplitude, held_out)


def _fit_outputs(features: Array, targets: Array, relevance: Array) -> tuple[Array, Array, Array, Array]:
    """Kernel weights, coefficients, held-out residuals, and the sum of their squares over their variances."""
    runs = len(features)
    fit = partial(Kernel.fit, relevance=relevance, caution=doubt(runs))
    kernel = fit(features[:MOST_RUNS], targets[:, :MOST_RUNS])
    used, spare = np.split(features, [MOST_IN_MEAN])
    coefficients, residuals, variances = _leave_one_out(kernel, used, targets[:, :MOST_IN_MEAN])
    if runs > MOST_RUNS:
        residuals = np.hstack(
            [residuals, targets[:, MOST_IN_MEAN:] - _mean(kernel, spare, used, coefficients)]
        )
        variances = _leave_one_out(kernel, features[:MOST_RUNS], targets[:, :MOST_RUNS])[2]
        surprise = np.mean(residuals**2, axis=1) / variances.mean(axis=1) * runs
        return kernel.weights, coefficients, residuals, surprise
    for fold in np.array_split(np.arange(runs), min(runs, FOLDS)) if runs > 1 else ():
        blind = fit(np.delete(features, fold, axis=0), np.delete(targets, fold, axis=1))
        _, blind_residuals, blind_variances = _leave_one_out(blind, features, targets)
        residuals[:, fold], variances[:, fold] = blind_residuals[:, fold], blind_variances[:, fold]
    return kernel.weights, coefficients, residuals, np.sum(residuals**2 / variances, axis=1)


def _leave_one_out(kernel: Kernel, features: Array, targets: Array) -> tuple[Array, Array, Array]:
    """(m, n) coefficients of the mean, and each run's residual and variance given all the others."""
    whitener = kernel.whitener(features)
    coefficients = (whitener.mT @ (whitener @ targets[:, :, None]))[:, :, 0]
    variances = 1 / np.square(whitener).sum(axis=1)
    return coefficients, coefficients * variances, variances


def _mean(kernel: Kernel, features: Array, runs: Array, coefficients: Array) -> Array:
    def block(rows: slice) -> Array:
        return np.einsum("man,mn->ma", kernel(features[rows], runs), coefficients)

    return by_blocks(block, len(features), coefficients.size)
