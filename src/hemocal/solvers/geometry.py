"""The fluid's mesh as plain arrays, and integrals over its faces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array

GEOMETRY_FILE = "geometry.h5"


@dataclass(frozen=True)
class Patch:
    """Integrates fields that are linear on each triangle of a surface, from their values at `nodes`."""

    nodes: Array
    areas: Array
    """(nodes,) each node's share of the area."""
    normals: Array
    """(nodes, 3) each node's share of the area, as a vector along the normal."""
    centroid: Array

    @classmethod
    def of(cls, points: Array, triangles: Array) -> Self:
        nodes, corners = np.unique(triangles, return_inverse=True)
        vectors = area_vectors(points, triangles) / 3
        shares = np.zeros((len(nodes), 4))
        np.add.at(shares, corners.reshape(-1, 3), np.c_[np.linalg.norm(vectors, axis=1), vectors][:, None])
        areas = shares[:, 0]
        return cls(nodes, areas, shares[:, 1:], areas @ points[nodes] / areas.sum())

    @property
    def area(self) -> float:
        return float(self.areas.sum())

    def mean(self, values: Array) -> float:
        return float(self.areas @ values) / self.area


@dataclass(frozen=True)
class Geometry:
    points: Array
    """In cm."""
    tetrahedra: Array
    faces: dict[str, Array]
    """Each face's triangles, wound to face outward."""
    first_row: int
    """Where these points begin in a result file, which holds all of a case's meshes."""

    @classmethod
    def load(cls, case_folder: Path) -> Self:
        return hdf.load_record(case_folder / GEOMETRY_FILE, cls)

    def patch(self, *faces: str) -> Patch:
        return Patch.of(self.points, np.concatenate([self.faces[face] for face in faces]))


def area_vectors(points: Array, triangles: Array) -> Array:
    first, second, third = points[triangles.T]
    return np.cross(second - first, third - first) / 2
