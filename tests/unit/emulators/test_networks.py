"""The contract of `fit_dense` and `fit_neuram`, and what is NeurAM's alone."""

import subprocess
import sys

import numpy as np
import pytest

from hemocal import HemocalError, hdf
from hemocal.emulators.networks import NeurAM
from hemocal.emulators.neural import fast_recipe
from hemocal.emulators.neural.dense import fit_dense
from hemocal.emulators.neural.neuram import fit_neuram
from hemocal.settings.training import Training

QUICK = Training(trials=1)
either_fit = pytest.mark.parametrize("fit", [fit_dense, fit_neuram])


def points(count, inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, inputs))


def smooth(x):
    return np.column_stack([np.exp(x[:, 0] - 0.5 * x[:, 1]), np.sin(x[:, 0] + x[:, 1])])


def rms(values):
    return np.sqrt(np.mean(values**2, axis=0))


@pytest.fixture(scope="module")
def neuram():
    x = points(50, 2)
    return fit_neuram(x, smooth(x), 0, QUICK)[0]


@either_fit
def test_huge_tiny_constant_and_noisy_outputs_do_not_disturb_each_other(fit):
    x, new = points(50, 2), points(200, 2, seed=1)
    sizes, noise = np.array([1e9, 1e-9]), np.random.default_rng(2).normal(size=50)
    model, held_out = fit(x, np.column_stack([sizes * smooth(x), np.full(50, 7.0), noise]), 0, QUICK)
    predicted = model.predict(new)
    assert (rms(predicted[:, :2] / sizes - smooth(new)) < 0.01).all()
    assert (predicted[:, 2] == 7).all()
    assert (held_out[:, 2] == 0).all()
    assert rms(held_out[:, 3]) > 0.9 * noise.std()


@either_fit
@pytest.mark.parametrize("runs", [5, 8])
def test_few_runs_of_a_nearly_linear_function_extrapolate_calmly(fit, runs):
    def discrepancy(x):
        return 10 + 3 * x[:, :1] - x[:, 1:] + 0.1 * x[:, :1] ** 2

    x, far = points(runs, 2), 2 * points(200, 2, seed=1)
    model, _ = fit(x, discrepancy(x), 0, Training())
    assert np.abs(model.predict(far) - discrepancy(far)).max() < 1


@either_fit
def test_a_held_out_residual_owes_nothing_to_its_own_row(fit):
    x = points(12, 1)
    y = 2 * x
    y[5] += 1
    assert fit(x, y, 0, Training())[1][5, 0] > 0.95


@either_fit
def test_too_few_runs_are_refused(fit):
    with pytest.raises(HemocalError, match="at least 4 high-fidelity runs, and there are 3"):
        fit(points(3, 2), points(3, 1), 0, Training())


@either_fit
def test_the_papers_recipe_learns(fit):
    x = points(24, 2)
    y = x @ [[1, 0.5], [0.5, 1]]
    settings = Training(recipe="paper", trials=1, epochs=3)
    model, held_out = fit(x, y, 0, settings)
    longer, _ = fit(x, y, 0, settings.model_copy(update={"epochs": 150}))
    assert held_out.shape == y.shape
    assert (rms(longer.predict(x) - y) < rms(model.predict(x) - y)).all()
    if fit is fit_neuram:
        assert longer.manifold(9).x.shape == (2, 9, 2)


def test_a_journal_spares_the_tuning_and_changes_nothing(tmp_path, monkeypatch):
    x, settings, journal = points(25, 2), Training(trials=4), tmp_path / "tuning.json"
    first, _ = fit_dense(x, smooth(x)[:, :1], 3, settings, journal)

    calls, train = [], fast_recipe.train
    monkeypatch.setattr(fast_recipe, "train", lambda *a, **k: calls.append(1) or train(*a, **k))
    second, _ = fit_dense(x, smooth(x)[:, :1], 3, settings, journal)
    assert len(calls) == 1
    assert np.array_equal(first.weights, second.weights)


def test_each_manifold_crosses_the_levels_of_its_output(neuram):
    manifold = neuram.manifold()
    for output, (curve, latent, levels) in enumerate(
        zip(manifold.x, manifold.latent, manifold.y, strict=True)
    ):
        assert neuram.encode(curve)[:, output] == pytest.approx(latent, abs=0.02)
        assert smooth(curve)[:, output] == pytest.approx(levels, abs=0.05)
        assert np.ptp(levels) == pytest.approx(np.ptp(smooth(points(50, 2))[:, output]), rel=0.01)


def test_outputs_share_the_hidden_layers_of_encoder_and_decoder(neuram):
    encoder = neuram.ensemble.chain[0]
    for network, (one, other) in (
        (encoder, neuram.ensemble.weights[0]),
        (neuram.decoder, neuram.decoder_weights),
    ):
        assert one[: network.hidden_count] == pytest.approx(other[: network.hidden_count], abs=1e-9)
        assert not np.allclose(one, other)


def test_a_stored_model_predicts_without_torch(neuram, tmp_path):
    hdf.save_record(tmp_path / "model.h5", neuram)
    x = points(3, 2)
    assert np.array_equal(hdf.load_record(tmp_path / "model.h5", NeurAM).predict(x), neuram.predict(x))
    script = (
        "import sys, hemocal.emulators.networks, hemocal.inference.flow; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
