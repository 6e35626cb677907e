import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from hemocal import HemocalError, fit_emulator, hdf
from hemocal.emulators import choice
from hemocal.emulators.choice import choose
from hemocal.emulators.emulator import Emulator
from hemocal.emulators.scaling import Scaling
from hemocal.emulators.validation import Validated, error_correlation
from hemocal.settings.training import Training
from hemocal.space import Space

X, NEW = np.random.default_rng(0).uniform(1, 2, (2, 16, 2))


def high(x):
    return np.column_stack([1e6 * (x[:, 0] + x[:, 1] ** 2), 1e-6 * x[:, 0] * x[:, 1], np.full(len(x), 0.1)])


def low(x):
    return 0.9 * high(x)


def with_errors(method, size, runs=16):
    """An emulator of the first `runs` rows whose held-out errors have the given size."""
    model = Validated(None, False, size * high(X[:runs]).std(axis=0) * np.ones((runs, 1)))
    return Emulator.wrap(method, model, X[:runs], high(X[:runs]), None)


@pytest.mark.parametrize("method", ["auto", "cokriging", "network", "C"])
def test_outputs_of_any_size_are_learned_and_survive_storage(method, tmp_path):
    emulator = fit_emulator(X, high(X), low(X), method)
    assert emulator.predict(NEW, low(NEW)) == pytest.approx(high(NEW), rel=5e-3)
    hdf.save_record(tmp_path / "emulator.h5", emulator)
    loaded = hdf.load_record(tmp_path / "emulator.h5", Emulator)
    assert loaded.predict(NEW, low(NEW)) == pytest.approx(emulator.predict(NEW, low(NEW)), rel=1e-12)
    assert loaded.variance(NEW, low(NEW)) == pytest.approx(emulator.variance(NEW, low(NEW)), rel=1e-3)


def test_method_low_returns_the_low_fidelity_values():
    assert (fit_emulator(X, high(X), low(X), "low").predict(NEW, low(NEW)) == low(NEW)).all()


def test_scaling_equals_the_coordinates_of_the_space():
    space = Space({"a": stats.loguniform(0.5, 4), "b": stats.norm(3, 2)})
    assert Scaling.of(X, space)(NEW) == pytest.approx(space.coordinates(NEW))


@pytest.mark.parametrize(
    ("runs", "error", "winner"), [(16, 0.05, "network"), (16, 0.09, "refit"), (2, 0.001, "refit")]
)
def test_a_less_trusted_method_must_win_clearly_and_on_enough_runs(runs, error, winner):
    best = choose([with_errors("network", error, runs), with_errors("refit", 0.1, runs)])
    assert best.method == winner
    assert best.candidates == pytest.approx({"network": error, "refit": 0.1})


def test_adaptive_runs_judge_where_the_posterior_lies():
    local = with_errors("network", 0.001)
    local.held_out[:8] *= 1000
    rivals = [local, with_errors("cokriging", 0.1)]
    assert (choose(rivals).method, choose(rivals, adaptive=8).method) == ("cokriging", "network")


def test_a_winning_network_takes_the_shape_of_its_error_from_the_process():
    process = fit_emulator(X, high(X), method="cokriging")
    held_out = np.column_stack([process.held_out[:, :2] / 2, np.full(len(X), 1e-3)])
    best = choose([process, Emulator.wrap("B", Validated(None, False, held_out), X, high(X), None)])
    assert best.method == "B"
    assert best.variance(NEW)[:, :2] == pytest.approx(process.variance(NEW)[:, :2] / 4, abs=0)
    assert best.variance(NEW)[:, 2] == pytest.approx(1e-6, rel=1e-3)


def test_a_network_keeps_its_own_error_among_adaptive_runs():
    process = fit_emulator(X, high(X), method="cokriging")
    network = Emulator.wrap("B", Validated(None, False, process.held_out / 4), X, high(X), None)
    best = choose([process, network], adaptive=8)
    assert best.method == "B"
    assert (best.variance(X[-8:])[:, :2] >= np.median(network.held_out[-8:, :2] ** 2, axis=0)).all()


@pytest.mark.parametrize(("noise", "tried"), [(None, True), (np.array([100.0]), False)])
def test_networks_are_tried_unless_the_noise_hides_the_error(noise, tried, monkeypatch):
    monkeypatch.setattr(choice, "FEWEST_FOR_NETWORKS", len(X))
    emulator = fit_emulator(X, np.abs(X[:, 0] - X[:, 1]), settings=Training(trials=1), noise=noise)
    assert ("B" in emulator.candidates) == tried


def test_few_runs_never_import_torch_and_the_table_not_even_numpy():
    script = """
import sys, hemocal.emulators.methods
assert "numpy" not in sys.modules
import hemocal, hemocal.inference.calibrate
hemocal.fit_emulator(range(9), [v % 4 for v in range(9)]).predict([1.5])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_error_correlation_is_found_from_many_runs_and_doubted_from_few():
    errors = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 8], [8, 100]], 2000)
    assert error_correlation(errors)[0, 1] == pytest.approx(0.8, abs=0.03)
    assert np.linalg.eigvalsh(error_correlation(np.ones((2, 5)))).min() > 0.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "cokrigin"}, "Did you mean 'cokriging'"),
        ({"method": "refit"}, "needs a study"),
        ({"method": "A"}, "no emulator"),
        ({"method": "E"}, "needs a low-fidelity model"),
        ({"y": high(X)[:5]}, "y must have shape"),
        ({"y": high(X) * np.nan}, "y holds NaN"),
        ({"low": low(X)[:, :2]}, "low must have shape"),
        ({"x": X[:0], "y": high(X[:0])}, "at least one"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(HemocalError, match=message):
        fit_emulator(**{"x": X, "y": high(X)} | arguments)


def test_a_correction_cannot_predict_without_the_low_fidelity_values():
    with pytest.raises(HemocalError, match="Pass its values"):
        fit_emulator(X[:2], high(X[:2]), low(X[:2])).predict(NEW)
