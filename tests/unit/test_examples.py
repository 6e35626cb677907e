from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from hemocal import examples
from hemocal.settings.reading import read_yaml, validate
from hemocal.waveforms import MMHG

STUDIES = Path(__file__).parents[2] / "config" / "examples"
TRUE_WINDKESSEL = np.array([[1000, 1000, 5e-5]])


def test_closed_forms_take_their_published_values():
    assert examples.analytical_high(np.array([[0.5328, -0.1466]])).item() == pytest.approx(1.3547, abs=5e-3)
    assert examples.michalewicz_high(np.array([[2.2029, 1.5708]])).item() == pytest.approx(-1.8013, abs=1e-4)


@pytest.mark.parametrize("model, proximal, distal", [("high", 700, 1200), ("low", 0, 1900)])
def test_windkessel_is_the_limit_cycle_of_its_equation(model, proximal, distal):
    time, flow = examples.aortic_inflow()
    period, capacitance = time[-1], 8e-5

    def inflow(t):
        return np.interp(t % period, time, flow)

    def slope(t, pressure):
        return (inflow(t) - pressure / distal) / capacitance

    last_cycle = 3 * period + time[:-1]
    solution = solve_ivp(slope, (0, 4 * period), [0.0], t_eval=last_cycle, max_step=2e-3)
    pressure = 55 + (solution.y[0] + proximal * inflow(last_cycle)) / MMHG
    computed = getattr(examples, f"windkessel_{model}")(np.array([[700, 1200, capacitance]]))
    assert computed[0] == pytest.approx([pressure.min(), pressure.max(), pressure.mean()], abs=0.02)


def test_windkessel_on_the_papers_inflow(shared_data):
    inflow = tuple(np.loadtxt(shared_data / "circuit" / "inlet.flow").T)
    pressures = examples.windkessel_high(TRUE_WINDKESSEL, inflow)
    assert pressures[0] == pytest.approx([100.84, 148.46, 116.51], abs=0.03)


@pytest.mark.parametrize(
    "case, truth",
    [("analytical", [0.5328, -0.1466]), ("michalewicz", [2.2, 1.57]), ("windkessel", TRUE_WINDKESSEL[0])],
)
def test_ready_studies_observe_their_true_point(case, truth):
    study = validate(read_yaml(STUDIES / case / "config" / "config.yaml"))
    high = getattr(examples, study.models["high"].source.removeprefix("hemocal.examples:"))
    for observation, value in zip(study.observations.values(), high(np.array([truth]))[0], strict=True):
        assert observation.readings[0] == pytest.approx(value, abs=observation.spread(value) / 2)
