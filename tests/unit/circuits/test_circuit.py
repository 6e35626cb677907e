import json
import subprocess
import sys

import numpy as np
import pytest
from circuit_models import PERIOD, PHASE, fork, random_tree, windkessel
from hypothesis import given, settings
from hypothesis import strategies as st

from hemocal import Circuit, HemocalError
from hemocal.circuits import batch
from hemocal.circuits.network import Network
from hemocal.circuits.reference import check_against_reference, low_pass, solve_reference
from hemocal.waveforms import MMHG

OMEGA = 2 * np.pi / PERIOD


def factors(circuit, count, seed=0):
    return 4 ** np.random.default_rng(seed).uniform(-1, 1, (2, count, len(circuit.outlets)))


def phases(series):
    return np.linspace(0, 2 * np.pi, series.shape[1], endpoint=False)


def test_a_windkessel_has_the_impedance_of_theory():
    circuit = Circuit(Network(windkessel(flow=80 + 50 * np.cos(PHASE), R=5.0, L=2.0)))
    r, c = factors(circuit, 5)
    pressure = circuit.solve(r, c).pressure("inlet")
    distal = 1400 * r / (1 + 1j * OMEGA * 1400 * r * 1e-3 * c)
    pulse = 50 * (5 + 2j * OMEGA + 120 * r + distal) * np.exp(1j * phases(pressure))
    np.testing.assert_allclose(pressure, (5000 + 80 * (5 + 1520 * r) + pulse.real) / MMHG, atol=0.005)


def test_a_stenosis_loses_the_square_of_the_flow_in_either_direction():
    waves = Circuit(
        Network(windkessel(flow=20 + 100 * np.cos(PHASE), R=0.0, stenosis_coefficient=2.0))
    ).solve()
    loss = waves.pressure("inlet") - waves.pressure("OUT")
    flow = 20 + 100 * np.cos(phases(loss))
    np.testing.assert_allclose(loss[0], 2 * abs(flow) * flow / MMHG, atol=0.01)


def test_stenoses_that_dwarf_the_outlets_split_the_flow_by_their_square_roots():
    shorted = [slot for slot in Network(fork()).values if slot[1] != "C" or slot[0] != "LEFT"]
    values = dict.fromkeys(shorted, 0.0) | {("LEFT", "Rp"): 1e-3, ("RIGHT", "R"): 1e-3}
    values |= {("vessel1", "stenosis_coefficient"): 1.0, ("vessel2", "stenosis_coefficient"): 9.0}
    waves = Circuit(Network(fork())).solve(values=values)
    np.testing.assert_allclose(waves.flow("LEFT"), 0.75 * waves.flow("inlet"), atol=0.2)


def test_a_sharp_inflow_keeps_its_peaks():
    flow = np.where(np.arange(201) <= 70, 400 * np.sin(np.pi * np.arange(201) / 70), 0)
    network = Network(windkessel(flow=flow))
    ours, theirs = (
        Circuit(network).solve().pressure("inlet"),
        solve_reference(network, points=4000).pressure("inlet"),
    )
    assert ours.max() == pytest.approx(theirs.max(), abs=0.02)
    assert ours.min() == pytest.approx(theirs.min(), abs=0.15)


def test_every_patient_matches_the_converged_solver(shared_data):
    for name, expected in json.loads((shared_data / "patients-0d/expected.json").read_text()).items():
        circuit = Circuit.from_file(shared_data / f"patients-0d/{name}.json")
        waves = circuit.solve()
        pressure = low_pass(waves.pressure("inlet"))
        found = {"min": pressure.min(), "max": pressure.max(), "mean": pressure.mean()}
        assert found == pytest.approx(expected["inlet_pressure_mmhg"], abs=0.1), name
        flows = {outlet: waves.mean_flow(outlet)[0] for outlet in circuit.outlets}
        assert flows == pytest.approx(expected["mean_outlet_flow_ml_s"], rel=0.005), name


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 12), st.integers(0, 2**32))
def test_random_trees_match_svzerodsolver_at_every_site(vessels, seed):
    network = Network(random_tree(vessels, seed))
    rng = np.random.default_rng(seed)
    values = {slot: value * 2 ** rng.uniform(-1, 1, 1) for slot, value in network.values.items()}
    ours, theirs = Circuit(network).solve(values=values), solve_reference(network, values)
    for site in network.sites:
        np.testing.assert_allclose(low_pass(ours.pressure(site)), low_pass(theirs.pressure(site)), atol=0.05)
        np.testing.assert_allclose(low_pass(ours.flow(site)), low_pass(theirs.flow(site)), atol=0.2)
        np.testing.assert_allclose(ours.mean_flow(site), theirs.mean_flow(site), atol=0.01)


def test_the_check_sees_a_wrong_answer():
    circuit = Circuit(Network(fork()))
    values = {("LEFT", "C"): np.array([4e-4, 4e-2])}
    pressure, flow = check_against_reference(circuit, values)
    assert pressure < 0.02 and flow < 1e-3
    circuit.solve = Circuit(circuit.network.with_values({("LEFT", "Rd"): 2600})).solve
    pressure, flow = check_against_reference(circuit, values)
    assert pressure > 1 and flow > 0.01


def test_a_sample_is_the_same_in_any_batch_and_under_any_memory_limit(monkeypatch):
    circuit = Circuit(Network(random_tree(30, seed=1)))
    r, c = factors(circuit, 37)
    whole = circuit.solve(r, c)
    sites = ["inlet", "vessel3", "vessel7:in", *circuit.outlets]
    expected = {site: (whole.pressure(site), whole.flow(site), whole.mean_flow(site)) for site in sites}
    monkeypatch.setattr(batch, "_SPECTRA_BYTES", 10_000)
    for rows in [5], slice(1, 20), slice(None, None, -3):
        part = Circuit(circuit.network).solve(r[rows], c[rows])
        for site in sites:
            for read, full in zip((part.pressure, part.flow, part.mean_flow), expected[site], strict=True):
                np.testing.assert_array_equal(read(site), full[rows])


def test_pressure_is_smooth_in_the_parameters():
    circuit = Circuit(Network(fork()))
    r = np.column_stack([np.geomspace(0.25, 4, 4000), np.ones(4000)])
    jumps = np.diff(circuit.solve(r).pressure("inlet"), n=3, axis=0)
    assert np.abs(jumps).max() < 0.002


def test_a_sample_that_does_not_converge_goes_to_svzerodsolver(monkeypatch):
    circuit = Circuit(Network(fork()))
    r, c = factors(circuit, 3)
    plain = circuit.solve(r, c)
    solve_batch = batch.solve_batch

    def spoil_the_second(*arguments):
        solve_batch(*arguments)
        *_, (spectra, means, converged), _, _ = arguments
        spectra[:, 1], means[:, 1], converged[1] = 1e9, 1e9, False

    expected = plain.pressure("inlet"), plain.flow("LEFT"), plain.mean_flow("LEFT")
    monkeypatch.setattr(batch, "solve_batch", spoil_the_second)
    waves = circuit.solve(r, c)
    found = waves.pressure("inlet"), waves.flow("LEFT"), waves.mean_flow("LEFT")
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.3)


def test_a_model_with_no_stable_periodic_state_gives_nan():
    waves = Circuit(Network(fork())).solve(values={("vessel1", "stenosis_coefficient"): np.array([-20, 0.5])})
    assert np.isnan(waves.pressure("inlet")[0]).all() and np.isfinite(waves.pressure("inlet")[1]).all()


def test_batch_sizes():
    circuit = Circuit(Network(random_tree(5, seed=0, kinds=["RESISTANCE"])))
    ones = np.ones((3, len(circuit.outlets)))
    assert len(circuit.solve().flow("inlet")) == 1
    assert len(circuit.solve(capacitance=ones).flow("inlet")) == 3
    assert len(circuit.solve(ones[0], ones).flow("inlet")) == 3
    assert len(circuit.solve(ones[:0]).flow("inlet")) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resistance": [[1, -1]]}, "'RIGHT' has a negative resistance"),
        ({"resistance": [[1, 1, 1]]}, r"shape \(n, 2\)"),
        ({"capacitance": [[1, np.nan]]}, "NaN"),
        ({"resistance": np.ones((3, 2)), "capacitance": np.ones((2, 2))}, "equally many"),
        ({"values": {("LEFT", "Rdd"): [1.0]}}, "Did you mean 'Rd'"),
        ({"values": {("LEFT", "Pd"): [np.inf]}}, "'Pd' of 'LEFT' must be a finite"),
        ({"values": {("LEFT", "Pd"): ["high"]}}, "vector of numbers"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(HemocalError, match=message):
        Circuit(Network(fork())).solve(**arguments)


def test_an_unknown_site_is_refused():
    with pytest.raises(HemocalError, match="Did you mean 'LEFT'"):
        Circuit(Network(fork())).solve().flow("left")


def test_a_later_process_does_not_compile_again(tmp_path):
    Circuit(Network(fork())).solve()
    (tmp_path / "model.json").write_text(json.dumps(fork()))
    script = (
        "import hemocal; hemocal.Circuit.from_file('model.json').solve();"
        "from hemocal.circuits.harmonics import solve_batch as f; print(len(f.stats.cache_misses))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"0"
