"""The published recipe: plain tanh networks from a random start, trained by Adam (Table 6 of the paper)."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from torch import Tensor

from hemocal.arrays import Array
from hemocal.emulators.networks import Perceptron
from hemocal.emulators.neural.fitting import Task
from hemocal.emulators.neural.optimisers import adam
from hemocal.emulators.neural.tuning import Choice

LAYERS, WIDTH = IntDistribution(1, 10), IntDistribution(1, 20)
RANGES: dict[str, BaseDistribution] = {
    "layers": LAYERS,
    "width": WIDTH,
    "rate": FloatDistribution(1e-5, 1e-3, log=True),
    "decay": FloatDistribution(0.999, 0.9999),
}


def train(
    networks: Sequence[Perceptron],
    shared: Sequence[bool],
    squared_error: Callable[[Tensor, Tensor, Tensor], Tensor],
    choice: Choice,
    task: Task,
    epochs: int,
) -> Array:
    """(folds, 1, m, p) weights. The outputs have the hidden layers of each `shared` network in common.

    `squared_error` maps weights, x (n, d) and y (m, n) to the loss of each row, (folds, 1, m, n).
    """
    bounds = np.concatenate([initial_bounds(network) for network in networks])
    common = [
        share * np.less(range(n.count), n.hidden_count) for n, share in zip(networks, shared, strict=True)
    ]
    tied, trained = torch.tensor(np.concatenate(common)), torch.tensor(bounds > 0)
    shape = (len(task.held_out), 1, task.y.shape[1], len(bounds))
    values = torch.tensor(
        np.random.default_rng(task.seed).uniform(-bounds, bounds, shape), requires_grad=True
    )
    x, y, seen = torch.tensor(task.x), torch.tensor(task.y.T), ~task.held_out[:, None, None]
    row_weights = torch.tensor(seen / seen.sum(axis=-1, keepdims=True) / len(y))

    def weights() -> Tensor:
        return torch.where(tied, values[..., :1, :], values) * trained

    def loss() -> Tensor:
        return (row_weights * squared_error(weights(), x, y)).sum()

    adam([values], loss, epochs, choice["rate"], choice["decay"])
    return weights().detach().numpy()


def initial_bounds(network: Perceptron) -> Array:
    """Those of torch's linear layers, and zero for the shortcut, which the paper's networks lack."""
    layers = [np.full((fan_in + 1) * fan_out, fan_in**-0.5) for fan_in, fan_out in pairwise(network.sizes)]
    return np.concatenate([*layers, np.zeros(network.sizes[0] * network.sizes[-1])])
