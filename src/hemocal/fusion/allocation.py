"""How to spend a budget on the models so that a sampling estimator's variance is least."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix
from hemocal.errors import HemocalError, suggest


def allocate(method: str, covariance: ArrayLike, costs: ArrayLike, budget: float) -> list[int]:
    """The `runs` for `estimate_mean`, with 0 for a model that is not worth its cost.

    `covariance` is between the models, from a pilot, and `costs` are those of one run. For `control_variates`
    the cheap models' means are taken as known: theory gives no allocation otherwise.
    """
    if method not in _RULES:
        raise HemocalError(f"There is no best allocation for method '{method}'. {suggest(method, _RULES)}")
    cost = as_matrix(costs, "costs", columns=1)[:, 0]
    between = as_matrix(covariance, "covariance", len(cost), len(cost))
    if cost.min() <= 0 or between[0, 0] <= 0:
        raise HemocalError("The costs and the first model's variance must be positive.")

    best, least = None, np.inf
    useful = [model for model in range(1, len(cost)) if between[model, model] > 0]
    for chosen in ([0, *rest] for size in range(len(useful) + 1) for rest in combinations(useful, size)):
        variances, runs_per_point = _RULES[method](between[np.ix_(chosen, chosen)])
        point_costs = runs_per_point @ cost[chosen]
        points = _points(variances, point_costs, budget)
        runs = points @ runs_per_point
        nested = (np.diff(runs) >= 0).all() and variances.min() > -1e-12 * between[0, 0]
        if (
            points.min() >= 2
            and (nested or method != "mfmc")
            and (variance := variances @ (1 / points)) < least
        ):
            best, least = np.bincount(chosen, runs, len(cost)), variance
    if best is None:
        raise HemocalError(
            f"A budget of {budget:g} does not buy 2 runs of the first model, at {cost[0]:g} each."
        )
    return best.astype(int).tolist()


def _points(variances: Array, costs: Array, budget: float) -> Array:
    """Minimises sum(variances / points) within the budget, with at least 2 of each if it allows."""
    shares, points = np.sqrt(variances.clip(1e-300) / costs), np.zeros(len(costs))
    free, left = np.ones(len(costs), dtype=bool), float(budget)
    # The scarcest goes first, so that what rounding it saves or costs falls to the others.
    for level in np.argsort(shares):
        points[level] = max(2, np.floor(left * shares[level] / (shares @ (costs * free)) + 1e-9))
        free[level], left = False, left - points[level] * costs[level]
    return points * (left > -1e-9 * budget)


# Each rule writes the variance as sum(variances / points), and says which models run at each point.


def _monte_carlo(covariance: Array) -> tuple[Array, Array]:
    return covariance[0, :1], np.eye(1, len(covariance))


def _multilevel(covariance: Array) -> tuple[Array, Array]:
    differences = np.eye(len(covariance)) - np.eye(len(covariance), k=1)
    return np.diag(differences @ covariance @ differences.T), np.abs(differences)


def _multifidelity(covariance: Array) -> tuple[Array, Array]:
    explained = covariance[0] ** 2 / np.diag(covariance)
    return -np.diff(explained, append=0), np.eye(len(covariance))


def _control_variates(covariance: Array) -> tuple[Array, Array]:
    explained = covariance[0, 1:] @ np.linalg.pinv(covariance[1:, 1:]) @ covariance[1:, 0]
    return covariance[0, :1] - explained, np.ones((1, len(covariance)))


_RULES = {
    "mc": _monte_carlo,
    "mlmc": _multilevel,
    "mfmc": _multifidelity,
    "control_variates": _control_variates,
}
