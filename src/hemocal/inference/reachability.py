"""Whether any parameters in the prior meet the targets, one by one and together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from hemocal.arrays import Array
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.optimise import maximise
from hemocal.space import Space

LIMIT = 3.0
PRIOR_POINTS = 256
TAIL = 1e-4  # of an unbounded prior, on either side, that does not count as within it


@dataclass(frozen=True)
class Fit:
    """Misfits are prediction minus target, in standard deviations of measurement and model error together.

    They are NaN for a missing observation. A search stops once it is within the limit.
    """

    misfit: Array
    """(m,) at the best point."""
    nearest: Array
    """(m,) the smallest found for each target on its own."""
    nearest_value: Array
    """(m,) the prediction there."""
    together: Array
    """(m,) at the point found whose worst misfit is least."""

    @property
    def unreachable(self) -> Array:
        """(m,) whether no point in the prior comes within three standard deviations."""
        return np.abs(self.nearest) > LIMIT

    @property
    def conflicting(self) -> Array:
        """(m,) whether the target is missed in the best compromise between them all."""
        return np.abs(self.together) > _joint_limit(self.together)

    @property
    def fits(self) -> bool:
        return not (self.unreachable.any() or self.conflicting.any())

    def problems(self, names: Sequence[str]) -> list[str]:
        """A sentence for each way in which the posterior does not fit."""
        if self.fits or self.unreachable.any():
            return [
                f"No parameters in the prior meet '{names[j]}': the nearest value is "
                f"{self.nearest_value[j]:.4g}, {abs(self.nearest[j]):.1f} standard deviations too "
                f"{'high' if self.nearest[j] > 0 else 'low'}. Widen the priors, or check the target and its units."
                for j in np.flatnonzero(self.unreachable)
            ]
        strained = np.flatnonzero(np.abs(self.together) > 0.5 * np.nanmax(np.abs(self.together)))
        misses = ", ".join(f"'{names[j]}' by {abs(self.together[j]):.1f}" for j in strained)
        return [
            f"Each target can be met, but not all together: the best compromise misses {misses} standard "
            "deviations. Add a parameter, widen the priors, or check those targets."
        ]


def check_fit(likelihood: Likelihood, space: Space, best: Array, seed: int = 0) -> Fit:
    """Searches the prior, from the posterior's (d,) best point, for whatever that point misses."""
    misfit, value = likelihood.misfit(best)[0], likelihood.predict(best)[0]
    nearest, together = misfit.copy(), misfit
    missed = np.flatnonzero(np.abs(misfit) > LIMIT)
    if not missed.size:
        return Fit(misfit, nearest, value, together)

    bounds = space.values(np.outer([0, TAIL, 1 - TAIL, 1], np.ones(len(space))))
    lower, upper = np.where(np.isfinite(bounds[[0, 3]]).all(axis=0), bounds[[0, 3]], bounds[[1, 2]])
    starts = np.vstack([best, space.values(np.random.default_rng(seed).random((PRIOR_POINTS, len(space))))])
    at_starts = likelihood.misfit(starts.clip(lower, upper))

    def search(distance: Callable[[Array], Array]) -> Array:
        def objective(x: Array) -> Array:
            return -np.nan_to_num(distance(likelihood.misfit(x.clip(lower, upper))) ** 2, nan=np.inf) / 2

        closest = np.argsort(distance(at_starts))[: 2 * len(space)]
        start = starts[closest[0]]
        if distance(at_starts)[closest[0]] > LIMIT:
            start = maximise(objective, space, starts[closest], pull=0)
        return start.clip(lower, upper)

    for j in missed:
        x = search(lambda misfits, j=j: np.abs(misfits[:, j]))  # type: ignore[misc]
        nearest[j], value[j] = likelihood.misfit(x)[0, j], likelihood.predict(x)[0, j]
    if np.nanmax(np.abs(nearest)) <= LIMIT and np.nanmax(np.abs(misfit)) > _joint_limit(misfit):
        # A high norm stands for the worst misfit, and is smooth.
        x = search(lambda misfits: np.linalg.norm(misfits[:, likelihood.measurements.seen], 16, axis=1))
        together = likelihood.misfit(x)[0]
    return Fit(misfit, nearest, value, together)


def _joint_limit(misfit: Array) -> float:
    """What the worst of these misfits exceeds by chance as rarely as one exceeds `LIMIT` (Bonferroni)."""
    return float(-ndtri(ndtr(-LIMIT) / np.count_nonzero(~np.isnan(misfit))))
