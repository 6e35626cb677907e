"""The key of a case. Stored runs are filed under it, so a change here orphans every store."""

from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

from hemocal.files import digest, file_digest, read_text, write_text
from hemocal.solvers import document as xml
from hemocal.solvers.coupling import INTERFACE

if TYPE_CHECKING:
    from hemocal.solvers.case import Case

_IGNORED = {
    xml.GENERAL,
    INTERFACE,
    "Output",
    "Linear_algebra",
    "Initialize_RCR_from_flow",
    "Initial_pressures_file_path",
    "Initial_velocities_file_path",
    "Temporal_values_file_path",
    "Fourier_coefficients_file_path",
}


def case_key(case: "Case", cache_dir: Path) -> str:
    files = set(xml.file_elements(case.root))

    def describe(element: Element) -> Any:
        name = element.get("name")
        if element.tag in ("Mesh_file_path", "Face_file_path"):
            return element.tag, _mesh_digest(xml.locate(element, case.folder), cache_dir)
        if element in files:
            return element.tag, file_digest(xml.locate(element, case.folder))
        if element.tag == "Add_BC" and name in case.outlets and element in case.equation:
            kind, values = case.outlet_blocks[name]
            tables = [_rounded(values[key]) for key in ("t", "Pim") if kind == "CORONARY"]
            return name, kind, tables, xml.choice(element, "Time_dependence")
        attributes = {} if element.tag in ("Add_mesh", case.root.tag) else element.attrib
        parts = [describe(part) for part in xml.children(element) if part.tag not in _IGNORED]
        return element.tag, attributes, xml.canonical(element), sorted(map(digest, parts))

    return digest(
        {
            "physics": describe(case.root),
            "inflow": [_rounded(case.flow.times), _rounded(case.flow.flows), case.flow.modes],
            "steps_per_cycle": case.steps_per_cycle,
            "damping": float(xml.word(case.general, "Spectral_radius_of_infinite_time_step", "0.5")),
        }
    )


def _rounded(values: Any) -> list[str]:
    return [f"{value + 0.0:.9g}" for value in values]


def _mesh_digest(path: Path, cache_dir: Path) -> str:
    cached = cache_dir / f"{file_digest(path)}.mesh"
    if not cached.exists():
        from hemocal.solvers.meshes import content_digest  # loads VTK, once for each new file

        write_text(cached, content_digest(path))
    return read_text(cached)
