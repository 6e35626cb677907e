"""Rank-normalised split R-hat, and bulk and tail effective sample sizes.

Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021), Bayesian Analysis 16, 667-718.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from hemocal.arrays import Array


@dataclass(frozen=True)
class Diagnostics:
    """The arrays hold one value per parameter."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array
    acceptance: float
    """The share of proposals accepted after burn-in."""
    evaluations: int
    """Points at which the likelihood was evaluated, burn-in included."""

    @property
    def least_ess(self) -> float:
        return float(min(self.ess_bulk.min(), self.ess_tail.min()))


def diagnose(draws: Array, acceptance: float, evaluations: int) -> Diagnostics:
    """`draws` is (chains, draws, d)."""
    half = draws.shape[1] // 2
    size = 2 * half * len(draws)
    # Tied draws share their mean rank, so ranks come in halves.
    scores = ndtri((np.arange(1, size + 0.25, 0.5) - 3 / 8) / (size + 1 / 4))
    rows = []
    for column in np.moveaxis(draws, 2, 0):
        halves = np.concatenate([column[:, :half], column[:, -half:]])
        lower, median, upper = np.quantile(halves, [0.05, 0.5, 0.95])
        bulk, folded = (scores[_doubled_ranks(values)] for values in (halves, np.abs(halves - median)))
        tail = min(_ess(halves <= lower), _ess(halves <= upper))
        rows.append((max(_rhat(bulk), _rhat(folded)), _ess(bulk), tail))
    rhat, ess_bulk, ess_tail = np.array(rows).T
    return Diagnostics(rhat, ess_bulk, ess_tail, acceptance, evaluations)


def _doubled_ranks(values: Array) -> Array:
    """Twice each value's rank, counted from 0."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (2 * np.cumsum(counts) - counts - 1)[group].reshape(values.shape)


def _rhat(chains: Array) -> float:
    within, between = chains.var(axis=1, ddof=1).mean(), chains.mean(axis=1).var(ddof=1)
    return np.sqrt(1 - 1 / chains.shape[1] + between / within) if within > 0 else np.inf


def _ess(chains: Array) -> float:
    length = chains.shape[1]
    means = chains.mean(axis=1)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - means[:, None], padded)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=0))[:length] / length
    variance = covariance[0] + means.var(ddof=1)
    if variance == 0:
        return 1.0
    correlation = 1 - (covariance[0] * length / (length - 1) - covariance) / variance
    correlation[0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and falling, and the rest is noise.
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return chains.size / max(time, 1 / np.log10(chains.size))
