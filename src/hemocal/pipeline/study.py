"""A study folder, from Python."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hemocal import hdf
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_json
from hemocal.pipeline.digests import is_current
from hemocal.pipeline.invoke import snakemake_command
from hemocal.pipeline.problem import Problem

if TYPE_CHECKING:
    from hemocal.inference.posterior import Posterior
    from hemocal.pipeline.dataset import Dataset


class Study:
    """`overrides` replace top-level keys of the study file, as in `Study(folder, solver="standin")`."""

    def __init__(self, folder: str | Path, **overrides: Any) -> None:
        self.folder = Path(folder).absolute()
        self.overrides = overrides
        self._problem()

    def run(self, cores: int | None = None, options: Sequence[str] = ()) -> None:
        """Runs whatever is out of date. `options` are Snakemake's, such as `["--profile", "slurm"]`."""
        layout = self._problem().layout
        options = [*options, *(["--cores", str(cores)] if cores else [])]
        if self.overrides:
            options += ["--config", *(f"{key}={json.dumps(value)}" for key, value in self.overrides.items())]
        command, started = snakemake_command(self.folder, options), time.time()
        if subprocess.run(command, cwd=self.folder).returncode:
            logs = [path for path in layout.log("").parent.glob("*.log") if path.stat().st_mtime >= started]
            causes = {path.read_text().partition("hemocal: ")[2].strip() for path in logs} - {""}
            raise HemocalError("\n".join(sorted(causes)) or "The workflow failed. Its output above says why.")

    def dataset(self) -> "Dataset":
        """The high-fidelity runs."""
        from hemocal.pipeline.dataset import Dataset

        problem = self._problem()
        if not problem.method("auto").emulator:
            raise HemocalError("This study samples its model directly, so it has no high-fidelity runs.")
        self._require(problem, problem.layout.dataset, "gather")
        return Dataset.load(problem.layout.dataset)

    def posterior(self, method: str = "auto") -> "Posterior":
        from hemocal.pipeline.sampling import load_posterior, stages_behind

        problem = self._problem()
        if method not in problem.methods:
            raise HemocalError(
                f"The study file does not list '{method}' under `methods`. {suggest(method, problem.methods)}"
            )
        self._require(problem, problem.layout.posterior(method), *stages_behind(problem, method))
        return load_posterior(problem, method)

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        problem = self._problem()
        self._require(problem, problem.layout.summary, "summarise")
        return read_json(problem.layout.summary)

    def _problem(self) -> Problem:
        """Read afresh each time, since the study file may have been edited."""
        return Problem.open(self.folder, self.overrides)

    @staticmethod
    def _require(problem: Problem, result: Path, *stages: str) -> None:
        if not result.exists():
            raise HemocalError(f"There is no {result} yet. Run the study first.")
        provenance = read_json(result)["provenance"] if result.suffix == ".json" else hdf.provenance(result)
        if not is_current(provenance, problem, *stages):
            raise HemocalError(f"The study has been edited since {result} was made. Run it again.")
