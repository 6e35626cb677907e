"""What the caps' waveforms imply for the pressure and flow in every segment of a vessel tree."""

from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import Network
from hemocal.circuits.tree import TreeLayout
from hemocal.waveforms import INLET, MMHG, Slot, Values, Waveforms, resample

HARMONICS = 17
"""With the mean. Higher ones hold little but the solver's noise, which time derivatives would amplify."""
POINTS = 48
R, C, L, S = range(4)
"""The columns of a segment's numbers."""


@dataclass(frozen=True)
class Interior:
    """(segments, runs, POINTS) series."""

    inflows: Array
    accelerations: Array
    """dQ/dt at the downstream end."""
    pressure_rates: Array
    """dP/dt at the wall's compliance."""

    @property
    def losses(self) -> Array:
        """(3, segments, runs, POINTS): the pressure drop per unit of R, L and S."""
        return np.array([self.inflows, self.accelerations, np.abs(self.inflows) * self.inflows])


class Evidence:
    """The runs' waveforms on a tree, in CGS. Segments are its vessels and its junctions' branches."""

    def __init__(self, network: Network, values: Values, waves: Waveforms) -> None:
        layout = TreeLayout(network)
        tree = layout.tree(HARMONICS)
        runs, count = len(waves.flow(INLET)), len(tree.parents) - len(network.outlets)
        numbers = np.repeat(tree.numbers[None], runs, axis=0)
        for slot, column in values.items():
            numbers.reshape(runs, -1)[:, layout.places[slot]] = column

        self._parents = tree.parents - 1  # the inlet's row becomes -1
        self._rate = 1j * tree.frequency * np.arange(HARMONICS)
        self._derivative = _series(_spectrum(np.eye(POINTS)) * self._rate)
        width = tree.numbers.shape[1]
        self.places: dict[Slot, tuple[int, int]] = {
            slot: (place % width, place // width - 1)
            for slot, place in layout.places.items()
            if slot[0] not in network.kinds and slot not in values
        }
        """The column and segment of each value to fit. One that the runs were given is known."""
        self.start = tree.numbers[1:count, :4].T.clip(0)
        self.free = np.zeros(self.start.shape, bool)
        for place in self.places.values():
            self.free[place] = True
        self.known = np.where(self.free[..., None], 0, numbers[:, 1:count, :4].T)[..., None]
        """(4, segments, runs, 1)"""

        flows = _spectrum(np.array([waves.flow(outlet) for outlet in network.outlets]))
        self.outflows = _series(flows)
        self.inflow = _series(_spectrum(waves.flow(INLET)))
        # A 3D outlet sets a traction, so its cap's pressure is not quite what divided the flow.
        ladders = numbers[:, count:].T[..., None]
        driving = _series(self._ladder_pressures(ladders, tree.squeeze[:, None], flows))
        caps = _series(_spectrum(MMHG * np.array([waves.pressure(outlet) for outlet in network.outlets])))
        rates = driving @ self._derivative
        self.lead = _lead(caps - driving, rates, waves.period / waves.flow(INLET).shape[1])
        # The vessels can stand in for the lead's mean effect, but not for how that changes with the outlets.
        self._outlet_pressures = driving + self.lead * (rates - rates.mean(axis=1, keepdims=True))

        inner = [site for site in waves.pressures if site in layout.pressures and site not in network.kinds]
        inner = [site for site in inner if layout.pressures[site][1] > 0]
        inlet, *measured = _series(_spectrum(MMHG * np.array([waves.pressure(s) for s in (INLET, *inner)])))
        self.drops = inlet - np.array([*self._outlet_pressures, *measured])
        """(sites, runs, POINTS) from the inlet to each outlet, and then to any site inside the tree."""
        ancestry = np.eye(count - 1)
        for segment, parent in enumerate(self._parents[1:count]):
            ancestry[segment] += ancestry[parent] if parent >= 0 else 0
        self.paths = ancestry[[layout.pressures[site][1] - 1 for site in (*network.outlets, *inner)]]
        """(sites, segments): 1 where a segment lies on the way to a site."""

    def interior(self, fitted: Array) -> Interior:
        """Marches from the outlets to the inlet through segments whose free values are `fitted`."""
        numbers = self.known + (fitted * self.free)[..., None, None]
        count = fitted.shape[1]
        # Daughters disagree about the pressure at their fork. The greater flow has the greater say.
        outflows, weighted = np.zeros((2, count + 1, *self.inflow.shape))
        weights = np.zeros(count + 1)
        parents = self._parents[count + 1 :]
        shares = np.abs(self.outflows).mean(axis=(1, 2)) + 1e-12
        np.add.at(outflows, parents, self.outflows)
        np.add.at(weighted, parents, shares[:, None, None] * self._outlet_pressures)
        np.add.at(weights, parents, shares)
        inflows, accelerations, rates = np.empty((3, count, *self.inflow.shape))
        for segment in reversed(range(count)):
            own, parent = numbers[:, segment], self._parents[segment + 1]
            accelerations[segment] = outflows[segment] @ self._derivative
            wall = weighted[segment] / weights[segment] + own[L] * accelerations[segment]
            rates[segment] = wall @ self._derivative
            inflows[segment] = flow = outflows[segment] + own[C] * rates[segment]
            outflows[parent] += flow
            weighted[parent] += weights[segment] * (wall + (own[R] + own[S] * np.abs(flow)) * flow)
            weights[parent] += weights[segment]
        return Interior(inflows, accelerations, rates)

    def _ladder_pressures(self, ladders: Array, squeeze: Array, flows: Array) -> Array:
        """The spectra of the pressures that drive `flows` through the outlets."""
        r1, c1, r2, c2, r3, distal = ladders
        lag = 1 + self._rate * c2 * r3
        impedance = r2 + r3 / lag
        source = squeeze * (1 - 1 / lag) + distal * (self._rate == 0)
        return r1 * flows + (impedance * flows + source) / (1 + self._rate * c1 * impedance)


def _lead(gaps: Array, rates: Array, step: float) -> float:
    """The seconds by which the caps' pressures run ahead of their outlets' law.

    Generalised-alpha time stepping makes that up to half a step. Viscous stress adds to the gaps too, but
    much alike in every run, so the differences between runs count tenfold.
    """
    gaps, rates = (10 * series - 9 * series.mean(axis=1, keepdims=True) for series in (gaps, rates))
    return float(np.clip(np.vdot(gaps, rates) / (np.vdot(rates, rates) or 1), 0, step / 2))


def _spectrum(series: Array) -> Array:
    return np.fft.rfft(resample(series, POINTS), norm="forward")[..., :HARMONICS]


def _series(spectrum: Array) -> Array:
    return np.fft.irfft(spectrum, POINTS, norm="forward")
