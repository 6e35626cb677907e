"""Which emulators `auto` tries, and which of them it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hemocal.arrays import Array
from hemocal.emulators.validation import Validated, relative_errors, score

if TYPE_CHECKING:
    from hemocal.emulators.emulator import Emulator

PREFERENCE = ("refit", "cokriging", "network", "C", "B", "E", "D")
"""Most trusted first: the refit has seen whole waveforms, and a network does not know its own error."""
FEWEST_TO_COMPARE = 4
FEWEST_JUDGES = 8
FEWEST_FOR_NETWORKS = 30
NEAR_EXACT = 2e-3  # a score that a network is unlikely to beat by enough to matter
HIDDEN_BY_NOISE = 0.03  # standard deviations of error, which move a posterior by about 0.01 (Hellinger)


def choose(emulators: Sequence[Emulator], adaptive: int = 0) -> Emulator:
    """The emulator with the least held-out error on the same runs, with every candidate's score.

    Scores from few runs are noisy, so a less trusted method has to win by more than their standard error.
    If the last `adaptive` runs were placed where the posterior lies, the latest of them are the judges.
    """
    best, *others = ranked = sorted(emulators, key=lambda emulator: PREFERENCE.index(emulator.method))
    judges = _judges(len(best.y), adaptive)
    scores = {emulator.method: score(emulator.held_out[judges], best.y) for emulator in ranked}
    for other in others if len(judges) >= FEWEST_TO_COMPARE else ():
        if scores[other.method] < scores[best.method] * np.exp(-1 / np.sqrt(len(judges))):
            best = other
    guide = next((emulator for emulator in ranked if emulator.method == "cokriging"), None)
    if guide and isinstance(best.model, Validated):
        model = replace(best.model, guide=guide.model, latest=len(judges))
        best = replace(best, model=model, uses_low=guide.uses_low)
    earlier = {name: value for emulator in ranked for name, value in emulator.candidates.items()}
    return replace(best, candidates=earlier | scores)


def _judges(runs: int, adaptive: int) -> Array:
    return np.arange(runs)[-max(adaptive // 2, FEWEST_JUDGES) if adaptive else 0 :]


def fit_best(
    fit: Callable[..., Emulator], y: Array, low: Array | None, adaptive: int, noise: Array | None
) -> Emulator:
    """Tries the quick methods, and then each costly one that stands a chance."""
    fitted = [fit(y, low, "cokriging")]
    if len(y) >= FEWEST_TO_COMPARE:
        fitted.append(fit(y, low, "network"))
    best, judges = choose(fitted, adaptive), _judges(len(y), adaptive)
    errors = relative_errors(best.held_out[judges], y)
    matters = errors > NEAR_EXACT
    if noise is not None:
        matters &= errors * y.std(axis=0) > HIDDEN_BY_NOISE * noise
    # One method serves all outputs, so a network cannot win on a small share of them.
    if len(y) < FEWEST_FOR_NETWORKS or 3 * matters.sum() < max(np.count_nonzero(errors), 1):
        return best

    # A network costs seconds for each output, so it must first win on a typical one.
    typical = sorted(np.flatnonzero(matters), key=errors.__getitem__)[matters.sum() // 2]
    for name in ("B",) if low is None else ("B", "C"):
        trial = fit(y[:, typical], None if low is None else low[:, typical], name)
        if y.shape[1] == 1:
            fitted.append(trial)
        elif score(trial.held_out[judges], trial.y) < 0.8 * errors[typical]:
            fitted.append(fit(y, low, name))
    if reduced := {"B": "D", "C": "E"}.get(choose(fitted, adaptive).method):
        fitted.append(fit(y, low, reduced))
    return choose(fitted, adaptive)
