"""The method `refit`: a 0D model refitted to the runs' waveforms, and a Gaussian process for what is left.

The waveforms set the process's prior, so it states an error from the first run on. From the second, the
whole fit is repeated with runs held out, and the stated error is scaled to the errors that it then makes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hemocal.arrays import Array, as_matrix
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.circuits.refit import check_runs, refit, spread_rows, take_runs
from hemocal.cores import map_on_cores, one_blas_thread
from hemocal.emulators.refit_prior import PROBES, ErrorPrior, Measure, error_prior, polynomial
from hemocal.emulators.validation import error_correlation
from hemocal.errors import HemocalError
from hemocal.fusion.cokriging import Cokriging, Units
from hemocal.waveforms import Aliased, Values, Waveforms, Waves

__all__ = ["PROBES", "Correction", "fit_refit"]

MOST_RUNS = 128  # that the correction learns from; any others only test it
FOLDS = 5

_POOLED_RUNS = 3  # the worth of all outputs' held-out errors, as evidence about one output
_MOST_SHARED = 100  # an output that surprises more than this has a fault of its own
_REACH = 10  # held-out runs vouch for points whose prior variance is up to about this many times theirs


@dataclass(frozen=True)
class Correction:
    """The high-fidelity quantities at coordinates `x`, from the refitted circuit's quantities `low` there."""

    trend: Array
    process: Cokriging
    correlation: Array
    """(m, m) between the outputs' errors at one point."""
    held_out: Array
    """(n, m) residuals of fits that never saw the run. With one run, that of the model before its refit."""
    inflation: Array
    """(m,) the squared error of held-out runs, over the variance that the process stated for them."""
    tested: Array
    """(m,) the mean of that variance."""

    def predict(self, x: Array, low: Array) -> Array:
        return low + polynomial(x) @ self.trend + self.process.predict(x)

    def variance(self, x: Array, low: Array) -> Array:
        variance = self.process.variance(x)
        return self._factor(variance) * variance

    def covariance(self, x_a: Array, low_a: Array, x_b: Array, low_b: Array) -> Array:
        """(m, len(x_a), len(x_b)) covariance of the error."""
        a, b = (np.sqrt(self._factor(self.process.variance(x))).T for x in (x_a, x_b))
        return a[:, :, None] * self.process.covariance(x_a, None, x_b, None) * b[:, None, :]

    def _factor(self, variance: Array) -> Array:
        """Small held-out errors say nothing of places far from the runs, where the prior's caution returns."""
        untested = 1 - 1 / (1 + np.square(variance / (_REACH * self.tested)))
        return self.inflation + untested * np.maximum(1 - self.inflation, 0)


@one_blas_thread()
def fit_refit(
    network: Network,
    values: Values,
    waves: Waveforms,
    x: Array,
    measure: Measure,
    probe_x: Array,
    probe_values: Values,
    seed: int = 0,
    planes: Mapping[str, str] | None = None,
) -> tuple[Network, Correction]:
    """The refitted network, and the correction to `measure` of its waveforms.

    The n runs were given `values`, gave `waves` and lie at the (n, d) coordinates `x`. `probe_x` and
    `probe_values` are the same for `PROBES` Sobol points of the prior. For each site of the runs that the
    network lacks, `planes` gives the one that answers for it.
    """
    check_runs(network, values, waves)
    y = as_matrix(measure(waves), "The runs' observed quantities")
    x = as_matrix(x, "The runs' coordinates", rows=len(y))
    probe_x = as_matrix(probe_x, "probe_x", columns=x.shape[1])

    def solve(circuit: Circuit, at: Values) -> Waves:
        return Aliased(circuit.solve(values=at), planes or {})

    def solved(circuit: Circuit, rows: Array) -> tuple[Waves, Array]:
        at_runs = solve(circuit, {slot: np.asarray(column)[rows] for slot, column in values.items()})
        if not np.isfinite(low := measure(at_runs)).all():
            raise HemocalError("The 0D model has no periodic state at one of the runs. Check its outlets.")
        return at_runs, low

    def fit(rows: Array) -> tuple[Circuit, Correction]:
        run_values, runs = take_runs(values, waves, rows)
        refitted = refit(network, run_values, runs, seed)
        circuit = Circuit(refitted.network)
        at_runs, low = solved(circuit, rows)
        prior = error_prior(
            refitted, partial(solve, circuit), runs, at_runs, measure, probe_x, probe_values, seed
        )
        return circuit, _conditioned(prior, x[rows], y[rows] - low)

    used = spread_rows(len(y), MOST_RUNS)
    if len(y) == 1:
        circuit, correction = fit(used)
        return circuit.network, replace(correction, held_out=y - solved(Circuit(network), used)[1])

    folds = [used[first::FOLDS] for first in range(min(len(used), FOLDS))]
    (circuit, correction), *blind_fits = map_on_cores(
        fit, [used, *(np.setdiff1d(used, fold) for fold in folds)]
    )
    trials = list(zip(folds, blind_fits, strict=True))
    if len(spare := np.setdiff1d(np.arange(len(y)), used)):
        trials.append((spare, (circuit, correction)))
    residuals, variances = np.empty((2, *y.shape))
    for rows, (blind_circuit, blind) in trials:
        low = solved(blind_circuit, rows)[1]
        residuals[rows], variances[rows] = y[rows] - blind.predict(x[rows], low), blind.variance(x[rows], low)
    return circuit.network, _calibrated(correction, residuals, variances)


def _conditioned(prior: ErrorPrior, x: Array, errors: Array) -> Correction:
    """The correction once the circuit's `errors` at `x` are known, before any run is held out."""
    rest = errors - polynomial(x) @ prior.trend
    units = Units(np.zeros_like(prior.size), rest.mean(axis=0), prior.size, np.empty(0), np.empty(0))
    whitener = prior.kernel.whitener(x)
    coefficients = whitener.mT @ (whitener @ ((rest - units.centre) / units.size).T[..., None])
    process = Cokriging(units, prior.kernel, x, coefficients[..., 0], prior.size**2, rest)
    return Correction(prior.trend, process, prior.correlation, rest, np.ones_like(prior.size), prior.size**2)


def _calibrated(correction: Correction, residuals: Array, variances: Array) -> Correction:
    """Scales the stated error to the held-out ones: up at once, and down as far as their number allows."""
    runs, outputs = residuals.shape
    surprise = np.mean(residuals**2 / variances, axis=0)
    shared = surprise <= np.maximum(surprise, _MOST_SHARED)[:, None]
    pooled = shared @ surprise / shared.sum(axis=1)
    surprise = (runs * surprise + _POOLED_RUNS * pooled) / (runs + _POOLED_RUNS) * (1 + 1 / runs)
    inflation = np.maximum(surprise, np.maximum(surprise, 1e-6) ** (1 - 1.5 / runs))
    trust = runs / (runs + outputs + 10)
    correlation = (1 - trust) * correction.correlation + trust * error_correlation(residuals)
    return replace(
        correction,
        correlation=correlation,
        held_out=residuals,
        inflation=inflation,
        tested=variances.mean(axis=0),
    )
