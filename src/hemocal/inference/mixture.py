"""A mixture of Student t distributions, fitted to the walkers so that proposals can follow their shape."""

import math
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array

FOLDS = 4
MAX_COMPONENTS = 64
EM_STEPS = 4
COVER_STEPS = 3
CLOSE_FIT = 0.5
"""With this standard deviation of log(target / mixture), about 3 in 4 independent proposals are accepted."""


@dataclass(frozen=True)
class Mixture:
    weights: Array
    """(k,)"""
    means: Array
    """(k, d)"""
    factors: Array
    """(k, d, d): each turns a standard t variable into a draw from its component."""
    whiteners: Array
    """The inverses of the factors."""
    log_peaks: Array
    """(k,): each component's log density at its mean."""

    @property
    def freedom(self) -> int:
        return _freedom(self.means.shape[1])

    def distances(self, points: Array) -> Array:
        """(k, n) squared Mahalanobis distances."""
        white = self.whiteners @ (np.ascontiguousarray(points.T) - self.means[:, :, None])
        return np.einsum("kdn,kdn->kn", white, white)

    def explain(self, distances: Array) -> tuple[Array, Array]:
        """The (n,) log density at points with these distances, and each component's (k, n) share of it."""
        power = (self.freedom + self.means.shape[1]) / 2
        terms = (np.log(self.weights) + self.log_peaks)[:, None] - power * np.log(
            1 + distances / self.freedom
        )
        top = terms.max(axis=0)
        shares = np.exp(terms - top)
        total = shares.sum(axis=0)
        return top + np.log(total), shares / total

    def log_density(self, points: Array) -> Array:
        return self.explain(self.distances(points))[0]

    def colour(self, components: Array, white: Array) -> Array:
        """Gives each row of `white` the covariance of its component."""
        return (self.factors @ white.T)[components, :, np.arange(len(white))]


def fit_single(points: Array, weights: Array) -> Mixture:
    return _maximise(points, weights[None])


def fit_mixture(points: Array, weights: Array, log_target: Array) -> Mixture:
    """Splits components until the mixture matches `log_target`, or held-out points stop gaining.

    The weights have mean 1 and the rows number a multiple of 64. Related points must be neighbours,
    so that they are held out together.
    """
    held = np.arange(len(points)) * 16 // len(points) % 4 == 0
    train, test = (points[~held], weights[~held]), (points[held], weights[held] / weights[held].sum())
    best = mixture = fit_single(*train)
    best_score, stalls = -np.inf, 0
    while True:
        log_density = mixture.log_density(test[0])
        score = test[1] @ log_density
        if score > best_score + 0.02:
            best, best_score = mixture, score
        else:
            stalls += 1
        misfit = log_target[held] - log_density
        close = test[1] @ (misfit - test[1] @ misfit) ** 2 < CLOSE_FIT**2
        if close or stalls == 3 or score < best_score - 0.1:
            break
        shares = _split(mixture, *train)
        if not len(mixture.weights) < len(shares) <= MAX_COMPONENTS:
            break
        mixture = _maximise(train[0], shares)
        for _ in range(EM_STEPS):
            mixture = _maximise(train[0], _shares(mixture, *train))
    return _maximise(points, _shares(best, points, weights))


def cover(mixture: Mixture, points: Array, weights: Array, log_target: Array) -> Mixture:
    """Stretches the mixture over the points where it is too thin, because a chain would stick there."""
    emphasis = np.zeros(len(points))
    for _ in range(COVER_STEPS):
        log_density, shares = mixture.explain(mixture.distances(points))
        misfit = log_target - log_density
        lower, median, upper = np.quantile(misfit, [0.25, 0.5, 0.75])
        # Where the fit is loose everywhere, stressing a few points would only add noise.
        emphasis += weights * np.exp(((misfit - median) / max(1, upper - lower)).clip(0, 4))
        mixture = _maximise(points, shares * emphasis / emphasis.mean())
    return mixture


def _freedom(dimension: int) -> int:
    """Heavy tails keep chains from sticking, but in many dimensions they would miss a Gaussian's shell."""
    return 4 + 2 * dimension


def _shares(mixture: Mixture, points: Array, weights: Array) -> Array:
    return mixture.explain(mixture.distances(points))[1] * weights


def _maximise(points: Array, shares: Array) -> Mixture:
    """The M step of expectation-maximisation, from each component's (k, n) share of the points."""
    dimension = points.shape[1]
    counts = shares.sum(axis=1)
    kept = counts >= min(dimension + 2, counts.max())
    shares, counts = shares[kept], counts[kept]
    means = shares @ points / counts[:, None]
    offsets = (np.ascontiguousarray(points.T) - means[:, :, None]) * np.sqrt(shares / counts[:, None])[
        :, None
    ]
    folds = offsets.reshape(len(counts), dimension, FOLDS, -1).transpose(2, 0, 1, 3)
    scatter = folds @ folds.mT
    # Axes from the other folds, variances from this one (Lam 2016, Annals of Statistics 44, 928-953).
    # Directions that the data leave alike then come out alike, however many they are.
    axes = np.linalg.eigh(scatter.sum(axis=0) - scatter).eigenvectors
    variances = (axes * (scatter @ axes)).sum(axis=2, keepdims=True)
    variances, axes = np.linalg.eigh(((axes * variances) @ axes.mT).sum(axis=0))
    freedom = _freedom(dimension)
    scales = np.sqrt(np.maximum(variances, 1e-15 * variances[:, -1:] + 1e-30) * (1 - 2 / freedom))
    peak = math.lgamma((freedom + dimension) / 2) - math.lgamma(freedom / 2)
    return Mixture(
        weights=counts / counts.sum(),
        means=means,
        factors=np.ascontiguousarray(axes * scales[:, None]),
        whiteners=np.ascontiguousarray(axes.mT / scales[:, :, None]),
        log_peaks=peak - dimension / 2 * math.log(freedom * math.pi) - np.log(scales).sum(axis=1),
    )


def _split(mixture: Mixture, points: Array, weights: Array) -> Array:
    """Halves each component that has points to spare: across a gap if it has one, else its longest axis."""
    dimension = points.shape[1]
    halves = []
    for share, mean, whitener in zip(
        _shares(mixture, points, weights), mixture.means, mixture.whiteners, strict=True
    ):
        if share.sum() < 10 * (dimension + 1):
            halves.append(share)
            continue
        # The principal axes, longest last, and then the parameters' own.
        along = np.vstack([whitener, np.eye(dimension)]) @ (points - mean).T
        squares, unit_share = along * along, share / share.sum()
        second, third, fourth = (power @ unit_share for power in (squares, squares * along, squares**2))
        second += 1e-100
        # Kurtosis less squared skewness is 3 for a Gaussian, 1.8 for a uniform, and 1 for two far modes.
        unimodality = fourth / second**2 - third**2 / second**3
        side = along[unimodality.argmin() if unimodality.min() < 1.5 else dimension - 1] > 0
        halves += [share * side, share * ~side]
    return np.array(halves)
