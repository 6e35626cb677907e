"""From waveforms to observed numbers, by one definition for 3D and 0D."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from hemocal.arrays import Array
from hemocal.settings.quantities import Quantity
from hemocal.settings.units import own_unit
from hemocal.sites import Sites, matching
from hemocal.waveforms import INLET, Waves

WALL_MEASURES = ("wall_shear_stress", "osi")
_STATISTICS: dict[str, Callable[[Array], Array]] = {
    "max": lambda series: series.max(axis=1),
    "min": lambda series: series.min(axis=1),
    "mean": lambda series: series.mean(axis=1),
    "cuff_mean": lambda series: (series.max(axis=1) + 2 * series.min(axis=1)) / 3,
    "pulse": lambda series: np.ptp(series, axis=1),
}


@dataclass(frozen=True)
class Output:
    """One number that a run gives, with its sites resolved."""

    name: str
    measure: str | None
    sites: tuple[str, ...]
    statistic: str
    unit: str
    column: str | None
    time: float | None = None
    """For a point of a waveform, in place of the statistic."""

    @property
    def meaning(self) -> str:
        """Identifies the number whatever the study calls it."""
        if self.measure is None:
            return self.column or self.name
        return (
            f"{self.statistic if self.time is None else self.time} {self.measure} at {', '.join(self.sites)}"
        )


def resolve(name: str, quantity: Quantity, sites: Sites, key: str) -> Output:
    measure = quantity.measure
    given, key = getattr(quantity, measure or "column"), f"{key}.{measure}"
    if measure in ("flow", "flow_fraction"):
        places = sites.group(given, key)
    elif measure == "pressure":
        places = [sites.one(given, key)]
    elif measure in ("gradient", "pressure_ratio"):
        places = [sites.one(site, key) for site in given]
    else:
        walls = (
            matching(pattern, sites.walls, "wall", key) if sites.outlets else [pattern]
            for pattern in (given if measure else ())
        )
        places = list(dict.fromkeys(wall for found in walls for wall in found))
    return Output(
        name, measure, tuple(places), quantity.statistic or "mean", own_unit(quantity.kind), quantity.column
    )


def measure(outputs: Sequence[Output], waves: Waves) -> Array:
    """(n, len(outputs))."""
    pressure, flow, mean_flow = cache(waves.pressure), cache(waves.flow), cache(waves.mean_flow)
    waveform = cache(partial(series, pressure, flow))

    def one(output: Output) -> Array:
        first, last = output.sites[0], output.sites[-1]
        match output.measure:
            case "flow_fraction":
                return sum(map(mean_flow, output.sites)) / mean_flow(INLET)
            case "pressure_ratio":
                return pressure(first).mean(axis=1) / pressure(last).mean(axis=1)
            case "gradient" if output.statistic == "peak_to_peak":
                return pressure(first).max(axis=1) - pressure(last).max(axis=1)
            case "flow" if output.statistic == "mean" and output.time is None:
                return np.sum([mean_flow(site) for site in output.sites], axis=0)
        values = waveform(output.measure, output.sites)
        if output.time is None:
            return _STATISTICS[output.statistic](values)
        step, weight = divmod(output.time / waves.period * values.shape[1], 1)
        before, after = values.take([int(step), int(step) + 1], axis=1, mode="wrap").T
        return before + weight * (after - before)

    return np.column_stack([one(output) for output in outputs])


def series(
    pressure: Callable[[str], Array],
    flow: Callable[[str], Array],
    measure: str | None,
    sites: tuple[str, ...],
) -> Array:
    """The (n, t) waveform that a pressure, flow or gradient is read off."""
    if measure == "flow":
        return np.sum([flow(site) for site in sites], axis=0)
    if measure == "gradient":
        return pressure(sites[0]) - pressure(sites[1])
    return pressure(sites[0])
