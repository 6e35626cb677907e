import numpy as np
import pytest
import torch
from torch.autograd.functional import jacobian

from hemocal.emulators.networks import Perceptron, run
from hemocal.emulators.neural.jacobians import chain_jacobian
from hemocal.emulators.neural.neuram import round_trip, round_trip_jacobian
from hemocal.emulators.neural.optimisers import LeastSquares, levenberg_marquardt, ridge_solver

ENCODER, SURROGATE, DECODER = Perceptron((3, 5, 4, 1)), Perceptron((1, 3, 1)), Perceptron((1, 4, 3))


def normal(*shape):
    return torch.tensor(np.random.default_rng(shape).normal(size=shape))


def test_chain_jacobian_matches_autograd():
    chain, x = (ENCODER, SURROGATE), normal(7, 3)
    weights = normal(ENCODER.count + SURROGATE.count)
    expected = jacobian(lambda w: run(chain, w, x, torch.tanh)[:, 0], weights)
    torch.testing.assert_close(chain_jacobian(chain, weights, x), expected)


def test_decoder_jacobian_matches_autograd():
    networks, latent = (ENCODER, SURROGATE, DECODER), normal(6, 1)
    weights = normal(sum(network.count for network in networks))
    expected = jacobian(lambda w: round_trip(networks, w, latent, latent), weights)[..., -DECODER.count :]
    torch.testing.assert_close(round_trip_jacobian(networks, weights, latent), expected)


@pytest.mark.parametrize("rows, shared", [(4, 0), (20, 0), (4, 5), (20, 5)])
def test_every_form_of_the_solver_gives_the_ridge_solution(rows, shared):
    outputs, columns = 3, 8
    blocks, residuals = normal(1, outputs, rows, columns), normal(1, outputs, rows)
    own = torch.block_diag(*blocks[0, :, :, shared:])
    whole = torch.cat([blocks[0, :, :, :shared].reshape(outputs * rows, shared), own], dim=1)
    expected = torch.linalg.solve(whole.T @ whole + torch.eye(whole.shape[1]), whole.T @ residuals.flatten())

    step = ridge_solver(blocks, shared)(residuals)[0]
    torch.testing.assert_close(step[:, :shared], expected[:shared].expand(outputs, -1))
    torch.testing.assert_close(step[:, shared:].flatten(), expected[shared:])


def test_follows_rosenbrocks_valley_and_leaves_a_fixed_weight_alone():
    def residuals(w):
        return torch.stack([10 * (w[..., 1] - w[..., 0] ** 2), w[..., 2] - w[..., 0]], dim=-1)

    start = torch.tensor([[[-1.2, 1.0, 1.0]]], dtype=torch.float64)
    spread = torch.tensor([1.0, 1.0, 0.0], dtype=torch.float64)
    problem = LeastSquares(
        residuals, lambda w: jacobian(residuals, w[0, 0])[None, None], start, spread, spread[None], 0
    )
    *_, weights = levenberg_marquardt(problem, start, [1e-3, 1e-6, 1e-9])
    assert weights.flatten().tolist() == pytest.approx([1, 1, 1], abs=1e-6)
