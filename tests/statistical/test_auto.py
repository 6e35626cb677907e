import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from hemocal import calibrate, examples, fit_emulator
from hemocal.emulators.validation import relative_errors
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements
from hemocal.space import Space


def wavy(x):
    return x + 0.3 * np.sin(5 * x[:, ::-1] + [0, 1]) + 0.2


@pytest.mark.parametrize("runs", [1, 2, 3, 5, 10])
def test_intervals_cover_the_truth_though_the_emulator_is_far_worse_than_the_noise(runs):
    space, rng = Space({name: stats.uniform(-1, 2) for name in "ab"}), np.random.default_rng(0)
    points, covered = space.design(2048, 99), []
    for seed in range(40):
        x = space.design(runs, seed)
        emulator = fit_emulator(x, wavy(x), x, seed=seed, space=space)
        for truth in rng.uniform(-1, 1, (6, 1, 2)):
            measurements = Measurements.of(rng.normal(wavy(truth), 0.03), 0.03)
            weights = softmax(Likelihood(measurements, lambda x: x, emulator, carry_error=True)(points))
            covered.append(np.abs(weights @ (points < truth) - 0.5) < 0.45)
    assert 0.85 <= np.mean(covered) <= 0.96


def test_adaptive_runs_find_the_narrow_peak_of_michalewicz():
    priors = {name: stats.uniform(0, np.pi) for name in "ab"}
    high, low = examples.michalewicz_high, examples.michalewicz_low
    posterior = calibrate(high, priors, -1.8133, 0.05, low, "cokriging", runs=20, max_runs=100)
    x = posterior.space.design(2**16, 0)
    exact = softmax(stats.norm(-1.8133, 0.05).logpdf(high(x)[:, 0]))
    assert np.sqrt(1 - np.sqrt(exact * softmax(posterior.log_density(x))).sum()) < 0.05


def test_25_coronary_runs_predict_the_other_225(shared_data):
    data = np.genfromtxt(shared_data / "coronary" / "runs.csv", delimiter=",", skip_header=1)
    x, y, low = data[:, :15], data[:, 15:63:2], data[:, 16:63:2]
    residuals = y[25:] - fit_emulator(x[:25], y[:25], low[:25]).predict(x[25:], low[25:])
    assert np.median(relative_errors(residuals, y[25:])) < 0.04
