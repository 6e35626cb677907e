"""Decides which high-fidelity runs come next."""

import logging
from typing import Any

import numpy as np

from hemocal.arrays import derive_seed
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.problem import Problem

log = logging.getLogger(__name__)
Job = dict[str, Any]


def first_round(problem: Problem) -> list[Job]:
    """Completes the design, and lists the runs that can start."""
    found = campaigns(problem)
    for campaign in found:
        campaign.fill_design()
    return [
        {"key": planned.entry.key, "folder": str(planned.run.folder), "ranks": planned.run.ranks}
        for campaign in found
        for planned in campaign.unfinished
        if planned.run and planned.state == "pending"
    ]


def next_round(problem: Problem) -> list[Job]:
    """Empty once no further run is wanted."""
    while not (jobs := first_round(problem)):
        found = campaigns(problem)
        if unfinished := [p.run for campaign in found for p in campaign.unfinished if p.run]:
            # Jobs of an earlier driver. Waiting here costs nothing, unlike waiting in an allocation.
            log.info("Waiting for %d run(s) that other jobs are making.", len(unfinished))
            unfinished[0].wait()
        elif found and found[0].spare:
            _adapt(found[0])
        else:
            break
    return jobs


def _adapt(campaign: Campaign) -> None:
    """Plans the runs that most reduce the posterior's error or, when none is worth it, the confirming run."""
    from hemocal.inference.acquisition import ROUGH, look_ahead
    from hemocal.inference.posterior import sample
    from hemocal.pipeline import training
    from hemocal.pipeline.gathering import gather

    problem, design = campaign.problem, campaign.problem.settings.design
    data, seed = gather(problem), derive_seed(problem.settings.seed, f"round after {len(campaign.planned)}")
    guide = training.train(problem, data, "refit" if data.waves else "cokriging")
    likelihood = training.likelihood(problem, "auto", guide)
    posterior = sample(likelihood, problem.space, seed, ROUGH, cost=problem.sampling_cost("auto"))
    outlook = look_ahead(likelihood, posterior.samples, seed)
    enough = len(data.x) + 1 >= max(problem.method(name).fewest_runs for name in problem.methods)
    batch = outlook.next_batch(
        len(campaign.planned), campaign.max_runs - 1, design.tolerance if enough else 0
    )
    if design.batch and len(batch):
        batch = outlook.points[: min(design.batch, campaign.spare - 1)]
    log.info("%d run(s) leave the posterior about %.3f from exact (Hellinger).", len(data.x), outlook.error)
    if len(batch):
        log.info("Adding %d adaptive run(s).", len(batch))
        campaign.add("adaptive", batch)
        return
    log.info("Adding the confirming run.")
    best = posterior.best[None]
    mean, std = likelihood.predict(best)[0], np.sqrt(guide.emulator.variance(best, likelihood.low(best))[0])
    expected = {output.meaning: [float(mean[j]), float(std[j])] for j, output in enumerate(problem.outputs)}
    campaign.add("confirming", best, closes=campaign.max_runs, expected=expected)
