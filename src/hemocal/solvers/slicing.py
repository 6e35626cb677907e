"""Where a plane cuts a mesh."""

import numpy as np
import pyvista
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.solvers.geometry import Geometry, area_vectors


def cut_nearest(geometry: Geometry, origin: Array, normal: Array) -> tuple[Array, Array]:
    """Nodes, and weights that integrate their values over the connected section nearest to `origin`."""
    crossed = geometry.tetrahedra[_is_crossed(geometry, origin, normal)]
    if not len(crossed):
        low, high = geometry.points.min(axis=0).round(2), geometry.points.max(axis=0).round(2)
        raise HemocalError(f"The plane through {origin} misses the mesh, which spans {low} to {high} cm.")
    grid = pyvista.UnstructuredGrid({pyvista.CellType.TETRA: crossed}, geometry.points)
    grid.cell_data["cell"] = np.arange(len(crossed))
    cut = grid.slice(normal, origin=origin, generate_triangles=True).connectivity()
    regions = cut.cell_data["RegionId"]
    cell, closest = cut.find_closest_cell(origin, return_closest_point=True)
    nearest = regions == regions[cell]
    triangles, nodes = cut.regular_faces[nearest], crossed[cut.cell_data["cell"][nearest]]

    # A linear field's integral over a triangle is the area times the value at the centre.
    points, corners = np.asarray(cut.points, float), geometry.points[nodes]
    edges = (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)
    local = np.linalg.solve(edges, (points[triangles].mean(axis=1) - corners[:, 0])[..., None])[..., 0]
    areas = np.linalg.norm(area_vectors(points, triangles), axis=1)
    if (gap := np.linalg.norm(closest - origin)) > np.sqrt(areas.sum() / np.pi):
        raise HemocalError(
            f"The origin {origin} is {gap:.2g} cm outside the nearest vessel. Move it inside one."
        )
    return nodes.ravel(), (areas[:, None] * np.c_[1 - local.sum(axis=1), local]).ravel()


def reached_from(geometry: Geometry, face: str, section: Array, origin: Array, normal: Array) -> Array:
    """For each node, whether a path leads there from `face` that does not cross the plane at the `section` nodes."""
    count, corners = len(geometry.points), geometry.tetrahedra
    is_cut = _is_crossed(geometry, origin, normal) & np.isin(np.arange(count), section)[corners].all(axis=1)
    first, others = corners[~is_cut, 0].repeat(3), corners[~is_cut, 1:].ravel()
    edges = coo_array((np.ones(len(first), bool), (first, others)), (count, count))
    _, parts = connected_components(edges, directed=False)
    return np.isin(parts, parts[geometry.faces[face]])


def _is_crossed(geometry: Geometry, origin: Array, normal: Array) -> Array:
    """For each tetrahedron, whether it has corners on both sides of the plane."""
    above = ((geometry.points - origin) @ normal >= 0)[geometry.tetrahedra]
    return np.asarray(above.any(axis=1) & ~above.all(axis=1))
