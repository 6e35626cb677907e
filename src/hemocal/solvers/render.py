"""The input files of one run."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.files import write_json, write_text
from hemocal.solvers import conditions
from hemocal.solvers import document as xml
from hemocal.solvers.case import COUPLING_FILE, SOLVER_XML, Case
from hemocal.solvers.coupling import INTERFACE
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.request import STANDIN, RunRequest
from hemocal.solvers.run import STOP_FILE, Options, Run
from hemocal.solvers.standin.tree import TREE_FILE, save_tree
from hemocal.waveforms import Slot

if TYPE_CHECKING:
    from hemocal.settings.simulation import Simulation

MIN_SNAPSHOTS = 20
"""In a cycle: fewer would miss the peaks on planes and walls."""
Pressures = Mapping[str, float | Sequence[float] | Array]


def capacitor_pressures(case: Case, values: Mapping[Slot, float], flows: Mapping[str, Array]) -> Pressures:
    """The warm start that goes with each outlet's periodic flow: (t,) mL/s, equally spaced from time 0."""
    table = np.column_stack([np.ravel(flows[outlet]) for outlet in case.outlets])
    state = Outlets.of(case.blocks_with(values)).periodic_states(table, case.period)[0]
    return dict(zip(case.outlets, state, strict=True))


def render(
    run: Run,
    request: RunRequest,
    case_folder: Path,
    initial_pressures: Pressures | None,
    simulation_settings: "Simulation",
    stand_in_network: Network | None = None,
) -> None:
    """Writes a run's inputs. Of a run that exists, only the settings change, and none once it is done.

    `initial_pressures` holds the pressure across each outlet's capacitor at time 0, in dyn/cm^2. A coronary
    outlet has two, across Ca and Cc: see `capacitor_pressures`.
    """
    if run.verdict == "done":
        return
    case = _prepared(case_folder, (case_folder / SOLVER_XML).stat().st_mtime_ns)
    if request.solver == STANDIN and not (case_folder / TREE_FILE).exists():
        save_tree(case_folder / TREE_FILE, case, stand_in_network)
    options = options_for(run, case_folder, simulation_settings)
    if run.request_file.exists():
        if run.request != request:
            raise HemocalError(f"{run.folder} holds another run. Name each folder after its request's key.")
        if run.options != options:
            write_json(run.options_file, asdict(options))
        return
    start = initial_pressures if simulation_settings.warm_start else None
    write_inputs(run, request, case, options, start or {})


def options_for(run: Run, case_folder: Path, settings: "Simulation") -> Options:
    relative = os.path.relpath(case_folder.resolve(), run.folder.resolve())
    if len(relative.split()) > 1:
        raise HemocalError(
            f"The solver cannot read a path with spaces, as from a run to its case: {relative}"
        )
    return Options(relative, **settings.model_dump(exclude={"warm_start"}))


def write_inputs(run: Run, request: RunRequest, case: Case, options: Options, start: Pressures) -> None:
    """`case` is the store's copy. request.json comes last: a folder that has it is complete."""
    for outlet, key in sorted(case.values.keys() - request.values.keys()):
        raise HemocalError(f"A run needs every outlet value, and lacks {key} of '{outlet}'.")
    root, coupling = case.edited(request.values)
    equation = xml.child(root, "Add_equation")
    for element in [*xml.file_elements(root), *equation.findall(f"{INTERFACE}/Shared_library")]:
        element.text = str(xml.locate(element, Path(options.case_folder)))
    _set_outputs(root, case, options)

    by_face = conditions.by_face(root, equation)
    states = {outlet: _both_pressures(case, request, outlet, start[outlet]) for outlet in start}
    for outlet, state in states.items():
        if (numbers := by_face[outlet].find("RCR_values")) is not None:
            xml.assign(numbers, Initial_pressure=float(state[0]))
            xml.remove(equation, "Initialize_RCR_from_flow")
    if coupling:
        xml.assign(xml.child(equation, INTERFACE), Configuration_file=COUPLING_FILE)
        if states:
            xml.remove(xml.child(equation, INTERFACE), "Initial_flows", "Initial_pressures")
            parts = (coupling.variables(face, states[face], 0.0) for face in coupling.links)
            coupling = coupling.started({name: x for part in parts for name, x in part.items()})
        write_text(run.folder / COUPLING_FILE, json.dumps(coupling.config))
    write_text(run.folder / SOLVER_XML, xml.to_text(root))
    write_json(run.options_file, asdict(options))
    write_json(run.request_file, request.to_dict())


def set_last_cycle(root: Element, case: Case, cycles: int, keep_all_cycles: bool) -> None:
    xml.assign(
        xml.child(root, xml.GENERAL),
        Number_of_time_steps=cycles * case.steps_per_cycle,
        Start_saving_after_time_step=1 if keep_all_cycles else (cycles - 1) * case.steps_per_cycle + 1,
    )


@lru_cache(maxsize=4)
def _prepared(case_folder: Path, _modified: int) -> Case:
    return Case.from_file(case_folder / SOLVER_XML)


def _both_pressures(case: Case, request: RunRequest, outlet: str, given: object) -> Array:
    pressures = np.ravel(np.asarray(given, float))
    if case.kinds[outlet] == "RESISTANCE":
        return np.array([request.values[outlet, "Pd"], 0])
    if not np.isfinite(pressures).all() or (case.kinds[outlet] == "CORONARY" and len(pressures) < 2):
        raise HemocalError(f"The warm start of '{outlet}' needs a finite pressure for each capacitor.")
    return np.r_[pressures, 0][:2]


def _set_outputs(root: Element, case: Case, options: Options) -> None:
    general, steps = xml.child(root, xml.GENERAL), case.steps_per_cycle

    def increment(tag: str, largest: int) -> int:
        return min(int(xml.word(general, tag, "0")) or largest, largest)

    # Without a named folder the solver writes to "<ranks>-procs", which shows how many ranks it sees.
    xml.remove(general, "Save_results_in_folder", "Restart_file_name", "Overwrite_restart_file")
    xml.remove(general, "Convert_BIN_to_VTK_format")
    xml.assign(
        general,
        Continue_previous_simulation=False,
        Searched_file_name_to_trigger_stop=STOP_FILE,
        Save_results_to_VTK_format=True,
        Name_prefix_of_saved_VTK_files="result",
        Increment_in_saving_VTK_files=increment("Increment_in_saving_VTK_files", steps // MIN_SNAPSHOTS or 1),
        Increment_in_saving_restart_files=increment("Increment_in_saving_restart_files", steps),
    )
    if abs(steps * case.time_step - case.period) > 1e-12:
        # Cycles can be compared step by step only if they are a whole number of steps long.
        xml.assign(general, Time_step_size=case.period / steps)
    set_last_cycle(root, case, 2, options.keep_all_cycles)

    equation = xml.child(root, "Add_equation")
    for output in equation.findall("Output"):
        if output.get("type") == "Boundary_integral":
            output.set("type", "B_INT")
        elif output.get("type") == "Alias":
            xml.remove(output, "Pressure", "Velocity", "WSS")
    for kind, tags in ("Spatial", ("Pressure", "Velocity", "WSS")), ("B_INT", ("Pressure", "Velocity")):
        xml.child(equation, "Output", type=kind)
        for output in equation.findall(f"Output[@type='{kind}']"):
            xml.assign(output, **dict.fromkeys(tags, True))
