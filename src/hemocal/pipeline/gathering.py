"""Reads the study's quantities off the finished runs, whatever parameters those were made under."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.pipeline.campaign import Campaign, Planned, campaigns
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.ledger import Entry
from hemocal.pipeline.low import low_model
from hemocal.pipeline.models import CircuitModel, FunctionModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.quantities import WALL_MEASURES, Output, measure
from hemocal.solvers.derived import plane_section, wall_shear
from hemocal.solvers.reduction import read_waveforms
from hemocal.solvers.run import Run
from hemocal.waveforms import INLET, Slot, Waveforms, Waves, resample

log = logging.getLogger(__name__)
SAME_VALUES = 1e-6


def gather(problem: Problem) -> Dataset:
    outputs = problem.outputs
    if isinstance(problem.high, TableModel):
        x, y = problem.high.inputs(problem.columns), problem.high.outputs(outputs)
        campaign, done, exact = None, [], np.ones(len(x), dtype=bool)
    elif problem.runs:
        campaign = campaigns(problem)[0]
        done = _good_runs(campaign)
        (x, exact), y = locate(campaign, done), results(campaign, done, outputs)
    else:
        raise HemocalError("This study has no high-fidelity runs, and so no dataset.")

    whole = np.asarray(np.isfinite(y).all(axis=1))
    if not whole.any():
        raise HemocalError("No high-fidelity run gives a value for every observation.")
    if not whole.all():
        log.warning("%d run(s) lack an observed quantity and are left out.", np.count_nonzero(~whole))
    x, y, exact = x[whole], y[whole], exact[whole]
    done = [planned for planned, kept in zip(done, whole, strict=False) if kept]
    low = low_model(problem)
    return Dataset(
        x=x,
        y=y,
        low=low(x) if low else None,
        parameters=list(problem.space.names),
        outputs=[output.name for output in outputs],
        units=[output.unit for output in outputs],
        keys=[planned.entry.key or "" for planned in done] or [""] * len(x),
        purposes=[planned.round.purpose for planned in done] or ["imported"] * len(x),
        exact=exact,
        values=values_of(campaign, done) if campaign else {},
        waves=stacked_waves(campaign, done, outputs) if campaign and problem.refits else None,
    )


def locate(campaign: Campaign, runs: Sequence[Planned]) -> tuple[Array, Array]:
    """The runs' (n, d) points under today's parameters, and whether each reproduces its run."""
    points = [_locate(campaign, planned.entry) for planned in runs]
    return np.array([x for x, _ in points]), np.array([exact for _, exact in points])


def results(campaign: Campaign, runs: Sequence[Planned], outputs: Sequence[Output]) -> Array:
    """(n, m), with NaN where a run cannot give a quantity."""
    model = campaign.model
    if isinstance(model, FunctionModel):
        return model.pick(
            outputs, np.array([list((planned.entry.outputs or {}).values()) for planned in runs])
        )
    y = np.array(
        [
            _from_run(campaign.problem, planned.run, outputs)
            if planned.run
            else [(planned.entry.outputs or {}).get(output.meaning, np.nan) for output in outputs]
            for planned in runs
        ]
    )
    if isinstance(model, CircuitModel) and np.isnan(y).any():
        return model.at_values(outputs, values_of(campaign, runs))
    return y


def values_of(campaign: Campaign, runs: Sequence[Planned]) -> dict[Slot, Array]:
    model = campaign.model
    if isinstance(model, FunctionModel):
        return {}
    nominal = model.parameterisation.file.values
    slots = dict.fromkeys(slot for planned in runs for slot in planned.entry.values)
    return {
        slot: np.array([planned.entry.values.get(slot, nominal[slot]) for planned in runs]) for slot in slots
    }


def stacked_waves(
    campaign: Campaign, runs: Sequence[Planned], outputs: Sequence[Output] = ()
) -> Waveforms | None:
    """At the caps and the outputs' sites. None if a run, imported from a table, has no waveforms."""
    model, problem = campaign.model, campaign.problem
    sites = dict.fromkeys(
        [INLET, *problem.sites.outlets, *(site for output in outputs for site in output.sites)]
    )
    each: list[Waves]
    if isinstance(model, CircuitModel):
        each = [model.circuit.solve(values=values_of(campaign, runs))]
    elif all(planned.run for planned in runs):
        each = [_waves_of(problem, planned.run, outputs) for planned in runs if planned.run]
    else:
        return None
    steps = max(waves.pressure(INLET).shape[1] for waves in each)

    def stacked(series: Iterable[Array]) -> Array:
        return np.vstack([rows if rows.shape[1] == steps else resample(rows, steps) for rows in series])

    pressures = {site: stacked(waves.pressure(site) for waves in each) for site in sites}
    return Waveforms(
        each[0].period, pressures, {site: stacked(waves.flow(site) for waves in each) for site in sites}
    )


def _good_runs(campaign: Campaign) -> list[Planned]:
    done = [planned for planned in campaign.planned if planned.state == "done"]
    failed = [planned for planned in campaign.planned if planned.state == "failed"]
    for planned in failed:
        log.warning("Left out %s: %s", planned.label, campaign.reason(planned))
    if not done:
        raise HemocalError(
            f"None of the {len(failed)} high-fidelity runs is usable. The first: {campaign.reason(failed[0])} "
            "Mend the cause, then `hemocal retry` the study."
        )
    return done


def _locate(campaign: Campaign, entry: Entry) -> tuple[Array, bool]:
    space, model = campaign.problem.space, campaign.model
    if isinstance(model, FunctionModel):  # it knows its inputs by their order, whatever they are called
        return np.array(list(entry.point.values())), True
    x = np.array([entry.point.get(name, np.nan) for name in space.names])

    def mismatch(point: Array) -> Array:
        return model.parameterisation.mismatch(point, entry.values)

    with np.errstate(invalid="ignore"):
        if np.abs(mismatch(x)).max() < SAME_VALUES:
            return x, True
    from scipy.optimize import least_squares  # only after the parameters were edited

    # The faint pull picks the most central point where parameters overlap, as a total and a branch do.
    def residuals(coordinates: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.r_[mismatch(space.from_coordinates(coordinates[None])[0]), 1e-5 * coordinates]

    x = space.from_coordinates(
        least_squares(residuals, np.zeros(len(space)), xtol=1e-12, gtol=1e-14).x[None]
    )[0]
    return x, bool(np.abs(mismatch(x)).max() < 100 * SAME_VALUES)


def _waves_of(problem: Problem, run: Run, outputs: Sequence[Output]) -> Waveforms:
    """At the caps, and at the planes that the outputs use."""
    waves, planes = read_waveforms(run), problem.files.planes
    for name in planes.keys() & {site for output in outputs for site in output.sites}:
        try:
            section = plane_section(run, planes[name].origin, planes[name].normal)
        except HemocalError as error:
            raise HemocalError(f"planes.{name}: {error}") from None
        waves.pressures[name], waves.flows[name] = section.pressure, section.flow
    return waves


def _from_run(problem: Problem, run: Run, outputs: Sequence[Output]) -> list[float]:
    waves = _waves_of(problem, run, outputs)

    def one(output: Output) -> float:
        if output.measure in WALL_MEASURES:
            prefix = "osi" if output.measure == "osi" else "tawss"
            return getattr(wall_shear(run, output.sites), f"{prefix}_{output.statistic}")
        return float(measure([output], waves)[0, 0])

    return [one(output) for output in outputs]
