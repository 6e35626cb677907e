"""Tolerances are about four Monte Carlo standard errors."""

import numpy as np
import pytest
from sampler_cases import CUT_GAUSSIAN, box, gaussian, rows
from scipy import stats

from hemocal import sample
from hemocal.inference.charts import make_charts
from hemocal.inference.dream import MOVES, Kernel, State, step
from hemocal.inference.mixture import fit_mixture
from hemocal.settings.sampler import Sampler
from hemocal.space import Prior, Space


@pytest.mark.parametrize(
    "settings", [Sampler(ess=20_000), Sampler(name="pydream", ess=1500)], ids=["dream", "pydream"]
)
def test_correlated_gaussian_cut_by_a_bound(settings):
    """The exact values are from quadrature. Folding proposals at the bound would give 0.106 and 0.223."""
    if settings.name == "pydream":
        pytest.importorskip("pydream")
    posterior = sample(CUT_GAUSSIAN, box(2), settings=settings)
    first, error = rows(posterior)[:, 0], 4 / np.sqrt(settings.ess)
    assert first.mean() == pytest.approx(0.1193, abs=0.09 * error)
    assert (first < 0.03).mean() == pytest.approx(0.159, abs=0.37 * error)
    assert posterior.diagnostics.rhat.max() < 1.01
    assert posterior.diagnostics.least_ess >= settings.ess


@pytest.mark.parametrize(
    ("dimension", "widths", "weight"),
    [
        (1, (0.01, 0.01), 0.5),
        (2, (0.01, 0.03), 0.2),
        (3, (1e-4, 1e-4), 0.03),
        (2, (0.002, 0.05), 0.5),
        (10, (0.02, 0.03), 0.3),
        (8, (0.015, 0.045), 0.5),
    ],
)
def test_two_modes_get_their_weights(dimension, widths, weight):
    first, second = (
        gaussian(at, std**2 * np.eye(dimension)) for at, std in zip((0.25, 0.7), widths, strict=True)
    )
    x = rows(
        sample(
            lambda x: np.logaddexp(first(x) + np.log(weight), second(x) + np.log(1 - weight)), box(dimension)
        )
    )
    in_first = x.mean(axis=1) < 0.45
    assert in_first.mean() == pytest.approx(weight, abs=4 * np.sqrt(weight * (1 - weight) / 4000))
    assert (x[in_first].std(), x[~in_first].std()) == pytest.approx(widths, rel=0.1)


@pytest.mark.parametrize(
    ("prior", "log_likelihood", "exact"),
    [
        (stats.gamma(3), lambda x: 7 * np.log(x) - 2 * x, stats.gamma(10, scale=1 / 3)),
        (stats.beta(2, 2), lambda x: 30 * np.log(x), stats.beta(32, 2)),
        (stats.loguniform(1e-3, 1e3), lambda x: 4 * np.log(x) - x, stats.gamma(4)),
        (stats.lognorm(1), lambda x: -0.5 * np.log(x) ** 2, stats.lognorm(0.5**0.5)),
        (stats.norm(), lambda x: -50 * (x - 12) ** 2, stats.norm(1200 / 101, 101**-0.5)),
        (stats.uniform(), lambda x: -1e5 * x, stats.expon(scale=1e-5)),
        (stats.cauchy(), lambda x: 0 * x, stats.cauchy()),
    ],
    ids=["gamma", "beta", "log-uniform", "log-normal", "far in the tail", "at a bound", "no data"],
)
def test_one_parameter(prior, log_likelihood, exact):
    x = rows(sample(log_likelihood, {"x": prior}))[:, 0]
    assert stats.kstest(x, exact.cdf).statistic < 0.03


def test_a_posterior_far_narrower_than_the_prior():
    centre = [0.3, 0.6, 0.9]
    posterior = sample(gaussian(centre, 1e-8 * np.eye(3)), box(3))
    assert rows(posterior).mean(axis=0) == pytest.approx(centre, abs=7e-6)
    assert rows(posterior).std(axis=0) == pytest.approx(1e-4, rel=0.05)
    assert posterior.best == pytest.approx(centre, abs=1e-6)


def test_a_thin_ring():
    x = rows(sample(lambda x: -0.5 * ((np.hypot(*x.T) - 1) / 1e-3) ** 2, box(2, -2, 2)))
    assert np.hypot(*x.T).std() == pytest.approx(1e-3, rel=0.05)
    assert stats.kstest(np.arctan2(*x.T), stats.uniform(-np.pi, 2 * np.pi).cdf).statistic < 0.03


@pytest.mark.parametrize("impossible", [-np.inf, -1e300])
def test_a_likelihood_that_is_zero_almost_everywhere(impossible):
    x = rows(sample(lambda x: np.where(np.hypot(*(x - 0.5).T) < 0.04, 0, impossible), box(2)))
    area = np.hypot(*(x - 0.5).T) ** 2 / 0.04**2
    assert area.max() < 1
    assert stats.kstest(area, "uniform").statistic < 0.03


def test_many_parameters_of_which_the_data_inform_one_curved_direction():
    """Only the squared norm of ten standard normals is observed, so its posterior is a one-dimensional integral."""
    priors = {f"x{i}": Prior(-np.inf, np.inf, normal=(0, 1)) for i in range(100)}
    posterior = sample(lambda x: -0.5 * (((x[:, :10] ** 2).sum(axis=1) - 3) / 1.5) ** 2, priors)
    x, squares = rows(posterior), np.linspace(0, 20, 2001)
    exact = np.average(squares, weights=stats.chi2.pdf(squares, 10) * stats.norm.pdf(squares, 3, 1.5))
    assert (x[:, :10] ** 2).sum(axis=1).mean() == pytest.approx(exact, abs=0.08)
    assert x[:, 10:].std(axis=0) == pytest.approx(1, abs=0.05)
    assert posterior.informed[:10] == pytest.approx(1 - exact / 10, abs=0.04)
    assert posterior.informed[10:].max() < 0.1


@pytest.mark.parametrize("chart_name", ["gaussianised", "linear", "logarithmic"])
@pytest.mark.parametrize("move", range(len(MOVES)))
def test_each_move_alone_keeps_its_target(move, chart_name):
    """Exact draws must stay exact, even under a kernel that was fitted to something else."""
    rng, count = np.random.default_rng(move), 6400
    space = Space({"a": Prior(0, 1), "b": Prior(1e-3, 1e3, log=True), "c": Prior(0, 1)})
    exact = [stats.beta(1, 4), stats.gamma(4), stats.beta(3, 3)]

    def log_likelihood(x):
        return sum(law.logpdf(column) for law, column in zip(exact, x.T, strict=True)) + np.log(x[:, 1])

    chart = make_charts(space)[chart_name]
    others = np.column_stack(
        [
            rng.beta(1.5, 3, 640),
            rng.gamma(3, 1.5, 640),
            rng.beta(9, 9, 640) / 2 + rng.integers(2, size=640) / 2,
        ]
    )
    archive = chart.points(others)
    mixture = fit_mixture(archive, np.ones(640), rng.normal(0, 9, 640))
    assert len(mixture.weights) > 1
    kernel = Kernel(chart_name, archive, mixture, np.full(len(MOVES), 0.6), np.ones(len(MOVES)))

    start = np.column_stack([law.rvs(count, random_state=rng) for law in exact])
    state = State.at(chart, start, log_likelihood(start))
    for _ in range(25):
        state, _ = step(rng, state, kernel, move, chart, log_likelihood)
    assert (state.x != start).mean() > 0.5
    for law, column in zip(exact, state.x.T, strict=True):
        assert stats.kstest(column, law.cdf).pvalue > 1e-4
