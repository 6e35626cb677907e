import numpy as np
import pytest

from hemocal import hdf
from hemocal.fusion import regression
from hemocal.fusion.conditional import Hyperparameters
from hemocal.fusion.regression import NetworkRegression, fit_network


def low(x):
    return np.column_stack([np.sin(6 * x[:, 0]) + x[:, -1], np.exp(x[:, -1]), np.full(len(x), 2.0)])


def high(x):
    return low(x) * (1 + 0.2 * x[:, :1] * [1, 1, 0]) + 0.5


def points(n, d, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n, d))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("with_low", [True, False])
@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 150), (2, 3), (8, 4), (20, 150), (2000, 1)])
def test_any_size_gives_a_consistent_error_model(n, d, with_low):
    x, new = points(n, d), 1.2 * points(6, d, seed=1)
    model = fit_network(x, high(x), low(x) if with_low else None, 0)
    at = new, low(new) if with_low else None
    covariance = model.covariance(*at, *at)
    assert model.held_out.shape == (n, 3)
    assert np.isfinite(model.held_out).all()
    assert model.predict(*at)[:, 2] == pytest.approx(2.5)
    assert (model.variance(*at) > 0).all()
    assert model.variance(*at) == pytest.approx(np.einsum("mii->im", covariance), rel=1e-3, abs=1e-12)
    assert np.linalg.eigvalsh(covariance).min() > -1e-12


def test_recovers_an_edge_whose_weight_varies():
    x, new = points(25, 5), points(200, 5, seed=1)
    error = fit_network(x, high(x), low(x), 0).predict(new, low(new)) - high(new)
    assert np.abs(error).max() < 0.02


def test_one_run_follows_the_cheap_model():
    x, new = np.zeros((1, 1)), points(50, 1)
    model = fit_network(x, 100 + 10 * x, 95 + 10 * x, 0)
    assert np.abs(model.predict(new, 95 + 10 * new) - (100 + 10 * new)).max() < 3


@pytest.mark.parametrize("n", [5, 20])
def test_leave_one_out_residuals_equal_those_of_refits(n):
    columns, y = points(n, 8), points(n, 1, seed=1)[:, 0]
    y -= y.mean()
    draws = [Hyperparameters(np.empty(0), np.linspace(1, 0.1, 8), 0.05)]
    expected = []
    for i in range(n):
        rest, values = np.delete(columns, i, axis=0), np.delete(y, i)
        fit = regression._regress(rest, values - values.mean(), 1.0, [], draws)
        expected.append(y[i] - values.mean() - (columns[i] - rest.mean(axis=0)) @ fit.coefficients)
    assert regression._regress(columns, y, 1.0, [], draws).held_out == pytest.approx(expected)


def test_held_out_residuals_do_not_flatter_a_fit_to_noise():
    x, y = points(25, 15), np.random.default_rng(1).normal(size=(25, 8))
    assert fit_network(x, y, None, 0).held_out.std() > 0.95 * y.std()


def test_a_stored_model_predicts_the_same(tmp_path):
    x = points(8, 2)
    model = fit_network(x, high(x), low(x), 0)
    hdf.save_record(tmp_path / "model.h5", model)
    loaded = hdf.load_record(tmp_path / "model.h5", NetworkRegression)
    np.testing.assert_allclose(loaded.predict(-x, low(-x)), model.predict(-x, low(-x)), rtol=1e-12)
