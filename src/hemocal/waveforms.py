"""Pressure and flow over one period: what every solver, 0D or 3D, is reduced to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError, suggest

MMHG = 1333.22
"""dyn/cm^2 in one mmHg."""
INLET = "inlet"

Slot = tuple[str, str]
"""One number of a model: a block's name and svZeroDSolver's key for it, as in ("RCR_0", "Rd"). CGS."""
Values = Mapping[Slot, Array]
"""The numbers that differ from the model file's, each with one value per sample."""


class Waves(Protocol):
    """Periodic solutions for n samples, as (n, t) arrays: equal steps from time 0, the end left out.

    Pressure is in mmHg, and flow in mL/s, positive downstream. A site is "inlet", an outlet, or whatever
    else the solver can name.
    """

    @property
    def period(self) -> float: ...

    def pressure(self, site: str) -> Array: ...

    def flow(self, site: str) -> Array: ...

    def mean_flow(self, site: str) -> Array: ...


@dataclass(frozen=True)
class Waveforms:
    """`Waves` held as arrays."""

    period: float
    pressures: dict[str, Array]
    flows: dict[str, Array]

    def pressure(self, site: str) -> Array:
        return _at(self.pressures, site)

    def flow(self, site: str) -> Array:
        return _at(self.flows, site)

    def mean_flow(self, site: str) -> Array:
        return self.flow(site).mean(axis=1)


@dataclass(frozen=True)
class Aliased:
    """`waves`, in which the site that `sites` gives for a name answers to that name too."""

    waves: Waves
    sites: Mapping[str, str]

    @property
    def period(self) -> float:
        return self.waves.period

    def pressure(self, site: str) -> Array:
        return self.waves.pressure(self.sites.get(site, site))

    def flow(self, site: str) -> Array:
        return self.waves.flow(self.sites.get(site, site))

    def mean_flow(self, site: str) -> Array:
        return self.waves.mean_flow(self.sites.get(site, site))


def resample(series: Array, points: int) -> Array:
    """Periodic series at another number of equal steps, less the harmonics that either cannot hold."""
    kept = (min(series.shape[-1], points) + 1) // 2
    return np.fft.irfft(np.fft.rfft(series, norm="forward")[..., :kept], points, norm="forward")


def _at(series: dict[str, Array], site: str) -> Array:
    if site not in series:
        raise HemocalError(f"There is no waveform at '{site}'. {suggest(site, series)}")
    return series[site]
