"""From a dataset to each method's emulator, and from there to its likelihood."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from hemocal import hdf
from hemocal.arrays import Array, Model, derive_seed
from hemocal.circuits.network import Network
from hemocal.emulators.choice import choose
from hemocal.emulators.emulator import Emulator, fit_emulator
from hemocal.errors import HemocalError
from hemocal.inference.flow import FlowNoise
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.low import low_model
from hemocal.pipeline.models import CircuitModel, FunctionModel
from hemocal.pipeline.problem import Problem
from hemocal.quantities import Output, measure
from hemocal.waveforms import Values


@dataclass(frozen=True)
class Trained:
    emulator: Emulator
    refitted: str | None = None
    """The refitted 0D model as JSON, if one was made, whether or not the emulator rests on it."""
    seconds: float = 0


def train(problem: Problem, data: Dataset, method: str, journal: Path | None = None) -> Trained:
    settings, space, y = problem.settings, problem.space, data.y
    seed, on_space = derive_seed(settings.seed, "fit"), data.exact.all()
    refit = (
        _refit(problem, data, seed) if data.waves and (method in ("auto", "refit") or not on_space) else None
    )
    # Only the refit can learn from runs that no point of the space reproduces.
    if refit and (method == "refit" or (method == "auto" and not on_space)):
        return refit
    if method == "refit":
        raise HemocalError("Method 'refit' needs the waveforms of every run, which a table does not hold.")
    if not on_space and (circuit := best_circuit(problem, refit)):
        y = y + shift(circuit, problem.outputs, data.x, data.values)
    adaptive = len(list(takewhile({"adaptive", "confirming"}.__contains__, reversed(data.purposes))))
    emulator = fit_emulator(data.x, y, data.low, method, seed, space, settings.training, journal, adaptive)
    if refit and method == "auto":
        return replace(refit, emulator=choose([refit.emulator, emulator], adaptive))
    return Trained(emulator)


def refit_start(problem: Problem) -> Network:
    """The low-fidelity vessels, with the high-fidelity model's outlet values."""
    assert isinstance(problem.low, CircuitModel) and problem.anatomy
    values = {
        slot: value for slot, value in problem.anatomy.values.items() if slot[0] in problem.anatomy.kinds
    }
    return problem.low.network.with_values(values)


def refitted_model(problem: Problem, network: Network) -> CircuitModel:
    assert isinstance(problem.low, CircuitModel) and problem.parameterised
    return replace(problem.low, network=network, parameterisation=problem.parameterised.parameterisation)


def best_circuit(problem: Problem, trained: Trained | None) -> CircuitModel | None:
    """The 0D model that comes closest to the high-fidelity one."""
    if trained and trained.refitted:
        return refitted_model(problem, Network(json.loads(trained.refitted)))
    return next((m for m in (problem.high, problem.low) if isinstance(m, CircuitModel)), None)


def shift(circuit: CircuitModel, outputs: Sequence[Output], x: Array, values: Values) -> Array:
    """What the 0D model says would change if runs that were given `values` had been made exactly at `x`."""
    return circuit.model(outputs)(x) - circuit.at_values(outputs, values)


def measurements(problem: Problem) -> Measurements:
    return Measurements.of(problem.observations.readings, problem.observations.covariance)


def likelihood(
    problem: Problem, method: str, trained: Trained | None, flow: FlowNoise | None = None
) -> Likelihood:
    row, emulator = problem.method(method), trained.emulator if trained else None
    base: Model | None
    if row.base == "high":
        assert isinstance(problem.high, CircuitModel | FunctionModel)
        base = problem.high.model(problem.outputs)
    elif emulator and emulator.method == "refit" and (circuit := best_circuit(problem, trained)):
        base = circuit.model(problem.outputs)
    else:
        base = low_model(problem)
    return Likelihood(measurements(problem), base, emulator, flow, carry_error=row.noise == "carried")


def load_trained(problem: Problem, method: str) -> Trained | None:
    emulator = problem.method(method).emulator
    return hdf.load_record(problem.layout.emulator(emulator), Trained) if emulator else None


def load_likelihood(problem: Problem, method: str) -> Likelihood:
    flow = hdf.load_record(problem.layout.flow, FlowNoise) if problem.method(method).noise == "flow" else None
    return likelihood(problem, method, load_trained(problem, method), flow)


def _refit(problem: Problem, data: Dataset, seed: int) -> Trained:
    from hemocal.emulators.refit import PROBES, fit_refit

    assert data.waves
    start, space = refitted_model(problem, refit_start(problem)), problem.space
    probes = space.design(PROBES, seed)
    network, correction = fit_refit(
        start.network,
        data.values,
        data.waves,
        space.coordinates(data.x),
        partial(measure, problem.outputs),
        space.coordinates(probes),
        start.parameterisation(probes),
        seed,
        start.plane_sites,
    )
    return Trained(Emulator.wrap("refit", correction, data.x, data.y, space), json.dumps(network.to_dict()))
