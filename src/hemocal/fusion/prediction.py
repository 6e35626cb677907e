"""A predicted quantity with its error bars, from whatever runs of whatever models there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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
    rows = np.sort(rng.permutation(len(draws))[:MOST_DRAWS])
    expansion = fuse(space, sources, seed)
    fused = _Fused.of(expansion, sources, draws, rows)
    gain, related = 1.0, False
    if len(sources) > 1 and sources[0].at_draws is None:
        gain = _Fused.of(fuse(space, sources[:1], seed), sources[:1], draws, rows).std_error / fused.std_error
        related = expansion.graphs.parents[sources[0].name][frozenset()] < 0.5

    some = rng.permutation(len(expansion.draws))[: 2**21 // len(rows)]
    values, residuals = fused.terms @ fused.coefficients[some].T, fused.residuals[some]
    spread = np.sqrt(np.median(values.var(axis=0) + residuals * (1 - fused.huddle)))
    values += np.sqrt(residuals) * rng.standard_normal(values.shape)
    lower, upper = np.quantile(values, [0.05, 0.95]).tolist()
    first_order, total_order = (dict(zip(space.names, s.tolist(), strict=True)) for s in expansion.sobol())
    graphs = expansion.graphs.leading(5)
    return Prediction(
        mean=float(fused.expected.mean()),
        std_error=fused.std_error,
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


@dataclass(frozen=True)
class _Fused:
    """The quantity at the parameters' draws is `terms @ coefficients[i]`, plus noise of variance `residuals[i]`."""

    terms: Array
    coefficients: Array
    residuals: Array
    huddle: float
    """How much of the residual the draws share: none when they span the prior, all when they coincide."""

    @classmethod
    def of(cls, expansion: Expansion, sources: Sequence[Source], draws: Array, rows: Array) -> Self:
        z = expansion.variables(draws[rows])
        if not np.isfinite(z).all():
            raise HemocalError(
                "Some draws lie where the priors cannot: a log prior takes positive values only."
            )
        terms = expansion.basis(z)
        # The residual consists of the terms beyond the basis, so the highest ones within it stand in for them.
        degree = expansion.basis.exponents.sum(axis=1)
        highest = terms[:, degree >= min(degree.max(), 3)]
        huddle = np.sum(highest.mean(axis=0) ** 2) / max(np.sum(np.mean(highest**2, axis=0)), 1e-300)

        for model, source in enumerate(sources):
            if source.at_draws is not None:
                known = as_matrix(source.at_draws, f"at_draws of '{source.name}'", len(draws), 1)[rows]
                weights, further, left = expansion.given(model)
                return cls(np.hstack([known, terms]), np.column_stack([weights, further]), left, huddle)
        return cls(terms, expansion.draws, expansion.residuals, huddle)

    @property
    def expected(self) -> Array:
        return self.terms @ self.coefficients.mean(axis=0)

    @property
    def std_error(self) -> float:
        variance = np.var(self.coefficients @ self.terms.mean(axis=0)) + self.huddle * self.residuals.mean()
        if len(self.terms) >= BATCHES:  # means of consecutive draws, which a Markov chain correlates
            batches = [batch.mean() for batch in np.array_split(self.expected, BATCHES)]
            variance += np.var(batches, ddof=1) / BATCHES
        return float(np.sqrt(variance))
