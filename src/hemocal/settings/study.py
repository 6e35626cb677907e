"""The study file as a whole."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from hemocal.emulators.methods import METHODS
from hemocal.errors import suggest
from hemocal.settings.parameters import Parameter
from hemocal.settings.quantities import Observation, Plane, Prediction
from hemocal.settings.sampler import Sampler
from hemocal.settings.section import Section
from hemocal.settings.selection import as_list
from hemocal.settings.simulation import Simulation
from hemocal.settings.training import Training

MAX_RUNS = 20_000
Runs = Annotated[int, Field(ge=1, le=MAX_RUNS)]
ModelKind = Literal["case", "circuit", "table", "function"]
_KIND_BY_SUFFIX: dict[str, ModelKind] = {"xml": "case", "json": "circuit", "csv": "table", "tsv": "table"}


class ModelEntry(Section):
    source: str
    """A `solver.xml`, a 0D `.json`, a `.csv` of finished runs, or `package.module:function`. A plain string
    means this."""
    cost: PositiveFloat | None = None
    """Core-hours for one run. It orders the further models, and prices runs before any is made."""
    runs: Runs | None = None
    """How often a further model is run. Required for a `solver.xml`; otherwise 256."""

    @property
    def kind(self) -> ModelKind:
        if re.fullmatch(r"[\w.]+:\w+", self.source):
            return "function"
        return _KIND_BY_SUFFIX[self.source.rpartition(".")[2].lower()]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, entry: Any) -> Any:
        return {"source": entry} if isinstance(entry, str) else entry

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        try:
            _ = self.kind
        except KeyError:
            raise ValueError(
                f"'{self.source}' is not a solver.xml, a 0D .json, a .csv of runs, or package.module:function."
            ) from None
        return self


class Design(Section):
    runs: Runs | None = None
    """Space-filling high-fidelity runs. Required when `models.high` has to be run."""
    max_runs: Runs | None = None
    """The budget. Adaptive rounds and a confirming run may add runs up to it. Left out, it equals `runs`."""
    batch: Runs | None = None
    """Runs in an adaptive round, which go side by side. Default: a quarter of those so far, and at least 1."""
    tolerance: float = Field(default=0.02, ge=0, lt=1)
    """Rounds stop once the posterior's expected Hellinger distance from the exact one is below this. At 0.02 its
    mean is off by about 0.06 standard deviations."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.runs and self.max_runs and self.max_runs < self.runs:
            raise ValueError(
                f"`max_runs` ({self.max_runs}) is below `runs` ({self.runs}). Raise it, or leave it out."
            )
        return self


class StudyFile(Section):
    seed: int = Field(default=0, ge=0)
    """Every random choice follows from it."""
    solver: Literal["svmultiphysics", "standin"] = "svmultiphysics"
    """What runs a `solver.xml`: `svmultiphysics`, or `standin`, a 0D imitation for trying things out."""
    models: dict[str, ModelEntry]
    """`high` and `low`, or either alone. Models under further names inform `predictions`."""
    outlets: dict[str, str | None] = {}
    """Each 3D cap's outlet in the 0D model, where their names and `outlet_face_names.dat` do not tell."""
    parameters: dict[str, Parameter] = Field(min_length=1)
    """What is calibrated."""
    observations: dict[str, Observation] = Field(min_length=1)
    """What was measured."""
    correlations: tuple[tuple[str, str, Annotated[float, Field(gt=-1, lt=1)]], ...] = ()
    """Correlated measurement errors, as `[[systolic, diastolic, 0.5]]`."""
    planes: dict[str, Plane] = {}
    """Cuts through the 3D model, which then serve as sites."""
    predictions: dict[str, Prediction] = {}
    """Quantities to report with error bars."""
    design: Design = Design()
    """How many high-fidelity runs to buy."""
    new_case: str | None = None
    """Your consent to a fresh set of runs after the mesh, inflow or physics changed. hemocal tells the value."""
    methods: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Posteriors to compute beside `auto`: `A` to `F`, `low`, `refit`, `network`, `cokriging`."""
    simulation: Simulation = Simulation()
    """How a 3D run is made."""
    training: Training = Training()
    """How networks and flows are trained."""
    sampler: Sampler = Sampler()
    """How posteriors are sampled."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, content: Any) -> Any:
        """A section whose lines are all commented out is as good as absent."""
        if not isinstance(content, dict):
            return content
        return {
            key: value for key, value in content.items() if value is not None or key not in cls.model_fields
        }

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        for method in methods:
            if method not in METHODS:
                raise ValueError(f"There is no method '{method}'. {suggest(method, METHODS)}")
        return methods

    @field_validator("models")
    @classmethod
    def _check_roles(cls, models: dict[str, ModelEntry]) -> dict[str, ModelEntry]:
        if "high" not in models and "low" not in models:
            raise ValueError("Name a model `high` or `low`.")
        if "low" in models and models["low"].kind in ("case", "table"):
            raise ValueError(
                "`low` runs inside the sampler, so it must be a 0D .json or a function. "
                "Give this model another name, such as `coarse`."
            )
        for name, entry in models.items():
            if name in ("high", "low") and entry.runs:
                raise ValueError(f"Remove `{name}.runs`: `design.runs` sets the number of runs.")
            if name != "high" and entry.kind == "case" and not entry.runs:
                raise ValueError(f"'{name}' needs its number of runs: {{source: {entry.source}, runs: 8}}.")
        return models
