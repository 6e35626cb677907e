"""What the waveforms say about a refitted circuit's error, before any observed quantity is compared."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import DISTAL_PRESSURE
from hemocal.circuits.refit import DRAWS, Refit
from hemocal.errors import HemocalError
from hemocal.fusion.kernel import Kernel
from hemocal.waveforms import INLET, MMHG, Slot, Values, Waveforms, Waves

Measure = Callable[[Waves], Array]
"""Maps n samples' waveforms to their (n, m) observed quantities."""

PROBES = 256
"""Enough draws from the prior for 150 parameters. Fewer parameters use only the first of them."""

_MOST_FOR_CROSS_TERMS = 6
_STEP = 0.1  # of each error in the vessels' values: small enough for the response to be linear
_VARYING = 0.3  # of the misfit that may change across the prior
_ROUGH = 0.25  # of it that is a run's own, as from stopping short of the periodic state
_SOLVER_ERROR = 1e-5  # relative


@dataclass(frozen=True)
class ErrorPrior:
    trend: Array
    """(terms, m) coefficients of `polynomial`: the expected error."""
    size: Array
    """(m,) how much the error is expected to vary about the trend."""
    kernel: Kernel
    """How it varies, in units of `size`."""
    correlation: Array


@dataclass(frozen=True)
class _Shifted:
    """A circuit's waveforms plus their mean gap to the runs, on the runs' time steps."""

    waves: Waves
    runs: Waveforms
    at_runs: Waves
    lead: float
    delays: Array | None = None
    """If given, the gap's delay in each sample, in steps."""

    @property
    def period(self) -> float:
        return self.waves.period

    def pressure(self, site: str) -> Array:
        return self._shift(lambda waves: waves.pressure(site), self.lead / self.period)

    def flow(self, site: str) -> Array:
        return self._shift(lambda waves: waves.flow(site), 0)

    def mean_flow(self, site: str) -> Array:
        return self.waves.mean_flow(site) + np.mean(self.runs.mean_flow(site) - self.at_runs.mean_flow(site))

    def _shift(self, read: Callable[[Waves], Array], ahead: float) -> Array:
        series, runs, at_runs = map(read, (self.waves, self.runs, self.at_runs))
        points = runs.shape[1]
        phases = np.arange(points) / points + ahead
        gap = (runs - _at_phases(at_runs, phases)).mean(axis=0)
        if self.delays is not None:
            gap = gap.take(np.arange(points) - self.delays[:, None], mode="wrap")
        return _at_phases(series, phases) + gap


def polynomial(x: Array) -> Array:
    """1 and x, with every product of two while they are few."""
    first, second = np.triu_indices(x.shape[1] if x.shape[1] <= _MOST_FOR_CROSS_TERMS else 0)
    # Curvature is known only inside the prior, so it stops growing outside.
    inside = x.clip(-1.5, 1.5)
    return np.column_stack([np.ones(len(x)), x, inside[:, first] * inside[:, second]])


def error_prior(
    fit: Refit,
    solve: Callable[[Values], Waves],
    runs: Waveforms,
    at_runs: Waves,
    measure: Measure,
    probe_x: Array,
    probe_values: Values,
    seed: int,
) -> ErrorPrior:
    """Pushes the misfit, and the doubt about the vessels' values, through to the quantities at the probes.

    `solve` solves the refitted circuit, and gave `at_runs` for the `runs`.
    """
    x = probe_x[: 32 + 3 * polynomial(probe_x[:1]).size // 2]  # enough to fit its terms
    values = {slot: column[: len(x)] for slot, column in probe_values.items()}
    rng = np.random.default_rng(seed)

    waves = solve(values)
    plain = measure(waves)
    shifted = measure(_Shifted(waves, runs, at_runs, fit.lead))
    delays = rng.integers(runs.flow(INLET).shape[1], size=len(x))
    jolted = solve({**values, **_jolted_outlets(fit, values, len(x), rng)})
    jitter = measure(_Shifted(jolted, runs, at_runs, 0, delays)) - plain
    members = np.array([measure(solve(values | draw)) for draw in _vessel_draws(fit, len(x))])

    solved = np.isfinite(jitter + plain + members.sum(axis=0)).all(axis=1)
    if solved.mean() < 0.5:
        raise HemocalError("The refitted 0D model has no periodic state over most of the prior. Narrow it.")
    responses = (members[:, solved] - members[:, solved].mean(axis=0)) / _STEP
    responses -= responses.mean(axis=1, keepdims=True)  # the runs settle the error's level
    return _summarise(x[solved], plain[solved], (shifted - plain)[solved], jitter[solved], responses)


def _summarise(x: Array, plain: Array, expected: Array, jitter: Array, responses: Array) -> ErrorPrior:
    """A Gaussian process with the variation seen at the probes `x`, whose quantities are `plain`.

    The runs' mean gap changes those by `expected`, a random gap of its size by `jitter`, and the vessels'
    errors by the (DRAWS, probes, m) `responses`.
    """
    inputs = x.shape[1]
    trend, missed = _regress(polynomial(x), expected)
    slopes, curved = _regress(polynomial(x)[:, : inputs + 1], responses)
    misfit = np.mean(jitter**2 + (_SOLVER_ERROR * plain) ** 2, axis=0) + 1e-20
    # The trend is no surer than it is large.
    linear = np.square(slopes[:, 1:]).mean(axis=0) + np.square(trend[1 : inputs + 1]) / 2
    linear += _VARYING**2 * misfit / inputs
    # A plane takes up most of a smooth process, so what it leaves is only a part of the variance.
    smooth = 4 * (curved.mean(axis=0) + missed) + _VARYING**2 * misfit
    nugget = _ROUGH**2 * misfit + missed
    variance = linear.sum(axis=0) + smooth
    relevance = linear / linear.sum(axis=0)
    kernel = Kernel(np.vstack([linear / variance, relevance, [smooth, 0.1 * smooth, nugget] / variance]).T)

    samples = np.vstack([responses.reshape(-1, len(misfit)) / np.sqrt(DRAWS), _VARYING * jitter])
    covariance = samples.T @ samples / len(x) + np.diag(1e-6 * variance)
    deviation = np.sqrt(np.diag(covariance))
    return ErrorPrior(trend, np.sqrt(variance), kernel, covariance / np.outer(deviation, deviation))


def _vessel_draws(fit: Refit, samples: int) -> list[dict[Slot, Array]]:
    """A step along each of the refit's errors, all from one base at which no value turns negative."""
    fitted = np.array([fit.network.values[slot] for slot in fit.errors])
    steps = _STEP * np.array(list(fit.errors.values())).reshape(-1, DRAWS).T
    draws = (np.maximum(fitted, -steps.min(axis=0)) + steps)[..., None]
    return [dict(zip(fit.errors, draw.repeat(samples, axis=1), strict=True)) for draw in draws]


def _jolted_outlets(fit: Refit, values: Values, samples: int, rng: np.random.Generator) -> Values:
    """Distal pressures moved by each outlet's misfit: half of it together, and half apart."""
    together = rng.standard_normal(samples)
    jolted = {}
    for outlet, kind in fit.network.kinds.items():
        slot = outlet, DISTAL_PRESSURE[kind]
        jolt = MMHG * fit.misfit[outlet] * (together + rng.standard_normal(samples)) / np.sqrt(2)
        jolted[slot] = values.get(slot, fit.network.values[slot]) + jolt
    return jolted


def _regress(terms: Array, targets: Array) -> tuple[Array, Array]:
    """Ridge coefficients of (..., n, m) targets, and the mean square of the leave-one-out residuals."""
    solver = np.linalg.solve(terms.T @ terms + 1e-2 * np.eye(terms.shape[1]), terms.T)
    coefficients = solver @ targets
    leverage = np.einsum("nt,tn->n", terms, solver)
    return coefficients, np.square((targets - terms @ coefficients) / (1 - leverage[:, None])).mean(axis=-2)


def _at_phases(series: Array, phases: Array) -> Array:
    """Periodic series read at these fractions of the period, as a solver that saves no others gives them."""
    steps, weights = np.divmod(phases * series.shape[1], 1)
    before, after = (series.take(steps.astype(int) + shift, axis=1, mode="wrap") for shift in (0, 1))
    return before + weights * (after - before)
