"""The default recipe: one hidden layer with two kinds of unit, fitted along a path of ridges.

Oblique units see every input and start out gentle; the penalty removes those, and the inputs, that are not
needed. Axis units see one input each, as steps spread over its range, and are drawn back to where they began.
The first kind finds smooth interactions. The second finds narrow features, which few runs can place only
along one input at a time.
"""

from dataclasses import dataclass

import numpy as np
import torch
from optuna.distributions import FloatDistribution, IntDistribution
from torch import Tensor

from hemocal.arrays import Array
from hemocal.emulators.networks import Perceptron, run
from hemocal.emulators.neural.fitting import Stages, Task
from hemocal.emulators.neural.jacobians import chain_jacobian, tanh
from hemocal.emulators.neural.optimisers import LeastSquares, levenberg_marquardt
from hemocal.emulators.neural.tuning import Choice, Search

SEARCH = Search(
    {
        "oblique_units": IntDistribution(4, 40, log=True),
        "oblique_gain": FloatDistribution(0.03, 3, log=True),
        "axis_units": IntDistribution(4, 40),
        "axis_gain": FloatDistribution(0.03, 3, log=True),
        "sharpness": FloatDistribution(1, 10, log=True),
    },
    presets=(
        {"oblique_units": 18, "oblique_gain": 2, "axis_units": 12, "axis_gain": 0.1, "sharpness": 1.5},
        {"oblique_units": 6, "oblique_gain": 0.3, "axis_units": 34, "axis_gain": 1, "sharpness": 7},
        {"oblique_units": 30, "oblique_gain": 1, "axis_units": 8, "axis_gain": 0.1, "sharpness": 3},
    ),
)
RIDGE_PATHS = ((1e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-9), (1e-2, 1e-2, 1e-3, 1e-1, 1.0))
"""For smooth data, and for rough or noisy. One falling path would begin by removing the oblique units."""
MAX_JACOBIAN_VALUES = 500_000
"""Fits are batched up to this size, beyond which they would leave the cache."""


@dataclass(frozen=True)
class Start:
    """A chain of networks, its (members, p) first weights, and what `LeastSquares` penalises them by."""

    chain: tuple[Perceptron, ...]
    weights: Array
    centre: Array
    spread: Array
    groups: Array

    def then(self, other: "Start") -> "Start":
        """This chain feeding the other, whose single input needs no group."""
        pairs = (self.weights, other.weights), (self.centre, other.centre), (self.spread, other.spread)
        weights, centre, spread = (np.concatenate(pair, axis=-1) for pair in pairs)
        groups = np.pad(self.groups, ((0, 0), (0, len(other.spread))))
        return Start(self.chain + other.chain, weights, centre, spread, groups)


def draw_start(
    inputs: int,
    outputs: int,
    members: int,
    units: Choice,
    rng: np.random.Generator,
    slope: float | None = None,
) -> Start:
    """One network. A gain is the size that a unit's step may well have. `slope` fixes the linear part."""
    steps = max(1, round(units["axis_units"] / inputs))
    unit = np.arange(steps * inputs + units["oblique_units"])
    on_axis = unit < steps * inputs
    sees = ~on_axis | (np.arange(inputs)[:, None] == unit % inputs)
    direction = np.where(on_axis, sees, rng.normal(size=(members, inputs, len(unit))))
    jitter = rng.random((members, 1, len(unit)))
    position = 2 * np.where(on_axis, (unit // inputs + jitter) / steps, jitter) - 1
    steepness = np.where(on_axis, units["sharpness"], 1) * rng.lognormal(sigma=0.3, size=jitter.shape)
    gain = np.where(on_axis[:, None], float(units["axis_gain"]), float(units["oblique_gain"]))

    network = Perceptron((inputs, len(unit), outputs))
    weights = np.zeros((members, network.count))
    ((matrix, bias), (head, _)), shortcut = network.unpack(weights)
    matrix[:] = steepness * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    bias[:] = -steepness * position
    head[:] = 0.1 * gain * ~on_axis[:, None] * rng.normal(size=head.shape)
    shortcut[:] = slope or 0

    centre = weights.copy()
    ((matrix, bias), (head, _)), _ = network.unpack(centre)
    matrix[..., ~on_axis] = bias[..., ~on_axis] = head[:] = 0

    spread = np.ones(network.count)
    ((matrix, _), (head, offset)), shortcut = network.unpack(spread)
    matrix[:], head[:] = sees, gain
    offset[:], shortcut[:] = (10, 3) if slope is None else (0, 0)  # wide, so that few runs give a plane

    groups = np.zeros((inputs, network.count))
    ((matrix, _), _), _ = network.unpack(groups)
    matrix[:] = np.eye(inputs)[..., None] * ~on_axis
    return Start((network,), weights, centre, spread, groups)


def train(start: Start, task: Task, shared: int) -> Stages:
    """Least squares at each ridge. The outputs have the first `shared` weights in common."""
    (rows, outputs), count = task.y.shape, len(start.spread)
    shape = (len(task.held_out), task.members, outputs)
    together = outputs if shared else 1
    batch = max(1, MAX_JACOBIAN_VALUES // (together * rows * count))
    x, spread, groups = map(torch.tensor, (task.x, start.spread, start.groups))

    def batches(values: Array) -> tuple[Tensor, ...]:
        expanded = np.broadcast_to(values, (*shape, values.shape[-1]))
        return torch.tensor(expanded).reshape(-1, together, values.shape[-1]).split(batch)

    def problem(centre: Tensor, y: Tensor, factor: Tensor) -> LeastSquares:
        # Held-out rows are dropped, but for those that pad the batch to one length.
        kept = factor.argsort(descending=True, stable=True)[..., : int(factor.count_nonzero(dim=-1).max())]
        x_kept, y, factor = x[kept[:, :1]], y.gather(-1, kept), factor.gather(-1, kept)
        return LeastSquares(
            lambda weights: factor * (run(start.chain, weights, x_kept, tanh)[..., 0] - y),
            lambda weights: chain_jacobian(start.chain, weights, x_kept).mul_(factor[..., None]),
            centre,
            spread,
            groups,
            shared,
        )

    factors = ~task.held_out[:, None, None] * task.importance[:, None]
    problems = list(map(problem, batches(start.centre[:, None]), batches(task.y.T), batches(factors)))
    firsts = batches(start.weights[:, None])
    for ridges in RIDGE_PATHS:
        paths = [levenberg_marquardt(*pair, ridges) for pair in zip(problems, firsts, strict=True)]
        for parts in zip(*paths, strict=True):
            yield start.chain, torch.cat(parts).reshape(*shape, count).numpy()
