"""The high-fidelity runs as arrays, and their HDF5 file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array
from hemocal.waveforms import Slot, Waveforms


@dataclass(frozen=True)
class Dataset:
    x: Array
    """(n, d), in the study file's order."""
    y: Array
    """(n, m), in mmHg, mL/s or as fractions."""
    low: Array | None
    """(n, m): the low-fidelity model at `x`."""
    parameters: list[str]
    outputs: list[str]
    units: list[str]
    keys: list[str]
    """Each run's folder in the store, where it has one."""
    purposes: list[str]
    exact: Array
    """(n,). False for a run, made under other parameters, that no `x` reproduces: its `x` is the nearest."""
    values: dict[Slot, Array] = field(default_factory=dict)
    """The outlet values of the runs."""
    waves: Waveforms | None = None
    """At the caps, if every run has them."""

    def save(self, path: Path, **provenance: Any) -> None:
        with hdf.create(path, **provenance) as file:
            file["x"], file["y"], file["exact"] = self.x, self.y, self.exact
            for name in _TEXTS:
                file[name] = getattr(self, name)
            if self.low is not None:
                file["low"] = self.low
            for name in {"y", "low"} & file.keys():
                file[name].attrs["units"] = self.units
            if self.waves:
                file["slots"] = [json.dumps(slot) for slot in self.values]
                file["sites"] = list(self.waves.pressures)
                file.attrs["period"] = self.waves.period
                for name, series, unit in (
                    ("values", self.values, "CGS"),
                    ("pressure", self.waves.pressures, "mmHg"),
                    ("flow", self.waves.flows, "mL/s"),
                ):
                    file.create_dataset(name, data=np.array(list(series.values()))).attrs["units"] = unit

    @classmethod
    def load(cls, path: Path) -> Self:
        with hdf.read(path) as file:
            fields: dict[str, Any] = {name: list(file[name].asstr()) for name in _TEXTS}
            fields |= {name: file[name][...] if name in file else None for name in ("x", "y", "low", "exact")}
            if "sites" in file:
                slots, sites = (
                    [tuple(json.loads(slot)) for slot in file["slots"]],
                    list(file["sites"].asstr()),
                )
                pressures, flows = (
                    dict(zip(sites, file[name][...], strict=True)) for name in ("pressure", "flow")
                )
                fields["values"] = dict(zip(slots, file["values"][...], strict=True))
                fields["waves"] = Waveforms(float(file.attrs["period"]), pressures, flows)
        return cls(**fields)


_TEXTS = ("parameters", "outputs", "units", "keys", "purposes")
