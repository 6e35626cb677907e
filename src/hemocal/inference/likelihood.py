"""The likelihood of every method: a base model, an emulator on top of it, and a noise model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, Model
from hemocal.emulators.emulator import Emulator
from hemocal.inference.flow import FlowNoise, fit_flow
from hemocal.inference.noise import Measurements
from hemocal.settings.training import Training


@dataclass(frozen=True)
class Likelihood:
    """Maps (n, d) parameters to (n,) log densities. A row where `base` gives NaN is impossible."""

    measurements: Measurements
    base: Model | None
    """The forward model if there is no emulator, and otherwise the emulator's `low`."""
    emulator: Emulator | None = None
    flow: FlowNoise | None = None
    """Method F's density of the noise and the emulator's error together."""
    carry_error: bool = False
    """Whether the emulator's error at each point is added to the noise."""

    def __call__(self, x: Array) -> Array:
        predicted, variance = self._forward(x, self.carry_error)
        possible = np.isfinite(predicted[:, self.measurements.seen]).all(axis=1)
        observed = np.ix_(possible, self.measurements.seen)
        residuals = self.measurements.mean - predicted[observed]
        log_density = np.full(len(x), -np.inf)
        if self.flow:
            scaled = self.flow.alpha * predicted[observed]
            log_density[possible] = self.flow.log_prob(self.measurements.mean - scaled)
        elif self.carry_error and self.emulator:
            # The error's size is itself estimated, from as many runs as there are and a prior worth three.
            log_density[possible] = self.measurements.log_prob_with_error(
                residuals, np.sqrt(variance[observed]), self.error_correlation, dof=len(self.emulator.x) + 3
            )
        else:
            log_density[possible] = self.measurements.log_prob(residuals)
        return log_density

    def predict(self, x: ArrayLike) -> Array:
        """(n, m), a column for each observation, missing ones too."""
        return self._forward(x, with_variance=False)[0]

    def std(self, x: ArrayLike) -> Array:
        """(n, m) of the measurement and the emulator's error together. NaN for a missing observation."""
        return self._predict_with_std(x)[1]

    def misfit(self, x: ArrayLike) -> Array:
        """(n, m) prediction minus observation, in units of `std`. NaN for a missing observation."""
        predicted, std = self._predict_with_std(x)
        return (predicted - self.measurements.widen(self.measurements.mean)) / std

    @property
    def error_correlation(self) -> Array:
        seen = self.measurements.seen
        return self.emulator.error_correlation[np.ix_(seen, seen)] if self.emulator else np.eye(seen.sum())

    def low(self, x: Array) -> Array | None:
        """What the emulator takes as `low`."""
        return self.base(x) if self.base and self.emulator and self.emulator.uses_low else None

    def _forward(self, x: ArrayLike, with_variance: bool) -> tuple[Array, Array]:
        """The prediction, and the variance of its error or zero."""
        x = np.atleast_2d(np.asarray(x, dtype=float))
        variance = np.zeros((len(x), len(self.measurements.seen)))
        if self.emulator is None:
            assert self.base, "a likelihood needs a model or an emulator"
            return self.base(x), variance
        predicted, low = variance + np.nan, self.low(x)
        solved = np.isfinite(x if low is None else low).all(axis=1)
        x, low = x[solved], None if low is None else low[solved]
        if solved.any():
            predicted[solved] = self.emulator.predict(x, low)
            if with_variance:
                variance[solved] = self.emulator.variance(x, low)
        return predicted, variance

    def _predict_with_std(self, x: ArrayLike) -> tuple[Array, Array]:
        predicted, variance = self._forward(x, with_variance=True)
        return predicted, np.sqrt(self.measurements.widen(self.measurements.std) ** 2 + variance)


def fit_noise(
    measurements: Measurements, emulator: Emulator, seed: int, settings: Training, journal: Path | None = None
) -> FlowNoise:
    """Method F's `flow`, over the outputs that were observed."""
    y, held_out = emulator.y[:, measurements.seen], emulator.held_out[:, measurements.seen]
    return fit_flow(y, y - held_out, measurements.covariance, seed, settings, journal)
