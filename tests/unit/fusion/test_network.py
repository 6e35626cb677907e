import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import logsumexp

from hemocal.fusion import conditional
from hemocal.fusion.conditional import Conditional, Link
from hemocal.fusion.network import JointPosterior, LatentNetwork, Moments


def test_posterior_equals_the_dense_gaussian_formula():
    rng = np.random.default_rng(0)
    models, size, points = 4, 5, 12
    edges, residual_edges = np.triu(rng.normal(size=(2, models, models)), 1)
    network = LatentNetwork(
        edges, residual_edges, rng.uniform(0.1, 2, (models, size)), rng.uniform(0.1, 1, models)
    )
    terms, y = rng.normal(size=(points, size)), rng.normal(size=(points, models))
    y[:, :-1][rng.random((points, models - 1)) < 0.5] = np.nan
    posterior = JointPosterior(network, Moments(terms, y))

    spread = np.kron(np.linalg.inv(np.eye(models) - edges), np.eye(size))
    prior = spread @ np.diag(network.variances.ravel()) @ spread.T
    passed = np.linalg.inv(np.eye(models) - residual_edges)
    ran = ~np.isnan(y.T.ravel())
    noise = np.kron(passed @ np.diag(network.residuals) @ passed.T, np.eye(points))[np.ix_(ran, ran)]
    design = block_diag(*[terms] * models)[ran]
    gain = prior @ design.T @ np.linalg.inv(design @ prior @ design.T + noise)

    assert posterior.mean.ravel() == pytest.approx(gain @ y.T.ravel()[ran])
    root = posterior.deviations(np.eye(models * size)).reshape(models * size, -1)
    assert root.T @ root == pytest.approx(prior - gain @ design @ prior, abs=1e-10)


def test_with_a_constant_basis_maximum_likelihood_is_control_variates():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + [5, 2, -1]
    y[20:, 0] = np.nan
    covariance = np.cov(y[:20].T)
    weights = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    expected = y[:20, 0].mean() - weights @ (y[:20, 1:].mean(axis=0) - y[:, 1:].mean(axis=0))

    edges = np.vstack([np.r_[0, weights], np.zeros((2, 3))])
    flat = LatentNetwork(edges, edges, np.full((3, 1), np.inf), np.ones(3))
    assert JointPosterior(flat, Moments(np.ones((200, 1)), y)).mean[0, 0] == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize("runs", [4, 30])
def test_odds_of_an_edge_equal_brute_force_integration(runs):
    rng = np.random.default_rng(2)
    terms, parent = rng.normal(size=(runs, 3)), rng.normal(size=(runs, 1))
    y = 0.4 * parent[:, 0] + terms @ [0.5, 0.2, 0] + 0.4 * rng.normal(size=runs)
    prior = np.array([0.6, 0.3, 0.1])
    posterior = Conditional(terms, prior[None], parent, y, [Link(), Link((0,))])

    contrasts = np.linalg.qr(np.ones((runs, 1)), mode="complete").Q[:, 1:].T
    variance = np.exp(np.linspace(-14, 8, 150))[:, None, None, None]
    share = conditional._RESIDUAL_SHARES[:, None, None]
    own = variance * ((1 - share) * ((terms * prior) @ terms.T) + share * np.eye(runs))

    def log_evidence(edge_variance, shape):
        power, axes = np.linalg.eigh(contrasts @ (own + edge_variance * parent @ parent.T) @ contrasts.T)
        power = power.clip(1e-30)
        log_likelihood = -0.5 * (np.log(power) + (contrasts @ y @ axes) ** 2 / power).sum(axis=-1)
        density = variance[..., 0, 0] * stats.betaprime(shape, 1.5).pdf(variance[..., 0, 0])
        return logsumexp(log_likelihood, b=density * conditional._SHARE_PRIOR)

    assert np.diff(posterior.log_evidence)[0] == pytest.approx(
        log_evidence(1, 1 / 3) - log_evidence(0, 2), abs=0.03
    )
