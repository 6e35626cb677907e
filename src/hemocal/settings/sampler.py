"""The `sampler` section of the study file."""

from typing import Any, Literal

from pydantic import Field, model_validator

from hemocal.settings.section import Section


class Sampler(Section):
    """How the posterior is sampled. A bare name stands for `{name: ...}`."""

    name: Literal["dream", "pydream"] = "dream"
    """`dream` is hemocal's own sampler. `pydream` is a far slower cross-check, and an optional extra."""
    chains: int | None = Field(None, ge=4)
    """The number of chains. Left out, it is 64 for a cheap model and falls to 8 for a costly one."""
    ess: int = Field(4000, ge=100)
    """The bulk and tail effective sample size that every parameter should reach."""
    min_ess: int = Field(400, ge=100)
    """The effective sample size that is enough once sampling has cost about two CPU minutes."""
    rhat: float = Field(1.01, gt=1, le=1.1)
    """Every parameter's rank-normalised split R-hat must be below this."""
    draws: int = Field(0, ge=0)
    """The least number of draws to keep, over all chains."""
    max_evaluations: int | None = Field(None, ge=1)
    """Sampling fails after this many likelihood evaluations. Left out: 30 million, or about 12 CPU hours."""
    blocks: int = Field(4, ge=1)
    """The most pieces that a batch is cut into, and so the most MPI ranks that can share the work."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given
