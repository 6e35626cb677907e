"""Solves batches on a vessel tree, and turns into waveforms only the sites that are asked for."""

from functools import partial

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.harmonics import BAND, INFLOW, Tree, solve_batch
from hemocal.circuits.network import Network
from hemocal.circuits.reference import solve_samples
from hemocal.circuits.samples import Samples, gather_samples
from hemocal.circuits.tree import Probe, TreeLayout
from hemocal.cores import map_on_cores, row_blocks
from hemocal.errors import HemocalError, suggest
from hemocal.waveforms import INLET, MMHG, Waveforms

_MOST_HARMONICS = 128
_PEAK_ERROR = 0.025 * MMHG
_THREAD_ROWS = 2000  # of the tree, over the samples of one task: a few milliseconds
_SPECTRA_BYTES = 2**28
"""The most that one batch keeps. Sites that do not fit are solved for again when they are asked for."""


class TreeSolver:
    """A tree's arrays, with as many harmonics as its waveforms need and a start from the file's own flows."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.layout = TreeLayout(network)
        self.asked = dict.fromkeys([self.layout.pressures[INLET], self.layout.flows[INLET]])
        """What callers have read so far. They will read it again, so each batch records it at once."""

        tree = self.layout.tree(_MOST_HARMONICS)
        probes = [self.layout.pressures[INLET], *((INFLOW, row) for row in range(len(tree.parents)))]
        spectra, _, converged = self.record(tree, gather_samples(network), probes)
        self.harmonics = _harmonics_needed(spectra[0, 0]) if converged[0] else 2 * BAND
        self.points = max(256, 4 * self.harmonics)
        self.tree = tree._replace(
            inflow=tree.inflow[: self.harmonics],
            start=spectra[1:, 0, :BAND].copy() if converged[0] else tree.start,
        )

    def solve(self, samples: Samples) -> "TreeWaves":
        return TreeWaves(self, samples)

    def record(self, tree: Tree, samples: Samples, probes: list[Probe]) -> tuple[Array, Array, Array]:
        """Spectra (probes, n, harmonics), mean flows (outlets, n) and which samples converged."""
        count = len(samples)
        places = np.array([self.layout.places[slot] for slot in samples.slots], dtype=np.int64)
        spectra = np.empty((len(probes), count, len(tree.inflow)), complex)
        results = spectra, np.empty((len(tree.squeeze), count)), np.empty(count, bool)
        solve = partial(solve_batch, tree, places, samples.matrix, np.array(probes), results)
        blocks = row_blocks(count, 4 + _THREAD_ROWS // len(tree.parents))
        map_on_cores(lambda rows: solve(rows.start, rows.stop), blocks)
        return results


def _harmonics_needed(pressure: Array) -> int:
    """The fewest whole bands past which the peaks of the inlet pressure stand still."""
    counts = range(BAND, len(pressure) + 1, BAND)
    series = np.array([np.fft.irfft(pressure[:count], 8 * len(pressure), norm="forward") for count in counts])
    peaks = np.array([series.min(axis=1), series.max(axis=1)])
    enough = np.abs(peaks - peaks[:, -1:]).max(axis=0) < _PEAK_ERROR
    return counts[enough.argmax()]


class TreeWaves:
    """The `Waves` of one batch."""

    def __init__(self, solver: TreeSolver, samples: Samples) -> None:
        self.period = solver.network.period
        self._solver, self._samples = solver, samples
        self._capacity = max(1, _SPECTRA_BYTES // (16 * solver.harmonics * max(1, len(samples))))
        converged = self._record(list(solver.asked))
        self._failed = np.flatnonzero(~converged)
        self._rescued: Waveforms | None = None
        if len(self._failed):
            failed = Samples(samples.slots, samples.matrix[self._failed])
            self._rescued = solve_samples(solver.network, failed, points=2 * solver.points)

    def pressure(self, site: str) -> Array:
        series = self._series(_at(self._solver.layout.pressures, site), 1 / MMHG)
        if self._rescued:
            series[self._failed] = self._rescued.pressure(site)[:, ::2]
        return series

    def flow(self, site: str) -> Array:
        series = self._series(_at(self._solver.layout.flows, site), 1.0)
        if self._rescued:
            series[self._failed] = self._rescued.flow(site)[:, ::2]
        return series

    def mean_flow(self, site: str) -> Array:
        if site in self._means:
            mean = self._means[site].copy()
        else:
            mean = self._spectrum(_at(self._solver.layout.flows, site))[:, 0].real.copy()
        if self._rescued:
            mean[self._failed] = self._rescued.mean_flow(site)
        return mean

    def _series(self, probe: Probe, factor: float) -> Array:
        with np.errstate(all="ignore"):  # the rows that failed hold anything
            return np.fft.irfft(factor * self._spectrum(probe), self._solver.points, norm="forward")

    def _spectrum(self, probe: Probe) -> Array:
        self._solver.asked[probe] = None
        if probe not in self._spectra:
            # Whoever asks for one new site is likely to go on to the next.
            probes = self._solver.layout.probes
            position = probes.index(probe)
            usual = list(self._solver.asked)[: self._capacity // 4]
            self._record(list(dict.fromkeys([probe, *usual, *probes[position:], *probes[:position]])))
        return self._spectra[probe]

    def _record(self, probes: list[Probe]) -> Array:
        probes = probes[: self._capacity]
        spectra, means, converged = self._solver.record(self._solver.tree, self._samples, probes)
        self._spectra = dict(zip(probes, spectra, strict=True))
        self._means = dict(zip(self._solver.network.outlets, means, strict=True))
        return converged


def _at(probes: dict[str, Probe], site: str) -> Probe:
    if site not in probes:
        raise HemocalError(f"The 0D model has no site '{site}'. {suggest(site, probes)}")
    return probes[site]
