import numpy as np
import pytest
from scipy import stats

from hemocal.fusion import cokriging
from hemocal.fusion.cokriging import fit_cokriging
from hemocal.fusion.kernel import Kernel


def points(count, inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, inputs))


def smooth(x):
    return np.column_stack([np.sin(2 * x[:, 0]) + x[:, 1] ** 2, np.exp(x[:, 0] - x[:, 1] / 2)])


def test_the_evidence_gradient_matches_finite_differences_of_the_normal_density():
    x, targets = points(9, 2), smooth(points(9, 2)).T[:1]
    logs = np.random.default_rng(1).normal(-1, 0.5, (1, 7))

    def evidence(logs):
        kernel = Kernel(np.exp(logs))
        return stats.multivariate_normal(cov=kernel(x, x)[0] + kernel.nugget * np.eye(9)).logpdf(targets[0])

    expected = [(evidence(logs + step) - evidence(logs - step)) / 2e-5 for step in 1e-5 * np.eye(7)]
    assert Kernel(np.exp(logs))._evidence_gradient(x, targets)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rho", [1.0, -3.0, 1e-4])
def test_a_rough_cheap_model_and_a_linear_discrepancy_are_recovered(rho):
    def cheap(x):
        return np.sign(np.sin(20 * x[:, :1])) * x[:, 1:2]

    def costly(x):
        return rho * (cheap(x) + 0.3 * x[:, 2:3] + 5)

    x, new = points(20, 4), points(200, 4, seed=1)
    fit = fit_cokriging(x, costly(x), cheap(x), seed=0)
    assert fit.predict(new, cheap(new)) == pytest.approx(costly(new), abs=1e-3 * abs(rho))


def test_two_inputs_that_matter_are_found_among_sixty():
    x, new = points(30, 60), points(200, 60, seed=1)
    fit = fit_cokriging(x, 2 * x[:, 7:8] - x[:, 40:41], None, seed=0)
    assert fit.predict(new) == pytest.approx(2 * new[:, 7:8] - new[:, 40:41], abs=0.02)


def test_the_error_vanishes_at_the_runs_and_grows_beyond_them():
    x = points(15, 2)
    fit = fit_cokriging(x, smooth(x), None, seed=0)
    at_runs, inside, outside = (fit.variance(at).mean(axis=0) for at in (x, points(99, 2, 1), 3 * x))
    assert (at_runs < inside / 10).all() and (inside < outside / 10).all()


def test_the_covariance_is_positive_with_the_variance_on_its_diagonal():
    x, new = points(12, 2), points(30, 2, seed=1)
    fit = fit_cokriging(x, smooth(x), smooth(x) ** 2, seed=0)
    covariance = fit.covariance(new, smooth(new) ** 2, new, smooth(new) ** 2)
    assert np.einsum("mii->im", covariance) == pytest.approx(fit.variance(new, smooth(new) ** 2), rel=1e-5)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_one_run_shifts_the_cheap_model_and_doubts_it_by_as_much():
    x, new = points(1, 2), points(50, 2, seed=1)
    fit = fit_cokriging(x, 100 + smooth(x) + 7, 100 + smooth(x), seed=0)
    assert fit.predict(new, 100 + smooth(new)) == pytest.approx(107 + smooth(new))
    assert np.median(np.sqrt(fit.variance(new, 100 + smooth(new)))) > 3.5


def test_held_out_errors_of_pure_noise_are_not_flattered_by_many_inputs():
    y = np.random.default_rng(2).normal(size=(20, 6))
    assert fit_cokriging(points(20, 40), y, None, seed=0).held_out.std() > 0.95 * y.std()


def test_repeated_noisy_runs_are_averaged_and_their_noise_is_stated():
    x = points(20, 2).repeat(4, axis=0)
    y = x[:, :1] + np.random.default_rng(3).normal(0, 0.1, (80, 1))
    fit, new = fit_cokriging(x, y, None, seed=0), points(100, 2, seed=1)
    assert fit.predict(new) == pytest.approx(new[:, :1], abs=0.08)
    assert np.sqrt(fit.variance(new).mean()) == pytest.approx(0.1, rel=0.3)


def test_runs_beyond_the_limits_still_get_their_own_residuals(monkeypatch):
    monkeypatch.setattr(cokriging, "MOST_RUNS", 40)
    monkeypatch.setattr(cokriging, "MOST_IN_MEAN", 120)
    x = points(200, 2)
    noise = np.random.default_rng(4).normal(0, 0.05, (200, 2))
    fit = fit_cokriging(x, smooth(x) + noise, None, seed=0)
    assert np.corrcoef(fit.held_out.ravel(), noise.ravel())[0, 1] > 0.8
    assert np.sqrt(fit.variance(points(100, 2, seed=1)).mean()) == pytest.approx(0.05, rel=0.3)
