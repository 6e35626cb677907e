"""Runs svZeroDSolver until its answer is periodic. It can crash the interpreter, so only workers call this.

A large capacitor takes hundreds of cycles to settle. So the solver runs in short bursts, and each starts
where the cycles of the one before were heading. The answer is always the last cycle of a real run.
"""

from typing import Any

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError

_TOLERANCE = 1e-4
"""The distance left to the periodic state, relative to each variable's peak: 0.01 mmHg in 100."""
_BURSTS = (3, 6, 6, 8, 8, 8, 12, 12, 12, 16, 16, 16, 24, 24, 32, 32)


def periodic_cycle(config: dict[str, Any], wanted: list[str], steps: int, memory: float) -> Array:
    """The `wanted` variables (rows) at `steps` equal steps of one period, or RuntimeError.

    `memory` bounds the model's slowest time constant, in periods.
    """
    tolerance = config["simulation_parameters"].get("absolute_tolerance", 1e-8)
    try:
        return _settle(config, wanted, steps, memory, tolerance)
    except RuntimeError:
        # Newton's method fails on a sudden valve, or where rounding alone exceeds its absolute tolerance.
        return _settle(config, wanted, 4 * steps, memory, 1e4 * tolerance)[:, ::4]


def _settle(config: dict[str, Any], wanted: list[str], steps: int, memory: float, tolerance: float) -> Array:
    settings = config["simulation_parameters"] | {
        "number_of_time_pts_per_cardiac_cycle": steps + 1,
        "absolute_tolerance": tolerance,
        "use_cycle_to_cycle_error": False,
        "output_all_cycles": True,
        "output_interval": 1,
        "output_variable_based": True,
        "output_mean_only": True,  # the table of results is read only for its names
    }
    config = config | {"simulation_parameters": settings}
    for cycles in _BURSTS:
        settings["number_of_cardiac_cycles"] = cycles
        names, step, history = _run(config)
        last = history[:, -steps - 1 :]
        peaks = np.abs(last).max(axis=1, keepdims=True)
        scale = peaks + 1e-6 * peaks.max() + 1e-30
        drift = np.abs((last - history[:, -2 * steps - 1 : -steps]) / scale).max()
        ends = steps * np.arange(1, cycles + 1)
        weights = _limit_weights(history[:, ends] / scale)
        limit = history[:, ends] @ weights
        if max(drift * memory, np.abs((limit - last[:, -1]) / scale[:, 0]).max()) < _TOLERANCE:
            return last[[names.index(name) for name in wanted], :-1]

        rates = (
            (3 * history[:, ends] - 4 * history[:, ends - 1] + history[:, ends - 2]) @ weights / (2 * step)
        )
        first, state, rate = (
            dict(zip(names, x.tolist(), strict=True)) for x in (history[:, 0], limit, rates)
        )
        _rebase_volumes(config, first, state, rate)
        config |= {"initial_condition": state, "initial_condition_d": rate}
        settings["steady_initial"] = False
    raise RuntimeError(f"it was not periodic after {sum(_BURSTS)} cycles")


def _run(config: dict[str, Any]) -> tuple[list[str], float, Array]:
    """The variables' names, the time step, and the history (variables, times)."""
    import svzerod

    try:
        solver = svzerod.Solver(config)
    except (RuntimeError, ValueError, IndexError) as error:
        raise HemocalError(f"svZeroDSolver rejects the 0D model: {error}") from None
    solver.run()
    names = list(solver.get_full_result()["name"])
    history = np.array([solver.get_single_result(name) for name in names])
    if not np.isfinite(history).all():
        raise RuntimeError("it diverged")
    return names, solver.get_times()[1], history


def _limit_weights(states: Array) -> Array:
    """The mixture of successive states (columns) that changes least: reduced rank extrapolation."""
    changes = np.diff(states)
    earlier = np.linalg.lstsq(changes[:, :-1] - changes[:, -1:], -changes[:, -1], rcond=1e-8)[0]
    return np.concatenate([[0], earlier, [1 - earlier.sum()]])


def _rebase_volumes(
    config: dict[str, Any], first: dict[str, float], state: dict[str, float], rate: dict[str, float]
) -> None:
    """A coronary outlet counts its volume from the pressure inside it at the start, which a restart moves."""
    steady = config["simulation_parameters"].get("steady_initial", True)
    first_rate = {} if steady else config.get("initial_condition_d", {})
    for outlet in config["boundary_conditions"]:
        name, values = outlet["bc_name"], outlet["bc_values"]
        if outlet["bc_type"] in ("CORONARY", "CORONARY_VAR_RES"):
            end = next(key for key in state if key.startswith("flow:") and key.endswith(f":{name}"))[4:]
            flow, pressure = (state[kind + end] - first[kind + end] for kind in ("flow", "pressure"))
            flow_rate, pressure_rate = (
                rate[kind + end] - first_rate.get(kind + end, 0) for kind in ("flow", "pressure")
            )
            micro_flow = flow - values["Ca"] * (pressure_rate - values["Ra1"] * flow_rate)
            moved = pressure - values["Ra1"] * flow - values.get("Ra2", values.get("Ra2_min")) * micro_flow
            state[f"volume_im:{name}"] -= values["Cc"] * moved
