"""Studies of every kind of model other than a 3D case."""

import json

import circuit_models
import numpy as np
import pytest
from studies import DEMO_CASE, PRESSURES, RIGHT, TOTALS, command, demo_study, edit, rules_in, snakemake

import hemocal
from hemocal.inference.comparison import compare

LINEAR = """
import numpy as np

def high(x):
    return np.column_stack([x[:, 0] + x[:, 1], x[:, 0] - x[:, 1], 3 * x[:, 0]])

def low(x):
    return 0.9 * high(x) + 0.1
"""
PLANE = {name: {"range": [-1, 1], "prior": "uniform"} for name in ("a", "b")}
SUM_AND_DIFFERENCE = {"sum": {"value": 0.4, "std": 0.1}, "difference": {"value": 0.2, "std": 0.1}}


def study_of(folder, **sections):
    empty = dict.fromkeys(["design", "methods", "predictions", "solver"])
    return hemocal.Study(demo_study(folder, **empty | sections))


def assert_exact(posterior):
    """a and b are half the sum and half the difference of two measurements."""
    assert posterior.samples.mean(axis=(0, 1)) == pytest.approx([0.3, 0.1], abs=0.01)
    assert posterior.samples.std(axis=(0, 1)) == pytest.approx([0.1 / np.sqrt(2)] * 2, rel=0.1)


def test_every_method_finds_the_exact_posterior_of_a_linear_function(tmp_path):
    (tmp_path / "linear_pair.py").write_text(LINEAR)
    methods = ["A", "B", "C", "D", "E", "F", "network", "cokriging"]
    study = study_of(
        tmp_path,
        models={"high": "linear_pair:high", "low": "linear_pair:low"},
        parameters=PLANE,
        observations=SUM_AND_DIFFERENCE,
        predictions={"triple": {"threshold": 0.9}},
        design={"runs": 16},
        methods=methods,
        training={"trials": 2},
    )
    study.run(cores=2)
    for method in ["auto", *methods]:
        assert_exact(study.posterior(method))
    summary = study.summary()
    assert all(found["hellinger"] < 0.1 for name, found in summary["methods"].items() if name != "A")
    assert abs(summary["methods"]["C"]["neighbour_kl"]) < 0.1
    (triple,) = summary["predictions"]
    assert (triple["mean"], triple["probability"]) == pytest.approx((0.9, 0.5), abs=0.04)

    edit(tmp_path, observations=SUM_AND_DIFFERENCE | {"sum": {"value": 0.4, "std": 0.2}})
    assert rules_in(snakemake(tmp_path, "-n")) == {"train_flow", "sample", "predict", "summarise", "report"}


def test_a_table_of_finished_runs(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (12, 2))
    rows = [";".join(f"{value:.8f}".replace(".", ",") for value in (b, a, a - b, a + b)) for a, b in x]
    (tmp_path / "runs.csv").write_text("\n".join(["My runs", "B;A;Difference;Sum", *rows]))
    study = study_of(
        tmp_path,
        models={"high": "../runs.csv"},
        parameters=PLANE,
        observations=SUM_AND_DIFFERENCE | {"sum": {"flow": RIGHT, "value": "24 mL/min", "std": "6 mL/min"}},
    )
    study.run(cores=2)
    np.testing.assert_allclose(study.dataset().x, x, atol=1e-8)
    assert_exact(study.posterior())

    # A run that fails leaves the earlier results on disk. They must not pass for the new table's.
    (tmp_path / "runs.csv").write_text("B;A;Difference;Sum\n0;1;1;\n1;0;-1;\n")
    snakemake(tmp_path, fails=True)
    for result in study.dataset, study.posterior, study.summary:
        with pytest.raises(hemocal.HemocalError, match=r"[Rr]un (it again|the study first)"):
            result()
    assert "Out of date" in command(tmp_path, "hemocal", "status", ".")


def test_three_runs_of_a_0d_truth_give_its_own_posterior(tmp_path):
    truth = json.loads((DEMO_CASE / "solver_0d.json").read_text())
    for vessel in truth["vessels"]:
        values = vessel["zero_d_element_values"]
        values.update(R_poiseuille=4 * values["R_poiseuille"] + 20, stenosis_coefficient=0.4, C=1e-6)
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    study = study_of(
        tmp_path,
        models={"high": "../truth.json", "low": "case/solver_0d.json"},
        design={"runs": 3},
        methods=["A", "low"],
    )
    study.run(cores=2)
    exact = study.posterior("A")
    assert (
        compare(exact, study.posterior()).hellinger
        < 0.05
        < 0.3
        < compare(exact, study.posterior("low")).hellinger
    )


def test_an_unreachable_target_heads_the_log_and_the_report_and_ranks_change_no_draw(tmp_path):
    observations = PRESSURES | {"<b>wild</b>": {"flow_fraction": RIGHT, "value": 0.9, "std": 0.01}}
    study = study_of(
        tmp_path, models={"low": "case/solver_0d.json"}, parameters=TOTALS, observations=observations
    )
    assert "No parameters in the prior meet '<b>wild</b>'" in command(tmp_path, "hemocal", "run", ".")
    assert not study.summary()["fits"] and not study.posterior().details["fits"]
    page = (tmp_path / "results" / "svzerod" / "report.html").read_text()
    assert "No parameters in the prior meet" in page and "<b>wild" not in page

    alone = study.posterior().samples
    snakemake(tmp_path, "-f", "results/svzerod/posteriors/auto.nc", "--set-threads", "sample=2")
    np.testing.assert_array_equal(study.posterior().samples, alone)


def test_a_model_with_merging_vessels_runs_through_svzerodsolver(tmp_path):
    vessel, junction = circuit_models.vessel, circuit_models.junction
    model = circuit_models.model(
        [circuit_models.condition("OUT", "RESISTANCE", R=1000.0)],
        [
            vessel(0, {"inlet": "INFLOW"}, R=50.0),
            vessel(1, R=200.0),
            vessel(2, R=200.0),
            vessel(3, {"outlet": "OUT"}, R=50.0),
        ],
        [junction("split", [0], [1, 2]), junction("merge", [1, 2], [3])],
    )
    (tmp_path / "loop.json").write_text(json.dumps(model))
    study = study_of(
        tmp_path,
        models={"low": "../loop.json"},
        parameters={"R": {"set": "resistance", "range": [500, 2500], "prior": "uniform"}},
        observations={
            "mean": {"pressure": "inlet", "statistic": "mean", "value": "120000 CGS", "std": "1600 CGS"}
        },
    )
    study.run(cores=2)
    # The mean inflow of 80 mL/s passes 200 in the vessels, and then R.
    samples = study.posterior().samples
    assert (samples.mean(), samples.std()) == pytest.approx((120000 / 80 - 200, 1600 / 80), abs=2)


def test_a_fault_in_a_model_reaches_the_caller_by_name(tmp_path):
    (tmp_path / "broken_model.py").write_text("def high(x):\n    return x * float('nan')\n")
    study = study_of(
        tmp_path,
        models={"high": "broken_model:high"},
        parameters=PLANE,
        observations=SUM_AND_DIFFERENCE,
        design={"runs": 4},
    )
    with pytest.raises(hemocal.HemocalError, match=r"models\.high holds NaN"):
        study.run(cores=1)
