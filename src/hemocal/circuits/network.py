"""A 0D model in svZeroDSolver's format: its blocks, their numbers, and how they are joined."""

import copy
import json
import math
import pickle
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.blocks import COUPLINGS, HEART, Connection, field, read_blocks, read_connections
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_json
from hemocal.waveforms import INLET, Slot

RESISTANCES = {
    "RCR": ("Rp", "Rd"),
    "RESISTANCE": ("R",),
    "CORONARY": ("Ra1", "Ra2", "Rv1"),
    "CORONARY_VAR_RES": ("Ra1", "Ra2_min", "Ra2_max", "Rv1"),
    "ClosedLoopRCR": ("Rp", "Rd"),
    "ClosedLoopCoronaryLeft": ("Ra", "Ram", "Rv"),
    "ClosedLoopCoronaryRight": ("Ra", "Ram", "Rv"),
}
CAPACITANCES = {
    "RCR": ("C",),
    "RESISTANCE": (),
    "CORONARY": ("Ca", "Cc"),
    "CORONARY_VAR_RES": ("Ca", "Cc"),
    "ClosedLoopRCR": ("C",),
    "ClosedLoopCoronaryLeft": ("Ca", "Cim"),
    "ClosedLoopCoronaryRight": ("Ca", "Cim"),
}
DISTAL_PRESSURE = {"RCR": "Pd", "RESISTANCE": "Pd", "CORONARY": "P_v", "CORONARY_VAR_RES": "P_v"}
"""Closed-loop outlets have none: they drain into the heart."""

_TREE_TYPES = {"BloodVessel", "BloodVesselJunction", "NORMAL_JUNCTION", "RCR", "RESISTANCE", "CORONARY"}
_NON_NEGATIVE = {"R_poiseuille", "L", "Rmin", "Rmax"}.union(*RESISTANCES.values(), *CAPACITANCES.values())
_ROUNDING = 1e-6
"""Calibrated files hold zeros that came out this far below zero."""


def branch_slot(junction: str, key: str, block: str) -> Slot:
    """The slot of a junction's branch towards `block`, as in ("J0", "L:branch1_seg0")."""
    return junction, f"{key}:{block}"


class Network:
    """An immutable, checked svZeroDSolver model, in CGS units.

    A site is "inlet", an outlet, or any other block but a junction. A block's name stands for its
    downstream end, and "<name>:in" for its upstream end.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        try:
            plain = json.loads(json.dumps(config, default=lambda array: array.tolist()))
        except (AttributeError, TypeError, ValueError, RecursionError):
            raise HemocalError("A 0D model must hold only what a JSON file can.") from None
        self._read(plain)

    def _read(self, config: dict[str, Any]) -> None:
        self.blocks = read_blocks(config)
        self.upstream: dict[str, list[str]] = {}
        self.downstream: dict[str, list[str]] = {}
        for source, target in read_connections(config, self.blocks):
            self.downstream.setdefault(source, []).append(target)
            self.upstream.setdefault(target, []).append(source)

        self.kinds = {name: block.type for name, block in self.blocks.items() if block.type in RESISTANCES}
        self.outlets = tuple(self.kinds)
        self.vessels = tuple(name for name, block in self.blocks.items() if block.section == "vessels")
        self._inlets = [name for name in self.blocks if name not in self.upstream]
        self.connections = self._site_connections()
        self.sites = tuple(self.connections)
        self.is_tree = self._is_tree()
        self.period = self._period(config)
        self._check_inflow()

        self._places: dict[Slot, tuple[str, int | None]] = {}
        self._values = self._read_values()
        self._edited: frozenset[Slot] = frozenset()
        self.check_values(self._values)
        self._config = pickle.dumps(config)  # the quickest deep copy is `loads`

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        config = read_json(Path(path))
        try:
            return cls(config)
        except HemocalError as error:
            raise HemocalError(f"{path}: {error}") from None

    @property
    def values(self) -> Mapping[Slot, float]:
        """Every scalar of every block. See `branch_slot` for junctions."""
        return MappingProxyType(self._values)

    @property
    def inflow(self) -> tuple[Array, Array]:
        """The times and flows of the inlet's table."""
        if len(self._inlets) != 1 or self.blocks[self._inlets[0]].type != "FLOW":
            raise HemocalError("This 0D model has no inflow waveform: it needs exactly one FLOW inlet.")
        return self.table(self._inlets[0], "Q")

    def table(self, block: str, key: str) -> tuple[Array, Array]:
        """A waveform of the model, from time 0 to the period."""
        numbers = self.blocks[block].numbers
        if len(numbers[key]) == 1:
            return np.array([0.0, self.period]), np.array(2 * numbers[key])
        return np.array(numbers["t"]), np.array(numbers[key])

    def below(self, block: str) -> list[str]:
        """A block and all that it feeds, as far as the outlets. Each comes after a block that feeds it."""
        if block not in self.blocks:
            raise HemocalError(f"The 0D model has no block '{block}'. {suggest(block, self.blocks)}")
        found: dict[str, None] = {}
        waiting = [block]
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = None
                waiting += [] if name in self.kinds else self.downstream.get(name, [])[::-1]
        return list(found)

    def outlets_below(self, vessel: str) -> tuple[str, ...]:
        """The outlets that a vessel feeds, in the file's order."""
        return tuple(filter(set(self.below(vessel)).__contains__, self.outlets))

    def floor(self, slot: Slot) -> float:
        """The least value that a slot can take."""
        if slot not in self._values:
            block, key = slot
            if block not in self.blocks:
                raise HemocalError(f"The 0D model has no block '{block}'. {suggest(block, self.blocks)}")
            keys = [known for name, known in self._values if name == block]
            raise HemocalError(f"'{block}' has no value '{key}'. {suggest(key, keys) if keys else ''}")
        if self._places[slot][0] not in _NON_NEGATIVE:
            return -math.inf
        return 0.0 if slot[0] in self.kinds else -_ROUNDING

    def with_values(self, values: Mapping[Slot, float]) -> Self:
        changes = {slot: float(value) for slot, value in values.items()}
        self.check_values(changes)
        network = copy.copy(self)
        network._values = self._values | changes
        network._edited = self._edited.union(changes)
        return network

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same model with other names for some outlets."""
        for name in names:
            if name not in self.kinds:
                raise HemocalError(f"The 0D model has no outlet '{name}'. {suggest(name, self.outlets)}")

        def rename(item: Any) -> Any:
            return list(map(rename, item)) if isinstance(item, list) else names.get(item, item)

        config = self.to_dict()
        for block in self.blocks.values():
            entry = block.entry(config)
            for holder in entry, entry.get("boundary_conditions", {}), entry.get("params", {}):
                for key in holder:
                    if key in ("bc_name", "outlet") or key.endswith(("_block", "_blocks")):
                        holder[key] = rename(holder[key])
        for section in {"initial_condition", "initial_condition_d"} & config.keys():
            config[section] = {":".join(rename(key.split(":"))): x for key, x in config[section].items()}
        return type(self)(config)

    def to_dict(self) -> dict[str, Any]:
        """A fresh copy of the model, as svZeroDSolver reads it."""
        config = pickle.loads(self._config)
        for slot in self._edited:
            key, branch = self._places[slot]
            numbers = self.blocks[slot[0]].values_in(config)
            if branch is None:
                numbers[key] = self._values[slot]
            else:
                numbers[key][branch] = self._values[slot]
        return config

    def _read_values(self) -> dict[Slot, float]:
        values = {}
        for name, block in self.blocks.items():
            for key, number in block.numbers.items():
                if isinstance(number, float):
                    values[name, key], self._places[name, key] = number, (key, None)
                elif block.section == "junctions":
                    neighbours = (self.upstream[name] + self.downstream[name])[-len(number) :]
                    for branch, neighbour in enumerate(neighbours):
                        slot = branch_slot(name, key, neighbour)
                        values[slot], self._places[slot] = number[branch], (key, branch)
        for name, kind in self.kinds.items():
            for key in RESISTANCES[kind] + CAPACITANCES[kind]:
                if (name, key) not in values:
                    raise HemocalError(f"'{name}' lacks the value '{key}', which a {kind} needs.")
        return values

    def check_values(self, values: Mapping[Slot, float]) -> None:
        for (block, key), value in values.items():
            if value < self.floor((block, key)):
                quantity = {"R": "resistance", "C": "capacitance", "L": "inductance"}[key[0]]
                raise HemocalError(
                    f"'{block}' has a negative {quantity}: {key} = {value:g}. It must be zero or more."
                )
            if not math.isfinite(value):
                raise HemocalError(f"'{key}' of '{block}' must be a finite number, not {value}.")

    def _site_connections(self) -> dict[str, Connection]:
        """The connection at which each site's pressure and flow are read."""
        sites, starts = {}, {}
        for name, block in self.blocks.items():
            before = [(source, name) for source in self.upstream.get(name, [])]
            after = [(name, target) for target in self.downstream.get(name, [])]
            if block.section != "junctions":
                sites[name] = (before if name in self.kinds else after or before)[0]
                if before and after and name not in self.kinds:
                    starts[f"{name}:in"] = before[0]
        # A closed loop has no inlet block: its inlet is where the heart ejects, or the first vessel begins.
        candidates = [*self._inlets, HEART, *(f"{name}:in" for name in self.vessels), *sites]
        sites |= starts
        if not sites:
            raise HemocalError("The model has nothing but junctions.")
        inlet = next(sites[name] for name in candidates if name in sites)
        if sites.get(INLET, inlet) != inlet:
            raise HemocalError(f"The name '{INLET}' is kept for the model's inlet. Rename that block.")
        return {INLET: inlet} | sites

    def _is_tree(self) -> bool:
        """Whether one inflow spreads through plain vessels and junctions to open-loop outlets."""
        if [self.blocks[name].type for name in self._inlets] != ["FLOW"]:
            return False
        inlet, *fed = self.below(self._inlets[0])
        return (
            self.blocks[inlet].section != COUPLINGS
            and len(fed) == len(self.blocks) - 1
            and all(
                name in self.blocks
                and self.blocks[name].type in _TREE_TYPES
                and len(self.upstream[name]) == 1
                for name in fed
            )
        )

    def _period(self, config: dict[str, Any]) -> float:
        settings = config["simulation_parameters"] = field(
            config, "simulation_parameters", dict, "The model", {}
        )
        periods = {
            f"'{name}'": block.numbers["t"][-1]
            for name, block in self.blocks.items()
            if len(block.numbers.get("t", [])) > 1 and block.section != COUPLINGS
        }
        if HEART in self.blocks:
            periods["the heart"] = self.blocks[HEART].entry(config).get("cardiac_cycle_period")
        if settings.get("cardiac_period", -1) != -1:
            periods["simulation_parameters"] = settings["cardiac_period"]
        first, period = next(iter(periods.items()), ("", 1.0))
        for owner, other in periods.items():
            if type(other) not in (int, float) or not 1e-6 < other < 1e6:
                raise HemocalError(f"The period of {owner} must be a time in seconds, not {other!r:.40}.")
            if other != period:
                raise HemocalError(
                    f"The period is {period} s in {first} but {other} s in {owner}. Make them equal."
                )
        return float(period)

    def _check_inflow(self) -> None:
        for name in self._inlets:
            if self.blocks[name].type == "FLOW" and self.blocks[name].section != COUPLINGS:
                times, flows = self.table(name, "Q")
                # An oscillation about zero has a mean of either sign, from rounding.
                if (mean := np.trapezoid(flows, times) / self.period) < -1e-3 * np.abs(flows).max():
                    raise HemocalError(
                        f"The inflow '{name}' has the wrong sign: its mean is {mean:.4g} mL/s. In a 0D model "
                        "flow into the inlet is positive (the 3D solver's is negative). Negate 'Q'."
                    )
