"""The shared patient case through the real svMultiPhysics."""

import shutil

import numpy as np
import pytest
from studies import TOTALS, command, edit, small_study, snakemake, stored_runs

import hemocal

# What a converged run at the case's own outlet values gives at the inlet.
MEASURED = {"min": 96.1, "max": 129.7, "mean": 105.5}


@pytest.fixture
def patient(shared_data, tmp_path):
    case = shared_data / "aortoiliac" / "case"
    return small_study(
        tmp_path,
        runs=8,
        solver="svmultiphysics",
        models={"high": str(case / "solver.xml"), "low": str(case / "solver_0d.json")},
        parameters=TOTALS,
        observations={
            s: {"pressure": "inlet", "statistic": s, "value": p, "std": 2.5} for s, p in MEASURED.items()
        },
        methods=["C", "low"],
    )


@pytest.mark.skipif(not shutil.which("svmultiphysics"), reason="needs svmultiphysics on PATH")
def test_eight_runs_recover_the_resistance_that_0d_alone_misses(patient):
    snakemake(patient)
    study = hemocal.Study(patient)
    means = {method: study.posterior(method).samples[..., 0].mean() for method in ("auto", "C", "low")}
    assert [run.state for run in stored_runs(patient)] == ["done"] * 8
    assert means["C"] == pytest.approx(1, abs=0.02) and means["auto"] == pytest.approx(1, abs=0.02)
    assert means["low"] > 1.1


def test_runs_made_elsewhere_are_imported_once_and_count_toward_the_budget(patient, shared_data):
    (patient / "runs.csv").write_text("R_total,C_total,min,max (kPa),mean\n0.8,0.7,77,15,87\n")
    for _ in range(2):
        command(patient, "hemocal", "import", ".", shared_data / "aortoiliac" / "run", "runs.csv")
    assert snakemake(patient, "-n").count("rule simulate:") == 6
    edit(patient, design={"runs": 2}, methods=None)
    snakemake(patient, "results/svmultiphysics/dataset.h5")
    data = hemocal.Study(patient).dataset()
    np.testing.assert_allclose(data.x, [[1, 1], [0.8, 0.7]], rtol=1e-6)
    np.testing.assert_allclose(data.y, [list(MEASURED.values()), [77, 112.5, 87]], atol=0.05)
