"""What a model's runs have cost, which of them failed, and what is still to be bought."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.special import ndtr

from hemocal.pipeline.campaign import Campaign
from hemocal.pipeline.models import CaseModel
from hemocal.report.wording import number

CLUSTER_CHANCE = 0.05


def account(campaign: Campaign) -> dict[str, Any]:
    states = Counter(planned.state for planned in campaign.planned)
    outcomes = [planned.run.outcome for planned in campaign.planned if planned.run]
    finished = [p.run.outcome.core_hours for p in campaign.planned if p.run and p.state == "done"]
    paid = [hours for hours in finished if hours]
    return {
        "model": campaign.model.name,
        "is_3d": isinstance(campaign.model, CaseModel),
        "budget": campaign.max_runs,
        **{state: states[state] for state in ("done", "running", "pending", "failed")},
        "unplanned": campaign.lacking,
        "adaptive_at_most": campaign.spare,
        "purposes": dict(Counter(planned.round.purpose for planned in campaign.planned)),
        "core_hours": sum(outcome.core_hours for outcome in outcomes),
        "cycles": sum(outcome.cycles for outcome in outcomes),
        "core_hours_per_run": float(np.mean(paid))
        if paid
        else campaign.problem.settings.models[campaign.model.name].cost,
        "failures": [
            {"run": p.label, "reason": campaign.reason(p)} for p in campaign.planned if p.state == "failed"
        ],
        "failures_gather": failures_gather(campaign),
    }


def failures_gather(campaign: Campaign) -> str | None:
    """A warning, if the failed runs lie toward one end of some parameter (a rank-sum test)."""
    names = campaign.problem.space.names
    runs = [p for p in campaign.planned if p.finished and set(names) <= p.entry.point.keys()]
    failed = np.array([p.state == "failed" for p in runs], dtype=bool)
    if not 2 <= failed.sum() < len(runs):
        return None
    x = np.array([[p.entry.point[name] for name in names] for p in runs])
    ranks = x.argsort(axis=0).argsort(axis=0) - (len(runs) - 1) / 2
    score = ranks[failed].sum(axis=0) / np.sqrt(failed.sum() * (~failed).sum() * (len(runs) + 1) / 12)
    worst = int(np.abs(score).argmax())
    if ndtr(-abs(score[worst])) * len(names) > CLUSTER_CHANCE:
        return None
    return (
        f"The failed runs gather at {'high' if score[worst] > 0 else 'low'} {names[worst]} "
        f"({x[failed, worst].min():.3g} to {x[failed, worst].max():.3g}). There the posterior rests on extrapolation."
    )


def describe(books: dict[str, Any]) -> list[str]:
    """`account` in words."""
    lines = [
        "models.{model}: {done} done, {running} running, {pending} waiting and {failed} failed, of a budget of "
        "{budget}.".format(**books)
    ]
    certain, possible = books["pending"] + books["unplanned"], books["adaptive_at_most"]
    if certain or possible:
        lines.append(
            f"  To be made: {certain} run(s)" + (f", then up to {possible} more." if possible else ".")
        )
    if books["is_3d"]:
        lines.append(f"  Spent: {number(books['core_hours'])} core-hours, on {books['cycles']:,.0f} cycles.")
    lines += [f"  Failed: {failure['run']}: {failure['reason']}" for failure in books["failures"]]
    return lines + ([f"  {books['failures_gather']}"] if books["failures_gather"] else [])
