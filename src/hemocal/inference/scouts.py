"""A search for modes that tempering has lost.

While the likelihood is weak, a narrow mode holds far less mass than a broad one, however heavy it is in the
end, and no walker stays there. An optimiser still finds it. What is added here only seeds burn-in: the
moves set the final weights, and empty a mode that does not matter.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from hemocal.arrays import Array
from hemocal.inference.burn_in import Draws, resample
from hemocal.inference.charts import Chart, Gaussianised
from hemocal.inference.dream import LogDensity, State
from hemocal.inference.mixture import Mixture
from hemocal.inference.optimise import DIFFERENCE, Height, climb, make_height
from hemocal.inference.plan import Plan

SCOUTS, PROBES = (4, 64), (256, 16384)  # at least, and at most
SECONDS = 5
"""The stated cost that the probes may have, and the scouts again."""
ITERATIONS = 30
MAX_MODES = 8
NEGLIGIBLE = 1e-3
"""A share of the posterior."""


def restore_modes(
    rng: Generator,
    population: Draws,
    mixture: Mixture,
    chart: Chart,
    gaussianised: Gaussianised,
    log_likelihood: LogDensity,
    plan: Plan,
) -> Draws | None:
    """The population with walkers in each mode that it lacks, or None. `mixture` fits it in `chart`."""
    x, values = population.rows()
    dimension = x.shape[1]

    def excess(x: Array, values: Array) -> Array:
        """log(posterior / mixture). Over the population it is about the log of the mass found so far."""
        state = State.at(chart, x, values)
        return state.log_prior + values - mixture.log_density(state.points)

    height = make_height(log_likelihood, gaussianised)
    starts = _starts(rng, x, gaussianised, log_likelihood, plan)
    peaks, tops, axes = climb(height, starts, np.eye(dimension), ITERATIONS, tolerance=0.05)
    peak_x, known = gaussianised.values(peaks), excess(x, values)
    log_mass = np.median(known)
    # No mode is wider than the prior, so its mass is at most exp(its height).
    lost = tops > log_mass + np.log(NEGLIGIBLE)
    lost &= excess(peak_x, tops + (peaks**2).sum(axis=1) / 2) > known.max()

    parts, log_masses = [(x, values)], [log_mass]
    for _ in range(MAX_MODES):
        if not lost.any():
            break
        best = np.where(lost, tops, -np.inf).argmax()
        factor = _laplace(height, peaks[best], axes[best])
        lost &= (np.linalg.solve(factor, (peaks - peaks[best]).T) ** 2).sum(axis=0) > 9 + 2 * dimension
        noise = rng.standard_normal((plan.walkers, dimension))
        points = peaks[best] + noise @ factor.T
        heights = height(points)
        log_weights = heights + (noise**2).sum(axis=1) / 2 + np.linalg.slogdet(factor).logabsdet
        if (found := logsumexp(log_weights) - np.log(len(noise))) > log_mass + np.log(NEGLIGIBLE):
            usable = heights > np.median(heights) - 10 - dimension
            parts.append(
                (gaussianised.values(points[usable]), (heights + (points**2).sum(axis=1) / 2)[usable])
            )
            log_masses.append(found)
    return _merge(rng, parts, np.array(log_masses), population) if len(parts) > 1 else None


def _starts(
    rng: Generator, found: Array, chart: Gaussianised, log_likelihood: LogDensity, plan: Plan
) -> Array:
    """Where the scouts set out: mostly at draws from the prior that slope away from the `found` posterior.

    That test takes two evaluations and not a whole climb, so it reaches basins that are far smaller.
    """
    dimension = found.shape[1]
    scouts = int(np.clip(SECONDS / (plan.cost * ITERATIONS * (dimension + 8)), *SCOUTS))
    probes = int(np.clip(min(SECONDS / plan.cost / 2, 1024 * dimension**2), *PROBES))
    points = rng.standard_normal((probes, dimension))
    x, known = chart.values(points), found[:: max(1, len(found) // 64)]
    anchors = chart.points(known)
    nearest = known[np.argmin((anchors**2).sum(axis=1) - 2 * points @ anchors.T, axis=1)]
    values, nearer = (
        np.concatenate([log_likelihood(part) for part in np.array_split(rows, 1 + len(x) // 4096)])
        for rows in (x, x + 0.01 * (nearest - x))
    )
    possible, away = values > -np.inf, nearer < values
    anywhere = _summits(points[possible], values[possible], scouts // 4)
    return np.vstack([anywhere, _summits(points[away], values[away], scouts - len(anywhere)), anchors[:1]])


def _summits(points: Array, values: Array, count: int) -> Array:
    """The good points that are furthest from any better one, and so likely to lie on different hills."""
    ranked = points[np.argsort(-values, kind="stable")[:1024]].astype(np.float32)
    squares = (ranked**2).sum(axis=1)
    distances = squares - 2 * ranked @ ranked.T
    isolation = distances.min(axis=1, where=np.tri(len(ranked), k=-1, dtype=bool), initial=np.inf) + squares
    return ranked[np.argsort(-isolation, kind="stable")[:count]].astype(float)


def _laplace(height: Height, peak: Array, axes: Array) -> Array:
    """A square root of the covariance of the Gaussian that has the surface's curvature at the peak."""
    first, second = np.triu_indices(len(peak))
    steps = DIFFERENCE * (axes.T[first] + axes.T[second])
    along = np.zeros_like(axes)
    with np.errstate(invalid="ignore", over="ignore"):
        bends = (2 * height(peak) - height(peak + steps) - height(peak - steps)) / DIFFERENCE**2
    along[first, second] = along[second, first] = np.where(np.abs(bends) < 1e100, bends, 0)
    inverse = np.linalg.inv(axes)
    precisions, directions = np.linalg.eigh(
        inverse.T @ (along - (along.diagonal() + along.diagonal()[:, None]) / 4) @ inverse / 2
    )
    return directions / np.sqrt(precisions.clip(1))


def _merge(rng: Generator, parts: list[tuple[Array, Array]], log_masses: Array, like: Draws) -> Draws:
    """Every part gets enough rows to be fitted, dealt out so that each fold of the fit sees it."""
    shares = np.maximum(np.exp(log_masses - logsumexp(log_masses)), 0.2)
    x, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    weights = np.concatenate(
        [np.full(len(v), share / len(v)) for share, (_, v) in zip(shares, parts, strict=True)]
    )
    rows = resample(rng, weights, like.log_likelihood.size).reshape(-1, like.x.shape[1])
    rows = rng.permutation(rows)
    return Draws(x[rows], values[rows])
