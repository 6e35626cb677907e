"""High- and low-fidelity test functions on the unit cube."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from hemocal.arrays import Model
from hemocal.examples import analytical_high, analytical_low


@dataclass(frozen=True)
class Pair:
    inputs: int
    high: Model
    low: Model | None

    @property
    def priors(self):
        return {f"x{i}": stats.uniform(0, 1) for i in range(self.inputs)}

    def mirrored(self):
        """Adds the output for the inputs in reverse order, so that the data tell more of them apart."""

        def both(model):
            return model and (lambda u: np.hstack([model(u), model(u[:, ::-1])]))

        return Pair(self.inputs, both(self.high), both(self.low))


def borehole(u, gain=2 * np.pi, offset=1.0):
    lower = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    upper = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    radius, reach, t_upper, h_upper, t_lower, h_lower, length, k = (lower + (upper - lower) * u).T[..., None]
    log_ratio = np.log(reach / radius)
    resistance = offset + 2 * length * t_upper / (log_ratio * radius**2 * k) + t_upper / t_lower
    return gain * t_upper * (h_upper - h_lower) / (log_ratio * resistance)


def currin(u):
    a, b = u.T[..., None]
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return -np.expm1(-0.5 / b.clip(1e-12)) * ratio


def currin_low(u):
    return np.mean([currin(u + np.array([a, b])) for a in (-0.05, 0.05) for b in (-0.05, 0.05)], axis=0)


def park(u):
    a, b, c, d = u.T[..., None]
    return (np.sqrt(a**2 + (b + c**2) * d) - a) / 2 + (a + 3 * d) * np.exp(1 + np.sin(c))


def park_low(u):
    a, b, c, _ = u.T[..., None]
    return (1 + np.sin(a) / 10) * park(u) - 2 * a + b**2 + c**2 + 0.5


def hartmann(u, depths=(1.0, 1.2, 3.0, 3.2)):
    sharpness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return -np.exp(-np.sum(sharpness * (u[:, None] - centres) ** 2, axis=2)) @ np.c_[list(depths)]


def branches(u, loss=0.3):
    """Parallel resistors: a pressure near 1e5, two flow fractions, one scaled to 1e-7, and a constant."""
    resistance = 4 ** (u - 0.5)
    conductance = 1 / (resistance + loss * (np.sin(np.arange(u.shape[1])) ** 2 + 0.3 / resistance))
    total = conductance.sum(axis=1, keepdims=True)
    return np.hstack([1e6 / total, conductance[:, :2] / total * [1, 1e-6], np.full_like(total, 80)])


PAIRS = {
    "Analytical": Pair(2, lambda u: analytical_high(2 * u - 1), lambda u: analytical_low(2 * u - 1)),
    "Currin": Pair(2, currin, currin_low),
    "Park": Pair(4, park, park_low),
    "Hartmann": Pair(6, hartmann, partial(hartmann, depths=(0.5, 0.5, 2.0, 4.0))),
    "Hartmann alone": Pair(6, hartmann, None),
    "Borehole": Pair(8, borehole, partial(borehole, gain=5.0, offset=1.5)),
    "Borehole alone": Pair(8, borehole, None),
    "Branches": Pair(15, branches, partial(branches, loss=0.0)),
}
RIPPLE = Pair(2, lambda u: u + 0.15 * np.sin(10 * u[:, ::-1] + [0, 1]) + 0.1, lambda u: u)
"""Two outputs whose discrepancy swings between any two of a few runs."""
