"""A `Network` laid out as the arrays that the harmonic solver takes."""

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.harmonics import BAND, INFLOW, OUTFLOW, PRESSURE, Tree
from hemocal.circuits.network import Network, branch_slot
from hemocal.waveforms import Slot

Probe = tuple[int, int]
"""A quantity (PRESSURE, INFLOW or OUTFLOW) and a row of the tree."""

_WIDTH = 6
# The column of `Tree.numbers` for each key. Every outlet is the coronary ladder with some parts at zero.
_BRANCH = {"R_poiseuille": 0, "L": 2, "stenosis_coefficient": 3}
_COLUMNS = {
    "BloodVessel": _BRANCH | {"C": 1},
    "RESISTANCE": {"R": 0, "Pd": 5},
    "RCR": {"Rp": 0, "C": 1, "Rd": 2, "Pd": 5},
    "CORONARY": {"Ra1": 0, "Ca": 1, "Ra2": 2, "Cc": 3, "Rv1": 4, "P_v": 5},
}
_TABLE_POINTS = 2**14


class TreeLayout:
    """Where each slot and site of a tree-shaped network lies among the rows of its `Tree`."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.places: dict[Slot, int] = {}
        self._parents = [0]

        inlet = network.connections["inlet"][0]
        rows = {inlet: 0}  # for a junction, the row that it hangs from
        feeders = {}
        for name in network.below(inlet)[1:]:
            source = network.upstream[name][0]
            feeders[name] = rows[source]
            if network.blocks[source].type == "BloodVesselJunction":
                slots = {branch_slot(source, key, name): column for key, column in _BRANCH.items()}
                feeders[name] = self._add_row(rows[source], slots)
            rows[name] = self._add_block(name, feeders[name]) if name in network.vessels else feeders[name]
        for name in network.outlets:
            rows[name] = self._add_block(name, feeders[name])

        self.pressures: dict[str, Probe] = {}
        self.flows: dict[str, Probe] = {}
        for site, (source, target) in network.connections.items():
            self.pressures[site] = PRESSURE, feeders[target]
            from_junction = network.blocks[source].section == "junctions"
            self.flows[site] = (INFLOW, rows[target]) if from_junction else (OUTFLOW, rows[source])
        self.probes = list(dict.fromkeys([*self.flows.values(), *self.pressures.values()]))

    def _add_block(self, name: str, parent: int) -> int:
        columns = _COLUMNS[self.network.blocks[name].type]
        return self._add_row(parent, {(name, key): column for key, column in columns.items()})

    def _add_row(self, parent: int, columns: dict[Slot, int]) -> int:
        row = len(self._parents)
        self._parents.append(parent)
        self.places |= {slot: row * _WIDTH + column for slot, column in columns.items()}
        return row

    def tree(self, harmonics: int) -> Tree:
        network, rows = self.network, len(self._parents)
        numbers = np.zeros((rows, _WIDTH))
        numbers.flat[list(self.places.values())] = [network.values[slot] for slot in self.places]
        squeeze = np.zeros((len(network.outlets), harmonics), complex)
        for row, (name, kind) in enumerate(network.kinds.items()):
            if kind == "CORONARY":
                squeeze[row] = _spectrum(*network.table(name, "Pim"))[:harmonics]
        inflow = _spectrum(*network.inflow)[:harmonics]
        start = np.zeros((rows, BAND), complex)
        return Tree(np.array(self._parents), numbers, squeeze, inflow, start, 2 * np.pi / network.period)


def _spectrum(times: Array, values: Array) -> Array:
    """The harmonics of a table joined by straight lines, which is how svZeroDSolver reads it."""
    series = np.interp(np.linspace(0, times[-1], _TABLE_POINTS, endpoint=False), times, values)
    series[0] = (values[0] + values[-1]) / 2
    return np.fft.rfft(series, norm="forward")
