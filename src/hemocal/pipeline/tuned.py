"""Solver inputs with the recommended values, ready to run."""

import csv
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hemocal.circuits.reference import with_enough_cycles
from hemocal.files import replacing, write_json, write_text
from hemocal.pipeline.models import CaseModel
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.training import best_circuit, load_trained
from hemocal.solvers.case import COUPLING_FILE, INFLOW_FILE, SOLVER_XML
from hemocal.solvers.output import HISTORY_FILE
from hemocal.solvers.rcrt import rcrt_text

_CIRCUIT, _REFITTED, _RCRT = "solver_0d.json", "solver_0d_refitted.json", "rcrt.dat"
_INPUTS = SOLVER_XML, INFLOW_FILE, COUPLING_FILE, _CIRCUIT, _REFITTED, _RCRT


def write_tuned(problem: Problem, summary: Mapping[str, Any]) -> None:
    folder = problem.layout.tuned
    _retire_inputs(folder)
    _write_table(problem.layout.posterior_table, summary)
    if (model := problem.parameterised) is None:
        return
    point = np.array([parameter["recommended"] for parameter in summary["parameters"]])
    values = model.parameterisation.at(point)
    if isinstance(model, CaseModel):
        model.case.write(values, folder, problem.layout.root)
    trained = load_trained(problem, "auto")
    circuits = {_CIRCUIT: best_circuit(problem, None)}
    if trained and trained.refitted:
        circuits[_REFITTED] = best_circuit(problem, trained)
    for name, circuit in circuits.items():
        if circuit:
            # The user's own outlet names, so that the file can take the place of theirs.
            own_names = {
                cap: outlet for outlet, cap in problem.files.caps_of_outlets.get(circuit.name, {}).items()
            }
            write_json(
                folder / name, with_enough_cycles(circuit.network.with_values(values).renamed(own_names))
            )
    file = model.parameterisation.file
    if rcr := [outlet for outlet, kind in file.kinds.items() if kind == "RCR"]:
        write_text(folder / _RCRT, rcrt_text(rcr, {**file.values, **values}, file.period))


def _retire_inputs(folder: Path) -> None:
    """Clears away the last recommendation. A 3D run that was made of it stays, and gets its input to keep."""
    inputs = [path for name in _INPUTS if (path := folder / name).exists()]
    for history in folder.glob(f"*/{HISTORY_FILE}"):
        for path in inputs if not (history.parent / SOLVER_XML).exists() else ():
            shutil.copy(path, history.parent)
    for path in inputs:
        path.unlink()


def _write_table(path: Path, summary: Mapping[str, Any]) -> None:
    columns = ("recommended", "mean", "std", "5%", "median", "95%")
    rows: list[Sequence[Any]] = [["name", "unit", *columns]]
    for entry in [*summary["parameters"], *summary["values"]]:
        rows.append([_as_text(entry["name"]), entry["unit"], *(entry[column] for column in columns)])
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
