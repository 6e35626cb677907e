"""Learns which models inform which. Only a cheaper model can be a parent, so the score is a sum over models.

A model's score is its marginal likelihood given its parents' values at its points. Where a parent was not
run there, its posterior mean stands in; the score is exact when the runs are nested.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.fusion.conditional import Conditional, Hyperparameters, links_to
from hemocal.fusion.network import LatentNetwork

Parents = tuple[int, ...]


def parent_sets(
    names: list[str], uses: Array, limit: int, edges: Sequence[tuple[str, str]] | None
) -> list[list[Parents]]:
    """The sets of parents that each model may have: the one that `edges` gives, or all within `limit`."""
    # Through a parent with further inputs, a model would hand its children terms that it does not have.
    within = ~(~uses @ uses.T)
    within[0] = uses @ uses[0]
    possible = [np.flatnonzero(row).tolist() for row in np.triu(within, 1)]
    if edges is None:
        if limit < 0:
            raise HemocalError(f"max_parents must be 0 or more, not {limit}.")
        return [[chosen for size in range(limit + 1) for chosen in combinations(p, size)] for p in possible]
    allowed = {(names[parent], child) for child, ps in zip(names, possible, strict=True) for parent in ps}
    if refused := (wanted := set(map(tuple, edges))) - allowed:
        raise HemocalError(
            f"The edges {sorted(refused)} are not possible. Each must lead from a later to an earlier one of "
            f"{names}, and only the first may lack an input of its parent."
        )
    return [[tuple(i for i, parent in enumerate(names) if (parent, child) in wanted)] for child in names]


class Structure:
    """The posterior over graphs and hyperparameters.

    `y` is (points, models) in units of the `spreads`, NaN where there is no run. Each model has its rows of
    `priors` and its `candidates` for parents.
    """

    def __init__(
        self,
        terms: Array,
        y: Array,
        spreads: Array,
        priors: Sequence[Array],
        candidates: Sequence[list[Parents]],
    ) -> None:
        models = y.shape[1]
        self._paired = np.zeros((models, models), dtype=bool)
        self._conditionals: list[Conditional] = []
        means = np.zeros((models, terms.shape[1]))
        for model in reversed(range(models)):
            ran = ~np.isnan(y[:, model])
            observed = ~np.isnan(y[ran])
            # Only runs at the same points show how much of a parent's residual its child inherits.
            self._paired[model] = observed.mean(axis=0) >= 0.5
            values = np.where(observed & self._paired[model], y[ran], terms[ran] @ means.T)
            # The penalty expects about one parent, however many there are to choose from.
            penalty = np.log(max(models - 1 - model, 1))
            units = spreads / spreads[model]
            links = [
                link
                for chosen in candidates[model]
                for link in links_to(chosen, -penalty * len(chosen), units)
            ]
            conditional = Conditional(terms[ran, 1:], priors[model], values, y[ran, model], links)
            weights, discrepancy = conditional.mean()
            level = np.mean(y[ran, model] - values @ weights - terms[ran, 1:] @ discrepancy)
            means[model] = weights @ means + np.r_[level, discrepancy]
            self._conditionals.insert(0, conditional)

    def best(self) -> LatentNetwork:
        return self._network([conditional.best() for conditional in self._conditionals])

    def draw(self, pairs: int, rng: np.random.Generator) -> list[LatentNetwork]:
        draws = [conditional.draw(pairs, rng) for conditional in self._conditionals]
        return [self._network(nodes) for nodes in zip(*draws, strict=True)]

    def graphs(self, names: Sequence[str]) -> "Graphs":
        parents: dict[str, dict[frozenset[str], float]] = {name: {} for name in names}
        for options, conditional in zip(parents.values(), self._conditionals, strict=True):
            for link, probability in zip(conditional.links, softmax(conditional.log_evidence), strict=True):
                chosen = frozenset(names[parent] for parent in link.parents)
                options[chosen] = options.get(chosen, 0.0) + float(probability)
        return Graphs(parents)

    def _network(self, nodes: Sequence[Hyperparameters]) -> LatentNetwork:
        edges = np.array([node.weights for node in nodes])
        variances = np.array([np.r_[np.inf, node.variances] for node in nodes])
        # A child pinned far more tightly than a parent on other points would leave no digits for the parent.
        floor = 1e-9 * np.sum((edges * ~self._paired) ** 2, axis=1)
        residuals = np.maximum([node.residual for node in nodes], floor)
        return LatentNetwork(edges, edges * self._paired, variances, residuals)


@dataclass(frozen=True)
class Graph:
    edges: tuple[tuple[str, str], ...]
    """(parent, child) names."""
    probability: float


@dataclass(frozen=True)
class Graphs:
    """The posterior over graphs."""

    parents: dict[str, dict[frozenset[str], float]]
    """For each model, the probability of each set of parents."""

    def probability(self, edges: Iterable[tuple[str, str]]) -> float:
        """Of the graph with exactly these (parent, child) edges."""
        pairs = list(edges)
        chosen = {
            name: frozenset(parent for parent, child in pairs if child == name) for name in self.parents
        }
        return float(np.prod([options.get(chosen[name], 0.0) for name, options in self.parents.items()]))

    def leading(self, count: int) -> tuple[Graph, ...]:
        """The most probable graphs, the best first."""
        graphs = [Graph((), 1.0)]
        for name, options in self.parents.items():
            grown = [
                Graph(
                    graph.edges + tuple((parent, name) for parent in sorted(chosen)),
                    graph.probability * share,
                )
                for graph in graphs
                for chosen, share in options.items()
            ]
            graphs = sorted(grown, key=lambda graph: -graph.probability)[:count]
        return tuple(graphs)
