"""What the Snakefile needs to know. Cluster jobs parse it too, and get the driver's answers ready-made."""

import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from hemocal.files import read_json, write_json
from hemocal.pipeline.console import log, logged
from hemocal.pipeline.layout import Layout

_PLAN_VARIABLE = "HEMOCAL_PLAN"
MPI_SECONDS = 5  # of sampling, from which starting MPI pays


@dataclass(frozen=True)
class WorkflowPlan:
    solver: str
    snapshot: str
    digests: dict[str, str]
    """Of all that each stage depends on."""
    emulators: dict[str, str | None]
    """The emulator that each method samples."""
    predicts: bool
    sampler_cores: int
    launch: str | None
    """Names this invocation's rounds. None when the store holds every run that is wanted."""
    first_round: list[int | None]
    """For each job, the ranks that it has begun with."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(Path(), self.solver)

    @property
    def methods(self) -> list[str]:
        return list(self.emulators)

    @property
    def settings_files(self) -> list[Path]:
        return list(map(self.settings, self.digests))

    @property
    def shell_prefix(self) -> str:
        """Stages run on this interpreter, whether or not its environment is active."""
        python = shlex.quote(sys.executable)
        commands = {"stage": "hemocal.pipeline.stages", "job": "hemocal.pipeline.job"}
        functions = "".join(
            f'{name}() {{ exec {python} -m {module} "$@"; }}; ' for name, module in commands.items()
        )
        return f"set -euo pipefail; STUDY={self.snapshot}; {functions}".replace("{", "{{").replace("}", "}}")

    def settings(self, stage: str) -> Path:
        return self.layout.settings(stage, self.digests.get(stage, "unused"))

    def needs(self, method: str, flow: bool = True) -> list[Path]:
        emulator = self.emulators[method]
        files = [self.layout.emulator(emulator) if emulator else self.layout.circuit_check]
        return [*files, self.layout.flow] if method == "F" and flow else files

    def receipts(self, number: int) -> list[Path]:
        assert self.launch
        jobs = range(len(self._ranks(number)))
        return [
            self.layout.round(self.launch, number),
            *(self.layout.receipt(self.launch, number, j) for j in jobs),
        ]

    def last_round(self, checkpoint: Any) -> Path:
        """Asks Snakemake for one round after another, until one is empty."""
        rounds = (Path(checkpoint.get(round=number).output[0]) for number in count(1))
        return next(path for path in rounds if not read_json(path))

    def ranks_by_job(self, usual: int) -> Callable[[Any], int]:
        usual = min(usual, 2) if self.solver == "standin" else usual  # it has no use for more

        def ranks(wildcards: Any) -> int:
            begun_with = self._ranks(int(wildcards.round))[int(wildcards.job)]
            return max(begun_with or usual, min(usual, 2))  # SLURM's plugin refuses an MPI job of one task

        return ranks

    def _ranks(self, number: int) -> list[int | None]:
        assert self.launch
        if number == 0:
            return self.first_round
        return [job["ranks"] for job in read_json(self.layout.round(self.launch, number))]


def frozen_plan() -> WorkflowPlan:
    """The driver's plan, so that a job is unaffected by edits made while it waited in the queue."""
    return WorkflowPlan(**json.loads(os.environ[_PLAN_VARIABLE]))


def make_plan(study_files: Sequence[Any], overrides: Mapping[str, Any]) -> WorkflowPlan:
    """Validates the study in the working directory, and finds what is left to run."""
    from hemocal.pipeline.campaign import campaigns, inventory
    from hemocal.pipeline.digests import stage_digests
    from hemocal.pipeline.problem import Problem

    problem = Problem.open(Path(), overrides, Path(study_files[-1]) if study_files else None)
    layout, found = problem.layout, campaigns(problem)
    alone = _join_drivers(layout)
    launch, first_round = None, []
    if all(campaign.complete for campaign in found):
        stored = inventory(found)
        if not layout.stored_runs.exists() or read_json(layout.stored_runs) != stored:
            write_json(layout.stored_runs, stored)
        if alone:
            shutil.rmtree(layout.launches, ignore_errors=True)
    else:
        launch = os.urandom(4).hex()
        for campaign in found:
            campaign.check_consent()
            first_round += campaign.next_jobs()
        if alone:
            layout.stored_runs.unlink(missing_ok=True)

    evaluations = 20_000 + 4000 * len(problem.space)  # about what the sampler takes
    plan = WorkflowPlan(
        solver=layout.solver,
        snapshot=str(problem.freeze()),
        digests=stage_digests(problem),
        emulators={name: problem.method(name).emulator for name in problem.methods},
        predicts=bool(problem.predicted),
        sampler_cores=4 if evaluations * problem.sampling_cost("auto") > MPI_SECONDS else 1,
        launch=launch,
        first_round=first_round,
    )
    os.environ[_PLAN_VARIABLE] = json.dumps(asdict(plan))
    return plan


def preflight(plan: WorkflowPlan, rules: Sequence[Any]) -> None:
    """Makes the checks of `hemocal check`, with the resources that these rules really have."""
    from hemocal.pipeline.check import check_study
    from hemocal.pipeline.problem import Problem

    resources = {}
    for rule in rules:
        others = set(rule.resources) - {"_cores", "mpi", "setup", "prefix", "executable"}
        resources[rule.name] = dict(rule.expand_resources({}, [], 1, skip_evaluation=others).items())
    plan.layout.log("check").parent.mkdir(parents=True, exist_ok=True)
    with logged(plan.layout.log("check")):
        for line in check_study(Problem.thaw(Path(plan.snapshot)), resources):
            log.info("%s", line)


def _join_drivers(layout: Layout) -> bool:
    """Holds a shared lock until this process ends. A driver that finds itself alone clears up after dead ones.

    Stages write whole files or none, so Snakemake's marks on incomplete outputs are as stale as its locks.
    """
    state = layout.root / ".snakemake"
    state.mkdir(exist_ok=True)
    lock = os.open(state / "drivers.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        alone = False
    else:
        alone = True
        for stale in [*state.glob("locks/*"), *state.glob("incomplete/**/*")]:
            if stale.is_file():
                stale.unlink()
    fcntl.flock(lock, fcntl.LOCK_SH)
    return alone
