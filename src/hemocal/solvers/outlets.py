"""RCR, resistance and coronary outlets as one linear system with two capacitors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import CAPACITANCES, DISTAL_PRESSURE, RESISTANCES

Block = tuple[str, dict[str, Any]]
"""An outlet as svZeroDSolver describes it: its `bc_type` and its `bc_values`."""
KINDS = ("RCR", "RESISTANCE", "CORONARY")


def value_keys(kind: str) -> tuple[str, ...]:
    return (*RESISTANCES[kind], *CAPACITANCES[kind], DISTAL_PRESSURE[kind])


@dataclass(frozen=True)
class Outlets:
    """Each outlet obeys C dx/dt = -G x + (Q, 0) + source(t), and its pressure is x[0] + proximal Q.

    x holds the pressure across each capacitor. Arrays have one row per outlet, in CGS units.
    """

    blocks: tuple[Block, ...]
    proximal: Array
    capacitance: Array
    conductance: Array

    @classmethod
    def of(cls, blocks: Mapping[str, Block]) -> Self:
        parts: list[Any] = []
        for kind, v in blocks.values():
            if kind == "CORONARY":
                micro, venous = 1 / v["Ra2"], 1 / v["Rv1"]
                parts.append((v["Ra1"], [v["Ca"], v["Cc"]], [[micro, -micro], [-micro, micro + venous]]))
            elif kind == "RCR":
                parts.append((v["Rp"], [v["C"], 0], [[1 / v["Rd"], 0], [0, 1]]))
            else:
                parts.append((0, [0, 0], [[1 / v["R"], 0], [0, 1]]))
        return cls(tuple(blocks.values()), *(np.array(part, float) for part in zip(*parts, strict=True)))

    @property
    def resistance(self) -> Array:
        return self.proximal + np.linalg.inv(self.conductance)[:, 0, 0]

    @property
    def distal_pressure(self) -> Array:
        return np.array([values[DISTAL_PRESSURE[kind]] for kind, values in self.blocks])

    @property
    def time_constants(self) -> Array:
        """Of each outlet's slowest decay, when its flow is imposed."""
        lag = np.linalg.inv(self.conductance) * self.capacitance[:, None, :]
        return np.linalg.eigvals(lag).real.max(axis=1)

    def source(self, times: Array) -> Array:
        """(times, outlets, 2): the flow that distal and intramyocardial pressure drive."""
        source = np.zeros((len(times), len(self.blocks), 2))
        for row, (kind, v) in enumerate(self.blocks):
            if kind == "CORONARY":
                squeeze = np.interp(times % v["t"][-1], v["t"], v["Pim"])
                source[:, row] = -np.outer(squeeze, self.conductance[row, :, 1]) + [0, v["P_v"] / v["Rv1"]]
            else:
                source[:, row, 0] = v["Pd"] * self.conductance[row, 0, 0]
        return source

    def periodic_states(self, flows: Array, period: float) -> Array:
        """(t, outlets, 2): x under (t, outlets) periodic flows, equally spaced from time 0."""
        drive = self.source(np.arange(len(flows)) * period / len(flows))
        drive[..., 0] += flows
        angular = 2j * np.pi * np.fft.rfftfreq(len(flows), period / len(flows))
        system = self.conductance + angular[:, None, None, None] * self.capacitance[..., None] * np.eye(2)
        spectrum = np.linalg.solve(system, np.fft.rfft(drive, axis=0)[..., None])[..., 0]
        return np.fft.irfft(spectrum, len(flows), axis=0)
