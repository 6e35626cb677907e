"""Where everything in a study folder lives."""

from pathlib import Path

from hemocal.errors import HemocalError

CONFIG = Path("config/config.yaml")


def study_file(root: Path) -> Path:
    if not (root / CONFIG).is_file():
        raise HemocalError(f"There is no study file at {root / CONFIG}. `hemocal init {root}` makes one.")
    return root / CONFIG


class Layout:
    """`store` is kept for good; `results` can always be made again from it."""

    def __init__(self, root: Path, solver: str) -> None:
        self.root, self.solver = root, solver
        self.store = root / "store" / solver
        self.plans = self.store / "plans"
        self.cache = root / "results" / ".cache"

        self.results = results = root / "results" / solver
        self.settings_folder = results / "settings"
        self.launches = results / "launches"
        self.stored_runs = results / "runs.json"
        self.circuit_check = results / "circuit_check.json"
        self.dataset = results / "dataset.h5"
        self.flow = results / "flow.h5"
        self.predictions = results / "predictions.json"
        self.summary = results / "summary.json"
        self.plot_data = results / "plot_data.h5"
        self.tuned = results / "tuned"
        self.posterior_table = self.tuned / "posterior.csv"
        self.figures = results / "figures"
        self.report = results / "report.html"

    def run(self, key: str) -> Path:
        return self.store / "runs" / key

    def case(self, key: str) -> Path:
        return self.store / "cases" / key[:16]

    def plan(self, key: str) -> Path:
        return self.plans / key[:16]

    def settings(self, stage: str, digest: str) -> Path:
        return self.settings_folder / f"{stage}-{digest}.json"

    def snapshot(self, digest: str) -> Path:
        return self.cache / f"study-{digest}.json"

    def round(self, launch: str, number: int | str) -> Path:
        return self.launches / launch / f"round-{number}.json"

    def rendered(self, launch: str, number: int | str) -> Path:
        return self.launches / launch / f"rendered-{number}.json"

    def receipt(self, launch: str, number: int | str, job: int | str) -> Path:
        return self.launches / launch / f"receipt-{number}-{job}"

    def emulator(self, method: str) -> Path:
        return self.results / "emulators" / f"{method}.h5"

    def posterior(self, method: str) -> Path:
        return self.results / "posteriors" / f"{method}.nc"

    def checkpoint(self, name: str, digest: str) -> Path:
        """Lets tuning or sampling resume after a kill, for as long as its inputs stay the same."""
        (folder := self.results / "checkpoints").mkdir(parents=True, exist_ok=True)
        return folder / f"{name}-{digest[:16]}"

    def log(self, name: str) -> Path:
        return self.results / "logs" / f"{name}.log"
