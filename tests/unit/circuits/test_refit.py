from dataclasses import replace

import numpy as np
import pytest
from circuit_models import PULSE, condition, fork, model, random_tree, vessel, windkessel
from refit_cases import Patient, Problem, altered, aortoiliac, at_caps, inlet_pressures
from scipy.optimize import nnls

from hemocal import Circuit, HemocalError
from hemocal.circuits.network import Network
from hemocal.circuits.reference import check_against_reference
from hemocal.circuits.refit import refit, take_runs
from hemocal.circuits.refit_squares import nonnegative_minimum
from hemocal.waveforms import Waveforms


def each_outlet(network):
    return Problem(network, [[outlet] for outlet in network.outlets])


def errors(network, truth):
    """The worst error in inlet pressure (mmHg) and in a flow fraction (relative), at unseen outlet values."""
    problem = each_outlet(truth)
    values = problem.values(problem.space.design(8, seed=9))
    got, wanted = (problem.measure(Circuit(each).solve(values=values)) for each in (network, truth))
    return np.abs(got - wanted)[:, :3].max(), np.abs(got / wanted - 1)[:, 3:].max()


def refitted(network, truth, runs=1, step=1):
    problem = each_outlet(truth)
    values = problem.values(problem.space.design(runs, seed=0))
    return refit(network, values, at_caps(truth, values, step))


@pytest.mark.parametrize("seed", range(5))
def test_the_bounded_minimum_is_scipys(seed):
    rng = np.random.default_rng(seed)
    matrix, target = rng.normal(size=(60, 40)) + rng.normal(size=(60, 1)), rng.normal(size=60)
    assert nonnegative_minimum(matrix.T @ matrix, matrix.T @ target) == pytest.approx(nnls(matrix, target)[0])


@pytest.mark.parametrize("compliance", [0.0, 2e-5])
def test_one_run_recovers_a_single_vessel(compliance):
    true = {"R": 40.0, "L": 3.0, "stenosis_coefficient": 0.4, "C": compliance}
    truth = Network(windkessel(**true))
    fit = refitted(Network(windkessel(R=5.0, L=1.5, C=2e-6)), truth)
    assert dict(fit.network.values) == pytest.approx(dict(truth.values), rel=0.01)
    assert fit.misfit["OUT"] < 0.02


@pytest.mark.parametrize("compliance", [0, 1, 10])
def test_three_runs_predict_a_tree_with_every_kind_of_outlet_and_junction(compliance):
    network = Network(random_tree(30, seed=1))
    truth = altered(network, 0, compliance)
    assert set(network.kinds.values()) == {"RCR", "RESISTANCE", "CORONARY"}
    assert errors(network, truth)[0] > 5
    pressure, flow = errors(refitted(network, truth, runs=3).network, truth)
    assert pressure < 0.2
    assert flow < 0.002


def test_sixteen_time_points_are_enough():
    network = Network(fork())
    truth = altered(network, 0)
    assert errors(refitted(network, truth, runs=2, step=16).network, truth)[0] < 0.2


def test_an_exact_model_keeps_its_values():
    network = Network(random_tree(12, seed=2))
    assert dict(refitted(network, network).network.values) == pytest.approx(
        dict(network.values), rel=0.05, abs=0.01
    )


def test_steady_flow_fits_the_drop_and_leaves_inertia_alone():
    steady = np.full_like(PULSE, 80.0)
    network, truth = (Network(windkessel(steady, R=R, L=2.0)) for R in (5.0, 100.0))
    fit = refitted(network, truth)
    assert errors(fit.network, truth)[0] < 0.05
    assert all(np.isfinite(draws).all() for draws in fit.errors.values())


def test_the_runs_inflow_replaces_another():
    truth = Network(windkessel(1.3 * np.roll(PULSE[:-1], 20)[np.arange(201) % 200], L=2.0))
    assert errors(refitted(Network(windkessel(L=1.0)), truth).network, truth)[0] < 0.1


def test_a_vessel_value_that_the_runs_were_given_is_not_fitted():
    network, truth = Network(windkessel(L=1.0)), Network(windkessel(L=3.0))
    values = {("vessel0", "R_poiseuille"): np.array([50.0, 400.0])}
    fitted = refit(network, values, at_caps(truth, values)).network.values
    assert fitted["vessel0", "R_poiseuille"] == 5.0
    assert fitted["vessel0", "L"] == pytest.approx(3.0, rel=0.01)


def test_a_pressure_inside_the_tree_places_a_loss_among_vessels_in_series():
    def tube(first, second):
        vessels = [vessel(0, {"inlet": "INFLOW"}, first, L=1.0), vessel(1, {"outlet": "OUT"}, second, L=1.0)]
        joint = {
            "junction_name": "J",
            "junction_type": "NORMAL_JUNCTION",
            "inlet_vessels": [0],
            "outlet_vessels": [1],
        }
        return Network(model([condition("OUT", "RESISTANCE", R=1500.0)], vessels, [joint]))

    waves = at_caps(tube(5.0, 200.0), {})
    waves.pressures["vessel0"] = Circuit(tube(5.0, 200.0)).solve().pressure("vessel0")
    fitted = refit(tube(5.0, 5.0), {}, waves).network.values
    assert [fitted[f"vessel{i}", "R_poiseuille"] for i in (0, 1)] == pytest.approx([5, 200], rel=0.01)


def test_physics_that_it_lacks_leaves_a_physical_model_that_svzerodsolver_runs(shared_data):
    network = Network.from_file(shared_data / "patients-0d/0104_0001.json")
    values = each_outlet(network).values(np.ones((1, 6)))
    waves = Patient(network, seed=0).run(values, np.random.default_rng(0))
    fitted = refit(network, values, waves).network
    assert min(fitted.values.values()) >= 0
    assert all(fitted.values[name, "C"] == 0 < fitted.values[name, "L"] for name in fitted.vessels)
    assert inlet_pressures(Circuit(fitted).solve()) == pytest.approx(inlet_pressures(waves), abs=1)
    assert check_against_reference(Circuit(Network(fitted.to_dict())), workers=1)[0] < 0.05


def test_real_runs_show_the_lead_of_their_time_stepping(shared_data):
    """With a spectral radius of 0.5, generalised alpha has 1 - alpha_f = 1/3."""
    network, _, values, waves = aortoiliac(shared_data)
    assert refit(network, values, waves).lead == pytest.approx(0.0214 / 3, rel=0.1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda w: replace(w, period=1.0), "period is 1 s in the runs"),
        (lambda w: replace(w, flows=w.flows | {"LEFT": -w.flow("LEFT")}), "positive downstream"),
        (
            lambda w: replace(w, pressures=w.pressures | {"LEFT": np.nan * w.pressure("LEFT")}),
            "'LEFT' must be finite",
        ),
        (lambda w: replace(w, pressures={"inlet": w.pressure("inlet")}), "no waveform at 'LEFT'"),
        (lambda w: take_runs({}, w, np.array([0, 0]))[1], "for each of 2 runs"),
        (lambda w: Waveforms(w.period, {}, {"inlet": np.ones((1, 4))}), "8 time points"),
    ],
)
def test_runs_that_cannot_be_this_models_are_refused(spoil, message):
    network, values = Network(fork()), {("LEFT", "Rd"): np.array([3000.0])}
    with pytest.raises(HemocalError, match=message):
        refit(network, values, spoil(at_caps(network, values)))
