"""Whether any parameters in the prior meet the targets, one by one and together."""

from collections.abc import Sequence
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
                f"{'high' if self.nearest[j] > 0 else 'low'}. "
                "Widen the priors, or check the target and its units."
                for j in _worst_by_name(names, self.nearest, self.unreachable)
            ]
        strained = _worst_by_name(
            names, self.together, np.abs(self.together) > np.nanmax(np.abs(self.together)) / 2
        )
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

    ends = space.values(np.outer([0, 1, TAIL, 1 - TAIL], np.ones(len(space))))
    bounds = np.where(np.isfinite(ends[:2]).all(axis=0), ends[:2], ends[2:])
    draws = space.values(np.random.default_rng(seed).random((PRIOR_POINTS, len(space))))
    starts = np.vstack([best, draws]).clip(*bounds)
    at_starts = likelihood.misfit(starts)

    def search(targets: Array) -> Array:
        def objective(x: Array) -> Array:
            return -(_worst(likelihood.misfit(x.clip(*bounds))[:, targets]) ** 2) / 2

        distances = _worst(at_starts[:, targets])
        closest = starts[np.argsort(distances)[: 2 * len(space)]]
        if distances.min() <= LIMIT:
            return closest[0]
        return maximise(objective, space, closest, pull=0).clip(*bounds)

    for j in missed:
        x = search(np.array([j]))
        nearest[j], value[j] = likelihood.misfit(x)[0, j], likelihood.predict(x)[0, j]
    if np.nanmax(np.abs(nearest)) <= LIMIT and np.nanmax(np.abs(misfit)) > _joint_limit(misfit):
        together = likelihood.misfit(search(likelihood.measurements.seen))[0]
    return Fit(misfit, nearest, value, together)


def _worst_by_name(names: Sequence[str], misfits: Array, among: Array) -> list[int]:
    """A waveform's points share a name, and the worst speaks for them all."""
    rising = sorted(np.flatnonzero(among).tolist(), key=lambda j: abs(misfits[j]))
    return sorted({names[j]: j for j in rising}.values())


def _worst(misfits: Array) -> Array:
    """(n,) a smooth stand-in for each row's largest misfit, infinite where the model has no answer."""
    return np.nan_to_num(np.linalg.norm(misfits, 16, axis=1), nan=np.inf, posinf=np.inf)


def _joint_limit(misfit: Array) -> float:
    """What the worst of these misfits exceeds by chance as rarely as one exceeds `LIMIT` (Bonferroni)."""
    return float(-ndtri(ndtr(-LIMIT) / np.count_nonzero(~np.isnan(misfit))))
