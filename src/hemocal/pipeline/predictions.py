"""The `predictions` section: every model's runs, fused into each quantity."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hemocal.arrays import Array, derive_seed
from hemocal.errors import HemocalError
from hemocal.fusion.prediction import Source, predict
from hemocal.pipeline.campaign import campaigns
from hemocal.pipeline.gathering import locate, results, values_of
from hemocal.pipeline.models import CircuitModel, FunctionModel, StudyModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.sampling import load_posterior
from hemocal.pipeline.training import best_circuit, load_trained, shift
from hemocal.quantities import Output

DRAWS = 4096
CHEAP_RUNS = 256


def predict_all(problem: Problem) -> list[dict[str, Any]]:
    seed = derive_seed(problem.settings.seed, "predict")
    draws = {
        "posterior": load_posterior(problem, "auto").thinned(DRAWS),
        "prior": problem.space.design(DRAWS, seed),
    }
    models, found = _by_fidelity(problem), []
    for name, output in problem.predicted.items():
        wanted = problem.settings.predictions[name]
        sources: list[Source] = []
        for model in models:
            given = output if model.gives(output) else _proxy(problem, name)
            if given and model.gives(given):
                costly = sources[0].x if sources else draws[wanted.under][:0]
                x, y = _runs(problem, model, given, costly, draws[wanted.under], seed)
                sources.append(Source(model.name, x[np.isfinite(y)], y[np.isfinite(y)]))
        if not len(sources[0].y):
            raise HemocalError(f"predictions.{name}: none of the runs of models.{sources[0].name} gives it.")
        result = predict(problem.space, sources, draws[wanted.under], wanted.limit, seed)
        found.append({"name": name, "meaning": output.meaning, "unit": output.unit, "under": wanted.under})
        found[-1] |= asdict(result)
    return found


def _by_fidelity(problem: Problem) -> list[StudyModel]:
    """`high`, then the further models from dear to cheap, then `low`: refitted, where it has been."""
    further = [name for name in problem.models if name not in ("high", "low")]
    further.sort(key=lambda name: -(problem.settings.models[name].cost or 0))
    trained = load_trained(problem, "auto")
    low = best_circuit(problem, trained) if trained and trained.refitted else problem.low
    cheaper = [problem.models[name] for name in further]
    return list(filter(None, [problem.high, *cheaper, low] if problem.high else [low, *cheaper]))


def _proxy(problem: Problem, name: str) -> Output | None:
    """What a model offers in place of a quantity that it cannot give. For a wall, the flow through it."""
    if proxy := problem.settings.predictions[name].proxy:
        return problem.output(name, proxy, f"predictions.{name}.proxy")
    caps = [wall.replace("wall", "cap", 1) for wall in problem.predicted[name].sites]
    outlets = tuple(cap for cap in caps if cap in problem.sites.outlets)
    return Output(name, "flow", outlets, "mean", "mL/s", None) if outlets else None


def _runs(
    problem: Problem, model: StudyModel, output: Output, costly: Array, draws: Array, seed: int
) -> tuple[Array, Array]:
    """A model's stored runs. One that is cheap is run where the costly one was, and where the draws lie."""
    if isinstance(model, TableModel):
        return model.inputs(problem.columns, optional=model is not problem.high), model.outputs([output])[
            :, 0
        ]
    for campaign in campaigns(problem):
        if campaign.model is model and (done := [p for p in campaign.planned if p.state == "done"]):
            x, exact = locate(campaign, done)
            y = results(campaign, done, [output])[:, 0]
            if model is problem.high and not exact.all():
                circuit = best_circuit(problem, load_trained(problem, "auto"))
                if circuit and circuit.gives(output):
                    return x, y + shift(circuit, [output], x, values_of(campaign, done))[:, 0]
            return x, np.where(exact, y, np.nan)
    if not isinstance(model, CircuitModel | FunctionModel):
        return draws[:0], np.empty(0)
    entry = problem.settings.models.get(model.name)
    runs = (entry and entry.runs) or max(CHEAP_RUNS, 8 * len(problem.space))
    near = draws[:: 4 * len(draws) // runs or 1][: runs // 4]
    x = np.vstack([costly, near, problem.space.design(runs, derive_seed(seed, model.name))])[:runs]
    return x, model.model([output])(x)[:, 0]
