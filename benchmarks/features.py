"""Times every feature through each way that users reach it, on a small and a large input, with peak memory.

    python benchmarks/features.py [--peers] [WORD ...]

Each row is a fresh process, so start-up counts. WORDs choose rows. --peers goes on to the side-by-side benchmarks.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

HERE = Path(__file__).absolute().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from circuit_models import random_tree  # noqa: E402
from studies import BIN, PRESSURES, TOTALS, demo_study, edit, small_study, stored_runs  # noqa: E402

PEERS = ("paper", "fusion", "circuit", "sampler", "reduction")
PRELUDE = """
import numpy as np, hemocal
from scipy import stats
def priors(d): return {f"x{i}": stats.uniform(-1, 2) for i in range(d)}
def models(d, m):
    w = np.random.default_rng(0).normal(size=(d, m)) / d**0.5
    return (lambda x: np.sin(x @ w) + 0.2 * (x @ w) ** 2), (lambda x: 0.9 * np.sin(x @ w))
"""


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


def calibration(d, m, runs, method="auto"):
    return python(
        f"high, low = models({d}, {m}); observed = high(np.full((1, {d}), 0.3))[0]\n"
        f"hemocal.calibrate(high, priors({d}), observed, 0.05, low, {method!r}, {runs})"
    )


def circuit(folder, vessels, samples):
    (folder / f"tree{vessels}.json").write_text(json.dumps(random_tree(vessels, seed=11, kinds=("RCR",))))
    return python(
        f"c = hemocal.Circuit.from_file('tree{vessels}.json')\n"
        f"c.solve(np.random.default_rng(0).uniform(0.5, 2, ({samples}, len(c.outlets)))).pressure('inlet')"
    )


def rows(folder):
    """(label, command), in an order in which each finds what it needs. Set-up is not timed."""
    hemocal, snakemake = BIN / "hemocal", [BIN / "snakemake", "--cores", "2"]
    yield "command: --help", [hemocal, "--help"]
    yield "command: init, demo", [hemocal, "init", "fresh"]
    yield (
        "command: init --from, demo's case",
        [hemocal, "init", "own", "--from", HERE.parent / "config" / "case"],
    )
    demo = demo_study(folder / "demo")
    yield "command: check, demo", [hemocal, "check", demo]
    yield "command: run, demo", [hemocal, "run", demo]
    yield "command: run, demo with nothing to do", [hemocal, "run", demo]
    yield "snakemake: demo with nothing to do", [*snakemake, "--directory", demo, "-s", demo / "Snakefile"]
    yield "command: status, demo", [hemocal, "status", demo]
    edit(
        demo,
        observations=PRESSURES | {"right": {"flow_fraction": "cap_right_iliac", "value": 0.43, "std": 0.02}},
    )
    yield "command: run, demo after editing an observation", [hemocal, "run", demo]
    edit(demo, observations=PRESSURES)
    yield (
        "snakemake: demo after removing an observation",
        [*snakemake, "--directory", demo, "-s", demo / "Snakefile"],
    )
    edit(demo, sampler={"ess": 5000})
    yield "Python: Study.run, demo after editing the sampler", python("hemocal.Study('demo').run()")
    yield "Python: Study.posterior, demo", python("hemocal.Study('demo').posterior()")
    key = next((run.folder.name for run in stored_runs(demo)), "")
    yield "command: export, a demo run", [hemocal, "export", demo, key, "run.xdmf"]
    for runs in 10, 1000:
        study = small_study(
            folder / f"imported{runs}",
            runs,
            solver="svmultiphysics",
            parameters=TOTALS,
            observations=PRESSURES,
        )
        table = np.random.default_rng(0).uniform([0.7, 0.5, 110, 70], [1.4, 2, 150, 100], (runs, 4))
        np.savetxt(study / "runs.csv", table, delimiter=",", header=",".join([*TOTALS, *PRESSURES]))
        yield f"command: import, a table of {runs:,} runs", [hemocal, "import", study, study / "runs.csv"]

    subprocess.run([sys.executable, HERE / "big_job.py", folder / "job"], check=True)
    yield "command: init --from, a mesh of 5 million elements", [hemocal, "init", "big", "--from", "job"]
    if (folder / "big").exists():
        edit(
            folder / "big",
            solver="standin",
            observations=PRESSURES,
            design={"runs": 1},
            predictions={"shear": {"wall_shear_stress": "wall"}},
        )
    yield "command: check, 5 million elements", [hemocal, "check", "big"]
    yield "command: run, 5 million elements, 1 stand-in run, wall shear", [hemocal, "run", "big"]

    for runs in 10, 50:
        study = small_study(folder / f"runs{runs}", runs)
        yield f"command: {runs} stand-in runs alone", [hemocal, "run", study, "runs"]
    study = small_study(folder / "thousand", 1000)
    yield "command: dry run of 1,000 runs", [hemocal, "run", study, "-n"]
    yield "command: study of 1,000 stand-in runs", [hemocal, "run", study]
    yield "command: 1,000 runs with nothing to do", [hemocal, "run", study]

    for vessels in 15, 1500:
        yield f"Python: Circuit, {vessels:,} vessels, 1,000 samples", circuit(folder, vessels, 1000)
    times = np.linspace(0, 0.79, 100)
    np.savetxt(folder / "wave.csv", np.column_stack([times, 80 + 110 * np.sin(2 * np.pi * times / 0.8)]))
    study = demo_study(
        folder / "tree",
        solver=None,
        models={"low": "../../tree1500.json"},
        parameters={
            "R": {"scale": "resistance", "range": [0.5, 2]},
            "C": {"scale": "capacitance", "range": [0.5, 2]},
        },
        observations={"q": {"flow": "inlet", "waveform": "../../wave.csv", "std": 40, "points": 100}}
        | PRESSURES,
        **dict.fromkeys(["design", "methods", "predictions"]),
    )
    yield "command: 0D study, 1,500 vessels, 102 observations", [hemocal, "run", study]
    for draws in 0, 10**6:
        code = (
            "from hemocal.settings.sampler import Sampler\n"
            f"hemocal.sample(lambda x: -50 * x.sum(axis=1) ** 2, priors(5), settings=Sampler(draws={draws}))"
        )
        yield f"Python: sample, 5 parameters{', a million draws' if draws else ''}", python(code)
    for d, m, runs in (3, 3, 10), (15, 24, 250):
        code = (
            f"high, low = models({d}, {m})\n"
            f"x, new = np.split(np.random.default_rng(0).uniform(-1, 1, (10_000, {d})), [{runs}])\n"
            "hemocal.fit_emulator(x, high(x), low(x)).predict(new, low(new))"
        )
        yield f"Python: fit_emulator and predict, {d} inputs, {m} outputs, {runs} runs", python(code)
    yield "Python: calibrate, 3 inputs, 3 outputs, 10 runs", calibration(3, 3, 10)
    yield "Python: calibrate, 5 inputs, 100 outputs, 100 runs", calibration(5, 100, 100)
    yield "Python: calibrate, 8 inputs, 3 outputs, 1,000 runs", calibration(8, 3, 1000)
    for method in "BDF":
        yield f"Python: calibrate, Method {method}, 3 outputs, 100 runs", calibration(3, 3, 100, method)
    for d, runs in (2, [10, 100]), (12, [100, 10_000]):
        code = f"hemocal.estimate_mean(models({d}, 1), priors({d}), {runs})"
        yield f"Python: estimate_mean, {d} inputs, {runs[1]:,} cheap runs", python(code)


def timed(command, folder):
    """Wall and CPU seconds, and the peak memory of the largest process in MB."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read()[-4000:])
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def beside_peers(name):
    """These compare CPU time on one core, so several can run at once."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, HERE / f"{name}.py"], env=one_thread, text=True)


def main(words):
    floor = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"A child's peak memory starts from this process's own, about {floor:.0f} MB.\n")
    print("| Feature | Wall (s) | CPU (s) | Peak (MB) |\n|---|---|---|---|")
    chosen = [word for word in words if word != "--peers"]
    with tempfile.TemporaryDirectory() as scratch:
        for label, command in rows(Path(scratch)):
            if not chosen or any(word in label for word in chosen):
                print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(label, *timed(command, scratch)), flush=True)
    if "--peers" in words:
        with ThreadPoolExecutor(os.cpu_count()) as cores:
            for tables in cores.map(beside_peers, PEERS):
                print(tables, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
