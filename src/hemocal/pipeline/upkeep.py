"""Tending a study's store by hand: importing, retrying and exporting runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hemocal.errors import HemocalError
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.ledger import Entry
from hemocal.pipeline.models import CaseModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.solvers.derived import export_xdmf
from hemocal.solvers.importing import import_run
from hemocal.solvers.request import STANDIN
from hemocal.solvers.run import Run
from hemocal.tables import read_table


def import_runs(problem: Problem, paths: Sequence[Path], assume_periodic: bool) -> list[str]:
    """Imported runs count toward the budget like any other. One that is there already is passed over."""
    if not isinstance(problem.high, CaseModel) or problem.settings.solver == STANDIN:
        raise HemocalError(
            "Runs are imported into a study whose `models.high` is a solver.xml and whose solver is "
            "svmultiphysics. A table of runs can also be `models.high` itself."
        )
    campaign, lines = campaigns(problem)[0], []
    for path in paths:
        entries = (
            _from_table(campaign, path) if path.is_file() else [_from_folder(campaign, path, assume_periodic)]
        )
        known = [planned.entry.values for planned in campaign.planned if planned.state == "done"]
        if new := [entry for entry in entries if entry.values not in known or entry.key]:
            campaign.record("imported", new)
        lines.append(f"{path}: {len(new)} run(s) imported.")
    return lines


def retry_failed(problem: Problem) -> list[str]:
    failed = [
        p.run for campaign in campaigns(problem) for p in campaign.planned if p.run and p.state == "failed"
    ]
    for run in failed:
        run.retry()
    return [f"{len(failed)} failed run(s) will be tried again by the next `hemocal run`."]


def export_run(problem: Problem, key: str, target: Path) -> list[str]:
    folders = [folder for folder in problem.layout.run("").glob("*") if folder.name.startswith(key)]
    if len(folders) != 1:
        raise HemocalError(
            f"{len(folders)} runs in {problem.layout.run('')} begin with '{key}'. Name exactly one."
        )
    export_xdmf(Run(folders[0]), target)
    return [f"Wrote {target}."]


def _from_folder(campaign: Campaign, path: Path, assume_periodic: bool) -> Entry:
    """`path` is the solver's output folder, or the job folder round it."""
    problem, model = campaign.problem, campaign.model
    assert isinstance(model, CaseModel)
    outputs = sorted(
        {
            file.parent
            for pattern in ("histor.dat", "*/histor.dat", "*.vtu", "*-procs/*.vtu")
            for file in path.glob(pattern)
        }
    )
    if len(outputs) != 1:
        raise HemocalError(f"{path} holds {len(outputs)} folders of solver output. Name exactly one.")
    folders = (outputs[0], outputs[0].absolute().parent)
    if (
        solver_xml := next((f / "solver.xml" for f in folders if (f / "solver.xml").is_file()), None)
    ) is None:
        raise HemocalError(f"Put the solver.xml that gave {outputs[0]} in that folder, or beside it.")
    run = import_run(
        model.case,
        solver_xml,
        outputs[0],
        case_folder=problem.layout.case(model.key),
        run_folder=lambda request: problem.layout.run(request.key),
        cache_dir=problem.layout.cache,
        settings=problem.settings.simulation,
        assume_periodic=assume_periodic,
    )
    return Entry({}, dict(run.request.values), run.request.key)


def _from_table(campaign: Campaign, path: Path) -> list[Entry]:
    problem, table = campaign.problem, TableModel("import", read_table(path))
    assert isinstance(campaign.model, CaseModel)
    outputs = [*problem.outputs, *filter(table.gives, problem.predicted.values())]
    return [
        Entry(
            dict(zip(problem.space.names, x.tolist(), strict=True)),
            dict(
                campaign.request(
                    {**campaign.model.case.values, **campaign.model.parameterisation.at(x)}
                ).values
            ),
            outputs={
                output.meaning: float(value)
                for output, value in zip(outputs, y, strict=True)
                if np.isfinite(value)
            },
        )
        for x, y in zip(table.inputs(problem.columns), table.outputs(outputs), strict=True)
        if np.isfinite(y).any()
    ]
