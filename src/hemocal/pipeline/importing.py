"""`hemocal import`: runs that the user already has, as result folders or as a table."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.ledger import Entry
from hemocal.pipeline.models import CaseModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.solvers.case import SOLVER_XML
from hemocal.solvers.importing import import_run
from hemocal.solvers.output import HISTORY_FILE
from hemocal.solvers.request import STANDIN
from hemocal.tables import read_table


def import_runs(problem: Problem, paths: Sequence[Path], assume_periodic: bool) -> list[str]:
    """Imported runs count toward the budget like any other. A table imported again corrects its rows."""
    if not isinstance(problem.high, CaseModel) or problem.settings.solver == STANDIN:
        raise HemocalError(
            "Runs are imported into a study whose `models.high` is a solver.xml and whose solver is "
            "svmultiphysics. A table of runs can also be `models.high` itself."
        )
    campaign, lines = campaigns(problem)[0], []
    for path in paths:
        if not path.exists():
            raise HemocalError(f"There is no {path}.")
        entries = (
            _from_table(campaign, path) if path.is_file() else [_from_folder(campaign, path, assume_periodic)]
        )
        known = {p.entry.identity: p.entry for p in campaign.planned if p.state == "done"}
        taken = [e for e in entries if e.identity not in known or _improves_on(e, known[e.identity])]
        if taken:
            campaign.record("imported", taken)
        corrected = sum(entry.identity in known for entry in taken)
        lines.append(
            f"{path}: {len(taken) - corrected} run(s) imported, {corrected} corrected, and "
            f"{len(entries) - len(taken)} already stored."
        )
    return lines


def _improves_on(entry: Entry, stored: Entry) -> bool:
    """A row of a table gives way to a whole run or to another row, but never the reverse."""
    return stored.key is None and entry.outputs != stored.outputs


def _from_folder(campaign: Campaign, path: Path, assume_periodic: bool) -> Entry:
    """`path` is the solver's output folder, or the job folder round it."""
    problem, model = campaign.problem, campaign.model
    assert isinstance(model, CaseModel)
    outputs = sorted(
        {
            file.parent
            for pattern in (HISTORY_FILE, f"*/{HISTORY_FILE}", "*.vtu", "*-procs/*.vtu")
            for file in path.glob(pattern)
        }
    )
    if len(outputs) != 1:
        raise HemocalError(f"{path} holds {len(outputs)} folders of solver output. Name exactly one.")
    folders = (outputs[0], outputs[0].absolute().parent)
    if (solver_xml := next((f / SOLVER_XML for f in folders if (f / SOLVER_XML).is_file()), None)) is None:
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
    outputs = [*problem.outputs, *filter(table.gives, problem.predicted.values())]
    entries: dict[Hashable, Entry] = {}
    for line, x, y in zip(
        table.table.rows, table.inputs(problem.columns), table.outputs(outputs), strict=True
    ):
        entry = campaign.result_at(x, outputs, y)
        if entry.outputs and entries.setdefault(entry.identity, entry).outputs != entry.outputs:
            raise HemocalError(
                f"{path}, line {line}: an earlier row has these parameters but other results. Keep one."
            )
    return list(entries.values())
