import numpy as np
import pytest
from optuna.distributions import FloatDistribution

from hemocal.emulators.neural.tuning import Search, held_out_rows, tune

SEARCH = Search({"a": FloatDistribution(-1, 1)}, presets=({"a": -0.5}, {"a": 0.9}))
STEPS = 6


class Parabola:
    """Counts the training steps that it is asked for, and can be killed part-way."""

    def __init__(self, killed_at=None):
        self.steps, self.killed_at = 0, killed_at

    def __call__(self, choice):
        for step in range(STEPS):
            if self.steps == self.killed_at:
                raise KeyboardInterrupt
            self.steps += 1
            yield (choice["a"] - 0.3) ** 2 + 1 / (1 + step)


def test_finds_the_minimum_and_abandons_poor_trials():
    errors = Parabola()
    choice, _ = tune(SEARCH, errors, trials=30, seed=0)
    assert choice["a"] == pytest.approx(0.3, abs=0.1)
    assert errors.steps < 30 * STEPS


def test_resumes_after_a_kill_to_the_same_answer(tmp_path):
    journal, whole, rest = tmp_path / "tuning.json", Parabola(), Parabola()
    expected = tune(SEARCH, whole, 12, 0)
    with pytest.raises(KeyboardInterrupt):
        tune(SEARCH, Parabola(killed_at=32), 12, 0, journal)
    assert tune(SEARCH, rest, 12, 0, journal) == expected
    assert rest.steps < whole.steps - 32 + STEPS


def test_a_journal_of_other_data_is_not_believed(tmp_path):
    journal, again = tmp_path / "tuning.json", Parabola()
    tune(SEARCH, Parabola(), 2, 0, journal, problem="old runs")
    tune(SEARCH, again, 2, 0, journal, problem="new runs")
    assert again.steps == 2 * STEPS


def test_a_diverged_trial_loses():
    choice, _ = tune(SEARCH, lambda choice: [np.nan if choice["a"] < 0 else 1.0], 2, 0)
    assert choice == {"a": 0.9}


@pytest.mark.parametrize("rows", [4, 10, 23])
def test_folds_leave_every_row_out_once(rows):
    folds = held_out_rows(rows, 10, np.random.default_rng(0))
    assert (folds.sum(axis=0) == 1).all()
    assert folds.any(axis=1).all()
