"""Fitted stand-ins for the high-fidelity model, and `auto`'s choice among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix, check_count
from hemocal.emulators.methods import find_method
from hemocal.emulators.scaling import Scaling
from hemocal.emulators.validation import Regression, Validated, error_correlation, relative_errors, score
from hemocal.errors import HemocalError
from hemocal.fusion.cokriging import fit_cokriging
from hemocal.settings.training import Training
from hemocal.space import Space

PREFERENCE = ("refit", "cokriging", "network", "C", "B", "E", "D")
"""Most trusted first: the refit has seen whole waveforms, and a network does not know its own error."""
FEWEST_TO_COMPARE = 4
FEWEST_JUDGES = 8
FEWEST_FOR_NETWORKS = 30
NEAR_EXACT = 2e-3  # a score that a network is unlikely to beat by enough to matter
HIDDEN_BY_NOISE = 0.03  # standard deviations of error, which move a posterior by about 0.01 (Hellinger)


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
            return _fit_best(fit_one, y, low, adaptive, noise)
        case "cokriging":
            model = fit_cokriging(coordinates, y, low, seed)
        case "network":
            from hemocal.fusion.regression import fit_network

            model = fit_network(coordinates, y, low, seed)
        case "dense" | "neuram":
            from hemocal.emulators.dense import fit_dense
            from hemocal.emulators.neuram import fit_neuram

            fit = fit_dense if row.correction == "dense" else fit_neuram
            network, held_out = fit(coordinates, y if low is None else y - low, seed, settings, journal)
            model = Validated(network, low is not None, held_out)
        case _:
            model = Validated(_Zero(), True, y - cast(Array, low))
    return Emulator.wrap(row.emulator or method, model, x, y, space, uses_low=low is not None)


def choose(emulators: Sequence[Emulator], adaptive: int = 0) -> Emulator:
    """The emulator with the least held-out error on the same runs, with every candidate's score.

    Scores from few runs are noisy, so a less trusted method has to win by more than their standard error.
    If the last `adaptive` runs were placed where the posterior lies, the latest of them are the judges.
    """
    best, *others = ranked = sorted(emulators, key=lambda emulator: PREFERENCE.index(emulator.method))
    judges = _judges(len(best.y), adaptive)
    scores = {emulator.method: score(emulator.held_out[judges], best.y) for emulator in ranked}
    for other in others if len(judges) >= FEWEST_TO_COMPARE else ():
        if scores[other.method] < scores[best.method] * np.exp(-1 / np.sqrt(len(judges))):
            best = other
    guide = next((emulator for emulator in ranked if emulator.method == "cokriging"), None)
    if guide and isinstance(best.model, Validated):
        model = replace(best.model, guide=guide.model, latest=len(judges))
        best = replace(best, model=model, uses_low=guide.uses_low)
    earlier = {name: value for emulator in ranked for name, value in emulator.candidates.items()}
    return replace(best, candidates=earlier | scores)


def _judges(runs: int, adaptive: int) -> Array:
    return np.arange(runs)[-max(adaptive // 2, FEWEST_JUDGES) if adaptive else 0 :]


def _fit_best(
    fit: Callable[..., Emulator], y: Array, low: Array | None, adaptive: int, noise: Array | None
) -> Emulator:
    """Tries the quick methods, and then each costly one that stands a chance."""
    fitted = [fit(y, low, "cokriging")]
    if len(y) >= FEWEST_TO_COMPARE:
        fitted.append(fit(y, low, "network"))
    best, judges = choose(fitted, adaptive), _judges(len(y), adaptive)
    errors = relative_errors(best.held_out[judges], y)
    matters = errors > NEAR_EXACT
    if noise is not None:
        matters &= errors * y.std(axis=0) > HIDDEN_BY_NOISE * noise
    # One method serves all outputs, so a network cannot win on a small share of them.
    if len(y) < FEWEST_FOR_NETWORKS or 3 * matters.sum() < max(np.count_nonzero(errors), 1):
        return best

    # A network costs seconds for each output, so it must first win on a typical one.
    typical = sorted(np.flatnonzero(matters), key=errors.__getitem__)[matters.sum() // 2]
    for name in ("B",) if low is None else ("B", "C"):
        trial = fit(y[:, typical], None if low is None else low[:, typical], name)
        if y.shape[1] == 1:
            fitted.append(trial)
        elif score(trial.held_out[judges], trial.y) < 0.8 * errors[typical]:
            fitted.append(fit(y, low, name))
    if reduced := {"B": "D", "C": "E"}.get(choose(fitted, adaptive).method):
        fitted.append(fit(y, low, reduced))
    return choose(fitted, adaptive)
