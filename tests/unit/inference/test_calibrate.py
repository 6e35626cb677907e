import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError, calibrate
from hemocal.settings.sampler import Sampler
from hemocal.settings.training import Training

PRIORS = {"a": stats.norm(0, 1), "b": stats.norm(0, 1)}
MATRIX = np.array([[1.0, 0.5], [-0.3, 2.0]])
OBSERVED, STD = np.array([0.4, -0.8]), 0.5
QUICK = {"sampler": Sampler(ess=1500), "training": Training(trials=1)}


class Counted:
    def __init__(self, model):
        self.model, self.rows = model, 0

    def __call__(self, x):
        self.rows += len(x)
        return self.model(x)


def linear(x):
    return x @ MATRIX.T


def biased(x):
    return 0.8 * linear(x) + 1


def assert_conjugate(posterior):
    covariance = np.linalg.inv(np.eye(2) + MATRIX.T @ MATRIX / STD**2)
    samples, std = posterior.samples.reshape(-1, 2), np.sqrt(np.diag(covariance))
    assert (samples.mean(axis=0) - covariance @ MATRIX.T @ OBSERVED / STD**2) / std == pytest.approx(
        0, abs=0.12
    )
    assert samples.std(axis=0) == pytest.approx(std, rel=0.08)


@pytest.mark.parametrize("method", ["A", "B", "C", "D", "E", "F", "network", "cokriging", "auto"])
def test_every_method_finds_the_conjugate_posterior_within_its_budget(method):
    high = Counted(linear)
    posterior = calibrate(high, PRIORS, OBSERVED, STD, biased, method, runs=16, **QUICK)
    assert_conjugate(posterior)
    assert posterior.predict([[0.1, 0.2]]) == pytest.approx(linear(np.array([[0.1, 0.2]])), abs=0.02)
    assert posterior.details["fits"] and (method == "A" or high.rows == posterior.details["runs"] == 16)


def test_the_flow_can_lie_over_another_emulator():
    training = Training(trials=1, flow_over="cokriging")
    posterior = calibrate(linear, PRIORS, OBSERVED, STD, method="F", runs=16, training=training)
    assert posterior.details["emulator"].method == "cokriging" and posterior.log_likelihood.flow
    assert_conjugate(posterior)


def test_the_low_fidelity_model_can_be_calibrated_alone():
    high = Counted(biased)
    assert_conjugate(calibrate(None, PRIORS, OBSERVED, STD, linear, **QUICK))
    assert_conjugate(calibrate(high, PRIORS, OBSERVED, STD, linear, "low", **QUICK))
    assert high.rows == 0


def test_rounds_stop_at_the_tolerance_or_else_at_the_budget():
    easy, hard = Counted(linear), Counted(lambda x: linear(x) + np.sin(9 * x))
    assert_conjugate(calibrate(easy, PRIORS, OBSERVED, STD, biased, runs=2, max_runs=40, **QUICK))
    calibrate(hard, PRIORS, OBSERVED, STD, biased, runs=2, max_runs=5, **QUICK)
    assert 2 < easy.rows < 15 and hard.rows == 5


def test_the_same_seed_gives_the_same_draws():
    first, again, other = (
        calibrate(linear, PRIORS, OBSERVED, STD, runs=2, max_runs=3, seed=seed, **QUICK).samples
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_an_unreachable_target_is_logged_and_marked(caplog):
    posterior = calibrate(np.tanh, PRIORS, [0.2, 3], 0.1, method="A", **QUICK)
    assert not posterior.details["fits"] and "'observed[1]'" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": 0}, "runs must be"),
        ({"runs": 2.5}, "runs must be"),
        ({"max_runs": 3}, "max_runs must be .* at least 10"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"method": "C"}, "needs a low-fidelity model"),
        ({"method": "Auto"}, "Did you mean 'auto'"),
        ({"high": None}, "needs `high`"),
        ({"high": "model.json"}, "must be a function"),
        ({"observed": [1, 2, 3]}, "returns 2 output.*observed has 3"),
        ({"std": np.ones((2, 2))}, "singular"),
        ({"low": lambda x: x * np.nan}, "`low` holds NaN"),
        ({"high": lambda x: x * np.nan}, "`high` holds NaN"),
    ],
)
def test_bad_input_is_named_before_the_budget_is_spent(arguments, message):
    high = Counted(linear)
    with pytest.raises(HemocalError, match=message):
        calibrate(
            **{"high": high, "priors": PRIORS, "observed": OBSERVED, "std": STD, "runs": 10} | arguments
        )
    assert high.rows <= 1
