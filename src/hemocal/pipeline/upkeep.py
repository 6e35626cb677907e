"""What a user can do by hand to a stored run: try it again, or export it."""

from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.pipeline.campaign import campaigns
from hemocal.pipeline.problem import Problem
from hemocal.solvers.derived import export_xdmf
from hemocal.solvers.run import Run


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
