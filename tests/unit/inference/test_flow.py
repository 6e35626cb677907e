import numpy as np
import pytest
import torch
from scipy import stats

from hemocal import HemocalError, hdf
from hemocal.inference.flow import FlowNoise, fit_flow, optimal_alpha
from hemocal.inference.flow_training import train_flow
from hemocal.settings.training import Training

NOISE = 0.2


def two_modes(rng, count):
    return rng.choice([-1.0, 1.0], (count, 1))


def banana(rng, count):
    first = rng.normal(size=count)
    return np.column_stack([first, first**2])


def fit_errors(errors, settings=Training()):  # noqa: B008 (frozen)
    return fit_flow(errors, np.zeros_like(errors), NOISE**2 * np.eye(errors.shape[1]), 0, settings)


def test_alpha_undoes_a_scale_for_each_output():
    predicted = np.random.default_rng(0).normal(size=(30, 4))
    predicted[:, 2] = 5
    y = predicted * [2, 0.5, 1, -1] + 3
    assert optimal_alpha(y, predicted) == pytest.approx([2, 0.5, 1, 0])


def test_an_exact_emulator_leaves_the_measurement_noise_and_its_own_bias():
    predicted = np.random.default_rng(0).normal(size=(40, 2))
    covariance = np.array([[4e6, 1.5], [1.5, 1e-6]])
    noise = fit_flow(predicted + np.array([3, 0]), predicted, covariance, 0, Training())
    standard = np.array([[0, 0], [1, -2], [30, 30]])
    std = np.sqrt(np.diag(covariance))
    expected = (
        stats.multivariate_normal(cov=covariance / np.outer(std, std)).logpdf(standard) - np.log(std).sum()
    )
    assert noise.log_prob(standard * std + [3, 0]) == pytest.approx(expected)


def test_gaussian_errors_add_their_variance_and_get_no_flow():
    noise = fit_errors(0.5 * stats.norm.ppf((np.arange(400) + 0.5) / 400)[:, None])
    assert noise.shape is None
    assert 1 / noise.whitener.item() == pytest.approx(np.hypot(0.5, NOISE), rel=0.02)


def test_a_spline_finds_two_modes():
    rng = np.random.default_rng(0)
    noise = fit_errors(two_modes(rng, 100))
    new = two_modes(rng, 2000) + NOISE * rng.normal(size=(2000, 1))
    exact = np.log(stats.norm([-1, 1], NOISE).pdf(new).mean(axis=1))
    assert np.mean(exact - noise.log_prob(new)) < 0.2  # a Gaussian is 0.94 away

    grid = np.linspace(-12, 12, 4001)
    assert np.trapezoid(np.exp(noise.log_prob(grid[:, None])), grid) == pytest.approx(1, abs=0.005)
    assert (np.diff(noise.log_prob(np.array([[6.0], [10], [100], [1e4]]))) < 0).all()


def test_realnvp_finds_a_curve_and_can_be_stored(tmp_path):
    hdf.save_record(tmp_path / "flow.h5", fit_errors(banana(np.random.default_rng(0), 100)))
    noise = hdf.load_record(tmp_path / "flow.h5", FlowNoise)
    on_curve, at_mean_height = noise.log_prob(np.array([[0.0, 0], [0, 1.2]]))
    assert on_curve > at_mean_height + 2
    assert -np.inf < noise.log_prob(np.array([[1e4, -1e4]])).item() < -1e4


@pytest.mark.parametrize("draw", [two_modes, banana])
def test_the_numpy_form_matches_normflows(draw):
    rng = np.random.default_rng(0)
    choice = {"blocks": 2, "layers": 2, "width": 5, "rate": 0.03, "decay": 1}
    flow, shape = train_flow(draw(rng, 50), choice, epochs=10, seed=0)
    z = 3 * rng.normal(size=draw(rng, 40).shape)
    assert shape.log_prob(z) == pytest.approx(flow.log_prob(torch.tensor(z)).detach().numpy(), abs=1e-2)


def test_the_papers_recipe_gives_a_density():
    noise = fit_errors(two_modes(np.random.default_rng(0), 40), Training(recipe="paper", trials=2, epochs=5))
    grid = np.linspace(-12, 12, 4001)
    assert np.trapezoid(np.exp(noise.log_prob(grid[:, None])), grid) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("runs, message", [(3, "at least 4 high-fidelity runs"), (10, "singular covariance")])
def test_bad_input_is_named(runs, message):
    y = np.ones((runs, 1))
    with pytest.raises(HemocalError, match=message):
        fit_flow(y, y, np.zeros((1, 1)), 0, Training())
