"""Solver inputs with the recommended values, ready to run."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hemocal.files import write_json, write_text
from hemocal.pipeline.models import CaseModel
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.training import best_circuit, load_trained
from hemocal.solvers.rcrt import rcrt_text


def write_tuned(problem: Problem, summary: Mapping[str, Any]) -> None:
    folder = problem.layout.tuned
    folder.mkdir(parents=True, exist_ok=True)
    _write_table(folder / "posterior.csv", summary)
    if (model := problem.parameterised) is None:
        return
    point = np.array([parameter["recommended"] for parameter in summary["parameters"]])
    values = model.parameterisation.at(point)
    if isinstance(model, CaseModel):
        model.case.write(values, folder, problem.layout.root)
    trained = load_trained(problem, "auto")
    circuits = {"solver_0d.json": best_circuit(problem, None)}
    if trained and trained.refitted:
        circuits["solver_0d_refitted.json"] = best_circuit(problem, trained)
    for name, circuit in circuits.items():
        if circuit:
            # The user's own outlet names, so that the file can take the place of theirs.
            own_names = {
                cap: outlet for outlet, cap in problem.files.caps_of_outlets.get(circuit.name, {}).items()
            }
            write_json(folder / name, circuit.network.with_values(values).renamed(own_names).to_dict())
    file = model.parameterisation.file
    if rcr := [outlet for outlet, kind in file.kinds.items() if kind == "RCR"]:
        write_text(folder / "rcrt.dat", rcrt_text(rcr, {**file.values, **values}, file.period))


def _write_table(path: Path, summary: Mapping[str, Any]) -> None:
    columns = ("recommended", "mean", "std", "5%", "median", "95%")
    rows: list[Sequence[Any]] = [["name", "unit", *columns]]
    for entry in [*summary["parameters"], *summary["values"]]:
        rows.append([_as_text(entry["name"]), entry["unit"], *(entry[column] for column in columns)])
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
