"""Fitted stand-ins for the high-fidelity model."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix, check_count
from hemocal.emulators.choice import fit_best
from hemocal.emulators.methods import find_method
from hemocal.emulators.scaling import Scaling
from hemocal.emulators.validation import Regression, Validated, error_correlation, score
from hemocal.errors import HemocalError
from hemocal.fusion.cokriging import fit_cokriging
from hemocal.settings.training import Training
from hemocal.space import Space


@dataclass(frozen=True)
class Emulator:
    """Predicts the high-fidelity outputs, and its own error. `hdf.save_record` stores it.

    In every method `x` is (n, d) in the parameters' units and `low` is the base model's (n, m) values there.
    """

    method: str
    """The method that was fitted. After `auto`, the winner."""
    model: Regression
    scaling: Scaling
    uses_low: bool
    x: Array
    y: Array
    candidates: dict[str, float]
    """Held-out RMSE over standard deviation, of each method that was tried."""

    @classmethod
    def wrap(
        cls, method: str, model: Regression, x: Array, y: Array, space: Space | None, uses_low: bool = True
    ) -> "Emulator":
        """An emulator from a regression that was fitted to `y` at `space.coordinates(x)`."""
        return cls(method, model, Scaling.of(x, space), uses_low, x, y, {method: score(model.held_out, y)})

    @property
    def held_out(self) -> Array:
        """(n, m) residuals of predictions that never saw the run."""
        return self.model.held_out

    @cached_property
    def error_correlation(self) -> Array:
        """(m, m) between the outputs' errors at one point: the regression's own, if it states one."""
        return getattr(self.model, "correlation", error_correlation(self.held_out))

    def predict(self, x: ArrayLike, low: ArrayLike | None = None) -> Array:
        return self.model.predict(*self._inputs(x, low))

    def variance(self, x: ArrayLike, low: ArrayLike | None = None) -> Array:
        """(n, m) expected squared error."""
        return self.model.variance(*self._inputs(x, low))

    def covariance(self, x: ArrayLike, low: ArrayLike | None = None) -> Array:
        """(m, n, n) of each output's error, between the points."""
        inputs = self._inputs(x, low)
        return self.model.covariance(*inputs, *inputs)

    def _inputs(self, x: ArrayLike, low: ArrayLike | None) -> tuple[Array, Array | None]:
        x = as_matrix(x, "x", columns=self.x.shape[1])
        if not self.uses_low:
            return self.scaling(x), None
        if low is None:
            raise HemocalError("This emulator corrects a low-fidelity model. Pass its values at x as `low`.")
        return self.scaling(x), as_matrix(low, "low", len(x), self.y.shape[1])


@dataclass(frozen=True)
class _Zero:
    """The correction of method `low`."""

    def predict(self, x: Array) -> float:
        return 0.0


def fit_emulator(
    x: ArrayLike,
    y: ArrayLike,
    low: ArrayLike | None = None,
    method: str = "auto",
    seed: int = 0,
    space: Space | None = None,
    settings: Training = Training(),  # noqa: B008 (frozen)
    journal: Path | None = None,
    adaptive: int = 0,
    noise: Array | None = None,
) -> Emulator:
    """Fits (n, m) high-fidelity outputs `y` at (n, d) inputs `x`. `low` holds the low-fidelity values at `x`.

    Inputs are scaled by `space`, or else by their range. `journal` lets the tuning of a network resume.
    The last two arguments guide `auto`: `adaptive` is that of `choose`, and where the error is far below
    the measurements' (m,) standard deviations `noise`, no network is trained to reduce it.
    """
    row = find_method(method, low is not None, settings.flow_over)
    if row.base == "high":
        raise HemocalError("Method 'A' calls the high-fidelity model itself, so it has no emulator to fit.")
    check_count("seed", seed, least=0)
    x = as_matrix(x, "x", columns=None if space is None else len(space))
    y = as_matrix(y, "y", rows=len(x))
    if not (x.size and y.size):
        raise HemocalError("An emulator needs at least one high-fidelity run, with one input and one output.")
    low = None if low is None or row.base is None else as_matrix(low, "low", *y.shape)
    coordinates = Scaling.of(x, space)(x)

    model: Regression
    match row.correction:
        case "best":
            fit_one = partial(fit_emulator, x, seed=seed, space=space, settings=settings)
            return fit_best(fit_one, y, low, adaptive, noise)
        case "cokriging":
            model = fit_cokriging(coordinates, y, low, seed)
        case "network":
            from hemocal.fusion.regression import fit_network

            model = fit_network(coordinates, y, low, seed)
        case "dense" | "neuram":
            from hemocal.emulators.neural.dense import fit_dense
            from hemocal.emulators.neural.neuram import fit_neuram

            fit = fit_dense if row.correction == "dense" else fit_neuram
            network, held_out = fit(coordinates, y if low is None else y - low, seed, settings, journal)
            model = Validated(network, low is not None, held_out)
        case _:
            model = Validated(_Zero(), True, y - cast(Array, low))
    return Emulator.wrap(row.emulator or method, model, x, y, space, uses_low=low is not None)
