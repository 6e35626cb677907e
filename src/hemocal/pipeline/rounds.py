"""Decides which high-fidelity runs come next, and writes their inputs."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from hemocal.arrays import derive_seed
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.circuits.refit import refit
from hemocal.files import write_json
from hemocal.pipeline.campaign import Campaign, Planned, campaigns
from hemocal.pipeline.gathering import gather, stacked_waves, values_of
from hemocal.pipeline.models import CaseModel
from hemocal.pipeline.problem import Problem

log = logging.getLogger(__name__)
Job = dict[str, Any]


def first_round(problem: Problem) -> list[Job]:
    found = campaigns(problem)
    for campaign in found:
        campaign.fill_design()
    return _jobs(found)


def next_round(problem: Problem) -> list[Job]:
    """Empty once no further run is wanted."""
    while True:
        found = campaigns(problem)
        for campaign in found:
            campaign.fill_design()
        if jobs := _jobs(found):
            return jobs
        if running := [p.run for campaign in found for p in campaign.unfinished if p.run]:
            # Jobs of an earlier driver. Waiting here costs nothing, unlike waiting in an allocation.
            log.info("Waiting for %d run(s) that other jobs are making.", len(running))
            running[0].wait()
        elif found and found[0].spare:
            _adapt(found[0])
        else:
            return []


def render_round(problem: Problem, jobs: Sequence[Job]) -> None:
    keys = {job["key"] for job in jobs}
    for campaign in campaigns(problem):
        if wanted := [planned for planned in campaign.planned if planned.entry.key in keys]:
            _render(campaign, wanted)


def _jobs(found: Sequence[Campaign]) -> list[Job]:
    return [
        {"key": planned.entry.key, "folder": str(planned.run.folder), "ranks": planned.run.ranks}
        for campaign in found
        for planned in campaign.unfinished
        if planned.run and planned.state == "pending"
    ]


def _adapt(campaign: Campaign) -> None:
    """Plans the runs that most reduce the posterior's error or, when none is worth it, the confirming run."""
    from hemocal.inference.acquisition import ROUGH, look_ahead
    from hemocal.inference.posterior import sample
    from hemocal.pipeline import training

    problem, design = campaign.problem, campaign.problem.settings.design
    data, seed = gather(problem), derive_seed(problem.settings.seed, f"round after {len(campaign.planned)}")
    guide = training.train(problem, data, "refit" if data.waves else "cokriging")
    likelihood = training.likelihood(problem, "auto", guide)
    posterior = sample(likelihood, problem.space, seed, ROUGH, cost=training.cost_of(problem, "auto"))
    outlook = look_ahead(likelihood, posterior.samples, seed)
    batch = outlook.next_batch(len(campaign.planned), campaign.max_runs - 1, design.tolerance)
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


def _render(campaign: Campaign, wanted: Sequence[Planned]) -> None:
    from hemocal.solvers.prepare import prepare_case
    from hemocal.solvers.render import capacitor_pressures, render

    problem, model = campaign.problem, campaign.model
    assert isinstance(model, CaseModel)
    folder = problem.layout.case(model.key)
    prepare_case(model.case, folder)

    network = problem.network_of(model.case)
    periodic = Circuit(_closest(campaign, network, model.case.rigid)).solve(
        values=values_of(campaign, wanted)
    )
    flows = {outlet: periodic.flow(outlet) for outlet in model.case.outlets}
    for row, planned in enumerate(wanted):
        assert planned.run
        values = planned.entry.values
        start = capacitor_pressures(model.case, values, {outlet: flow[row] for outlet, flow in flows.items()})
        render(planned.run, campaign.request(values), folder, start, problem.settings.simulation, network)
        if not (twin := planned.run.folder / "solver_0d.json").exists():
            write_json(twin, network.with_values(values).to_dict())


def _closest(campaign: Campaign, network: Network, rigid: bool) -> Network:
    """The 0D model to warm-start from: refitted to the runs so far, or at least as rigid as the 3D one."""
    done = [planned for planned in campaign.planned if planned.state == "done" and planned.run]
    if done and (waves := stacked_waves(campaign, done)):
        return refit(network, values_of(campaign, done), waves).network
    walls = [(vessel, "C") for vessel in network.vessels if rigid and (vessel, "C") in network.values]
    return network.with_values(dict.fromkeys(walls, 0.0))
