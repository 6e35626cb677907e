"""The map from parameter values to an emulator's inputs."""

from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.space import Space

FARTHEST = 1e4  # a sampler probes the far tails of unbounded priors, where a polynomial would overflow


@dataclass(frozen=True)
class Scaling:
    """`Space.coordinates` in a form that can be stored. With no priors, the runs' range becomes [-1, 1]."""

    log: Array
    centre: Array
    half_width: Array

    @classmethod
    def of(cls, x: Array, space: Space | None) -> "Scaling":
        if space is not None:
            ends = space.from_coordinates(np.array([[0.0], [1.0]]))
            centre, end = np.log(ends, out=ends, where=space.log)
            return cls(space.log, centre, end - centre)
        centre, half_width = (x.max(axis=0) + x.min(axis=0)) / 2, np.ptp(x, axis=0) / 2
        fallback = np.where(centre == 0, 1.0, np.abs(centre))
        return cls(np.zeros(len(centre), dtype=bool), centre, np.where(half_width > 0, half_width, fallback))

    def __call__(self, x: Array) -> Array:
        if (x[:, self.log] < 0).any():
            raise HemocalError("x must be positive wherever the prior is log-uniform or log-normal.")
        with np.errstate(divide="ignore", over="ignore"):
            coordinates = (np.log(x, out=x.copy(), where=self.log) - self.centre) / self.half_width
        return coordinates.clip(-FARTHEST, FARTHEST)
