"""The `parameters` section: what is calibrated, and its prior."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, model_validator

from hemocal.settings.section import Section
from hemocal.settings.selection import Selection, as_list
from hemocal.settings.units import Amount, check_units_stated, convert

SPLIT_EXPONENTS = {"area": 2, "murray": 3}
FARTHEST_RANGE = 5  # standard deviations from a normal prior's mean
_KINDS = {
    **dict.fromkeys(["resistance", "R", "Rp", "Rd", "Ra1", "Ra2", "Rv1", "R_poiseuille"], "resistance"),
    **dict.fromkeys(["capacitance", "C", "Ca", "Cc"], "capacitance"),
    **dict.fromkeys(["distal_pressure", "Pd", "P_v"], "pressure"),
}


def kind_of(target: str | None) -> str:
    """The kind of unit that a model's value has."""
    return _KINDS.get(target or "", "number")


def _exponent(split: Any) -> Any:
    if isinstance(split, str) and split.isalpha() and split.lower() not in SPLIT_EXPONENTS:
        raise ValueError(f"Write area, murray, or the exponent of the radius, not '{split}'.")
    return SPLIT_EXPONENTS.get(str(split).lower(), split)


def _hyphenated(prior: Any) -> Any:
    name = str(prior).lower().replace("_", "").replace("-", "")
    return name.replace("log", "log-")


class Parameter(Section):
    scale: str | None = None
    """What the parameter multiplies: `resistance` or `capacitance` (all of an outlet's), `ratio` (Rd/Rp at
    a constant sum), `distal_pressure`, or one svZeroDSolver key such as `Rp`, `Rd` or `C`."""
    set: str | None = None
    """As `scale`, but the parameter is the value itself. For `resistance` and `capacitance` that is the
    total over its outlets, which keep their shares."""
    outlets: Selection | None = None
    """Names, patterns (`cap_lpa*`) or subtrees (`{below: branch1_seg0}`). Left out: all that have the value."""
    blocks: Annotated[tuple[str, ...], BeforeValidator(as_list)] | None = None
    """Vessels or other 0D blocks, by name or pattern, in place of `outlets`."""
    each: bool = False
    """One parameter per outlet or block, named `<parameter>_<outlet>`."""
    split: Annotated[PositiveFloat, BeforeValidator(_exponent)] | None = None
    """Shares the total `resistance` or `capacitance` out afresh: by `area`, by `murray` (radius cubed), or
    by this power of the radius."""
    range: tuple[Amount, Amount] | None = None
    """The prior's bounds; optional for the two normal priors. With `set`, a bare pressure is in mmHg and
    anything else in CGS."""
    prior: Annotated[
        Literal["log-uniform", "uniform", "normal", "log-normal"], BeforeValidator(_hyphenated)
    ] = "log-uniform"
    """`log-uniform`, `uniform`, `normal` or `log-normal`."""
    mean: Amount | None = None
    """The mean of a normal or log-normal prior, before `range` cuts it."""
    std: Amount | None = None
    """Its standard deviation, in the same terms. `30%` is relative to the mean."""

    @property
    def target(self) -> str | None:
        return self.scale or self.set

    @property
    def kind(self) -> str:
        """The kind of unit that the parameter's values have."""
        return kind_of(self.set)

    @property
    def log(self) -> bool:
        return self.prior.startswith("log")

    @property
    def bounds(self) -> tuple[float, float]:
        if self.range is None:
            return (0 if self.log or self._positive else -math.inf), math.inf
        return convert(self.range[0], self.kind), convert(self.range[1], self.kind)

    @property
    def normal(self) -> tuple[float, float] | None:
        """Mean and standard deviation of the value, or of its logarithm."""
        if self.mean is None or self.std is None:
            return None
        mean = convert(self.mean, self.kind)
        std = abs(mean) * convert(self.std, "fraction") if "%" in self.std else convert(self.std, self.kind)
        if std <= 0 or ((self.log or self._positive) and mean <= 0):
            raise ValueError("`mean` and `std` must be above 0.")
        if not self.log:
            return mean, std
        variance = math.log1p((std / mean) ** 2)
        return math.log(mean) - variance / 2, math.sqrt(variance)

    @property
    def _positive(self) -> bool:
        return self.target is not None and self.kind != "pressure"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.scale and self.set:
            raise ValueError("Give `scale` (a factor) or `set` (the value itself), not both.")
        if self.outlets and self.blocks:
            raise ValueError("Give `outlets` or `blocks`, not both.")
        if not self.target and (self.outlets or self.blocks or self.each):
            raise ValueError("Say what it changes, as in `scale: resistance`.")
        if self.split and (self.target not in ("resistance", "capacitance") or (self.each and self.set)):
            raise ValueError("`split` shares out a total `resistance` or `capacitance`. Remove it here.")
        if self.prior.endswith("uniform"):
            if self.range is None or self.mean or self.std:
                raise ValueError(f"A {self.prior} prior takes `range: [low, high]`, and no `mean` or `std`.")
        elif self.normal is None:
            raise ValueError(f"A {self.prior} prior needs `mean` and `std`.")
        amounts = [*(self.range or ()), self.mean, None if "%" in (self.std or "") else self.std]
        check_units_stated(filter(None, amounts), self.kind)
        lower, upper = self.bounds
        if lower >= upper:
            raise ValueError(
                f"The range [{lower:g}, {upper:g}] is empty. Write [low, high] with low below high."
            )
        if self.range and self._positive and lower <= 0:
            raise ValueError(f"The range must lie above 0, since {self.target} is positive.")
        if self.range and self.log and lower <= 0:
            raise ValueError(
                f"The range of a {self.prior} prior must lie above 0. Raise it, or add `prior: uniform`."
            )
        if self.range and self.normal:
            (mean, std), ends = self.normal, [math.log(end) if self.log else end for end in (lower, upper)]
            if max(ends[0] - mean, mean - ends[1]) > FARTHEST_RANGE * std:
                raise ValueError(
                    f"The range [{lower:g}, {upper:g}] lies more than {FARTHEST_RANGE} standard deviations from "
                    "`mean`. Give both in the same terms: factors with `scale`, and values with `set`."
                )
        return self
