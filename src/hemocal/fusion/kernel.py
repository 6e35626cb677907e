"""The covariance function of co-kriging, and the fit of its hyperparameters, for many outputs at once."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from hemocal.arrays import Array

LEVEL_VARIANCE = 10.0  # of the constant term; targets are centred and of unit size
JITTER = 1e-11  # of the prior variance: what double precision needs to factorise the smoothest kernel
STEPS = 60


def doubt(runs: int) -> float:
    """How far a cautious prior stands in for the runs: wholly with one, and hardly with five.

    Two or three runs often agree by chance, and a fit to them would then claim to know the rest.
    """
    return float(np.exp(-((runs - 1) ** 2) / 3))


@dataclass(frozen=True)
class Kernel:
    """A constant, a linear trend, a smooth and a rough stationary part, and a nugget, for each of m outputs.

    The smooth part is squared exponential and the rough one Matern 5/2, on the same distance. Every feature
    has its own weight in the trend and in that distance, so the fit can switch either off.
    """

    weights: Array
    """(m, 2 p + 3): p variances of slopes, p inverse squared lengths, and the other parts' variances."""

    @classmethod
    def fit(cls, features: Array, targets: Array, relevance: Array, caution: float) -> "Kernel":
        """The most probable hyperparameters, given (n, p) features and (m, n) targets.

        `relevance` (m, p) is the share of each output's variation expected from each feature. A `caution`
        of 1 holds the fit at a prior with short lengths. The ascent is Rprop (Riedmiller and Braun 1993),
        which treats every output apart and tolerates rounding noise.
        """
        centre, loadings = _hyperprior(relevance, len(features), caution)
        state = np.zeros((len(targets), len(loadings)))
        step, last = np.full_like(state, 0.1), np.zeros_like(state)
        for _ in range(STEPS):
            gradient = cls(np.exp(centre + state @ loadings))._evidence_gradient(features, targets)
            direction = np.sign(gradient @ loadings.T - state)
            overshot = direction * last < 0
            step = np.minimum(step * np.where(overshot, 0.5, np.where(last == 0, 1.0, 1.2)), 0.3)
            last = np.where(overshot, 0.0, direction)
            state += step * last
        return cls(np.exp(centre + state @ loadings))

    def __call__(self, a: Array, b: Array) -> Array:
        """(m, len(a), len(b)) covariances, without the nugget."""
        trend, smooth, rough, _ = self._parts(a, b)
        return trend + smooth + rough

    def variance(self, features: Array) -> Array:
        """(m, n) prior variances, with the nugget."""
        stationary = LEVEL_VARIANCE + self.weights[:, -3] + self.weights[:, -2] + self.nugget
        return self._slopes @ features.T**2 + stationary[:, None]

    @property
    def nugget(self) -> Array:
        total = LEVEL_VARIANCE + self._slopes.sum(axis=1) + self.weights[:, -3:].sum(axis=1)
        return self.weights[:, -1] + JITTER * total

    def whitener(self, features: Array) -> Array:
        """(m, n, n) inverse Cholesky factors of the covariance of the runs."""
        return self._whiten(self(features, features))

    @property
    def _slopes(self) -> Array:
        return self.weights[:, : self.weights.shape[1] // 2 - 1]

    @property
    def _metric(self) -> Array:
        return self.weights[:, self.weights.shape[1] // 2 - 1 : -3]

    def _parts(self, a: Array, b: Array) -> tuple[Array, Array, Array, Array]:
        """The trend, the smooth and rough parts, and minus twice their derivative by the squared distance."""
        metric = self._metric
        trend = a @ (self._slopes[:, :, None] * b.T) + LEVEL_VARIANCE
        squared = a @ (-2 * metric[:, :, None] * b.T)
        squared += (metric @ a.T**2)[:, :, None]
        squared += (metric @ b.T**2)[:, None, :]
        np.clip(squared, 0, 1000, out=squared)  # beyond, exp is slow and as good as zero
        distance = np.sqrt(5 * squared)
        smooth = self.weights[:, -3, None, None] * np.exp(-0.5 * squared)
        decay = self.weights[:, -2, None, None] * np.exp(-distance)
        first_order = decay * (1 + distance)
        return trend, smooth, first_order + 5 / 3 * decay * squared, smooth + 5 / 3 * first_order

    def _whiten(self, covariance: Array) -> Array:
        np.einsum("mii->mi", covariance)[:] += self.nugget[:, None]
        return np.array([dtrtri(factor.T)[0].T for factor in np.linalg.cholesky(covariance)])

    def _evidence_gradient(self, features: Array, targets: Array) -> Array:
        """Of the log marginal likelihood, by the logarithm of each weight."""
        trend, smooth, rough, steepness = self._parts(features, features)
        whitener = self._whiten(trend + smooth + rough)
        precision = whitener.mT @ whitener
        coefficients = precision @ targets[:, :, None]
        pull = 0.5 * (coefficients * coefficients.mT - precision)
        steepness *= pull
        by_slopes = np.einsum("mnp,np->mp", pull @ features, features)
        by_metric = (
            np.einsum("mnp,np->mp", steepness @ features, features) - steepness.sum(axis=1) @ features**2
        )
        return np.column_stack(
            [
                self._slopes * by_slopes,
                self._metric * by_metric,
                np.einsum("mab,mab->m", pull, smooth),
                np.einsum("mab,mab->m", pull, rough),
                self.weights[:, -1] * np.einsum("mii->m", pull),
            ]
        )


def _hyperprior(relevance: Array, runs: int, caution: float) -> tuple[Array, Array]:
    """The log weights are `centre + state @ loadings`, where the state is standard normal.

    Weights vary with their group, so that a few runs can tell that an output is nearly linear, say, before
    they can tell in which features. They also vary by feature, which makes the fit sparse. That freedom
    grows with the runs, because some feature always explains a handful of them by chance.
    """
    outputs, count = relevance.shape
    # Caution trades the trend for short, rough swings: an error that is about as large everywhere.
    trend, steepness = 0.3 * relevance / (1 + 10 * caution), (1 + 60 * caution) * relevance
    centre = np.log(np.column_stack([trend, steepness, np.tile([0.3, 0.1 + caution, 1e-4], (outputs, 1))]))
    slopes, metric, variances = np.repeat(np.eye(3), [count, count, 3], axis=1)
    by_group = np.array([2 * slopes, 1.5 * metric, 3 * variances, 2 * (slopes + variances)])
    each_slope, each_length, each_variance = np.split(np.eye(2 * count + 3), [count, 2 * count])
    by_feature = 1.5 * np.vstack([each_slope, each_length, each_slope + each_length])
    loadings = np.vstack([by_group, 3 * each_variance, np.sqrt(runs / (runs + 10)) * by_feature])
    return centre, (1 - caution) * loadings
