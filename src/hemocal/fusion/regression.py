"""The network as an emulator: each output is the child of the low-fidelity values at the same point."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from hemocal.arrays import Array
from hemocal.cores import by_blocks, map_on_cores, one_blas_thread
from hemocal.fusion.basis import Basis, uniform_quantiles
from hemocal.fusion.conditional import (
    Conditional,
    Hyperparameters,
    Link,
    links_to,
    share_explored,
    typical_spread,
)
from hemocal.fusion.screening import Screen

ORDER = 10
FOLDS = 4
MANY_RUNS = 150  # beyond which no run sways the hyperparameters enough to flatter its own residual
# Prior variances beside the polynomials': of the other low-fidelity outputs, and of the edge's variation.
BLENDS = ((0.0, 0.0), (0.0, 0.1), (0.0, 10.0), (10.0, 0.1))


@dataclass(frozen=True)
class Features:
    """What an output is regressed on: polynomials in x, then every low-fidelity output, then its own
    low-fidelity value times each input and itself, which lets the weight of that edge vary.
    """

    basis: Basis
    low_centre: Array
    low_spread: Array

    def __call__(self, x: Array, low: Array | None) -> tuple[Array, Array]:
        """The (n, f) features that all outputs share, and the (m, n, k) that each has to itself."""
        terms = self.basis(x)[:, 1:]
        if low is None or not self.low_spread.size:
            return terms, np.empty((1, len(x), 0))
        scaled = (low - self.low_centre) / self.low_spread
        own = scaled.T[..., None]
        return np.hstack([terms, scaled]), np.dstack([own * x, own**2])

    def own(self, output: int) -> list[int]:
        """The feature that is this output's low-fidelity value, if there is one."""
        return [len(self.basis.exponents) - 1 + output] if self.low_spread.size else []

    def priors(self, output: int, relevances: list[Array]) -> Array:
        """Rows of prior variances for the features, apart from the edge's."""
        if not (m := self.low_spread.size):
            return self.basis.decaying_priors(relevances)
        others = (np.arange(m) != output) / m
        priors = np.array(
            [
                np.r_[polynomial, a * others, b * relevance / relevance.sum(), b]
                for relevance in relevances
                for polynomial, (a, b) in product(self.basis.decaying_priors([relevance]), BLENDS)
            ]
        )
        return priors / priors.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class NetworkRegression:
    """For each output, Gaussian coefficients with covariance diag(prior) - learned' learned."""

    features: Features
    feature_mean: Array
    level: Array
    coefficients: Array
    prior: Array
    learned: Array
    residual: Array
    held_out: Array

    def predict(self, x: Array, low: Array | None = None) -> Array:
        return self.level + _weighted(*self._centred(x, low), self.coefficients).T

    def variance(self, x: Array, low: Array | None = None) -> Array:
        shared, own = self._centred(x, low)

        def explained(rows: slice) -> Array:
            projected = self._project(shared[rows], own[:, rows])
            return np.vecdot(projected, projected)

        unknown = _weighted(shared**2, own**2, self.prior) - by_blocks(
            explained, len(x), self.learned[..., 0].size
        )
        return unknown.T.clip(0) + self.residual * (1 + 1 / len(self.held_out))

    def covariance(self, x_a: Array, low_a: Array | None, x_b: Array, low_b: Array | None) -> Array:
        """(m, len(x_a), len(x_b)) covariance of the error."""
        a, b = self._centred(x_a, low_a), self._centred(x_b, low_b)
        priors = np.split(self.prior[:, None], [a[0].shape[1]], axis=2)
        unknown = sum((left * prior) @ right.mT for left, right, prior in zip(a, b, priors, strict=True))
        unknown -= self._project(*a) @ self._project(*b).mT
        same = (x_a[:, None] == x_b).all(axis=-1)
        return unknown + self.residual[:, None, None] * (same + 1 / len(self.held_out))

    def _centred(self, x: Array, low: Array | None) -> tuple[Array, Array]:
        shared, own = self.features(x, low)
        count = shared.shape[1]
        return shared - self.feature_mean[0, :count], own - self.feature_mean[:, None, count:]

    def _project(self, shared: Array, own: Array) -> Array:
        """(m, n, rank) of the features along what the runs have taught."""
        count = shared.shape[1]
        return shared @ self.learned[..., :count].mT + own @ self.learned[..., count:].mT


def _weighted(shared: Array, own: Array, weights: Array) -> Array:
    """(m, n) sums of each output's features times its row of `weights`."""
    count = shared.shape[1]
    return weights[:, :count] @ shared.T + np.matvec(own, weights[:, count:])


@one_blas_thread()
def fit_network(x: Array, y: Array, low: Array | None, seed: int) -> NetworkRegression:
    """Regresses (n, m) `y` on (n, d) `x`, scaled to about [-1, 1], and on (n, m) `low` if there is one."""
    n, d = x.shape
    screen = Screen(uniform_quantiles(np.abs(x).max(axis=0).clip(1)))
    # The cheap model varies as the output does, and judging by it leaves the held-out residuals honest.
    relevances = [screen.relevance(x, column) for column in (y if low is None else low).T]
    basis = screen.basis(relevances, d + int(np.clip(4 * n, 40, 250)), ORDER)
    cheap, explored = np.empty((n, 0)) if low is None else low, share_explored(np.sqrt(3) * x)
    features = Features(basis, cheap.mean(axis=0), np.array([typical_spread(c, explored) for c in cheap.T]))
    shared, separate = features(x, low)
    order = np.random.default_rng(seed).permutation(n)
    folds = np.array_split(order, min(n, FOLDS)) if 1 < n <= MANY_RUNS else []

    def fit(output: int, hidden: Array | list[int]) -> _Fit:
        """To all runs, with hyperparameters that have not seen the `hidden` ones."""
        columns = np.hstack([shared, separate[output % len(separate)]])
        own, seen = features.own(output), np.delete(np.arange(n), hidden)
        centred, spread = y[:, output] - y[:, output].mean(), typical_spread(y[:, output], explored)
        relevance = (
            screen.relevance(x[seen], centred[seen]) if len(hidden) and not own else relevances[output]
        )
        priors = features.priors(output, [relevance] if d == 1 or n > MANY_RUNS else [np.ones(d), relevance])
        links = links_to((0,), 0.0, features.low_spread[[output]] / spread) if own else [Link()]
        posterior = Conditional(columns[seen], priors, columns[seen][:, own], centred[seen] / spread, links)
        draws = posterior.draw(32, np.random.default_rng([seed, output, *hidden]))
        return _regress(columns, centred, spread, own, draws)

    def validated(output: int) -> _Fit:
        full = fit(output, [])
        for fold in folds:
            full.held_out[fold] = fit(output, fold).held_out[fold]
        return full

    fits = map_on_cores(validated, range(y.shape[1]))
    stacked = _Fit(*map(np.array, zip(*fits, strict=True)))
    held_out = stacked.held_out.T if n > 1 else y - (0 if low is None else low)
    means = np.hstack([np.tile(shared.mean(axis=0), (len(separate), 1)), separate.mean(axis=1)])
    return NetworkRegression(features, means, y.mean(axis=0), *stacked[:-1], held_out)


class _Fit(NamedTuple):
    coefficients: Array
    prior: Array
    learned: Array
    residual: Array
    held_out: Array


def _regress(columns: Array, y: Array, spread: float, own: list[int], draws: list[Hyperparameters]) -> _Fit:
    """The best linear predictor of `y`, whose mean is zero, under `draws` that are in units of `spread`."""
    n, weights = len(y), spread * np.array([draw.weights for draw in draws])
    prior = spread**2 * np.mean([draw.variances for draw in draws], axis=0)
    residual = spread**2 * np.array([draw.residual for draw in draws]).mean()
    # The draws have seen the runs already, so the edge keeps only one run's worth of their precision.
    start = np.zeros(len(prior))
    start[own], prior[own] = weights.mean(axis=0), n * weights.var(axis=0)
    rest = y - (columns - columns.mean(axis=0)) @ start

    q, rows = np.linalg.qr(np.column_stack([np.ones(n), columns]))
    u, s, vt = np.linalg.svd(rows[1:, 1:] * np.sqrt(prior), full_matrices=False)
    u, total = q[:, 1:] @ u, s**2 + residual
    learned = (s / np.sqrt(total))[:, None] * vt * np.sqrt(prior)
    pull, precision = u @ (rest @ u / total), u**2 @ (1 / total)
    if len(s) < n - 1:  # the runs have directions that no feature reaches
        pull += (rest - u @ (rest @ u)) / residual
        precision += (1 - 1 / n - (u**2).sum(axis=1)) / residual
    coefficients = start + (rest @ u / np.sqrt(total)) @ learned
    return _Fit(coefficients, prior, learned, residual, pull / precision.clip(1e-300))
