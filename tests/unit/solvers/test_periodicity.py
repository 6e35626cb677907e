import numpy as np
import pytest

from hemocal.solvers.outlets import Outlets
from hemocal.solvers.periodicity import distance_to_limit_cycle
from hemocal.waveforms import MMHG

STEPS = 80


def simulate(periods, offsets, cycles, chaos=0.0, seed=0):
    """Equal RCRs on one node, started `offsets` mmHg from periodic, with noise in the split and the inlet."""
    count, rng = len(offsets), np.random.default_rng(seed)
    proximal, distal = 200.0 * count, 2000.0 * count
    outlets = Outlets.of(
        {
            str(i): ("RCR", {"Rp": proximal, "C": periods / distal, "Rd": distal, "Pd": 0})
            for i in range(count)
        }
    )
    times = np.arange(1, cycles * STEPS + 1)[:, None] / STEPS
    offsets = MMHG * np.array(offsets)
    apart = periods * proximal / (proximal + distal)
    departure = (offsets - offsets.mean()) * np.exp(-times / apart)
    inflow, response = 50 + 40 * np.cos(2 * np.pi * times), 40 / (1 + 2j * np.pi * periods)
    shared = 2000 * (50 + (response * np.exp(2j * np.pi * times)).real) + offsets.mean() * np.exp(
        -times / periods
    )

    eddies = chaos * np.repeat(rng.normal(size=(len(times) // 4, count + 1)), 4, axis=0)
    split, wander = (
        (eddies[:, 1:] - eddies[:, 1:].mean(axis=1, keepdims=True)) * MMHG / proximal,
        np.zeros(count),
    )
    for row in range(len(times)):
        wander += (split[row] * distal / periods - wander / apart) / STEPS
        departure[row] += wander
    flow = inflow / count - departure / proximal + split
    pressure = shared + departure + proximal * flow
    inlet = pressure.mean(axis=1, keepdims=True) + MMHG * eddies[:, :1]
    return distance_to_limit_cycle(np.c_[inlet, pressure], np.c_[-inflow, flow], STEPS, 1.0, outlets) / MMHG


@pytest.mark.parametrize("periods", [0.8, 3, 35])
@pytest.mark.parametrize("cycles", [2, 4])
def test_the_distance_is_what_is_left_however_slowly_it_decays(periods, cycles):
    assert simulate(periods, [2, 2], cycles) == pytest.approx(2 * np.exp(-(cycles - 1) / periods), rel=0.05)


@pytest.mark.parametrize("cycles", [2, 4])
def test_a_transient_that_only_moves_blood_between_outlets_is_seen(cycles):
    assert simulate(33, [1, -1], cycles) == pytest.approx(np.exp(-(cycles - 1) / 3), rel=0.05)


@pytest.mark.parametrize("outlets", [2, 30])
def test_chaos_is_not_taken_for_a_transient(outlets):
    accepted = [simulate(3, [0] * outlets, 3, chaos=1.0, seed=seed) < 0.1 for seed in range(20)]
    assert np.mean(accepted) >= 0.8


def test_chaos_does_not_hide_a_slow_transient():
    assert min(simulate(10, [0.5, 0.5], 3, chaos=1.0, seed=seed) for seed in range(20)) > 0.35


def test_the_periodic_state_of_an_rcr_is_its_phasor():
    outlets = Outlets.of({"a": ("RCR", {"Rp": 100, "C": 1e-3, "Rd": 1000, "Pd": 500})})
    flow = 50 + 20 * np.sin(2 * np.pi * np.arange(32) / 32)
    expected = 500 + 1000 * (50 + (20 / (1 + 4j * np.pi)).imag)
    assert outlets.periodic_states(flow[:, None], 0.5)[0, 0, 0] == pytest.approx(expected)
