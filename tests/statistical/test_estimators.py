"""Bias, variance and coverage of the estimators of a mean, over many seeds."""

import numpy as np
import pytest
from scipy import stats

from hemocal import estimate_mean
from hemocal.fusion.basis import Basis, Variables, total_order
from hemocal.fusion.fuse import fuse
from hemocal.fusion.runs import Source
from hemocal.space import Prior, Space

PRIORS = {"x": Prior(0, 1)}
POWERS = np.array([3, 2, 1])
MODELS = [lambda x, power=power: x**power for power in POWERS]
MEANS = 1 / (POWERS + 1)
COVARIANCE = 1 / (POWERS + POWERS[:, None] + 1) - np.outer(MEANS, MEANS)
RUNS = np.array([20, 60, 200])
WEIGHTS = np.array([0.9, 0.7])


def repeat(method, runs=RUNS, seeds=1500, **options):
    estimates = [estimate_mean(MODELS, PRIORS, runs, method, seed, **options) for seed in range(seeds)]
    errors, std_errors = np.array([(e.value[0] - MEANS[0], e.std_error[0]) for e in estimates]).T
    assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(seeds)
    return errors, std_errors, np.mean([e.interval[0, 0] < MEANS[0] < e.interval[1, 0] for e in estimates])


def variance_of(*weights):
    return np.array(weights) @ COVARIANCE @ weights


def mfmc_variance(weights):
    changes = weights**2 * np.diag(COVARIANCE)[1:] - 2 * weights * COVARIANCE[0, 1:]
    return COVARIANCE[0, 0] / RUNS[0] - np.diff(1 / RUNS) @ changes


@pytest.mark.parametrize(
    ("method", "options", "variance"),
    [
        ("mc", {}, COVARIANCE[0, 0] / 20),
        ("mlmc", {}, variance_of(1, -1, 0) / 20 + variance_of(0, 1, -1) / 40 + COVARIANCE[2, 2] / 160),
        ("mfmc", {"weights": WEIGHTS}, mfmc_variance(WEIGHTS)),
        ("mfmc", {}, mfmc_variance(COVARIANCE[0, 1:] / np.diag(COVARIANCE)[1:])),
        ("control_variates", {"weights": WEIGHTS, "low_means": MEANS[1:]}, variance_of(1, *-WEIGHTS) / 20),
    ],
)
def test_variance_agrees_with_the_formula(method, options, variance):
    errors, std_errors, coverage = repeat(method, **options)
    assert errors.var() == pytest.approx(variance, rel=0.12)
    assert np.mean(std_errors**2) == pytest.approx(variance, rel=0.08)
    assert 0.85 < coverage < 0.95


@pytest.mark.parametrize("options", [{}, {"pilot": 4}, {"low_means": MEANS[1:]}])
def test_weights_from_few_runs_leave_no_bias(options):
    errors, _, _ = repeat("control_variates", [7, 20, 40], **options)
    assert errors.var() < COVARIANCE[0, 0] / 7


def test_network_intervals_cover_although_the_basis_is_truncated():
    space = Space(dict.fromkeys("ab", stats.uniform()))
    variables = Variables(space)
    basis = Basis.orthonormal(variables.quantiles, total_order(2, 8))
    covered = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        low, gap = rng.normal(size=(2, 45)) * 0.6 ** basis.exponents.sum(axis=1)
        high = rng.normal() * low + 0.3 * gap
        terms = basis(variables(x := rng.random((70, 2))))
        sources = [Source("high", x[:15], terms[:15] @ high), Source("low", x[5:], terms[5:] @ low)]
        lower, upper = np.quantile(fuse(space, sources, seed, order=2).draws[:, 0], [0.05, 0.95])
        covered.append(lower < high[0] < upper)
    assert 0.85 < np.mean(covered) < 0.95
