"""Reading svZeroDSolver's input into named blocks and their connections, refusing what it would misread."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hemocal.errors import HemocalError, suggest

Connection = tuple[str, str]
"""The names of two joined blocks, upstream first."""

HEART = "CLH"
"""svZeroDSolver's name for the one closed-loop heart that a model may have."""
COUPLINGS = "external_solver_coupling_blocks"

# Section -> the keys under which its entries hold their name, type and values.
_SECTIONS = {
    "boundary_conditions": ("bc_name", "bc_type", "bc_values"),
    "vessels": ("vessel_name", "zero_d_element_type", "zero_d_element_values"),
    "junctions": ("junction_name", "junction_type", "junction_values"),
    "valves": ("name", "type", "params"),
    "chambers": ("name", "type", "values"),
    "closed_loop_blocks": ("name", "closed_loop_type", "parameters"),
    COUPLINGS: ("name", "type", "values"),
}
# Type -> its required keys, and those that are zero when left out. svZeroDSolver checks the other types.
_KEYS = {
    "BloodVessel": (("R_poiseuille",), ("C", "L", "stenosis_coefficient")),
    "BloodVesselJunction": (("R_poiseuille",), ("L", "stenosis_coefficient")),
    "NORMAL_JUNCTION": ((), ()),
    "RCR": (("Rp", "C", "Rd"), ("Pd",)),
    "RESISTANCE": (("R",), ("Pd",)),
    "CORONARY": (("Ra1", "Ra2", "Rv1", "Ca", "Cc", "Pim", "t", "P_v"), ()),
    "FLOW": (("Q", "t"), ()),
    "PRESSURE": (("P", "t"), ()),
}
_TABLES = ("t", "Q", "P", "Pim")
_NOT_NUMBERS = ("closed_loop_outlet", "upstream_block", "downstream_block")
_NAMES_OF_TYPES: dict[type, str] = {dict: "an object in braces", list: "a list", str: "text"}


@dataclass(frozen=True)
class Block:
    name: str
    type: str
    section: str
    index: int
    numbers: dict[str, Any]
    """Floats, and lists of floats for time tables and for the branches of a junction."""

    def entry(self, config: dict[str, Any]) -> dict[str, Any]:
        return config[self.section][self.index]

    def values_in(self, config: dict[str, Any]) -> dict[str, Any]:
        return self.entry(config)[_SECTIONS[self.section][2]]


def read_blocks(config: dict[str, Any]) -> dict[str, Block]:
    """Every block by name. Spellings that svZeroDSolver rejects are mended in `config`."""
    blocks: dict[str, Block] = {}
    for section in _SECTIONS:
        for index, entry in enumerate(field(config, section, list, "The model", default=[])):
            block = _read_block(entry, section, index)
            if block.name in blocks:
                raise HemocalError(f"Duplicate name: two blocks are called '{block.name}'. Rename one.")
            blocks[block.name] = block
    if not blocks:
        raise HemocalError("This is not an svZeroDSolver input: it has no vessels or boundary_conditions.")
    return blocks


def _read_block(entry: Any, section: str, index: int) -> Block:
    name_key, type_key, values_key = _SECTIONS[section]
    place = f"Entry {index + 1} of '{section}'"
    name = HEART if section == "closed_loop_blocks" else field(entry, name_key, str, place)
    if field(entry, type_key, str, f"'{name}'") == "internal_junction":
        entry[type_key] = "NORMAL_JUNCTION"
    kind = entry[type_key]
    values = field(entry, values_key, dict, f"'{name}'", default={} if section == "junctions" else None)
    if "Pv" in values and "P_v" not in values:
        values["P_v"] = values.pop("Pv")

    given = [key for key in values if not key.startswith("_") and key not in _NOT_NUMBERS]
    if kind in _KEYS:
        required, optional = _KEYS[kind]
        for key in given:
            if key not in required + optional:
                mend = suggest(key, required + optional) if required else f"A {kind} takes no values."
                raise HemocalError(f"'{name}' has the unknown value '{key}'. {mend}")
        if missing := [key for key in required if key not in given]:
            raise HemocalError(f"'{name}' lacks the value '{missing[0]}', which a {kind} needs.")
        for key in (key for key in optional if key not in given):
            branches = field(values, required[0], list, f"'{name}'") if section == "junctions" else None
            values[key] = 0.0 if branches is None else [0.0] * len(branches)
            given.append(key)

    numbers: dict[str, Any] = {}
    for key in given:
        if key in _TABLES or section == "junctions":
            numbers[key] = [_number(item, name, key) for item in field(values, key, list, f"'{name}'")]
        else:
            numbers[key] = _number(values[key], name, key)
    _check_tables(name, numbers)
    return Block(name, kind, section, index, numbers)


def field(entry: Any, key: str, expected: type, owner: str, default: Any = None) -> Any:
    """`entry[key]`, which must be of the expected type, and be there unless it has a default."""
    if not isinstance(entry, dict):
        raise HemocalError(f"{owner} must be {_NAMES_OF_TYPES[dict]}, not {entry!r:.40}.")
    if key not in entry and default is None:
        raise HemocalError(f"{owner} lacks the key '{key}'.")
    value = entry.get(key, default)
    if type(value) is not expected:
        raise HemocalError(f"{owner}: '{key}' must be {_NAMES_OF_TYPES[expected]}, not {value!r:.40}.")
    return value


def _number(value: Any, name: str, key: str) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise HemocalError(f"'{key}' of '{name}' must be a finite number without quotes, not {value!r:.40}.")
    return float(value)


def _check_tables(name: str, numbers: dict[str, Any]) -> None:
    times = numbers.get("t", [])
    for key in _TABLES[1:]:
        if key in numbers and (len(numbers[key]) != len(times) or not times):
            raise HemocalError(
                f"'{name}' has {len(times)} times in 't' and {len(numbers[key])} values in '{key}'. "
                "Give one value for each time."
            )
    if len(times) > 1 and times[0] != 0:
        raise HemocalError(f"The time axis 't' of '{name}' starts at {times[0]:g}. Shift it to start at 0.")
    if len(times) > 1 and (times[-1] <= 0 or (np.diff(times) < 0).any()):
        raise HemocalError(f"The time axis 't' of '{name}' must increase from 0 to the period.")


def read_connections(config: dict[str, Any], blocks: dict[str, Block]) -> list[Connection]:
    """Every connection between blocks. A junction's come in the order of its branches."""
    vessels: dict[float, str] = {}
    for block in blocks.values():
        if block.section == "vessels":
            number = _number(block.entry(config).get("vessel_id"), block.name, "vessel_id")
            if vessels.setdefault(number, block.name) != block.name:
                raise HemocalError(f"'{vessels[number]}' and '{block.name}' share the vessel_id {number:g}.")

    connections = []
    for block in blocks.values():
        for side, other in _neighbours(block, block.entry(config), vessels):
            if not isinstance(other, str) or other not in blocks:
                raise HemocalError(
                    f"'{block.name}' is joined to {other!r:.60}, which the model does not define. "
                    + suggest(other, blocks)
                )
            connections.append((other, block.name) if side == "inlet" else (block.name, other))
    if HEART in blocks:
        connections += _heart_connections(config, blocks, connections)
    _check_connections(blocks, connections)
    return connections


def _neighbours(block: Block, entry: dict[str, Any], vessels: dict[float, str]) -> Iterator[tuple[str, Any]]:
    """The blocks that an entry names, each with the side of this block that it lies on."""
    owner = f"'{block.name}'"
    # The heart lists its own neighbours.
    if block.section == COUPLINGS and entry.get("connected_block") != "ClosedLoopHeartAndPulmonary":
        side = "outlet" if field(entry, "location", str, owner) == "inlet" else "inlet"
        yield side, field(entry, "connected_block", str, owner)
    for side, valve_key in ("inlet", "upstream_block"), ("outlet", "downstream_block"):
        if block.section == "vessels" and side in field(entry, "boundary_conditions", dict, owner, {}):
            yield side, entry["boundary_conditions"][side]
        elif block.section == "valves":
            yield side, field(entry["params"], valve_key, str, owner)
        elif block.section == "junctions" and "inlet_vessels" in entry:
            for number in field(entry, f"{side}_vessels", list, owner):
                if type(number) not in (int, float) or number not in vessels:
                    raise HemocalError(f"{owner} lists the vessel_id {number!r:.40}, which no vessel has.")
                yield side, vessels[number]
        elif block.section == "junctions":
            yield from ((side, name) for name in field(entry, f"{side}_blocks", list, owner, []))


def _heart_connections(
    config: dict[str, Any], blocks: dict[str, Block], connections: list[Connection]
) -> list[Connection]:
    """The connections that svZeroDSolver adds round a closed-loop heart, through two junctions of its own."""
    drained = {upstream for upstream, _ in connections}
    veins = [name for name, block in blocks.items() if block.type.startswith("ClosedLoop") and name != HEART]
    arteries = field(blocks[HEART].entry(config), "outlet_blocks", list, "The closed-loop heart", [])
    for name in arteries:
        if not isinstance(name, str) or name not in blocks:
            raise HemocalError(f"The heart's outlet_blocks name {name!r:.60}, which is not defined.")
    return [
        (HEART, "J_heart_outlet"),
        *(("J_heart_outlet", name) for name in arteries),
        *((name, "J_heart_inlet") for name in veins if name not in drained),
        ("J_heart_inlet", HEART),
    ]


def _check_connections(blocks: dict[str, Block], connections: list[Connection]) -> None:
    feeds = Counter(downstream for _, downstream in connections)
    drains = Counter(upstream for upstream, _ in connections)
    for name, block in blocks.items():
        counts = feeds[name], drains[name]
        if block.type in ("FLOW", "PRESSURE"):
            valid, needed = sum(counts) == 1, "exactly one connection"
        elif block.type in ("RCR", "RESISTANCE", "CORONARY"):
            valid, needed = counts == (1, 0), "one upstream and none downstream"
        elif block.section == "vessels" or block.type == "BloodVesselJunction":
            single = block.section == "vessels"
            valid = counts[0] == 1 and (counts[1] == 1 if single else counts[1] > 0)
            needed = f"one upstream and {'one' if single else 'at least one'} downstream"
        else:
            valid, needed = min(counts) > 0, "at least one on each side"
            valid |= block.section == "boundary_conditions" and counts[0] == 1
        if not valid:
            raise HemocalError(
                f"'{name}' has {counts[0]} upstream and {counts[1]} downstream connections, "
                f"but a {block.type} needs {needed}."
            )
        for key, branches in block.numbers.items() if block.section == "junctions" else ():
            expected = sum(counts) if block.type == "resistive_junction" else counts[1]
            if len(branches) != expected:
                raise HemocalError(f"'{name}' has {expected} branches but {len(branches)} values of '{key}'.")
