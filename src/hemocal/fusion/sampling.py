"""Monte Carlo, MLMC, MFMC and multivariate control variates, as one estimator with different schemes.

    estimate = sum over models i and points k of weight[i] * factor[i, k] * y[i, k]

The first model's weight is 1 and its factors sum to 1. Those of the others sum to 0, or their model's
mean is known, so any weights that are independent of the runs they multiply leave the estimate unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError


@dataclass(frozen=True)
class Scheme:
    """Independent points in groups, the models that run at each group, and what their values are multiplied by."""

    sizes: Array
    """(groups,)"""
    runs_at: Array
    """(models, groups) of booleans. A model's groups are neighbours."""
    factors: Array
    """(models, groups)"""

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
        factors = np.diag(1 / np.array(sizes))
        factors[1:] -= factors[:-1].copy()
        return cls(np.array(sizes), factors != 0, factors)

    @classmethod
    def multifidelity(cls, runs: Sequence[int]) -> "Scheme":
        """Peherstorfer, Willcox and Gunzburger (2016). Nested points; each model corrects the one before."""
        if list(runs) != sorted(runs):
            raise HemocalError(
                f"mfmc nests its points, so runs must not fall from model to model: {list(runs)}."
            )
        sizes, runs_at, means = _nested(runs)
        return cls(sizes, runs_at, np.diff(means, axis=0, prepend=0))

    @classmethod
    def control_variates(cls, runs: Sequence[int], known_means: bool = False) -> "Scheme":
        """Every model corrects the first. Unless their means are known, their further runs estimate them."""
        if min(runs) < runs[0]:
            raise HemocalError(
                f"Control variates run wherever the first model does. Raise runs={list(runs)}."
            )
        sizes, runs_at, means = _nested([runs[0]] * len(runs) if known_means else runs)
        return cls(sizes, runs_at, np.vstack([means[0], (0 if known_means else 1) * means[1:] - means[0]]))

    @cached_property
    def spans(self) -> list[range]:
        """The points at which each model runs."""
        ends = np.cumsum(self.sizes)
        return [range((ends - self.sizes)[own].min(), ends[own].max()) for own in self.runs_at]

    @property
    def _overlap(self) -> Array:
        return self.factors * self.sizes @ self.factors.T

    def variance(self, covariance: Array, weights: Array) -> float:
        """Of the estimate with fixed (models,) `weights`, given the covariance between the models."""
        return float(weights @ (covariance * self._overlap) @ weights)

    def best_weights(self, covariance: Array) -> Array:
        """The (..., models) weights that minimise `variance`, for (..., models, models) covariances."""
        form = covariance * self._overlap
        controls = form[..., 1:, 1:]
        scale = np.sqrt(np.diagonal(controls, axis1=-2, axis2=-1).clip(1e-300))
        inverse = np.linalg.pinv(controls / scale[..., None] / scale[..., None, :], 1e-12, hermitian=True)
        return np.insert(-np.matvec(inverse, form[..., 1:, 0] / scale) / scale, 0, 1.0, axis=-1)

    def cross_fitted_weights(self, y: Sequence[Array]) -> Array:
        """(models, n) weights at the first model's n points, from nested runs `y`, each blind to its point."""
        n = len(y[0])
        paired = np.array([values[:n] for values in y])
        centred = paired - paired.mean(axis=1, keepdims=True)
        without_each = centred @ centred.T - n / (n - 1) * centred.T[:, :, None] * centred.T[:, None]
        return self.best_weights(_determined(without_each, n - 1)).T

    def pilot_weights(self, pilot: Array) -> Array:
        """(models,) weights from (models, n) runs that take no part in the estimate."""
        return self.best_weights(_determined(np.atleast_2d(np.cov(pilot)), pilot.shape[1]))

    def estimate(self, y: Sequence[Array], weights: Array) -> tuple[float, float, float]:
        """The mean, its standard error and that error's degrees of freedom (Satterthwaite's).

        `y` has each model's values at its span. `weights` is (models, k) for their first k; the rest get the mean.
        """
        value, deviations = 0.0, []
        for values, first, factors, runs_at in zip(y, weights, self.factors, self.runs_at, strict=True):
            each = np.full(len(values), first.mean())
            each[: len(first)] = first
            sizes = self.sizes[runs_at]
            value += factors[runs_at] @ np.add.reduceat(each * values, np.cumsum(sizes) - sizes)
            deviations.append(np.multiply(each, values - values.mean(), out=each))

        variances, freedoms = [], []
        for size, factors in zip(self.sizes, self.factors.T, strict=True):
            # Any point at which all of a group's models ran shows how their sum varies.
            spans = {model: self.spans[model] for model in np.flatnonzero(factors)}
            start, stop = max(s.start for s in spans.values()), min(s.stop for s in spans.values())
            sums = sum(factors[i] * deviations[i][start - s.start : stop - s.start] for i, s in spans.items())
            variances.append(size * np.var(sums, ddof=1))
            freedoms.append(stop - start - 1)
        variance = np.sum(variances)
        freedom = 1 / np.sum((np.array(variances) / variance) ** 2 / freedoms) if variance else np.inf
        return float(value), float(np.sqrt(variance)), float(freedom)


def _nested(runs: Sequence[int]) -> tuple[Array, Array, Array]:
    """Each model at the first of the points: the groups, its place in them, and the factors that average it."""
    counts, ends = np.array(runs)[:, None], np.unique(runs)
    runs_at = ends <= counts
    return np.diff(ends, prepend=0), runs_at, runs_at / counts


def _determined(covariance: Array, points: int) -> Array:
    """Drops the last models until the weights fitted to so few points have a finite variance."""
    kept = np.arange(covariance.shape[-1]) <= points - 3
    return covariance * np.outer(kept, kept)
