"""Unit Gaussians a distance s apart have H^2 = 1 - exp(-s^2 / 8) and KL = s^2 / 2."""

import numpy as np
import pytest
from sampler_cases import CUT_GAUSSIAN, box, gaussian

from hemocal import HemocalError, sample
from hemocal.inference.comparison import compare, hellinger, neighbour_kl
from hemocal.inference.grid import grid_posterior
from hemocal.space import Space


def shifted(dimension, distance):
    return gaussian(distance * np.eye(dimension)[0], np.eye(dimension))


def exact_hellinger(distance):
    return np.sqrt(1 - np.exp(-(distance**2) / 8))


def test_grid_moments():
    assert grid_posterior(CUT_GAUSSIAN, Space(box(2)), 300).mean[0] == pytest.approx(0.1193, abs=1e-4)
    gamma = grid_posterior(lambda x: 4 * np.log(x) - x, Space(box(1, 1e-3, 1e3, log=True)))
    assert (gamma.mean[0], gamma.covariance[0, 0]) == pytest.approx((4, 4))
    with pytest.raises(HemocalError, match="cells"):
        grid_posterior(CUT_GAUSSIAN, Space(box(8)))


def test_hellinger_between_grids():
    first, second = (grid_posterior(shifted(2, s), Space(box(2, -9, 9))).mass for s in (0, 1))
    assert hellinger(first, second) == pytest.approx(exact_hellinger(1))


@pytest.mark.parametrize(("dimension", "distance"), [(1, 0), (2, 0.01), (2, 3), (12, 1)])
def test_compare(dimension, distance):
    first = sample(shifted(dimension, 0), box(dimension, -9, 9), seed=1)
    second = sample(lambda x: 700 + shifted(dimension, distance)(x), box(dimension, -9, 9), seed=2)
    found = compare(first, second)
    assert found.hellinger == pytest.approx(exact_hellinger(distance), rel=0.04, abs=1e-6)
    assert found.kl == pytest.approx(distance**2 / 2, rel=0.08, abs=1e-9)
    assert found.shift[0] == pytest.approx(distance, abs=0.12)
    assert found.spread == pytest.approx(1, abs=0.07)


def test_disjoint_posteriors_are_as_far_apart_as_can_be():
    first, second = (
        sample(lambda x, s=side: np.where(s * x > 0, 0, -np.inf), box(1, -1, 1)) for side in (1, -1)
    )
    assert compare(first, second).hellinger == pytest.approx(1)
    assert 100 < compare(first, second).kl < np.inf


def test_neighbour_kl_is_not_misled_by_repeated_states():
    rng = np.random.default_rng(0)
    first, second = (rng.standard_normal((8, 1500, 2)).repeat(5, axis=1) + np.array([s, 0]) for s in (0, 1))
    assert neighbour_kl(first, second) == pytest.approx(0.5, abs=0.08)
