"""A study file with its models loaded and every name in it resolved."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from hemocal.circuits.network import Network
from hemocal.emulators.methods import Method, row_of
from hemocal.errors import HemocalError
from hemocal.files import digest, read_json, write_json
from hemocal.inference.plan import emulator_cost
from hemocal.observations import read_observations
from hemocal.parameters import Parameterisation, expand
from hemocal.pipeline.layout import Layout, study_file
from hemocal.pipeline.model_files import ModelFiles
from hemocal.pipeline.models import CaseModel, CircuitModel, FunctionModel, StudyModel, TableModel
from hemocal.quantities import WALL_MEASURES, Output, resolve
from hemocal.settings.reading import merged, read_yaml, validate
from hemocal.settings.study import StudyFile
from hemocal.solvers.case import Case
from hemocal.space import Prior, Space
from hemocal.tables import Table


class Problem:
    """`root` is the study folder, and `folder` the one that the paths in `content` start from."""

    def __init__(self, root: Path, folder: Path, content: Mapping[str, Any]) -> None:
        self.content, self.relative_folder = content, os.path.relpath(folder, root)
        self.settings = settings = validate(content)
        self.layout = Layout(root, _solver_name(settings))
        self.files = files = ModelFiles(settings, folder, self.layout)
        self.case, self.anatomy, self.sites = files.case, files.anatomy, files.sites

        self.columns = expand(settings.parameters, self.anatomy, self.sites)
        parameters = {column.name: column.parameter for column in self.columns}
        self.space = Space({name: Prior(*p.bounds, p.log, p.normal) for name, p in parameters.items()})
        drawn_from = [settings.seed, [p.model_dump(exclude_defaults=True) for p in parameters.values()]]
        self.basis = digest(drawn_from)[:16]
        """Of what a design is drawn from."""

        period = self.anatomy.period if self.anatomy else None
        self.observations = read_observations(settings, self.sites, folder, period)
        self.outputs = self.observations.outputs
        self.predicted = {
            name: resolve(name, prediction, self.sites, f"predictions.{name}")
            for name, prediction in settings.predictions.items()
        }

        self._proxies = {name: self._proxy(name) for name in self.predicted}
        self.models = {name: self._model(name, file) for name, file in files.aligned.items()}
        high, low = self.models.get("high"), self.models.get("low")
        self.emulates_low = high is None and isinstance(low, CircuitModel) and not low.circuit.batched
        """A 0D model that only svZeroDSolver can run is too slow to sample, so it takes the high role."""
        self.high = low if self.emulates_low else high
        self.low = None if self.emulates_low or not isinstance(low, CircuitModel | FunctionModel) else low
        self.runs, self.max_runs = self._budget()
        self.methods = list(dict.fromkeys(["auto", *settings.methods]))
        self._check_outputs()
        for name in self.methods:
            if lack := self._lack(self.method(name)):
                raise HemocalError(f"methods: '{name}' needs {lack}. Remove it from the list.")

    @classmethod
    def open(cls, root: Path, overrides: Mapping[str, Any] | None = None, path: Path | None = None) -> Self:
        path = path or study_file(root)
        return cls(root, path.parent, merged(read_yaml(path), overrides or {}))

    def freeze(self) -> Path:
        """Saves the study file as it is now, overrides included, for the workflow's stages."""
        snapshot = {"folder": self.relative_folder, "study": self.content}
        in_order = digest(json.dumps(snapshot))[:16]
        if not (path := self.layout.snapshot(in_order)).exists():
            write_json(path, snapshot)
        return path

    @classmethod
    def thaw(cls, snapshot: Path) -> Self:
        frozen = read_json(snapshot)
        return cls(Path(), Path(frozen["folder"]), frozen["study"])

    def method(self, name: str) -> Method:
        """The method's row. Where the model itself can be sampled, that is `auto`'s answer."""
        if name == "auto" and not self._has_runs:
            name = "A" if self.high else "low"
        elif name == "low" and self.emulates_low:
            name = "auto"
        return row_of(name, self.settings.training.flow_over)

    def sampling_cost(self, method: str) -> float:
        """Roughly the seconds that one sample of the likelihood takes. Stated, not timed, so that runs repeat."""
        row = self.method(method)
        model = self.high if row.base == "high" else self.low if row.base else None
        runs = len(self.high.table.rows) if isinstance(self.high, TableModel) else self.max_runs
        cost = 1e-5 + (emulator_cost(len(self.outputs), runs) if row.emulator else 0)
        if isinstance(model, CircuitModel) and model.circuit.batched:
            return cost + 2e-6 * len(model.network.vessels)
        return 0.1 if isinstance(model, CircuitModel) and row.base == "high" else cost

    def offered(self, model: StudyModel, prediction: str) -> Output | None:
        """What a model gives toward a prediction: the quantity itself, or else its proxy."""
        outputs = self.predicted[prediction], self._proxies[prediction]
        if self.high and model is self.low and isinstance(model, FunctionModel):  # cheap enough to ask
            return next((o for o in outputs if o and model.returns(o, self.space.design(1, 0))), None)
        return next((output for output in outputs if output and model.gives(output)), None)

    @property
    def parameterised(self) -> CaseModel | CircuitModel | None:
        """The model of `anatomy`."""
        return next((m for m in (self.high, self.low) if isinstance(m, CaseModel | CircuitModel)), None)

    @property
    def refits(self) -> bool:
        """Whether the runs give waveforms that the 0D model can be fitted to."""
        high, low = self.high, self.low
        if not (isinstance(low, CircuitModel) and low.circuit.batched and self.runs):
            return False
        if not isinstance(high, CircuitModel):
            return isinstance(high, CaseModel)
        on_outlets = all(block in high.network.kinds for block, _ in high.parameterisation.slots)
        alike = high.network.kinds == low.network.kinds and math.isclose(
            high.network.period, low.network.period, rel_tol=0.01
        )
        return high.circuit.batched and alike and on_outlets

    @property
    def _has_runs(self) -> bool:
        return bool(self.runs) or isinstance(self.high, TableModel)

    def _model(self, name: str, file: Any) -> StudyModel:
        if isinstance(file, Table):
            return TableModel(name, file)
        if not isinstance(file, Case | Network):
            function, source_key = file
            order = [*(output.name for output in self.outputs), *self.predicted]
            return FunctionModel(name, function, digest([source_key, len(self.space)]), order)
        if set(file.outlets) != set(self.sites.outlets):
            raise HemocalError(
                f"models.{name}: its outlets ({', '.join(file.outlets[:4])}, ...) must be those of the first "
                "solver.xml or 0D model. Give them the same names."
            )
        parameterisation = Parameterisation(self.columns, file, self.files.outlet_areas)
        if isinstance(file, Case):
            self.files.caps(file)  # refuses a mesh in mm
            return CaseModel(name, file, file.key(self.layout.cache), parameterisation)
        planes = self.files.plane_sites(file)
        return CircuitModel(name, file, self.files.circuit_key(name), parameterisation, planes)

    def _proxy(self, name: str) -> Output | None:
        """For a wall, by default, the flow through it."""
        if proxy := self.settings.predictions[name].proxy:
            return resolve(name, proxy, self.sites, f"predictions.{name}.proxy")
        caps = [wall.replace("wall", "cap", 1) for wall in self.predicted[name].sites]
        outlets = tuple(cap for cap in caps if cap in self.sites.outlets)
        return Output(name, "flow", outlets, "mean", "mL/s", None) if outlets else None

    def _budget(self) -> tuple[int, int]:
        design, high = self.settings.design, self.high
        if high is None or isinstance(high, TableModel):
            return 0, 0
        if design.runs:
            return design.runs, design.max_runs or design.runs
        if isinstance(high, CircuitModel) and not high.circuit.batched:
            runs = 10 * (len(self.space) + 1)
            return min(runs, design.max_runs or runs), design.max_runs or 3 * runs
        if design.max_runs:
            return min(2, design.max_runs), design.max_runs
        if isinstance(high, CircuitModel):
            return 0, 0
        raise HemocalError(
            "design.runs: say how often to run `models.high`, as in `design: {runs: 2, max_runs: 5}`."
        )

    def _check_outputs(self) -> None:
        for output, entry in zip(self.outputs, self.observations.entries, strict=True):
            if output.measure in WALL_MEASURES:
                raise HemocalError(
                    f"observations.{entry}: {output.measure} can be predicted, but not observed."
                )
            if self.anatomy and output.measure is None:
                raise HemocalError(f"observations.{entry}: say what was measured, as in `pressure: inlet`.")
        if isinstance(self.high, TableModel):
            x = self.high.inputs(self.columns)
            self.high.outputs(self.outputs)
            if self.low is None and (unexplored := self.space.unexplored(x)):
                raise HemocalError(
                    f"models.high: the table never varies {' apart from '.join(unexplored)}, so it cannot show "
                    "the effect. Add runs that do, or a `low` model, or drop a parameter."
                )
        for name, output in self.predicted.items():
            if name in self.settings.observations:
                raise HemocalError(
                    f"predictions.{name}: an observation has that name already. Choose another."
                )
            if not (self.high or self.models["low"]).gives(output):
                raise HemocalError(f"predictions.{name}: the model does not give this. Check what it is of.")
        for name, model in self.models.items():
            if name not in ("high", "low") and not any(self.offered(model, p) for p in self.predicted):
                raise HemocalError(
                    f"models.{name}: it gives nothing that is under `predictions`, so it would go unused. A table "
                    "needs a column with a prediction's name, or the one that its `column` or `proxy` names."
                )

    def _lack(self, method: Method) -> str | None:
        if method.base == "high" and not isinstance(self.high, CircuitModel | FunctionModel):
            return "a cheap `models.high`, since it runs that model for every sample"
        if method.needs_low and self.low is None:
            return "`models.low`"
        if method.emulator and not self._has_runs:
            return "`models.high` and `design.runs`"
        if 0 < self.max_runs < method.fewest_runs:
            return f"a budget of at least {method.fewest_runs} runs"
        if method.base == "refit" and not self.refits:
            return "a 3D case, or a 0D tree as `high` with one of the same outlets as `low`"
        return None


def _solver_name(settings: StudyFile) -> str:
    """Names the study's folders. Without a 3D case or a `solver` key, that is what does make its runs."""
    kinds = {name: entry.kind for name, entry in settings.models.items()}
    if "solver" in settings.model_fields_set or "case" in kinds.values():
        return settings.solver
    kind = kinds.get("high") or kinds["low"]
    return "svzerod" if kind == "circuit" else kind
