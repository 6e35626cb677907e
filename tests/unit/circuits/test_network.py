import json
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from circuit_models import PULSE, fork, random_tree, windkessel
from hypothesis import given, settings
from hypothesis import strategies as st

from hemocal import Circuit, HemocalError
from hemocal.circuits.network import Network, branch_slot


def test_a_model_names_its_outlets_sites_and_values():
    network = Network(fork())
    assert network.is_tree and network.period == 0.8
    assert network.kinds == {"LEFT": "RCR", "RIGHT": "RESISTANCE"}
    assert {"inlet", "LEFT", "vessel1", "vessel1:in"} <= set(network.sites)
    assert network.outlets_below("vessel0") == ("LEFT", "RIGHT")
    assert network.outlets_below("vessel2") == ("RIGHT",)
    assert network.values["J", "R_poiseuille:vessel2"] == 20
    assert network.values["vessel2", "C"] == network.values["LEFT", "Pd"] == 0
    np.testing.assert_array_equal(network.inflow[1], PULSE)


def test_edits_reach_the_solver_input_and_leave_the_original_alone():
    network = Network(fork())
    edited = network.with_values({("LEFT", "Rd"): np.float32(7), branch_slot("J", "L", "vessel2"): 9.0})
    config = json.loads(json.dumps(edited.to_dict()))
    assert config["boundary_conditions"][1]["bc_values"]["Rd"] == 7
    assert config["junctions"][0]["junction_values"]["L"] == [0.5, 9]
    assert Network(config).values == edited.values
    network.to_dict()["vessels"].clear()
    assert Network(network.to_dict()).values == Network(fork()).values


def test_outlets_can_swap_names():
    config = fork() | {"initial_condition": {"pressure_c:LEFT": 1.0}}
    swapped = Network(config).renamed({"LEFT": "RIGHT", "RIGHT": "LEFT"})
    assert swapped.kinds == {"RIGHT": "RCR", "LEFT": "RESISTANCE"}
    assert swapped.outlets_below("vessel1") == ("RIGHT",)
    assert swapped.to_dict()["initial_condition"] == {"pressure_c:RIGHT": 1.0}


def test_a_file_as_simvascular_and_windows_save_it(tmp_path):
    config = random_tree(12, seed=0)
    text = json.dumps(config, indent=1)
    assert '"P_v"' in text and "NORMAL_JUNCTION" in text
    text = text.replace('"P_v"', '"Pv"').replace("NORMAL_JUNCTION", "internal_junction")
    (tmp_path / "model.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Network.from_file(tmp_path / "model.json").to_dict() == Network(config).to_dict()


INFLOW = ("boundary_conditions", 0, "bc_values")
LEFT = ("boundary_conditions", 1, "bc_values")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((*LEFT, "Rd"), -1.0, "'LEFT' has a negative resistance: Rd"),
        ((*LEFT, "C"), -1e-9, "'LEFT' has a negative capacitance"),
        (("vessels", 1, "zero_d_element_values", "R_poiseuille"), -3, "'vessel1' has a negative resistance"),
        ((*LEFT, "Rp"), "200", "'Rp' of 'LEFT' must be a finite number"),
        ((*LEFT, "Rp"), float("nan"), "'Rp' of 'LEFT' must be a finite number"),
        ((*LEFT, "rd"), 1.0, "Did you mean 'Rd'"),
        ((*INFLOW, "Q"), (-PULSE).tolist(), "'INFLOW' has the wrong sign"),
        ((*INFLOW, "Q"), [1.0, 2.0], "201 times in 't' and 2 values"),
        ((*INFLOW, "t", 0), 0.001, "'INFLOW' starts at 0.001"),
        ((*INFLOW, "t", 50), 0.0, "'INFLOW' must increase"),
        (("simulation_parameters", "cardiac_period"), 1.0, "0.8 s in 'INFLOW' but 1.0 s"),
        (("vessels", 2, "vessel_name"), "vessel1", "two blocks are called 'vessel1'"),
        (("vessels", 2, "vessel_name"), "inlet", "'inlet' is kept"),
        (("vessels", 2, "vessel_id"), 1, "share the vessel_id 1"),
        (("vessels", 1, "boundary_conditions", "outlet"), "LEFTT", "Did you mean 'LEFT'"),
        (("vessels", 2, "boundary_conditions", "outlet"), "LEFT", "'LEFT' has 2 upstream"),
        (("junctions", 0, "outlet_vessels"), [1, 7], "vessel_id 7"),
        (("junctions", 0, "junction_values", "L"), [1.0], "2 branches but 1 values of 'L'"),
    ],
)
def test_faults_are_refused_by_name(tmp_path, path, value, message):
    config = fork()
    reduce(getitem, path[:-1], config)[path[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(config))
    with pytest.raises(HemocalError, match=f"model.json: .*{message}"):
        Network.from_file(tmp_path / "model.json")


@pytest.mark.parametrize("text", ["", "[]", "{}", "3", json.dumps(windkessel())[:-40]])
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(HemocalError, match=r"model\.json"):
        Network.from_file(tmp_path / "model.json")


def paths(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 4)):
            yield (key,)
            yield from ((key, *rest) for rest in paths(node[key]))


DAMAGE = [
    "deleted",
    None,
    True,
    "",
    "LEFT",
    "vessel0",
    "RCR",
    -1,
    0,
    2,
    1.5,
    10**400,
    [],
    [0],
    [[]],
    {},
    {"a": 1},
]


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(paths(fork()))), st.sampled_from(DAMAGE))
def test_a_damaged_model_is_refused_or_still_solves(path, damage):
    config = fork()
    holder = reduce(getitem, path[:-1], config)
    if damage == "deleted":
        del holder[path[-1]]
    else:
        holder[path[-1]] = damage
    try:
        pressure = Circuit(Network(config)).solve().pressure("inlet")
    except HemocalError:
        return
    assert pressure.shape[0] == 1
