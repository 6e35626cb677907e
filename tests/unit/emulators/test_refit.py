from dataclasses import replace

import numpy as np
import pytest
from circuit_models import fork
from refit_cases import Patient, Problem, altered, aortoiliac, aortoiliac_skeleton, at_caps

from hemocal import hdf, sample
from hemocal.circuits.network import Network
from hemocal.circuits.refit import take_runs
from hemocal.emulators.emulator import Emulator
from hemocal.emulators.refit import MOST_RUNS, Correction, _calibrated
from hemocal.inference.acquisition import ROUGH, look_ahead
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements


@pytest.fixture(scope="module")
def patient(shared_data):
    return Patient(Network.from_file(shared_data / "patients-0d/0162_3001.json"), seed=5)


@pytest.fixture(scope="module")
def problem(patient):
    return Problem(patient.network, [patient.network.outlets[:3], patient.network.outlets[3:]])


def fitted(problem, patient, x):
    return problem.fit(x, patient.run(problem.values(x), np.random.default_rng(0)))


def errors(problem, patient, x, at):
    """The errors at the points `at` after runs at x, and their stated standard deviations."""
    correction, low = fitted(problem, patient, x)
    inputs = problem.space.coordinates(at), low(at)
    truth = problem.measure(patient.solve(problem.values(at)))
    return truth - correction.predict(*inputs), np.sqrt(correction.variance(*inputs))


@pytest.mark.parametrize("with_file", [True, False])
def test_any_one_real_run_predicts_the_others_to_half_a_mmhg(shared_data, with_file):
    network, x, values, waves = aortoiliac(shared_data)
    problem = Problem(
        network if with_file else aortoiliac_skeleton(shared_data, network), [[o] for o in network.outlets]
    )
    for row in np.arange(len(x))[:, None]:
        run_values, run = take_runs(values, waves, row)
        correction, low = problem.fit(x[row], run, run_values)
        error = problem.measure(waves) - correction.predict(problem.space.coordinates(x), low(x, values))
        assert np.sqrt(np.mean(np.delete(error, row, axis=0)[:, :3] ** 2)) < 0.5


def test_the_stated_error_covers_the_true_one_and_narrows_as_runs_arrive(problem, patient):
    at, widths = problem.space.design(64, seed=8), []
    for runs in 1, 3, 10:
        error, std = errors(problem, patient, problem.space.design(runs, seed=0), at)
        assert np.mean(np.abs(error) < 1.645 * std) > 0.8
        assert np.sqrt(np.mean((error / std) ** 2)) > 0.1
        widths.append(std.mean(axis=0))
    assert (np.diff(widths, axis=0) < 0).all()


def test_runs_at_one_flow_split_leave_other_splits_in_doubt(problem, patient):
    x, at = problem.space.design(8, seed=0), np.array([[0.5, 2.0, 1.0], [2.0, 0.5, 1.0]])
    error, std = errors(problem, patient, x[:, [0, 0, 2]], at)
    assert (np.abs(error) < 3 * std).all()
    assert (std[:, 3] > 2 * errors(problem, patient, x, at)[1][:, 3]).all()


def test_a_held_out_prediction_never_saw_its_run(problem, patient):
    x = problem.space.design(4, seed=0)
    waves = patient.solve(problem.values(x))
    pressures = waves.pressures | {"inlet": waves.pressure("inlet") * [[1], [1], [1.05], [1]]}
    predictions = [
        problem.measure(runs) - problem.fit(x, runs)[0].held_out
        for runs in (waves, replace(waves, pressures=pressures))
    ]
    assert predictions[0][2] == pytest.approx(predictions[1][2], rel=1e-9)
    assert predictions[0][1] != pytest.approx(predictions[1][1], rel=1e-4)


def test_flow_fractions_err_in_opposition_and_pressures_together(problem, patient):
    correlation = fitted(problem, patient, problem.space.design(1, seed=0))[0].correlation
    assert correlation[3, 4] < -0.95
    assert correlation[1, 2] > 0.3
    assert np.diag(correlation) == pytest.approx(1)
    assert np.linalg.eigvalsh(correlation)[0] > 0


def test_an_output_that_the_circuit_cannot_follow_does_not_blur_the_others():
    residuals, variances = np.tile([1.0, 1.0, 1e4], (8, 1)), np.ones((8, 3))
    correction = Correction(None, None, np.eye(3), residuals, np.ones(3), np.ones(3))
    assert np.sqrt(_calibrated(correction, residuals, variances).inflation[0]) < 1.1


def test_runs_beyond_those_that_it_learns_from_still_test_it():
    problem = Problem(Network(fork()), [["LEFT"], ["RIGHT"]])
    x = problem.space.design(2 * MOST_RUNS, seed=0)
    correction, _ = problem.fit(x, at_caps(altered(problem.network, 0), problem.values(x)))
    assert correction.held_out.shape == (len(x), 5)
    assert np.abs(correction.held_out).max() < 0.1


def test_a_stored_emulator_calibrates_and_plans_runs(tmp_path):
    problem = Problem(Network(fork()), [["LEFT"], ["RIGHT"]])
    truth, x, true_x = (
        altered(problem.network, 0),
        problem.space.design(3, seed=0),
        np.array([[1.2, 0.8, 1.1]]),
    )
    waves = at_caps(truth, problem.values(x))
    correction, low = problem.fit(x, waves)
    hdf.save_record(
        tmp_path / "refit.h5", Emulator.wrap("refit", correction, x, problem.measure(waves), problem.space)
    )
    emulator = hdf.load_record(tmp_path / "refit.h5", Emulator)
    assert np.array_equal(emulator.error_correlation, problem.fit(x, waves)[0].correlation)
    covariance = emulator.covariance(x + 0.1, low(x + 0.1))
    assert np.einsum("mii->im", covariance) == pytest.approx(
        emulator.variance(x + 0.1, low(x + 0.1)), rel=1e-6
    )

    observed = problem.measure(at_caps(truth, problem.values(true_x)))[0]
    likelihood = Likelihood(Measurements.of(observed, 0.01 * observed), low, emulator, carry_error=True)
    samples = sample(likelihood, problem.space, 0, ROUGH).samples
    assert (np.abs(samples.mean(axis=(0, 1)) - true_x) < 0.5 * samples.std(axis=(0, 1))).all()
    assert look_ahead(likelihood, samples).error < 0.05
