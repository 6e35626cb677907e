"""How much work sampling may do. It follows from a stated cost, never from the clock, so runs repeat."""

from dataclasses import dataclass

from hemocal.errors import HemocalError
from hemocal.inference.diagnostics import Diagnostics
from hemocal.settings.sampler import Sampler

COST_PER_PARAMETER = 1e-5
"""Seconds per evaluation and parameter where the caller states no cost: about that of a 0D circuit."""
PYDREAM_STEP_SECONDS = 2e-4
PATIENCE_SECONDS = 120
LIMIT_SECONDS = 12 * 3600
LIMIT_EVALUATIONS = 30_000_000

# A large batch hides Python's overhead, but R-hat < 1.01 takes over 100 effective draws from every chain.
_SIZES = (  # highest cost, chains, walkers in burn-in
    (1e-4, 64, 512),
    (2e-3, 32, 256),
    (2e-2, 16, 128),
    (float("inf"), 8, 64),
)


@dataclass(frozen=True)
class Plan:
    settings: Sampler
    cost: float
    """Seconds for one evaluation of the likelihood within a batch."""
    chains: int
    walkers: int
    max_evaluations: int

    @property
    def capacity(self) -> int:
        """The most draws that one chain keeps; beyond it, the chains are thinned."""
        return max(512, max(8 * self.settings.ess, 3 * self.settings.draws) // self.chains)

    def shortfall(self, diagnostics: Diagnostics) -> float:
        """How many times longer the chains should be; below 1 once they have converged."""
        ess = self.settings.ess
        if diagnostics.evaluations * self.cost > PATIENCE_SECONDS:
            ess = min(ess, self.settings.min_ess)
        # R-hat's excess over 1 falls inversely with the length.
        return max(ess / diagnostics.least_ess, (diagnostics.rhat.max() - 1) / (self.settings.rhat - 1))


def emulator_cost(outputs: int, runs: int) -> float:
    """Roughly the seconds that an emulator and its error add to one evaluation."""
    return 3e-8 * outputs * min(runs, 500) + 6e-9 * outputs**2


def make_plan(settings: Sampler, dimension: int, cost: float | None) -> Plan:
    cost = COST_PER_PARAMETER * dimension if cost is None else cost
    if not 0 < cost < float("inf"):
        raise HemocalError(f"cost must be a positive number of seconds per evaluation, not {cost}.")
    if settings.name == "pydream":
        cost += PYDREAM_STEP_SECONDS
    chains, walkers = next(sizes for highest, *sizes in _SIZES if cost <= highest)
    chains = settings.chains or (8 if settings.name == "pydream" else chains)
    limit = settings.max_evaluations or min(LIMIT_EVALUATIONS, int(LIMIT_SECONDS / cost))
    return Plan(settings, cost, chains, max(walkers, chains), limit)
