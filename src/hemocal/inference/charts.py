"""Coordinates to sample in. A ridge that is curved in one chart is often straight in another."""

from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from hemocal.arrays import Array
from hemocal.space import Prior, Space

_TINY = 1e-300
_FARTHEST = 37.5  # standard deviations; beyond them a tail underflows, and a positive value would become 0


class Chart(Protocol):
    def points(self, x: Array) -> Array:
        """The chart's coordinates of (n, d) parameter values."""

    def values(self, points: Array) -> Array:
        """The reverse of `points`."""

    def log_prior(self, points: Array, x: Array) -> Array:
        """The prior's (n,) log density over the chart, at `points` whose values are `x`."""


class Gaussianised:
    """The prior is a standard normal here, so there are no bounds, and what the data leave free is Gaussian.

    The unit cube cannot resolve an upper tail, so unbounded priors are mapped from their nearer end.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        priors = list(space.priors.values())
        self._other = {i: prior for i, prior in enumerate(priors) if not isinstance(prior, Prior)}
        own = [Prior(-np.inf, np.inf) if i in self._other else prior for i, prior in enumerate(priors)]
        bounds = np.array([[prior.lower, prior.upper] for prior in own], dtype=float).T
        self._inside = np.where(np.isfinite(bounds), np.nextafter(bounds, bounds[::-1]), bounds)
        self._normal = np.flatnonzero([prior.normal is not None for prior in own])
        self._mean, self._std = np.reshape([own[i].normal for i in self._normal], (-1, 2)).T
        lower, upper = self._standardised(bounds)
        self._below, self._above, self._mass = ndtr(lower), ndtr(-upper), ndtr(upper) - ndtr(lower)

    def points(self, x: Array) -> Array:
        below = self._space.unit(x)
        above = np.maximum(1 - below, np.finfo(float).epsneg)
        above[:, self._normal] = (ndtr(-self._standardised(x)) - self._above) / self._mass
        for column, prior in self._other.items():
            above[:, column] = prior.sf(x[:, column])
        return np.copysign(ndtri(np.minimum(below, above).clip(_TINY)), below - above)

    def values(self, points: Array) -> Array:
        unit = ndtr(points)
        x = self._space.values(unit)
        if self._normal.size:
            below = self._below + self._mass * unit[:, self._normal]
            above = self._above + self._mass * ndtr(-points[:, self._normal])
            normal = self._mean + self._std * np.copysign(ndtri(np.minimum(below, above)), below - above)
            x[:, self._normal] = np.exp(normal, out=normal, where=self._space.log[self._normal])
        for column, prior in self._other.items():
            if (far := points[:, column] > 5).any():
                x[far, column] = prior.isf(ndtr(-points[far, column]))
        return x.clip(*self._inside)

    def log_prior(self, points: Array, x: Array) -> Array:
        density = -0.5 * (np.einsum("nd,nd->n", points, points) + points.shape[1] * np.log(2 * np.pi))
        return np.where(
            np.isfinite(x).all(axis=1) & (np.abs(points) < _FARTHEST).all(axis=1), density, -np.inf
        )

    def _standardised(self, x: Array) -> Array:
        normal = x[:, self._normal]
        with np.errstate(divide="ignore"):
            np.log(normal, out=normal, where=self._space.log[self._normal])
        return (normal - self._mean) / self._std


class Flat:
    """The values themselves, or their logarithms where `log` says so, scaled to the prior's quartiles."""

    def __init__(self, space: Space, log: Array) -> None:
        self._space, self._log = space, log
        quartiles = space.values(np.outer([0.25, 0.75], np.ones(len(space))))
        lower, upper = np.log(quartiles, out=quartiles, where=log)
        self._centre, self._width = (lower + upper) / 2, upper - lower

    def points(self, x: Array) -> Array:
        return (np.log(x, out=x.copy(), where=self._log) - self._centre) / self._width

    def values(self, points: Array) -> Array:
        x = self._centre + self._width * points
        with np.errstate(over="ignore"):
            return np.exp(x, out=x, where=self._log)

    def log_prior(self, points: Array, x: Array) -> Array:
        stretch = (self._centre + self._width * points) @ self._log + np.log(self._width).sum()
        return self._space.log_prior(x) + stretch


def make_charts(space: Space) -> dict[str, Chart]:
    charts: dict[str, Chart] = {
        "gaussianised": Gaussianised(space),
        "linear": Flat(space, np.zeros_like(space.log)),
    }
    if space.log.any():
        charts["logarithmic"] = Flat(space, space.log)
    return charts
