"""Five runs of the real svMultiPhysics against a reference from 24, on the shared aorto-iliac case.

    python benchmarks/real_solver.py FOLDER

It needs `svmultiphysics` on PATH and about half an hour on two cores. FOLDER keeps the runs, so it can be resumed.
"""

import sys
from pathlib import Path

import numpy as np
import yaml

import hemocal
from hemocal.inference.comparison import compare

CASE = Path(__file__).absolute().parents[2] / "shared" / "data" / "aortoiliac" / "case"
COLD_CYCLES = 100 * 7  # the paper's 100 runs, at the 7 cycles that a cold start needs on this case
STUDY = {
    "solver": "svmultiphysics",
    "models": {"high": str(CASE / "solver.xml"), "low": str(CASE / "solver_0d.json")},
    "parameters": {
        "R_right": {"scale": "resistance", "outlets": ["cap_right_iliac"], "range": [0.7, 1.4]},
        "R_left": {"scale": "resistance", "outlets": ["cap_aorta_2"], "range": [0.7, 1.4]},
        "C_total": {"scale": "capacitance", "range": [0.5, 2]},
    },
    "observations": {
        "systolic": {"pressure": "inlet", "statistic": "max", "value": "130 mmHg", "std": "2.5 mmHg"},
        "diastolic": {"pressure": "inlet", "statistic": "min", "value": "96 mmHg", "std": "5%"},
        "right": {"flow_fraction": ["cap_right_iliac"], "value": 0.45, "std": 0.02},
    },
}


def finished(folder, **sections):
    (folder / "config").mkdir(parents=True, exist_ok=True)
    (folder / "config" / "config.yaml").write_text(yaml.safe_dump(STUDY | sections, sort_keys=False))
    study = hemocal.Study(folder)
    study.run(options=["--quiet", "all"])
    return study


def main(folder):
    # The reference shares no run with the study, and its emulator makes no use of the refit.
    reference = finished(folder / "reference", seed=7, design={"runs": 24}, methods=["cokriging"])
    few = finished(folder / "few", seed=1, design={"runs": 2, "max_runs": 5}, methods=["low"])
    exact = reference.posterior("cokriging")
    print("| Posterior | 3D runs | 3D cycles | Hellinger to the reference |\n|---|---|---|---|")
    for label, study, method in (
        ("`auto`, 24 runs", reference, "auto"),
        ("`auto`", few, "auto"),
        ("`low`", few, "low"),
    ):
        books = study.summary()["runs"][0] if method == "auto" else {"done": 0, "cycles": 0}
        distance = compare(exact, study.posterior(method)).hellinger
        print(f"| {label} | {books['done']} | {books['cycles']:g} | {distance:.3f} |")
    data = reference.dataset()
    error = np.sqrt(np.mean((few.posterior().predict(data.x) - data.y) ** 2, axis=0))
    print(f"\n{COLD_CYCLES / few.summary()['runs'][0]['cycles']:.0f} times fewer cycles than 100 cold runs.")
    print("RMS error on the reference's runs:", dict(zip(data.outputs, error.round(4).tolist(), strict=True)))
    print(
        "The reference's held-out error:",
        np.round(reference.summary()["methods"]["cokriging"]["held_out_rmse"], 4),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
