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
    floors = np.array([network.floor(slot) for slot in columns])
    valid = (samples.matrix >= floors) & np.isfinite(samples.matrix)
    if not valid.all():
        network.with_values(samples.row(int(valid.all(axis=1).argmin())))  # refuses the value by name
    return samples
