"""Collects the arrays that the report's figures show."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hemocal.arrays import Array
from hemocal.emulators.networks import Manifold, NeurAM
from hemocal.errors import HemocalError
from hemocal.inference.posterior import Posterior
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.training import Trained, best_circuit, load_trained
from hemocal.quantities import series
from hemocal.report.data import Anatomy, Band, PlotData
from hemocal.solvers.derived import surface_pressure
from hemocal.solvers.reduction import read_waveforms
from hemocal.solvers.run import Run
from hemocal.waveforms import INLET

log = logging.getLogger(__name__)
DRAWS = 8000
BAND_DRAWS = 200
MOST_BANDS = 12


def plot_data(
    problem: Problem, posteriors: Mapping[str, Posterior], data: Dataset | None, summary: Mapping[str, Any]
) -> PlotData:
    answer = posteriors["auto"]
    trained = {name: found for name in posteriors if (found := load_trained(problem, name))}
    confirming = summary["confirming_run"] or {}
    confirmed = (
        Run(problem.layout.run(confirming["key"]))
        if confirming.get("key") and not confirming["stale"]
        else None
    )
    return PlotData(
        samples={name: posterior.thinned(DRAWS) for name, posterior in posteriors.items()},
        traces=answer.samples[:4, :: max(1, answer.samples.shape[1] // 300)],
        runs=data.x if data else np.empty((0, len(problem.space))),
        held_out=trained["auto"].emulator.held_out if data else np.empty((0, len(problem.outputs))),
        manifolds={
            name: m for name, found in trained.items() if name != "F" and (m := _manifold(problem, found))
        },
        bands=_bands(problem, answer.thinned(BAND_DRAWS), trained.get("auto"), confirmed),
        anatomy=_anatomy(problem, data, answer.best) if data else None,
    )


def _manifold(problem: Problem, trained: Trained) -> Manifold | None:
    network = getattr(trained.emulator.model, "network", None)
    if not isinstance(network, NeurAM):
        return None
    curve = network.manifold()
    return replace(curve, x=np.array([problem.space.from_coordinates(points) for points in curve.x]))


def _bands(problem: Problem, x: Array, trained: Trained | None, confirmed: Run | None) -> tuple[Band, ...]:
    circuit = best_circuit(problem, trained)
    if circuit is None or not circuit.circuit.batched:
        return ()
    shown: dict[tuple[str, tuple[str, ...]], list[int]] = {("pressure", (INLET,)): []}
    # Measured waveforms come first, so that they are the last to be left out.
    for index, output in sorted(enumerate(problem.outputs), key=lambda item: item[1].time is None):
        if (
            output.measure in ("pressure", "flow", "gradient")
            and not problem.settings.planes.keys() & output.sites
        ):
            shown.setdefault((output.measure, output.sites), []).append(index)
    waves = circuit.waves(circuit.parameterisation(x))
    run, bands = confirmed and read_waveforms(confirmed), []
    for (measure, sites), indices in list(shown.items())[:MOST_BANDS]:
        values = series(waves.pressure, waves.flow, measure, sites)
        bands.append(
            Band(
                title=f"{measure} at {', '.join(sites) if len(sites) < 4 else f'{len(sites)} outlets'}",
                unit="mL/s" if measure == "flow" else "mmHg",
                time=np.linspace(0, waves.period, values.shape[1], endpoint=False),
                quantiles=np.nanquantile(values, [0.05, 0.5, 0.95], axis=0),
                outputs=tuple(indices),
                run=series(run.pressure, run.flow, measure, sites)[0] if run else None,
            )
        )
    return tuple(bands)


def _anatomy(problem: Problem, data: Dataset, best: Array) -> Anatomy | None:
    distances = np.linalg.norm(
        problem.space.coordinates(data.x) - problem.space.coordinates(best[None]), axis=1
    )
    key = next(filter(None, (data.keys[row] for row in distances.argsort())), None)
    if problem.case is None or key is None:
        return None
    try:
        surface = surface_pressure(Run(problem.layout.run(key)))
    except HemocalError as error:  # raw output may be deleted to save space
        log.info("The report will not show the anatomy. %s", error)
        return None
    caps = problem.files.caps(problem.case)
    by_size = sorted(caps["areas"], key=lambda cap: -caps["areas"][cap])
    return Anatomy(surface, {cap: np.array(caps["centroids"][cap]) for cap in by_size})
