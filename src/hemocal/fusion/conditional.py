"""One model given its parents, with the hyperparameters and the choice of parents integrated out.

    y = constant + parents @ weights + terms @ discrepancy + residual

The constant has a flat prior and the edge weights a Gaussian one. The discrepancy and the residual (what
the basis cannot express) share one unknown variance. The posterior is computed on a grid over the prior
of the discrepancy, the residual's share and that variance, so there is no optimiser to fail. One
eigendecomposition for each prior serves the whole grid and every set of parents.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, logsumexp

from hemocal.arrays import Array
from hemocal.fusion.kernel import doubt

USUAL_VARIATION = 0.2  # of a quantity over the prior, as a share of its size
# The smallest share keeps every later factorisation well within double precision.
_RESIDUAL_SHARES = 1 / (1 + np.logspace(10, -1.5, 24))
# A rich basis often leaves next to no residual, so the smallest share has most of the prior.
_SHARE_PRIOR = 0.75 * np.eye(len(_RESIDUAL_SHARES))[0] + 0.25 / len(_RESIDUAL_SHARES)
_VARIANCE_STEPS = np.arange(-6, 9)


@dataclass(frozen=True)
class Link:
    """A hypothesis: these columns are the parents, and their weights are about `centre` +- `width`."""

    parents: tuple[int, ...] = ()
    log_prior: float = 0.0
    centre: float = 0.0
    width: float = 1.0


@dataclass(frozen=True)
class Hyperparameters:
    """A weight for each possible parent, the discrepancy's prior variances and the residual variance."""

    weights: Array
    variances: Array
    residual: float


def links_to(parents: tuple[int, ...], log_prior: float, unit_weights: Array) -> list[Link]:
    """The hypotheses for a set of parents. `unit_weights` are the weights that mean "the same quantity".

    A lone parent that varies about as much as its child probably approximates it. Saying so is worth a run.
    """
    if len(parents) != 1 or not 0.2 < (centre := float(unit_weights[parents[0]])) < 5:
        return [Link(parents, log_prior)]
    alike = np.log(2) - 4 * np.log(centre) ** 2
    return [Link(parents, log_prior - np.log(2)), Link(parents, log_prior + alike, centre, centre / 10)]


def share_explored(linear_terms: Array) -> float:
    """How widely runs lie, as a share of the prior's width."""
    return float(min(np.sqrt(linear_terms.var(axis=0).mean()), 1))


def typical_spread(y: Array, explored: float, variation: float = USUAL_VARIATION) -> float:
    """A scale for y over the whole prior, even from one run or from runs that show only the share `explored`.

    It starts from y varying by the share `variation` of its size, a guess that fades with each run.
    """
    size = np.sqrt(np.mean(y**2)) or 1.0
    guess = size * max(variation * doubt(len(y)), 1e-12)
    return float(np.hypot(y.std() / max(explored, 0.05), guess))


class Conditional:
    """The posterior, for (n, terms) `terms` without the constant, rows of `priors` on their coefficients
    that sum to 1, (n, k) `parents` and (n,) `y`. The last two are in units of their spread.
    """

    def __init__(self, terms: Array, priors: Array, parents: Array, y: Array, links: Sequence[Link]) -> None:
        self.links, self._priors, self._parent_count = links, priors, parents.shape[1]
        # Dropping the first row integrates the constant out; the rest stand for any number of runs.
        columns = np.column_stack([np.ones(len(y)), terms, parents, y])
        rows = np.asarray(np.linalg.qr(columns, mode="r"))[1:, 1:]
        self._terms, data = np.hsplit(rows, [terms.shape[1]])
        power, self._axes = np.linalg.eigh((self._terms * priors[:, None]) @ self._terms.T)
        self._data = self._axes.mT @ data
        share = _RESIDUAL_SHARES[:, None]
        self._precision = 1 / ((1 - share) * power[:, None].clip(0) + share)
        freedom = len(y) - 1
        log_volume = (freedom - len(rows)) * np.log(_RESIDUAL_SHARES) - np.log(self._precision).sum(axis=-1)

        self._grids = [_Grid(link, self._data, self._precision, log_volume, freedom) for link in links]
        log_mass = np.array([grid.log_mass for grid in self._grids])  # (link, prior, share, variance)
        log_mass += np.log(_SHARE_PRIOR / len(priors))[:, None]
        self.log_evidence = logsumexp(log_mass, axis=(1, 2, 3))
        """For each link, the log of its prior times its marginal likelihood."""
        self._mass = np.exp(log_mass - logsumexp(log_mass))

    def mean(self) -> tuple[Array, Array]:
        """The posterior means of the edge weights and of the discrepancy's coefficients."""
        weights = np.zeros((*self._precision.shape[:2], self._parent_count))
        for grid, mass in zip(self._grids, self._mass, strict=True):
            weights[..., grid.link.parents] += np.einsum("pvs,pvsk->pvk", mass, grid.weights)
        mix = np.concatenate([-weights, self._mass.sum(axis=(0, 3))[..., None]], axis=-1)
        pull = np.einsum("v,pvr->pr", 1 - _RESIDUAL_SHARES, self._precision * (mix @ self._data.mT))
        discrepancy = self._priors * (np.matvec(self._axes, pull) @ self._terms)
        return weights.sum(axis=(0, 1)), discrepancy.sum(axis=0)

    def best(self) -> Hyperparameters:
        """The hyperparameters with the highest penalised marginal likelihood, under the best link."""
        link = int(self.log_evidence.argmax())
        return self._at(
            link * self._mass[0].size + int(self._mass[link].argmax()), np.zeros(self._parent_count)
        )

    def draw(self, pairs: int, rng: np.random.Generator) -> list[Hyperparameters]:
        """Stratified draws, in pairs whose edge weights mirror each other, so that few are enough."""
        # Sorted by link, then by the error they imply, the cells give each stratum its like.
        variance = np.array([grid.variance for grid in self._grids])
        order = np.argsort((variance * np.sqrt(_RESIDUAL_SHARES)[:, None]).reshape(len(variance), -1))
        order = (order + order.shape[1] * np.arange(len(order))[:, None]).ravel()
        quantiles = (rng.permutation(pairs) + 0.5) / pairs
        cells = order[np.searchsorted(self._mass.flat[order].cumsum(), quantiles)]
        normals = rng.standard_normal((pairs, self._parent_count))
        return [self._at(cell, sign * z) for cell, z in zip(cells, normals, strict=True) for sign in (1, -1)]

    def _at(self, cell: int, normal: Array) -> Hyperparameters:
        link, prior, share, step = np.unravel_index(cell, self._mass.shape)
        grid = self._grids[link]
        variance, parents = grid.variance[prior, share, step], list(grid.link.parents)
        weights = np.zeros(self._parent_count)
        deviation = grid.link.width * np.sqrt(variance / (variance + grid.information[prior, share]))
        weights[parents] = grid.weights[prior, share, step]
        weights[parents] += grid.axes[prior, share] @ (deviation * normal[parents])
        residual = variance * _RESIDUAL_SHARES[share]
        return Hyperparameters(weights, (variance - residual) * self._priors[prior], residual)


class _Grid:
    """One link's posterior mass over (prior, residual share, variance), its weights integrated out."""

    def __init__(self, link: Link, data: Array, precision: Array, log_volume: Array, freedom: int) -> None:
        self.link = link
        parents = data[..., link.parents]
        columns = np.dstack([link.width * parents, data[..., -1] - link.centre * parents.sum(axis=-1)])
        gram = (columns.mT[:, None] * precision[:, :, None]) @ columns[:, None]
        information, self.axes = np.linalg.eigh(gram[..., :-1, :-1])
        self.information = information.clip(1e-13 * information.sum(axis=-1, keepdims=True) + 1e-30)
        pull = np.vecmat(gram[..., -1, :-1], self.axes)
        explained, total = pull**2 / self.information, gram[..., -1, -1]
        misfit = np.maximum(total - explained.sum(axis=-1), 1e-13 * total) + 1e-18 * freedom

        # The nodes follow the likelihood, which narrows as the runs grow.
        spare = freedom - len(link.parents)
        step = 1.3 * np.sqrt(2 / max(spare, 1))
        middle = np.log(misfit / spare) if spare > 0 else np.full_like(misfit, -3.0)
        log_variance = middle[..., None] + step * _VARIANCE_STEPS
        self.variance = np.exp(log_variance)
        widened = self.information[:, :, None] + self.variance[..., None]
        self.weights = link.centre + link.width * (pull[:, :, None] / widened) @ self.axes.mT

        deviance = log_volume[..., None] + spare * log_variance + misfit[..., None] / self.variance
        deviance += (np.log(widened) + explained[:, :, None] / widened).sum(axis=-1)
        # A beta-prime prior: an orphan's variance is near 1, and a child's may be any amount smaller.
        shape = 1 / 3 if link.parents else 2
        log_prior = shape * log_variance - (shape + 1.5) * np.log1p(self.variance) - betaln(shape, 1.5)
        self.log_mass = link.log_prior + log_prior + np.log(step) - deviance / 2
