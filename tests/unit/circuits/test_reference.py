import json
import os
import subprocess
import sys

import numpy as np
import pytest
import svzerod
from circuit_models import PERIOD, PHASE, PULSE, TIMES, condition, fork, junction, model, vessel, windkessel

from hemocal import Circuit, HemocalError
from hemocal.circuits import reference
from hemocal.circuits.network import Network
from hemocal.circuits.workers import call_in_worker
from hemocal.waveforms import MMHG


def test_a_capacitor_that_takes_hundreds_of_cycles_is_settled():
    config = windkessel(flow=80 + 50 * np.sin(PHASE))
    config["simulation_parameters"]["steady_initial"] = False
    pressure = reference.solve_reference(Network(config), {("OUT", "C"): np.array([0.1])}).pressure("inlet")
    assert pressure.mean() == pytest.approx((5000 + 80 * 1525) / MMHG, abs=0.01)


def test_a_written_model_asks_for_the_cycles_that_its_capacitor_needs():
    config = windkessel()
    config["simulation_parameters"] |= {"number_of_cardiac_cycles": 2, "steady_initial": False}
    network = Network(config)
    table = svzerod.simulate(reference.with_enough_cycles(network))
    periodic = Circuit(network).solve().pressure("inlet")
    assert np.mean(table["pressure_in"][1:]) / MMHG == pytest.approx(periodic.mean(), abs=0.1)


def test_a_pressure_inlet_drives_the_flow_of_theory():
    config = windkessel()
    drive = 1e5 + 2e4 * np.cos(PHASE)
    config["boundary_conditions"][0] = condition("INFLOW", "PRESSURE", t=TIMES.tolist(), P=drive.tolist())
    circuit = Circuit(Network(config))
    assert not circuit.batched
    flow = circuit.solve(resistance=[2.0]).flow("OUT")[0]
    impedance = 245 + 2800 / (1 + 2j * np.pi / PERIOD * 2.8)
    pulse = 2e4 / impedance * np.exp(2j * np.pi * np.arange(len(flow)) / len(flow))
    np.testing.assert_allclose(flow, 95000 / 3045 + pulse.real, atol=0.03)


def test_vessels_that_part_and_merge_share_the_flow_by_conductance():
    vessels = [
        vessel(0, {"inlet": "INFLOW"}),
        vessel(1, R=100.0),
        vessel(2, R=300.0),
        vessel(3, {"outlet": "OUT"}),
    ]
    junctions = [junction("part", [0], [1, 2]), junction("merge", [1, 2], [3])]
    circuit = Circuit(Network(model([condition("OUT", "RESISTANCE", R=1000.0)], vessels, junctions)))
    waves = circuit.solve(values={("vessel2", "R_poiseuille"): np.array([300.0, 100.0])})
    assert not circuit.batched
    np.testing.assert_allclose(
        waves.mean_flow("vessel1"), PULSE[:-1].mean() * np.array([0.75, 0.5]), rtol=1e-4
    )


def heart_loop():
    """A ventricle that pumps through two valves and two vessels back into itself."""
    valves = [("mitral", "vessel1", "ventricle"), ("aortic", "ventricle", "vessel0")]
    leaflets = {"Rmax": 1e6, "Rmin": 20.0, "Steepness": 0.005}
    return {
        "simulation_parameters": {
            "number_of_cardiac_cycles": 2,
            "number_of_time_pts_per_cardiac_cycle": 513,
            "cardiac_period": PERIOD,
            "steady_initial": False,
            "absolute_tolerance": 1e-6,
            "output_variable_based": True,
        },
        "boundary_conditions": [],
        "vessels": [vessel(0, R=60.0, C=1e-3), vessel(1, R=1400.0, C=2e-2)],
        "junctions": [junction("capillaries", [0], [1])],
        "valves": [
            {
                "name": name,
                "type": "ValveTanh",
                "params": leaflets | {"upstream_block": up, "downstream_block": down},
            }
            for name, up, down in valves
        ],
        "chambers": [
            {
                "name": "ventricle",
                "type": "ChamberElastanceInductor",
                "values": {"Emax": 3000.0, "Emin": 100.0, "Vrd": 10.0, "Vrs": 10.0, "Impedance": 0.1},
                "activation_function": {"type": "half_cosine", "t_active": 0.1, "t_twitch": 0.35},
            }
        ],
        "initial_condition": {"pressure_all": 15000.0, "Vc:ventricle": 160.0},
    }


def test_a_closed_loop_reaches_the_state_of_a_long_plain_run():
    config = heart_loop()
    waves = Circuit(Network(config)).solve()
    config["simulation_parameters"] |= {
        "number_of_cardiac_cycles": 100,
        "number_of_time_pts_per_cardiac_cycle": 2049,
    }
    solver = svzerod.Solver(config)
    solver.run()
    expected = solver.get_single_result("pressure:aortic:vessel0")[:-1:4] / MMHG
    assert expected.min() > 30
    np.testing.assert_allclose(waves.pressure("aortic")[0], expected, atol=0.05)
    assert waves.mean_flow("mitral") == pytest.approx(waves.mean_flow("aortic"), rel=1e-3)


def test_a_block_that_the_solver_rejects_is_bad_input():
    config = heart_loop()
    config["valves"][0]["type"] = "Trapdoor"
    with pytest.raises(HemocalError, match=r"svZeroDSolver rejects.*Trapdoor"):
        Circuit(Network(config)).solve()


def test_a_crash_loses_one_sample(monkeypatch, caplog):
    def crash_on_the_second(function, config, *arguments):
        if config["boundary_conditions"][1]["bc_values"]["Rd"] == 2000:
            return call_in_worker(os._exit, 139)
        return call_in_worker(function, config, *arguments)

    monkeypatch.setattr(reference, "call_in_worker", crash_on_the_second)
    waves = reference.solve_reference(Network(fork()), {("LEFT", "Rd"): np.array([1e3, 2e3, 3e3])}, workers=1)
    assert np.isnan(waves.pressure("inlet")).any(axis=1).tolist() == [False, True, False]
    assert "sample 2 of 3: it crashed" in caplog.text


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(heart_loop()))
    (tmp_path / "script.py").write_text(
        "import hemocal\nprint(hemocal.Circuit.from_file('model.json').solve().flow('inlet').shape)\n"
    )
    run = subprocess.run(
        [sys.executable, "-Wall", "script.py"], cwd=tmp_path, capture_output=True, check=True
    )
    assert (run.stdout.strip(), run.stderr) == (b"(1, 512)", b"")
