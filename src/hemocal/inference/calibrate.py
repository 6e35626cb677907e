"""Calibration in memory: design, adaptive rounds, emulator, posterior, and a check of the fit."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, Model, check_count, derive_seed, evaluate
from hemocal.emulators.emulator import fit_emulator
from hemocal.emulators.methods import find_method
from hemocal.errors import HemocalError
from hemocal.inference.acquisition import ROUGH, TOLERANCE, Outlook, look_ahead
from hemocal.inference.likelihood import Likelihood, fit_noise
from hemocal.inference.noise import Measurements
from hemocal.inference.plan import COST_PER_PARAMETER, emulator_cost
from hemocal.inference.posterior import Posterior, sample
from hemocal.inference.reachability import check_fit
from hemocal.settings.sampler import Sampler
from hemocal.settings.training import Training
from hemocal.space import Space

log = logging.getLogger(__name__)


def calibrate(
    high: Model | None,
    priors: Mapping[str, Any],
    observed: ArrayLike,
    std: ArrayLike,
    low: Model | None = None,
    method: str = "auto",
    runs: int = 100,
    max_runs: int | None = None,
    seed: int = 0,
    *,
    tolerance: float = TOLERANCE,
    sampler: Sampler = Sampler(),  # noqa: B008 (frozen)
    training: Training = Training(),  # noqa: B008 (frozen)
) -> Posterior:
    """The posterior over the inputs of `high`, from at most `max_runs` evaluations of it.

    Args:
        high: the costly model, from (n, d) to (n, m). With None, `low` is calibrated alone.
        priors: name to frozen `scipy.stats` distribution, in the order of the models' columns.
        observed: (m,) values, or (K, m) repeats. NaN marks a missing one.
        std: one standard deviation, (m,) of them, or an (m, m) covariance.
        low: a cheap model of the same outputs, which is evaluated freely.
        method: a name in `METHODS`. 'A' evaluates `high` at every sample, whatever the budget.
        runs: space-filling evaluations of `high`.
        max_runs: the budget. Adaptive rounds add runs until it is spent, or until the posterior's
            expected error is below `tolerance`, in Hellinger distance. Left out, it equals `runs`.

    The posterior's `details` hold the `emulator` with its runs, their number as `runs`, the `outlook` for
    more, and the `fit` to the targets, which `fits` sums up.
    """
    space = Space(priors)
    max_runs = runs if max_runs is None else max_runs
    _check_arguments(high, low, method, runs, max_runs, seed)
    if not 0 <= tolerance < 1:
        raise HemocalError(f"tolerance must be a Hellinger distance, from 0 to below 1, not {tolerance}.")
    row = find_method("low" if high is None else method, low is not None, training.flow_over)
    if high and runs < row.fewest_runs:
        raise HemocalError(
            f"Method '{method}' needs at least {row.fewest_runs} high-fidelity runs. Raise `runs`."
        )
    measurements = Measurements.of(observed, std)
    high, low = _checked(high, "`high`", measurements), _checked(low, "`low`", measurements)

    emulator = flow = None
    if high and row.emulator:
        x = space.design(runs, derive_seed(seed, "design"))
        y_low = low(x) if low else None
        # One run goes first, so that what is wrong with a model shows before the budget is spent.
        y = np.vstack([high(part) for part in np.split(x, [1]) if len(part)])
        fit = partial(fit_emulator, seed=derive_seed(seed, "fit"), space=space, settings=training)
        while len(x) < max_runs:
            guide = Likelihood(measurements, low, fit(x, y, y_low, "cokriging"), carry_error=True)
            batch = _next_round(guide, space, seed).next_batch(len(x), max_runs, tolerance)
            if not len(batch):
                break
            log.info("Adding %d adaptive run(s) to %d.", len(batch), len(x))
            x, y = np.vstack([x, batch]), np.vstack([y, high(batch)])
            y_low = low(x) if low else None
        noise = measurements.widen(measurements.std)
        emulator = fit(x, y, y_low, method, adaptive=len(x) - runs, noise=noise)
        if row.noise == "flow":
            flow = fit_noise(measurements, emulator, derive_seed(seed, "noise"), training)

    base = high if row.base == "high" else low
    likelihood = Likelihood(measurements, base, emulator, flow, carry_error=row.noise == "carried")
    posterior = sample(
        likelihood,
        space,
        derive_seed(seed, "sample"),
        sampler,
        likelihood.predict,
        cost=_cost(likelihood, space),
    )
    reached = check_fit(likelihood, space, posterior.best, seed)
    for problem in reached.problems([f"observed[{j}]" for j in range(len(measurements.seen))]):
        log.warning("The posterior does not fit. %s", problem)
    details = {
        "emulator": emulator,
        "runs": len(emulator.x) if emulator else 0,
        "outlook": look_ahead(likelihood, posterior.samples, seed),
        "fit": reached,
        "fits": reached.fits,
    }
    return replace(posterior, details=posterior.details | details)


def _next_round(likelihood: Likelihood, space: Space, seed: int) -> Outlook:
    seed = derive_seed(seed, "round")
    return look_ahead(
        likelihood, sample(likelihood, space, seed, ROUGH, cost=_cost(likelihood, space)).samples, seed
    )


def _cost(likelihood: Likelihood, space: Space) -> float:
    runs = len(likelihood.emulator.x) if likelihood.emulator else 0
    return COST_PER_PARAMETER * len(space) + emulator_cost(len(likelihood.measurements.seen), runs)


def _check_arguments(high: Any, low: Any, method: str, runs: int, max_runs: int, seed: int) -> None:
    for name, model in ("high", high), ("low", low):
        if not (model is None or callable(model)):
            raise HemocalError(f"`{name}` must be a function from an (n, d) array to an (n, m) array.")
    if high is None and (low is None or method not in ("auto", "low")):
        raise HemocalError(f"Method {method!r} needs `high`. Without it, pass `low` and leave `method` out.")
    check_count("runs", runs, least=0 if high is None or method in ("A", "low") else 1)
    check_count("max_runs", max_runs, least=runs)
    check_count("seed", seed, least=0)


def _checked(model: Model | None, name: str, measurements: Measurements) -> Model | None:
    return None if model is None else partial(_evaluate, model, name, len(measurements.seen))


def _evaluate(model: Model, name: str, outputs: int, x: Array) -> Array:
    y = evaluate(model, x, name)
    if y.shape[1] != outputs:
        raise HemocalError(
            f"{name} returns {y.shape[1]} output(s), but observed has {outputs}. Give a value for each "
            f"output, with NaN for a missing one, or shape (K, {y.shape[1]}) for K repeats."
        )
    return y
