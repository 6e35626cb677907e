"""Default settings on functions other than the paper's."""

import numpy as np
import pytest
from scipy.stats import qmc

from hemocal.emulators.neural.dense import fit_dense
from hemocal.emulators.neural.neuram import fit_neuram
from hemocal.settings.training import Training


def park(u):
    a, b, c, d = u.T
    return 2 / 3 * np.exp(a + b) - d * np.sin(c) + c


def friedman(u):
    """Five of its ten inputs do nothing."""
    a, b, c, d, e = u.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def narrow_peaks(u):
    return np.exp(-(((u - [0.3, 0.65]) / 0.06) ** 2)).sum(axis=1)


@pytest.mark.parametrize("fit", [fit_dense, fit_neuram])
@pytest.mark.parametrize(
    "function, inputs, runs, tolerance",
    [(park, 4, 64, 0.01), (friedman, 10, 128, 0.1), (narrow_peaks, 2, 128, 0.05)],
)
def test_accurate_and_honest_about_it(fit, function, inputs, runs, tolerance):
    design, new = qmc.Sobol(inputs, rng=0).random(runs), qmc.Sobol(inputs, rng=1).random(1024)
    model, held_out = fit(2 * design - 1, function(design)[:, None], 0, Training())
    error = np.sqrt(np.mean((model.predict(2 * new - 1)[:, 0] - function(new)) ** 2))
    assert error < tolerance * function(new).std()
    assert error < max(1.5 * np.sqrt(np.mean(held_out**2)), 1e-3 * function(new).std())


@pytest.mark.parametrize("fit", [fit_dense, fit_neuram])
def test_noise_is_averaged_and_reported(fit):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (80, 1)), rng.normal(0, 0.2, (80, 1))
    model, held_out = fit(x, np.sin(3 * x) + noise, 0, Training())
    assert np.std(model.predict(x) - np.sin(3 * x)) < 0.1
    assert held_out.std() == pytest.approx(noise.std(), rel=0.2)
