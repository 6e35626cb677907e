"""A predicted quantity with its error bars, from whatever runs of whatever models there are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array, as_matrix
from hemocal.errors import HemocalError
from hemocal.fusion.fuse import Expansion, fuse
from hemocal.fusion.runs import Source
from hemocal.fusion.structure import Graph
from hemocal.space import Space

__all__ = ["Prediction", "Source", "predict"]

MOST_DRAWS = 8192
BATCHES = 8
WORTHWHILE_GAIN = 1.2


@dataclass(frozen=True)
class Prediction:
    """Plain values throughout, so that `dataclasses.asdict` gives JSON."""

    mean: float
    std_error: float
    """Of the mean: the network's uncertainty, and that of averaging over a finite number of draws."""
    spread: float
    """The quantity's standard deviation over the draws."""
    interval: tuple[float, float]
    """Holds the quantity with probability 90%, the network's uncertainty included."""
    threshold: float | None
    probability: float | None
    """That the quantity exceeds the threshold, the network's uncertainty included."""
    first_order: dict[str, float]
    total_order: dict[str, float]
    """Sobol indices by parameter name. They are defined under the prior, whatever the draws."""
    runs: dict[str, int]
    edges: tuple[tuple[str, str], ...]
    """The most probable graph, as (parent, child) names."""
    graphs: tuple[Graph, ...]
    """The leading graphs and their probabilities, the best first."""
    gain: float
    """How many times larger `std_error` is from the first model's runs alone."""
    helped: bool


def predict(
    space: Space, sources: Sequence[Source], draws: Array, threshold: float | None = None, seed: int = 0
) -> Prediction:
    """Summarises the quantity that `sources[0]` gives over (k, d) `draws` from the prior or a posterior."""
    draws = as_matrix(draws, "draws", columns=len(space))
    if not len(draws):
        raise HemocalError("A prediction needs at least one draw of the parameters.")
    sources = [*sources[:1], *(source for source in sources[1:] if len(source.y))]
    if sources and len(sources[0].y) > 2 and not np.ptp(sources[0].y):
        sources = sources[:1]  # an edge of weight zero would "explain" a constant
    rng = np.random.default_rng(seed)
    draws = draws[np.sort(rng.permutation(len(draws))[:MOST_DRAWS])]
    expansion = fuse(space, sources, seed)
    terms = _terms(expansion, draws)
    std_error = _std_error(expansion, terms)
    gain, related = 1.0, False
    if len(sources) > 1:
        alone = fuse(space, sources[:1], seed)
        gain = _std_error(alone, _terms(alone, draws)) / std_error
        related = expansion.graphs.parents[sources[0].name][frozenset()] < 0.5

    some = rng.permutation(len(expansion.draws))[: 2**21 // len(draws)]
    residuals = expansion.residuals[some]
    values = terms @ expansion.draws[some].T
    spread = np.sqrt(np.median(values.var(axis=0) + residuals * (1 - _huddle(expansion, terms))))
    values += np.sqrt(residuals) * rng.standard_normal(values.shape)
    lower, upper = np.quantile(values, [0.05, 0.95]).tolist()
    first_order, total_order = (dict(zip(space.names, s.tolist(), strict=True)) for s in expansion.sobol())
    graphs = expansion.graphs.leading(5)
    return Prediction(
        mean=float(terms.mean(axis=0) @ expansion.coefficients),
        std_error=std_error,
        spread=float(spread),
        interval=(lower, upper),
        threshold=threshold,
        probability=None if threshold is None else float(np.mean(values > threshold)),
        first_order=first_order,
        total_order=total_order,
        runs={source.name: len(source.y) for source in sources},
        edges=graphs[0].edges,
        graphs=graphs,
        gain=gain,
        helped=related and gain > WORTHWHILE_GAIN,
    )


def _terms(expansion: Expansion, draws: Array) -> Array:
    z = expansion.variables(draws)
    if not np.isfinite(z).all():
        raise HemocalError("Some draws lie where the priors cannot: a log prior takes positive values only.")
    return expansion.basis(z)


def _huddle(expansion: Expansion, terms: Array) -> float:
    """How much of the residual the draws share: none when they span the prior, all when they coincide.

    The residual consists of the terms beyond the basis, so the highest ones within it stand in for them.
    """
    degree = expansion.basis.exponents.sum(axis=1)
    highest = terms[:, degree >= min(degree.max(), 3)]
    return float(np.sum(highest.mean(axis=0) ** 2) / max(np.sum(np.mean(highest**2, axis=0)), 1e-300))


def _std_error(expansion: Expansion, terms: Array) -> float:
    variance = (
        np.var(expansion.draws @ terms.mean(axis=0)) + _huddle(expansion, terms) * expansion.residuals.mean()
    )
    if len(terms) >= BATCHES:  # means of consecutive draws, which a Markov chain correlates
        batches = [batch.mean() for batch in np.array_split(terms @ expansion.coefficients, BATCHES)]
        variance += np.var(batches, ddof=1) / BATCHES
    return float(np.sqrt(variance))
