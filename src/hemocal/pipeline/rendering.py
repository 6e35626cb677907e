"""Writes the solver inputs of a round's runs, each with its warm start."""

from collections.abc import Sequence

from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.circuits.refit import refit
from hemocal.files import write_json
from hemocal.pipeline.campaign import Campaign, Planned, campaigns
from hemocal.pipeline.gathering import stacked_waves, values_of
from hemocal.pipeline.models import CaseModel
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.rounds import Job
from hemocal.solvers.prepare import prepare_case
from hemocal.solvers.render import capacitor_pressures, render
from hemocal.solvers.request import RunRequest


def render_round(problem: Problem, jobs: Sequence[Job]) -> None:
    keys = {job["key"] for job in jobs}
    for campaign in campaigns(problem):
        if wanted := [planned for planned in campaign.planned if planned.entry.key in keys]:
            _render(campaign, wanted)


def _render(campaign: Campaign, wanted: Sequence[Planned]) -> None:
    problem, model = campaign.problem, campaign.model
    assert isinstance(model, CaseModel)
    folder = problem.layout.case(model.key)
    prepare_case(model.case, folder)

    network = problem.files.tree_for(model.case)
    periodic = Circuit(_closest(campaign, network, model.case.rigid)).solve(
        values=values_of(campaign, wanted)
    )
    flows = {outlet: periodic.flow(outlet) for outlet in model.case.outlets}
    for row, planned in enumerate(wanted):
        assert planned.run
        values = planned.entry.values
        start = capacitor_pressures(model.case, values, {outlet: flow[row] for outlet, flow in flows.items()})
        request = RunRequest(problem.settings.solver, model.key, values)
        render(planned.run, request, folder, start, problem.settings.simulation, network)
        if not (twin := planned.run.folder / "solver_0d.json").exists():
            write_json(twin, network.with_values(values).to_dict())


def _closest(campaign: Campaign, network: Network, rigid: bool) -> Network:
    """The 0D model to warm-start from: refitted to the runs so far, or at least as rigid as the 3D one."""
    done = [planned for planned in campaign.planned if planned.state == "done" and planned.run]
    if done and (waves := stacked_waves(campaign, done)):
        return refit(network, values_of(campaign, done), waves).network
    walls = [(vessel, "C") for vessel in network.vessels if rigid and (vessel, "C") in network.values]
    return network.with_values(dict.fromkeys(walls, 0.0))
