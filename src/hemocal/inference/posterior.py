"""`sample`, and the posterior that it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, Model, as_matrix, check_count, evaluate
from hemocal.cores import one_blas_thread
from hemocal.errors import HemocalError
from hemocal.inference.burn_in import Draws
from hemocal.inference.chains import Advance, Dream, converge
from hemocal.inference.charts import Gaussianised
from hemocal.inference.diagnostics import Diagnostics
from hemocal.inference.dream import LogDensity
from hemocal.inference.optimise import maximise
from hemocal.inference.parallel import Communicator, Evaluator, checked, lead
from hemocal.inference.plan import Plan, make_plan
from hemocal.settings.sampler import Sampler
from hemocal.space import Space


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Converged draws, with the density and the forward model that they belong to."""

    space: Space
    samples: Array
    """(chains, draws, d), after burn-in, in the priors' units."""
    log_likelihoods: Array
    """(chains, draws), at the samples."""
    best: Array
    """(d,): the mode in the prior's Gaussianised coordinates. It fits the data, and is central otherwise."""
    diagnostics: Diagnostics
    log_likelihood: LogDensity
    model: Model | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """For the caller's own findings. They are saved with the draws, as JSON."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.space.names

    @cached_property
    def informed(self) -> Array:
        """(d,): the share of each prior's variance that the data removed, in Gaussianised coordinates."""
        return (1 - Gaussianised(self.space).points(self.thinned(50_000)).var(axis=0)).clip(0)

    def thinned(self, count: int) -> Array:
        """At most `count` draws, evenly spaced through all chains, as rows."""
        rows = self.samples.reshape(-1, len(self.space))
        count = min(count, len(rows))
        return rows[np.arange(count) * len(rows) // count]

    def log_density(self, x: ArrayLike) -> Array:
        """(n,), unnormalised, as a density over x in the priors' units."""
        x = self._points(x)
        density = self.space.log_prior(x)
        if (inside := density > -np.inf).any():
            density[inside] += checked(self.log_likelihood, self.names, x[inside])
        return density

    def predict(self, x: ArrayLike) -> Array:
        """(n, m): the likelihood's forward model, a column per observation."""
        if self.model is None:
            raise HemocalError("This posterior has no forward model. Pass one to `sample` as `predict`.")
        return evaluate(self.model, self._points(x), "the forward model")

    def _points(self, x: Any) -> Array:
        by_name = set(getattr(x, "columns", ())) == set(self.names)  # a data frame, in any order
        return as_matrix(x[list(self.names)] if by_name else x, "x", columns=len(self.space))

    def __repr__(self) -> str:
        chains, draws, dimension = self.samples.shape
        return (
            f"<Posterior: {dimension} parameter(s), {chains} chains of {draws} draws, "
            f"R-hat {self.diagnostics.rhat.max():.3f}, ESS {self.diagnostics.least_ess:.0f}>"
        )


def sample(
    log_likelihood: LogDensity,
    priors: Mapping[str, Any] | Space,
    seed: int = 0,
    settings: Sampler = Sampler(),  # noqa: B008 (it is frozen)
    predict: Model | None = None,
    comm: Communicator = None,
    checkpoint: Path | str | None = None,
    cost: float | None = None,
) -> Posterior:
    """Samples until the chains have converged, and raises `HemocalError` if they do not.

    Args:
        log_likelihood: maps (n, d) values to (n,). It may be -inf, and is never called outside the prior.
        priors: name to frozen `scipy.stats` distribution.
        predict: the forward model that `Posterior.predict` offers.
        comm: an mpi4py communicator whose ranks all make this call. The draws do not depend on its size.
        checkpoint: a file from which a killed run resumes, to the same draws. It is removed at the end.
        cost: roughly the seconds that one row of a batch takes. It sets the number of chains and when a
            lower ESS will do, so state it and never time it. Left out, it is 10 microseconds per parameter.
    """
    if not callable(log_likelihood):
        raise HemocalError("log_likelihood must be a function from an (n, d) array to n values.")
    check_count("seed", seed, least=0)
    space = priors if isinstance(priors, Space) else Space(priors)
    plan, engine = make_plan(settings, len(space), cost), _engine(settings.name)
    path = None if checkpoint is None else Path(checkpoint)

    def task(likelihood: Evaluator) -> tuple[Draws, Diagnostics, Array]:
        advance = engine(space, likelihood, plan)
        draws, diagnostics = converge(advance, space, likelihood, plan, seed, path)
        x, _ = draws.rows()
        best = maximise(likelihood, space, x[:: max(1, len(x) // (2 * plan.walkers + 4 * len(space)))])
        if path:
            path.unlink(missing_ok=True)
        return draws, replace(diagnostics, evaluations=likelihood.evaluations), best

    with one_blas_thread():
        draws, diagnostics, best = lead(task, partial(checked, log_likelihood, space.names), plan, comm)
    return Posterior(space, draws.x, draws.log_likelihood, best, diagnostics, log_likelihood, predict)


def _engine(name: str) -> Callable[[Space, Evaluator, Plan], Advance]:
    if name == "pydream":
        from hemocal.inference.pydream import PyDream  # an optional extra

        return PyDream
    return Dream
