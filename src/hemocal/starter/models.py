"""A new study's model files: the user's own, and those that must be made from what they have."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hemocal.circuits.network import Network
from hemocal.files import write_json, write_text
from hemocal.pipeline.pairing import caps_from_face_names, network_for
from hemocal.solvers import document as xml
from hemocal.solvers.case import SOLVER_XML, Case
from hemocal.solvers.meshes import cap_geometry
from hemocal.starter.baseline import tune_totals
from hemocal.starter.centerlines import Centerlines
from hemocal.starter.discovery import Found
from hemocal.starter.from_mesh import write_case
from hemocal.starter.pairs import find_pairs


@dataclass(frozen=True)
class Models:
    paths: dict[str, Path]
    kinds: dict[str, str]
    """Of each outlet, by the name that the study will know it by."""
    lines: list[str] = field(default_factory=list)
    """What to tell the user."""
    pairs: dict[str, str | None] = field(default_factory=dict)
    """The study file's `outlets`."""


def prepare_models(found: Found, folder: Path, inlet: str | None, pressures: Sequence[float]) -> Models:
    """Whatever has to be made goes into `folder`."""
    if not (found.solver_xml or found.mesh):
        assert found.circuit
        network = Network.from_file(found.circuit)
        names = caps_from_face_names(network, found.circuit.parent)
        return Models({"low": found.circuit}, {names.get(o, o): kind for o, kind in network.kinds.items()})

    case, lines = _case(found, folder, inlet, pressures)
    paths, caps = {"high": found.solver_xml or folder / SOLVER_XML}, cap_geometry(case)
    if found.circuit:
        network = Network.from_file(found.circuit)

        def by_geometry() -> dict[str, str]:
            return along.caps_of_outlets(network, caps) if (along := _centerlines(found, case)) else {}

        pairs, shown = find_pairs(network, case, found.circuit.parent, by_geometry)
        return Models(paths | {"low": found.circuit}, case.kinds, lines + shown, pairs)
    if along := _centerlines(found, case):
        paths["low"] = folder / "solver_0d.json"
        write_json(paths["low"], along.network(case, caps).to_dict())
        lines.append(f"The 0D model was built along {along.path}.")
    return Models(paths, case.kinds, lines)


def _case(
    found: Found, folder: Path, inlet: str | None, pressures: Sequence[float]
) -> tuple[Case, list[str]]:
    if found.solver_xml:
        case, has_values = Case.from_file(found.solver_xml), True
    else:
        case, has_values = write_case(found, folder, inlet, pressures)
    lines = [f"Inlet: {case.inlet}. Outlets: {', '.join(case.outlets)}."]
    if has_values:
        return case, lines
    caps, along = cap_geometry(case), None if found.circuit else _centerlines(found, case)
    start = along.network(case, caps) if along else network_for(case, caps.areas, caps.centroids)
    write_text(folder / SOLVER_XML, case.with_values(tune_totals(start, *pressures))[SOLVER_XML])
    target = "{:g}/{:g} mmHg".format(*pressures)
    lines.append(f"No outlet values were found. They are split by area and tuned in 0D toward {target}.")
    return Case.from_file(folder / SOLVER_XML), lines


def _centerlines(found: Found, case: Case) -> Centerlines | None:
    scale = float(xml.word(case.mesh, "Mesh_scale_factor", "1"))
    return Centerlines.read(found.centerlines, scale) if found.centerlines else None
