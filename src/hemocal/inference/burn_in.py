"""Burn-in: a population is tempered from the prior to the posterior, and the kernel is learnt on the way.

Reweighting drops walkers that would be stuck and keeps each mode at its weight. Every state that the walkers
visit joins the next population (Dau and Chopin 2022, Journal of the Royal Statistical Society B 84, 114-148).
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.inference.charts import Chart
from hemocal.inference.dream import MOVES, Kernel, LogDensity, State, step
from hemocal.inference.mixture import cover, fit_mixture, fit_single
from hemocal.inference.plan import Plan

SNAPSHOTS = 8
"""States that each walker adds to the population."""
MAX_STEPS = 100
TRAVEL = 4.0
"""A stage ends when the squared jumps of every parameter add up to this many variances."""
ACCEPTANCE = 0.3


@dataclass(frozen=True)
class Draws:
    """The paths of chains or walkers."""

    x: Array
    """(chains, draws, d)"""
    log_likelihood: Array
    """(chains, draws)"""

    @classmethod
    def of(cls, states: list[State]) -> "Draws":
        return cls(np.stack([s.x for s in states], 1), np.stack([s.log_likelihood for s in states], 1))

    def __getitem__(self, index: tuple[slice | Array, slice | Array]) -> "Draws":
        return Draws(self.x[index].copy(), self.log_likelihood[index].copy())

    def rows(self) -> tuple[Array, Array]:
        return self.x.reshape(-1, self.x.shape[2]), self.log_likelihood.ravel()


def draw_prior(rng: Generator, chart: Chart, dimension: int, log_likelihood: LogDensity, plan: Plan) -> Draws:
    """A population from the prior, given its Gaussianised chart, where the likelihood is not zero."""
    size = plan.walkers * SNAPSHOTS
    x, values, tried = np.empty((0, dimension)), np.empty(0), 0
    while len(x) < size / 4 and tried < min(256 * size, plan.max_evaluations / 4):
        fresh = chart.values(rng.standard_normal((size, dimension)))
        found = log_likelihood(fresh)
        x, values = np.vstack([x, fresh[found > -np.inf]]), np.append(values, found[found > -np.inf])
        tried += size
    if len(x) < min(2 * dimension + 4, size / 4):
        raise HemocalError(
            f"The log-likelihood is -inf at {tried - len(x):,} of {tried:,} draws from the prior, which "
            "leaves too few to start from. Move or narrow the priors to where the model holds."
        )
    rows = (np.arange(size) * len(x) // size).reshape(plan.walkers, SNAPSHOTS)
    return Draws(x[rows], values[rows])


def next_power(log_likelihood: Array, power: float) -> float:
    """The highest power of the likelihood, up to 1, at which half the population stays effective."""
    gaps = log_likelihood - log_likelihood.max()

    def bearable(rise: float) -> bool:
        weights = np.exp(rise * gaps)
        return weights.sum() ** 2 >= 0.5 * len(gaps) * (weights @ weights)

    if bearable(1 - power):
        return 1.0
    low, high = -700.0, np.log(1 - power)
    while high - low > 0.02:
        middle = (low + high) / 2
        low, high = (middle, high) if bearable(np.exp(middle)) else (low, middle)
    return power + float(np.exp(low))


def temper(
    rng: Generator,
    population: Draws,
    powers: tuple[float, float],
    scales: Array,
    charts: dict[str, Chart],
    log_likelihood: LogDensity,
    walkers: int,
) -> tuple[Draws, Kernel]:
    """Carries the population from one power of the likelihood to the next, and learns a kernel for it."""
    x, values = population.rows()
    weights = np.exp((powers[1] - powers[0]) * (values - values.max()))
    kept = resample(rng, weights > 1e-9, len(x) // 64 * 64)
    x, values, weights = x[kept], values[kept], weights[kept] / weights[kept].mean()

    name = _straightest(charts, x, values, weights)
    everyone = State.at(charts[name], x, values)
    log_target = everyone.log_prior + powers[1] * (values - values.max())
    mixture = fit_mixture(everyone.points, weights, log_target)
    if powers[1] == 1:  # before, a walker that sticks is dropped at the next reweighting
        mixture = cover(mixture, everyone.points, weights, log_target)
    # Light components get more than their share of proposals, so that a minor mode is not forgotten.
    mixture = replace(mixture, weights=0.85 * mixture.weights + 0.15 / len(mixture.weights))
    archive = everyone.points[resample(rng, weights, min(len(x), 2048))]
    kernel = Kernel(name, archive, mixture, scales, np.full(len(MOVES), 1 / len(MOVES)))
    starts = resample(rng, weights, walkers)
    state = State.at(charts[name], x[starts], values[starts])
    return _explore(rng, state, kernel, charts[name], log_likelihood, powers[1])


def resample(rng: Generator, weights: Array, count: int) -> Array:
    """Systematic resampling. It keeps the rows in order, so relatives stay neighbours."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, (np.arange(count) + rng.random()) / count * edges[-1])


def _straightest(charts: dict[str, Chart], x: Array, values: Array, weights: Array) -> str:
    """The chart in which one ellipsoid describes the population best. A part of it is enough to tell."""
    rows = np.linspace(0, len(x) - 1, min(len(x), max(512, 16 * x.shape[1]))).astype(int)
    x, values, weights = x[rows], values[rows], weights[rows]

    def score(name: str) -> float:
        state = State.at(charts[name], x, values)
        return weights @ (fit_single(state.points, weights).log_density(state.points) - state.log_prior)

    return max(charts, key=score)


def _explore(
    rng: Generator, state: State, kernel: Kernel, chart: Chart, log_likelihood: LogDensity, power: float
) -> tuple[Draws, Kernel]:
    """Tries every move, then favours those that travel furthest, until the walkers have mixed."""
    variance = kernel.archive.var(axis=0) + 1e-300
    jumps, tries = np.zeros((len(MOVES), len(variance))), np.zeros((len(MOVES), 1))
    path: list[State] = []
    while len(path) < SNAPSHOTS or (len(path) < MAX_STEPS and jumps.sum(axis=0).min() < TRAVEL):
        move = len(path) if len(path) < len(MOVES) else rng.choice(len(MOVES), p=kernel.weights)
        following, accepted = step(rng, state, kernel, move, chart, log_likelihood, power)
        # Rare long jumps count for less: they are made by the same few walkers while others stick.
        reliability = np.sqrt(min(1, accepted.mean() / ACCEPTANCE))
        jumps[move] += reliability * ((following.points - state.points) ** 2).mean(axis=0) / variance
        tries[move] += 1
        scales = kernel.scales.copy()
        scales[move] = np.clip(
            scales[move] * np.sqrt((accepted.mean() + 0.05) / (ACCEPTANCE + 0.05)), 1e-6, 1
        )
        kernel = replace(
            kernel, scales=scales, weights=_weigh(jumps / tries) if tries.all() else kernel.weights
        )
        path.append(state := following)
    return Draws.of([path[(i + 1) * len(path) // SNAPSHOTS - 1] for i in range(SNAPSHOTS)]), kernel


def _weigh(jumps: Array) -> Array:
    """Move weights that shorten the parameters' summed mixing times, from (moves, d) mean squared jumps."""
    jumps = jumps + 1e-12
    weights = np.ones(len(jumps))
    for _ in range(3):
        weights *= jumps @ (weights @ jumps) ** -2
        weights /= weights.sum()
    return 0.88 * weights + 0.12 / len(weights)  # a move that is poor on the whole may free a chain somewhere
