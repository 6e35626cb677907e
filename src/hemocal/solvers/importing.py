"""Taking a result folder that the user already has into the store."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hemocal.errors import HemocalError
from hemocal.settings.simulation import Simulation
from hemocal.solvers import acceptance
from hemocal.solvers import document as xml
from hemocal.solvers.case import SOLVER_XML, Case
from hemocal.solvers.checks import BadRunError, check_outlet_values
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.output import HISTORY_FILE, CapSeries, OutputFolder
from hemocal.solvers.prepare import prepare_case
from hemocal.solvers.reduction import Cycles, write_waveforms
from hemocal.solvers.render import options_for, write_inputs
from hemocal.solvers.request import SVMULTIPHYSICS, RunRequest
from hemocal.solvers.run import Options, Outcome, Run

_IMPORTED = "imported"
_MIN_SAMPLES_PER_CYCLE = 16


def import_run(
    case: Case,
    solver_xml: Path,
    results_folder: Path,
    *,
    case_folder: Path,
    run_folder: Callable[[RunRequest], Path],
    cache_dir: Path,
    settings: Simulation | None = None,
    assume_periodic: bool = False,
) -> Run:
    """Checks results as a run of ours is checked, and stores their last cycle. The originals are left alone.

    `solver_xml` is the input that gave the results: the same case as `case`, with any outlet values.
    `run_folder` says where the store keeps a request. `assume_periodic` accepts results that hold too
    little of the cycle before the last to tell.
    """
    own = _read_input(solver_xml, case)
    if (key := own.key(cache_dir)) != case.key(cache_dir):
        raise HemocalError(
            f"{solver_xml} is not the study's case: its mesh, inflow, time step, physics or solver "
            "tolerances differ. Only outlet values and output options may."
        )
    output = OutputFolder(results_folder, own)
    if output.is_standin():
        raise HemocalError(f"{results_folder} was written by the stand-in, so it holds no 3D results.")
    request = RunRequest(SVMULTIPHYSICS, key, own.values)
    run = Run(run_folder(request))
    if run.verdict == "done":
        return run

    prepare_case(case, case_folder)
    options, geometry = options_for(run, case_folder, settings or Simulation()), Geometry.load(case_folder)
    try:
        samples = _read_samples(output, geometry)
        cycles, distance = _accept(output, samples, options, assume_periodic)
        snapshots = acceptance.last_snapshots(output, samples, geometry)
    except BadRunError as error:
        raise HemocalError(f"Cannot import {results_folder}: {error}") from None

    with run.claim() as lock:
        if lock is None:
            raise HemocalError(
                f"Cannot import {results_folder}: the same run is being solved in {run.folder}."
            )
        (run.folder / _IMPORTED).mkdir(exist_ok=True)
        for path in [*snapshots, *output.tables, *results_folder.glob(HISTORY_FILE)]:
            shutil.copyfile(path, run.folder / _IMPORTED / path.name)
        write_inputs(run, request, Case.from_file(case_folder / SOLVER_XML), options, {})
        write_waveforms(run, cycles)
        names = {f"{_IMPORTED}/{path.name}": phase for path, phase in snapshots.items()}
        run.close(Outcome(None, cycles.count, run.progress.core_hours, distance, names))
        run.retry()
    return run


def _read_input(solver_xml: Path, case: Case) -> Case:
    """The solver resolves paths from where it was started, which was often the case's own folder."""
    mesh = xml.read_document(solver_xml, solver_xml.parent).find("Add_mesh/Mesh_file_path")
    beside = mesh is not None and xml.locate(mesh, solver_xml.parent).exists()
    return Case.from_file(solver_xml, None if beside else case.folder)


def _read_samples(output: OutputFolder, geometry: Geometry) -> CapSeries:
    if samples := output.read_tables():
        return samples
    # Files beyond the input's last step are left over from a longer run.
    last = int(xml.word(output.case.general, "Number_of_time_steps", "0"))
    if snapshots := {step: path for step, path in output.snapshots().items() if step <= last}:
        return acceptance.reduce_snapshots(output, snapshots, geometry)
    raise BadRunError("it holds neither the solver's boundary tables nor its VTU files.")


def _accept(
    output: OutputFolder, samples: CapSeries, options: Options, assume_periodic: bool
) -> tuple[Cycles, float | None]:
    case = output.case
    gaps = np.diff(samples.times[samples.times > samples.times[-1] - 2 * case.period])
    if (
        not gaps.size
        or gaps.max() > case.period / _MIN_SAMPLES_PER_CYCLE
        or gaps.sum() + 1.01 * gaps.max() < case.period
    ):
        raise BadRunError(f"it needs a whole last cycle, saved at {_MIN_SAMPLES_PER_CYCLE} times or more.")
    cycles, distance = acceptance.examine(output, samples, options)
    if cycles.count < 1.5:
        raise BadRunError("it ends too soon after its first cycle, which rings from the sudden start.")
    if distance is None and not assume_periodic:
        raise BadRunError(
            "it holds only its last cycle, which cannot show that it is periodic. Add its boundary tables or "
            "the cycle before, or import it with assume_periodic."
        )
    if distance and distance > options.tolerance:
        raise BadRunError(
            f"it is not periodic: about {distance:.2g} mmHg of transient is left. Run it for longer, or "
            "raise simulation.tolerance."
        )
    check_outlet_values(cycles.final(cycles.pressure), cycles.final(cycles.flow), case)
    return cycles, distance
