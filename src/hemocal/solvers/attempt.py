"""One job's work on a run: launch, extend until periodic, check and reduce."""

import copy
import shutil
import time
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.files import write_text
from hemocal.solvers import acceptance, checks, crashes
from hemocal.solvers import document as xml
from hemocal.solvers.case import SOLVER_XML, Case
from hemocal.solvers.checkpoints import Checkpoints
from hemocal.solvers.checks import BadRunError
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.launch import LAUNCH_XML, Clock, Command, supervise
from hemocal.solvers.output import OutputFolder
from hemocal.solvers.reduction import write_waveforms
from hemocal.solvers.render import set_last_cycle
from hemocal.solvers.request import STANDIN
from hemocal.solvers.run import Outcome, Run

_SAVE_SECONDS = 60


class WrongProgramError(HemocalError):
    """What was started is not the run's solver, so nothing that it wrote may be used."""


class Attempt:
    """Raises `HemocalError` or `OSError`, and leaves the run pending, for any fault that is not the run's."""

    def __init__(self, run: Run, command: Command, clock: Clock, lock: int) -> None:
        self.run, self.clock, self.lock = run, clock, lock
        self.case = Case.from_file(run.folder / SOLVER_XML)
        self.options, self.progress = run.options, run.progress
        self.ranks = run.ranks or (command.ranks if command.launcher.strip() else 1)
        self.command = command
        self.output = OutputFolder(run.folder / f"{self.ranks}-procs", self.case)
        self.checkpoints = Checkpoints(run, self.output, self.progress)
        self.distance: float | None = None

    def work(self) -> None:
        try:
            self._advance()
        except BadRunError as error:
            self.progress.crashes = 0
            if self.progress.step >= self._last_step:
                self.progress.target_cycles += 1  # so that a retry has a new cycle to judge
            self.run.save(self.progress)
            self.run.close(self._outcome(reason=str(error)))

    @property
    def _last_step(self) -> int:
        return self.progress.target_cycles * self.case.steps_per_cycle

    def _advance(self) -> None:
        for folder in self._other_outputs():
            shutil.rmtree(folder)
        self.checkpoints.verify()
        self.checkpoints.collect(running=False)
        first_step, launches = self.progress.step, 0
        while self.progress.step < self._last_step or not self._finish():
            if self.clock.interrupted or (launches and self.clock.is_up):
                if self.progress.step == first_step:
                    raise HemocalError("It was stopped before it reached a new checkpoint.")
                return
            self._launch()
            launches += 1

    def _launch(self) -> None:
        words = self.command.words(self.run.request.solver, self.ranks)
        root = copy.deepcopy(self.case.root)
        set_last_cycle(root, self.case, self.progress.target_cycles, self.options.keep_all_cycles)
        self.checkpoints.restore(root)
        write_text(self.run.folder / LAUNCH_XML, xml.to_text(root))
        logged = self.run.log_file.stat().st_size if self.run.log_file.exists() else 0
        self._charged = self._saved = self._stepped = self._checked = time.monotonic()
        self._table_size = self._size_of_tables()
        try:
            status = supervise(words, self.run, self.lock, self.clock, self._watch)
            self._check_program()
        except WrongProgramError:
            for folder in self._other_outputs() if self.progress.step else self.run.folder.glob("*-procs"):
                shutil.rmtree(folder)
            raise
        finally:
            self._charge()
            self.run.save(self.progress)
        self.checkpoints.collect(running=False)
        self._check_values()
        if not self.clock.interrupted and self.progress.step < self._last_step:
            with self.run.log_file.open(errors="replace") as log:
                log.seek(logged)
                self._explain_early_end(status, log.read().partition("\n")[2])

    def _watch(self) -> None:
        self._check_program()
        now = self._charge()
        if now - self._saved > _SAVE_SECONDS:
            self.run.save(self.progress)
            self._saved = now
        if (size := self._size_of_tables()) != self._table_size:
            self.clock.note_step(now - self._stepped)
            self._table_size, self._stepped = size, now
            self.checkpoints.collect(running=True)
            # Reading the tables must stay a small part of the work, however long they grow.
            if now - self._checked > 1 + size / 1e5:
                self._check_values()
                self._checked = now

    def _charge(self) -> float:
        now = time.monotonic()
        self.progress.core_hours += self.ranks * (now - self._charged) / 3600
        self._charged = now
        return now

    def _size_of_tables(self) -> int:
        return sum(path.stat().st_size for path in self.output.tables)

    def _other_outputs(self) -> list[Path]:
        return [folder for folder in self.run.folder.glob("*-procs") if folder != self.output.folder]

    def _check_program(self) -> None:
        """That the right solver is running, on the right number of ranks."""
        for folder in self._other_outputs():
            raise WrongProgramError(
                f"{self.ranks} ranks were asked for, but the solver counts {folder.name.split('-')[0]}. A "
                "launcher that does not match the solver's MPI starts copies of rank 0: use the mpiexec that "
                "the solver was built with, or another --mpi for srun, and put {ranks} in the launcher."
            )
        solver = self.run.request.solver
        if self._size_of_tables() and self.output.is_standin() != (solver == STANDIN):
            raise WrongProgramError(f"Its results were not written by {solver}. Check the executable.")

    def _check_values(self) -> None:
        if samples := self.output.read_tables():
            checks.check_plausible(samples, self.case)

    def _explain_early_end(self, status: int, log: str) -> None:
        """Returns if another launch is worth trying."""
        said = f"Its last words, in {self.run.log_file}: {crashes.last_words(log)}"
        if status == 0:
            samples = self.output.read_tables()
            if samples is None or not self.progress.launched_at < self.progress.step == samples.steps[-1]:
                raise HemocalError(f"The solver ended with its files incomplete. Is the disk full? {said}")
        elif cause := crashes.outside_cause(status, log, self.output.folder):
            raise HemocalError(f"{cause} {said}")
        else:
            self.progress.crashes += 1
            if self.progress.crashes > 1:
                raise BadRunError(f"the solver crashed twice after step {self.progress.step}. {said}")
            self.run.save(self.progress)

    def _finish(self) -> bool:
        """Stores the run if it is periodic, and otherwise plans one more cycle."""
        samples = self.output.read_tables()
        assert samples is not None
        samples = samples.first(self.progress.step)
        cycles, self.distance = acceptance.examine(self.output, samples, self.options)
        periodic = self.distance is not None and self.distance <= self.options.tolerance
        if not periodic and self.progress.target_cycles >= self.options.max_cycles:
            raise BadRunError(
                f"it is not periodic after {cycles.count:g} cycles: about {self.distance or 0:.2g} mmHg of "
                "transient is left. Raise simulation.max_cycles or simulation.tolerance, and retry it."
            )
        # VTU files that someone deleted to free the disk cost one more cycle, not the run.
        if not periodic or not self.checkpoints.has_snapshots(after=0, up_to=self.progress.step):
            self.progress.target_cycles += 1
            self.run.save(self.progress)
            self._drop_snapshots(up_to=self.progress.step)
            return False
        snapshots = acceptance.last_snapshots(self.output, samples, Geometry.load(self.run.case_folder))
        write_waveforms(self.run, cycles)
        self._drop_snapshots(up_to=self.progress.step - self.case.steps_per_cycle)
        names = {str(path.relative_to(self.run.folder)): phase for path, phase in snapshots.items()}
        self.run.close(self._outcome(snapshots=names))
        shutil.rmtree(self.run.checkpoint_folder)
        return True

    def _drop_snapshots(self, up_to: int) -> None:
        for step, path in self.output.snapshots().items():
            if step <= up_to and not self.options.keep_all_cycles:
                path.unlink()

    def _outcome(self, reason: str | None = None, snapshots: dict[str, float] | None = None) -> Outcome:
        return Outcome(reason, self.progress.cycles, self.progress.core_hours, self.distance, snapshots or {})
