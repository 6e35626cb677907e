"""A batch of changes to a network, checked and laid out as one matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix
from hemocal.circuits.network import CAPACITANCES, RESISTANCES, Network
from hemocal.errors import HemocalError
from hemocal.waveforms import Slot, Values


@dataclass(frozen=True)
class Samples:
    slots: tuple[Slot, ...]
    matrix: Array
    """(n, slots)"""

    def __len__(self) -> int:
        return len(self.matrix)

    def row(self, index: int) -> dict[Slot, float]:
        return dict(zip(self.slots, self.matrix[index], strict=True))


def gather_samples(
    network: Network,
    values: Values | None = None,
    resistance: ArrayLike | None = None,
    capacitance: ArrayLike | None = None,
) -> Samples:
    """Factors multiply the file's values, or `values` where both are given. No change is one sample."""
    factors = [
        (as_matrix(given, name, columns=len(network.outlets)), keys)
        for name, given, keys in [
            ("resistance", resistance, RESISTANCES),
            ("capacitance", capacitance, CAPACITANCES),
        ]
        if given is not None
    ]
    columns: dict[Slot, Any] = dict(values or {})
    counts = {len(matrix) for matrix, _ in factors} | set(map(np.size, columns.values()))
    if len(counts - {1}) > 1:
        raise HemocalError(
            f"resistance, capacitance and values must hold equally many samples, not {sorted(counts)}."
        )
    for matrix, keys in factors:
        for (outlet, kind), factor in zip(network.kinds.items(), matrix.T, strict=True):
            for key in keys[kind]:
                columns[outlet, key] = factor * columns.get((outlet, key), network.values[outlet, key])

    samples = Samples(tuple(columns), np.empty((max(counts - {1}, default=1), len(columns))))
    try:
        for index, column in enumerate(columns.values()):
            samples.matrix[:, index] = column
    except (TypeError, ValueError):
        raise HemocalError(f"values[{samples.slots[index]}] must be a vector of numbers.") from None
    # Only an unknown slot, or a value that is negative or not finite, can be refused.
    doubtful = ~((samples.matrix >= 0) & (samples.matrix < np.inf)).all(axis=0)
    network.check_values(dict.fromkeys(columns.keys() - network.values.keys(), 0.0))
    for index in np.flatnonzero(doubtful).tolist():
        for extreme in samples.matrix[:, index].min(), samples.matrix[:, index].max():
            network.check_values({samples.slots[index]: extreme})
    return samples
