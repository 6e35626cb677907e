"""SimVascular's centerlines: a 0D model along them, and the cap at the end of each branch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.assembly import Tube, assemble
from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case
from hemocal.solvers.meshes import Caps, read_mesh

_ARRAYS = ("BranchId", "CenterlineSectionArea")
_REACH = 3  # cap radii within which a branch must end


@dataclass(frozen=True)
class Centerlines:
    path: Path
    points: Array
    areas: Array
    branches: Array
    """Each point's branch, or -1 inside a bifurcation."""
    neighbours: list[list[int]]

    @classmethod
    def read(cls, path: Path, scale: float) -> Self:
        lines = read_mesh(path)
        if missing := [name for name in _ARRAYS if name not in lines.point_data]:
            raise HemocalError(f"{path} has no array '{missing[0]}'. Extract it with SimVascular's ROM tool.")
        neighbours: list[list[int]] = [[] for _ in range(lines.n_points)]
        for a, b in (pair for line in lines.cell for pair in pairwise(line.point_ids)):
            neighbours[a].append(b)
            neighbours[b].append(a)
        areas = scale**2 * np.asarray(lines[_ARRAYS[1]])
        return cls(
            path, scale * np.asarray(lines.points, float), areas, np.asarray(lines[_ARRAYS[0]]), neighbours
        )

    def ends(self, caps: Caps) -> dict[str, int]:
        """The point at which the centerlines meet each cap."""
        free = np.array([point for point, near in enumerate(self.neighbours) if len(set(near)) == 1])
        found: dict[str, int] = {}
        for cap, centroid in caps.centroids.items():
            gaps = np.linalg.norm(self.points[free] - centroid, axis=1)
            if (
                gaps.min() > _REACH * np.sqrt(caps.areas[cap] / np.pi)
                or free[gaps.argmin()] in found.values()
            ):
                raise HemocalError(
                    f"No branch of {self.path} ends at '{cap}'. Are they of this mesh, in its units?"
                )
            found[cap] = int(free[gaps.argmin()])
        return found

    def caps_of_outlets(self, network: Network, caps: Caps) -> dict[str, str]:
        """SimVascular names each 0D vessel after its branch, as in branch3_seg0."""
        cap_of_branch = {int(self.branches[point]): cap for cap, point in self.ends(caps).items()}
        matches = {o: re.match(r"branch(\d+)_", network.upstream[o][0]) for o in network.outlets}
        return {o: cap_of_branch[int(m[1])] for o, m in matches.items() if m and int(m[1]) in cap_of_branch}

    def network(self, case: Case, caps: Caps) -> Network:
        """One vessel a branch, with Poiseuille's R, L and C integrated along it and the bifurcation before it."""
        ends = self.ends(caps)
        order, parent = [ends[case.inlet]], {ends[case.inlet]: ends[case.inlet]}
        for point in order:
            onward = [near for near in dict.fromkeys(self.neighbours[point]) if near not in parent]
            parent |= dict.fromkeys(onward, point)
            order += onward
        last = {int(self.branches[point]): point for point in order if self.branches[point] >= 0}
        outlet_of = {int(self.branches[point]): cap for cap, point in ends.items() if cap != case.inlet}

        tubes, stiffness = {}, _wall_stiffness(case)
        for branch, end in last.items():
            way = [end]
            while self.branches[parent[way[-1]]] in (branch, -1) and parent[way[-1]] != way[-1]:
                way.append(parent[way[-1]])
            before = int(self.branches[parent[way[-1]]])
            steps = np.linalg.norm(self.points[way] - self.points[[parent[point] for point in way]], axis=1)
            # A section through a bifurcation cuts both daughters, so the branch's own first section serves there.
            own = self.areas[way][self.branches[way] == branch]
            areas = np.pad(own, (0, len(way) - len(own)), "edge")
            if not (areas > 0).all():
                raise HemocalError(f"{self.path}: branch {branch} has a section with no area.")
            tubes[branch] = Tube(
                steps, areas, None if before in (branch, -1) else before, outlet_of.get(branch)
            )
        return assemble(tubes, case.inflow, case.outlet_blocks, case.density, case.viscosity, stiffness)


def _wall_stiffness(case: Case) -> float:
    """Young's modulus times thickness, where the case states both. Otherwise the walls count as rigid."""
    stated: Mapping[str, float] = {
        tag: float(xml.word(case.equation, f".//{tag}", "inf"))
        for tag in ("Elasticity_modulus", "Shell_thickness")
    }
    return np.inf if case.rigid else stated["Elasticity_modulus"] * stated["Shell_thickness"]
