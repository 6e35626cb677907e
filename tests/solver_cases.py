"""Cases and runs for the tests of single 3D runs."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.settings.simulation import Simulation
from hemocal.solvers.case import Case
from hemocal.solvers.prepare import prepare_case
from hemocal.solvers.render import capacitor_pressures, render
from hemocal.solvers.request import RunRequest
from hemocal.solvers.run import Run

DEMO = Path(__file__).parents[1] / "config" / "case"
RIGHT, LEFT = "cap_right_iliac", "cap_left_iliac"


def copy_demo(folder, *edits):
    """A copy of the demo's case, with (pattern, replacement) edits to its solver.xml."""
    shutil.copytree(DEMO, folder)
    edit(folder / "solver.xml", *edits)
    return folder


def edit(path, *edits):
    text = path.read_text()
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text, count=1, flags=re.DOTALL)
        assert count, pattern
    path.write_text(text)


def setting(tag, value):
    return f"<{tag}>.*?</{tag}>", f"<{tag}>{value}</{tag}>"


def coupled_demo(folder, library="libsvzero_interface.so", *edits):
    """The demo with both outlets coupled to svZeroDSolver, the right one as a coronary."""
    interface = (
        "<svZeroDSolver_interface><Coupling_type>semi-implicit</Coupling_type>"
        f"<Configuration_file>outlets.json</Configuration_file><Shared_library>{library}</Shared_library>"
        "<Initial_flows>0</Initial_flows><Initial_pressures>0</Initial_pressures></svZeroDSolver_interface>"
    )
    links = [
        (
            "<Time_dependence>RCR.*?</RCR_values>",
            "<Time_dependence>Coupled</Time_dependence><Coupling_interface>"
            f"<svZeroDSolver_block>to_{name}</svZeroDSolver_block></Coupling_interface>",
        )
        for name in (RIGHT, LEFT)
    ]
    copy_demo(folder, ("<Add_BC", interface + "<Add_BC"), *links, *edits)
    times = np.linspace(0, 1, 51)
    model = json.loads((folder / "solver_0d.json").read_text())
    model["boundary_conditions"][1].update(
        bc_type="CORONARY",
        bc_values={"Ra1": 1400.0, "Ra2": 2200.0, "Rv1": 700.0, "Ca": 3e-5, "Cc": 2.5e-4, "P_v": 4000.0}
        | {"t": times.tolist(), "Pim": (4e4 * np.sin(np.pi * (times + 0.2)) ** 4).tolist()},
    )
    (folder / "solver_0d.json").write_text(json.dumps(model))
    block = {"type": "FLOW", "location": "inlet", "periodic": False, "values": {"t": [0, 1], "Q": [1, 1]}}
    coupling = {
        "simulation_parameters": {
            "coupled_simulation": True,
            "number_of_time_pts": 20,
            "output_all_cycles": True,
            "steady_initial": False,
        },
        "boundary_conditions": model["boundary_conditions"][1:],
        "external_solver_coupling_blocks": [
            {"name": f"to_{name}", "connected_block": name} | block for name in (RIGHT, LEFT)
        ],
        "junctions": [],
        "vessels": [],
    }
    (folder / "outlets.json").write_text(json.dumps(coupling))
    return folder


def new_run(store, source=DEMO, solver="standin", values=None, name="run", **settings):
    """A rendered run, warm-started from the 0D model beside the case."""
    case, values = Case.from_file(source / "solver.xml"), values or {}
    network = Network.from_file(source / "solver_0d.json")
    prepare_case(case, store / "case")
    waves = Circuit(network.with_values(values)).solve()
    start = capacitor_pressures(case, values, {outlet: waves.flow(outlet) for outlet in case.outlets})
    run, request = Run(store / name), RunRequest(solver, case.key(store / "cache"), case.values | values)
    render(run, request, store / "case", start, Simulation(**settings), network)
    return run


def largest_gap(first, second):
    """Between two runs' cap pressures, in mmHg."""
    return max(np.abs(first.pressure(site) - second.pressure(site)).max() for site in first.pressures)
