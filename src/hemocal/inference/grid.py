"""Posteriors on a regular grid, for up to about four parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.inference.dream import LogDensity
from hemocal.inference.parallel import checked
from hemocal.space import Space

MAX_CELLS = 20_000_000
BATCH = 4096


@dataclass(frozen=True)
class Grid:
    x: Array
    """(cells, d) centres. The last parameter varies fastest."""
    mass: Array
    """(cells,) probabilities."""

    @property
    def mean(self) -> Array:
        return self.mass @ self.x

    @property
    def covariance(self) -> Array:
        offsets = self.x - self.mean
        return offsets.T * self.mass @ offsets


def grid_posterior(log_likelihood: LogDensity, space: Space, points: int = 100) -> Grid:
    """The midpoint rule on cells of equal prior mass, with `points` of them along each parameter."""
    dimension = len(space)
    if not 0 < points**dimension <= MAX_CELLS:
        raise HemocalError(
            f"A grid must have 1 to {MAX_CELLS:,} cells, not {points}^{dimension}. Use fewer points, or sample."
        )
    x = space.values((np.indices([points] * dimension).reshape(dimension, -1).T + 0.5) / points)
    batches = np.split(x, range(BATCH, len(x), BATCH))
    values = np.concatenate([checked(log_likelihood, space.names, batch) for batch in batches])
    if values.max() == -np.inf:
        raise HemocalError("The log-likelihood is -inf on the whole grid. Use more points, or sample.")
    return Grid(x, softmax(values))
