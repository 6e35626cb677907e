"""Runs that have no folder: those of functions and of tables."""

import numpy as np
import pytest
from studies import DEMO_CASE, PRESSURES, TOTALS, problem

from hemocal import HemocalError
from hemocal.pipeline.campaign import campaigns, inventory
from hemocal.pipeline.check import check_study
from hemocal.pipeline.digests import stage_digests
from hemocal.pipeline.gathering import gather
from hemocal.pipeline.importing import import_runs
from hemocal.pipeline.rounds import first_round

WRAPPER = "import physics\n\ndef high(x):\n    return physics.pressure(x)\n"


def function_study(folder, physics, name="a", **model):
    (folder / "wrapper.py").write_text(WRAPPER)
    (folder / "physics.py").write_text(f"import numpy as np\n\ndef pressure(x):\n    {physics}\n")
    return problem(
        folder,
        models={"high": {"source": "wrapper:high"} | model},
        parameters={name: {"range": [1, 2]}},
        observations={"p": {"value": 120, "std": 2}},
        design={"runs": 8},
    )


def run(study):
    first_round(study)
    return gather(study)


def test_an_edit_to_an_imported_module_is_noticed_but_a_comment_or_a_new_name_is_not(tmp_path):
    before = run(function_study(tmp_path, "return 100 * x"))
    tidied = function_study(tmp_path, "return 100*x  # mmHg", name="b")
    assert campaigns(tidied)[0].complete
    np.testing.assert_array_equal(gather(tidied).x, before.x)
    np.testing.assert_allclose(run(function_study(tmp_path, "return 70.0 * x")).y, 70 * before.x)


def test_a_function_may_work_in_place(tmp_path):
    data = run(function_study(tmp_path, "x *= 100; return x"))
    np.testing.assert_allclose(data.y, 100 * data.x)


def test_a_nan_fails_its_own_run_only(tmp_path):
    study = function_study(tmp_path, "return np.where(x < 2**0.5, x, np.nan)")
    assert len(run(study).x) == 4  # a Sobol design of 8 has four points in each half
    assert campaigns(study)[0].complete


def test_a_costly_function_keeps_the_runs_before_an_exception(tmp_path):
    physics = "np.savetxt(log := open(__file__ + '.log', 'a'), x); assert log.tell() < 80; return x"
    study = function_study(tmp_path, physics, cost=1)
    with pytest.raises(AssertionError):
        first_round(study)
    assert len(gather(study).x) == 3  # 25 characters a call


def case_study(folder, **sections):
    return problem(
        folder, **{"models": {"high": str(DEMO_CASE / "solver.xml")}, "design": {"runs": 2}} | sections
    )


def test_importing_a_table_again_corrects_it(tmp_path):
    study, table = case_study(tmp_path), tmp_path / "runs.csv"
    rows = ",".join([*TOTALS, *PRESSURES]) + "\n1,1,{},80\n1.2,1,135,95\n1.2,1,135,95\n"
    table.write_text(rows.format(210))
    assert "2 run(s) imported" in import_runs(study, [table], False)[0]
    before = inventory(campaigns(study))
    table.write_text(rows.format(120))
    assert "0 run(s) imported, 1 corrected, and 1 already" in import_runs(study, [table], False)[0]
    assert gather(study).y.tolist() == [[120, 80], [135, 95]]
    assert inventory(campaigns(study)) != before

    table.write_text(rows.format(120) + "1,1,125,80\n")
    with pytest.raises(HemocalError, match="line 5: an earlier row"):
        import_runs(study, [table], False)


def test_a_further_table_is_never_passed_over_in_silence(tmp_path):
    (tmp_path / "old.csv").write_text("R_total,C,TAWSS\n1,1,20\n1.2,1,21\n")
    sections = {"models": {"high": str(DEMO_CASE / "solver.xml"), "old": "old.csv"}, "solver": "standin"}
    with pytest.raises(HemocalError, match=r"models\.old: it gives nothing"):
        case_study(tmp_path, predictions={"wss": {"wall_shear_stress": "wall"}}, **sections)
    study = case_study(tmp_path, predictions={"tawss": {"wall_shear_stress": "wall"}}, **sections)
    said = "\n".join(check_study(study, {}))
    assert "no column for C_total" in said and "draws on high and old" in said


def table_study(folder, rows, **models):
    (folder / "runs.csv").write_text("a,b,p,q\n" + "".join(f"{a},{b},{100 * a},{b}\n" for a, b in rows))
    return problem(
        folder,
        models={"high": "runs.csv"} | models,
        parameters={"a": {"range": [1, 2]}, "b": {"range": [1, 2]}},
        observations={"p": {"pressure": "arm", "statistic": "max", "value": 120, "std": 2}},
        predictions={"q": {}},
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, 1), (1.5, 1), (2, 1)], "never varies b,"),
        ([(1, 1), (1.5, 1.5), (2, 2)], "never varies a apart from b"),
        ([(1, 1), (1500, 2), (2, 1)], "line 3: 150000 is too large for a pressure"),
    ],
)
def test_a_table_that_would_mislead_is_refused(tmp_path, rows, message):
    with pytest.raises(HemocalError, match=message):
        table_study(tmp_path, rows)


def test_a_low_function_need_not_return_the_predictions(tmp_path):
    (tmp_path / "cheap.py").write_text("def low(x):\n    return 95 * x[:, :1]\n")
    study = table_study(tmp_path, [(1, 1), (1.5, 2), (2, 1)], low="cheap:low")
    assert "predictions.q draws on high." in check_study(study, {})


def test_the_order_of_a_functions_predictions_counts(tmp_path):
    (tmp_path / "model.py").write_text("def f(x):\n    return x * [1, 2, 3]\n")
    sections = {"models": {"low": "model:f"}, "parameters": {"a": {"range": [1, 2]}}}
    first, second = (
        stage_digests(
            problem(tmp_path, observations={"p": {"value": 1, "std": 1}}, predictions=order, **sections)
        )
        for order in ({"q": {}, "r": {}}, {"r": {}, "q": {}})
    )
    assert first["sample"] == second["sample"] and first["predict"] != second["predict"]
