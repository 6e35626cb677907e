import subprocess
import sys

import numpy as np
import pytest
from sampler_cases import CUT_GAUSSIAN, QUICK, box, gaussian
from scipy import stats

from hemocal import HemocalError, sample
from hemocal.inference import chains
from hemocal.inference.optimise import maximise
from hemocal.settings.sampler import Sampler
from hemocal.space import Space


def test_the_seed_decides_the_draws():
    first, again, other = (sample(CUT_GAUSSIAN, box(2), seed, QUICK).samples for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first[:, :10], other[:, :10])


def test_density_and_prediction_are_in_the_priors_units():
    prior = stats.loguniform(1, 100)

    def log_likelihood(x):
        assert x.min() >= 1 and x.max() <= 100
        return -x[:, 0]

    posterior = sample(log_likelihood, {"a": prior}, settings=QUICK, predict=lambda x: np.hstack([x, 2 * x]))
    x = np.array([0.5, 2, 50, 101])
    assert posterior.log_density(x[:, None]) == pytest.approx(prior.logpdf(x) - x)
    assert posterior.predict([[3.0]]).tolist() == [[3, 6]]


def test_best_fits_the_data_and_is_central_where_they_are_silent():
    posterior = sample(lambda x: -0.5 * ((x[:, 0] * x[:, 1] - 2) / 0.01) ** 2, box(3, 0.25, 4, log=True))
    assert posterior.best == pytest.approx([2**0.5, 2**0.5, 1], rel=0.02)
    assert posterior.informed[2] < 0.1 < posterior.informed[0]


def test_maximise_follows_a_curved_valley_and_reaches_a_bound():
    space = Space(box(2, -2, 2))
    starts = space.design(16, seed=0)

    def rosenbrock(x):
        return -100 * (100 * (x[:, 1] - x[:, 0] ** 2) ** 2 + (1 - x[:, 0]) ** 2)

    assert maximise(rosenbrock, space, starts, pull=0) == pytest.approx([1, 1], abs=0.01)
    assert maximise(gaussian([5, 0], np.eye(2)), space, starts, pull=0) == pytest.approx([2, 0], abs=0.01)


@pytest.mark.parametrize(
    ("log_likelihood", "message"),
    [
        (lambda x: np.where(x[:, 0] > 0.9, np.nan, 0), r"NaN at x0 = 0\.9"),
        (lambda x: np.full(len(x), np.inf), r"\+inf at x0"),
        (lambda x: np.full(len(x), -np.inf), "-inf at .* draws from the prior"),
        (lambda x: x, "one number for each row"),
        (lambda x: 0.0, "one number for each row"),
        (None, "must be a function"),
    ],
)
def test_a_bad_likelihood_is_named(log_likelihood, message):
    with pytest.raises(HemocalError, match=message):
        sample(log_likelihood, box(2))


def test_chains_that_cannot_converge_raise():
    rng = np.random.default_rng(0)
    with pytest.raises(HemocalError, match=r"did not converge in 300,000 evaluations.*R-hat"):
        sample(lambda x: rng.normal(0, 4, len(x)), box(2), settings=Sampler(max_evaluations=300_000))


def test_a_costly_model_settles_for_the_lower_ess():
    found = sample(CUT_GAUSSIAN, box(2), cost=0.1).diagnostics
    assert 400 <= found.least_ess < 4000
    assert found.rhat.max() < 1.01
    assert found.evaluations < 15_000


def test_as_many_draws_as_were_asked_for():
    posterior = sample(CUT_GAUSSIAN, box(2), settings=Sampler(draws=100_000))
    assert 100_000 <= posterior.log_likelihoods.size < 150_000


def test_long_chains_are_thinned():
    posterior = sample(CUT_GAUSSIAN, box(2), settings=Sampler(ess=400, rhat=1.001, chains=16))
    assert posterior.diagnostics.evaluations > 2 * 16 * 512
    assert posterior.samples.shape[1] <= 520
    assert posterior.log_likelihoods[5] == pytest.approx(CUT_GAUSSIAN(posterior.samples[5]))


class Mortal:
    """A likelihood whose process is interrupted after so many evaluations."""

    def __init__(self, life=np.inf):
        self.life, self.evaluations = life, 0

    def __call__(self, x):
        self.evaluations += len(x)
        if self.evaluations > self.life:
            raise KeyboardInterrupt
        return CUT_GAUSSIAN(x)


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "CHECKPOINT_SECONDS", 0)
    return tmp_path / "run.h5"


@pytest.mark.parametrize("share", [0.25, 0.6, 0.9])
def test_an_interrupted_run_resumes_to_the_same_draws(checkpoint, share):
    whole = sample(CUT_GAUSSIAN, box(2), cost=0.01)
    with pytest.raises(KeyboardInterrupt):
        sample(Mortal(share * whole.diagnostics.evaluations), box(2), checkpoint=checkpoint, cost=0.01)
    counter = Mortal()
    resumed = sample(counter, box(2), checkpoint=checkpoint, cost=0.01)
    assert np.array_equal(resumed.samples, whole.samples)
    assert counter.evaluations < (1.2 - share) * whole.diagnostics.evaluations
    assert not checkpoint.exists()


@pytest.mark.parametrize(("log_likelihood", "seed"), [(CUT_GAUSSIAN, 1), (lambda x: -x[:, 0], 0)])
def test_the_checkpoint_of_another_problem_is_not_used(checkpoint, log_likelihood, seed):
    with pytest.raises(KeyboardInterrupt):
        sample(Mortal(20_000), box(2), checkpoint=checkpoint)
    assert checkpoint.exists()
    found = sample(log_likelihood, box(2), seed, checkpoint=checkpoint)
    assert np.array_equal(found.samples, sample(log_likelihood, box(2), seed).samples)


def test_pydream_repeats_and_leaves_the_global_generator_alone():
    pytest.importorskip("pydream")
    settings, generator = Sampler(name="pydream", ess=100, rhat=1.1), np.random.get_bit_generator()
    first, again = (sample(gaussian(0.3, [[0.05**2]]), box(1), settings=settings).samples for _ in range(2))
    assert np.array_equal(first, again)
    assert first.mean() == pytest.approx(0.3, abs=0.02)
    assert np.random.get_bit_generator() is generator


def test_a_missing_pydream_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "hemocal.inference.pydream", raising=False)
    monkeypatch.setitem(sys.modules, "pydream.core", None)
    with pytest.raises(HemocalError, match=r"hemocal\[pydream\]"):
        sample(CUT_GAUSSIAN, box(2), settings=Sampler.model_validate("pydream"))


def test_importing_the_sampler_loads_nothing_slow():
    code = "import sys, hemocal.inference.netcdf, hemocal.inference.comparison; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.stats", "arviz", "mpi4py", "torch", "pydream"} & set(loaded)
