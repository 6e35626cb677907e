"""Any 0D model through svZeroDSolver itself, and the check of the batched solver against it."""

import logging
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.cycles import periodic_cycle
from hemocal.circuits.network import CAPACITANCES, RESISTANCES, Network
from hemocal.circuits.samples import Samples, gather_samples
from hemocal.circuits.workers import call_in_worker
from hemocal.cores import map_on_cores
from hemocal.errors import HemocalError
from hemocal.waveforms import INLET, MMHG, Values, Waveforms

if TYPE_CHECKING:
    from hemocal.circuits.circuit import Circuit

POINTS = 512
COMPARED_HARMONICS = 20
"""Above these, noise in an inflow table gives pressure spikes that no time step resolves."""
_DECAY_TIMES = 8  # leave 0.03 mmHg of a transient of 100

_log = logging.getLogger(__name__)


def solve_reference(
    network: Network, values: Values | None = None, workers: int | None = None, points: int = POINTS
) -> Waveforms:
    """svZeroDSolver's periodic state at every site, with at least `points` time steps to a cycle.

    A sample that crashes the solver, or never becomes periodic, is logged and gives rows of NaN.
    `workers` defaults to the cores that this job was given.
    """
    return solve_samples(network, gather_samples(network, values), workers, points)


def solve_samples(
    network: Network, samples: Samples, workers: int | None = None, points: int = POINTS
) -> Waveforms:
    settings = network.to_dict()["simulation_parameters"]
    if settings.get("coupled_simulation"):
        raise HemocalError("This 0D file holds the outlets of a 3D model, and cannot be solved without it.")
    # Valves and chambers may need the finer steps that their file asks for. Trees do not.
    asked = 0 if network.is_tree else settings.get("number_of_time_pts_per_cardiac_cycle", 0) - 1
    stride = max(1, math.ceil(asked / points))
    ends = list(dict.fromkeys(network.connections.values()))
    names = [":".join((quantity, *end)) for quantity in ("pressure", "flow") for end in ends]
    series = np.full((len(names), len(samples), points), np.nan)

    def solve(index: int) -> None:
        sample = network.with_values(samples.row(index))
        try:
            cycle = call_in_worker(periodic_cycle, sample.to_dict(), names, stride * points, _memory(sample))
            series[:, index] = cycle[:, ::stride]
        except (ChildProcessError, RuntimeError) as error:
            _log.warning("svZeroDSolver failed on sample %d of %d: %s.", index + 1, len(samples), error)

    map_on_cores(solve, range(len(samples)), workers)
    series[: len(ends)] /= MMHG
    pressures, flows = (dict(zip(ends, half, strict=True)) for half in np.split(series, 2))
    return Waveforms(
        network.period,
        {site: pressures[end] for site, end in network.connections.items()},
        {site: flows[end] for site, end in network.connections.items()},
    )


def with_enough_cycles(network: Network) -> dict[str, Any]:
    """The model as a file that a plain run of svZeroDSolver takes to its periodic state."""
    config = network.to_dict()
    settings, needed = config["simulation_parameters"], math.ceil(_DECAY_TIMES * _memory(network))
    settings["number_of_cardiac_cycles"] = max(settings.get("number_of_cardiac_cycles", 0), needed)
    return config


def _memory(network: Network) -> float:
    """A cautious guess at the slowest time constant, in periods."""
    values = network.values
    slowest = max(
        (
            sum(values[outlet, key] for key in RESISTANCES[kind])
            * sum(values[outlet, key] for key in CAPACITANCES[kind])
            for outlet, kind in network.kinds.items()
        ),
        default=0.0,
    )
    return max(slowest / network.period, 1 if network.is_tree else 5)


def low_pass(series: Array) -> Array:
    """Periodic (n, t) series cut to the harmonics on which solvers are compared, as (n, POINTS)."""
    spectrum = np.fft.rfft(series, norm="forward")[:, : COMPARED_HARMONICS + 1]
    return np.fft.irfft(spectrum, POINTS, norm="forward")


def check_against_reference(
    circuit: "Circuit", values: Values | None = None, workers: int | None = None, points: int = POINTS
) -> tuple[float, float]:
    """The worst difference from svZeroDSolver in inlet pressure (mmHg) and in mean outlet flow (relative).

    Samples that svZeroDSolver cannot solve are left out.
    """
    if not circuit.batched:
        return 0.0, 0.0
    ours, theirs = circuit.solve(values=values), solve_reference(circuit.network, values, workers, points)
    solved = np.isfinite(theirs.mean_flow(INLET))
    if not solved.any():
        raise HemocalError("svZeroDSolver solved none of the samples. Check the 0D model and the priors.")
    pressure = np.abs(low_pass(ours.pressure(INLET)) - low_pass(theirs.pressure(INLET)))[solved].max()
    flows, expected = (
        np.array([w.mean_flow(name)[solved] for name in circuit.outlets]) for w in (ours, theirs)
    )
    negligible = 1e-4 * np.abs(theirs.flow(INLET)[solved]).max() + 1e-12
    return float(pressure), float((np.abs(flows - expected) / np.maximum(np.abs(expected), negligible)).max())
