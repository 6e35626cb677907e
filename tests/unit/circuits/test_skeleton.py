import numpy as np
import pytest
from circuit_models import PULSE, TIMES

from hemocal import Circuit, HemocalError
from hemocal.circuits.skeleton import network_from_caps
from hemocal.waveforms import MMHG

RCR = ("RCR", {"Rp": 400.0, "C": 2e-4, "Rd": 4000.0, "Pd": 0.0})


def skeleton(centroids, areas=None, outlet=RCR):
    outlets = {name: outlet for name in centroids if name != "inlet"}
    return network_from_caps(
        (TIMES, PULSE), outlets, areas or dict.fromkeys(centroids, 2.0), centroids, 1.06, 0.04
    )


def test_one_outlet_is_a_poiseuille_tube():
    network = skeleton({"inlet": (1, 1, 1), "out": (1, 4, 5)})
    waves = Circuit(network).solve()
    drop = MMHG * (waves.pressure("inlet") - waves.pressure("out")).mean()
    assert drop == pytest.approx(80 * 8 * np.pi * 0.04 * 5 / 2**2, rel=1e-3)
    assert network.values[network.vessels[0], "L"] == pytest.approx(1.06 * 5 / 2)


def test_side_branches_leave_the_trunk_in_order():
    ends = {"left": (-4, 0, 40), "arch": (3, 0, 4), "right": (4, 0, 40), "renal": (-4, 0, 20)}
    network = skeleton({"inlet": (0, 0, 0)} | ends)
    subtrees = {network.outlets_below(vessel) for vessel in network.vessels}
    assert network.outlets == tuple(ends)
    assert {group for group in subtrees if len(group) > 1} == {
        ("left", "right"),
        ("left", "right", "renal"),
        tuple(ends),
    }


@pytest.mark.parametrize("spread", [0, 10])
def test_many_caps_give_a_tree_that_carries_the_inflow_even_if_they_coincide(spread):
    rng = np.random.default_rng(0)
    centroids = {name: spread * rng.normal(size=3) for name in ["inlet", *map(str, range(150))]}
    network = skeleton(centroids, outlet=("RESISTANCE", {"R": 2e4, "Pd": 0.0}))
    waves = Circuit(network).solve()
    assert network.is_tree
    assert sum(map(waves.mean_flow, network.outlets)) == pytest.approx(80, rel=1e-6)


def test_a_cap_without_area_is_named():
    with pytest.raises(HemocalError, match="'out' has no area"):
        skeleton({"inlet": (0, 0, 0), "out": (0, 0, 5)}, {"inlet": 2.0, "out": 0.0})
