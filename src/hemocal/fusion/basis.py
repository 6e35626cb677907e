"""Polynomials that are orthonormal under the priors, and decaying priors on their coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import factorial, ndtr, ndtri

from hemocal.arrays import Array
from hemocal.space import Space

# The variance of degree k is rate**k / k**power / factorial(k)**smoothness.
RATE, POWER, SMOOTHNESS = np.array(
    [
        *[(1, power, 0) for power in (2, 4)],  # jumps and kinks
        *[(rate, 0, 0) for rate in (0.4, 0.12, 0.02, 0.001)],  # a pole, near or far
        *[(rate, 0, 1) for rate in (4, 1.5, 0.5)],  # bumps
        *[(rate, 0, 2) for rate in (10, 2, 0.3)],  # waves and exponentials
    ]
).T[..., None]

# The trapezoidal rule over normal scores integrates polynomials under any smooth prior to rounding error.
_SCORES = np.linspace(-8, 8, 401)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class Basis:
    """Products of one polynomial per input. The first term is the constant.

    `exponents` is (terms, d). The polynomials obey norm[k] p[k+1] = (z - shift[k]) p[k] - norm[k-1] p[k-1],
    where `shift` and `norm` are (order, d).
    """

    exponents: Array
    shift: Array
    norm: Array

    @classmethod
    def orthonormal(cls, quantiles: Array, exponents: Array) -> "Basis":
        """Stieltjes' procedure, for the distributions whose `quantiles` at the normal scores are given."""
        shift, norm = np.zeros((2, exponents.max(), quantiles.shape[1]))
        previous, current = np.zeros_like(quantiles), np.ones_like(quantiles)
        for k in range(len(shift)):
            shift[k] = _WEIGHTS @ (quantiles * current**2)
            following = (quantiles - shift[k]) * current - norm[k - 1] * previous
            norm[k] = np.sqrt(_WEIGHTS @ following**2)
            previous, current = current, following / norm[k]
        return cls(exponents, shift, norm)

    def __call__(self, z: Array) -> Array:
        """(n, terms). Where an input is NaN, each term is averaged over that input's prior."""
        table = np.zeros((len(self.shift) + 1, *z.T.shape))
        table[0] = 1
        for k, (shift, norm) in enumerate(zip(self.shift, self.norm, strict=True)):
            table[k + 1] = (z - shift).T * table[k] - self.norm[k - 1, :, None] * table[k - 1] * (k > 0)
            table[k + 1] /= norm[:, None]
        table[np.isnan(table)] = 0
        terms = np.ones((len(self.exponents), len(z)))
        for degrees, inputs in zip(*self._factors, strict=True):
            terms *= table[degrees, inputs]
        return terms.T

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """The degree and the input of each term's factors: far fewer than there are inputs."""
        most = np.count_nonzero(self.exponents, axis=1).max()
        inputs = np.argsort(self.exponents == 0, axis=1, kind="stable")[:, :most]
        return np.take_along_axis(self.exponents, inputs, axis=1).T, inputs.T

    def sobol(self, variances: Array) -> tuple[Array, Array]:
        """Each input's first-order and total part of the `variances` of all terms but the constant."""
        involved = self.exponents[1:] > 0
        return (variances * (involved.sum(axis=1) == 1)) @ involved, variances @ involved

    def decaying_priors(self, relevances: Sequence[Array]) -> Array:
        """Prior variances of all terms but the constant: a row for each relevance and rate of decay.

        The rows sum to 1, and the terms of one degree share its variance by their inputs' relevance.
        """
        exponents = self.exponents[1:]
        degree = exponents.sum(axis=1)
        priors = []
        for relevance in relevances:
            weight = np.prod(relevance**exponents, axis=1)
            weight /= np.maximum(np.bincount(degree, weight), 1e-300)[degree]
            priors.append(weight * RATE**degree / degree**POWER / factorial(degree) ** SMOOTHNESS)
        stacked = np.vstack(priors)
        return stacked / stacked.sum(axis=1, keepdims=True)


def uniform_quantiles(reach: Array) -> Array:
    """For `Basis.orthonormal`, of inputs that are uniform on [-reach, reach]."""
    return np.outer(2 * ndtr(_SCORES) - 1, reach)


def total_order(inputs: int, order: int) -> Array:
    """The exponents of every term whose degree is at most `order`."""
    return leading_terms(np.ones(inputs), math.comb(inputs + order, order), order)


def leading_terms(relevance: Array, size: int, order: int) -> Array:
    """The exponents of at most `size` terms of a total-order basis in which relevant inputs reach higher.

    The linear terms always belong to it. Terms that tie for the last place are all left out.
    """
    d = len(relevance)
    step = 1 - np.log(relevance) / 2
    level, cost, last = np.zeros((1, d), dtype=int), np.zeros(1), np.zeros(1, dtype=int)
    levels, costs = [level], [cost]
    for degree in range(1, order + 1):
        # Raising inputs in order reaches each term once. Powers of one input go before products.
        raised = cost[:, None] + step + 0.2 * (level == 0)
        raised[np.arange(d) < last[:, None]] = np.inf
        best = np.argsort(raised, axis=None, kind="stable")[: max(size, d)]
        rows, last = np.divmod(best[np.isfinite(raised.flat[best])], d)
        level, cost = level[rows] + np.eye(d, dtype=int)[last], raised[rows, last]
        levels.append(level)
        costs.append(cost * (degree > 1))
    cost = np.concatenate(costs).round(9)
    cut = np.sort(cost)[size] if len(cost) > size else np.inf
    return np.vstack(levels)[(cost < cut) | (cost == 0)]


class Variables:
    """What the polynomials are polynomials in: each input's coordinate (x or log x), or its normal score
    if the prior's tails are too heavy to have moments.

    Uniform and log-uniform priors so get Legendre's polynomials, and normal and log-normal ones Hermite's.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        quantiles = space.coordinates(space.values(np.tile(ndtr(_SCORES)[:, None], len(space))))
        self._heavy = ~(np.abs(quantiles).max(axis=0) < 30)
        self.quantiles = np.where(self._heavy, _SCORES[:, None], quantiles)

    def __call__(self, x: Array) -> Array:
        z = self.space.coordinates(x)
        if self._heavy.any():
            z[:, self._heavy] = ndtri(self.space.unit(x)[:, self._heavy]).clip(_SCORES[0], _SCORES[-1])
        return z
