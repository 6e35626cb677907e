"""Reducing VTU files to cap pressure and flow, beside a `pyvista.read` loop.

    python benchmarks/reduction.py [--million 5] [--files 200]

The files are in the solver's encoding. Their nodes are shuffled, so the caps touch every compressed block.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hemocal import hdf
from hemocal.solvers.geometry import GEOMETRY_FILE, Geometry
from hemocal.solvers.reduction import integrate_caps

CAPS = ("inlet", "outlet")
DISTINCT_FILES = 3


def make_files(folder, million, count):
    import pyvista
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    side = round((million * 1e6 / 5 / 8) ** (1 / 3))
    box = pyvista.ImageData(dimensions=(side + 1, side + 1, 8 * side + 1)).to_tetrahedra(5)
    rng = np.random.default_rng(0)
    order = rng.permutation(box.n_points)
    points = (box.points[order] + rng.uniform(-0.2, 0.2, box.points.shape) * [1, 1, 0]).astype(np.float32)
    cells = np.argsort(order)[box.cell_connectivity.reshape(-1, 4)]
    mesh = pyvista.UnstructuredGrid({pyvista.CellType.TETRA: cells}, points)
    surface = mesh.extract_surface(algorithm="dataset_surface")
    triangles = np.asarray(surface["vtkOriginalPointIds"])[surface.regular_faces]
    faces = {
        cap: triangles[(points[triangles, 2] == z).all(axis=1)]
        for cap, z in zip(CAPS, (0, 8 * side), strict=True)
    }
    hdf.save_record(folder / GEOMETRY_FILE, Geometry(points.astype(float), cells.astype(np.int32), faces, 0))
    for index in range(count):
        path = folder / f"result_{index}.vtu"
        if index >= DISTINCT_FILES:
            path.hardlink_to(folder / f"result_{index % DISTINCT_FILES}.vtu")
            continue
        mesh["Velocity"], mesh["Pressure"] = rng.random(points.shape), rng.random(len(points))
        mesh["WSS"] = np.zeros(points.shape)
        mesh["WSS"][triangles] = rng.random((*triangles.shape, 3))
        vtkXMLUnstructuredGridWriter(file_name=str(path), input_data=mesh).Write()
    print(f"{len(cells):,} tetrahedra, {count} files of {path.stat().st_size / 1e6:.0f} MB\n")


def with_pyvista(files, geometry, caps):
    import pyvista

    patches, pressure, flow = [geometry.patch(cap) for cap in caps], [], []
    for path in files.values():
        mesh = pyvista.read(path)
        pressure.append([patch.mean(mesh["Pressure"][patch.nodes]) for patch in patches])
        flow.append([np.vdot(patch.normals, mesh["Velocity"][patch.nodes]) for patch in patches])
    return np.array(pressure), np.array(flow)


def measure(name, folder):
    if name == "pyvista.read loop":
        import pyvista  # noqa: F401 (its import is not charged)
    files, started = dict(enumerate(sorted(folder.glob("*.vtu")))), time.process_time()
    result = METHODS[name](files, Geometry.load(folder), CAPS)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([time.process_time() - started, megabytes, np.array(result).tolist()]))


METHODS = {"hemocal": integrate_caps, "pyvista.read loop": with_pyvista}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", type=float, default=1, help="tetrahedra")
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--stage", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.stage:
        name, folder = given.stage[0], Path(given.stage[1])
        return make_files(folder, given.million, given.files) if name == "make" else measure(name, folder)
    # Each stage has a process of its own, so that its peak memory is its own.
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *sys.argv, "--stage"]
        subprocess.run([*command, "make", folder], check=True)
        rows = {name: json.loads(subprocess.check_output([*command, name, folder])) for name in METHODS}
    np.testing.assert_allclose(*(result for _, _, result in rows.values()), rtol=1e-9)
    print("| Method | CPU s | Peak MB | Speed |\n|---|---|---|---|")
    for name, (seconds, megabytes, _) in rows.items():
        print(f"| {name} | {seconds:.1f} | {megabytes:.0f} | {rows['pyvista.read loop'][0] / seconds:.1f}x |")
    return None


if __name__ == "__main__":
    main()
