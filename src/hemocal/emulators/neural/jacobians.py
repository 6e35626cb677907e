"""Exact derivatives of small networks, row by row. Several times quicker than `torch.func`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hemocal.emulators.networks import Perceptron, split


def tanh(x: Tensor) -> Tensor:
    """Twice as quick as torch's own in double precision."""
    return 2 * torch.sigmoid(2 * x) - 1


def linearise(network: Perceptron, weights: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The output (..., n, k), and its derivatives by the input (..., n, k, d) and weights (..., n, k, p)."""
    layers, shortcut = network.unpack(weights)
    *inputs, output = network.activations(weights, x, tanh)
    identity = torch.eye(output.shape[-1], dtype=x.dtype).expand(*output.shape, -1)

    def by_matrix(values: Tensor, sensitivity: Tensor) -> Tensor:
        return (values[..., None, :, None] * sensitivity[..., None, :]).flatten(-2)

    blocks, sensitivity = [by_matrix(x, identity)], identity
    for (matrix, _), values in zip(reversed(layers), reversed(inputs), strict=True):
        blocks += [sensitivity, by_matrix(values, sensitivity)]
        sensitivity = (sensitivity.flatten(-3, -2) @ matrix.mT).unflatten(-2, output.shape[-2:])
        if values is not x:
            sensitivity = sensitivity * (1 - values**2)[..., None, :]
    return output, sensitivity + shortcut.mT[..., None, :, :], torch.cat(blocks[::-1], dim=-1)


def chain_jacobian(chain: Sequence[Perceptron], weights: Tensor, x: Tensor) -> Tensor:
    """(..., n, p): the derivative of `run` by the weights, where each network has one output."""
    blocks: list[Tensor] = []
    for network, part in zip(chain, split(chain, weights), strict=True):
        x, by_input, by_weight = linearise(network, part, x)
        blocks = [*(by_input[..., 0] * block for block in blocks), by_weight[..., 0, :]]
    return torch.cat(blocks, dim=-1) if len(blocks) > 1 else blocks[0]
