"""The vessels, coloured by pressure, with their caps named."""

import hashlib
import logging
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.image import imread

from hemocal.arrays import Array
from hemocal.files import replacing
from hemocal.report import canvas
from hemocal.report.canvas import GREY, INK, LETTER, ROW, label
from hemocal.report.data import Anatomy

log = logging.getLogger(__name__)
RENDERER = [sys.executable, "-m", "hemocal.report.render"]
RENDER_SECONDS = 120
MOST_CAPS = 24
PIXELS = 900  # along the longer side
COLOURS = colormaps["viridis"]


def anatomy(model: Anatomy, cache: Path) -> Figure:
    """`cache` is a folder for the rendered surface, which takes longer than all other figures together."""
    surface, caps = model.surface, dict(list(model.caps.items())[:MOST_CAPS])
    points, centres = _facing_the_reader(surface.points, np.array(list(caps.values())))
    reach = 1.03 * np.abs(points[:, :2]).max(axis=0)
    low, high = surface.pressure.min(), surface.pressure.max() + 1e-3
    colours = COLOURS((surface.pressure - low) / (high - low))[:, :3]
    image = _image(points, surface.triangles, colours, reach, cache)

    names = [label(cap, 24) for cap in caps]
    margin = 0.25 + LETTER * max(map(len, names))
    width, height = reach * min(np.array([3.6, 3.2 + len(caps) / 12]) / reach)
    height, width = max(height, ROW * len(caps)), max(width, canvas.WIDTH - 2 * margin)
    figure = canvas.sheet("The anatomy, coloured by mean pressure", width + 2 * margin, height + 0.8)
    axes = canvas.place(figure, margin, 0.8, width, height)
    frame = np.array([width, height]) * max(reach / [width, height])
    axes.imshow(image, extent=(-reach[0], reach[0], -reach[1], reach[1]), interpolation="none", aspect="auto")
    axes.set(xlim=(-frame[0], frame[0]), ylim=(-frame[1], frame[1]))
    axes.set_axis_off()
    _name_caps(axes, names, centres, frame, spacing=ROW * 2 * frame[1] / height)

    bar = canvas.place(figure, margin + width / 2 - 1.3, canvas.BOTTOM, 2.6, 0.1)
    bar.imshow(COLOURS(np.linspace(0, 1, 256))[None], extent=(low, high, 0, 1), aspect="auto")
    some = f"; the {len(caps)} largest of {len(model.caps)} caps" if len(model.caps) > len(caps) else ""
    bar.set(yticks=[], xlabel=f"mean pressure (mmHg){some}", frame_on=False)
    return figure


def _facing_the_reader(points: Array, caps: Array) -> tuple[Array, Array]:
    """Both, turned (never mirrored) so that the longest extent is upright and the largest cap is high."""
    middle = points.mean(axis=0)
    _, across, up = np.linalg.eigh(np.cov(points.T))[1].T
    up = up if (caps[0] - middle) @ up >= 0 else -up
    across = across * np.sign(across[np.abs(across).argmax()])
    turn = np.column_stack([across, up, np.cross(across, up)])
    turned = points @ turn
    centre = (turned.min(axis=0) + turned.max(axis=0)) / 2
    return turned - centre, caps @ turn - centre


def _name_caps(axes: Axes, names: list[str], centres: Array, frame: Array, spacing: float) -> None:
    """Names stand in the nearer margin, as level with their caps as they can be without touching."""
    for side in (-1, 1):
        own = [k for k in np.argsort(centres[:, 1]) if (centres[k, 0] >= 0) == (side > 0)]
        stack = spacing * np.arange(len(own))
        wanted = centres[own, 1] - stack
        pushed = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
        heights = pushed.clip(spacing / 2 - frame[1], frame[1] + spacing / 2 - spacing * len(own)) + stack
        for k, y in zip(own, heights, strict=True):
            x = side * (frame[0] + spacing / 2)
            axes.plot([centres[k, 0], x], [centres[k, 1], y], color=GREY, linewidth=0.6, clip_on=False)
            axes.text(
                x + side * spacing / 5, y, names[k], ha="left" if side > 0 else "right", va="center", size=8
            )
    axes.plot(*centres[:, :2].T, "o", color=INK, markersize=3.5, markeredgecolor="white", markeredgewidth=0.6)


def _image(points: Array, triangles: Array, colours: Array, reach: Array, cache: Path) -> Array:
    """The surface seen from +z, out to `reach` on either side in x and y."""
    content = hashlib.sha256(b"".join(array.tobytes() for array in (points, triangles, colours, reach)))
    if not (path := cache / f"anatomy-{content.hexdigest()[:16]}.png").exists():
        pixels = np.ceil(PIXELS * reach / reach.max()).astype(int)
        with replacing(path) as partial, TemporaryDirectory() as folder:
            scene = Path(folder) / "scene.npz"
            np.savez(scene, points=points, triangles=triangles, colours=colours, reach=reach, pixels=pixels)
            try:
                # Without OpenGL, VTK can end the whole process with a segmentation fault.
                subprocess.run(
                    [*RENDERER, scene, partial], check=True, capture_output=True, timeout=RENDER_SECONDS
                )
            except subprocess.SubprocessError:
                log.info("PyVista cannot render here, so matplotlib draws the anatomy.")
                _paint(points[triangles], colours[triangles].mean(axis=1), reach, pixels).savefig(
                    partial, transparent=True
                )
    return imread(path)


def _paint(corners: Array, colours: Array, reach: Array, pixels: Array) -> Figure:
    """Flat triangles from the back to the front, darker as they turn away."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = 0.45 + 0.55 * np.abs(normals[:, 2:]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    order = corners[..., 2].mean(axis=1).argsort()
    figure = Figure(tuple(pixels / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]))
    axes.add_collection(
        PolyCollection(list(corners[order, :, :2]), color=(light * colours)[order], linewidth=0.5)
    )
    axes.set_axis_off()
    return figure
