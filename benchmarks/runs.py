"""What a run costs beside its solver, and how well it knows when to stop: `python benchmarks/runs.py`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hemocal import hdf
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.settings.simulation import Simulation
from hemocal.solvers.case import Case
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.periodicity import distance_to_limit_cycle
from hemocal.solvers.prepare import prepare_case
from hemocal.solvers.render import capacitor_pressures, render
from hemocal.solvers.request import STANDIN, RunRequest
from hemocal.solvers.run import Run
from hemocal.solvers.standin.tree import Tree, save_tree
from hemocal.waveforms import MMHG

ROOT = Path(__file__).parents[1]
PATIENTS = ROOT.parent / "shared" / "data" / "patients-0d"
RUNS, STEPS, LONG_RUN = 8, 50, 150
TIMED = """
import os, sys
from hemocal.solvers.run import Run
from hemocal.solvers.simulate import simulate
simulate(Run(sys.argv[1]))
print(list(os.times()))
"""


def overhead(store):
    case = Case.from_file(ROOT / "config/case/solver.xml")
    network, key = Network.from_file(ROOT / "config/case/solver_0d.json"), case.key(store / "cache")
    prepare_case(case, store / "case")
    rows = []
    for factor in np.geomspace(0.7, 1.4, RUNS):
        values = {slot: value * (factor if slot[1][0] == "R" else 1) for slot, value in case.values.items()}
        waves, run = Circuit(network.with_values(values)).solve(), Run(store / f"{factor:.3f}")
        started = time.process_time()
        start = capacitor_pressures(case, values, {outlet: waves.flow(outlet) for outlet in case.outlets})
        render(run, RunRequest(STANDIN, key, values), store / "case", start, Simulation(), network)
        rendering = time.process_time() - started
        times = json.loads(
            subprocess.check_output([sys.executable, "-c", TIMED, run.folder]).splitlines()[-1]
        )
        rows.append([rendering, sum(times[:2]), sum(times[2:4])])
    print("| Part of a demo run | CPU s, median |\n|---|---|")
    for name, seconds in zip(
        ("render", "simulate, with the reduction", "stand-in"), np.median(rows, 0), strict=True
    ):
        print(f"| {name} | {seconds:.3f} |")


def stopping(path, scratch):
    """The cycle at which a warm run of the stand-in's physics stops, the first that it could, and its error."""
    network = Network.from_file(path)
    network = network.with_values({(vessel, "C"): 0 for vessel in network.vessels})
    blocks = {
        entry["bc_name"]: (entry["bc_type"], {"Pd": 0} | entry["bc_values"])
        for entry in network.to_dict()["boundary_conditions"]
        if entry["bc_name"] in network.outlets
    }
    save_tree(
        scratch, SimpleNamespace(outlets=tuple(blocks), outlet_blocks=blocks, inflow=network.inflow), network
    )
    tree, outlets, period = hdf.load_record(scratch, Tree), Outlets.of(blocks), network.period
    waves, state = Circuit(network).solve(), tree.rest()
    flows, capacitors, _ = tree.split(state)
    capacitors[:] = outlets.periodic_states(
        np.column_stack([waves.flow(name)[0] for name in blocks]), period
    )[0]

    times = np.arange(1, STEPS + 1) * period / STEPS
    inflows, sources = np.interp(times, *network.inflow), outlets.source(times - 1e-12)
    cycles, rows = int(min(LONG_RUN, 12 + 6 * outlets.time_constants.max() / period)), []
    for inflow, source in cycles * list(zip(inflows, sources, strict=True)):
        inlet = tree.step(state, outlets, inflow, source, period / STEPS, period)
        rows.append(
            [np.r_[inlet, capacitors[0, :, 0] + outlets.proximal * flows[0]], np.r_[-inflow, flows[0]]]
        )
    pressure, flow = np.array(rows).transpose(1, 0, 2)
    errors = np.abs(pressure.reshape(cycles, STEPS, -1) - pressure[-STEPS:]).max(axis=(1, 2)) / MMHG
    stop = next(
        cycle
        for cycle in range(2, cycles)
        if distance_to_limit_cycle(pressure[: cycle * STEPS], flow[: cycle * STEPS], STEPS, period, outlets)
        <= 0.1 * MMHG
    )
    return stop, 1 + np.argmax(errors <= 0.1), errors[stop - 1]


def main():
    with tempfile.TemporaryDirectory() as folder:
        overhead(Path(folder))
        rows = [stopping(path, Path(folder) / "tree.h5") for path in sorted(PATIENTS.glob("0*.json"))]
    if not rows:
        sys.exit(f"The second table needs the patient models in {PATIENTS}.")
    print(f"\n| Over {len(rows)} patient models | Mean | Largest |\n|---|---|---|")
    names = "cycles run", "cycles needed, in hindsight", "error when stopped, mmHg"
    for name, column in zip(names, np.transpose(rows), strict=True):
        print(f"| {name} | {column.mean():.3g} | {column.max():.3g} |")


if __name__ == "__main__":
    main()
