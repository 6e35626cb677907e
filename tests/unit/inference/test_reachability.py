import numpy as np
import pytest
from scipy import stats

from hemocal import fit_emulator
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements
from hemocal.inference.reachability import check_fit
from hemocal.space import Space

SPACE = Space({name: stats.uniform(0, 1) for name in "abcdef"})
CENTRE = np.full(6, 0.5)


def total_twice(x):
    return x.sum(axis=1, keepdims=True).repeat(2, axis=1)


def check(observed, std, emulator=None, space=SPACE):
    return check_fit(Likelihood(Measurements.of(observed, std), total_twice, emulator), space, CENTRE)


def test_a_best_point_that_fits_needs_no_search():
    rows = []
    likelihood = Likelihood(Measurements.of([3.1, np.nan], 0.1), lambda x: rows.extend(x) or total_twice(x))
    fit = check_fit(likelihood, SPACE, CENTRE)
    assert fit.fits and not fit.problems("pq") and len(rows) <= 2


def test_an_unreachable_target_is_named_with_how_near_the_prior_comes():
    fit = check([3, 7], 0.1)
    assert fit.unreachable.tolist() == [False, True] and not fit.fits
    assert fit.nearest[1] == pytest.approx(-10, abs=0.05)
    assert "'q': the nearest value is 6, 10.0 standard deviations too low" in fit.problems("pq")[0]


def test_a_target_in_a_corner_of_the_prior_is_reachable():
    assert check([6.1, 6.1], 0.1).fits


def test_targets_that_exclude_each_other_are_told_from_unreachable_ones():
    fit = check([2.5, 3.5], 0.1)
    assert not fit.unreachable.any() and not fit.fits
    assert fit.together == pytest.approx([5, -5], abs=0.05)
    assert "not all together" in fit.problems("pq")[0]


def test_model_error_counts():
    x = SPACE.design(4, 0)
    assert check([7, 7], 0.1, fit_emulator(x, total_twice(x) + 1, total_twice(x), "low")).fits


def test_an_unbounded_prior_does_not_reach_everything():
    space = Space({name: stats.norm(0.5, 0.1) for name in "abcdef"})
    assert check([7, 7], 0.1, space=space).unreachable.all()
