"""Which inputs matter, so that a basis of limited size spends its terms on them."""

from collections.abc import Sequence

import numpy as np

from hemocal.arrays import Array
from hemocal.fusion.basis import Basis, leading_terms
from hemocal.fusion.conditional import Conditional, Link


class Screen:
    """Fits a small basis that treats all inputs alike, for inputs with these `quantiles`."""

    def __init__(self, quantiles: Array) -> None:
        self._quantiles, d = quantiles, quantiles.shape[1]
        self._basis = Basis.orthonormal(quantiles, leading_terms(np.ones(d), max(2 * d + 1, 60), order=6))
        self._priors = self._basis.decaying_priors([np.ones(d)])

    def relevance(self, z: Array, y: Array) -> Array:
        """(d,), with the most relevant input as 1. None is ruled out: the fit may have missed it."""
        if z.shape[1] == 1 or not np.ptp(y):
            return np.full(z.shape[1], 1e-4)  # no say in the basis
        no_parents = np.empty((len(y), 0))
        fit = Conditional(self._basis(z)[:, 1:], self._priors, no_parents, (y - y.mean()) / y.std(), [Link()])
        total = self._basis.sobol(fit.mean()[1] ** 2)[1]
        total += 0.05 * total.mean() or 1
        return total / total.max()

    def basis(self, relevances: Sequence[Array], size: int, order: int) -> Basis:
        """The `size` terms that are likeliest to matter to any of the screened outputs."""
        relevance = np.max(relevances, axis=0) / np.max(relevances)
        return Basis.orthonormal(self._quantiles, leading_terms(relevance, size, order))
