"""The low-fidelity model as the sampler calls it, and its check against svZeroDSolver."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np

from hemocal import __version__, hdf
from hemocal.arrays import Model, derive_seed
from hemocal.circuits.reference import check_against_reference
from hemocal.errors import HemocalError
from hemocal.files import digest
from hemocal.pipeline.models import CircuitModel
from hemocal.pipeline.problem import Problem

log = logging.getLogger(__name__)
CHECKED_POINTS = 4, 100  # at least, and at most
COARSE_STEPS = 160  # to a cycle: enough for most models, at a third of the cost
# Several times the two solvers' usual difference, and still well below any measurement's error.
PRESSURE_LIMIT, FLOW_LIMIT = 0.5, 0.02


def low_model(problem: Problem) -> Model | None:
    """One that only svZeroDSolver can run is emulated. The correction on top absorbs that emulator's error."""
    low = problem.low
    if not isinstance(low, CircuitModel) or low.circuit.batched:
        return low.model(problem.outputs) if low else None
    from hemocal.emulators.emulator import Emulator, fit_emulator

    seed = derive_seed(problem.settings.seed, "low")
    outlets = problem.case and list(problem.case.values.values())
    inputs = [__version__, low.key, outlets, seed, problem.basis, list(map(asdict, problem.outputs))]
    if not (path := problem.layout.cache / f"low-{digest(inputs)[:16]}.h5").exists():
        x = problem.space.design(20 * (len(problem.space) + 1), seed)
        y = low.model(problem.outputs)(x)
        solved = np.isfinite(y).all(axis=1)
        hdf.save_record(path, fit_emulator(x[solved], y[solved], None, "cokriging", seed, problem.space))
    return hdf.load_record(path, Emulator).predict


def check_circuits(problem: Problem) -> dict[str, Any]:
    """By model: the batched solver's worst difference from svZeroDSolver at the design points."""
    points = int(np.clip(problem.runs, *CHECKED_POINTS))
    x = problem.space.design(points, derive_seed(problem.settings.seed, "design of high"))
    found = {}
    for name in ("high", "low"):
        model = problem.models.get(name)
        if isinstance(model, CircuitModel) and model.circuit.batched:
            values = model.parameterisation(x)
            pressure, flow = check_against_reference(model.circuit, values, points=COARSE_STEPS)
            if (
                pressure > PRESSURE_LIMIT / 5 or flow > FLOW_LIMIT / 4
            ):  # this may be svZeroDSolver's own error
                pressure, flow = check_against_reference(model.circuit, values)
            difference = f"{pressure:.2g} mmHg at the inlet and {flow:.2%} in mean outlet flow"
            if pressure > PRESSURE_LIMIT or flow > FLOW_LIMIT:
                raise HemocalError(
                    f"models.{name}: hemocal's 0D solver differs from svZeroDSolver by {difference}, so its "
                    "posterior cannot be trusted. Smooth a noisy inflow, or narrow the priors."
                )
            log.info("models.%s is within %s of svZeroDSolver.", name, difference)
            found[name] = {"points": points, "pressure_mmHg": pressure, "flow_fraction": flow}
    return found
