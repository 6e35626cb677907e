"""One model's high-fidelity runs: those that the store holds, and those that the budget still allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hemocal.arrays import Array, derive_seed
from hemocal.errors import HemocalError
from hemocal.files import digest
from hemocal.pipeline.ledger import Entry, Purpose, Round, append_round, read_rounds
from hemocal.pipeline.models import CaseModel, CircuitModel, FunctionModel, TableModel
from hemocal.pipeline.problem import Problem
from hemocal.solvers.request import RunRequest
from hemocal.solvers.run import Run


@dataclass(frozen=True)
class Planned:
    entry: Entry
    round: Round
    run: Run | None
    state: str

    @property
    def finished(self) -> bool:
        return self.state in ("done", "failed")

    @property
    def label(self) -> str:
        point = ", ".join(f"{name} = {value:.4g}" for name, value in list(self.entry.point.items())[:4])
        return f"run {(self.entry.key or '')[:12]} ({point})".replace("  ", " ")

    @property
    def reason(self) -> str:
        """Why it failed."""
        return (self.run and self.run.outcome.reason) or "svZeroDSolver found no periodic state."


class Campaign:
    def __init__(self, problem: Problem, model: CaseModel | CircuitModel | FunctionModel) -> None:
        self.problem, self.model = problem, model
        own_runs = problem.settings.models[model.name].runs
        self.runs, self.max_runs = (own_runs, own_runs) if own_runs else (problem.runs, problem.max_runs)
        self.folder = problem.layout.plan(model.key)
        self.refresh()

    def refresh(self) -> None:
        self.rounds = read_rounds(self.folder)
        by_run = {entry.key or id(entry): (entry, r) for r in self.rounds for entry in r.entries}
        planned = [self._planned(*pair) for pair in by_run.values()]
        # A run that never began costs nothing to drop: when its prior has been edited, or the budget cut.
        begun = {id(p) for p in planned if p.state != "pending" or (p.run and p.run.ranks)}
        waiting = [id(p) for p in planned if id(p) not in begun and p.round.basis == self.problem.basis]
        kept = begun.union(waiting[: max(0, self.max_runs - len(begun))])
        self.planned = [p for p in planned if id(p) in kept]

    @property
    def lacking(self) -> int:
        """How many design points have yet to be planned."""
        return max(0, self.runs - len(self.planned))

    @property
    def spare(self) -> int:
        """How many runs the adaptive rounds may still add."""
        closed = any(r.closes >= self.max_runs for r in {id(p.round): p.round for p in self.planned}.values())
        return 0 if closed else max(0, self.max_runs - max(self.runs, len(self.planned)))

    @property
    def unfinished(self) -> list[Planned]:
        return [p for p in self.planned if not p.finished]

    @property
    def complete(self) -> bool:
        return not (self.lacking or self.spare or self.unfinished)

    def next_jobs(self) -> list[int | None]:
        """For each 3D run that can start now or that the design lacks, the ranks that it has begun with."""
        waiting = [p.run.ranks for p in self.unfinished if p.run and p.state == "pending"]
        return waiting + [None] * self.lacking if isinstance(self.model, CaseModel) else []

    def check_consent(self) -> None:
        """An edit that makes a new physical case must not buy a second set of runs unasked."""
        consent = self.model.key[:8]
        if self.rounds or not isinstance(self.model, CaseModel):
            return
        if consent in (self.problem.settings.new_case or ""):
            return
        earlier = [
            self._planned(entry, r)
            for folder in self.problem.layout.plans.glob("*")
            for r in read_rounds(folder)
            for entry in r.entries
            if r.model == self.model.name and entry.key
        ]
        if spent := sum(p.state != "pending" for p in earlier):
            raise HemocalError(
                f"The mesh, inflow, physics or time step of models.{self.model.name} differs from that of the "
                f"{spent} stored run(s), which stay in {self.problem.layout.store}. Undo the change to use them. "
                f"To buy up to {self.max_runs} new runs, add `new_case: case-{consent}` to the study file."
            )

    def fill_design(self) -> None:
        if not self.lacking:
            return
        self.check_consent()
        # Rows that are stored already are passed over, so a longer design continues the same sequence.
        seed = derive_seed(self.problem.settings.seed, f"design of {self.model.name}")
        known = {tuple(p.entry.point.values()) for p in self.planned}
        fresh = [row for row in self.problem.space.design(self.runs, seed) if tuple(row) not in known]
        self.add("design", np.array(fresh[: self.lacking]))

    def add(self, purpose: Purpose, x: Array, **notes: Any) -> None:
        """Plans runs at `x`. Models other than a 3D case are evaluated here and now."""
        model, names = self.model, self.problem.space.names
        points = [dict(zip(names, row, strict=True)) for row in x.tolist()]
        if isinstance(model, FunctionModel):
            results = [
                {str(column): value for column, value in enumerate(row)} for row in model.evaluate(x).tolist()
            ]
            entries = [Entry(point, outputs=result) for point, result in zip(points, results, strict=True)]
        elif isinstance(model, CircuitModel):
            outputs = self.problem.outputs
            results = [
                {
                    output.meaning: value
                    for output, value in zip(outputs, row, strict=True)
                    if np.isfinite(value)
                }
                for row in model.model(outputs)(x).tolist()
            ]
            entries = [
                Entry(point, model.parameterisation.at(row), outputs=result)
                for point, row, result in zip(points, x, results, strict=True)
            ]
        else:
            requests = [self.request({**model.case.values, **model.parameterisation.at(row)}) for row in x]
            entries = [Entry(point, dict(r.values), r.key) for point, r in zip(points, requests, strict=True)]
        self.record(purpose, entries, **notes)

    def record(self, purpose: Purpose, entries: Sequence[Entry], **notes: Any) -> None:
        append_round(self.folder, Round(self.model.name, purpose, list(entries), self.problem.basis, **notes))
        self.refresh()

    def request(self, values: Any) -> RunRequest:
        return RunRequest(self.problem.settings.solver, self.model.key, values)

    def _planned(self, entry: Entry, planned_in: Round) -> Planned:
        run = Run(self.problem.layout.run(entry.key)) if entry.key else None
        return Planned(entry, planned_in, run, run.state if run else "done" if entry.outputs else "failed")


def campaigns(problem: Problem) -> list[Campaign]:
    """That of the high-fidelity model first, if it has to be run, then those of any further 3D cases."""
    high = problem.high
    first = [Campaign(problem, high)] if high and not isinstance(high, TableModel) and problem.runs else []
    further = [m for m in problem.models.values() if isinstance(m, CaseModel) and m is not high]
    return first + [Campaign(problem, model) for model in further]


def inventory(found: Sequence[Campaign]) -> dict[str, list[str]]:
    """Changes exactly when the finished runs do."""
    return {
        campaign.model.name: [
            f"{p.entry.key or digest(p.entry.point)} {p.state}" for p in campaign.planned if p.finished
        ]
        for campaign in found
    }
