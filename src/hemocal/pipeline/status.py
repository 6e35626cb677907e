"""`hemocal status`."""

from hemocal.files import read_json
from hemocal.pipeline.accounts import account, describe
from hemocal.pipeline.campaign import campaigns
from hemocal.pipeline.digests import is_current, stage_digests
from hemocal.pipeline.problem import Problem

MOST_LISTED = 20


def status(problem: Problem) -> list[str]:
    found, lines = campaigns(problem), [f"Solver: {problem.layout.solver}"]
    for campaign in found:
        campaign.check_consent()
        lines += describe(account(campaign))
        lines += [
            f"  {p.state.capitalize()}: {p.label}, {p.run.outcome.cycles:.3g} cycles so far"
            for p in campaign.unfinished[:MOST_LISTED]
            if p.run
        ]
    if all(campaign.complete for campaign in found):
        return [*lines, _results(problem)]
    return [*lines, "Out of date: the results. `hemocal run` makes them."]


def _results(problem: Problem) -> str:
    """How the results stand, once no run is owed."""
    layout = problem.layout
    if layout.report.exists() and layout.summary.exists():
        made_from = read_json(layout.summary)["provenance"]
        is_drawn = layout.report.stat().st_mtime >= layout.summary.stat().st_mtime
        if is_drawn and is_current(made_from, problem, "summarise"):
            return f"Up to date: {layout.report}"
    digests = stage_digests(problem)
    edited = [stage for stage, digest in digests.items() if not layout.settings(stage, digest).exists()]
    stale = ", ".join([*edited, "report"]) if edited else "the results"
    return f"Out of date: {stale}. `hemocal run` redoes these, with no 3D run."
