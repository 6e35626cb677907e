"""The Gaussian latent variable network (Gorodetsky, Jakeman, Geraci and Eldred) and its exact posterior.

    coefficients[i] = sum over j of edges[i, j] coefficients[j] + discrepancy[i]
    y[i](x) = terms(x) @ coefficients[i] + residual[i](x)

The residual is what the basis cannot express. It is independent from point to point, but at one point it
passes along the edges as well. So shared points help as they do in control variates, however poor the basis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from hemocal.arrays import Array


@dataclass(frozen=True)
class LatentNetwork:
    """Any directed acyclic graph over the models, with its hyperparameters."""

    edges: Array
    """(models, models) weights, from the column's model to the row's."""
    residual_edges: Array
    variances: Array
    """(models, terms) of the discrepancies. Infinity is a flat prior."""
    residuals: Array
    """(models,) variances of what each model adds to its parents' residuals."""

    def residual_root(self) -> Array:
        """A square root of the covariance between the models' residuals at one point."""
        return np.linalg.inv(np.eye(len(self.edges)) - self.residual_edges) * np.sqrt(self.residuals)


class Moments:
    """Sufficient statistics of (points, terms) `terms` and (points, models) `y`, NaN where there is no run.

    Points at which the same models ran form a group, so that the posterior's cost is that of the basis.
    """

    def __init__(self, terms: Array, y: Array) -> None:
        self.groups, group_of = np.unique(~np.isnan(y), axis=0, return_inverse=True)
        members = [(terms[group_of == g], y[group_of == g][:, ran]) for g, ran in enumerate(self.groups)]
        self.grams = np.array([part.T @ part for part, _ in members])
        self.products = [values.T @ part for part, values in members]


class JointPosterior:
    """The Gaussian over all models' coefficients, given all runs."""

    def __init__(self, network: LatentNetwork, moments: Moments) -> None:
        # The unknowns are the discrepancies: they stay apart however closely two models agree.
        self._reach = np.linalg.inv(np.eye(len(network.edges)) - network.edges)
        residual_root = network.residual_root()
        couplings, pull = [], np.zeros(network.variances.shape)
        for ran, product in zip(moments.groups, moments.products, strict=True):
            whiten = np.linalg.inv(np.linalg.qr(residual_root[ran].T).R.T)
            seen = whiten @ self._reach[ran]
            couplings.append(seen.T @ seen)
            pull += seen.T @ (whiten @ product)
        precision = (
            np.tensordot(np.array(couplings), moments.grams, (0, 0)).swapaxes(1, 2).reshape(pull.size, -1)
        )
        precision.flat[:: pull.size + 1] *= 1 + 1e-14  # outweighs rounding where the runs span few terms
        precision.flat[:: pull.size + 1] += 1 / network.variances.ravel().clip(1e-40)
        self._root = cholesky(precision.T, overwrite_a=True, check_finite=False)
        discrepancies = cho_solve((self._root, False), pull.ravel(), check_finite=False)
        self.mean = self._reach @ discrepancies.reshape(pull.shape)
        """(models, terms)"""

    def deviations(self, normals: Array) -> Array:
        """(k, models, terms) draws less the mean, from (k, models * terms) standard normals."""
        discrepancies = solve_triangular(self._root, normals.T, check_finite=False).T
        return self._reach @ discrepancies.reshape(-1, *self.mean.shape)
