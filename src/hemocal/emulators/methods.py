"""The methods, as rows of a table: `likelihood = noise(observed - base(x) - correction(x))`.

The workflow reads this table while it plans, so nothing here imports NumPy.
"""

from dataclasses import dataclass, replace
from typing import Literal

from hemocal.errors import HemocalError, suggest

FEWEST_NEURAL_RUNS = 4


@dataclass(frozen=True)
class Method:
    base: Literal["high", "low", "refit", "any"] | None
    """The model that runs at every sample. `any` takes the low-fidelity model if there is one."""
    correction: Literal["dense", "neuram", "network", "cokriging", "refit", "best"] | None
    """The regression that learns from the high-fidelity runs."""
    noise: Literal["gaussian", "flow", "carried"]
    """Measurement noise alone, a flow fitted to it plus the emulator's error, or their sum at each x."""
    emulator: str | None
    """The method whose fitted emulator this one uses."""

    @property
    def fewest_runs(self) -> int:
        is_neural = self.correction in ("dense", "neuram") or self.noise == "flow"
        return FEWEST_NEURAL_RUNS if is_neural else int(bool(self.correction))

    @property
    def needs_low(self) -> bool:
        return self.base == "low"


METHODS = {
    "A": Method("high", None, "gaussian", emulator=None),
    "B": Method(None, "dense", "gaussian", emulator="B"),
    "C": Method("low", "dense", "gaussian", emulator="C"),
    "D": Method(None, "neuram", "gaussian", emulator="D"),
    "E": Method("low", "neuram", "gaussian", emulator="E"),
    "F": Method("low", "neuram", "flow", emulator="E"),
    "low": Method("low", None, "gaussian", emulator=None),
    "refit": Method("refit", "refit", "carried", emulator="refit"),
    "network": Method("any", "network", "carried", emulator="network"),
    "cokriging": Method("any", "cokriging", "carried", emulator="cokriging"),
    "auto": Method("any", "best", "carried", emulator="auto"),
}


def row_of(name: str, flow_over: str = "E") -> Method:
    """Method F can put its flow over another method's emulator."""
    return replace(METHODS[flow_over], noise="flow", emulator=flow_over) if name == "F" else METHODS[name]


def find_method(name: str, has_low: bool, flow_over: str = "E") -> Method:
    """The row of a method that can run on arrays alone."""
    if not isinstance(name, str) or name not in METHODS:
        raise HemocalError(f"There is no method {name!r}. {suggest(name, METHODS)}")
    method = row_of(name, flow_over)
    if method.base == "refit":
        raise HemocalError(
            "Method 'refit' fits a 0D model to the waveforms of 3D runs, so it needs a study: "
            "list it under `methods` in config.yaml. For plain arrays, use 'auto'."
        )
    if method.needs_low and not has_low:
        raise HemocalError(
            f"Method '{name}' needs a low-fidelity model. Pass `low`, or use 'auto', 'B' or 'D'."
        )
    return method
