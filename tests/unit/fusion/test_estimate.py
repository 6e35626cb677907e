import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError, estimate_mean
from hemocal.fusion.allocation import allocate
from hemocal.fusion.estimate import OPTIONS

PRIORS = {"a": stats.uniform(0, 1), "b": stats.norm(1, 0.5)}
MEAN = [np.e, 7]
COVARIANCE = np.array([[1, 0.99, 0.9], [0.99, 1, 0.92], [0.9, 0.92, 1]])
COSTS = np.array([1, 0.02, 1e-4])


def model(error):
    return lambda x: np.column_stack([np.exp(x[:, 0]) + x[:, 1] + error * x[:, 0] ** 2, np.full(len(x), 7.0)])


MODELS = [model(0), model(0.2), model(-0.5)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("method", "options"), [*((name, {}) for name in OPTIONS), ("mfmc", {"pilot": 5})])
def test_every_method_keeps_to_its_runs_and_brackets_the_mean(method, options):
    calls = np.zeros(3)

    def counted(i):
        def call(x):
            calls[i] += len(x)
            return MODELS[i](x)

        return call

    estimate = estimate_mean([counted(i) for i in range(3)], PRIORS, [12, 24, 48], method, **options)
    assert calls.tolist() == ([12, 0, 0] if method == "mc" else [12, 24, 48])
    assert estimate.value.shape == estimate.std_error.shape == (2,)
    assert (np.abs(estimate.value - MEAN) <= 3 * estimate.std_error + 1e-9).all()
    assert estimate.std_error[0] < 0.3
    assert estimate.interval[0, 0] < estimate.value[0] < estimate.interval[1, 0]
    again = estimate_mean(MODELS, PRIORS, [12, 24, 48], method, **options)
    np.testing.assert_array_equal(again.value, estimate.value)


@pytest.mark.parametrize("method", OPTIONS)
@pytest.mark.parametrize("runs", [[2, 0, 0], [2, 0, 9]])
def test_a_model_without_runs_is_left_out(method, runs):
    estimate = estimate_mean([MODELS[0], lambda x: 1 / 0, MODELS[2]], PRIORS, runs, method)
    assert 0 < estimate.std_error[0] < np.inf


@pytest.mark.parametrize("method", ["network", "cokriging"])
def test_the_bayesian_methods_take_runs_in_any_proportion(method):
    assert estimate_mean(MODELS, PRIORS, [20, 1, 8], method).value == pytest.approx(MEAN, abs=0.02)


def test_a_perfect_control_with_a_known_mean_leaves_no_error():
    models = [MODELS[0], lambda x: 3 * MODELS[0](x) + 1]
    estimate = estimate_mean(models, PRIORS, [6, 6], "control_variates", low_means=[3 * np.e + 1, 22])
    assert estimate.value == pytest.approx(MEAN)
    assert estimate.std_error == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "netwrok"}, "Did you mean 'network'"),
        ({"runs": [5, 10]}, "each of the 3 models"),
        ({"runs": [5, 10, -1]}, "whole number"),
        ({"runs": [0, 10, 20]}, "at least 1"),
        ({"method": "mc", "runs": [1, 0, 0]}, "at least 2"),
        ({"method": "mlmc", "runs": [5, 5, 20]}, "Each level"),
        ({"method": "mfmc", "runs": [5, 20, 10]}, "must not fall"),
        ({"method": "mfmc", "pilot": 4}, "must leave 2"),
        ({"method": "control_variates", "runs": [5, 4, 10]}, "wherever the first"),
        ({"method": "control_variates", "low_means": [1, 2, 3]}, "low_means must have shape"),
        ({"low_means": [1, 2]}, "belongs to: control_variates"),
        ({"models": [*MODELS[:2], lambda x: x[:, 0]]}, "equally many outputs"),
        ({"models": [*MODELS[:2], lambda x: x * np.nan]}, r"models\[2\] holds NaN"),
        ({"models": MODELS[0]}, "list of functions"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(HemocalError, match=message):
        estimate_mean(**{"models": MODELS, "priors": PRIORS, "runs": [5, 10, 20]} | change)


def test_mfmc_allocation_is_that_of_peherstorfer():
    gains = -np.diff(COVARIANCE[0] ** 2, append=0)
    ratios = np.sqrt(COSTS[0] * gains / (COSTS * gains[0]))
    runs = allocate("mfmc", COVARIANCE, COSTS, 1e4)
    assert runs == pytest.approx(1e4 / (COSTS @ ratios) * ratios, rel=1e-3)
    assert COSTS @ runs <= 1e4


def test_mlmc_allocation_is_that_of_giles():
    variances, costs = np.array([0.02, 0.16, 1]), COSTS + np.r_[COSTS[1:], 0]
    levels = 1e4 * np.sqrt(variances / costs) / np.sqrt(variances * costs).sum()
    assert allocate("mlmc", COVARIANCE, COSTS, 1e4) == pytest.approx(levels + np.r_[0, levels[:-1]], rel=1e-3)


@pytest.mark.parametrize("method", ["mc", "mlmc", "mfmc", "control_variates"])
def test_allocation_drops_a_model_that_is_not_worth_its_cost(method):
    assert allocate(method, [[1, 0.2], [0.2, 1]], [1, 0.5], 100) == [100, 0]
    with pytest.raises(HemocalError, match="does not buy 2 runs"):
        allocate(method, COVARIANCE, COSTS, 1.5)
