"""Method F: the density of the emulator's error and the measurement noise together.

The fitted density is evaluated in NumPy. Only training it needs torch.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import solve_triangular

from hemocal.arrays import Array, derive_seed
from hemocal.emulators.methods import FEWEST_NEURAL_RUNS
from hemocal.emulators.networks import Perceptron, run
from hemocal.emulators.validation import error_correlation
from hemocal.errors import HemocalError
from hemocal.settings.training import Training

MIN_FLOW_RUNS = 20
"""Fewer errors than this say nothing about their distribution's shape."""
HIDDEN_BY_NOISE = 0.5
"""Errors below this many standard deviations of the total leave it Gaussian, whatever their own shape."""
GAUSSIAN_SHARE = 0.05
"""Mixed into every flow, which could otherwise rule out a residual merely because no run had one like it."""


def standard_normal(z: Array) -> Array:
    """(n,) log density at (n, m) points."""
    return -0.5 * (np.sum(z**2, axis=1) + z.shape[1] * math.log(2 * math.pi))


@dataclass(frozen=True)
class Spline:
    """A spline flow in one dimension, tabulated. Beyond the table it is the standard normal."""

    knots: Array
    log_density: Array

    def log_prob(self, z: Array) -> Array:
        inside = np.interp(z[:, 0], self.knots, self.log_density)
        return np.where(np.abs(z[:, 0]) < self.knots[-1], inside, standard_normal(z))


@dataclass(frozen=True)
class RealNVP:
    """Affine couplings whose shifts and scales are bounded, so that the tails stay Gaussian."""

    network: Perceptron
    masks: Array
    """(couplings, m): 1 where a coupling leaves the coordinate as it is."""
    weights: Array
    """(couplings, 2, p): of the networks for the shift and for the log scale."""

    def log_prob(self, z: Array) -> Array:
        log_volume = np.zeros(len(z))
        for mask, weights in zip(self.masks[::-1], self.weights[::-1], strict=True):
            shift, log_scale = (1 - mask) * run([self.network], weights, mask * z)
            z = (z - shift) * np.exp(-log_scale)
            log_volume -= log_scale.sum(axis=1)
        return standard_normal(z) + log_volume


@dataclass(frozen=True)
class FlowNoise:
    """The distribution of `observed - alpha * predicted`."""

    alpha: Array
    mean: Array
    whitener: Array
    """`(residuals - mean) @ whitener.T` has unit covariance. Lower triangular."""
    shape: Spline | RealNVP | None
    """The density of those whitened residuals, where a flow describes them better than a Gaussian."""

    def log_prob(self, residuals: Array) -> Array:
        """(n,) log density of (n, m) residuals."""
        z = (residuals - self.mean) @ self.whitener.T
        log_density = standard_normal(z)
        if self.shape:
            log_density = with_gaussian_share(self.shape.log_prob(z), log_density)
        return log_density + np.log(np.diag(self.whitener)).sum()


def with_gaussian_share(flow: Array, gaussian: Array) -> Array:
    return np.logaddexp(flow + math.log1p(-GAUSSIAN_SHARE), gaussian + math.log(GAUSSIAN_SHARE))


def optimal_alpha(y: Array, predicted: Array) -> Array:
    """(m,) factors that minimise the variance of y - alpha * predicted.

    They stop at 0: held-out predictions of pure noise run against it, by the mere absence of their own row.
    """
    centred = predicted - predicted.mean(axis=0)
    varies = centred.std(axis=0) > 1e-12 * np.abs(predicted).max(axis=0)
    covariance = np.sum(centred * (y - y.mean(axis=0)), axis=0)
    return np.divide(covariance, np.sum(centred**2, axis=0), out=np.ones(y.shape[1]), where=varies).clip(
        min=0
    )


def fit_flow(
    y: Array,
    predicted: Array,
    noise_covariance: Array,
    seed: int,
    settings: Training,
    journal: Path | None = None,
    alpha: Array | None = None,
) -> FlowNoise:
    """From (n, m) high-fidelity outputs and an emulator's held-out predictions of them.

    `noise_covariance` (m, m) is that of the observations' mean. `alpha` is the optimal one unless given.
    """
    runs = len(y)
    if runs < FEWEST_NEURAL_RUNS:
        raise HemocalError(
            f"Method 'F' needs at least {FEWEST_NEURAL_RUNS} high-fidelity runs to learn the emulator's error, and "
            f"there are {runs}. Add runs, or use the method 'auto'."
        )
    alpha = optimal_alpha(y, predicted) if alpha is None else alpha
    errors = y - alpha * predicted
    mean = errors.mean(axis=0)
    errors = errors - mean
    # The variance of a new error, when the line and the variance both come from the same few runs.
    errors *= math.sqrt((runs + 2) / max(runs - 4, 1))
    std = errors.std(axis=0)
    try:
        lower = np.linalg.cholesky(error_correlation(errors) * np.outer(std, std) + noise_covariance)
    except np.linalg.LinAlgError:
        raise HemocalError(
            "Method 'F' found a singular covariance: some output has neither emulator error nor measurement "
            "noise. Give every observation a `std` above 0."
        ) from None
    whitener = solve_triangular(lower, np.eye(len(lower)), lower=True)

    errors = errors @ whitener.T
    if runs < MIN_FLOW_RUNS or (settings.recipe == "fast" and np.abs(errors).max() < HIDDEN_BY_NOISE):
        return FlowNoise(alpha, mean, whitener, shape=None)

    from hemocal.inference.flow_training import fit_shape

    noise = whitener @ noise_covariance @ whitener.T
    return FlowNoise(
        alpha, mean, whitener, fit_shape(errors, noise, derive_seed(seed, "flow"), settings, journal)
    )
