import numpy as np
import pytest

from hemocal.emulators.emulator import Emulator
from hemocal.inference.acquisition import Outlook, look_ahead
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements


class Identity:
    """Predicts x, with an error that is an unknown multiple of each of the given functions."""

    held_out = np.ones((2, 1))

    def __init__(self, functions):
        self.functions = functions

    def predict(self, x, low):
        return x

    def covariance(self, x_a, low_a, x_b, low_b):
        return (self.functions(x_a) @ self.functions(x_b).T)[None]


def outlook(functions):
    """For a standard normal posterior."""
    ends = np.array([[-1.0], [1.0]])
    emulator = Emulator.wrap("cokriging", Identity(functions), ends, ends, None, uses_low=False)
    samples = np.random.default_rng(0).normal(size=(2000, 1))
    return look_ahead(Likelihood(Measurements.of(0, 1), None, emulator, carry_error=True), samples)


def test_an_unknown_offset_costs_the_distance_between_shifted_normals_and_one_run_removes_it():
    found = outlook(lambda x: np.full_like(x, 0.2))
    assert found.error == pytest.approx(0.2 / np.sqrt(8), rel=0.1)
    assert found.errors[1] < 1e-4 and found.runs_worth_buying() == 1


def test_runs_go_where_the_error_is_and_the_largest_first():
    found = outlook(lambda x: np.hstack([0.2 * (x < -1), 0.6 * (x > 1)]))
    assert found.points[0] > 1 and found.points[1] < -1 and found.runs_worth_buying() == 2


@pytest.mark.parametrize(
    ("done", "max_runs", "tolerance", "size"),
    [
        (2, 50, 0.01, 1),
        (8, 50, 0.01, 2),
        (40, 50, 0.01, 3),
        (40, 41, 0.01, 1),
        (40, 30, 0.01, 0),
        (2, 50, 0.5, 0),
    ],
)
def test_a_round_is_limited_by_the_runs_done_the_need_and_the_budget(done, max_runs, tolerance, size):
    planned = Outlook(np.array([0.4, 0.2, 0.1, 0.005, 0.001]), np.zeros((4, 2)))
    assert len(planned.next_batch(done, max_runs, tolerance)) == size


def test_an_error_that_no_planned_run_removes_does_not_stop_the_rounds():
    assert Outlook(np.full(5, 0.5), np.zeros((4, 2))).runs_worth_buying() == 4
