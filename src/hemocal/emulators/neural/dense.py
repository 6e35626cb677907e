"""Dense networks: Methods B and C."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hemocal.arrays import Array
from hemocal.emulators.networks import Ensemble, Perceptron, run
from hemocal.emulators.neural import fast_recipe, paper_recipe
from hemocal.emulators.neural.fitting import Recipe, Stages, Task, fit
from hemocal.emulators.neural.optimisers import one_thread
from hemocal.emulators.neural.tuning import Choice, Search
from hemocal.settings.training import Training


@one_thread()
def fit_dense(
    x: Array, y: Array, seed: int, settings: Training, journal: Path | None = None
) -> tuple[Ensemble, Array]:
    """A model of y (n, m) over x (n, d), and its (n, m) held-out residuals. Tuning resumes from `journal`."""
    return fit(dense_recipe(settings), x, y, seed, settings, journal)


def dense_recipe(settings: Training) -> Recipe:
    if settings.recipe == "paper":
        return Recipe("dense", Search(paper_recipe.RANGES), partial(_by_adam, settings.epochs), shared=True)
    return Recipe("dense", fast_recipe.SEARCH, _by_least_squares, shared=False)


def _by_least_squares(choice: Choice, task: Task) -> Stages:
    start = fast_recipe.draw_start(task.x.shape[1], 1, task.members, choice, np.random.default_rng(task.seed))
    return fast_recipe.train(start, task, shared=0)


def _by_adam(epochs: int, choice: Choice, task: Task) -> Stages:
    chain = (Perceptron((task.x.shape[1], *[choice["width"]] * choice["layers"], 1)),)

    def squared_error(weights: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (run(chain, weights, x, torch.tanh)[..., 0] - y) ** 2

    yield chain, paper_recipe.train(chain, [True], squared_error, choice, task, epochs)
