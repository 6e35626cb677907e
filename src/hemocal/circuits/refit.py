"""Fits a 0D model's vessels and junctions to the cap waveforms of 3D runs.

The outlets' flows give the flow in every segment, and then the pressure drop from the inlet to each outlet
is linear in the segments' R, L and quadratic loss S. What flows in but not yet out is stored by the walls,
and is linear in their C. The two fits take turns.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import Network
from hemocal.circuits.refit_flows import C, Evidence, Interior, L, R, S
from hemocal.circuits.refit_squares import Belief
from hemocal.errors import HemocalError
from hemocal.waveforms import INLET, MMHG, Values, Waveforms, resample

MOST_RUNS = 32
"""More would not change a fit whose error is by then all in the form of the model."""
DRAWS = 16

_DENSITY, _VISCOSITY = 1.06, 0.04  # of blood; they set only the scale of the prior
_LOSSES = [R, L, S]
_RIGID_PASSES, _COMPLIANT_PASSES = 4, 8
_INDEPENDENT_POINTS = 10  # the misfit is smooth in time, so a cycle holds only so many samples of it
_INDEPENDENT_RUNS = 4  # and it changes smoothly from run to run
_FIRST_MISFIT = 0.02  # of the drop that the geometric values miss, until a pass has measured it
_LEAST_MISFIT = 0.002 * MMHG
_LEAST_SHARE = 0.02  # of its geometric value that R or L keeps
_MISPLACED = 0.3  # of each value's change that may stand in for physics that the circuit lacks


@dataclass(frozen=True)
class Refit:
    network: Network
    errors: Values
    """`DRAWS` plausible errors of each fitted R, L and S, drawn jointly."""
    misfit: dict[str, float]
    """For each outlet, the r.m.s. pressure drop from the inlet that the fit leaves unexplained, in mmHg."""
    lead: float
    """The seconds by which the runs' time stepping puts their outlets' pressures ahead of the flows."""


def refit(network: Network, values: Values, waves: Waveforms, seed: int = 0) -> Refit:
    """`waves` holds n runs at the inlet and every outlet, and `values` what those runs were given.

    Pressures at any other site of the network are fitted too. `seed` affects only `Refit.errors`.
    """
    check_runs(network, values, waves)
    values, waves = take_runs(values, waves, spread_rows(len(waves.flow(INLET)), MOST_RUNS))
    evidence = Evidence(network, values, waves)
    fitted = evidence.start * evidence.free
    fitted[C] = 0
    interior = evidence.interior(fitted)
    compliant = _walls_store_blood(evidence, interior)
    residuals = np.zeros(0)
    for _ in range(_COMPLIANT_PASSES if compliant else _RIGID_PASSES):
        if compliant:
            fitted[C] = _fit_compliance(evidence, interior)
            interior = evidence.interior(fitted)
        losses = interior.losses
        drops = evidence.drops - _along_paths(evidence, evidence.known[_LOSSES], losses)
        belief, unexplained = _loss_prior(evidence, losses, drops)
        belief = belief.allowing(fitted[_LOSSES])
        misfit = residuals if residuals.size else _FIRST_MISFIT * unexplained
        gram, pull = _normal_equations(evidence, losses, unexplained, misfit)
        fitted[_LOSSES] = belief.most_probable(gram, pull)
        residuals = drops - _along_paths(evidence, fitted[_LOSSES, :, None, None], losses)

    rng = np.random.default_rng(seed)
    errors = np.zeros((DRAWS, *fitted.shape))
    errors[:, _LOSSES] = belief.errors(gram, DRAWS, rng)
    errors += _MISPLACED * (fitted - evidence.start) * rng.standard_normal(errors.shape)
    changed = network.with_values({slot: fitted[place] for slot, place in evidence.places.items()})
    return Refit(
        _with_inflow(changed, waves.flow(INLET).mean(axis=0)),
        {slot: errors[:, *place] for slot, place in evidence.places.items() if place[0] != C},
        dict(zip(network.outlets, (_rms(residuals) / MMHG).tolist(), strict=False)),
        evidence.lead,
    )


def check_runs(network: Network, values: Values, waves: Waveforms) -> None:
    if not (network.is_tree and network.vessels):
        raise HemocalError(
            "Only a tree of vessels from one inflow to RCR, resistance or coronary outlets can be refitted. "
            "Use the method 'cokriging' with this 0D model."
        )
    caps = (INLET, *network.outlets)
    shape = waves.flow(INLET).shape
    if len(shape) != 2 or shape[0] < 1 or shape[1] < 8:
        raise HemocalError(f"A refit needs at least 1 run with 8 time points a cycle, not shape {shape}.")
    for cap in caps:
        for series in waves.pressure(cap), waves.flow(cap):
            if series.shape != shape or not np.isfinite(series).all():
                raise HemocalError(f"The waveforms at '{cap}' must be finite and have the shape {shape}.")
    for slot, column in values.items():
        if np.shape(column) != shape[:1] or not np.all(column >= network.floor(slot)):
            raise HemocalError(f"'{slot[1]}' of '{slot[0]}' needs a valid value for each of {shape[0]} runs.")
    if abs(waves.period / network.period - 1) > 0.02:
        raise HemocalError(
            f"The period is {waves.period:g} s in the runs but {network.period:g} s in the 0D model. "
            "Give both models the same inflow."
        )
    inflow, outflow = waves.mean_flow(INLET), np.sum([waves.mean_flow(o) for o in network.outlets], axis=0)
    if (leaks := np.abs(inflow - outflow) > 0.1 * np.abs(waves.flow(INLET)).mean(axis=1)).any():
        run = leaks.argmax()
        raise HemocalError(
            f"In run {run + 1}, {inflow[run]:.4g} mL/s enter but {outflow[run]:.4g} leave by the 0D model's "
            "outlets. Check that it has every outlet of the 3D case, and that flows are positive downstream."
        )


def spread_rows(runs: int, most: int) -> Array:
    """At most `most` rows, evenly from the first space-filling run to the last adaptive one."""
    return np.linspace(0, runs - 1, min(runs, most)).round().astype(int)


def take_runs(values: Values, waves: Waveforms, rows: Array) -> tuple[Values, Waveforms]:
    def take(arrays: Mapping[Any, Array]) -> dict[Any, Array]:
        return {key: np.asarray(array)[rows] for key, array in arrays.items()}

    return take(values), Waveforms(waves.period, take(waves.pressures), take(waves.flows))


def _loss_prior(evidence: Evidence, losses: Array, drops: Array) -> tuple[Belief, Array]:
    """The prior of R, L and S, and the drops that its mean leaves unexplained.

    It is centred on the geometric values, and is as wide as it must be to expect drops of that size.
    """
    free = evidence.free[_LOSSES]
    mean = evidence.start[_LOSSES] * free
    unexplained = drops - _along_paths(evidence, mean[..., None, None], losses)
    size = np.hypot(np.sqrt(np.mean(unexplained**2)), _LEAST_MISFIT)
    per_unit = np.array([_rms(kind) for kind in losses]) + 1e-12
    natural = mean.copy()
    natural[2] += _DENSITY / 2 * _inverse_areas(evidence) ** 2  # a loss of one dynamic pressure
    expected = np.sqrt(np.mean(evidence.paths @ np.square(natural * per_unit).sum(axis=0)))
    # The second term lets a segment take up a loss of which its geometry gives no hint.
    spread = size * np.hypot(natural / (expected or 1), 0.05 / per_unit) * free
    return Belief(mean, spread, mean * np.array([[_LEAST_SHARE], [_LEAST_SHARE], [0]])), unexplained


def _normal_equations(
    evidence: Evidence, losses: Array, unexplained: Array, residuals: Array
) -> tuple[Array, Array]:
    """X'X and X'y of the drops, each site weighted by its misfit in the pass before.

    Most of the misfit is the same in every run, so the differences between runs are far more exact than
    their mean. They get a weight of their own: they alone show how the drops respond to the outlets.
    """
    kinds, segments, runs, _ = losses.shape
    gram, pull = np.zeros((kinds, segments, kinds, segments)), np.zeros((kinds, segments))
    parts = zip(*map(_mean_and_rest, (losses, unexplained, residuals)), strict=True)
    for (features, target, misfit), worth in zip(parts, (1, min(runs - 1, _INDEPENDENT_RUNS)), strict=True):
        variance = np.square(misfit).mean(axis=1)
        variance += 0.1 * np.median(variance) + _LEAST_MISFIT**2 + 1e-8 * np.square(unexplained).mean()
        weighted = evidence.paths.T * (worth * _INDEPENDENT_POINTS / target.shape[1] / variance)
        flat = features.reshape(kinds * segments, -1)
        gram += (flat @ flat.T).reshape(gram.shape) * (weighted @ evidence.paths)[:, None]
        pull += np.einsum("kst,st->ks", features, weighted @ target)
    return gram.reshape(pull.size, -1), pull.ravel()


def _mean_and_rest(series: Array) -> tuple[Array, Array]:
    """(..., runs, POINTS) as the mean over the runs, and all their departures from it end to end."""
    mean = series.mean(axis=-2, keepdims=True)
    return mean[..., 0, :], (series - mean).reshape(*series.shape[:-2], -1)


def _storage(evidence: Evidence, interior: Interior) -> tuple[Array, Array, Array]:
    """The flow into the walls, what each segment adds to it per unit of C, and the best even guess of C.

    That is the file's compliances, or else the segments' volumes, times one factor.
    """
    known = (evidence.known[C] * interior.pressure_rates).sum(axis=0)
    stored = evidence.inflow - evidence.outflows.sum(axis=0) - known
    stored = (stored - stored.mean(axis=1, keepdims=True)).ravel()
    rates = interior.pressure_rates.reshape(len(interior.pressure_rates), -1)
    shape = evidence.start[C]
    if not shape.any():
        inverse_areas = _inverse_areas(evidence)
        shape = evidence.start[L] / np.where(inverse_areas > 0, inverse_areas, np.inf) ** 2
    shape = shape * evidence.free[C]
    together = shape @ rates
    return stored, rates, shape * max(together @ stored, 0) / (together @ together or 1)


def _walls_store_blood(evidence: Evidence, interior: Interior) -> bool:
    """A rigid run's flows do not balance exactly either, but their gap does not follow the pressure."""
    stored, rates, even = _storage(evidence, interior)
    explained = np.linalg.norm(even @ rates)
    return bool(explained > max(0.4 * np.linalg.norm(stored), 1e-4 * np.linalg.norm(evidence.inflow)))


def _fit_compliance(evidence: Evidence, interior: Interior) -> Array:
    stored, rates, even = _storage(evidence, interior)
    unexplained = stored - even @ rates
    weight = _INDEPENDENT_POINTS / (np.square(0.1 * unexplained).sum() + np.square(1e-3 * stored).sum())
    belief = Belief(even[None], 0.5 * even[None], _LEAST_SHARE * even[None])
    return belief.most_probable(weight * rates @ rates.T, weight * rates @ unexplained)[0]


def _inverse_areas(evidence: Evidence) -> Array:
    """From Poiseuille's R / L, and 0 where a segment has no L."""
    inertance = np.where(evidence.start[L] > 0, evidence.start[L], np.inf)
    return _DENSITY * evidence.start[R] / (8 * np.pi * _VISCOSITY * inertance)


def _along_paths(evidence: Evidence, numbers: Array, losses: Array) -> Array:
    return np.tensordot(evidence.paths, (numbers * losses).sum(axis=0), axes=1)


def _rms(series: Array) -> Array:
    return np.sqrt(np.square(series).reshape(len(series), -1).mean(axis=1))


def _with_inflow(network: Network, measured: Array) -> Network:
    """The network with the runs' inflow, if its own differs: a 3D solver keeps only a few Fourier modes."""
    times = np.linspace(0, network.period, len(measured), endpoint=False)
    if np.abs(np.interp(times, *network.inflow) - measured).max() <= 0.005 * np.abs(measured).max():
        return network
    flows = resample(measured, max(len(measured), 400))
    config = network.to_dict()
    network.blocks[network.connections[INLET][0]].values_in(config).update(
        t=np.linspace(0, network.period, len(flows) + 1), Q=np.append(flows, flows[0])
    )
    return Network(config)
