"""Inflow files, and the Fourier series that the 3D solver makes of them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.files import read_text
from hemocal.numerals import parse_number

MAX_ROWS = 100_000
MAX_MODES = 1_000
_MODE_CHOICES = (10, 16, 24, 32, 48, 64)
"""For a file that gives no count; the first is SimVascular's default."""


@dataclass(frozen=True, eq=False)
class Flow:
    """One period of flow, in s and mL/s, with the sign that its file gave it."""

    times: Array
    flows: Array
    modes: int
    """How many Fourier modes the solver keeps, the mean among them."""

    @property
    def period(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def mean(self) -> float:
        return float(np.trapezoid(self.flows, self.times)) / self.period

    def at(self, times: Array) -> Array:
        """What the solver imposes: a line through the table's ends, plus the Fourier series of the rest."""
        phase = (times - self.times[0]) / self.period
        phase = phase - np.floor(phase + 1e-9)
        waves = np.exp(2j * np.pi * np.outer(phase, np.arange(1, self.modes))) @ self._coefficients
        return self.mean + (self.flows[-1] - self.flows[0]) * (phase - 0.5) + waves.real

    def inward(self) -> Self:
        """With the 3D solver's sign, which makes inflow negative."""
        return self if self.mean < 0 else replace(self, flows=-self.flows)

    def text(self) -> str:
        rows = zip(self.times.tolist(), self.flows.tolist(), strict=True)
        return f"{len(self.times)} {self.modes}\n" + "".join(f"{time!r} {flow!r}\n" for time, flow in rows)

    @cached_property
    def _coefficients(self) -> Array:
        phase = (self.times - self.times[0]) / self.period
        slopes = np.diff(self.flows) / np.diff(phase) - (self.flows[-1] - self.flows[0])
        angular = 2 * np.pi * np.arange(1, self.modes)
        return np.array([2 * np.diff(np.exp(-1j * w * phase)) @ slopes / w**2 for w in angular], complex)


def read_flow(path: str | Path) -> Flow:
    """A table of time and flow, with or without the solver's header of rows and Fourier modes."""
    path = Path(path)
    rows = _read_rows(path)
    for line, row in rows.items():
        if len(row) != 2:
            raise HemocalError(f"{path}, line {line}: expected a time and a flow, found {len(row)} numbers.")
    if len(rows) < 2:
        raise HemocalError(f"{path} needs at least two rows of time and flow.")
    lines, table = list(rows), np.array(list(rows.values()))
    count, modes = table[0]
    has_header = count.is_integer() and modes.is_integer() and count >= max(2, table[1, 0])
    if has_header:
        lines, table = lines[1:], table[1:]
        if count != len(table):
            raise HemocalError(
                f"{path}: the header promises {count:.0f} rows, but there are {len(table)}. "
                "Check that none is lost, then correct the header or delete it."
            )
        if not 1 <= modes <= MAX_MODES:
            raise HemocalError(f"{path}: the header's number of Fourier modes must be 1 to {MAX_MODES}.")
    times, flows = table.T
    if (backward := np.flatnonzero(np.diff(times) <= 0)).size:
        raise HemocalError(f"{path}, line {lines[backward[0] + 1]}: times must increase from row to row.")
    if has_header:
        return Flow(times, flows, int(modes))
    for flow in (Flow(times, flows, modes) for modes in _MODE_CHOICES):
        if np.abs(flow.at(times[:-1]) - flows[:-1]).max() <= 0.01 * np.abs(flows).max():
            break
    return flow


def read_fourier(path: Path) -> Flow:
    """A file of Fourier coefficients, as the table from which the solver derives the same series."""
    match list(_read_rows(path).values()):
        case [[start, period], [offset, slope], [count], *rows] if (
            period > 0 and 1 <= count == len(rows) <= MAX_MODES and {len(row) for row in rows} == {2}
        ):
            modes = np.arange(len(rows))
            phase = np.linspace(0, 1, 8 * len(rows) + 1)
            # Joining samples by straight lines damps each mode by this much.
            coefficients = np.array(rows) @ [1, 1j] / np.sinc(modes * phase[1]) ** 2
            waves = np.exp(2j * np.pi * np.outer(phase, modes)) @ coefficients
            return Flow(start + period * phase, offset + slope * period * phase + waves.real, len(rows))
    raise HemocalError(
        f"{path} must hold the start time and period, the offset and slope, the number of modes, "
        "and then a real and an imaginary part for each mode."
    )


def _read_rows(path: Path) -> dict[int, list[float]]:
    """The numbers of each line, by line number. Comments, empty rows and titles are left out."""
    rows: dict[int, list[float]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.partition("#")[0].replace('"', "").replace("\N{MINUS SIGN}", "-").strip(" \t;,")
        cells = re.split(r"[\s;]+", line)
        # A comma separates cells unless something else does; then it is a decimal comma.
        if len(cells) == 1 or re.search(r",\s|\s,", line):
            cells = re.split(r"[\s,]+", line)
        values = [parse_number(cell.replace(",", ".")) for cell in cells]
        is_title = not rows and values[0] is None and (values[-1] is None or len(values) > 2)
        if not line or is_title:
            continue
        if None in values:
            raise HemocalError(f"{path}, line {number}: '{cells[values.index(None)]:.40}' is not a number.")
        rows[number] = [value for value in values if value is not None]
        if len(rows) > MAX_ROWS:
            raise HemocalError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
    return rows
