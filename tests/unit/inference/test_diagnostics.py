import numpy as np
import pytest
from scipy.signal import lfilter

from hemocal.inference.diagnostics import diagnose


def autoregressive(correlation, shape):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).standard_normal(shape), axis=1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_agrees_with_arviz():
    arviz = pytest.importorskip("arviz")
    draws = autoregressive(0.8, (6, 1001, 4))
    draws[0, :, 1] += 1
    draws[1, :, 2] *= 3
    draws[..., 3] = np.exp(draws[..., 3].round(1))  # skewed, and full of ties
    found, data = diagnose(draws, 0.3, 1), arviz.convert_to_dataset(draws)
    assert found.rhat == pytest.approx(arviz.rhat(data).x.values, abs=1e-4)
    assert found.ess_bulk == pytest.approx(arviz.ess(data, method="bulk").x.values, rel=0.02)
    assert found.ess_tail == pytest.approx(arviz.ess(data, method="tail").x.values, rel=0.02)


def test_ess_of_an_autoregressive_process():
    found = diagnose(autoregressive(0.6, (16, 4000, 1)), 0.3, 1)
    assert found.ess_bulk == pytest.approx(64_000 * 0.4 / 1.6, rel=0.08)


def test_chains_that_never_move_have_not_converged():
    found = diagnose(np.ones((4, 100, 1)), 0, 1)
    assert found.rhat[0] > 2
    assert found.least_ess < 10
