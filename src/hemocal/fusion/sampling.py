"""Monte Carlo, MLMC, MFMC and multivariate control variates, as one estimator with different schemes.

    estimate = sum over models i and points k of weight[i] * scheme[i, k] * y[i, k]

The first model's weight is 1 and its row of the scheme sums to 1. The other rows sum to 0, or their model's
mean is known, so any weights that are independent of the runs they multiply leave the estimate unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError


@dataclass(frozen=True)
class Scheme:
    """Where each model runs among independent points, and what its value there is multiplied by."""

    runs_at: Array
    """(models, points) of booleans."""
    factors: Array
    """(models, points)"""

    @classmethod
    def multilevel(cls, runs: Sequence[int]) -> "Scheme":
        """Giles (2008). Each difference between neighbours has points of its own, as has the last model."""
        sizes: list[int] = []
        for count in runs:
            sizes.append(count - (sizes[-1] if sizes else 0))
        if min(sizes) < 2:
            raise HemocalError(
                f"Each level of mlmc needs 2 points or more, but runs={list(runs)} leaves {sizes}, since a "
                "model also runs on the level above its own. Give the cheaper models more runs."
            )
        factors = np.repeat(np.diag(1 / np.array(sizes)), sizes, axis=1)
        factors[1:] -= factors[:-1].copy()
        return cls(factors != 0, factors)

    @classmethod
    def multifidelity(cls, runs: Sequence[int]) -> "Scheme":
        """Peherstorfer, Willcox and Gunzburger (2016). Nested points; each model corrects the one before."""
        if list(runs) != sorted(runs):
            raise HemocalError(
                f"mfmc nests its points, so runs must not fall from model to model: {list(runs)}."
            )
        runs_at, means = _nested(runs)
        return cls(runs_at, np.diff(means, axis=0, prepend=0))

    @classmethod
    def control_variates(cls, runs: Sequence[int], known_means: bool = False) -> "Scheme":
        """Every model corrects the first. Unless their means are known, their further runs estimate them."""
        if min(runs) < runs[0]:
            raise HemocalError(
                f"Control variates run wherever the first model does. Raise runs={list(runs)}."
            )
        runs_at, means = _nested([runs[0]] * len(runs) if known_means else runs)
        return cls(runs_at, np.vstack([means[0], (0 if known_means else 1) * means[1:] - means[0]]))

    def variance(self, covariance: Array, weights: Array) -> float:
        """Of the estimate with fixed (models,) `weights`, given the covariance between the models."""
        return float(weights @ (covariance * (self.factors @ self.factors.T)) @ weights)

    def best_weights(self, covariance: Array) -> Array:
        """The (..., models) weights that minimise `variance`, for (..., models, models) covariances."""
        form = covariance * (self.factors @ self.factors.T)
        controls = form[..., 1:, 1:]
        scale = np.sqrt(np.diagonal(controls, axis1=-2, axis2=-1).clip(1e-300))
        inverse = np.linalg.pinv(controls / scale[..., None] / scale[..., None, :], 1e-12, hermitian=True)
        return np.insert(-np.matvec(inverse, form[..., 1:, 0] / scale) / scale, 0, 1.0, axis=-1)

    def cross_fitted_weights(self, y: Array) -> Array:
        """(models, points) weights from nested runs `y`, each independent of the point it is used at."""
        paired = y[:, self.runs_at[0]]
        n = paired.shape[1]
        centred = paired - paired.mean(axis=1, keepdims=True)
        without_each = centred @ centred.T - n / (n - 1) * centred.T[:, :, None] * centred.T[:, None]
        weights = self.best_weights(_determined(without_each, n - 1)).T
        return np.hstack([weights, np.tile(weights.mean(axis=1, keepdims=True), y.shape[1] - n)])

    def pilot_weights(self, pilot: Array) -> Array:
        """(models,) weights from (models, n) runs that take no part in the estimate."""
        return self.best_weights(_determined(np.atleast_2d(np.cov(pilot)), pilot.shape[1]))

    def estimate(self, y: Array, weights: Array) -> tuple[float, float, float]:
        """The mean, its standard error and that error's degrees of freedom (Satterthwaite's).

        `y` is (models, points), with any finite number where a model did not run; `weights` broadcasts to it.
        """
        value = np.sum(weights * self.factors * y)
        centres = np.mean(y, axis=1, where=self.runs_at, keepdims=True)
        weighted = weights * (y - centres)
        changes = np.flatnonzero(np.diff(self.factors, axis=1).any(axis=0)) + 1
        variances, freedoms = [], []
        for start, end in pairwise([0, *changes, y.shape[1]]):
            factors = self.factors[:, start]
            informative = self.runs_at[factors != 0].all(axis=0)
            variances.append((end - start) * np.var(factors @ weighted[:, informative], ddof=1))
            freedoms.append(informative.sum() - 1)
        variance = np.sum(variances)
        freedom = 1 / np.sum((np.array(variances) / variance) ** 2 / freedoms) if variance else np.inf
        return float(value), float(np.sqrt(variance)), float(freedom)


def _nested(runs: Sequence[int]) -> tuple[Array, Array]:
    """Each model at the first of the points, and the factors that average it there."""
    counts = np.array(runs)[:, None]
    runs_at = np.arange(counts.max()) < counts
    return runs_at, runs_at / counts


def _determined(covariance: Array, points: int) -> Array:
    """Drops the last models until the weights fitted to so few points have a finite variance."""
    kept = np.arange(covariance.shape[-1]) <= points - 3
    return covariance * np.outer(kept, kept)
