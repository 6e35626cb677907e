"""Verified copies of a run's restart files, kept out of the solver's reach."""

import json
import shutil
from pathlib import Path

from hemocal.files import file_digest, read_json, replacing, write_json, write_text
from hemocal.solvers import checks, vtu
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case
from hemocal.solvers.coupling import INTERFACE, STATE_LOG, logged_state
from hemocal.solvers.output import CapSeries, OutputFolder
from hemocal.solvers.restart import read_stamp
from hemocal.solvers.run import Progress, Run

_KEPT = 2
_RESUMED_COUPLING = "launch.json"


class Checkpoints:
    """A checkpoint is "<step>.bin" with "<step>.json", which holds its digest and any coupled 0D state."""

    def __init__(self, run: Run, output: OutputFolder, progress: Progress) -> None:
        self.run, self.output, self.progress = run, output, progress
        self.case: Case = output.case

    def collect(self, running: bool) -> None:
        """Copies the solver's newest restart file that is whole and has sound results behind it."""
        files = {
            step: path for step, path in self.output.restart_files().items() if step > self.progress.step
        }
        if not files or (samples := self.output.read_tables()) is None:
            return
        for step, path in reversed(files.items()):
            # The solver writes in place, so only the next step's row shows that it has finished.
            if (running and samples.steps[-1] <= step) or not self._has_rows(samples, step):
                continue
            if not self.has_snapshots(after=self.progress.step, up_to=step):
                continue
            state = logged_state(
                self.run.folder / STATE_LOG, step - self.progress.launched_at, self.case.time_step
            )
            if read_stamp(path) is None or (self.case.coupling and state is None):
                continue
            with replacing(self._file(step)) as partial:
                shutil.copyfile(path, partial)
                write_json(self._notes(step), {"digest": file_digest(partial), "state": state})
            self.progress.crashes = 0
            self._reach(step)
            for old in self._steps()[_KEPT:]:
                self._discard(old)
            for number in files:
                if number <= step:
                    files[number].unlink()
            return

    def verify(self) -> None:
        """Falls back to the newest checkpoint that is as it was saved and still has its tables."""
        samples = self.output.read_tables()
        for step in self._steps():
            unchanged = self._notes(step).exists() and (
                read_json(self._notes(step))["digest"] == file_digest(self._file(step))
            )
            if unchanged and samples and self._has_rows(samples, step):
                return self._reach(step)
            self._discard(step)
        return self._reach(0)

    def restore(self, root: xml.Element) -> None:
        """Makes the output folder, and the input `root`, ready to go on from the latest checkpoint."""
        step = self.progress.step
        self.output.rewind(step)
        (self.run.folder / STATE_LOG).unlink(missing_ok=True)
        self.progress.launched_at = step
        self.run.save(self.progress)
        if not step:
            return
        shutil.copyfile(self._file(step), self.output.folder / "stFile_last.bin")
        xml.assign(xml.child(root, xml.GENERAL), Continue_previous_simulation=True)
        if self.case.coupling:
            variables, rates = read_json(self._notes(step))["state"]
            resumed = self.case.coupling.started(variables, rates, float(self.case.times(step)))
            write_text(self.run.folder / _RESUMED_COUPLING, json.dumps(resumed.config))
            interface = xml.child(xml.child(root, "Add_equation"), INTERFACE)
            xml.assign(interface, Configuration_file=_RESUMED_COUPLING)
            xml.remove(interface, "Initial_flows", "Initial_pressures")

    def has_snapshots(self, after: int, up_to: int) -> bool:
        """Whether each VTU file of the last cycle that was due in these steps is whole."""
        increment = int(xml.word(self.case.general, "Increment_in_saving_VTK_files"))
        after = max(after, (self.progress.target_cycles - 1) * self.case.steps_per_cycle)
        snapshots, due = (
            self.output.snapshots(),
            range(after - after % increment + increment, up_to + 1, increment),
        )
        return all(step in snapshots and vtu.is_complete(snapshots[step]) for step in due)

    def _has_rows(self, samples: CapSeries, step: int) -> bool:
        """Whether every row up to `step` is there and plausible."""
        if len(samples.steps) < step or samples.steps[step - 1] != step:
            return False
        try:
            checks.check_plausible(samples.first(step), self.case)
        except checks.BadRunError:
            return False
        return True

    def _reach(self, step: int) -> None:
        self.progress.step, self.progress.cycles = step, step / self.case.steps_per_cycle
        self.run.save(self.progress)

    def _steps(self) -> list[int]:
        return sorted(
            (int(path.stem) for path in self.run.checkpoint_folder.glob("[0-9]*.bin")), reverse=True
        )

    def _file(self, step: int) -> Path:
        return self.run.checkpoint_folder / f"{step}.bin"

    def _notes(self, step: int) -> Path:
        return self._file(step).with_suffix(".json")

    def _discard(self, step: int) -> None:
        self._file(step).unlink()
        self._notes(step).unlink(missing_ok=True)
