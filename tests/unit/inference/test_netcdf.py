import h5py
import numpy as np
import pytest
from sampler_cases import QUICK, box

from hemocal import HemocalError, sample
from hemocal.inference.netcdf import load_posterior, save_posterior
from hemocal.space import Prior, Space

NAMES = ["R[cap aorta]", "a/b", "a_b", "chain", "Δp", "."]


def log_likelihood(x):
    return -x.sum(axis=1)


@pytest.fixture(scope="module")
def posterior():
    posterior = sample(log_likelihood, dict.fromkeys(NAMES, Prior(0, 2)), settings=QUICK)
    posterior.details.update(fits=np.True_, problems=["none"])
    return posterior


@pytest.fixture
def path(posterior, tmp_path):
    save_posterior(tmp_path / "auto.nc", posterior, solver="standin")
    return tmp_path / "auto.nc"


def test_round_trip(posterior, path):
    loaded = load_posterior(path, posterior.space, log_likelihood, np.square)
    assert np.array_equal(loaded.samples, posterior.samples)
    assert np.array_equal(loaded.best, posterior.best)
    assert np.array_equal(loaded.diagnostics.ess_tail, posterior.diagnostics.ess_tail)
    assert loaded.details == {"fits": True, "problems": ["none"]}
    assert loaded.predict(loaded.best)[0] == pytest.approx(posterior.best**2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_it(posterior, path):
    arviz = pytest.importorskip("arviz")
    data = arviz.from_netcdf(path)
    assert list(data.posterior.data_vars) == ["R[cap aorta]", "a_b_", "a_b", "chain_", "Δp", "_"]
    assert data.posterior["Δp"].dims == ("chain", "draw")
    assert np.array_equal(data.posterior["Δp"], posterior.samples[..., 4])
    assert data.sample_stats.lp.values[0] == pytest.approx(posterior.log_density(posterior.samples[0]))
    assert data.attrs["solver"] == "standin"


def test_other_parameters_a_newer_format_and_damage_are_refused(posterior, path):
    with pytest.raises(HemocalError, match="parameters are now x0"):
        load_posterior(path, Space(box(6)), log_likelihood)
    with h5py.File(path, "r+") as file:
        del file["posterior"]
    with pytest.raises(HemocalError, match="damaged"):
        load_posterior(path, posterior.space, log_likelihood)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(HemocalError, match="newer hemocal"):
        load_posterior(path, posterior.space, log_likelihood)
