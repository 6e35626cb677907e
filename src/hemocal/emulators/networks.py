"""Fitted networks. They predict in NumPy, so that sampling never imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hemocal.arrays import Array

BLOCK_VALUES = 200_000
"""Activations computed at a time, so that a large batch stays in the cache."""


@dataclass(frozen=True)
class Perceptron:
    """The shape of a tanh network with a linear shortcut from its input to its output.

    Its weights are one vector: each layer's matrix and bias in turn, then the shortcut. They may be NumPy or
    torch arrays, and their leading axes hold a batch of networks.
    """

    sizes: tuple[int, ...]
    """Inputs, the width of each hidden layer, outputs."""

    @property
    def count(self) -> int:
        return self.hidden_count + (self.sizes[-2] + 1 + self.sizes[0]) * self.sizes[-1]

    @property
    def hidden_count(self) -> int:
        """The weights before the output layer: those that several outputs can share."""
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.sizes[:-1]))

    def unpack(self, weights: Any) -> tuple[list[tuple[Any, Any]], Any]:
        """Views of each layer's (matrix, bias), and of the shortcut."""
        layers, start, batch = [], 0, weights.shape[:-1]
        for fan_in, fan_out in pairwise(self.sizes):
            end = start + (fan_in + 1) * fan_out
            block = weights[..., start:end].reshape(*batch, fan_in + 1, fan_out)
            layers.append((block[..., :-1, :], block[..., -1:, :]))
            start = end
        return layers, weights[..., start:].reshape(*batch, self.sizes[0], self.sizes[-1])

    def activations(self, weights: Any, x: Any, tanh: Callable[[Any], Any] = np.tanh) -> list[Any]:
        """The input (..., n, inputs), the values of each hidden layer, and the output."""
        (*hidden, (head, offset)), shortcut = self.unpack(weights)
        values = [x]
        for matrix, bias in hidden:
            values.append(tanh(values[-1] @ matrix + bias))
        return [*values, values[-1] @ head + offset + x @ shortcut]


def split(chain: Sequence[Perceptron], weights: Any) -> list[Any]:
    """Each network's part of weights that lie end to end."""
    ends = np.cumsum([0, *(network.count for network in chain)])
    return [weights[..., start:end] for start, end in pairwise(ends)]


def run(chain: Sequence[Perceptron], weights: Any, x: Any, tanh: Callable[[Any], Any] = np.tanh) -> Any:
    """Feeds x through the networks in turn."""
    for network, part in zip(chain, split(chain, weights), strict=True):
        x = network.activations(part, x, tanh)[-1]
    return x


def consensus(members: Array) -> Array:
    """The mean over the first axis without its extremes, so that one poor fit does no harm."""
    if len(members) < 3:
        return members.mean(axis=0)
    return (members.sum(axis=0) - members.min(axis=0) - members.max(axis=0)) / (len(members) - 2)


@dataclass(frozen=True)
class Ensemble:
    """Several fits of a chain of networks to each standardised output."""

    chain: tuple[Perceptron, ...]
    weights: Array
    """(members, m, weights)."""
    mean: Array
    std: Array

    def predict(self, x: Array) -> Array:
        """(n, m) at (n, d) inputs."""
        per_row = self.weights[..., 0].size * max(self.chain[0].sizes)
        blocks = np.array_split(x, 1 + len(x) * per_row // BLOCK_VALUES)
        standardised = [consensus(run(self.chain, self.weights, block)[..., 0]).T for block in blocks]
        return self.mean + self.std * np.concatenate(standardised)


@dataclass(frozen=True)
class Manifold:
    """For each output, a curve through the inputs that crosses every level of that output."""

    latent: Array
    """(m, points)."""
    x: Array
    """(m, points, d)."""
    y: Array
    """(m, points): the one-dimensional surrogate along the curve."""


@dataclass(frozen=True)
class NeurAM:
    """Neural active manifolds: an ensemble of (encoder, surrogate) chains, and its first member's decoder."""

    ensemble: Ensemble
    decoder: Perceptron
    decoder_weights: Array
    """(m, weights)."""
    latent_range: Array
    """(2, m): the least and greatest latent coordinate of the runs."""

    def predict(self, x: Array) -> Array:
        """(n, m) at (n, d) inputs."""
        return self.ensemble.predict(x)

    def encode(self, x: Array) -> Array:
        """(n, m): each output's latent coordinate."""
        return run(self.ensemble.chain[:1], self.ensemble.weights[0], x)[..., 0].T

    def manifold(self, points: int = 100) -> Manifold:
        fit = self.ensemble
        latent = np.linspace(self.latent_range[0], self.latent_range[1], points, axis=1)[..., None]
        standardised = run(fit.chain[1:], split(fit.chain, fit.weights[0])[1], latent)[..., 0]
        return Manifold(
            latent=latent[..., 0],
            x=run([self.decoder], self.decoder_weights, latent),
            y=fit.mean[:, None] + fit.std[:, None] * standardised,
        )
