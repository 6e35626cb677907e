"""From a run's raw output to one cycle of cap pressure and flow."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.solvers import periodicity
from hemocal.solvers.case import Case
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.output import CapSeries
from hemocal.solvers.run import Run
from hemocal.solvers.vtu import read_rows
from hemocal.waveforms import INLET, MMHG, Waveforms


@dataclass(frozen=True)
class Cycles:
    """Cap values at equal steps, a whole number of them to a cycle. Columns and units as in `CapSeries`."""

    case: Case
    per_cycle: int
    last: int
    """The last row's time, in steps."""
    pressure: Array
    flow: Array

    @classmethod
    def of(cls, samples: CapSeries, case: Case) -> Self:
        """CapSeries that already lie on such steps are kept exactly."""
        per_cycle = round(case.period / np.median(np.diff(samples.times)))
        positions = samples.times * per_cycle / case.period
        if np.abs(positions - positions.round()).max() < 1e-4:
            positions = positions.round()
        last = int(positions[-1])
        grid = np.arange(min(np.ceil(positions[0]), last - per_cycle + 1), last + 1)
        pressure, flow = (interpolate(grid, positions, values) for values in (samples.pressure, samples.flow))
        return cls(case, per_cycle, last, pressure, flow)

    @property
    def count(self) -> float:
        return self.last / self.per_cycle

    def final(self, values: Array) -> Array:
        """The last cycle, from phase 0."""
        return np.roll(values[-self.per_cycle :], (self.last + 1) % self.per_cycle, axis=0)

    def distance(self) -> float | None:
        """From the limit cycle, in mmHg, if there are cycles enough to tell."""
        if len(self.pressure) < periodicity.MIN_CYCLES * self.per_cycle:
            return None
        outlets = Outlets.of(self.case.outlet_blocks)
        arguments = self.pressure, self.flow, self.per_cycle, self.case.period, outlets
        return periodicity.distance_to_limit_cycle(*arguments) / MMHG


def interpolate(at: Array, known: Array, values: Array) -> Array:
    """The cubic through the four nearest rows of (t, m) values."""
    near = np.clip(np.searchsorted(known, at) - 2, 0, len(known) - 4)[:, None] + np.arange(4)
    nodes, result = known[near], np.zeros((len(at), values.shape[1]))
    for own in range(4):
        others = np.delete(nodes, own, axis=1)
        weight = ((at[:, None] - others) / (nodes[:, [own]] - others)).prod(axis=1)
        result += weight[:, None] * values[near[:, own]]
    return result


def integrate_caps(
    snapshots: Mapping[int, Path], geometry: Geometry, caps: tuple[str, ...]
) -> tuple[Array, Array]:
    """(snapshots, caps) area-weighted pressure and outward flow. One file is in memory at a time."""
    patches = [geometry.patch(cap) for cap in caps]
    rows = geometry.first_row + np.concatenate([patch.nodes for patch in patches])
    starts = np.cumsum([0] + [len(patch.nodes) for patch in patches[:-1]])
    weights = np.concatenate([patch.areas / patch.area for patch in patches])
    normals = np.concatenate([patch.normals for patch in patches])
    integrals = np.empty((2, len(snapshots), len(caps)))
    for index, path in enumerate(snapshots.values()):
        pressure, velocity = read_rows(path, ("Pressure", "Velocity"), rows)
        integrals[:, index] = np.add.reduceat(
            [weights * pressure, np.vecdot(normals, velocity)], starts, axis=1
        )
    return integrals[0], integrals[1]


def write_waveforms(run: Run, cycles: Cycles) -> None:
    request, flow = run.request, cycles.final(cycles.flow)
    flow[:, 0] *= -1
    with hdf.create(
        run.waveforms_file, solver=request.solver, run=request.key, case=request.case_key
    ) as file:
        file.attrs["period"] = cycles.case.period
        file["caps"] = cycles.case.caps
        for name, values, unit in (
            ("time", np.arange(cycles.per_cycle) * cycles.case.period / cycles.per_cycle, "s"),
            ("pressure", cycles.final(cycles.pressure).T / MMHG, "mmHg"),
            ("flow", flow.T, "mL/s"),
        ):
            file.create_dataset(name, data=values).attrs["units"] = unit


def read_waveforms(run: Run) -> Waveforms:
    """(1, t) arrays for "inlet" and for each cap by its face's name."""
    require_done(run)
    with hdf.read(run.waveforms_file) as file:
        sites = [INLET, *file["caps"].asstr()]
        pressures, flows = (
            dict(zip(sites, file[name][...][[0, *range(len(sites) - 1)], None], strict=True))
            for name in ("pressure", "flow")
        )
        return Waveforms(float(file.attrs["period"]), pressures, flows)


def require_done(run: Run) -> None:
    if run.verdict != "done":
        raise HemocalError(f"The run in {run.folder} is {run.state}, so it has no results.")
