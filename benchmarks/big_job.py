"""Writes a SimVascular job folder with a mesh of 5 million tetrahedra: python benchmarks/big_job.py FOLDER"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pyvista

SIDE, LENGTH = 50, 16  # cells across a duct 2 cm wide, and its length in cm


def write_job(folder):
    (faces := folder / "mesh-complete" / "mesh-surfaces").mkdir(parents=True)
    box = pyvista.ImageData(dimensions=(SIDE + 1, SIDE + 1, SIDE * LENGTH // 2 + 1), spacing=(2 / SIDE,) * 3)
    box = box.to_tetrahedra(5)
    cells = {pyvista.CellType.TETRA: box.cell_connectivity.reshape(-1, 4)}
    mesh = pyvista.UnstructuredGrid(cells, np.array(box.points, np.float32))
    mesh.point_data["GlobalNodeID"] = np.arange(1, mesh.n_points + 1, dtype=np.int32)
    mesh.cell_data["GlobalElementID"] = np.arange(1, mesh.n_cells + 1, dtype=np.int32)
    mesh.save(faces.parent / "mesh-complete.mesh.vtu")
    surface = mesh.extract_surface(algorithm="dataset_surface")
    z = surface.cell_centers().points[:, 2]
    inlet, outlet = z < 1e-4, z > LENGTH - 1e-4
    for name, part in {"inflow": inlet, "cap_out": outlet, "wall": ~(inlet | outlet)}.items():
        surface.extract_cells(part).extract_surface(algorithm="dataset_surface").save(faces / f"{name}.vtp")
    shutil.copy(Path(__file__).parents[1] / "config" / "case" / "inflow.flow", folder)


if __name__ == "__main__":
    write_job(Path(sys.argv[1]))
