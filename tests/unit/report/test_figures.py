import logging
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from report_cases import make_data, make_summary, tube

from hemocal.report import anatomy, posterior_figures

CRASH = [sys.executable, "-c", "import os; os._exit(139)"]


def drawn(cache):
    anatomy.anatomy(tube(["inlet", "outlet"]), cache)
    (path,) = cache.iterdir()
    return imread(path)


def check_tube(image):
    """Upright, filling the picture, yellow (high pressure) at the inlet on top and purple below."""
    height, width = image.shape[:2]
    assert height / width == pytest.approx(10, rel=0.03)
    assert np.mean(image[..., :3].min(axis=2) < 0.9) == pytest.approx(1 / 1.03**2, abs=0.04)
    top, bottom = image[height // 20, width // 2], image[-height // 20, width // 2]
    assert top[1] > 3 * top[2] and bottom[2] > 3 * bottom[1]


def test_pyvista_draws_the_anatomy(tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        image = drawn(tmp_path)
    if "cannot render" in caplog.text:
        pytest.skip("needs OpenGL")
    check_tube(image)


def test_matplotlib_takes_over_from_a_crashed_renderer_and_the_picture_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(anatomy, "RENDERER", CRASH)
    check_tube(drawn(tmp_path))
    monkeypatch.setattr(anatomy, "RENDERER", ["no such program"])
    check_tube(drawn(tmp_path))


def test_another_pressure_is_drawn_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(anatomy, "RENDERER", CRASH)
    model = tube(["inlet", "outlet"])
    for pressure in (model.surface.pressure, model.surface.pressure[::-1]):
        anatomy.anatomy(replace(model, surface=replace(model.surface, pressure=pressure)), tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("correlation", [0, 0.98])
def test_the_corner_plots_regions_hold_half_and_nine_tenths_of_a_normal(correlation):
    summary = make_summary()
    draws = np.random.default_rng(1).multivariate_normal(
        [1, 1], 0.01 * (correlation + (1 - correlation) * np.eye(2)), 8000
    )
    (figure,) = posterior_figures.corner(summary, replace(make_data(summary), samples={"auto": draws}))
    ring, core = figure.axes[1].collections[0].get_paths()

    def area(path):
        return sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in map(np.transpose, path.to_polygons())) / 2

    ellipses = -2 * np.pi * 0.01 * np.sqrt(1 - correlation**2) * np.log([0.5, 0.1])
    assert [area(core), area(core) + area(ring)] == pytest.approx(ellipses, rel=0.12)
