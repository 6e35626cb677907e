"""Priors, and the maps between parameter values and the unit cube."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from hemocal.arrays import Array
from hemocal.errors import HemocalError


@dataclass(frozen=True)
class Prior:
    """Uniform, or normal when `normal` gives (mean, std), in x or in log x, and cut to [lower, upper]."""

    lower: float
    upper: float
    log: bool = False
    normal: tuple[float, float] | None = None


def _as_prior(name: str, prior: Any) -> Any:
    """The common SciPy families become a `Prior`, whose maps are far quicker; others stay as they are."""
    if isinstance(prior, Prior):
        return prior
    if not all(hasattr(prior, needed) for needed in ("dist", "ppf", "cdf", "logpdf")):
        raise HemocalError(
            f"The prior of '{name}' must be a frozen continuous scipy.stats distribution, "
            "such as scipy.stats.uniform(0, 1)."
        )
    lower, upper = prior.support()
    if np.ndim(lower) or not lower < upper:
        raise HemocalError(f"The prior of '{name}' is empty or not scalar. Check its arguments.")
    shapes, location, scale = prior.dist._parse_args(*prior.args, **prior.kwds)
    match prior.dist.name:
        case "uniform":
            return Prior(lower, upper)
        case "loguniform" | "reciprocal" if location == 0:
            return Prior(lower, upper, log=True)
        case "norm":
            return Prior(lower, upper, normal=(location, scale))
        case "lognorm" if location == 0:
            return Prior(lower, upper, log=True, normal=(math.log(scale), shapes[0]))
    return prior


class Space:
    """Named parameters with independent priors. All maps take and return (n, d) arrays."""

    def __init__(self, priors: Mapping[str, Any]) -> None:
        if not isinstance(priors, Mapping) or not priors:
            raise HemocalError("priors must be a dict from name to frozen scipy.stats distribution.")
        self.names = tuple(priors)
        self.priors = {name: _as_prior(name, prior) for name, prior in priors.items()}
        self._other = {i: p for i, p in enumerate(self.priors.values()) if not isinstance(p, Prior)}
        own = [Prior(0, 1) if i in self._other else p for i, p in enumerate(self.priors.values())]
        self.log = np.array([prior.log for prior in own])
        self._normal = np.array([prior.normal is not None for prior in own])
        self._mean, self._std = np.array([prior.normal or (0.0, 1.0) for prior in own]).T
        self._bounds = np.array([[prior.lower, prior.upper] for prior in own], dtype=float).T
        self._start, end = self._straighten(self._bounds)
        self._width = end - self._start

        unbounded = self._normal | np.isin(np.arange(len(own)), list(self._other))
        tail = np.where(unbounded, 0.01, 0.0)
        low, high = self._logged(self.values(np.array([tail, 1 - tail])))
        self._centre, self._half_width = (high + low) / 2, (high - low) / 2

    def __len__(self) -> int:
        return len(self.names)

    def values(self, unit: Array) -> Array:
        """The prior's quantiles: uniform points of the unit cube become draws from the prior."""
        x = self._start + self._width * unit
        if self._normal.any():
            x = np.where(self._normal, self._mean + self._std * ndtri(x), x)
        if self.log.any():
            np.exp(x, out=x, where=self.log)
        for column, prior in self._other.items():
            x[:, column] = prior.ppf(unit[:, column])
        return x

    def unit(self, x: Array) -> Array:
        """The reverse of `values`."""
        unit = (self._straighten(x) - self._start) / self._width
        for column, prior in self._other.items():
            unit[:, column] = prior.cdf(x[:, column])
        return unit

    def coordinates(self, x: Array) -> Array:
        """What emulators take as input: x, or log x, scaled so that the bulk of the prior is [-1, 1].

        Unlike the unit cube, these stay smooth in a prior's tails and beyond its bounds.
        """
        return (self._logged(x) - self._centre) / self._half_width

    def from_coordinates(self, coordinates: Array) -> Array:
        x = self._centre + self._half_width * coordinates
        return np.exp(x, out=x, where=self.log)

    def log_prior(self, x: Array) -> Array:
        """(n,) log density over x."""
        logged = self._logged(x)
        with np.errstate(invalid="ignore"):
            bell = -0.5 * ((logged - self._mean) / self._std) ** 2 - np.log(
                self._std * math.sqrt(2 * math.pi)
            )
            terms = np.where(self._normal, bell, 0) - np.where(self.log, logged, 0) - np.log(self._width)
        terms[(x < self._bounds[0]) | (x > self._bounds[1]) | ~np.isfinite(logged)] = -np.inf
        for column, prior in self._other.items():
            terms[:, column] = prior.logpdf(x[:, column])
        return terms.sum(axis=1)

    def design(self, runs: int, seed: int) -> Array:
        """A scrambled Sobol design over the prior. A longer one begins with the same rows."""
        from scipy.stats import qmc  # slow to import, and most stages do without it

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # runs need not be a power of 2
            return self.values(qmc.Sobol(len(self), rng=np.random.default_rng(seed)).random(runs))

    def unexplored(self, x: Array) -> list[str]:
        """A parameter that is the same at all points, or ones that only move together, if there are more than d."""
        if len(x) <= len(self):
            return []
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(self.coordinates(x).T)))
        involved = (np.abs(axes[:, 0]) > 0.01) & (variances[0] < 1e-8)
        return [name for name, is_involved in zip(self.names, involved, strict=True) if is_involved]

    def _logged(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(x, out=np.array(x, dtype=float), where=self.log)

    def _straighten(self, x: Array) -> Array:
        """The coordinates in which each prior is uniform."""
        logged = self._logged(x)
        return np.where(self._normal, ndtr((logged - self._mean) / self._std), logged)
