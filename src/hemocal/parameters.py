"""From the study's parameters to the numbers in a model file, and back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import CAPACITANCES, DISTAL_PRESSURE, RESISTANCES
from hemocal.errors import HemocalError, suggest
from hemocal.settings.parameters import Parameter
from hemocal.sites import Sites, matching
from hemocal.waveforms import MMHG, Slot, Values


class ModelFile(Protocol):
    """A 3D case or a 0D network."""

    @property
    def period(self) -> float: ...

    @property
    def kinds(self) -> Mapping[str, str]: ...

    @property
    def values(self) -> Mapping[Slot, float]: ...


@dataclass(frozen=True)
class Column:
    """One calibrated number. A parameter with `each` makes several."""

    name: str
    entry: str
    parameter: Parameter
    blocks: tuple[str, ...]


def expand(parameters: Mapping[str, Parameter], model: ModelFile | None, sites: Sites) -> list[Column]:
    columns = []
    for name, parameter in parameters.items():
        blocks = _blocks(parameter, model, sites, f"parameters.{name}") if model else []
        if parameter.each and model is None:
            raise HemocalError(
                f"parameters.{name}.each: needs a solver.xml or a 0D model to name the outlets."
            )
        if parameter.each:
            columns += [Column(f"{name}_{block}", name, parameter, (block,)) for block in blocks]
        else:
            columns.append(Column(name, name, parameter, tuple(blocks)))
    names = [column.name for column in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise HemocalError(f"parameters: two are called '{twice[0]}'. Rename one.")
    return columns


def _blocks(parameter: Parameter, model: ModelFile, sites: Sites, key: str) -> list[str]:
    if parameter.target is None:
        raise HemocalError(f"{key}: say what it changes, as in `scale: resistance`.")
    if parameter.blocks:
        names = list(dict.fromkeys(block for block, _ in model.values))
        chosen = [
            b for pattern in parameter.blocks for b in matching(pattern, names, "block", f"{key}.blocks")
        ]
    elif parameter.outlets:
        chosen = sites.group(parameter.outlets, f"{key}.outlets", outlets_only=True)
    else:
        chosen = list(sites.outlets)
    blocks = [block for block in dict.fromkeys(chosen) if _slots(model, block, parameter.target)]
    if not blocks:
        words = [
            "resistance",
            "capacitance",
            "ratio",
            "distal_pressure",
            *(k for b, k in model.values if b in chosen),
        ]
        known = [word for word in dict.fromkeys(words) if any(_slots(model, b, word) for b in chosen)]
        raise HemocalError(
            f"{key}.{'scale' if parameter.scale else 'set'}: {', '.join(chosen[:3])} "
            f"{'has' if len(chosen) == 1 else 'have'} no '{parameter.target}'. {suggest(parameter.target, known)}"
        )
    return blocks


def _slots(model: ModelFile, block: str, target: str) -> list[Slot]:
    kind = model.kinds.get(block, "")
    groups: dict[str, Sequence[str]] = {
        "resistance": RESISTANCES.get(kind, ["R_poiseuille"]),
        "capacitance": CAPACITANCES.get(kind, ["C"]),
        "distal_pressure": [DISTAL_PRESSURE.get(kind, "")],
        "ratio": ["Rp", "Rd"],
    }
    return [(block, key) for key in groups.get(target, [target]) if (block, key) in model.values]


class Parameterisation:
    """Maps (n, d) parameter values to the numbers that they change in one model file.

    Values are set first, then multiplied by factors, and last shifted between Rp and Rd by ratios.
    """

    def __init__(
        self, columns: Sequence[Column], model: ModelFile, areas: Callable[[], Mapping[str, float]]
    ) -> None:
        self.file = model
        changed = [
            [slot for block in column.blocks for slot in _slots(model, block, column.parameter.target or "")]
            for column in columns
        ]
        self.slots = list(dict.fromkeys(slot for slots in changed for slot in slots))
        self._row = {slot: row for row, slot in enumerate(self.slots)}
        self._nominal = np.array([model.values[slot] for slot in self.slots], dtype=float)
        for entry, parameter in {column.entry: column.parameter for column in columns}.items():
            if parameter.split:
                blocks = [block for column in columns if column.entry == entry for block in column.blocks]
                self._split(blocks, parameter, areas())

        self._sets: list[tuple[int, Array, Array]] = []
        self._factors: list[tuple[int, Array]] = []
        self._ratios: list[tuple[int, Array, bool]] = []
        set_by: dict[tuple[Slot, bool], str] = {}
        for index, (column, slots) in enumerate(zip(columns, changed, strict=True)):
            parameter, rows = column.parameter, np.array([self._row[slot] for slot in slots], dtype=int)
            for slot in slots if parameter.set else ():
                if (
                    other := set_by.setdefault((slot, parameter.set == "ratio"), column.entry)
                ) != column.entry:
                    raise HemocalError(
                        f"parameters.{column.entry}: '{other}' already sets {slot[1]} of {slot[0]}."
                    )
            if parameter.target == "ratio":
                self._ratios.append((index, rows.reshape(-1, 2).T, bool(parameter.set)))
            elif parameter.set:
                self._sets.append((index, rows, self._per_unit(column, rows)[:, None]))
            elif slots and not self._nominal[rows].any():
                raise HemocalError(
                    f"parameters.{column.entry}: {parameter.target} is 0 in the model file, so a factor changes "
                    "nothing. Use `set` in place of `scale`."
                )
            else:
                self._factors.append((index, rows))

    def __call__(self, x: Array) -> Values:
        values = np.repeat(self._nominal[:, None], len(x), axis=1)
        for index, rows, per_unit in self._sets:
            values[rows] = per_unit * x[:, index]
        for index, rows in self._factors:
            values[rows] *= x[:, index]
        for index, (proximal, distal), absolute in self._ratios:
            total = values[proximal] + values[distal]
            inverse = 1 / x[:, index] if absolute else values[proximal] / (values[distal] * x[:, index])
            values[distal] = total / (1 + inverse)
            values[proximal] = total - values[distal]
        return dict(zip(self.slots, values, strict=True))

    def at(self, point: Array) -> dict[Slot, float]:
        return {slot: float(value[0]) for slot, value in self(point[None]).items()}

    def mismatch(self, point: Array, wanted: Mapping[Slot, float]) -> Array:
        """Relative differences between the values at `point` and those of a stored run."""
        reached = {**self.file.values, **self.at(point)}
        slots = list(dict.fromkeys([*self.slots, *wanted]))
        a, b = np.array([[reached[slot], wanted.get(slot, self.file.values[slot])] for slot in slots]).T
        # A distal pressure may be 0, so it is compared with a typical blood pressure.
        floor = np.array([100 * MMHG if key in DISTAL_PRESSURE.values() else 1e-30 for _, key in slots])
        return np.arcsinh(a / floor) - np.arcsinh(b / floor)

    def _sums(self, blocks: Sequence[str], target: str) -> tuple[list[list[int]], Array]:
        """Each block's rows, and its conductance or capacitance: the quantities that add up in parallel."""
        rows = [[self._row[slot] for slot in _slots(self.file, block, target)] for block in blocks]
        sums = np.array([self._nominal[row].sum() for row in rows])
        if not sums.all():
            raise HemocalError(
                f"parameters: {blocks[int(sums.argmin())]} has no {target} in the model file to share."
            )
        return rows, 1 / sums if target == "resistance" else sums

    def _split(self, blocks: Sequence[str], parameter: Parameter, areas: Mapping[str, float]) -> None:
        assert parameter.split and parameter.target
        if unknown := [block for block in blocks if block not in areas]:
            raise HemocalError(
                f"parameters: `split` needs the area of '{unknown[0]}', which the models do not give."
            )
        rows, sums = self._sums(blocks, parameter.target)
        shares = np.array([areas[block] for block in blocks]) ** (parameter.split / 2)
        for row, factor in zip(rows, shares / shares.sum() * sums.sum() / sums, strict=True):
            self._nominal[row] *= 1 / factor if parameter.target == "resistance" else factor

    def _per_unit(self, column: Column, rows: Array) -> Array:
        """The values that a `set` parameter gives when it is 1."""
        target = column.parameter.set
        if target not in ("resistance", "capacitance"):
            return np.full(len(rows), MMHG if column.parameter.kind == "pressure" else 1.0)
        total = self._sums(column.blocks, target)[1].sum()
        return self._nominal[rows] * (total if target == "resistance" else 1 / total)
