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
from hemocal.quantities import Output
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


class Campaign:
    def __init__(self, problem: Problem, model: CaseModel | CircuitModel | FunctionModel) -> None:
        self.problem, self.model = problem, model
        own_runs = problem.settings.models[model.name].runs
        self.runs, self.max_runs = (own_runs, own_runs) if own_runs else (problem.runs, problem.max_runs)
        self.folder = problem.layout.plan(model.key)
        self.refresh()

    def refresh(self) -> None:
        self.rounds = read_rounds(self.folder)
        # Of two entries for one run the later counts, which is how an imported table is corrected.
        by_run = {entry.identity: (entry, r) for r in self.rounds for entry in r.entries}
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
        # A function that states a cost is stored run by run, so that a kill or an exception loses only one.
        costly = isinstance(self.model, FunctionModel) and self.problem.settings.models[self.model.name].cost
        for part in x[:, None] if costly else [x]:
            self.record(purpose, self._entries(part), **notes)

    def result_at(self, x: Array, outputs: Sequence[Output], y: Array) -> Entry:
        """A run that has no folder, from its (d,) point and its (m,) results, NaN where it gives none."""
        assert not isinstance(self.model, FunctionModel)
        values = (
            self._request(x).values
            if isinstance(self.model, CaseModel)
            else self.model.parameterisation.at(x)
        )
        given = {o.meaning: value for o, value in zip(outputs, y.tolist(), strict=True) if np.isfinite(value)}
        return Entry(self._point(x), dict(values), outputs=given)

    def reason(self, failed: Planned) -> str:
        if isinstance(self.model, FunctionModel):
            return f"The output of models.{self.model.name} holds NaN or infinity."
        return (failed.run and failed.run.outcome.reason) or "svZeroDSolver found no periodic state."

    def record(self, purpose: Purpose, entries: Sequence[Entry], **notes: Any) -> None:
        append_round(self.folder, Round(self.model.name, purpose, list(entries), self.problem.basis, **notes))
        self.refresh()

    def _entries(self, x: Array) -> list[Entry]:
        model, outputs = self.model, self.problem.outputs
        if isinstance(model, FunctionModel):
            return [Entry(self._point(row), outputs=y) for row, y in zip(x, model.run(x), strict=True)]
        if isinstance(model, CircuitModel):
            return [
                self.result_at(row, outputs, y) for row, y in zip(x, model.model(outputs)(x), strict=True)
            ]
        requests = map(self._request, x)
        return [Entry(self._point(row), dict(r.values), r.key) for row, r in zip(x, requests, strict=True)]

    def _point(self, x: Array) -> dict[str, float]:
        return dict(zip(self.problem.space.names, x.tolist(), strict=True))

    def _request(self, x: Array) -> RunRequest:
        assert isinstance(self.model, CaseModel)
        values = {**self.model.case.values, **self.model.parameterisation.at(x)}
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
            f"{p.entry.key or digest([p.entry.point, p.entry.outputs])} {p.state}"
            for p in campaign.planned
            if p.finished
        ]
        for campaign in found
    }
