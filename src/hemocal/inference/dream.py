"""One step of DREAM(ZS) for all chains at once, with two further moves round a fitted mixture.

DREAM(ZS): ter Braak and Vrugt (2008), Statistics and Computing 18, 435-446; Laloy and Vrugt (2012), Water
Resources Research 48, W01526. The t-pCN move: Grumitt, Karamanis and Seljak (2024), Inverse Problems 40.

A move returns proposals and the log of their Hastings ratio. For a fixed kernel each keeps detailed balance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from hemocal.arrays import Array
from hemocal.inference.charts import Chart
from hemocal.inference.mixture import Mixture

LogDensity = Callable[[Array], Array]
"""Maps (n, d) points to (n,) values."""
Proposal = tuple[Array, Array | float]


@dataclass(frozen=True)
class Kernel:
    """Everything that burn-in learns."""

    chart: str
    archive: Array
    """Past states, whose differences are DREAM's jumps."""
    mixture: Mixture
    scales: Array
    """Each move's step, as a fraction of its longest."""
    weights: Array
    """How often each move is made."""


@dataclass(frozen=True)
class State:
    """One row per chain."""

    points: Array
    x: Array
    log_prior: Array
    log_likelihood: Array

    @classmethod
    def at(cls, chart: Chart, x: Array, log_likelihood: Array) -> "State":
        points = chart.points(x)
        return cls(points, x, chart.log_prior(points, x), log_likelihood)


def differential(rng: Generator, points: Array, kernel: Kernel, scale: float, crossover: float) -> Proposal:
    """Jumps by the difference of two past states, in a random subspace."""
    count = len(points)
    first, second = kernel.archive[rng.integers(len(kernel.archive), size=(2, count))]
    lots = rng.random(points.shape)
    moved = lots <= np.maximum(crossover, lots.min(axis=1, keepdims=True))
    rate = scale * 2.38 / np.sqrt(2 * moved.sum(axis=1)) * rng.uniform(0.5, 1.5, count)
    rate[rng.random(count) < 0.1] = 1  # the whole difference leads from one mode to another
    return points + moved * rate[:, None] * (first - second), 0.0


def snooker(rng: Generator, points: Array, kernel: Kernel, scale: float) -> Proposal:
    """Jumps along the line to a past state, by the difference of two others projected onto that line."""
    count, dimension = points.shape
    anchor, first, second = kernel.archive[rng.integers(len(kernel.archive), size=(3, count))]
    line = points - anchor
    projection = ((first - second) * line).sum(axis=1) / ((line * line).sum(axis=1) + 1e-300)
    stretch = scale * rng.uniform(1.2, 2.2, count) * projection
    return points + stretch[:, None] * line, (dimension - 1) * np.log(np.abs(1 + stretch))


def independent(rng: Generator, points: Array, kernel: Kernel, scale: float) -> Proposal:
    """A fresh draw from the mixture. This is what weighs separate modes against each other."""
    mixture, count = kernel.mixture, len(points)
    components = _choose(rng, mixture.weights[:, None], count)
    spread = np.sqrt(mixture.freedom / rng.chisquare(mixture.freedom, (count, 1)))
    noise = mixture.colour(components, rng.standard_normal(points.shape))
    proposed = mixture.means[components] + spread * noise
    log_density = mixture.log_density(np.concatenate([points, proposed]))
    return proposed, log_density[:count] - log_density[count:]


def crank_nicolson(rng: Generator, points: Array, kernel: Kernel, scale: float) -> Proposal:
    """A partial refresh within one component. It leaves the mixture invariant, in any dimension."""
    mixture, (count, dimension) = kernel.mixture, points.shape
    distances = mixture.distances(points)
    log_density, shares = mixture.explain(distances)
    components = _choose(rng, shares, count)
    distance = distances[components, np.arange(count)]
    spread = np.sqrt((mixture.freedom + distance) / rng.chisquare(mixture.freedom + dimension, count))
    noise = mixture.colour(components, rng.standard_normal(points.shape))
    centres = mixture.means[components]
    proposed = centres + np.sqrt(1 - scale**2) * (points - centres) + scale * spread[:, None] * noise
    return proposed, log_density - mixture.log_density(proposed)


def _choose(rng: Generator, probabilities: Array, count: int) -> Array:
    return (probabilities.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)


Move = Callable[[Generator, Array, Kernel, float], Proposal]
# Each crossover rate is a move of its own, so learning the moves' weights adapts the subspace sampling.
MOVES: tuple[Move, ...] = (
    independent,
    crank_nicolson,
    snooker,
    *(partial(differential, crossover=rate) for rate in (0.05, 1 / 3, 1.0)),
)


def step(
    rng: Generator,
    state: State,
    kernel: Kernel,
    move: int,
    chart: Chart,
    log_likelihood: LogDensity,
    power: float = 1.0,
) -> tuple[State, Array]:
    """The next state under prior * likelihood ** power, and which chains moved.

    A proposal outside the prior is rejected unseen by the likelihood; folding it back would bias the draws.
    """
    points, log_ratio = MOVES[move](rng, state.points, kernel, kernel.scales[move])
    x = chart.values(points)
    log_prior = chart.log_prior(points, x)
    inside = np.isfinite(log_prior)
    proposed = np.full(len(x), -np.inf)
    proposed[inside] = log_likelihood(x[inside])
    log_ratio = log_ratio + log_prior - state.log_prior + power * (proposed - state.log_likelihood)
    accepted = -rng.standard_exponential(len(x)) < log_ratio
    following = State(
        np.where(accepted[:, None], points, state.points),
        np.where(accepted[:, None], x, state.x),
        np.where(accepted, log_prior, state.log_prior),
        np.where(accepted, proposed, state.log_likelihood),
    )
    return following, accepted
