"""`python -m hemocal.report.render SCENE.npz PICTURE.png`: a surface seen from +z, drawn by PyVista."""

import sys

import numpy as np
import pyvista


def render(scene_file: str, picture: str) -> None:
    scene = np.load(scene_file)
    mesh = pyvista.PolyData.from_regular_faces(scene["points"], scene["triangles"])
    plotter = pyvista.Plotter(off_screen=True, window_size=scene["pixels"].tolist())
    colours = np.round(255 * scene["colours"]).astype(np.uint8)
    plotter.add_mesh(
        mesh, scalars=colours, rgb=True, smooth_shading=True, split_sharp_edges=True, ambient=0.25
    )
    plotter.camera_position = [(0, 0, 2 * mesh.length), (0, 0, 0), (0, 1, 0)]
    plotter.camera.parallel_projection = True
    plotter.camera.parallel_scale = float(scene["reach"][1])
    plotter.reset_camera_clipping_range()
    plotter.screenshot(picture)


if __name__ == "__main__":
    render(*sys.argv[1:])
