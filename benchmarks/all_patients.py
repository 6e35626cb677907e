"""Calibrates every shared 0D patient model with `hemocal run`, to measurements made up from known values.

    python benchmarks/all_patients.py [MODEL ...]

Each study has a resistance per outlet and a total capacitance, and observes two pressures and up to ten flow shares.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

import hemocal

PATIENTS = Path(__file__).absolute().parents[2] / "shared" / "data" / "patients-0d"


def make_study(path, folder, rng):
    """The true parameters, drawn from the prior."""
    circuit = hemocal.Circuit.from_file(path)
    resistance, capacitance = 2 ** rng.uniform(-1, 1, (1, len(circuit.outlets))), 2 ** rng.uniform(-1, 1)
    waves = circuit.solve(resistance, np.full_like(resistance, capacitance))
    pressure, inflow = waves.pressure("inlet")[0], waves.mean_flow("inlet")[0]
    exact = {
        name: ({"pressure": "inlet", "statistic": name}, getattr(pressure, name)()) for name in ("max", "min")
    }
    exact |= {
        name: ({"flow_fraction": name}, waves.mean_flow(name)[0] / inflow) for name in circuit.outlets[:10]
    }
    observations = {}
    for name, (quantity, value) in exact.items():
        std = float(0.03 * pressure.max() if "pressure" in quantity else 0.05 * value)
        observations[name] = quantity | {"value": float(rng.normal(value, std)), "std": std}
    parameters, truth = {"R": {"scale": "resistance", "each": True, "range": [0.5, 2]}}, resistance[0]
    if set(circuit.network.kinds.values()) != {"RESISTANCE"}:
        parameters["C"], truth = {"scale": "capacitance", "range": [0.5, 2]}, np.append(truth, capacitance)
    content = {"models": {"low": str(path)}, "parameters": parameters, "observations": observations}
    (folder / "config").mkdir()
    (folder / "config" / "config.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return truth


def main(names):
    print(
        "| Model | Parameters | Wall (s) | R-hat | ESS | Fits | Truths in their 90% interval |\n"
        + "|---" * 7
        + "|"
    )
    for seed, path in enumerate(sorted(PATIENTS.glob("0*.json"))):
        if names and path.stem not in names:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            truth, started = make_study(path, Path(scratch), np.random.default_rng(seed)), time.perf_counter()
            study = hemocal.Study(scratch)
            study.run(cores=2, options=["--quiet", "all"])
            seconds, posterior = time.perf_counter() - started, study.posterior()
        lower, upper = np.quantile(posterior.samples, [0.05, 0.95], axis=(0, 1))
        found = posterior.diagnostics
        print(
            f"| {path.stem} | {len(truth)} | {seconds:.0f} | {found.rhat.max():.3f} | {found.least_ess:.0f} "
            f"| {posterior.details['fits']} | {np.count_nonzero((lower < truth) & (truth < upper))} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
