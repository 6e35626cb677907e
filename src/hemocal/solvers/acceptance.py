"""The checks that a run passes on its way into the store, whoever started it."""

from pathlib import Path

import numpy as np

from hemocal.solvers import checks
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.output import CapSeries, OutputFolder
from hemocal.solvers.reduction import Cycles, integrate_caps
from hemocal.solvers.run import Options


def examine(output: OutputFolder, samples: CapSeries, options: Options) -> tuple[Cycles, float | None]:
    """The run's cycles and their distance from the periodic state. Raises `BadRunError`."""
    case = output.case
    checks.check_plausible(samples, case)
    last_cycle = samples.steps[-1] - np.arange(case.steps_per_cycle)
    checks.check_convergence(output.residuals(), last_cycle, case, options.residual)
    cycles = Cycles.of(samples, case)
    distance = cycles.distance()
    # A wall that gives is still filling until the run is periodic.
    if case.rigid or (distance or 0) <= options.tolerance:
        checks.check_mass_balance(cycles.final(cycles.flow), case, options.mass_balance)
    return cycles, distance


def reduce_snapshots(output: OutputFolder, snapshots: dict[int, Path], geometry: Geometry) -> CapSeries:
    steps = np.array(list(snapshots), int)
    return CapSeries(steps, output.case.times(steps), *integrate_caps(snapshots, geometry, output.case.caps))


def last_snapshots(output: OutputFolder, samples: CapSeries, geometry: Geometry) -> dict[Path, float]:
    """The last cycle's VTU files, checked against `samples`, each with its time in the cycle."""
    case = output.case
    steps = set(samples.steps[samples.times > samples.times[-1] - case.period + case.time_step / 2].tolist())
    files = {step: path for step, path in output.snapshots().items() if step in steps}
    if not files:
        return {}
    reduced = reduce_snapshots(output, files, geometry)
    checks.check_agreement(samples, reduced, case)
    return dict(zip(files.values(), ((reduced.times + 1e-10) % case.period).round(9).tolist(), strict=True))
