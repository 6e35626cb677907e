"""Bayesian calibration of blood-flow models from as few 3D runs as possible."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hemocal.errors import HemocalError

if TYPE_CHECKING:
    from hemocal.circuits.circuit import Circuit
    from hemocal.emulators.emulator import fit_emulator
    from hemocal.fusion.estimate import estimate_mean
    from hemocal.inference.calibrate import calibrate
    from hemocal.inference.posterior import sample
    from hemocal.pipeline.invoke import SNAKEFILE
    from hemocal.pipeline.study import Study

__version__ = "0.1.0"
__all__ = [
    "SNAKEFILE",
    "Circuit",
    "HemocalError",
    "Study",
    "calibrate",
    "estimate_mean",
    "fit_emulator",
    "sample",
]

# Every cluster job imports this package, so the numerical libraries load on first use.
_HOMES = {
    "Circuit": "circuits.circuit",
    "SNAKEFILE": "pipeline.invoke",
    "Study": "pipeline.study",
    "calibrate": "inference.calibrate",
    "estimate_mean": "fusion.estimate",
    "fit_emulator": "emulators.emulator",
    "sample": "inference.posterior",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hemocal' has no attribute {name!r}")
    return getattr(import_module(f"hemocal.{_HOMES[name]}"), name)
