"""A batch of changes to a network, checked and laid out as one matrix."""

from dataclasses import dataclass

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

    def values(self, rows: Array | slice) -> Values:
        return dict(zip(self.slots, self.matrix[rows].T, strict=True))


def gather_samples(
    network: Network,
    values: Values | None = None,
    resistance: ArrayLike | None = None,
    capacitance: ArrayLike | None = None,
) -> Samples:
    """Factors multiply the file's values, or `values` where both are given. No change is one sample."""
    columns = dict(values or {})
    try:
        for name, given, keys in (
            ("resistance", resistance, RESISTANCES),
            ("capacitance", capacitance, CAPACITANCES),
        ):
            if given is not None:
                factors = as_matrix(given, name, columns=len(network.outlets))
                for (outlet, kind), factor in zip(network.kinds.items(), factors.T, strict=True):
                    # A resistance outlet has no capacitance, but the factors still set the batch's size.
                    for key in keys[kind]:
                        columns[outlet, key] = factor * columns.get(
                            (outlet, key), network.values[outlet, key]
                        )
                    if not keys[kind]:
                        slot = outlet, RESISTANCES[kind][0]
                        columns[slot] = np.ones_like(factor) * columns.get(slot, network.values[slot])
        matrix = np.array(list(columns.values()), dtype=float) if columns else np.empty((0, 1))
    except (TypeError, ValueError):
        raise HemocalError(
            "resistance, capacitance and values must hold numbers, for equally many samples."
        ) from None
    if matrix.ndim > 2:
        raise HemocalError("Each entry of values must be a vector, with one number per sample.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix

    samples = Samples(tuple(columns), np.ascontiguousarray(matrix.T))
    floors = np.array([network.floor(slot) for slot in columns])
    valid = (samples.matrix >= floors) & np.isfinite(samples.matrix)
    if not valid.all():
        network.with_values(samples.row(int(valid.all(axis=1).argmin())))  # refuses the value by name
    return samples
