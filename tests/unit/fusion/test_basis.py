import math

import numpy as np
import pytest
from scipy import special, stats

from hemocal.fusion.basis import Basis, Variables, leading_terms, total_order
from hemocal.space import Space


def polynomials(prior, order):
    variables = Variables(Space({"x": prior}))
    basis = Basis.orthonormal(variables.quantiles, total_order(1, order))
    return lambda x: basis(variables(x[:, None]))


def test_a_log_uniform_input_gets_legendre_polynomials_in_its_logarithm():
    z, k = np.linspace(-1, 1, 9), np.arange(21)
    expected = np.sqrt(2 * k + 1) * special.eval_legendre(k, z[:, None])
    assert polynomials(stats.loguniform(0.1, 10), 20)(10**z) == pytest.approx(expected, abs=1e-9)


def test_a_normal_input_gets_hermite_polynomials():
    z, k = np.linspace(-3, 3, 7), np.arange(6)
    expected = special.eval_hermitenorm(k, z[:, None]) / np.sqrt(special.factorial(k))
    assert polynomials(stats.norm(5, 2), 5)(5 + 2 * z) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "prior", [stats.beta(2, 5), stats.gamma(4), stats.lognorm(1.0), stats.truncnorm(-1, 2), stats.cauchy()]
)
def test_polynomials_are_orthonormal_under_any_prior(prior):
    scores, weights = special.roots_hermitenorm(60)
    near = np.abs(scores) < 8
    terms = polynomials(prior, 3)(prior.ppf(special.ndtr(scores[near])))
    assert terms.T * weights[near] @ terms / weights.sum() == pytest.approx(np.eye(4), abs=1e-4)


def test_total_order_holds_every_term_once():
    exponents = total_order(4, 3)
    assert len(np.unique(exponents, axis=0)) == len(exponents) == math.comb(7, 3)
    assert exponents.sum(axis=1).max() == 3
    assert (exponents[:5] == np.eye(5, 4, -1)).all()


def test_a_limited_basis_keeps_all_linear_terms_and_reaches_higher_in_the_relevant_input():
    exponents = leading_terms(np.r_[1, np.full(49, 1e-4)], size=60, order=5)
    assert len(exponents) <= 60
    assert exponents.max(axis=0).tolist() == [5] + [1] * 49


def test_a_missing_input_is_averaged_over():
    basis = Basis.orthonormal(
        Variables(Space(dict.fromkeys("ab", stats.uniform()))).quantiles, total_order(2, 4)
    )
    nodes, weights = special.roots_legendre(5)
    averaged = weights / 2 @ basis(np.column_stack([np.full(5, 0.3), nodes]))
    assert basis(np.array([[0.3, np.nan]]))[0] == pytest.approx(averaged, abs=1e-12)
