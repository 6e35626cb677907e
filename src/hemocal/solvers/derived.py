"""What a finished run's VTU files give on demand. Each result is kept in the run's folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array
from hemocal.errors import HemocalError, suggest
from hemocal.files import digest
from hemocal.solvers.case import SOLVER_XML, Case
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.reduction import interpolate, read_waveforms, require_done
from hemocal.solvers.run import Run
from hemocal.solvers.vtu import read_rows
from hemocal.waveforms import INLET, MMHG

Record = TypeVar("Record")
MIN_SNAPSHOTS = 4


@dataclass(frozen=True)
class Section:
    """(1, t) arrays at the times of the run's waveforms."""

    pressure: Array
    """mmHg."""
    flow: Array
    """mL/s, along the plane's normal."""
    area: float


@dataclass(frozen=True)
class WallShear:
    """Time-averaged wall shear stress, in dyn/cm^2, and the oscillatory shear index. Means are by area."""

    tawss_mean: float
    tawss_max: float
    osi_mean: float
    osi_max: float


@dataclass(frozen=True)
class Surface:
    points: Array
    triangles: Array
    pressure: Array
    """The time average at each point, in mmHg."""


class Snapshots:
    """The last cycle's VTU files, in the order of their times."""

    def __init__(self, run: Run) -> None:
        stored = sorted((time, run.folder / name) for name, time in run.outcome.snapshots.items())
        if len(stored) < MIN_SNAPSHOTS or not all(path.exists() for _, path in stored):
            raise HemocalError(
                f"The run in {run.folder} does not have its last cycle's VTU files, which planes, walls and "
                "exports need. Restore them, or observe the caps only."
            )
        self.paths = [path for _, path in stored]
        self.times = np.array([time for time, _ in stored])
        self.waveforms = read_waveforms(run)
        self.geometry = Geometry.load(run.case_folder)
        # The gaps are unequal where the increment does not divide the cycle.
        gaps = np.diff(self.times, append=self.times[0] + self.waveforms.period)
        self.weights = (gaps + np.roll(gaps, 1)) / (2 * self.waveforms.period)

    def read(self, nodes: Array, *names: str) -> Iterator[list[Array]]:
        return (read_rows(path, names, self.geometry.first_row + nodes) for path in self.paths)

    def at_every_step(self, values: Array) -> Array:
        period, steps = self.waveforms.period, self.waveforms.flow(INLET).shape[1]
        times = np.concatenate([self.times + shift for shift in (-period, 0, period)])
        return interpolate(np.arange(steps) * period / steps, times, np.tile(values, (3, 1)))


def plane_section(run: Run, origin: Sequence[float], normal: Sequence[float]) -> Section:
    """Mean pressure and flow where a plane cuts the vessel nearest to `origin` (in cm), and no other."""
    point, direction = np.array(origin, float), np.array(normal, float)
    if point.shape != (3,) or direction.shape != (3,) or not direction.any():
        raise HemocalError("A plane needs an origin and a non-zero normal, each of three numbers.")
    direction /= np.linalg.norm(direction)

    def compute(snapshots: Snapshots) -> Section:
        from hemocal.solvers.slicing import cut_nearest  # loads VTK

        nodes, areas = cut_nearest(snapshots.geometry, point, direction)
        integrals = [
            [areas @ pressure / areas.sum() / MMHG, areas @ velocity @ direction]
            for pressure, velocity in snapshots.read(nodes, "Pressure", "Velocity")
        ]
        pressure, flow = snapshots.at_every_step(np.array(integrals)).T[:, None]
        return Section(pressure, flow, float(areas.sum()))

    return _kept(run, Section, [point.tolist(), direction.round(12).tolist()], compute)


def wall_shear(run: Run, walls: Sequence[str] = ()) -> WallShear:
    """On the named walls together, or on all of them."""

    def compute(snapshots: Snapshots) -> WallShear:
        known = Case.from_file(run.folder / SOLVER_XML).walls
        for wall in sorted(set(walls) - set(known)):
            raise HemocalError(f"The 3D case has no wall '{wall}'. {suggest(wall, known)}")
        patch = snapshots.geometry.patch(*sorted(set(walls or known)))
        magnitude, vector = np.zeros(len(patch.nodes)), np.zeros((len(patch.nodes), 3))
        for weight, (shear,) in zip(snapshots.weights, snapshots.read(patch.nodes, "WSS"), strict=True):
            magnitude += weight * np.linalg.norm(shear, axis=1)
            vector += weight * shear
        steady = np.divide(
            np.linalg.norm(vector, axis=1), magnitude, np.ones_like(magnitude), where=magnitude > 0
        )
        osi = np.maximum(1 - steady, 0) / 2
        return WallShear(patch.mean(magnitude), float(magnitude.max()), patch.mean(osi), float(osi.max()))

    return _kept(run, WallShear, sorted(set(walls)), compute)


def surface_pressure(run: Run) -> Surface:
    """The model's outside, for pictures."""

    def compute(snapshots: Snapshots) -> Surface:
        nodes, triangles = np.unique(
            np.concatenate(list(snapshots.geometry.faces.values())), return_inverse=True
        )
        mean = np.zeros(len(nodes))
        for weight, (pressure,) in zip(snapshots.weights, snapshots.read(nodes, "Pressure"), strict=True):
            mean += weight * pressure / MMHG
        return Surface(snapshots.geometry.points[nodes], triangles.reshape(-1, 3), mean)

    return _kept(run, Surface, None, compute)


def export_xdmf(run: Run, path: str | Path) -> None:
    """The last cycle as a time series in CGS units: `path`, and a .h5 file of the same name beside it."""
    import meshio  # slow to import

    require_done(run)
    run, path = Run(run.folder.absolute()), Path(path).absolute()
    if path.suffix != ".xdmf":
        raise HemocalError(f"The export is XDMF, so name it {path.stem}.xdmf, not {path.name}.")
    if (arrays_file := path.with_suffix(".h5")).exists() and not path.exists():
        raise HemocalError(f"The export would replace {arrays_file}. Choose another name.")
    snapshots = Snapshots(run)
    geometry = snapshots.geometry
    nodes = np.arange(len(geometry.points))
    with snapshots.paths[0].open("rb") as stream:
        names = ["Pressure", "Velocity", *(["WSS"] if any(b'Name="WSS"' in line for line in stream) else [])]
    path.parent.mkdir(parents=True, exist_ok=True)
    # meshio puts the .h5 file in the working directory.
    with chdir(path.parent), meshio.xdmf.TimeSeriesWriter(path.name) as writer:
        writer.h5_file.attrs["solver"] = run.request.solver
        writer.write_points_cells(geometry.points, [("tetra", geometry.tetrahedra)])
        for time, arrays in zip(snapshots.times.tolist(), snapshots.read(nodes, *names), strict=True):
            writer.write_data(time, point_data=dict(zip(names, arrays, strict=True)))


def _kept(run: Run, kind: type[Record], question: object, compute: Callable[[Snapshots], Record]) -> Record:
    require_done(run)
    path = run.folder / "derived" / f"{kind.__name__.lower()}-{digest(question)[:16]}.h5"
    if not path.exists():
        hdf.save_record(path, compute(Snapshots(run)), solver=run.request.solver, run=run.request.key)
    return hdf.load_record(path, kind)
