"""PyDREAM as a cross-check that shares only the convergence test with our sampler.

Its chains take turns in this process, because its own pool can be neither seeded nor stopped at convergence.
Three defaults are overridden: folding proposals at the bounds biases the draws, adapting the crossover fails
on NumPy 2.4, and the end of that adaptation sleeps for 10 s or more.
"""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import Array as SharedArray
from multiprocessing import Value
from types import SimpleNamespace

import numpy as np
from numpy.random import Generator
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.inference.burn_in import Draws
from hemocal.inference.chains import Sampling, judge
from hemocal.inference.parallel import Evaluator
from hemocal.inference.plan import Plan
from hemocal.space import Space

try:
    from pydream.core import _mp_dream_init
    from pydream.Dream import Dream
except ImportError:
    raise HemocalError(
        "The sampler `pydream` needs an optional package: run `pip install 'hemocal[pydream]'`, "
        "or use the sampler `dream`."
    ) from None

HISTORY_THINNING = 10
HISTORY_SEEDS = 1000


class PyDream:
    """Advances a run by one PyDREAM run in the unit cube. All earlier runs are its burn-in."""

    def __init__(self, space: Space, likelihood: Evaluator, plan: Plan) -> None:
        self._space, self._likelihood, self._plan = space, likelihood, plan

    def __call__(self, rng: Generator, run: Sampling) -> Sampling:
        plan, steps = self._plan, run.next_check
        x, values = run.draws.rows()
        history = self._space.unit(x[rng.integers(len(x), size=HISTORY_SEEDS)])
        starts = run.draws.x[:, -1] if run.frozen else x[np.argsort(-values)[: plan.chains]]
        with _seeded(int(rng.integers(2**32))):
            draws, accepted = self._walk(self._space.unit(starts), history, steps)
        burnt_in = run.frozen
        run = replace(run, draws=draws, frozen=True, steps=steps, accepted=accepted)
        run, shortfall = judge(run, self._likelihood.evaluations, plan)
        growth = max(min(1.3 * shortfall, 2 if shortfall > 8 else 8), 1.5)
        return replace(run, converged=run.converged and burnt_in, next_check=int(steps * growth))

    def _walk(self, starts: Array, history: Array, steps: int) -> tuple[Draws, int]:
        count, dimension = starts.shape
        shared = SharedArray("d", history.size + count * (steps // HISTORY_THINNING + 1) * dimension)
        shared[: history.size] = history.ravel().tolist()
        positions, unused = SharedArray("d", starts.size), [None] * 6
        _mp_dream_init(shared, positions, Value("i", count), *unused, Value("i", 0), Value("c", b"T"))
        model = SimpleNamespace(total_logp=self._log_densities)
        chains = [
            Dream(
                model,
                [SimpleNamespace(dsize=dimension)],
                nseedchains=len(history),
                nCR=min(3, dimension),
                adapt_crossover=False,
                crossover_burnin=-1,
                history_thin=HISTORY_THINNING,
                start_random=False,
                save_history=False,
                hardboundaries=False,
            )
            for _ in starts
        ]
        thinning = -(-steps // self._plan.capacity)
        unit, values = np.empty((count, steps // thinning, dimension)), np.empty((count, steps // thinning))
        points, accepted = starts.copy(), 0
        for draw in np.arange(unit.shape[1]).repeat(thinning):
            for row, chain in enumerate(chains):
                point, _, values[row, draw] = chain.astep(points[row])
                accepted += bool((point != points[row]).any())
                points[row] = unit[row, draw] = point
        return Draws(self._space.values(unit.reshape(-1, dimension)).reshape(unit.shape), values), accepted

    def _log_densities(self, unit: Array) -> tuple[float, float]:
        """The log prior and the log-likelihood."""
        if not 0 < unit.min() <= unit.max() < 1:
            return -np.inf, -np.inf
        return 0.0, self._likelihood(self._space.values(unit.reshape(1, -1)))[0]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """PyDREAM draws from the global generators, which are the caller's and are handed back as they were."""
    python_state, numpy_generator = random.getstate(), get_bit_generator()
    random.seed(seed)
    set_bit_generator(np.random.MT19937(seed))
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of its old idioms
            yield
    finally:
        random.setstate(python_state)
        set_bit_generator(numpy_generator)
