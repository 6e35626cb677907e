"""The stand-in's physics: the study's 0D tree made rigid, with losses that no 0D vessel has."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array
from hemocal.circuits.network import Network, branch_slot
from hemocal.errors import HemocalError
from hemocal.solvers.case import Case
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.request import STANDIN

TREE_FILE = "standin.h5"
_KEYS = ("R_poiseuille", "L", "stenosis_coefficient")
_VISCOUS_LOSS, _EDDY_LOSS, _JUNCTION_LOSS = 0.035, 0.012, 0.004
"""What each adds between the inlet and an outlet at the nominal flow, as a share of the mean pressure."""
_EDDY_LAG = 0.08
"""In periods."""


@dataclass(frozen=True)
class Tree:
    """Arrays have one row for each vessel. CGS units."""

    outlets: tuple[str, ...]
    feeds: Array
    """(vessels, outlets): 1 where a vessel feeds an outlet."""
    resistance: Array
    inductance: Array
    stenosis: Array
    eddy: Array
    """The loss to eddies, which grow as the flow to the power 1.75 and lag behind it."""
    junction: Array
    """The loss that goes with the square of the inlet's flow, not of the vessel's own."""
    typical_flow: Array

    def step(
        self, state: Array, outlets: Outlets, inflow: float, source: Array, dt: float, period: float
    ) -> float:
        """Advances `state`, laid out as by `split`, by one BDF2 step. Returns the inlet's pressure."""
        flows, capacitors, eddies = self.split(state)
        rate = 1.5 / dt
        past_flows, past_capacitors = ((4 * history[0] - history[1]) / 3 for history in (flows, capacitors))
        response = np.linalg.inv(outlets.conductance + rate * outlets.capacitance[..., None] * np.eye(2))
        unforced = (response @ (rate * outlets.capacitance * past_capacitors + source)[..., None])[..., 0]
        impedance = outlets.proximal + response[:, 0, 0]
        linear = self.resistance + rate * self.inductance
        known = (
            self.eddy * eddies
            + self.junction * inflow**2
            - rate * self.inductance * (self.feeds @ past_flows)
        )

        flow = flows[0].copy()
        for _ in range(50):
            through = self.feeds @ flow
            quadratic = self.stenosis * np.abs(through)
            needed = (known + (linear + quadratic) * through) @ self.feeds + impedance * flow + unforced[:, 0]
            jacobian = self.feeds.T * (linear + 2 * quadratic) @ self.feeds + np.diag(impedance)
            per_pressure, excess = np.linalg.solve(jacobian, np.column_stack([np.ones_like(flow), needed])).T
            pressure = (inflow - flow.sum() + excess.sum()) / per_pressure.sum()
            flow += (change := pressure * per_pressure - excess)
            if np.abs(change).max() < 1e-6 * self.typical_flow.max():
                break

        flows[:] = flow, flows[0].copy()
        capacitors[:] = unforced + response[:, :, 0] * flow[:, None], capacitors[0].copy()
        relative = self.feeds @ flow / self.typical_flow
        eddies += (np.sign(relative) * np.abs(relative) ** 1.75 - eddies) * -np.expm1(
            -dt / (_EDDY_LAG * period)
        )
        return float(pressure)

    def rest(self) -> Array:
        return np.zeros(6 * len(self.outlets) + len(self.feeds))

    def split(self, state: Array) -> tuple[Array, Array, Array]:
        """Views of outlet flows and capacitor pressures, each now and a step ago, and of the eddies."""
        n = len(self.outlets)
        return state[: 2 * n].reshape(2, n), state[2 * n : 6 * n].reshape(2, n, 2), state[6 * n :]


def save_tree(path: Path, case: Case, network: Network | None) -> None:
    """Saved once for a case, so that all of its runs share their physics whatever is edited later."""
    if network is None or not network.is_tree or set(network.outlets) != set(case.outlets):
        raise HemocalError(
            "The stand-in needs a 0D model that is a tree of vessels, with an outlet for each of the 3D "
            f"case's: {', '.join(case.outlets)}."
        )
    below = [set(network.outlets_below(vessel)) for vessel in network.vessels]
    feeds = np.array([[outlet in fed for outlet in case.outlets] for fed in below], float)
    resistance, inductance, stenosis = np.array(
        [
            [
                network.values.get((vessel, key), 0)
                + network.values.get(branch_slot(network.upstream[vessel][0], key, vessel), 0)
                for vessel in network.vessels
            ]
            for key in _KEYS
        ]
    ).clip(min=0)

    conductance, inflow = 1 / Outlets.of(case.outlet_blocks).resistance, case.inflow[1]
    share = feeds @ conductance / conductance.sum()
    mean, typical = inflow.mean(), np.sqrt((inflow**2).mean())
    # Each vessel takes an uneven part of the loss along the longest path through it.
    uneven = 0.5 + np.arange(1, len(feeds) + 1) * (np.sqrt(5) - 1) / 2 % 1
    loss = mean / conductance.sum() * uneven / (feeds * feeds.sum(axis=0)).max(axis=1)
    tree = Tree(
        outlets=case.outlets,
        feeds=feeds,
        resistance=resistance + _VISCOUS_LOSS * loss / (share * mean),
        inductance=1.15 * inductance,
        stenosis=stenosis,
        eddy=_EDDY_LOSS * loss,
        junction=_JUNCTION_LOSS * loss * (1 - share) * 2 / typical**2,
        typical_flow=share * typical,
    )
    hdf.save_record(path, tree, solver=STANDIN)
