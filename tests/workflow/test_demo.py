import csv
import json
import shutil

import arviz
import h5py
import meshio
import numpy as np
import pytest
from solver_cases import edit as edit_file
from solver_cases import setting
from studies import (
    DEMO_CASE,
    LEFT,
    PRESSURES,
    RIGHT,
    TOTALS,
    command,
    edit,
    rules_in,
    snakemake,
    store_state,
    stored_runs,
)

import hemocal
from hemocal.circuits.network import Network
from hemocal.circuits.reference import solve_reference
from hemocal.inference.comparison import compare
from hemocal.solvers.case import Case
from hemocal.solvers.derived import wall_shear
from hemocal.solvers.meshes import cap_geometry
from hemocal.solvers.rcrt import read_rcrt

pytestmark = pytest.mark.xdist_group("demo")
FROM_SAMPLING = {"sample", "predict", "summarise", "report"}
FROM_GATHERING = FROM_SAMPLING | {"gather", "train"}


def change(study, old, new):
    edit_file(study / "config" / "config.yaml", (old, new))


def test_the_recommended_point_is_confirmed_by_a_run_that_meets_the_targets(finished_demo):
    study = hemocal.Study(finished_demo)
    summary, data = study.summary(), study.dataset()
    assert summary["fits"] and summary["stand_in"] and len(stored_runs(finished_demo)) <= 5
    assert data.purposes[:2] == ["design", "design"] and data.purposes[-1] == "confirming"
    assert not summary["confirming_run"]["stale"]
    np.testing.assert_allclose([p["recommended"] for p in summary["parameters"]], data.x[-1])
    assert (np.abs(data.y[-1] - [130, 85, 0.45]) < [2.5, 2.5, 0.02]).all()
    for quantity in summary["confirming_run"]["quantities"]:
        assert abs(quantity["result"] - quantity["predicted"]) < 4 * quantity["predicted_std"]


def test_results_open_elsewhere_and_say_that_they_are_not_3d(finished_demo):
    results, posterior = finished_demo / "results" / "standin", hemocal.Study(finished_demo).posterior()
    draws = arviz.from_netcdf(results / "posteriors" / "auto.nc")
    np.testing.assert_array_equal(draws.posterior["R_right"], posterior.samples[..., 0])
    assert arviz.rhat(draws).to_array().max() < 1.01 and arviz.ess(draws).to_array().min() > 3900
    for path in [results / "dataset.h5", *(run.waveforms_file for run in stored_runs(finished_demo))]:
        with h5py.File(path) as file:
            assert (file.attrs["solver"], file.attrs["format_version"]) == ("standin", 1)
    assert "stand-in" in (results / "report.html").read_text().partition("</title>")[0].lower()


def test_the_tuned_inputs_agree_and_run(finished_demo):
    tuned = finished_demo / "results" / "standin" / "tuned"
    with (tuned / "posterior.csv").open() as stream:
        table = {row["name"]: float(row["recommended"]) for row in csv.DictReader(stream)}
    rd = pytest.approx(3844 * table["R_right"])
    assert Case.from_file(tuned / "solver.xml").values[RIGHT, "Rd"] == rd
    assert Network.from_file(tuned / "solver_0d.json").values[RIGHT, "Rd"] == rd
    assert dict(read_rcrt(tuned / "rcrt.dat"))[RIGHT]["Rd"] == rd
    pressure = solve_reference(Network.from_file(tuned / "solver_0d_refitted.json")).pressure("inlet")
    assert (pressure.max(), pressure.min()) == pytest.approx((130, 85), abs=3)


def test_nothing_redoes_a_finished_run(demo):
    before, samples = store_state(demo), hemocal.Study(demo).posterior().samples
    assert "Nothing to be done" in command(demo, "hemocal", "run", ".")
    hemocal.Study(demo, solver="standin", design={"tolerance": 0.02}).run(options=["--dry-run"])
    assert "Up to date" in command(demo, "hemocal", "status", ".")
    for path in (demo / "config").rglob("*"):
        path.touch()
    shutil.rmtree(demo / ".snakemake")
    assert "simulate" not in rules_in(snakemake(demo, "-n", "-F"))
    shutil.rmtree(demo / "results")
    assert rules_in(snakemake(demo, "-F")) == FROM_GATHERING | {"check_circuit"}
    assert store_state(demo) == before
    np.testing.assert_array_equal(hemocal.Study(demo).posterior().samples, samples)


def test_a_posterior_that_uses_no_run_outlasts_new_runs(demo):
    study = hemocal.Study(demo)
    before = study.posterior("low").samples
    edit(demo, design={"runs": len(stored_runs(demo)) + 1})
    np.testing.assert_array_equal(study.posterior("low").samples, before)


def test_the_tuned_inputs_follow_a_setting_that_changes_no_result(demo):
    edit_file(demo / "config" / "case" / "solver.xml", setting("Number_of_time_steps", 1234))
    assert rules_in(snakemake(demo)) == {"summarise", "report"}
    assert "1234" in (demo / "results" / "standin" / "tuned" / "solver.xml").read_text()


def test_a_new_measurement_is_sampled_again_and_buys_nothing(demo):
    before, study = store_state(demo), hemocal.Study(demo)
    mean = study.posterior().samples[..., 0].mean()
    shutil.rmtree(demo / ".snakemake")
    change(demo, "value: '?0.45'?", "value: 0.40")
    with pytest.raises(hemocal.HemocalError, match="Run it again"):
        study.posterior()
    assert "Out of date: sample" in command(demo, "hemocal", "status", ".")
    tuned = demo / "results" / "standin" / "tuned"
    (own_run := tuned / "128-procs").mkdir()
    (own_run / "histor.dat").write_text("17 hours of work")
    its_input = (tuned / "solver.xml").read_text()
    assert rules_in(snakemake(demo)) == FROM_SAMPLING
    assert (own_run / "histor.dat").exists()
    assert (own_run / "solver.xml").read_text() == its_input != (tuned / "solver.xml").read_text()
    assert study.posterior().samples[..., 0].mean() > 1.05 * mean
    assert study.summary()["confirming_run"]["stale"] and store_state(demo) == before
    change(demo, "value: 0.40", "value: 0.45")
    assert rules_in(snakemake(demo, "-n")) == FROM_SAMPLING


def test_other_parameters_seed_and_quantities_reuse_the_stored_runs(demo):
    before, runs = store_state(demo), len(stored_runs(demo))
    observations = PRESSURES | {
        "mid": {"pressure": "mid", "statistic": "mean", "value": None},
        "left": {"flow": LEFT, "value": None},
        "cut": {"flow_fraction": "cut", "value": None},
    }
    inlet, right, left = cap_geometry(Case.from_file(DEMO_CASE / "solver.xml")).centroids.values()
    axis = (right + left) / 2 - inlet
    edit(
        demo,
        seed=2,
        parameters=TOTALS,
        observations=observations,
        planes={
            "mid": {"origin": (inlet + 0.2 * axis).tolist(), "normal": axis.tolist()},
            "cut": {"origin": [-2.2, 0, -4], "normal": [0, 0, 1]},
        },
        predictions={"shear": {"wall_shear_stress": "wall*"}},
    )
    assert not rules_in(snakemake(demo)) & {"design", "simulate"}
    study = hemocal.Study(demo)
    data, summary = study.dataset(), study.summary()
    assert data.x.shape == (runs, 2) and not data.exact.any() and store_state(demo) == before
    assert ((data.y[:, 1] < data.y[:, 2]) & (data.y[:, 2] < data.y[:, 0])).all()
    systolic, *_, cut = summary["observations"]
    assert systolic["emulator_std"] < 1 and cut["mean"] == pytest.approx(data.y[:, -1].mean(), abs=0.05)
    assert summary["fits"] and any("'shear' is not predicted" in note for note in summary["notes"])


def test_a_coarser_case_and_a_table_inform_a_prediction_that_only_3d_gives(demo):
    coarse = shutil.copytree(DEMO_CASE, demo / "config" / "coarse")
    edit_file(coarse / "solver.xml", setting("Time_step_size", 0.04))
    (demo / "config" / "oned.csv").write_text(
        "R_right,shear\n" + "".join(f"{r},{10 / r}\n" for r in np.linspace(0.7, 1.4, 9))
    )
    edit(
        demo,
        models={
            "high": "case/solver.xml",
            "low": "case/solver_0d.json",
            "oned": {"source": "oned.csv", "cost": 0.01},
            "coarse": {"source": "coarse/solver.xml", "runs": 3, "cost": 1},
        },
        predictions={"shear": {"wall_shear_stress": "wall*", "proxy": {"flow": RIGHT}, "under": "prior"}},
    )
    fine = stored_runs(demo)
    assert snakemake(demo).count("rule simulate:") == 3
    (shear,) = hemocal.Study(demo).summary()["predictions"]
    assert list(shear["runs"].items())[:3] == [("high", len(fine)), ("coarse", 3), ("oned", 9)]
    assert (
        shear["interval"][0] < np.median([wall_shear(run).tawss_mean for run in fine]) < shear["interval"][1]
    )


def test_without_a_0d_file_the_same_runs_give_the_same_posterior(demo):
    study = hemocal.Study(demo)
    with_file, before = study.posterior(), store_state(demo)
    edit(demo, models={"high": "case/solver.xml"})
    study.run(cores=2)
    assert compare(with_file, study.posterior()).hellinger < 0.05 and store_state(demo) == before


def test_only_a_higher_budget_buys_runs(demo):
    stored = len(stored_runs(demo))
    edit(demo, design={"runs": stored + 3})
    assert snakemake(demo, "-n").count("rule simulate:") == 3


def test_a_new_physical_case_needs_consent(demo):
    edit_file(demo / "config" / "case" / "solver.xml", setting("Density", 1.05))
    consent = snakemake(demo, "-n", fails=True).partition("new_case: ")[2].partition("`")[0]
    assert consent in command(demo, "hemocal", "status", ".", fails=True)
    edit(demo, new_case=consent)
    assert snakemake(demo, "-n").count("rule simulate:") == 2


def test_a_slip_stops_the_workflow_before_any_job(demo):
    change(demo, RIGHT, "cap_rihgt_iliac")
    output = snakemake(demo, fails=True)
    assert f"Did you mean '{RIGHT}'" in output and not rules_in(output)


def test_a_missing_solver_is_an_error_and_never_a_fallback(demo):
    options = "--config", "solver=svmultiphysics", "--set-resources", "simulate:executable=absent"
    assert "Cannot find the solver 'absent'" in command(demo, "hemocal", "run", ".", *options, fails=True)
    assert not list(demo.glob("store/svmultiphysics/runs/*"))


def test_a_run_exports_as_a_time_series(demo):
    run = stored_runs(demo)[0]
    command(demo, "hemocal", "export", ".", run.folder.name[:10], "run.xdmf")
    with meshio.xdmf.TimeSeriesReader(demo / "run.xdmf") as reader:
        assert reader.num_steps == len(json.loads((run.folder / "done.json").read_text())["snapshots"])
