"""VTU fields that have the tree's pressure and flow on each cap, and blend them in between."""

import base64
import zlib
from pathlib import Path

import numpy as np

from hemocal.arrays import Array
from hemocal.solvers.case import Case
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.output import STANDIN_MARK

_BLOCK = 1 << 15
_TETRA = 10


class Fields:
    def __init__(self, geometry: Geometry, case: Case) -> None:
        points, caps = geometry.points, [geometry.patch(cap) for cap in case.caps]
        self._geometry = geometry
        self._on_wall = np.zeros((len(points), 1), bool)
        for wall in case.walls:
            self._on_wall[geometry.faces[wall]] = True

        # Each point blends the inlet's values with those of its nearest outlet.
        from_inlet = np.linalg.norm(points - caps[0].centroid, axis=1)
        from_outlet, self._nearest = np.full(len(points), np.inf), np.zeros(len(points), int)
        for index, cap in enumerate(caps[1:], 1):
            distance = np.linalg.norm(points - cap.centroid, axis=1)
            distance[cap.nodes] = 0
            self._nearest[distance < from_outlet] = index
            from_outlet = np.minimum(from_outlet, distance)
        from_inlet[caps[0].nodes] = 0
        self._inlet_share = from_outlet / (from_inlet + from_outlet)

        # A plug of flow on each cap, at rest on its rim, and the shear of Poiseuille's flow.
        normals = np.array([cap.normals.sum(axis=0) for cap in caps])
        open_areas = np.array([cap.normals[~self._on_wall[cap.nodes, 0]].sum(axis=0) for cap in caps])
        self._velocity = normals / np.vecdot(normals, open_areas)[:, None]
        areas = np.array([[cap.area] for cap in caps])
        self._shear = 4 * case.viscosity * np.sqrt(np.pi) / areas**2.5 * normals

        count = len(geometry.tetrahedra)
        self._mesh = [
            _encode("Points", points.astype(np.float32)),
            _encode("connectivity", geometry.tetrahedra.ravel()),
            _encode("offsets", np.arange(4, 4 * count + 1, 4, dtype=np.int32)),
            _encode("types", np.full(count, _TETRA, np.uint8)),
        ]

    def pressure(self, caps: Array) -> Array:
        return self._blend(caps[:, None])[:, 0]

    def write(self, path: Path, pressure: Array, flow: Array) -> None:
        """`pressure` and outward `flow` have one value for each cap."""
        fields = [
            _encode("Velocity", self._blend(self._velocity * flow[:, None]) * ~self._on_wall),
            _encode("Pressure", self.pressure(pressure)),
            _encode("WSS", self._blend(self._shear * flow[:, None]) * self._on_wall),
        ]
        arrays = fields + self._mesh
        offsets = np.cumsum([0] + [len(data) for _, data in arrays])
        tags = [
            f'<DataArray {about} offset="{at}"/>' for (about, _), at in zip(arrays, offsets, strict=False)
        ]
        path.write_text(
            f'<?xml version="1.0"?>\n<!-- {STANDIN_MARK} -->\n<VTKFile type="UnstructuredGrid" version="0.1" '
            'byte_order="LittleEndian" header_type="UInt32" compressor="vtkZLibDataCompressor">\n'
            f'<UnstructuredGrid><Piece NumberOfPoints="{len(self._geometry.points)}" '
            f'NumberOfCells="{len(self._geometry.tetrahedra)}">\n<PointData>{"".join(tags[:3])}</PointData>\n'
            f"<Points>{tags[3]}</Points>\n<Cells>{''.join(tags[4:])}</Cells>\n</Piece></UnstructuredGrid>\n"
            f'<AppendedData encoding="base64">\n_{"".join(data for _, data in arrays)}\n</AppendedData>\n'
            "</VTKFile>\n"
        )

    def _blend(self, caps: Array) -> Array:
        share = self._inlet_share[:, None]
        return share * caps[0] + (1 - share) * caps[self._nearest]


def _encode(name: str, values: Array) -> tuple[str, str]:
    """An array's XML attributes, and its data as VTK appends it."""
    raw = values.tobytes()
    blocks = [zlib.compress(raw[start : start + _BLOCK], 1) for start in range(0, len(raw), _BLOCK)]
    header = np.array([len(blocks), _BLOCK, len(raw) % _BLOCK, *map(len, blocks)], "<u4")
    kind = values.dtype.name.capitalize().replace("Ui", "UI")
    width = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
    data = base64.b64encode(header.tobytes()) + base64.b64encode(b"".join(blocks))
    return f'type="{kind}" Name="{name}"{width} format="appended"', data.decode()
