"""The mean of an expensive model under the priors, with help from cheaper ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from hemocal.arrays import Array, Model, as_matrix, derive_seed, evaluate
from hemocal.errors import HemocalError, suggest
from hemocal.fusion.cokriging import fit_cokriging
from hemocal.fusion.fuse import fuse
from hemocal.fusion.runs import Source
from hemocal.fusion.sampling import Scheme
from hemocal.fusion.structure import Graphs
from hemocal.space import Space

QUADRATURE = 2**13  # points over which a Gaussian process is averaged
# The methods, and the further arguments that each takes.
OPTIONS = {
    "mc": (),
    "mlmc": (),
    "mfmc": ("weights", "pilot"),
    "control_variates": ("weights", "pilot", "low_means"),
    "cokriging": (),
    "network": ("order", "max_parents", "edges", "integrate"),
}


@dataclass(frozen=True)
class Estimate:
    value: Array
    std_error: Array
    interval: Array
    """(2, m) bounds of a 90% interval. With few runs it is wider than 1.645 standard errors."""
    graphs: tuple[Graphs, ...] = ()
    """For method `network`, each output's posterior over graphs. The models are named '0', '1', ..."""


def estimate_mean(
    models: Sequence[Model],
    priors: Mapping[str, Any],
    runs: Sequence[int],
    method: str = "network",
    seed: int = 0,
    **options: Any,
) -> Estimate:
    """Estimates the mean of `models[0]`, evaluating each model at most as often as `runs` says.

    `control_variates` takes `low_means`, a row for each cheaper model. Its weights and those of `mfmc` are
    cross-fitted, unless `weights` fixes them (a row for each cheaper model) or `pilot` runs of each model are
    set aside for them. `network` takes the options of `fuse`.
    """
    if method not in OPTIONS:
        raise HemocalError(f"Unknown method '{method}'. {suggest(method, OPTIONS)}")
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - OPTIONS[method]:
        takers = [other for other, names in OPTIONS.items() if name in names]
        raise HemocalError(
            f"Method '{method}' takes no `{name}`. It belongs to: {', '.join(takers) or 'none'}."
        )
    if not isinstance(models, Sequence) or not models or not all(map(callable, models)):
        raise HemocalError("models must be a list of functions, the highest fidelity first.")
    if np.shape(runs) != (len(models),) or not all(isinstance(n, Integral) and n >= 0 for n in runs):
        raise HemocalError(f"runs must hold a whole number for each of the {len(models)} models, not {runs}.")
    if runs[0] < (fewest := 1 if method in ("network", "cokriging") else 2):
        raise HemocalError(
            f"Method '{method}' needs at least {fewest} runs of the first model for an error bar."
        )

    ensemble = _Ensemble(
        list(models), {i: int(n) for i, n in enumerate(runs) if n and (method != "mc" or i == 0)}
    )
    if method == "network":
        return _network(ensemble, Space(priors), seed, options)
    if method == "cokriging":
        return _cokriging(ensemble, Space(priors), seed)
    return _sampling(ensemble, Space(priors), seed, method, **options)


@dataclass(frozen=True)
class _Ensemble:
    models: list[Model]
    runs: dict[int, int]
    """Of the models that run at all, by position."""

    def evaluate(self, points: Sequence[Array]) -> list[Array]:
        outputs = [
            evaluate(self.models[i], x, f"models[{i}]") for i, x in zip(self.runs, points, strict=True)
        ]
        if len({y.shape[1] for y in outputs}) > 1:
            raise HemocalError(
                f"The models must give equally many outputs, not {[y.shape[1] for y in outputs]}."
            )
        return outputs

    def nested_runs(self, space: Space, seed: int) -> tuple[list[Array], list[Array]]:
        """Each model's points and outputs, on the first rows of one space-filling design."""
        design = space.design(max(self.runs.values()), seed)
        points = [design[:n] for n in self.runs.values()]
        return points, self.evaluate(points)

    def rows(self, values: ArrayLike, name: str, outputs: int) -> Array:
        """(cheaper models that run, outputs), from a number or a row for each cheaper model."""
        cheaper = len(self.models) - 1
        matrix = as_matrix(values, name)
        matrix = matrix.T if cheaper == 1 and matrix.shape[1] == 1 else matrix
        if matrix.shape not in ((cheaper, 1), (cheaper, outputs)):
            raise HemocalError(f"{name} must have shape {cheaper, outputs}: a row for each cheaper model.")
        return np.broadcast_to(matrix, (cheaper, outputs))[[i - 1 for i in self.runs if i]]


def _with_interval(value: Array, std_error: Array, freedom: Array | int) -> Estimate:
    return Estimate(value, std_error, value + np.outer([-1, 1], stdtrit(freedom, 0.95) * std_error))


def _sampling(
    ensemble: _Ensemble,
    space: Space,
    seed: int,
    method: str,
    low_means: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    pilot: int = 0,
) -> Estimate:
    runs = [n - pilot for n in ensemble.runs.values()]
    if pilot and (weights is not None or pilot < 4 or min(runs) < 2):
        raise HemocalError(
            "A pilot takes the place of `weights`, needs 4 runs and must leave 2 of each model."
        )
    if method == "control_variates":
        scheme = Scheme.control_variates(runs, known_means=low_means is not None)
    else:
        scheme = Scheme.multilevel(runs) if method == "mlmc" else Scheme.multifidelity(runs)
    x = space.values(np.random.default_rng(seed).random((pilot + scheme.sizes.sum(), len(space))))
    # Only nested schemes take a pilot, so its points lie just before every span.
    y = ensemble.evaluate([x[span.start : pilot + span.stop] for span in scheme.spans])
    m = y[0].shape[1]
    if low_means is not None:
        y[1:] = [
            values - mean
            for values, mean in zip(y[1:], ensemble.rows(low_means, "low_means", m), strict=True)
        ]

    def estimate(j: int) -> tuple[float, float, float]:
        kept = [values[pilot:, j] for values in y]
        if method in ("mc", "mlmc"):
            chosen = np.ones((len(runs), 1))
        elif weights is not None:
            chosen = np.r_[1, ensemble.rows(weights, "weights", m)[:, j]][:, None]
        elif pilot:
            chosen = scheme.pilot_weights(np.array([values[:pilot, j] for values in y]))[:, None]
        else:
            chosen = scheme.cross_fitted_weights(kept)
        return scheme.estimate(kept, chosen)

    return _with_interval(*np.array([estimate(j) for j in range(m)]).T)


def _network(ensemble: _Ensemble, space: Space, seed: int, options: dict[str, Any]) -> Estimate:
    points, outputs = ensemble.nested_runs(space, seed)
    fits = [
        fuse(space, list(map(Source, map(str, ensemble.runs), points, columns)), seed, **options)
        for columns in zip(*(y.T for y in outputs), strict=True)
    ]
    means = np.array([fit.draws[:, 0] for fit in fits])
    value, interval = (
        np.array([fit.coefficients[0] for fit in fits]),
        np.quantile(means, [0.05, 0.95], axis=1),
    )
    return Estimate(value, means.std(axis=1), interval, tuple(fit.graphs for fit in fits))


def _cokriging(ensemble: _Ensemble, space: Space, seed: int) -> Estimate:
    """Recursive co-kriging: each model's process takes the one below it as its `low`."""
    points, outputs = ensemble.nested_runs(space, seed)
    nodes = space.design(QUADRATURE, derive_seed(seed, "quadrature"))
    x = space.coordinates(np.vstack([max(points, key=len), nodes]))
    few = slice(-QUADRATURE // 16, None)

    values, variance = np.empty(0), np.zeros(outputs[0].shape[1])
    for y in reversed(outputs):
        low, low_runs, low_few = (
            (values, values[: len(y)], values[few]) if values.size else (None, None, None)
        )
        fit = fit_cokriging(x[: len(y)], y, low_runs, seed)
        values = fit.predict(x, low)
        values[: len(y)] = y
        if low_few is not None:  # what this level makes of an error as large as that of the level below
            variance = np.mean(fit.predict(x[few], low_few + np.sqrt(variance)) - values[few], axis=0) ** 2
        variance += fit.covariance(x[few], low_few, x[few], low_few).mean(axis=(1, 2)).clip(0)
    halves = values[-QUADRATURE:].reshape(2, QUADRATURE // 2, -1).mean(axis=1)
    return _with_interval(halves.mean(axis=0), np.sqrt(variance + halves.var(axis=0)), len(outputs[0]) + 2)
