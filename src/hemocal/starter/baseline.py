"""Outlet values for a model that has none: the usual recipe, as Choi et al. apply it."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize

from hemocal.arrays import Array
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.solvers.outlets import Block
from hemocal.waveforms import INLET, MMHG, Slot

DISTAL_OVER_PROXIMAL = 10
DECAY_SECONDS = 1.0  # a usual diastolic decay, as the start for the total capacitance


def split_by_area(
    areas: Mapping[str, float], mean_flow: float, systolic: float, diastolic: float
) -> dict[str, Block]:
    """Total resistance from the cuff mean pressure, shared out like the capacitance by outlet area."""
    total = (systolic + 2 * diastolic) / 3 * MMHG / mean_flow
    blocks: dict[str, Block] = {}
    for outlet, area in areas.items():
        share = area / sum(areas.values())
        proximal = total / share / (1 + DISTAL_OVER_PROXIMAL)
        values = {"Rp": proximal, "C": share * DECAY_SECONDS / total, "Rd": DISTAL_OVER_PROXIMAL * proximal}
        blocks[outlet] = "RCR", values | {"Pd": 0.0}
    return blocks


def tune_totals(network: Network, systolic: float, diastolic: float) -> dict[Slot, float]:
    """The outlet values after Nelder-Mead has scaled total resistance and capacitance toward the pressures."""
    circuit, ones = Circuit(network), np.ones((1, len(network.outlets)))

    def miss(logs: Array) -> float:
        pressure = circuit.solve(np.exp(logs[0]) * ones, np.exp(logs[1]) * ones).pressure(INLET)
        return float((pressure.max() - systolic) ** 2 + (pressure.min() - diastolic) ** 2)

    # The bounds keep the values physiological when no scaling reaches the pressures.
    simplex = {"initial_simplex": [[0, 0], [0.1, 0], [0, 0.5]]}
    best = minimize(miss, [0, 0], method="Nelder-Mead", bounds=[(-1.5, 1.5), (-2.5, 2.5)], options=simplex).x
    factors = dict(zip(("Rp", "Rd", "C"), np.exp(best[[0, 0, 1]]), strict=True))
    return {
        (outlet, key): float(f"{network.values[outlet, key] * factor:.5g}")
        for outlet in network.outlets
        for key, factor in factors.items()
    }
