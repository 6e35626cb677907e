"""Facts about a study's models that a user should know, but that stop nothing."""

import numpy as np

from hemocal.pipeline.models import CircuitModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.report.wording import listing


def model_notes(problem: Problem) -> list[str]:
    case, notes = problem.case, []
    for model in problem.models.values():
        if isinstance(model, TableModel) and (
            absent := [n for n in problem.space.names if model.table.find(n) is None]
        ):
            notes.append(
                f"models.{model.name} has no column for {listing(absent)}, so it is taken to ignore them."
            )
    if problem.emulates_low:
        notes.append(
            "This 0D model is not an open-loop tree, so svZeroDSolver runs it, with an emulator in front."
        )
    if case is None or not isinstance(problem.low, CircuitModel):
        return notes
    original = problem.files.as_read.get("low")
    if original is None:
        return [*notes, "There is no 0D file, so a network was built from the caps' areas and places."]
    # Exported models hold a token compliance even for a wall that is as good as rigid.
    walls = sum(original.values.get((vessel, "C"), 0) for vessel in original.vessels)
    if case.rigid and walls > 1e-3 * sum(value for (_, key), value in case.values.items() if key[0] == "C"):
        notes.append(
            f"The 0D vessels are compliant ({walls:.2g} cm^5/dyn in all) while the 3D walls are rigid. The refit "
            "takes that out; method `low` keeps it."
        )
    own = {
        (problem.files.caps_of_outlets["low"].get(block), key): value
        for (block, key), value in original.values.items()
    }
    if any(
        not np.isclose(own.get(slot, np.nan), value, rtol=1e-3, atol=0) for slot, value in case.values.items()
    ):
        notes.append("The 0D file's outlet values differ from the 3D case's. Both models use the 3D case's.")
    return notes
