"""Reading and checking a case's mesh files, with VTK."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pyvista

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case
from hemocal.solvers.geometry import Geometry, area_vectors

_IDS = ("GlobalNodeID", "GlobalElementID")


@dataclass(frozen=True)
class Caps:
    areas: dict[str, float]
    """cm^2."""
    centroids: dict[str, Array]


def cap_geometry(case: Case) -> Caps:
    """The areas and centroids of the inlet and the outlets, once the mesh has passed its checks."""
    geometry = read_geometry(case)
    patches = {cap: geometry.patch(cap) for cap in case.caps}
    return Caps({cap: p.area for cap, p in patches.items()}, {cap: p.centroid for cap, p in patches.items()})


def read_geometry(case: Case) -> Geometry:
    meshes = case.root.findall("Add_mesh")
    first_row = sum(read_mesh(_path(case, m, "Mesh")).n_points for m in meshes[: meshes.index(case.mesh)])
    path = _path(case, case.mesh, "Mesh")
    volume = read_mesh(path)
    if volume.distinct_cell_types != {pyvista.CellType.TETRA}:
        raise HemocalError(f"{path} must hold linear tetrahedra only.")
    points = np.array(volume.points, float)
    tetrahedra = volume.cell_connectivity.reshape(-1, 4).astype(np.int32)
    faces = {
        face.attrib["name"]: _read_face(_path(case, face, "Face"), points, tetrahedra)
        for face in case.mesh.findall("Add_face")
    }
    named = len(np.unique(np.sort(np.concatenate(list(faces.values())), axis=1), axis=0))
    if (missing := volume.extract_surface(algorithm="dataset_surface").n_cells - named) > 0:
        raise HemocalError(
            f"{missing} triangles on the surface of {path} belong to no <Add_face>, so blood would leak "
            "through them. Add the missing face, with a condition."
        )
    scale = float(xml.word(case.mesh, "Mesh_scale_factor", "1"))
    geometry = Geometry(scale * points, tetrahedra, faces, first_row)
    _check_units(case, geometry.patch(case.inlet).area, path)
    return geometry


def read_mesh(path: Path) -> pyvista.DataSet:
    """A .vtu or .vtp file."""
    reader = pyvista.XMLPolyDataReader if path.suffix.lower() == ".vtp" else pyvista.XMLUnstructuredGridReader
    with pyvista.VtkErrorCatcher(send_to_logging=False) as errors, pyvista.vtk_verbosity("off"):
        mesh = reader(path).reader
        mesh.Update()
    dataset = pyvista.wrap(mesh.GetOutput())
    if errors.error_events or not dataset.n_cells:
        raise HemocalError(f"{path} is not a whole VTK XML mesh. Export or copy it again.")
    return dataset


def content_digest(path: Path) -> str:
    """The same for any encoding or precision of a mesh or face, and any order of the nodes in a cell."""
    mesh = read_mesh(path)
    if isinstance(mesh, pyvista.PolyData):
        parts = [np.unique(np.sort(_triangles(mesh, path), axis=1), axis=0).astype("<i8")]
    else:
        nodes = mesh.cell_connectivity
        cells = np.sort(nodes.reshape(mesh.n_cells, -1), axis=1) if len(nodes) % mesh.n_cells == 0 else nodes
        parts = [(np.asarray(mesh.points) + 0.0).astype("<f4"), cells.astype("<i8")]
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()


def _path(case: Case, element: Element, kind: str) -> Path:
    return xml.locate(xml.child(element, f"{kind}_file_path"), case.folder)


def _triangles(face: pyvista.DataSet, path: Path) -> Array:
    """As rows of the volume's points."""
    if not isinstance(face, pyvista.PolyData) or not face.is_all_triangles:
        raise HemocalError(f"{path} must be a .vtp file of linear triangles.")
    for name, arrays in zip(_IDS, (face.point_data, face.cell_data), strict=True):
        if name not in arrays or arrays[name].dtype != np.int32:
            raise HemocalError(f"{path} needs an Int32 array '{name}'. Export the mesh from SimVascular.")
    return np.asarray(face.point_data[_IDS[0]]).take(np.asarray(face.regular_faces, np.intp)) - 1


def _read_face(path: Path, points: Array, tetrahedra: Array) -> Array:
    face = read_mesh(path)
    triangles, owners = _triangles(face, path), np.asarray(face.cell_data[_IDS[1]]) - 1
    cells = tetrahedra.take(owners, axis=0, mode="clip")
    if not (triangles[:, :, None] == cells[:, None, :]).any(axis=2).all():
        raise HemocalError(f"{path} is a face of another mesh. Export the mesh and its faces together.")
    outward = points[triangles[:, 0]] - points[cells].mean(axis=1)
    flipped = np.vecdot(area_vectors(points, triangles), outward) < 0
    return np.where(flipped[:, None], triangles[:, ::-1], triangles)


def _check_units(case: Case, inlet_area: float, path: Path) -> None:
    """No artery is 8 cm wide, and in none that is 1 cm wide does blood peak below 1 cm/s."""
    diameter, speed = 2 * np.sqrt(inlet_area / np.pi), case.inflow[1].max() / inlet_area
    in_mm = diameter > 8 or (diameter > 1 and speed < 1)
    if in_mm or speed > 1e4:
        unit, factor = ("mm", 0.1) if in_mm else ("m", 100)
        raise HemocalError(
            f"{path} seems to be in {unit}: read as cm, the inlet is {diameter:.3g} cm wide and its flow "
            f"peaks at {speed:.3g} cm/s. Put <Mesh_scale_factor>{factor}</Mesh_scale_factor> in <Add_mesh>, "
            "or check that the inflow is in mL/s."
        )
