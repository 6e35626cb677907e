"""A first 0D model for a 3D case that comes without one, from its caps alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix
from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.waveforms import INLET


@dataclass(frozen=True)
class _Branch:
    """A vessel, known by where it ends: at an outlet, or where its daughters part."""

    end: Array
    area: float
    outlet: str | None = None
    daughters: tuple["_Branch", ...] = ()

    @property
    def drained(self) -> float:
        """The area of the outlets that it feeds."""
        return sum(daughter.drained for daughter in self.daughters) or self.area


def network_from_caps(
    inflow: tuple[ArrayLike, ArrayLike],
    outlets: Mapping[str, tuple[str, Mapping[str, Any]]],
    areas: Mapping[str, float],
    centroids: Mapping[str, Array],
    density: float,
    viscosity: float,
) -> Network:
    """A tree of straight rigid tubes with Poiseuille flow, from the inlet to every outlet. CGS.

    `inflow` is (t, q) with q positive, and `outlets` gives each one's svZeroDSolver `bc_type` and
    `bc_values`. `areas` and `centroids` cover the outlets and "inlet".
    """
    if not outlets:
        raise HemocalError("The 3D case has no outlet. Give at least one cap an outlet boundary condition.")
    for cap in (INLET, *outlets):
        if cap not in centroids or not areas.get(cap, 0) > 0:
            raise HemocalError(f"The cap '{cap}' has no area or no centroid. Check its face file.")
    inlet, *ends = as_matrix([centroids[cap] for cap in (INLET, *outlets)], "The caps' centroids", columns=3)
    leaves = [_Branch(end - inlet, areas[name], name) for name, end in zip(outlets, ends, strict=True)]
    vessels: list[dict[str, Any]] = []
    junctions: list[dict[str, Any]] = []

    def add(branch: _Branch, start: Array) -> int:
        index = len(vessels)
        diameter = math.sqrt(4 * branch.area / math.pi)
        length = max(float(np.linalg.norm(branch.end - start)), diameter)
        vessels.append(_tube(index, length, float(branch.area), density, viscosity))
        if branch.outlet is not None:
            vessels[index]["boundary_conditions"] = {"outlet": branch.outlet}
        else:
            daughters = [add(daughter, branch.end) for daughter in branch.daughters]
            junctions.append(
                {
                    "junction_name": f"J{index}",
                    "junction_type": "NORMAL_JUNCTION",
                    "inlet_vessels": [index],
                    "outlet_vessels": daughters,
                }
            )
        return index

    add(_join(leaves, areas[INLET]), np.zeros(3))
    vessels[0].setdefault("boundary_conditions", {})["inlet"] = "INFLOW"
    t, q = (np.asarray(column, dtype=float).tolist() for column in inflow)
    conditions = {"INFLOW": ("FLOW", {"t": t, "Q": q}), **outlets}
    return Network(
        {
            "simulation_parameters": {
                "number_of_cardiac_cycles": 30,
                "number_of_time_pts_per_cardiac_cycle": 201,
                "density": density,
                "viscosity": viscosity,
            },
            "boundary_conditions": [
                {"bc_name": name, "bc_type": kind, "bc_values": dict(values)}
                for name, (kind, values) in conditions.items()
            ],
            "junctions": junctions,
            "vessels": vessels,
        }
    )


def _join(branches: list[_Branch], inlet_area: float) -> _Branch:
    """Joins, again and again, the two branches that share the longest way from the inlet, at the origin.

    In a tree that way is (|a| + |b| - |a - b|) / 2. A branch has the area of its outlets, drawn toward the
    inlet's as it nears the root.
    """
    total = sum(branch.area for branch in branches)
    while len(branches) > 1:
        ends = np.array([branch.end for branch in branches])
        reach = np.linalg.norm(ends, axis=1)
        shared = (reach[:, None] + reach - np.linalg.norm(ends[:, None] - ends, axis=2)) / 2
        np.fill_diagonal(shared, -np.inf)
        i, j = np.unravel_index(shared.argmax(), shared.shape)
        a, b = branches[i], branches[j]
        heading = a.area * a.end + b.area * b.end
        fork = shared[i, j] * heading / (np.linalg.norm(heading) or 1)
        drained = a.drained + b.drained
        area = max(drained * (inlet_area / total) ** (drained / total), min(max(a.area, b.area), inlet_area))
        others = [branch for k, branch in enumerate(branches) if k not in (i, j)]
        branches = [*others, _Branch(fork, area, daughters=(a, b))]
    return branches[0]


def _tube(index: int, length: float, area: float, density: float, viscosity: float) -> dict[str, Any]:
    return {
        "vessel_id": index,
        "vessel_name": f"branch{index}_seg0",
        "vessel_length": length,
        "zero_d_element_type": "BloodVessel",
        "zero_d_element_values": {
            "R_poiseuille": 8 * math.pi * viscosity * length / area**2,
            "C": 0.0,
            "L": density * length / area,
            "stenosis_coefficient": 0.0,
        },
    }
