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

    `pressure` and `flow` are (t, caps), the inlet first, with `steps` rows to a cycle.
    """
    # The pressure behind each proximal resistance moves slowly. Its mean, weighted by capacitance, measures
    # the blood in store, which no chaos in the split of the flow can change.
    behind = pressure[:, 1:] - outlets.proximal * flow[:, 1:]
    capacitance = outlets.capacitance.sum(axis=1)
    weights = capacitance if capacitance.any() else 1 / outlets.resistance
    signals = np.column_stack([behind @ weights / weights.sum(), pressure[:, 0], behind])

    own = outlets.time_constants
    together = weights.sum() / (weights / np.maximum(own, 1e-9)).sum()
    time_constants = np.r_[own @ weights / weights.sum(), together, np.maximum(own, together)]
    decay = np.maximum(np.exp(-period / np.maximum(time_constants, 1e-9)), _FASTEST_DECAY)

    drift, is_transient = _drift(signals, steps)
    if len(signals) >= (MIN_CYCLES + 1) * steps:
        before, _ = _drift(signals[:-steps], steps)
        ratio = np.divide(drift, before, out=np.zeros_like(drift), where=before != 0)
        is_transient &= ratio > 0
        # Differences between outlets drain through the vessels, far sooner than each outlet alone would.
        measured = np.clip(ratio, _FASTEST_DECAY, np.maximum(decay, _SLOWEST_MEASURED_DECAY))
        decay = np.r_[decay[0], measured[1:]]
    is_transient[0] = True

    left_in_window = (decay[:, None] ** np.linspace(0.5, 1, _BATCHES)).mean(axis=1)
    return float((np.abs(drift) / (left_in_window * (1 / decay - 1)))[is_transient].max())


def _drift(signals: Array, steps: int) -> tuple[Array, Array]:
    """The mean change since the cycle before, and whether it stands out from the change's own wandering."""
    half = steps // 2
    change = signals[-half:] - signals[-half - steps : -steps]
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(change, min(_BATCHES, half))])
    # A transient is smooth; a random walk with these increments would stray about this far in a cycle.
    noise = np.sqrt((np.diff(batches, n=2, axis=0) ** 2).mean(axis=0) * _BATCHES / 2)
    drift = change.mean(axis=0)
    return drift, np.abs(drift) > 3 * noise
