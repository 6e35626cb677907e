"""From the runs of several models to a posterior over the first one's polynomial expansion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.fusion.basis import Basis, Variables, total_order
from hemocal.fusion.conditional import USUAL_VARIATION, share_explored, typical_spread
from hemocal.fusion.network import JointPosterior, Moments
from hemocal.fusion.runs import Runs, Source
from hemocal.fusion.screening import Screen
from hemocal.fusion.structure import Graphs, Structure, parent_sets
from hemocal.space import Space

HIGHEST_ORDER = 24
MOST_TERMS = 1500
MOST_COEFFICIENTS = 5000  # over all models: their joint precision matrix then takes 200 MB
MOST_TABLE_ENTRIES = 5e7  # of runs times terms
DRAWS = 1024


@dataclass(frozen=True)
class Expansion:
    """The highest-fidelity model as `basis(variables(x)) @ coefficients`, plus a residual of mean zero."""

    variables: Variables
    basis: Basis
    coefficients: Array
    """(terms,) posterior mean. The first is the model's mean under the prior."""
    all_draws: Array
    """(k, models, terms) from the posterior."""
    residual_roots: Array
    """(k, models, models) square roots of the covariance between the models' residuals."""
    graphs: Graphs

    @property
    def draws(self) -> Array:
        return self.all_draws[:, 0]

    @property
    def residuals(self) -> Array:
        """(k,) the residual's variance in each draw."""
        return np.square(self.residual_roots[:, 0]).sum(axis=1)

    def given(self, model: int) -> tuple[Array, Array, Array]:
        """Where a model's value is known: each draw's weight on it, further coefficients, and variance left."""
        own, theirs = self.residual_roots[:, 0], self.residual_roots[:, model]
        weights = np.vecdot(own, theirs) / np.vecdot(theirs, theirs)
        left = np.square(own - weights[:, None] * theirs).sum(axis=1)
        return weights, self.draws - weights[:, None] * self.all_draws[:, model], left

    def sobol(self) -> tuple[Array, Array]:
        """Each input's expected first-order and total share of the variance under the prior."""
        variances = self.draws[:, 1:] ** 2
        return self.basis.sobol((variances / (variances.sum(axis=1) + self.residuals)[:, None]).mean(axis=0))


def fuse(
    space: Space,
    sources: Sequence[Source],
    seed: int = 0,
    *,
    order: int | None = None,
    max_parents: int = 2,
    edges: Sequence[tuple[str, str]] | None = None,
    integrate: bool = True,
) -> Expansion:
    """Fits the network to `sources`, the highest fidelity first.

    `order` asks for the full total-order basis; by default the runs choose one of a few hundred terms.
    `edges`, as (parent, child) names, fixes the graph; by default all within `max_parents` are weighed.
    Without `integrate`, the best graph and hyperparameters are taken as known, which understates the error.
    """
    names = [source.name for source in sources]
    if not names or len(set(names)) < len(names):
        raise HemocalError(f"Fusion needs one model or more, each with a name of its own, not {names}.")
    size = _basis_size(len(space), [np.size(source.y) for source in sources], order)
    variables = Variables(space)
    runs = Runs.merge(variables, sources)
    candidates = parent_sets(names, runs.uses, max_parents, edges)
    basis, priors = _basis_and_priors(variables, runs, size, order)
    terms = basis(runs.z)
    levels, spreads = np.nanmean(runs.y, axis=0), _spreads(runs, terms)
    y = (runs.y - levels) / spreads

    structure = Structure(terms, y, spreads, priors, candidates)
    rng, moments, unknowns = np.random.default_rng(seed), Moments(terms, y), y.shape[1] * terms.shape[1]
    networks = (
        structure.draw(int(np.clip(8e6 / unknowns**2, 8, 48)), rng) if integrate else [structure.best()]
    )
    means, draws, roots = [], [], []
    for network in networks:
        posterior = JointPosterior(network, moments)
        deviations = posterior.deviations(rng.standard_normal((DRAWS // 2 // len(networks), unknowns)))
        means.append(posterior.mean)
        draws += [posterior.mean + deviations, posterior.mean - deviations]
        roots += [network.residual_root()] * (2 * len(deviations))
    level = np.outer(levels, np.arange(terms.shape[1]) == 0)
    # A parent may depend on inputs that its child ignores. Dropping their terms averages over them.
    scale = spreads[:, None] * ~(~runs.uses @ (basis.exponents.T > 0))
    return Expansion(
        variables,
        basis,
        (level + scale * np.mean(means, axis=0))[0],
        level + scale * np.vstack(draws),
        spreads[:, None] * np.array(roots),
        structure.graphs(names),
    )


def _basis_size(inputs: int, runs: list[int], order: int | None) -> int:
    """How many terms to use. Refuses a basis that would not fit in about a minute and 2 GB."""
    if order is not None and not 1 <= order <= HIGHEST_ORDER:
        raise HemocalError(f"The order of the basis must be from 1 to {HIGHEST_ORDER}, not {order}.")
    room = int(min(MOST_TERMS, MOST_COEFFICIENTS / len(runs), MOST_TABLE_ENTRIES / max(sum(runs), 1)))
    size = math.comb(inputs + (order or 1), inputs)
    if size > room:
        fitting = [lower for lower in range(1, order or 1) if math.comb(inputs + lower, inputs) <= room]
        mend = (
            f"Lower the order to {fitting[-1]}, or leave it out to keep only the terms that matter."
            if fitting
            else "Use fewer parameters, models or runs."
        )
        raise HemocalError(
            f"A basis of order {order or 1} in {inputs} inputs has {size:,} terms, but {len(runs)} models "
            f"with {sum(runs):,} runs leave room for {room:,}. {mend}"
        )
    return size if order else min(room, inputs + int(np.clip(4 * max(runs), 60, 220)))


def _basis_and_priors(
    variables: Variables, runs: Runs, size: int, order: int | None
) -> tuple[Basis, list[Array]]:
    """The basis, and for each model the priors that its discrepancy may have."""
    screen, d = Screen(variables.quantiles), runs.z.shape[1]
    counts = (~np.isnan(runs.y)).sum(axis=0)
    # With few runs, a model's own idea of what matters would be used twice and make it too sure.
    screened = {
        model: screen.relevance(runs.z[runs.of(model)], runs.y[runs.of(model), model])
        for model, used in enumerate(runs.uses)
        if d > 1 and counts[model] >= used.sum() + 10
    }
    if order:
        basis = Basis.orthonormal(variables.quantiles, total_order(d, order))
    else:
        basis = screen.basis([*screened.values()] or [np.ones(d)], size, _stable_order(variables, runs.z))
    priors = []
    for model, used in enumerate(runs.uses):
        known = [relevance for other, relevance in screened.items() if other >= model]
        relevances = [np.mean(known, axis=0)] if known else []
        if not known or counts[model] < 2 * size:
            relevances.append(np.ones(d))
        # Runs far outside the prior, as after it is narrowed, set the distance over which a model varies.
        reach = np.fmax(np.sqrt(np.mean(runs.z[runs.of(model)] ** 2, axis=0)) / 2, 1)
        stretch = np.prod(reach ** (2 * basis.exponents[1:]), axis=1)
        priors.append(basis.decaying_priors([relevance * used for relevance in relevances]) / stretch)
    return basis, priors


def _stable_order(variables: Variables, z: Array) -> int:
    """The highest order whose polynomials stay moderate at the runs, which may lie outside the prior."""
    d = z.shape[1]
    powers = np.kron(np.arange(1, HIGHEST_ORDER + 1)[:, None], np.eye(d, dtype=int))
    extremes = np.array([np.fmin.reduce(z), np.fmax.reduce(z)])
    peaks = (
        np.abs(Basis.orthonormal(variables.quantiles, powers)(extremes)).reshape(2, -1, d).max(axis=(0, 2))
    )
    return max(2, int(np.sum(np.maximum.accumulate(peaks) < 300)))


def _spreads(runs: Runs, terms: Array) -> Array:
    """Each model's scale. One with few runs is taken to vary, for its size, as the best-known one does, and
    no less than usual unless their sizes suggest the same quantity.
    """
    linear = terms[:, 1 : 1 + runs.z.shape[1]]
    values = [runs.y[runs.of(i), i] for i in range(len(runs.uses))]
    explored = [share_explored(linear[runs.of(i)][:, used]) for i, used in enumerate(runs.uses)]
    sizes = np.sqrt(np.nanmean(runs.y**2, axis=0)).clip(1e-100)
    richest = int(np.argmax(list(map(len, values))))
    known = typical_spread(values[richest], explored[richest])
    varies = np.ptp(values[richest]) > 1e-9 * sizes[richest]
    for model, own in enumerate(values):
        # A few runs can agree by chance. The best-known model shows it, by agreeing at their points as well.
        beside = runs.y[runs.of(model), richest]
        if varies and len(own) < len(values[richest]) and np.isfinite(beside).all():
            explored[model] = beside.std() / known
    variation = min(known / sizes[richest], 1.0)
    alike = (np.abs(np.log(sizes / sizes[richest])) < 0.4) & varies
    guesses = np.where(alike, variation, max(variation, USUAL_VARIATION))
    return np.array(list(map(typical_spread, values, explored, guesses)))
