"""Hyperparameter search with Optuna: seeded, pruned, and resumable after a kill."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution

from hemocal.arrays import Array
from hemocal.files import digest, read_json, write_json

Choice = Mapping[str, Any]
"""A value for each hyperparameter."""


@dataclass(frozen=True)
class Search:
    ranges: dict[str, BaseDistribution]
    presets: Sequence[Choice] = ()
    """Tried first, in order, so that a few trials already give a good answer."""


def tune(
    search: Search,
    errors: Callable[[Choice], Iterable[float]],
    trials: int,
    seed: int,
    journal: Path | None = None,
    problem: Any = None,
) -> tuple[Choice, float]:
    """The best choice and its error.

    `errors` yields a choice's held-out error as its training advances, and is abandoned if it lags behind the
    other trials. The journal keeps those errors under a digest of `problem`, which must cover all that they
    depend on. A second search then retraces the first without training, and goes on from where it stopped.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=len(search.presets) or 10),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2),
    )
    for preset in search.presets:
        study.enqueue_trial(dict(preset))
    known = read_json(journal) if journal and journal.exists() else {}
    problem_key = digest([problem, seed])

    for number in range(trials):
        trial = study.ask(search.ranges)
        key = digest([problem_key, number, trial.params])
        history, pruned = [], False
        for step, error in enumerate(known.get(key) or errors(trial.params)):
            history.append(float(np.nan_to_num(error, nan=1e300, posinf=1e300)))
            trial.report(history[-1], step)
            if pruned := trial.should_prune():
                break
        if pruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, history[-1])
        if journal and key not in known:
            known[key] = history
            write_json(journal, known)
    return study.best_params, study.best_value


def held_out_rows(rows: int, folds: int, rng: np.random.Generator) -> Array:
    """(folds, rows), true where a fold leaves the row out. Every row is left out once."""
    return rng.permutation(rows) % folds == np.arange(min(folds, rows))[:, None]
