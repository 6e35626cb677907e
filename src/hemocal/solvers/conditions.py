"""The <Add_BC> elements of a case: which face is what, and the numbers that each holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hemocal.errors import HemocalError, suggest
from hemocal.solvers import document as xml
from hemocal.solvers.coupling import INTERFACE, Coupling
from hemocal.solvers.inflow import Flow, read_flow, read_fourier
from hemocal.solvers.outlets import Block

RCR_TAGS = {
    "Rp": "Proximal_resistance",
    "C": "Capacitance",
    "Rd": "Distal_resistance",
    "Pd": "Distal_pressure",
}
STEADY_PERIOD = 1.0
"""What counts as a cycle of a steady flow, in seconds, as in svZeroDSolver."""
_FLOW_READERS = {"Temporal_values_file_path": read_flow, "Fourier_coefficients_file_path": read_fourier}


def by_face(root: Element, equation: Element) -> dict[str, Element]:
    faces = [face.get("name", "") for face in root.iter("Add_face")]
    conditions = equation.findall("Add_BC")
    names = [condition.get("name", "") for condition in conditions]
    for tag, listed in ("Add_face", faces), ("Add_BC", names):
        for name, count in Counter(listed).items():
            if count > 1:
                raise HemocalError(f"There are {count} <{tag}> named '{name}'. Keep one.")
    for name in sorted(set(names) - set(faces)):
        raise HemocalError(f"<Add_BC> names '{name}', which is not a face. {suggest(name, faces)}")
    return dict(zip(names, conditions, strict=True))


def find_inlet(conditions: Mapping[str, Element]) -> str:
    inlets = [
        face
        for face, condition in conditions.items()
        if xml.choice(condition, "Type") == "Dir"
        and (_dependence(condition) != "Steady" or float(xml.word(condition, "Value", "0")))
    ]
    if len(inlets) != 1:
        raise HemocalError(
            "Exactly one face must have a prescribed flow (a Dirichlet condition other than 0), "
            f"and these have: {', '.join(inlets) or 'none'}."
        )
    return inlets[0]


def outlets_and_walls(
    root: Element, conditions: Mapping[str, Element], faces: Sequence[str], inlet: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    joined = {xml.word(link, "Project_from_face") for link in root.iter("Add_projection")}
    joined |= {link.get("name", "") for link in root.iter("Add_projection")}
    for face in faces:
        if face not in conditions and face not in joined:
            raise HemocalError(
                f"The face '{face}' has no condition, so blood would leak through it. Give it an <Add_BC>: "
                "for a wall, Type Dir, Time_dependence Steady and Value 0."
            )
    outlets = tuple(f for f in conditions if f in faces and xml.choice(conditions[f], "Type") == "Neu")
    walls = tuple(face for face in faces if face != inlet and face not in outlets)
    for face in walls:
        if face not in joined and (kind := xml.choice(conditions[face], "Type")) not in ("Dir", "CMM"):
            raise HemocalError(f"'{face}' has the Type '{kind}'. A wall needs Dir or CMM, and an outlet Neu.")
    if not outlets:
        raise HemocalError("The case has no outlet. Give each one a condition of Type Neu.")
    return outlets, walls


def read_inflow(condition: Element, folder: Path, rigid: bool) -> Flow:
    name = f"The inlet '{condition.get('name')}'"
    has_file = any(xml.word(condition, tag) for tag in _FLOW_READERS)
    periodic = _dependence(condition) == "Unsteady" and has_file and not xml.flag(condition, "Ramp_function")
    if not periodic and _dependence(condition) != "Steady":
        raise HemocalError(
            f"{name} needs a steady <Value>, or Time_dependence Unsteady with one period of flow in "
            "<Temporal_values_file_path>."
        )
    if not xml.flag(condition, "Impose_flux"):
        raise HemocalError(f"{name} needs <Impose_flux> true, or the solver takes its flow for a velocity.")
    flat = xml.choice(condition, "Profile", "Flat") == "Flat"
    if rigid and flat and not xml.flag(condition, "Zero_out_perimeter", default=True):
        raise HemocalError(f"{name} needs <Zero_out_perimeter> true, or the wall takes part of its flow.")
    flow, origin = _read_flow(condition, folder)
    if flow.mean >= 0:
        raise HemocalError(
            f"The inflow in {origin} has the wrong sign: its mean is {flow.mean:.4g} mL/s, which would leave "
            "through the inlet. The 3D solver takes inflow as negative. Negate the flows."
        )
    if abs(flow.flows[-1] - flow.flows[0]) > 0.1 * np.abs(flow.flows).max():
        raise HemocalError(
            f"The inflow in {origin} starts at {flow.flows[0]:g} and ends at {flow.flows[-1]:g} mL/s, so it "
            "would jump at every beat. Give one whole period, ending as it starts."
        )
    return flow


def _read_flow(condition: Element, folder: Path) -> tuple[Flow, str]:
    """The flow, and where it is written."""
    if _dependence(condition) == "Steady":
        return Flow(
            np.array([0, STEADY_PERIOD]), np.full(2, float(xml.word(condition, "Value"))), 1
        ), "<Value>"
    tag = next(tag for tag in _FLOW_READERS if xml.word(condition, tag))
    path = xml.locate(xml.child(condition, tag), folder)
    return _FLOW_READERS[tag](path), str(path)


def read_outlet(condition: Element) -> Block:
    name = f"The outlet '{condition.get('name')}'"
    if _dependence(condition) == "RCR":
        values = {key: xml.word(condition, f"RCR_values/{tag}") for key, tag in RCR_TAGS.items()}
        for key in "Rp", "C", "Rd":
            if not values[key]:
                raise HemocalError(f"{name} has no <{RCR_TAGS[key]}>, which the solver would take as 0.")
        return "RCR", {key: float(value or 0) for key, value in values.items()}
    if _dependence(condition) != "Resistance":
        raise HemocalError(
            f"{name} has the Time_dependence '{_dependence(condition)}'. Use RCR, Resistance or Coupled."
        )
    if not xml.word(condition, "Value"):
        raise HemocalError(f"{name} has no <Value> for its resistance.")
    if float(xml.word(condition, "Distal_pressure", "0")):
        raise HemocalError(f"{name} has a <Distal_pressure>, which the solver would ignore. Use an RCR.")
    return "RESISTANCE", {"R": float(xml.word(condition, "Value")), "Pd": 0.0}


def write_outlet(condition: Element, block: Block, period: float) -> None:
    kind, values = block
    if _dependence(condition) == "Coupled":
        return
    if kind == "RESISTANCE":
        if not values["Pd"]:
            xml.assign(condition, Value=values["R"])
            return
        # The solver's resistance has no distal pressure. An RCR with a negligible distal part is the same.
        distal = 1e-6 * values["R"]
        values = {"Rp": values["R"] - distal, "C": 0.1 * period / distal, "Rd": distal, "Pd": values["Pd"]}
        xml.remove(condition, "Value")
        xml.assign(condition, Time_dependence="RCR")
        xml.assign(xml.child(condition, "RCR_values"), Initial_pressure=values["Pd"])
    numbers = xml.child(condition, "RCR_values")
    for key, tag in RCR_TAGS.items():
        if float(xml.word(numbers, tag, "0")) != values[key]:
            xml.assign(numbers, **{tag: values[key]})


def read_coupling(
    equation: Element, outlets: Mapping[str, Element], folder: Path, period: float
) -> Coupling | None:
    blocks = {
        face: xml.word(condition, ".//svZeroDSolver_block")
        for face, condition in outlets.items()
        if _dependence(condition) == "Coupled"
    }
    if not blocks:
        return None
    file = equation.find(f"{INTERFACE}/Configuration_file")
    for face, condition in outlets.items():
        if face in blocks and (file is None or not blocks[face]):
            raise HemocalError(
                f"The coupled outlet '{face}' needs an <svZeroDSolver_block>, and its equation an "
                f"<{INTERFACE}>. Other kinds of coupling are not supported."
            )
        if _dependence(condition) == "RCR":
            raise HemocalError(f"The RCR '{face}' cannot stand beside coupled outlets. Couple it too.")
    assert file is not None
    return Coupling.from_file(xml.locate(file, folder), blocks, period)


def _dependence(condition: Element) -> str:
    return xml.choice(condition, "Time_dependence", "Steady")
