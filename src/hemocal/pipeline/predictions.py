"""The `predictions` section: every model's runs, fused into each quantity."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from hemocal.arrays import Array, derive_seed
from hemocal.circuits.refit import refit, take_runs
from hemocal.fusion.prediction import Source, predict
from hemocal.pipeline import training
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.gathering import locate, results, values_of
from hemocal.pipeline.models import CaseModel, CircuitModel, FunctionModel, StudyModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.sampling import load_posterior
from hemocal.quantities import Output

DRAWS = 4096
CHEAP_RUNS = 256
FOLDS = 5


def predict_all(problem: Problem) -> dict[str, list[Any]]:
    """The predictions, and a note for each that cannot be made."""
    seed = derive_seed(problem.settings.seed, "predict")
    draws = {
        "posterior": load_posterior(problem, "auto").thinned(DRAWS),
        "prior": problem.space.design(DRAWS, seed),
    }
    runs, found, notes = ModelRuns(problem, seed), [], []
    for name, output in problem.predicted.items():
        wanted = problem.settings.predictions[name]
        sources = runs.sources(name, draws[wanted.under])
        if len(sources[0].y):
            result = predict(problem.space, sources, draws[wanted.under], wanted.limit, seed)
            about = {"name": name, "meaning": output.meaning, "unit": output.unit, "under": wanted.under}
            found.append(about | asdict(result))
        else:
            notes.append(f"'{name}' is not predicted: no run under the present parameters gives it.")
    return {"predictions": found, "notes": notes}


class ModelRuns:
    """What each model says of a quantity."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed
        self.campaigns = {campaign.model.name: campaign for campaign in campaigns(problem)}
        trained = training.load_trained(problem, "auto")
        # With a single run there is none to test the refit on, so the plain model has to serve.
        is_tested = trained and trained.refitted and len(trained.emulator.x) > 1
        self.refitted = training.best_circuit(problem, trained) if is_tested else None

    def sources(self, name: str, draws: Array) -> list[Source]:
        sources: list[Source] = []
        for model in self._by_fidelity():
            if given := self.problem.offered(model, name):
                x, y = self._runs(model, given, sources[0].x if sources else draws[:0], draws)
                solved = np.isfinite(y)
                sources.append(Source(model.name, x[solved], y[solved], self._at_draws(model, given, draws)))
        return sources

    def _at_draws(self, model: StudyModel, output: Output, draws: Array) -> Array | None:
        """Of a model that the sampler runs freely, unless it fails at some of them."""
        if model.name not in ("high", "low") or model.name in self.campaigns:
            return None
        if isinstance(model, FunctionModel) or (isinstance(model, CircuitModel) and model.circuit.batched):
            values = model.model([output])(draws)[:, 0]
            return values if np.isfinite(values).all() else None
        return None

    def _by_fidelity(self) -> list[StudyModel]:
        """`high`, then the further models from dear to cheap, then `low`."""
        problem, low = self.problem, self.refitted or self.problem.low
        further = [model for name, model in problem.models.items() if name not in ("high", "low")]
        further.sort(key=lambda model: -(problem.settings.models[model.name].cost or 0))
        return list(filter(None, [problem.high, *further, low] if problem.high else [low, *further]))

    def _runs(self, model: StudyModel, output: Output, costly: Array, draws: Array) -> tuple[Array, Array]:
        """A model's stored runs. One that is cheap is run at the `costly` points, near the draws, and all over."""
        problem = self.problem
        if isinstance(model, TableModel):
            x = model.inputs(problem.columns, optional=model is not problem.high)
            return x, model.outputs([output])[:, 0]
        if isinstance(model, CaseModel) or model.name in self.campaigns:
            return self._stored(self.campaigns[model.name], output)
        assert isinstance(model, CircuitModel | FunctionModel)
        entry = problem.settings.models.get(model.name)
        runs = (entry and entry.runs) or max(CHEAP_RUNS, 8 * len(problem.space))
        near = draws[:: 4 * len(draws) // runs or 1][: runs // 4]
        x = np.vstack([near, problem.space.design(runs - len(near), derive_seed(self.seed, model.name))])
        if model is not self.refitted:
            x = np.vstack([costly, x])[:runs]
            return x, model.model([output])(x)[:, 0]
        parts = [
            (points, blind.model([output])(points)[:, 0])
            for points, blind in [*self._blind_refits, (x, model)]
        ]
        return np.vstack([points for points, _ in parts]), np.concatenate([values for _, values in parts])

    def _stored(self, campaign: Campaign, output: Output) -> tuple[Array, Array]:
        done = [planned for planned in campaign.planned if planned.state == "done"]
        if not done:
            return np.empty((0, len(self.problem.space))), np.empty(0)
        (x, exact), y = locate(campaign, done), results(campaign, done, [output])[:, 0]
        if not exact.all() and self.refitted and self.refitted.gives(output):
            return x, y + training.shift(self.refitted, [output], x, values_of(campaign, done))[:, 0]
        return x, np.where(exact, y, np.nan)

    @cached_property
    def _blind_refits(self) -> list[tuple[Array, CircuitModel]]:
        """The runs' points, each with a refit that never saw it: the refit's own runs would flatter it."""
        problem, data = self.problem, Dataset.load(self.problem.layout.dataset)
        assert data.waves
        folds, start, found = np.arange(len(data.x)) % FOLDS, training.refit_start(problem), []
        for fold in np.unique(folds):
            blind = refit(start, *take_runs(data.values, data.waves, np.flatnonzero(folds != fold)))
            found.append((data.x[folds == fold], training.refitted_model(problem, blind.network)))
        return found
