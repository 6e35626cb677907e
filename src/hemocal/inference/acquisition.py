"""How far the emulator's error moves the posterior, and which runs would reduce that most.

An error e(x) shifts the log posterior by about z(x) . e(x), where z is the misfit over the noise variance.
A shift whose variance over the posterior is V puts the two posteriors sqrt(V / 8) apart in Hellinger
distance. V is linear in the covariance of e, and a run changes that covariance whatever its result, so
runs can be weighed before they are bought.
"""

import math
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array
from hemocal.inference.likelihood import Likelihood
from hemocal.settings.sampler import Sampler

TOLERANCE = 0.01
"""Rounds stop at this expected Hellinger distance, which is as far as more runs could move the posterior."""
POINTS = 384  # posterior samples that stand for the posterior, and from which runs are picked
MOST_COVARIANCES = 4_000_000  # with many outputs, this limits the points
HORIZON = 32
ROUGH = Sampler(ess=400, min_ess=100, rhat=1.1)
"""Sampling that is good enough to plan a round."""


@dataclass(frozen=True)
class Outlook:
    """What more runs would bring."""

    errors: Array
    """(k + 1,) expected Hellinger distance to the high-fidelity model's posterior after 0 to k more runs."""
    points: Array
    """(k, d) those runs, the most useful first."""

    @property
    def error(self) -> float:
        return float(self.errors[0])

    def runs_worth_buying(self, tolerance: float = TOLERANCE) -> int:
        """The fewest runs that bring the error below `tolerance`, or all those planned if none do."""
        return int(np.argmax(np.append(self.errors[:-1] < tolerance, True)))

    def next_batch(self, done: int, max_runs: int, tolerance: float = TOLERANCE) -> Array:
        """The next round, empty if it is time to stop. It adds at most a quarter to the `done` runs."""
        return self.points[
            : max(0, min(self.runs_worth_buying(tolerance), max(1, done // 4), max_runs - done))
        ]


def look_ahead(likelihood: Likelihood, samples: Array, seed: int = 0, runs: int = HORIZON) -> Outlook:
    """Plans up to `runs` more, one by one, given (..., d) samples of the posterior of `likelihood`."""
    samples = samples.reshape(-1, samples.shape[-1])
    if likelihood.emulator is None:
        return Outlook(np.zeros(1), samples[:0])
    measurements = likelihood.measurements
    count = min(POINTS, len(samples), math.isqrt(MOST_COVARIANCES // len(measurements.seen)))
    x = np.random.default_rng(seed).choice(samples, count, replace=False)
    covariance = likelihood.emulator.covariance(x, likelihood.low(x))[measurements.seen]
    variance = np.einsum("mii->mi", covariance)  # a view, so it follows the updates below
    negligible = 1e-6 * variance.max(axis=1, keepdims=True) + 1e-300

    # A sample's misfit is partly the emulator's error. Under the true model it would be the noise's alone.
    residuals = measurements.mean - likelihood.predict(x)[:, measurements.seen]
    error_std = np.sqrt(np.maximum(variance.T, 0))
    standard, _ = measurements.standardise(residuals, error_std, likelihood.error_correlation)
    sensitivity = (standard @ measurements.whitener).T

    errors: list[float] = []
    picks: list[int] = []
    while True:
        weights = sensitivity * _saturation(np.sum(sensitivity**2 * variance, axis=0))
        with_mean = (weights[:, None, :] @ covariance)[:, 0] / len(x)
        shift_variance = np.sum(weights**2 * variance - weights * with_mean) / len(x)
        errors.append(np.sqrt(max(shift_variance, 0) / 8))
        explained = np.einsum("mi,mic,mic->mc", weights**2, covariance, covariance) / len(x) - with_mean**2
        gain = np.sum(explained / np.maximum(variance, negligible), axis=0)
        gain[(x[:, None] == x[picks]).all(axis=2).any(axis=1)] = 0
        if len(picks) == runs or gain.max() <= 0:
            return Outlook(np.minimum.accumulate(errors), x[picks])
        picks.append(int(gain.argmax()))
        column = covariance[:, picks[-1]] / np.sqrt(np.maximum(variance, negligible)[:, picks[-1], None])
        covariance -= column[:, :, None] * column[:, None, :]


def _saturation(shift_variance: Array) -> Array:
    """Scales a large shift down: a sample can at worst be wholly wrong.

    Two normal densities a normal shift of variance v apart have a mean squared Hellinger distance of
    1 - (1 + v / 4)^(-1/2). This is the square root of its ratio to v / 8.
    """
    root = np.sqrt(1 + np.maximum(shift_variance, 0) / 4)
    return np.sqrt(2 / (root * (1 + root)))
