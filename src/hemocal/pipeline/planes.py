"""Where a study's planes lie in the anatomy, and which 0D vessel answers for each."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hemocal.circuits.network import Network
from hemocal.errors import HemocalError, suggest
from hemocal.files import digest, read_json, write_json
from hemocal.settings.quantities import Plane
from hemocal.solvers.case import Case


@dataclass(frozen=True)
class PlacedPlane:
    origin: list[float]
    normal: list[float]
    """Points away from the inlet, if the plane parts any outlet from it."""
    area: float
    outlets: list[str]
    """Those that it parts from the inlet."""


def place(name: str, plane: Plane, case: Case, cache: Path) -> PlacedPlane:
    """Kept on disk, because it needs VTK and the whole mesh."""
    path = cache / f"plane-{digest([case.key(cache), plane.origin, plane.normal])[:16]}.json"
    if not path.exists():
        from hemocal.solvers.meshes import read_geometry
        from hemocal.solvers.slicing import cut_nearest, reached_from

        geometry, origin, normal = read_geometry(case), np.array(plane.origin), np.array(plane.normal)
        try:
            nodes, areas = cut_nearest(geometry, origin, normal)
        except HemocalError as error:
            raise HemocalError(f"planes.{name}: {error}") from None
        upstream = reached_from(geometry, case.inlet, nodes, origin, normal)
        outlets = [cap for cap in case.outlets if not upstream[geometry.faces[cap]].any()]
        if outlets and np.mean((geometry.points[nodes[upstream[nodes]]] - origin) @ normal) > 0:
            normal = -normal
        write_json(path, asdict(PlacedPlane(origin.tolist(), normal.tolist(), float(areas.sum()), outlets)))
    return PlacedPlane(**read_json(path))


def vessel_at(name: str, plane: Plane, placed: PlacedPlane, network: Network) -> str:
    """The one that is stated or named alike, or else the middle one of those that feed the plane's outlets."""
    if (stated := plane.vessel or name) in network.sites:
        return stated
    if plane.vessel:
        raise HemocalError(f"planes.{name}.vessel: there is no such vessel. {suggest(stated, network.sites)}")
    feeding = [v for v in network.vessels if set(network.outlets_below(v)) == set(placed.outlets)]
    if not feeding:
        raise HemocalError(
            f"planes.{name}: no 0D vessel feeds just the outlets beyond it ({', '.join(placed.outlets) or 'none'}). "
            "Say which `vessel` or outlet it is nearest to, or move it off the junction."
        )
    return feeding[(len(feeding) - 1) // 2]
