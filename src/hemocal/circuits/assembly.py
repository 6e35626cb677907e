"""A 0D model from the shape of its vessels, by Poiseuille's law."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array
from hemocal.circuits.network import Network


@dataclass(frozen=True)
class Tube:
    """A vessel as a row of cylinders. CGS."""

    lengths: Array
    areas: Array
    parent: int | None
    outlet: str | None


def assemble(
    tubes: Mapping[int, Tube],
    inflow: tuple[ArrayLike, ArrayLike],
    outlets: Mapping[str, tuple[str, Mapping[str, Any]]],
    density: float,
    viscosity: float,
    stiffness: float = math.inf,
) -> Network:
    """`stiffness` is the wall's Young's modulus times its thickness. The tube with no parent takes the inflow."""
    vessels = []
    daughters: dict[int, list[int]] = {}
    for index, tube in sorted(tubes.items()):
        radii = np.sqrt(tube.areas / np.pi)
        vessel: dict[str, Any] = {
            "vessel_id": index,
            "vessel_name": f"branch{index}_seg0",
            "vessel_length": tube.lengths.sum(),
            "zero_d_element_type": "BloodVessel",
            "zero_d_element_values": {
                "R_poiseuille": 8 * viscosity * tube.lengths @ (1 / (np.pi * radii**4)),
                "C": 3 * np.pi * tube.lengths @ radii**3 / (2 * stiffness),
                "L": density * tube.lengths @ (1 / tube.areas),
                "stenosis_coefficient": 0.0,
            },
        }
        if tube.parent is None:
            vessel["boundary_conditions"] = {"inlet": "INFLOW"}
        else:
            daughters.setdefault(tube.parent, []).append(index)
        if tube.outlet is not None:
            vessel.setdefault("boundary_conditions", {})["outlet"] = tube.outlet
        vessels.append(vessel)

    conditions = {"INFLOW": ("FLOW", {"t": inflow[0], "Q": inflow[1]}), **outlets}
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
            "junctions": [
                {
                    "junction_name": f"J{parent}",
                    "junction_type": "NORMAL_JUNCTION",
                    "inlet_vessels": [parent],
                    "outlet_vessels": fed,
                }
                for parent, fed in daughters.items()
            ],
            "vessels": vessels,
        }
    )
