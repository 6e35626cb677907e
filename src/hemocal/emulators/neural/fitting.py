"""What all networks go through: tune, cross-validate on fresh folds, and fit to all the runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hemocal.arrays import Array, derive_seed
from hemocal.emulators.methods import FEWEST_NEURAL_RUNS
from hemocal.emulators.networks import Ensemble, Perceptron, consensus, run
from hemocal.emulators.neural.tuning import Choice, Search, held_out_rows, tune
from hemocal.errors import HemocalError
from hemocal.settings.training import Training

MIN_TUNING_RUNS = 20
"""With fewer, a search would pick what flatters the held-out error, so the first preset serves."""
MAX_TUNING_RUNS, MAX_TUNING_OUTPUTS = 300, 4
MAX_MEMBERS, ENSEMBLE_WORK = 4, 100_000
"""Larger problems get fewer members, so that a fit takes seconds whatever its size."""
NEGLIGIBLE = 1e-8
"""A mean squared error, relative to an output's variance, below which nothing more is gained."""


@dataclass(frozen=True)
class Task:
    """Fit `members` networks to each output in each fold."""

    x: Array
    y: Array
    """(n, m), standardised."""
    importance: Array
    """(m,) factors on the outputs' residuals."""
    held_out: Array
    """(folds, n), true for the rows that a fold may not see."""
    members: int
    seed: int


Stages = Iterator[tuple[tuple[Perceptron, ...], Array]]
"""A chain of networks and its (folds, members, m, p) weights, at each stage of training worth keeping."""


@dataclass(frozen=True)
class Recipe:
    """How one kind of network is tuned and trained."""

    name: str
    search: Search
    train: Callable[[Choice, Task], Stages]
    shared: bool
    """The outputs have weights in common, so they must all keep the same stage."""


def fit(
    recipe: Recipe,
    x: Array,
    y: Array,
    seed: int,
    settings: Training,
    journal: Path | None,
    importance: Array | float = 1.0,
) -> tuple[Ensemble, Array]:
    """The ensemble, and the (n, m) residuals of fits that never saw the row.

    `importance` weighs the outputs against each other where they have weights in common.
    """
    if len(x) < FEWEST_NEURAL_RUNS:
        raise HemocalError(
            f"A neural emulator needs at least {FEWEST_NEURAL_RUNS} high-fidelity runs, and there are {len(x)}. "
            "Add runs, or use the method 'auto'."
        )
    mean, std = y.mean(axis=0), y.std(axis=0)
    y = (y - mean) / np.where(std > 0, std, 1)
    importance = importance * np.ones(y.shape[1])
    choice = _choose(recipe, x, y, importance, derive_seed(seed, "tuning"), settings, journal)

    rng = np.random.default_rng(derive_seed(seed, "folds"))
    folds = held_out_rows(len(x), 10 if len(x) <= 50 else 5, rng)
    work = len(folds) * y.size * (x.shape[1] + 2)
    members = 1 if settings.recipe == "paper" else int(np.clip(ENSEMBLE_WORK // work, 1, MAX_MEMBERS))
    folds_and_all = np.vstack([folds, np.zeros(len(x), dtype=bool)])
    task = Task(x, y, importance, folds_and_all, members, derive_seed(seed, "weights"))
    stages = [
        (chain, weights[-1].copy(), _residuals(chain, weights[:-1], x, y, folds))
        for chain, weights in recipe.train(choice, task)
    ]
    chains, final_weights, residuals = zip(*stages, strict=True)

    # A row's residual comes from the stage that the other rows prefer, so that it has no say in the choice.
    squares = np.square(residuals)
    total = squares.sum(axis=1, keepdims=True)
    best = _score(total / len(x), recipe.shared).argmin(axis=0)
    best_without_row = _score((total - squares) / len(x), recipe.shared).argmin(axis=0)
    weights = np.take_along_axis(np.array(final_weights), best[None, ..., None], axis=0)[0]
    held_out = np.take_along_axis(np.array(residuals), best_without_row[None], axis=0)[0]
    return Ensemble(chains[0], weights, mean, std), held_out * std


def _choose(
    recipe: Recipe, x: Array, y: Array, importance: Array, seed: int, settings: Training, journal: Path | None
) -> Choice:
    if recipe.search.presets and (len(x) < MIN_TUNING_RUNS or settings.trial_count == 1):
        return recipe.search.presets[0]
    rng = np.random.default_rng(seed)
    if settings.recipe == "paper":
        folds = held_out_rows(len(x), 4, rng)[:1]
    else:
        rows = rng.permutation(len(x))[:MAX_TUNING_RUNS]
        # A random few, with constant and noisy outputs last.
        outputs = np.argsort(rng.random(y.shape[1]) - importance * y.any(axis=0))[:MAX_TUNING_OUTPUTS]
        x, y, importance = x[rows], y[np.ix_(rows, outputs)], importance[outputs]
        folds = held_out_rows(len(x), 5, rng)

    def errors(choice: Choice) -> Iterator[float]:
        lowest = np.array(np.inf)
        for chain, weights in recipe.train(choice, Task(x, y, importance, folds, 1, seed)):
            mean_square = np.mean(_residuals(chain, weights, x, y, folds) ** 2, axis=0)
            lowest = np.minimum(lowest, _score(mean_square, recipe.shared))
            yield lowest.mean()

    problem = [recipe.name, settings.recipe, settings.epochs, x.tolist(), y.tolist()]
    return tune(recipe.search, errors, settings.trial_count, seed, journal, problem)[0]


def _residuals(chain: tuple[Perceptron, ...], weights: Array, x: Array, y: Array, folds: Array) -> Array:
    """y - prediction for the rows that the folds leave out, in the order of the rows."""
    residuals = np.empty_like(y)
    for fold_weights, rows in zip(weights, folds, strict=True):
        residuals[rows] = y[rows] - consensus(run(chain, fold_weights, x[rows])[..., 0]).T
    return residuals[folds.any(axis=0)]


def _score(mean_square: Array, shared: bool) -> Array:
    """Logarithms weigh easy and hard outputs, on the last axis, alike."""
    score = np.log(mean_square + NEGLIGIBLE)
    return score.mean(axis=-1, keepdims=True) if shared else score
