"""What can be known before a core-hour is spent. Opening the `Problem` has already checked the files."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hemocal.errors import HemocalError
from hemocal.pipeline.accounts import account, describe
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.models import CaseModel, CircuitModel
from hemocal.pipeline.notes import model_notes
from hemocal.pipeline.problem import Problem
from hemocal.report.wording import listing, number
from hemocal.settings.reading import read_yaml
from hemocal.solvers import document as xml
from hemocal.solvers.request import STANDIN, SVMULTIPHYSICS

Resources = Mapping[str, Mapping[str, Any]]
"""By rule, as a profile's `set-resources` has them."""
SECONDS_PER_ELEMENT_STEP = 5e-5  # svMultiPhysics on one core, on a small rigid case
USUAL_CYCLES = 3


def read_profile(root: Path, name: str | None) -> Resources:
    return read_yaml(root / name / "config.yaml").get("set-resources", {}) if name else {}


def check_study(problem: Problem, resources: Resources) -> list[str]:
    """Raises for whatever would waste a run, and returns what the user should know."""
    found, lines = campaigns(problem), []
    for name, caps in problem.files.caps_of_outlets.items():
        if pairs := ", ".join(f"{cap} = {outlet}" for outlet, cap in caps.items() if cap != outlet):
            lines.append(f"Caps and their outlets in models.{name}: {pairs}")
    lines += [*model_notes(problem), *_planes(problem), *_predictions(problem), *_out_of_reach(problem)]
    for campaign in found:
        campaign.check_consent()
        books = account(campaign)
        lines += describe(books)
        if isinstance(campaign.model, CaseModel) and not campaign.complete:
            _check_programs(problem, resources)
            lines.append(_cost(campaign, books))
    return lines


def _planes(problem: Problem) -> Iterator[str]:
    for name, plane in problem.files.planes.items():
        beyond = f", upstream of {listing(plane.outlets)}" if plane.outlets else ""
        yield f"planes.{name} cuts {number(plane.area)} cm^2{beyond}."


def _predictions(problem: Problem) -> Iterator[str]:
    for name in problem.predicted:
        models = [model.name for model in problem.models.values() if problem.offered(model, name)]
        yield f"predictions.{name} draws on {listing(models)}."


def _check_programs(problem: Problem, resources: Resources) -> None:
    """Looks for each program as its job will: in a shell, after the profile's `setup` line."""
    simulate = resources.get("simulate", {})
    wanted = [
        (rule, "mpi", "launcher", resources.get(rule, {}).get("mpi")) for rule in ("simulate", "sample")
    ]
    if simulate.get("prefix"):
        wanted.append(("simulate", "prefix", "container program", simulate["prefix"]))
    elif problem.settings.solver != STANDIN:
        wanted.append(
            ("simulate", "executable", "solver", shlex.quote(simulate.get("executable") or SVMULTIPHYSICS))
        )
    for rule, key, role, command in wanted:
        if not command:
            continue
        program, setup = shlex.split(command)[0], resources.get(rule, {}).get("setup") or ""
        probe = ["bash", "-c", f'{setup}\ncommand -v -- "$0"', program]
        if subprocess.run(probe, cwd=problem.layout.root, capture_output=True).returncode:
            raise HemocalError(
                f"Cannot find the {role} '{program}'. Put it on PATH or, for `--profile slurm`, set `{key}` or "
                f"`setup` under `{rule}` in slurm/config.yaml."
                + (
                    " To try the study without a 3D solver, add `--config solver=standin`."
                    if role == "solver"
                    else ""
                )
            )


def _cost(campaign: Campaign, books: Mapping[str, Any]) -> str:
    assert isinstance(campaign.model, CaseModel)
    if campaign.problem.settings.solver == STANDIN:
        return "  Estimated cost: no core-hours to speak of, since the stand-in replaces the 3D solver."
    each, basis = books["core_hours_per_run"], "from the runs so far, or the model's `cost`"
    if not each:
        case = campaign.model.case
        with xml.locate(xml.child(case.mesh, "Mesh_file_path"), case.folder).open("rb") as stream:
            match = re.search(rb'NumberOfCells="\s*(\d+)', stream.read(65536))
        steps, elements = USUAL_CYCLES * case.steps_per_cycle, int(match[1]) if match else 0
        each = SECONDS_PER_ELEMENT_STEP * elements * steps / 3600
        basis = f"a rough guess from {elements:,} elements and {steps:,} steps; large meshes take longer"
    runs = books["pending"] + books["unplanned"] + books["adaptive_at_most"]
    return f"  Estimated cost: up to {number(runs * each)} core-hours, at {number(each)} a run ({basis})."


def _out_of_reach(problem: Problem) -> Sequence[str]:
    if not (isinstance(problem.low, CircuitModel) and problem.low.circuit.batched):
        return []
    from hemocal.inference.optimise import maximise
    from hemocal.inference.reachability import check_fit
    from hemocal.pipeline.training import likelihood

    alone, space = likelihood(problem, "low", None), problem.space
    fit = check_fit(alone, space, maximise(alone, space, space.design(64 + 4 * len(space), 0)))
    caveat = " The high-fidelity model may still meet it." if problem.high else ""
    return [f"In the 0D model alone: {text}{caveat}" for text in fit.problems(problem.observations.entries)]
