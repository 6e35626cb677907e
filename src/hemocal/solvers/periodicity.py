"""How far a run's last cycle is from its limit cycle.

The change from one cycle to the next says little: where a transient keeps the share r of itself each cycle,
what is left of it is 1 / (1 - r) times that change. And a real flow is chaotic, so the change never
vanishes. So the slow drift of each pressure is told from its noise, and is then summed over all the cycles
to come. Only the second half of each cycle is looked at, because the first cycle rings at its start.
"""

import numpy as np

from hemocal.arrays import Array
from hemocal.solvers.outlets import Outlets

MIN_CYCLES = 1.5
_BATCHES = 8
_FASTEST_DECAY = 0.2
"""The share of a transient that the flow itself is taken to keep for a cycle, whatever the outlets."""
_SLOWEST_MEASURED_DECAY = 0.9


def distance_to_limit_cycle(
    pressure: Array, flow: Array, steps: int, period: float, outlets: Outlets
) -> float:
    """At the start of the last cycle, where it is largest.

    `pressure` and outward `flow` are (t, caps), the inlet first, with `steps` rows to a cycle.
    """
    # The pressure behind each proximal resistance moves slowly. Its mean, weighted by capacitance, measures
    # the blood in store, which no chaos in the split of the flow can change.
    behind = pressure[:, 1:] - outlets.proximal * flow[:, 1:]
    capacitance = outlets.capacitance.sum(axis=1)
    weights = capacitance if capacitance.any() else 1 / outlets.resistance
    stored = behind @ weights / weights.sum()
    signals = np.column_stack([stored, np.c_[pressure[:, 0], behind] - stored[:, None]])

    time_constants = _time_constants(pressure[-steps:].mean(axis=0), flow[-steps:].mean(axis=0), outlets)
    decay = np.maximum(np.exp(-period / np.maximum(time_constants, 1e-9)), _FASTEST_DECAY)
    drift, is_transient = _drift(signals, steps)
    if len(signals) >= (MIN_CYCLES + 1) * steps:
        before, _ = _drift(signals[:-steps], steps)
        ratio = np.divide(drift, before, out=np.zeros_like(drift), where=before != 0)
        is_transient &= ratio > 0
        decay[1:] = np.clip(ratio, _FASTEST_DECAY, max(decay.max(), _SLOWEST_MEASURED_DECAY))[1:]

    left_in_window = (decay[:, None] ** np.linspace(0.5, 1, _BATCHES)).mean(axis=1)
    left = drift / (left_in_window * (1 / decay - 1))
    return float(np.abs(left[0] + np.r_[0, left[1:] * is_transient[1:]]).max())


def _time_constants(pressure: Array, flow: Array, outlets: Outlets) -> Array:
    """Of the blood in store, and of each cap's departure from it, given the caps' mean values."""
    own, distal = outlets.time_constants, outlets.resistance - outlets.proximal
    # A surplus in one outlet also drains back through the vessels, whose loss may be quadratic.
    backward = outlets.proximal + 2 * np.abs(pressure[0] - pressure[1:]) / np.maximum(np.abs(flow[1:]), 1e-9)
    is_coronary = outlets.capacitance[:, 1] > 0
    departure = own * np.where(is_coronary, 1, backward / (backward + distal))
    # Outlets that are tied closely share one decay; any that is not may outlast it.
    together = (own / distal).sum() / (1 / distal).sum()
    shared = together + (departure * own / distal).sum() / max((own / distal).sum(), 1e-30)
    return np.r_[min(shared, own.max()), departure.max(), departure]


def _drift(signals: Array, steps: int) -> tuple[Array, Array]:
    """The mean change since the cycle before, and whether it stands out from the change's own wandering."""
    half = steps // 2
    change = signals[-half:] - signals[-half - steps : -steps]
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(change, min(_BATCHES, half))])
    # A transient is smooth; a random walk with these increments would stray about this far in a cycle.
    noise = np.sqrt((np.diff(batches, n=2, axis=0) ** 2).mean(axis=0) * _BATCHES / 2)
    drift = change.mean(axis=0)
    return drift, np.abs(drift) > 3 * noise
