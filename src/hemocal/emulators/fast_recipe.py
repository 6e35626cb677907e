"""The default recipe: one hidden layer with two kinds of unit, fitted along a path of ridges.

Oblique units see every input and start out gentle; the penalty draws them to zero. Axis units see one input
each, as steps spread over its range, and are drawn back to where they began. The first kind finds smooth
interactions, and the second narrow features, which a few runs cannot place in more than one dimension at once.
"""

from dataclasses import dataclass

import numpy as np
import torch
from optuna.distributions import FloatDistribution, IntDistribution
from torch import Tensor

from hemocal.arrays import Array
from hemocal.emulators.fitting import Stages, Task
from hemocal.emulators.jacobians import chain_jacobian
from hemocal.emulators.networks import Perceptron, run
from hemocal.emulators.training import LeastSquares, levenberg_marquardt
from hemocal.emulators.tuning import Search

SEARCH = Search(
    {
        "oblique_units": IntDistribution(4, 32, log=True),
        "axis_units": IntDistribution(4, 40),
        "sharpness": FloatDistribution(1, 10, log=True),
        "axis_gain": FloatDistribution(0.02, 2, log=True),
    },
    presets=(
        {"oblique_units": 12, "axis_units": 12, "sharpness": 1.5, "axis_gain": 0.1},
        {"oblique_units": 8, "axis_units": 28, "sharpness": 6.0, "axis_gain": 1.0},
        {"oblique_units": 24, "axis_units": 8, "sharpness": 3.0, "axis_gain": 0.05},
    ),
)
RIDGE_PATHS = (np.logspace(-3, -9, 7), (1e-2, 1e-1, 1.0))
"""One for exact data and one for noisy. A single falling path would begin by removing every oblique unit."""
MAX_JACOBIAN_VALUES = 500_000
"""Fits are batched up to this size, beyond which they would leave the cache."""


@dataclass(frozen=True)
class Start:
    """A chain of networks, its (members, p) first weights, and what `LeastSquares` penalises them by."""

    chain: tuple[Perceptron, ...]
    weights: Array
    centre: Array
    spread: Array

    def then(self, other: "Start") -> "Start":
        """This chain feeding the other."""
        pairs = (self.weights, other.weights), (self.centre, other.centre), (self.spread, other.spread)
        return Start(self.chain + other.chain, *(np.concatenate(pair, axis=-1) for pair in pairs))


def draw_start(
    inputs: int,
    members: int,
    rng: np.random.Generator,
    *,
    oblique_units: int,
    axis_units: int,
    sharpness: float,
    axis_gain: float,
    outputs: int = 1,
    slope: Array | float = 0.0,
) -> Start:
    """One network, whose shortcut is drawn to `slope`. `axis_gain` is the expected size of an axis step."""
    steps = max(1, round(axis_units / inputs))
    unit = np.arange(steps * inputs + oblique_units)
    on_axis = unit < steps * inputs
    sees = ~on_axis | (np.arange(inputs)[:, None] == unit % inputs)
    direction = np.where(on_axis, sees, rng.normal(size=(members, inputs, len(unit))))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    jitter = rng.random((members, 1, len(unit)))
    position = 2 * np.where(on_axis, (unit // inputs + jitter) / steps, jitter) - 1
    steepness = np.where(on_axis, sharpness, 1) * rng.lognormal(sigma=0.3, size=jitter.shape)
    first_layer = steepness * np.concatenate([direction, -position], axis=1)
    head = 0.1 * rng.normal(size=(members, len(unit), outputs)) * ~on_axis[:, None]

    network = Perceptron((inputs, len(unit), outputs))
    weights, centre = np.zeros((2, members, network.count))
    spread = np.empty(network.count)
    for vector, hidden_values, head_values, offset_value, slope_values in (
        (weights, first_layer, head, 0, slope),
        (centre, first_layer * on_axis, 0, 0, slope),
        (
            spread,
            np.vstack([sees, sees.any(axis=0)]) * np.where(on_axis, 1, 2),
            np.where(on_axis, axis_gain, 1)[:, None],
            10,
            3,
        ),
    ):
        ((matrix, bias), (head_matrix, offset)), shortcut = network.unpack(vector)
        matrix[:], bias[:] = hidden_values[..., :-1, :], hidden_values[..., -1:, :]
        head_matrix[:], offset[:], shortcut[:] = head_values, offset_value, slope_values
    return Start((network,), weights, centre, spread)


def train(start: Start, task: Task, shared: int) -> Stages:
    """Least squares at each ridge. The outputs have the first `shared` weights in common."""
    (rows, outputs), count = task.y.shape, len(start.spread)
    shape = (len(task.held_out), task.members, outputs)
    together = outputs if shared else 1
    batch = max(1, MAX_JACOBIAN_VALUES // (together * rows * count))
    x, spread = torch.tensor(task.x), torch.tensor(start.spread)

    def batches(values: Array) -> tuple[Tensor, ...]:
        expanded = np.broadcast_to(values, (*shape, values.shape[-1]))
        return torch.tensor(expanded).reshape(-1, together, values.shape[-1]).split(batch)

    def problem(centre: Tensor, y: Tensor, seen: Tensor) -> LeastSquares:
        return LeastSquares(
            lambda weights: seen * (run(start.chain, weights, x, torch.tanh)[..., 0] - y),
            lambda weights: chain_jacobian(start.chain, weights, x).mul_(seen[..., None]),
            centre,
            spread,
            shared,
        )

    seen = 1.0 - task.held_out[:, None, None]
    problems = list(map(problem, batches(start.centre[:, None]), batches(task.y.T), batches(seen)))
    firsts = batches(start.weights[:, None])
    for ridges in RIDGE_PATHS:
        paths = [levenberg_marquardt(*pair, ridges) for pair in zip(problems, firsts, strict=True)]
        for parts in zip(*paths, strict=True):
            yield start.chain, torch.cat(parts).reshape(*shape, count).numpy()
