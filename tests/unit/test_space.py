import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError
from hemocal.space import Prior, Space

PRIORS = {
    "uniform": stats.uniform(-1, 3),
    "log": stats.loguniform(0.5, 8),
    "normal": stats.norm(2, scale=3),
    "lognormal": stats.lognorm(0.3, scale=2),
    "other": stats.beta(2, 5),
}


def test_maps_agree_with_scipy():
    space = Space(PRIORS)
    unit = np.random.default_rng(0).random((50, 5))
    x = np.column_stack([prior.ppf(u) for prior, u in zip(PRIORS.values(), unit.T, strict=True)])
    density = sum(prior.logpdf(column) for prior, column in zip(PRIORS.values(), x.T, strict=True))
    np.testing.assert_allclose(space.values(unit), x)
    np.testing.assert_allclose(space.unit(x), unit)
    np.testing.assert_allclose(space.log_prior(x), density)
    np.testing.assert_allclose(space.from_coordinates(space.coordinates(x)), x)


def test_a_cut_normal_is_scipys_truncated_normal():
    space, exact = Space({"a": Prior(1, 4, normal=(2, 1))}), stats.truncnorm(-1, 2, 2, 1)
    x = np.array([[0.5], [1.5], [3.9]])
    np.testing.assert_allclose(space.log_prior(x), exact.logpdf(x[:, 0]))
    np.testing.assert_allclose(space.values(np.array([[0.3]])), exact.ppf([[0.3]]))


def test_a_longer_design_keeps_its_first_rows_and_fills_every_stratum():
    space = Space(PRIORS)
    design = space.design(16, seed=3)
    np.testing.assert_array_equal(design[:5], space.design(5, seed=3))
    assert (np.sort((space.unit(design) * 16).astype(int), axis=0) == np.arange(16)[:, None]).all()


@pytest.mark.parametrize("prior", [(0, 1), stats.uniform(1, -1), stats.poisson(3), stats.norm])
def test_a_bad_prior_is_named(prior):
    with pytest.raises(HemocalError, match="'a'"):
        Space({"a": prior})
