"""What held-out residuals say about a regression: its score, and the size and correlation of its error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.spatial.distance import cdist

from hemocal.arrays import Array

MEDIAN_SQUARE = 0.455  # of a standard normal variable
EXACT = 1e-6  # a relative error below this no longer tells candidates apart


class Regression(Protocol):
    """A fit that states its own error. `x` is scaled to about [-1, 1]; `low` is (n, m) or None."""

    @property
    def held_out(self) -> Array: ...
    def predict(self, x: Array, low: Any) -> Array: ...
    def variance(self, x: Array, low: Any) -> Array: ...
    def covariance(self, x_a: Array, low_a: Any, x_b: Array, low_b: Any) -> Array: ...


@dataclass(frozen=True)
class Validated:
    """Makes a `Regression` of a neural network, which does not state its error."""

    network: Any
    adds_low: bool
    held_out: Array
    guide: Regression | None = None
    """A Bayesian fit to the same runs. It says where the error is large; `held_out` says how large."""
    latest: int = 0
    """How many of the last runs lie near the posterior, where the network's lead on the guide may be less."""

    def predict(self, x: Array, low: Any) -> Array:
        return self.network.predict(x) + (low if self.adds_low else 0)

    def variance(self, x: Array, low: Any) -> Array:
        share, rest = self._split
        return rest + (share * self.guide.variance(x, low) if self.guide else np.zeros((len(x), 1)))

    def covariance(self, x_a: Array, low_a: Any, x_b: Array, low_b: Any) -> Array:
        share, rest = self._split[..., None, None]
        guided = self.guide.covariance(x_a, low_a, x_b, low_b) if self.guide else 0
        return share * guided + rest * (cdist(x_a, x_b) == 0)

    @cached_property
    def _split(self) -> Array:
        """(2, m): the share of the guide's error that the network has, and its variance beyond that."""
        guide = self.guide.held_out if self.guide else np.zeros_like(self.held_out)
        own, theirs = (
            np.array([_mean_square(residuals), _mean_square(residuals[-self.latest :])])
            for residuals in (self.held_out, guide)
        )
        rest = np.maximum(own - theirs, 0)[0]
        if 0 < self.latest < len(self.held_out):
            # Among crowded runs the guide's error vanishes, but a network does not pass through its runs.
            rest = np.maximum(rest, np.median(self.held_out[-self.latest :] ** 2, axis=0) / MEDIAN_SQUARE)
        return np.array([np.max(own / np.maximum(own, theirs), axis=0), rest])


def relative_errors(residuals: Array, y: Array) -> Array:
    """(m,) RMSE over each output's standard deviation, and 0 for an output that does not vary."""
    spread = y.std(axis=0)
    varies = spread > 1e-12 * np.abs(y).max(axis=0)
    return np.divide(np.sqrt(_mean_square(residuals)), spread, out=np.zeros(len(spread)), where=varies)


def score(residuals: Array, y: Array) -> float:
    """The geometric mean of `relative_errors` over the outputs that vary, and 1 if none does."""
    errors = relative_errors(residuals, y)
    return float(np.exp(np.log(errors[errors > 0].clip(EXACT)).mean())) if errors.any() else 1.0


def error_correlation(held_out: Array) -> Array:
    """(m, m) correlation of the outputs' errors, shrunk toward none as far as the runs leave it in doubt.

    The shrinkage is that of Schafer and Strimmer (2005), with a floor: where few runs happen to agree, the
    likelihood must not take some combination of the outputs for exact.
    """
    runs, outputs = held_out.shape
    standard = held_out / np.sqrt(_mean_square(held_out))
    correlation = standard.T @ standard / runs
    doubt = ((standard**2).T @ standard**2 / runs - correlation**2) / max(runs - 1, 1)
    pairs = ~np.eye(outputs, dtype=bool)
    shrinkage = np.clip(doubt[pairs].sum() / max(np.sum(correlation[pairs] ** 2), 1e-12), 2 / (runs + 2), 1)
    return np.where(pairs, (1 - shrinkage) * correlation, 1.0)


def _mean_square(residuals: Array) -> Array:
    return np.maximum(np.mean(residuals**2, axis=0), 1e-200)
