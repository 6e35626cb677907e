"""Makes the demo's case, an idealised aorto-iliac bifurcation: `python scripts/make_demo_case.py [FOLDER]`.

The outlet values are those of Table 4 in Choi, Zanoni, Schiavazzi and Marsden. Units are CGS.
"""

import sys
import tempfile
from pathlib import Path

import gmsh
import meshio
import numpy as np
import pyvista

from hemocal.files import write_json, write_text
from hemocal.solvers.inflow import Flow
from hemocal.solvers.template import new_solver_xml

DENSITY, VISCOSITY = 1.06, 0.04
PERIOD, MEAN_FLOW, EJECTION, PULSATILE_SHARE = 1.0, 65.5, 0.42, 0.42
CELL_SIZE = 0.36
INLET = "cap_aorta"
# Each vessel runs from the bifurcation, at the origin, to its cap: (the cap's centre, radius).
VESSELS = {
    INLET: ((0.0, 0.0, 6.0), 1.0),
    "cap_right_iliac": ((-2.5, 0.0, -5.0), 0.62),
    "cap_left_iliac": ((2.5, 0.0, -5.0), 0.70),
}
OUTLETS = {
    "cap_right_iliac": ("RCR", {"Rp": 394.0, "C": 2.30e-4, "Rd": 3844.0, "Pd": 0.0}),
    "cap_left_iliac": ("RCR", {"Rp": 306.0, "C": 2.96e-4, "Rd": 2986.0, "Pd": 0.0}),
}


def make_mesh() -> pyvista.UnstructuredGrid:
    gmsh.initialize()
    gmsh.option.setNumber("General.Terminal", 0)
    shapes = gmsh.model.occ
    tubes = [(3, shapes.addCylinder(0, 0, 0, *end, radius)) for end, radius in VESSELS.values()]
    shapes.fuse([(3, shapes.addSphere(0, 0, 0, VESSELS[INLET][1], angle2=0))], tubes)
    shapes.synchronize()
    gmsh.option.setNumber("Mesh.MeshSizeMin", CELL_SIZE)
    gmsh.option.setNumber("Mesh.MeshSizeMax", CELL_SIZE)
    gmsh.model.mesh.generate(3)
    gmsh.model.mesh.optimize("Netgen")
    with tempfile.TemporaryDirectory() as scratch:
        gmsh.write(f"{scratch}/volume.msh")
        mesh = meshio.read(f"{scratch}/volume.msh", "gmsh")
    gmsh.finalize()
    used, cells = np.unique(mesh.cells_dict["tetra"], return_inverse=True)
    points = (mesh.points[used].round(4) + 0.0).astype(np.float32)
    return pyvista.UnstructuredGrid({pyvista.CellType.TETRA: cells.reshape(-1, 4)}, points)


def write_mesh(folder: Path, volume: pyvista.UnstructuredGrid) -> dict[str, Path]:
    """A mesh-complete folder as SimVascular exports it. Returns each face's file."""
    (folder / "mesh-surfaces").mkdir(parents=True, exist_ok=True)
    volume.point_data["GlobalNodeID"] = np.arange(1, volume.n_points + 1, dtype=np.int32)
    volume.cell_data["GlobalElementID"] = np.arange(1, volume.n_cells + 1, dtype=np.int32)
    volume.save(folder / "mesh-complete.mesh.vtu", binary=False)

    surface = _outside(volume)
    corners = surface.points[surface.regular_faces]
    members = {cap: (np.abs((corners - end) @ end) < 1e-2).all(axis=1) for cap, (end, _) in VESSELS.items()}
    members["wall"] = ~np.any(list(members.values()), axis=0)
    files = {name: folder / "mesh-surfaces" / f"{name}.vtp" for name in members}
    for name, member in members.items():
        face = surface.extract_cells(member, pass_cell_ids=False, pass_point_ids=False)
        _outside(face).save(files[name], binary=False)
    return files


def _outside(mesh: pyvista.DataSet) -> pyvista.PolyData:
    return mesh.extract_surface(pass_pointid=False, pass_cellid=False, algorithm="dataset_surface")


def make_inflow() -> Flow:
    """One smooth ejection on top of a steady flow, cut to the modes that the 3D solver keeps."""
    times = np.linspace(0, PERIOD, 101)
    ejection = np.where(times < EJECTION, np.sin(np.pi * times / EJECTION) ** 2, 0) * 2 * PERIOD / EJECTION
    rough = Flow(times, -MEAN_FLOW * (1 + PULSATILE_SHARE * (ejection - 1)), modes=10)
    return Flow(times.round(6), rough.at(times).round(4), rough.modes)


def make_circuit(inflow: Flow) -> dict[str, object]:
    """One rigid Poiseuille vessel for each tube."""
    vessels = []
    for index, (cap, (end, radius)) in enumerate(VESSELS.items()):
        length, area = float(np.linalg.norm(end)), np.pi * radius**2
        vessels.append(
            {
                "vessel_id": index,
                "vessel_name": cap.removeprefix("cap_"),
                "vessel_length": round(length, 4),
                "zero_d_element_type": "BloodVessel",
                "zero_d_element_values": {
                    "R_poiseuille": round(8 * np.pi * VISCOSITY * length / area**2, 4),
                    "C": 0.0,
                    "L": round(DENSITY * length / area, 4),
                    "stenosis_coefficient": 0.0,
                },
                "boundary_conditions": {"inlet": "INFLOW"} if cap == INLET else {"outlet": cap},
            }
        )
    conditions = {"INFLOW": ("FLOW", {"t": inflow.times.tolist(), "Q": (-inflow.flows).tolist()})} | OUTLETS
    return {
        "simulation_parameters": {
            "number_of_cardiac_cycles": 20,
            "number_of_time_pts_per_cardiac_cycle": 201,
            "density": DENSITY,
            "viscosity": VISCOSITY,
        },
        "boundary_conditions": [
            {"bc_name": name, "bc_type": kind, "bc_values": values}
            for name, (kind, values) in conditions.items()
        ],
        "junctions": [
            {
                "junction_name": "bifurcation",
                "junction_type": "NORMAL_JUNCTION",
                "inlet_vessels": [0],
                "outlet_vessels": [1, 2],
            }
        ],
        "vessels": vessels,
    }


def main(folder: Path) -> None:
    faces, inflow = write_mesh(folder / "mesh-complete", make_mesh()), make_inflow()
    write_text(folder / "inflow.flow", inflow.text())
    write_json(folder / "solver_0d.json", make_circuit(inflow))
    text = new_solver_xml(
        "mesh-complete/mesh-complete.mesh.vtu",
        {name: path.relative_to(folder) for name, path in faces.items()},
        "inflow.flow",
        OUTLETS,
        inlet=INLET,
        period=PERIOD,
        steps_per_cycle=50,
        density=DENSITY,
        viscosity=VISCOSITY,
    )
    write_text(folder / "solver.xml", text)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "config" / "case")
