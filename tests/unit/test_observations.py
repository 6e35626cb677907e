import numpy as np
import pytest
from studies import LEFT, PRESSURES, RIGHT, problem

from hemocal import HemocalError
from hemocal.inference.noise import Measurements
from hemocal.quantities import measure
from hemocal.waveforms import Waveforms

PHASE = np.arange(400)[None] * 2 * np.pi / 400
WAVES = Waveforms(
    1.0,
    {"inlet": 100 + 20 * np.sin(PHASE), RIGHT: 90 + 15 * np.cos(PHASE)},
    {"inlet": 50 + 40 * np.sin(PHASE), RIGHT: 20 + 10 * np.sin(PHASE), LEFT: 30 + 30 * np.sin(PHASE)},
)


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ({"pressure": "inlet", "statistic": "systolic"}, 120),
        ({"pressure": "inlet", "statistic": "diastolic"}, 80),
        ({"pressure": "inlet", "statistic": "mean"}, 100),
        ({"pressure": "inlet", "statistic": "cuff mean"}, 280 / 3),
        ({"pressure": RIGHT, "statistic": "pulse"}, 30),
        ({"flow": RIGHT}, 20),
        ({"flow": "cap_*", "statistic": "peak"}, 90),
        ({"flow_fraction": [RIGHT]}, 0.4),
        ({"gradient": ["inlet", RIGHT]}, 10),
        ({"gradient": ["inlet", RIGHT], "statistic": "peak-to-peak"}, 15),
        ({"gradient": ["inlet", RIGHT], "statistic": "max"}, 10 + 25),
        ({"pressure_ratio": [RIGHT, "inlet"]}, 0.9),
    ],
)
def test_quantities_of_sine_waves(tmp_path, quantity, expected):
    study = problem(tmp_path, observations={"q": quantity | {"value": 1, "std": 1}})
    assert measure(study.outputs, WAVES)[0, 0] == pytest.approx(expected, rel=1e-4)


def test_repeats_that_contradict_their_noise_are_refused(tmp_path):
    mistyped = [158, 160, 16.2, 160]
    with pytest.raises(HemocalError, match=r"observations\.p: the repeats run from 16\.2 to 160"):
        problem(tmp_path, observations={"p": PRESSURES["systolic"] | {"value": mistyped, "std": 2}})
    with pytest.raises(HemocalError, match=r"observed\[:, 0\]"):
        Measurements.of(np.c_[mistyped], 2)
    assert Measurements.of(np.random.default_rng(0).normal(100, 2, (400, 50)), 2).std == pytest.approx(0.1)


def test_repeats_missing_values_percentages_and_correlations(tmp_path):
    observations = {
        "systolic": PRESSURES["systolic"] | {"value": ["110 mmHg", "17.33186 kPa"], "std": "5%"},
        "diastolic": PRESSURES["diastolic"] | {"value": None},
        "points": {"flow_fraction": RIGHT, "value": "40%", "std": "2%"},
        "relative": {"flow_fraction": LEFT, "value": 0.6, "std": "5%"},
    }
    found = problem(
        tmp_path, observations=observations, correlations=[["points", "relative", -0.5]]
    ).observations
    np.testing.assert_allclose(found.readings, [[110, np.nan, 0.4, 0.6], [130, np.nan, np.nan, np.nan]])
    np.testing.assert_allclose(np.sqrt(np.diag(found.covariance))[[0, 2, 3]], [6, 0.02, 0.03])
    assert found.covariance[2, 3] == pytest.approx(-0.5 * 0.02 * 0.03)


def waveform_study(tmp_path, heading, times, values, **keys):
    rows = [f"{time:.6f},{value:.8f}" for time, value in zip(times, values, strict=True)]
    (tmp_path / "wave.csv").write_text("\n".join([heading, *rows]))
    return problem(
        tmp_path, observations={"w": {"pressure": "inlet", "waveform": "wave.csv", "std": "2 mmHg"} | keys}
    )


def test_a_waveform_is_read_in_its_units_and_has_correlated_errors(tmp_path):
    times = np.linspace(0, 1, 101)
    in_kpa = (100 + 20 * np.sin(2 * np.pi * times)) * 0.133322
    study = waveform_study(
        tmp_path, "Time (ms),P [kPa]", 1000 * times, in_kpa, points=10, correlation_time="110 ms"
    )
    np.testing.assert_allclose(measure(study.outputs, WAVES), study.observations.readings, atol=1e-3)
    np.testing.assert_allclose(study.observations.covariance[0], 4 * np.exp(-np.arange(10)))


@pytest.mark.parametrize(
    ("heading", "times", "message"),
    [
        ("t,p", [0, 400, 800], "spans 800 s"),
        ("t,p", [0, 0.2, 0.4], "another heart rate"),
        ("t,p", [0, 0.5, 0.4], "line 4"),
        ("t,p (mL/s)", [0, 0.2, 0.4], "not a unit"),
    ],
)
def test_a_doubtful_waveform_is_refused(tmp_path, heading, times, message):
    with pytest.raises(HemocalError, match=f"observations.w.waveform: .*{message}"):
        waveform_study(tmp_path, heading, times, [80, 120, 90])


@pytest.mark.parametrize("heading", ["time_ms,pressure_kPa", "t / ms,P / kpa"])
def test_a_faster_beat_is_stretched_to_the_models(tmp_path, heading):
    phase = np.linspace(0, 1, 41)
    in_kpa = (100 + 20 * np.sin(2 * np.pi * phase)) * 0.133322
    study = waveform_study(tmp_path, heading, 750 * phase, in_kpa, cycle="0.75 s")
    np.testing.assert_allclose(measure(study.outputs, WAVES), study.observations.readings, atol=1e-3)
    with pytest.raises(HemocalError, match="2 has no unit, beside a number in kPa"):
        waveform_study(tmp_path, heading, 750 * phase, in_kpa, cycle="0.75 s", std=2)


@pytest.mark.parametrize(
    "sections",
    [
        {"observations": {"q": {"flow": RIGHT, "value": "1.5 L/min", "std": 0.15}}},
        {"observations": {"q": {"flow_fraction": RIGHT, "value": "45%", "std": 2}}},
        {"observations": {"p": PRESSURES["systolic"] | {"value": [17, "17.5 kPa"]}}},
        {"parameters": {"R": {"set": "resistance", "range": [10, "30 WU"]}}},
        {"parameters": {"R": {"set": "resistance", "prior": "normal", "mean": "20 WU", "std": 4}}},
    ],
)
def test_a_bare_number_beside_another_unit_is_refused(tmp_path, sections):
    with pytest.raises(HemocalError, match="has no unit"):
        problem(tmp_path, **sections)


def test_a_bare_fraction_beside_a_percentage_is_plain(tmp_path):
    study = problem(tmp_path, observations={"q": {"flow_fraction": RIGHT, "value": "45%", "std": 0.02}})
    assert study.observations.covariance[0, 0] == pytest.approx(0.02**2)
