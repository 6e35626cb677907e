"""Accuracy and speed of `Circuit` beside svZeroDSolver, on the shared patients and on growing trees."""

# ruff: noqa: E402
import json
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import numpy as np
import svzerod
from circuit_models import random_tree

from hemocal import Circuit
from hemocal.circuits.network import Network
from hemocal.circuits.reference import low_pass, solve_samples
from hemocal.circuits.samples import gather_samples

PATIENTS = sorted((ROOT.parent / "shared/data/patients-0d").glob("0*.json"))
BATCH = 256


def cpu_seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def factors(circuit, count):
    return 4 ** np.random.default_rng(0).uniform(-1, 1, (2, count, len(circuit.outlets)))


def observe(circuit, r, c):
    waves = circuit.solve(r, c)
    return waves.pressure("inlet"), [waves.mean_flow(outlet) for outlet in circuit.outlets]


def seconds_per_sample(circuit, count):
    r, c = factors(circuit, count)
    return cpu_seconds(lambda: observe(circuit, r, c)) / count


def svzerod_seconds(network):
    """Building and running the solver, without reading its results."""
    config = network.to_dict()
    config["simulation_parameters"]["number_of_time_pts_per_cardiac_cycle"] = 101
    return cpu_seconds(lambda: svzerod.Solver(config).run())


def errors(circuit):
    r, c = factors(circuit, 4)
    pressure, flows = observe(circuit, r, c)
    reference = solve_samples(circuit.network, gather_samples(circuit.network, None, r, c), points=1024)
    expected = reference.pressure("inlet")
    peaks = [extreme(pressure, axis=1) - extreme(expected, axis=1) for extreme in (np.min, np.max)]
    flow = np.array(flows) / [reference.mean_flow(outlet) for outlet in circuit.outlets] - 1
    return [np.abs(error).max() for error in (low_pass(pressure) - low_pass(expected), peaks, 100 * flow)]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def patients():
    header(
        *("Model", "Vessels", "Pressure error, mmHg", "Uncut peak error, mmHg", "Flow error, %"),
        *("svZeroDSolver, ms", "Circuit, µs", "Ratio", "Ratio in batches of 8"),
    )
    ratios = []
    for path in PATIENTS:
        circuit = Circuit.from_file(path)
        accuracy = [f"{error:.3f}" for error in errors(circuit)]
        theirs = svzerod_seconds(circuit.network)
        ours, small = seconds_per_sample(circuit, BATCH), seconds_per_sample(circuit, 8)
        ratios.append(theirs / ours)
        speed = [f"{x:.0f}" for x in (1e3 * theirs, 1e6 * ours, theirs / ours, theirs / small)]
        row(path.stem, len(circuit.network.vessels), *accuracy, *speed)
    print(f"\nRatio: median {np.median(ratios):.0f}, worst {min(ratios):.0f}.")


def scaling():
    header("Vessels", "Outlets", "svZeroDSolver, ms", "Circuit, µs", "µs per vessel", "Ratio")
    for vessels in 15, 50, 150, 500, 1500:
        circuit = Circuit(Network(random_tree(vessels, seed=0)))
        ours, theirs = seconds_per_sample(circuit, 64), svzerod_seconds(circuit.network)
        speed = (
            f"{1e3 * theirs:.0f}",
            f"{1e6 * ours:.0f}",
            f"{1e6 * ours / vessels:.2f}",
            f"{theirs / ours:.0f}",
        )
        row(vessels, len(circuit.outlets), *speed)


def overheads():
    config = random_tree(40, seed=0)
    circuit = Circuit(Network(config))
    r, c = factors(circuit, 100_000)
    tracemalloc.start()
    observe(circuit, r, c)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    empty = cpu_seconds(lambda: observe(circuit, r[:0], c[:0]), repeats=100)
    script = (
        "import json, sys, time, hemocal; from hemocal.circuits.network import Network;"
        "hemocal.Circuit(Network(json.load(sys.stdin))).solve(); print(time.process_time())"
    )
    start = float(subprocess.check_output([sys.executable, "-c", script], input=json.dumps(config).encode()))
    header("40 vessels", "Measured")
    row("Peak memory of a batch of 100,000", f"{peak / 1e6:.0f} MB")
    row("Fixed cost of a call", f"{1e6 * empty:.0f} µs")
    row("Starting Python to the first solution, once compiled", f"{start:.2f} s")


if __name__ == "__main__":
    if PATIENTS:
        patients()
    scaling()
    overheads()
