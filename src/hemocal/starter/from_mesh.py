"""A solver.xml for a mesh-complete folder, a .flow file and, if there is one, an rcrt.dat."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hemocal.circuits.network import Network
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_text, write_text
from hemocal.pipeline.pairing import FACE_NAMES, caps_from_names
from hemocal.solvers.case import INFLOW_FILE, SOLVER_XML, Case
from hemocal.solvers.inflow import read_flow
from hemocal.solvers.meshes import read_mesh
from hemocal.solvers.outlets import Block
from hemocal.solvers.rcrt import read_rcrt
from hemocal.solvers.template import new_solver_xml
from hemocal.starter.baseline import split_by_area
from hemocal.starter.discovery import Found

FLAT = 0.97  # the length of a cap's mean unit normal, at the least


def write_case(
    found: Found, folder: Path, inlet: str | None, pressures: Sequence[float]
) -> tuple[Case, bool]:
    """The new case in `folder`, and whether its outlet values came from the user."""
    assert found.mesh and found.flow
    faces = {path.stem: path for path in sorted((found.mesh.parent / "mesh-surfaces").glob("*.vtp"))}
    areas = {name: area for name, path in faces.items() if (area := _cap_area(name, path))}
    if len(areas) < 2:
        raise HemocalError(
            f"{found.mesh.parent / 'mesh-surfaces'} must hold a .vtp for each cap and each wall."
        )
    listed = _listed_outlets(found, list(areas))
    inlet = inlet or _find_inlet(areas, found.flow.stem, listed)
    if inlet not in areas:
        raise HemocalError(f"--inlet: there is no cap '{inlet}'. {suggest(inlet, areas)}")
    del areas[inlet]
    if listed and listed.keys() != areas.keys():
        raise HemocalError(
            f"{found.rcrt or found.circuit} has values for {', '.join(listed)}, but the mesh's outlets are "
            f"{', '.join(areas)}."
        )

    flow = read_flow(found.flow).inward()
    copies = {name: Path("mesh-complete/mesh-surfaces") / path.name for name, path in faces.items()}
    mesh = Path("mesh-complete") / found.mesh.name
    (folder / "mesh-complete/mesh-surfaces").mkdir(parents=True, exist_ok=True)
    for source, target in (found.mesh, mesh), *zip(faces.values(), copies.values(), strict=True):
        shutil.copyfile(source, folder / target)
    write_text(folder / INFLOW_FILE, flow.text())
    outlets = listed or split_by_area(areas, -flow.mean, *pressures)
    write_text(
        folder / SOLVER_XML,
        new_solver_xml(mesh, copies, INFLOW_FILE, outlets, inlet=inlet, period=flow.period),
    )
    return Case.from_file(folder / SOLVER_XML), bool(listed)


def _cap_area(name: str, path: Path) -> float | None:
    """None for a wall, which says so in its name or is not flat."""
    if "wall" in name.lower():
        return None
    face = (
        read_mesh(path).extract_surface(algorithm="dataset_surface").compute_normals(consistent_normals=True)
    )
    sizes = face.compute_cell_sizes()["Area"]
    flat = np.linalg.norm(sizes @ face.cell_data["Normals"]) > FLAT * sizes.sum()
    return float(sizes.sum()) if flat or name.lower().startswith("cap") else None


def _listed_outlets(found: Found, caps: Sequence[str]) -> dict[str, Block]:
    if found.rcrt:
        names, values = zip(*read_rcrt(found.rcrt), strict=True)
        order = names if all(names) else _order_of_unnamed(found.rcrt, len(values), caps)
        return {name: ("RCR", numbers) for name, numbers in zip(order, values, strict=True)}
    if found.circuit is None:
        return {}
    network = Network.from_file(found.circuit)
    paired = caps_from_names(network, caps, found.circuit.parent)
    if len(paired) < len(network.outlets):
        return {}
    return {
        cap: (network.kinds[outlet], dict(network.blocks[outlet].numbers)) for outlet, cap in paired.items()
    }


def _order_of_unnamed(rcrt: Path, count: int, caps: Sequence[str]) -> Sequence[str]:
    """svSolver's rcrt.dat has no names. Its job's other files say which face each entry is."""
    folder, order = rcrt.parent, []
    if (folder / FACE_NAMES).is_file():
        order = read_text(folder / FACE_NAMES).split()
    elif (folder / "solver.inp").is_file():
        script = "\n".join(map(read_text, folder.glob("*.svpre")))
        faces = {
            number: Path(file).stem
            for file, number in re.findall(r"^\s*set_surface_id_vtp\s+(\S+)\s+(\d+)", script, re.M)
        }
        listed = re.search(
            r"^\s*List of RCR Surfaces:([\d \t]+)", read_text(folder / "solver.inp"), re.M | re.I
        )
        order = [faces[number] for number in listed[1].split() if number in faces] if listed else []
    elif count == 1 and len(outlets := [cap for cap in caps if not _named_as_inlet(cap)]) == 1:
        order = outlets
    if len(set(order)) != count or len(order) != count:
        raise HemocalError(
            f"{rcrt} does not name its {count} outlets, and order alone is no guide. Put {FACE_NAMES} beside it, "
            f"with one face to a line in the order of its entries. The caps are: {', '.join(caps)}."
        )
    return order


def _named_as_inlet(cap: str) -> bool:
    return "inflow" in cap.lower() or "inlet" in cap.lower()


def _find_inlet(areas: Mapping[str, float], flow_name: str, listed: Mapping[str, Block]) -> str:
    largest, second = sorted(areas, key=areas.__getitem__, reverse=True)[:2]
    for candidates in (
        [cap for cap in areas if cap not in listed],
        [cap for cap in areas if cap in (flow_name, f"cap_{flow_name}")],
        [cap for cap in areas if _named_as_inlet(cap)],
        [largest] if areas[largest] > 1.5 * areas[second] else [],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise HemocalError(f"Nothing tells which cap is the inlet. Give --inlet, one of: {', '.join(areas)}.")
