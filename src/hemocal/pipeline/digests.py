"""What each stage depends on. It runs again when that changes, and the stages after it follow."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from hemocal.arrays import Array
from hemocal.files import digest
from hemocal.pipeline.campaign import campaigns, inventory
from hemocal.pipeline.problem import Problem


def stage_digests(problem: Problem) -> dict[str, str]:
    """The same on any machine, and in any later version that only adds settings."""
    settings, observations = problem.settings, problem.observations
    stated = settings.model_dump(mode="json", exclude_defaults=True)
    keys = {name: model.key for name, model in problem.models.items()}
    models = [
        problem.relative_folder,
        [observation.waveform for observation in settings.observations.values()],
        [stated.get(section) for section in ("seed", "models", "outlets", "parameters", "planes")],
        [keys.get("high"), keys.get("low"), problem.space.names, bool(problem.runs)],
        problem.case and list(problem.case.values.values()),
        *(plane.outlets for plane in problem.files.planes.values()),
    ]
    gather = [models, list(map(astuple, problem.outputs))]
    readings = _rounded(observations.readings)
    noise = [_rounded(observations.covariance), [reading == "nan" for reading in readings]]
    stages: dict[str, Any] = {
        "circuit": [models, problem.runs],
        "sample": [gather, noise, readings, stated.get("sampler")],
        # The tuned files copy settings that no model's key covers, such as the number of time steps.
        "summarise": [gather, readings, stated, list(problem.predicted), keys, problem.files.digests()],
    }
    for emulator in filter(None, {problem.method(name).emulator for name in problem.methods}):
        neural = problem.method(emulator).correction in ("dense", "neuram", "best")
        stages |= {"gather": gather, f"train_{emulator}": [gather, neural and stated.get("training")]}
    if "F" in problem.methods:
        stages["flow"] = [gather, noise, stated.get("training")]
    if problem.predicted:
        stages["predict"] = [stages["sample"], keys, list(stated["predictions"].items())]
    return {stage: digest(content)[:12] for stage, content in stages.items()}


def stamp(problem: Problem, *stages: str) -> str:
    """Goes into a result. It changes with all that these stages depend on, and with the runs if they use any."""
    found, digests = [] if stages == ("sample",) else campaigns(problem), stage_digests(problem)
    return digest([[digests[stage] for stage in stages], inventory(found), [c.complete for c in found]])[:16]


def is_current(provenance: Mapping[str, Any], problem: Problem, *stages: str) -> bool:
    """Whether the study would make this result again. The stamp is optional in format version 1."""
    return provenance.get("stamp") in (None, stamp(problem, *stages))


def _rounded(numbers: Array) -> list[str]:
    """A login node and a compute node may differ in the last bits."""
    return [f"{number:.9g}" for number in numbers.flat]
