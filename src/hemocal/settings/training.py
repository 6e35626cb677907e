"""The `training` section of the study file."""

from typing import Literal

from pydantic import PositiveInt

from hemocal.settings.section import Section


class Training(Section):
    """How the networks of Methods B to E and the flow of Method F are tuned and trained."""

    recipe: Literal["fast", "paper"] = "fast"
    """`fast` takes seconds. `paper` is the published recipe (Adam, a 75/25 split) and takes many minutes."""
    trials: PositiveInt | None = None
    """Architectures that Optuna tries: 6 for `fast` and 100 for `paper` unless given."""
    epochs: PositiveInt = 10_000
    """Adam steps in each fit of the `paper` recipe."""

    flow_over: Literal["B", "C", "D", "E", "low", "cokriging", "network"] = "E"
    """The emulator, or `low` alone, whose error Method F's flow describes."""

    @property
    def trial_count(self) -> int:
        return self.trials or {"fast": 6, "paper": 100}[self.recipe]
