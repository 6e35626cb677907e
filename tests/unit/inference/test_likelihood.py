import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError
from hemocal.emulators.emulator import fit_emulator
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements

COVARIANCE = np.array([[4.0, 1.0, 0.5], [1.0, 1.0, 0.0], [0.5, 0.0, 9.0]])
X = np.random.default_rng(0).normal(size=(6, 3))


def test_repeats_with_gaps_equal_the_product_of_their_densities():
    repeats = np.array([[1.0, 2.0, 3.0], [0.5, np.nan, 2.0], [np.nan, 1.0, np.nan]])
    expected = sum(
        stats.multivariate_normal(row[has], COVARIANCE[np.ix_(has, has)]).logpdf(X[:, has])
        for row, has in zip(repeats, ~np.isnan(repeats), strict=True)
    )
    assert np.ptp(Likelihood(Measurements.of(repeats, COVARIANCE), lambda x: x)(X) - expected) < 1e-10


def test_a_missing_observation_is_predicted_but_not_compared():
    likelihood = Likelihood(Measurements.of([1, np.nan, 3], [2, np.nan, 4]), lambda x: x)
    assert likelihood(X) == pytest.approx(stats.norm([1, 3], [2, 4]).logpdf(X[:, ::2]).sum(axis=1))
    assert likelihood.predict(X).shape == (6, 3) and np.isnan(likelihood.std(X)[:, 1]).all()


def test_an_error_known_from_many_runs_adds_its_covariance():
    measurements, std = Measurements.of([0, 0, 0], COVARIANCE), np.abs(X[::-1])
    correlation = 0.4 * np.eye(3) + 0.6
    expected = [
        stats.multivariate_normal(cov=COVARIANCE + correlation * np.outer(s, s)).logpdf(residual)
        for s, residual in zip(std, X, strict=True)
    ]
    assert measurements.log_prob_with_error(X, std, correlation, 1e5) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("error", "limit"), [(0, stats.norm(0, 1e-3)), (2, stats.t(4, scale=np.sqrt(2)))])
def test_the_tails_are_heavy_only_where_the_error_dominates(error, limit):
    residuals = limit.ppf([[0.001], [0.3], [0.9]])
    found = Measurements.of(0, 1e-3).log_prob_with_error(residuals, np.full((3, 1), error), np.eye(1), 4)
    assert found == pytest.approx(limit.logpdf(residuals[:, 0]), abs=1e-4)


def test_repeats_shrink_the_noise_but_not_the_model_error():
    emulator = fit_emulator(X, X[:, 0], X[:, 0] + 3, "low")
    likelihood = Likelihood(Measurements.of(np.zeros((4, 1)), 8), lambda x: x[:, :1], emulator, None, True)
    assert likelihood.std(X) == pytest.approx(5)


@pytest.mark.parametrize("emulated", [False, True])
def test_a_point_where_the_base_model_fails_is_impossible(emulated):
    emulator = fit_emulator(X, 2 * X, X, "cokriging") if emulated else None
    measurements = Measurements.of([0, 0, 0], 1)
    likelihood = Likelihood(
        measurements, lambda x: np.where(x[:, :1] > 0, x, np.nan), emulator, None, emulated
    )
    assert (np.isneginf(likelihood(X)) == (X[:, 0] <= 0)).all() and not np.isnan(likelihood(X)).any()
    assert np.isneginf(likelihood(-np.abs(X))).all()


@pytest.mark.parametrize(
    ("observed", "std", "message"),
    [
        ([1, 2], [[1, 1], [1, 1]], "singular"),
        ([1, 2], [[1, 2], [2, 1]], "not positive definite"),
        ([1, 2], [[1, 0.5], [0, 1]], "not symmetric"),
        ([1, 2], [1, 0], "must be positive"),
        ([1, 2], [1, 1, 1], "not shape"),
        ([np.nan], 1, "at least one value"),
        ([np.inf], 1, "no infinity"),
        (["high"], 1, "array of numbers"),
    ],
)
def test_bad_measurements_are_named(observed, std, message):
    with pytest.raises(HemocalError, match=message):
        Measurements.of(observed, std)
