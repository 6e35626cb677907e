"""Outlets that svZeroDSolver computes for the 3D solver, from a JSON file of their own.

The 3D restart file holds nothing of their state, and their clock starts at 0 at every launch. So a run
resumes from the state that the solver logged, with the intramyocardial pressure shifted in time.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.blocks import COUPLINGS
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_json
from hemocal.solvers.outlets import KINDS, Block, value_keys

INTERFACE = "svZeroDSolver_interface"
STATE_LOG = "svZeroD_data"


@dataclass(frozen=True)
class Coupling:
    config: dict[str, Any]
    links: dict[str, tuple[str, str]]
    """For each face, the names of its coupling block and of the boundary condition behind that."""

    @classmethod
    def from_file(cls, path: Path, blocks: Mapping[str, str], period: float) -> Self:
        """`blocks` names each face's coupling block."""
        config = read_json(path)
        try:
            coupling = cls(config, {face: (name, _link(config, face, name)) for face, name in blocks.items()})
            coupling._check(period)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise HemocalError(f"{path} is not an svZeroDSolver coupling file (at {error}).") from None
        except HemocalError as error:
            raise HemocalError(f"{path}: {error}") from None
        return coupling

    @property
    def blocks(self) -> dict[str, Block]:
        entries = {entry["bc_name"]: entry for entry in self.config["boundary_conditions"]}
        return {
            face: (entries[name]["bc_type"], entries[name]["bc_values"])
            for face, (_, name) in self.links.items()
        }

    def with_blocks(self, blocks: Mapping[str, Block]) -> Self:
        changed = copy.deepcopy(self)
        for face, (_, values) in changed.blocks.items():
            values.update(blocks[face][1])
        return changed

    def variables(self, face: str, state: Array, flow: float) -> dict[str, float]:
        """An outlet's variables as svZeroDSolver names them, from the pressures across its capacitors."""
        (block, name), (kind, values) = self.links[face], self.blocks[face]
        proximal = values.get("Rp") or values.get("Ra1") or 0
        variables = {f"flow:{block}:{name}": flow, f"pressure:{block}:{name}": state[0] + proximal * flow}
        if kind == "RCR":
            variables[f"pressure_c:{name}"] = state[0]
        elif kind == "CORONARY":
            variables[f"volume_im:{name}"] = values["Cc"] * state[1]
        return {variable: float(value) for variable, value in variables.items()}

    def initial_state(self, face: str) -> list[float]:
        """The reverse of `variables`, for the file's initial condition."""
        (block, name), (kind, values) = self.links[face], self.blocks[face]
        start = self.config.get("initial_condition", {})
        if kind != "CORONARY":
            return [start.get(f"pressure_c:{name}", 0.0), 0.0]
        pressure, flow = (start.get(f"{quantity}:{block}:{name}", 0.0) for quantity in ("pressure", "flow"))
        return [pressure - values["Ra1"] * flow, start.get(f"volume_im:{name}", 0.0) / values["Cc"]]

    def started(
        self, variables: Mapping[str, float], rates: Mapping[str, float] | None = None, time: float = 0.0
    ) -> Self:
        """The model that is in this state when its own clock reads 0 and the run's reads `time`."""
        started = copy.deepcopy(self)
        started.config["simulation_parameters"]["steady_initial"] = False
        started.config["initial_condition"] = dict(variables)
        started.config["initial_condition_d"] = dict(rates or {})
        for kind, values in started.blocks.values():
            if kind == "CORONARY":
                old, period = np.array(values["t"]), values["t"][-1]
                inner = np.unique(((old - time) % period).round(9))
                new = np.r_[0, inner[(inner > 0) & (inner < period - 1e-9)], period]
                # Just inside the ends, because the table may jump there.
                shifted = (np.clip(new, 1e-9, period - 1e-9) + time) % period
                values.update(t=new.tolist(), Pim=np.interp(shifted, old, values["Pim"]).tolist())
        return started

    def _check(self, period: float) -> None:
        names = [name for _, name in self.links.values()]
        if len(set(names)) < len(names):
            raise HemocalError("two faces lead to the same boundary condition. Give each its own.")
        for face, (kind, values) in self.blocks.items():
            if kind not in KINDS:
                raise HemocalError(f"'{face}' leads to a {kind}. Use one of {', '.join(KINDS)}.")
            if "Pv" in values:
                values["P_v"] = values.pop("Pv")
            if kind == "RCR":
                values.setdefault("Pd", 0.0)
            for key in value_keys(kind):
                if type(values.get(key)) not in (int, float):
                    raise HemocalError(f"the {kind} behind '{face}' needs a number for '{key}'.")
            if kind == "CORONARY":
                times, squeeze = np.array([values["t"], values["Pim"]], float)
                if times[0] or (np.diff(times) <= 0).any() or not np.isfinite(squeeze).all():
                    raise HemocalError(f"'Pim' behind '{face}' must be finite, at times that rise from 0.")
                if not math.isclose(times[-1], period, rel_tol=1e-4):
                    raise HemocalError(
                        f"'Pim' behind '{face}' has a period of {times[-1]:g} s, and the inflow one of "
                        f"{period:g} s. Make them equal."
                    )


def logged_state(log: Path, steps: int, time_step: float) -> list[dict[str, float]] | None:
    """The 0D variables and their rates after so many steps of the launch that wrote the log."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    if not 0 < steps < len(lines):
        return None
    before, now = (np.array(lines[row].split()[1:], float) for row in (max(steps - 1, 1), steps))
    names = lines[0].split()[1:]
    return [dict(zip(names, row.tolist(), strict=True)) for row in (now, (now - before) / time_step)]


def _link(config: dict[str, Any], face: str, block: str) -> str:
    couplings = {entry["name"]: entry for entry in config[COUPLINGS]}
    if block not in couplings:
        raise HemocalError(f"there is no block '{block}' for '{face}'. {suggest(block, couplings)}")
    name = couplings[block]["connected_block"]
    if name not in (entry["bc_name"] for entry in config["boundary_conditions"]):
        raise HemocalError(f"'{block}' must lead straight to a boundary condition, and '{name}' is not one.")
    if (couplings[block]["type"], couplings[block]["location"]) != ("FLOW", "inlet"):
        raise HemocalError(f"'{block}' couples an outlet, so it needs type FLOW and location inlet.")
    if len(f"{block}:{name}".split()) > 1:
        raise HemocalError(f"the names '{block}' and '{name}' must hold no spaces.")
    return str(name)
