"""A first 0D model for a 3D case that comes without one, from its caps alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hemocal.arrays import Array, as_matrix
from hemocal.circuits.assembly import Tube, assemble
from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.waveforms import INLET


@dataclass(frozen=True)
class _Branch:
    """A vessel, known by where it ends: at an outlet, or where its daughters part."""

    end: Array
    area: float
    outlet: str | None = None
    daughters: tuple["_Branch", ...] = ()

    @property
    def drained(self) -> float:
        """The area of the outlets that it feeds."""
        return sum(daughter.drained for daughter in self.daughters) or self.area


def network_from_caps(
    inflow: tuple[ArrayLike, ArrayLike],
    outlets: Mapping[str, tuple[str, Mapping[str, Any]]],
    areas: Mapping[str, float],
    centroids: Mapping[str, Array],
    density: float,
    viscosity: float,
) -> Network:
    """A tree of straight rigid tubes with Poiseuille flow, from the inlet to every outlet. CGS.

    `inflow` is (t, q) with q positive, and `outlets` gives each one's svZeroDSolver `bc_type` and
    `bc_values`. `areas` and `centroids` cover the outlets and "inlet".
    """
    if not outlets:
        raise HemocalError("The 3D case has no outlet. Give at least one cap an outlet boundary condition.")
    for cap in (INLET, *outlets):
        if cap not in centroids or not areas.get(cap, 0) > 0:
            raise HemocalError(f"The cap '{cap}' has no area or no centroid. Check its face file.")
    inlet, *ends = as_matrix([centroids[cap] for cap in (INLET, *outlets)], "The caps' centroids", columns=3)
    leaves = [_Branch(end - inlet, areas[name], name) for name, end in zip(outlets, ends, strict=True)]
    tubes: dict[int, Tube] = {}

    def add(branch: _Branch, start: Array, parent: int | None) -> None:
        index, diameter = len(tubes), math.sqrt(4 * branch.area / math.pi)
        length = max(float(np.linalg.norm(branch.end - start)), diameter)
        tubes[index] = Tube(np.array([length]), np.array([branch.area]), parent, branch.outlet)
        for daughter in branch.daughters:
            add(daughter, branch.end, index)

    add(_join(leaves, areas[INLET]), np.zeros(3), None)
    return assemble(tubes, inflow, outlets, density, viscosity)


def _join(branches: list[_Branch], inlet_area: float) -> _Branch:
    """Joins, again and again, the two branches that share the longest way from the inlet, at the origin.

    In a tree that way is (|a| + |b| - |a - b|) / 2. A branch has the area of its outlets, drawn toward the
    inlet's as it nears the root.
    """
    total = sum(branch.area for branch in branches)
    while len(branches) > 1:
        ends = np.array([branch.end for branch in branches])
        reach = np.linalg.norm(ends, axis=1)
        shared = (reach[:, None] + reach - np.linalg.norm(ends[:, None] - ends, axis=2)) / 2
        np.fill_diagonal(shared, -np.inf)
        i, j = np.unravel_index(shared.argmax(), shared.shape)
        a, b = branches[i], branches[j]
        heading = a.area * a.end + b.area * b.end
        fork = shared[i, j] * heading / (np.linalg.norm(heading) or 1)
        drained = a.drained + b.drained
        area = max(drained * (inlet_area / total) ** (drained / total), min(max(a.area, b.area), inlet_area))
        others = [branch for k, branch in enumerate(branches) if k not in (i, j)]
        branches = [*others, _Branch(fork, area, daughters=(a, b))]
    return branches[0]
