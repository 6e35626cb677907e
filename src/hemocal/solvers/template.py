"""A new solver.xml, for a mesh that has none."""

import math
from collections.abc import Mapping
from pathlib import PurePath

import jinja2

from hemocal.errors import HemocalError, suggest
from hemocal.files import shipped
from hemocal.solvers.conditions import RCR_TAGS
from hemocal.solvers.outlets import Block


def new_solver_xml(
    mesh: str | PurePath,
    faces: Mapping[str, str | PurePath],
    inflow: str | PurePath,
    outlets: Mapping[str, Block],
    *,
    inlet: str,
    period: float,
    steps_per_cycle: int | None = None,
    density: float = 1.06,
    viscosity: float = 0.04,
) -> str:
    """A rigid-wall case. Paths are written as given, and every face that is not a cap becomes a wall.

    `inflow` names a file with the solver's sign, such as `read_flow(path).inward().text()`. Without
    `steps_per_cycle`, a step is about a millisecond.
    """
    for cap in inlet, *outlets:
        if cap not in faces:
            raise HemocalError(f"The mesh has no face '{cap}'. {suggest(cap, faces)}")
    for name, (kind, values) in outlets.items():
        if kind not in ("RCR", "RESISTANCE") or (kind == "RESISTANCE" and values.get("Pd")):
            raise HemocalError(
                f"The 3D solver has no outlet of its own like '{name}' ({kind}): only an RCR, or a "
                "resistance with no distal pressure. Bring a solver.xml that couples it to svZeroDSolver."
            )
    steps = steps_per_cycle or 100 * math.ceil(10 * period - 1e-9)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("solvers")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("svmultiphysics.xml.j2").render(
        mesh=mesh,
        faces=faces,
        inflow=inflow,
        inlet=inlet,
        outlets=outlets,
        rcr_tags=RCR_TAGS,
        steps=steps,
        time_step=f"{period / steps:.15g}",
        density=density,
        viscosity=viscosity,
    )
