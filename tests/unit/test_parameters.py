import numpy as np
import pytest
from scipy import stats
from studies import DEMO_CASE, LEFT, RIGHT, problem

from hemocal import HemocalError


def values(tmp_path, point, models=None, **parameters):
    sections = {"models": models, "design": {"runs": 1}} if models else {}
    entries = {name: {"range": [1e-6, 1e6]} | entry for name, entry in parameters.items()}
    return problem(tmp_path, parameters=entries, **sections).parameterised.parameterisation.at(
        np.array(point, float)
    )


def total(found, outlet):
    return found[outlet, "Rp"] + found[outlet, "Rd"]


def test_factors_that_meet_on_an_outlet_multiply_and_leave_its_capacitance(tmp_path):
    found = values(
        tmp_path, [2, 3], all={"scale": "resistance"}, one={"scale": "resistance", "outlets": "*right*"}
    )
    assert found == pytest.approx(
        {(RIGHT, "Rp"): 6 * 394, (RIGHT, "Rd"): 6 * 3844, (LEFT, "Rp"): 612, (LEFT, "Rd"): 5972}
    )


def test_each_makes_a_parameter_per_outlet(tmp_path):
    study = problem(tmp_path, parameters={"C": {"scale": "C", "each": True, "range": [0.5, 2]}})
    assert study.space.names == (f"C_{RIGHT}", f"C_{LEFT}")
    assert study.low.parameterisation.at(np.array([2.0, 1])) == {(RIGHT, "C"): 4.6e-4, (LEFT, "C"): 2.96e-4}


def test_a_subtree_names_the_outlets_below_a_vessel(tmp_path):
    study = problem(tmp_path)
    vessel = study.low.network.upstream[LEFT][0]
    assert {block for block, _ in values(tmp_path, [2], R={"scale": "Rd", "outlets": {"below": vessel}})} == {
        LEFT
    }


@pytest.mark.parametrize(("split", "exponent"), [("area", 2), ("murray", 3), (2.6, 2.6)])
def test_totals_are_split_by_a_power_of_the_radius(tmp_path, split, exponent):
    models = {"high": str(DEMO_CASE / "solver.xml")}
    found = values(
        tmp_path,
        [1500, 1e-3],
        models,
        R={"set": "resistance", "split": split},
        C={"set": "capacitance", "split": split},
    )
    study = problem(tmp_path, models=models, design={"runs": 1})
    areas = study.files.caps(study.case)["areas"]
    share = (areas[RIGHT] / areas[LEFT]) ** (exponent / 2)
    assert 1 / total(found, RIGHT) + 1 / total(found, LEFT) == pytest.approx(1 / 1500)
    assert found[RIGHT, "C"] + found[LEFT, "C"] == pytest.approx(1e-3)
    assert total(found, LEFT) / total(found, RIGHT) == pytest.approx(share)
    assert found[RIGHT, "C"] / found[LEFT, "C"] == pytest.approx(share)
    assert found[RIGHT, "Rd"] / found[RIGHT, "Rp"] == pytest.approx(3844 / 394)


@pytest.mark.parametrize(("verb", "expected"), [("set", 4), ("scale", 4 * 3844 / 394)])
def test_a_ratio_keeps_the_sum(tmp_path, verb, expected):
    found = values(tmp_path, [4, 2], ratio={verb: "ratio"}, R={"scale": "resistance"})
    assert found[RIGHT, "Rd"] / found[RIGHT, "Rp"] == pytest.approx(expected)
    assert total(found, RIGHT) == pytest.approx(2 * (394 + 3844))


def test_a_distal_pressure_is_in_mmhg_and_any_block_value_can_vary(tmp_path):
    found = values(tmp_path, [10, 7], wedge={"set": "distal_pressure"}, L={"set": "L", "blocks": "aorta"})
    assert found == pytest.approx({(RIGHT, "Pd"): 13332.2, (LEFT, "Pd"): 13332.2, ("aorta", "L"): 7})


def test_two_parameters_cannot_set_one_value(tmp_path):
    with pytest.raises(HemocalError, match="'a' already sets Rp"):
        values(tmp_path, [1, 1], a={"set": "resistance"}, b={"set": "Rp"})


def test_the_normal_priors_have_the_stated_moments(tmp_path):
    parameters = {
        "a": {"scale": "Rd", "prior": "lognormal", "mean": 2, "std": "30%"},
        "b": {"scale": "Rp", "prior": "normal", "mean": 1, "std": 0.5},
    }
    x = problem(tmp_path, parameters=parameters).space.design(2**14, seed=0)
    positive = stats.truncnorm(-2, np.inf, 1, 0.5)
    assert x.mean(axis=0) == pytest.approx([2, positive.mean()], rel=2e-3)
    assert x.std(axis=0) == pytest.approx([0.6, positive.std()], rel=5e-3)
