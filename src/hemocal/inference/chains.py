"""The sampling loop: burn in, lengthen the chains until they converge, and survive being killed."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from hemocal import __version__, hdf
from hemocal.errors import HemocalError
from hemocal.files import digest
from hemocal.inference.burn_in import Draws, draw_prior, next_power, temper
from hemocal.inference.charts import Gaussianised, make_charts
from hemocal.inference.diagnostics import Diagnostics, diagnose
from hemocal.inference.dream import MOVES, Kernel, State, step
from hemocal.inference.parallel import Evaluator
from hemocal.inference.plan import Plan
from hemocal.inference.scouts import restore_modes
from hemocal.space import Space

FIRST_CHECK = 192
"""Steps before convergence is first tested."""
LEG_SECONDS = 10
"""The stated cost of the steps between two chances to write a checkpoint."""
CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Sampling:
    """All that is needed to carry on. Each stage seeds its own generator, so none is stored."""

    draws: Draws
    """The population during burn-in, and the chains after it."""
    stage: int = 0
    evaluations: int = 0
    power: float = 0.0
    """Of the likelihood."""
    kernel: Kernel | None = None
    frozen: bool = False
    """Whether burn-in is over."""
    steps: int = 0
    """Made by each chain since then."""
    accepted: int = 0
    thinning: int = 1
    next_check: int = FIRST_CHECK
    diagnostics: Diagnostics | None = None
    """From the latest check."""
    converged: bool = False


Advance = Callable[[Generator, Sampling], Sampling]


class Dream:
    """Advances a run by one stage of burn-in, or by one leg of the chains."""

    def __init__(self, space: Space, likelihood: Evaluator, plan: Plan) -> None:
        self._charts, self._prior = make_charts(space), Gaussianised(space)
        self._likelihood, self._plan = likelihood, plan

    def __call__(self, rng: Generator, run: Sampling) -> Sampling:
        if run.kernel is None or not run.frozen:
            return self._burn_in(rng, run)
        run = self._walk(rng, run, run.kernel)
        return self._check(run) if run.steps >= run.next_check else run

    def _burn_in(self, rng: Generator, run: Sampling) -> Sampling:
        power = next_power(run.draws.log_likelihood.ravel(), run.power)
        scales = np.ones(len(MOVES)) if run.kernel is None else run.kernel.scales
        population, kernel = temper(
            rng, run.draws, (run.power, power), scales, self._charts, self._likelihood, self._plan.walkers
        )
        if run.power < power == 1:
            chart, plan = self._charts[kernel.chart], self._plan
            restored = restore_modes(
                rng, population, kernel.mixture, chart, self._prior, self._likelihood, plan
            )
            if restored is not None:
                population, kernel = temper(
                    rng, restored, (1, 1), scales, self._charts, self._likelihood, plan.walkers
                )
        if run.power < 1:
            return replace(run, draws=population, power=power, kernel=kernel)
        spaced = np.arange(self._plan.chains) * self._plan.walkers // self._plan.chains
        return replace(run, draws=population[spaced, -1:], kernel=kernel, frozen=True)

    def _walk(self, rng: Generator, run: Sampling, kernel: Kernel) -> Sampling:
        plan, chart, draws, thinning = self._plan, self._charts[kernel.chart], run.draws, run.thinning
        state = State.at(chart, draws.x[:, -1], draws.log_likelihood[:, -1])
        steps = min(run.next_check - run.steps, math.ceil(LEG_SECONDS / plan.cost / plan.chains))
        while (run.steps + steps) / thinning > plan.capacity:
            draws, thinning = draws[:, (draws.x.shape[1] - 1) % 2 :: 2], 2 * thinning
        path, accepted = [], 0
        for moves in rng.choice(len(MOVES), (math.ceil(steps / thinning), thinning), p=kernel.weights):
            for move in moves:
                state, moved = step(rng, state, kernel, move, chart, self._likelihood)
                accepted += int(moved.sum())
            path.append(state)
        leg = Draws.of(path)
        return replace(
            run,
            draws=Draws(np.hstack([draws.x, leg.x]), np.hstack([draws.log_likelihood, leg.log_likelihood])),
            steps=run.steps + len(path) * thinning,
            accepted=run.accepted + accepted,
            thinning=thinning,
        )

    def _check(self, run: Sampling) -> Sampling:
        before = self._plan.shortfall(run.diagnostics) if run.diagnostics else math.inf
        run, shortfall = judge(run, self._likelihood.evaluations, self._plan)
        if shortfall > min(8, max(2, 1.5 * before)):
            # The end is far off, or a chain has found a place where the kernel fails. These draws are better
            # spent on a new kernel, and become burn-in.
            length = math.ceil(run.steps * np.clip(shortfall / 8, 1, 3))
            stride = math.ceil(run.draws.log_likelihood.size / 16384)
            population = run.draws[:, ::stride]
            return Sampling(
                population, power=1.0, kernel=run.kernel, next_check=length, diagnostics=run.diagnostics
            )
        wanted = self._plan.settings.draws / run.draws.log_likelihood.size
        return replace(run, next_check=math.ceil(run.steps * max(1.15 * min(shortfall, 4), wanted, 1.2)))


def judge(run: Sampling, evaluations: int, plan: Plan) -> tuple[Sampling, float]:
    """Tests the chains for convergence, and says how many times longer they should be."""
    diagnostics = diagnose(run.draws.x, run.accepted / (run.steps * plan.chains), evaluations)
    shortfall = plan.shortfall(diagnostics)
    converged = bool(shortfall < 1) and run.draws.log_likelihood.size >= plan.settings.draws
    return replace(run, diagnostics=diagnostics, converged=converged), shortfall


def converge(
    advance: Advance, space: Space, likelihood: Evaluator, plan: Plan, seed: int, checkpoint: Path | None
) -> tuple[Draws, Diagnostics]:
    identity = _identity(space, plan, seed)
    run = _resume(checkpoint, identity, likelihood) if checkpoint and checkpoint.exists() else None
    if run is None:
        rng = np.random.default_rng([seed, 0])
        run = Sampling(draw_prior(rng, Gaussianised(space), len(space), likelihood, plan))
    saved = time.monotonic()
    while not (run.converged and run.diagnostics):
        if likelihood.evaluations >= plan.max_evaluations:
            raise HemocalError(_failure(run, space, plan))
        stage = run.stage + 1
        run = advance(np.random.default_rng([seed, stage]), run)
        run = replace(run, stage=stage, evaluations=likelihood.evaluations)
        likelihood.progress.set_postfix_str(_status(run), refresh=False)
        if checkpoint and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            hdf.save_record(checkpoint, run, identity=identity)
            saved = time.monotonic()
    return run.draws, run.diagnostics


def _identity(space: Space, plan: Plan, seed: int) -> str:
    """Leaves out the limit on evaluations, so that raising it carries a failed run on."""
    quantiles = space.values(np.outer([0.01, 0.5, 0.99], np.ones(len(space))))
    settings = plan.settings.model_dump(exclude={"max_evaluations"})
    return digest([__version__, int(seed), settings, plan.cost, [f"{q:.10g}" for q in quantiles.flat]])


def _resume(checkpoint: Path, identity: str, likelihood: Evaluator) -> Sampling | None:
    """The stored run, unless it sampled another problem."""
    if hdf.provenance(checkpoint).get("identity") != identity:
        return None
    run = hdf.load_record(checkpoint, Sampling)
    same = np.allclose(likelihood(run.draws.x[:, -1]), run.draws.log_likelihood[:, -1], rtol=1e-6, atol=1e-4)
    likelihood.evaluations = run.evaluations if same else 0
    return run if same else None


def _status(run: Sampling) -> str:
    if run.diagnostics is None:
        return f"burn-in, likelihood to the power {run.power:.2g}"
    return f"R-hat {run.diagnostics.rhat.max():.3f}, ESS {run.diagnostics.least_ess:.0f}"


def _failure(run: Sampling, space: Space, plan: Plan) -> str:
    worst = f", worst for '{space.names[run.diagnostics.rhat.argmax()]}'" if run.diagnostics else ""
    return (
        f"The sampler did not converge in {plan.max_evaluations:,} evaluations of the likelihood "
        f"({_status(run)}{worst}). Raise the sampler's max_evaluations, or check that the likelihood is not "
        "random and that no std is far smaller than was meant."
    )
