"""Bayesian linear least squares whose unknowns have lower bounds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from hemocal.arrays import Array

_MOST_PIVOTS = 60


@dataclass(frozen=True)
class Belief:
    """A Gaussian prior, cut off below. Each array is (kinds, members).

    Half of an unknown's variance is its own. The other half it shares with its kind, so that what the data
    show of some members carries over to the rest. An unknown with no spread keeps its mean.
    """

    mean: Array
    spread: Array
    floor: Array

    def allowing(self, estimate: Array) -> "Belief":
        """Widened where an earlier estimate lay far out. Repeated, this gives the prior heavy tails."""
        return replace(self, spread=np.hypot(self.spread, (estimate - self.mean) / 2))

    def most_probable(self, gram: Array, pull: Array) -> Array:
        """The posterior's mode, given X'X and X'(y - X mean) for data of unit noise."""
        precision, spread = self._precision(gram), self.spread.ravel()
        lowest = (self.floor - self.mean).ravel() / np.where(spread > 0, spread, 1)
        steps = lowest + nonnegative_minimum(precision, spread * pull - precision @ lowest)
        return np.maximum(self.mean + self.spread * steps.reshape(self.mean.shape), self.floor)

    def errors(self, gram: Array, count: int, rng: np.random.Generator) -> Array:
        """(count, kinds, members) draws of the posterior about its mode, without the bounds."""
        steps = solve_triangular(cholesky(self._precision(gram)), rng.standard_normal((len(gram), count)))
        return self.spread * steps.T.reshape(count, *self.mean.shape)

    def _precision(self, gram: Array) -> Array:
        """Of the posterior, with each unknown in units of its spread."""
        kinds, members = self.mean.shape
        spread = self.spread.ravel()
        prior = np.kron(np.eye(kinds), 2 * (np.eye(members) - 1 / (members + 1)))
        return spread[:, None] * gram * spread + prior


def nonnegative_minimum(hessian: Array, pull: Array) -> Array:
    """The x >= 0 with the least x'Hx / 2 - pull'x, by block principal pivoting (Judice and Pires 1994).

    SciPy's `nnls` frees one unknown at a time, which is too slow for a thousand of them.
    """
    free = np.ones(len(pull), bool)
    best, least = np.zeros(len(pull)), 0.0
    for _ in range(_MOST_PIVOTS):
        x = np.zeros(len(pull))
        factor = cho_factor(hessian[np.ix_(free, free)], overwrite_a=True, check_finite=False)
        x[free] = cho_solve(factor, pull[free], check_finite=False)
        if (x < 0).any():
            free &= x > 0
            continue
        # Bounds are released only from a feasible point, and only while that pays, so nothing can cycle.
        if (cost := float(-pull @ x / 2)) >= least and best.any():
            break
        best, least = x, cost
        held_back = ~free & (hessian @ x < pull)
        if not held_back.any():
            break
        free |= held_back
    return best
