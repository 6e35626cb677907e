"""The stand-in's time loop, which keeps the 3D solver's habits: its files, its restart and its STOP_SIM."""

import os
import time
from pathlib import Path

import numpy as np

from hemocal import hdf
from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case
from hemocal.solvers.coupling import STATE_LOG
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.output import HISTORY_FILE, STANDIN_MARK
from hemocal.solvers.restart import HEADER, Stamp
from hemocal.solvers.standin.fields import Fields
from hemocal.solvers.standin.tree import TREE_FILE, Tree


def mpi_world() -> tuple[int, int]:
    """The rank and the size that an MPI program would see here."""
    for rank, size in (
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ):
        if rank in os.environ and size in os.environ:
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


class StandIn:
    def __init__(self, solver_xml: Path, ranks: int) -> None:
        self.case = case = Case.from_file(solver_xml, Path.cwd())
        self.ranks, self._started = ranks, time.monotonic()
        case_folder = xml.locate(xml.child(case.mesh, "Mesh_file_path"), case.folder).parent
        if not (case_folder / TREE_FILE).exists():
            raise HemocalError(f"{solver_xml} was not rendered for the stand-in.")
        self.tree = hdf.load_record(case_folder / TREE_FILE, Tree)
        self._order = [self.tree.outlets.index(outlet) for outlet in case.outlets]
        self.outlets = Outlets.of({outlet: case.outlet_blocks[outlet] for outlet in self.tree.outlets})
        self.geometry = Geometry.load(case_folder)
        self.fields = Fields(self.geometry, case)
        self.folder = Path(f"{ranks}-procs")
        self.folder.mkdir(exist_ok=True)
        self._tables = [self.folder / f"B_NS_{name}.txt" for name in ("Pressure_average", "Velocity_flux")]
        self.step, self.state = self._initial_state()

    def run(self) -> None:
        case, first = self.case, self.step
        last, save_from, save_every, restart_every = (
            int(xml.word(case.general, tag))
            for tag in (
                "Number_of_time_steps",
                "Start_saving_after_time_step",
                "Increment_in_saving_VTK_files",
                "Increment_in_saving_restart_files",
            )
        )
        stop_file = Path(xml.word(case.general, "Searched_file_name_to_trigger_stop"))
        steps = np.arange(max(last, first + 1) + 1)
        times = case.times(steps)
        # Coupled outlets keep their own clock, which starts again at every launch.
        inflows, sources = -case.flow.at(times), self.outlets.source(times - times[first])
        self._begin_files()
        for self.step in steps[first + 1 :].tolist():
            pressure, flow = self.solve(inflows[self.step], sources[self.step])
            self._write_rows(times[self.step], pressure, flow)
            stopping = self.step >= last or stop_file.exists()
            if stopping or self.step % restart_every == 0:
                self.write_restart(times[self.step])
            if self.step >= save_from and self.step % save_every == 0:
                prefix = xml.word(case.general, "Name_prefix_of_saved_VTK_files")
                self.fields.write(self.folder / f"{prefix}_{self.step:03d}.vtu", pressure, flow)
            _append(self.folder / HISTORY_FILE, self.history_line())
            if stopping:
                break

    def solve(self, inflow: float, source: Array) -> tuple[Array, Array]:
        """One step: each cap's pressure and outward flow."""
        inlet = self.tree.step(
            self.state, self.outlets, inflow, source, self.case.time_step, self.case.period
        )
        (flow, _), (capacitors, _), _ = self.tree.split(self.state)
        pressure = capacitors[:, 0] + self.outlets.proximal * flow
        return np.r_[inlet, pressure[self._order]], np.r_[-inflow, flow[self._order]]

    def history_line(self, residual: float = 1e-6) -> str:
        norms = f"{int(20 * np.log10(residual))} {residual:.3e} {residual:.3e} 1.000e-03"
        return f" NS {self.step}-2  {time.monotonic() - self._started:.3e}  [{norms}]  [1 -60 50]"

    def write_restart(self, now: float) -> None:
        stamp = Stamp(self.ranks, 0, 1, 0, len(self.state), 4, 0, self.step, now, 0.0)
        path, link = self.folder / f"stFile_{self.step:03d}.bin", self.folder / "stFile_last.bin"
        path.write_bytes(self.ranks * (HEADER.pack(*stamp) + self.state.tobytes()))
        link.unlink(missing_ok=True)
        link.hardlink_to(path)

    def _initial_state(self) -> tuple[int, Array]:
        step, state, restart = 0, self.tree.rest(), self.folder / "stFile_last.bin"
        if xml.flag(self.case.general, "Continue_previous_simulation") and restart.exists():
            content = restart.read_bytes()
            step = Stamp(*HEADER.unpack_from(content)).step
            state[:] = np.frombuffer(content, count=len(state), offset=HEADER.size)
        capacitors, coupling = self.tree.split(state)[1], self.case.coupling
        conditions = {bc.get("name"): bc for bc in self.case.equation.findall("Add_BC")}
        for row, outlet in enumerate(self.tree.outlets):
            if coupling and outlet in coupling.links:
                capacitors[:, row] += coupling.initial_state(outlet) - capacitors[0, row]
            elif not step:
                capacitors[:, row, 0] = float(
                    xml.word(conditions[outlet], "RCR_values/Initial_pressure", "0")
                )
        return step, state

    def _begin_files(self) -> None:
        rule = "-" * 69
        columns = " Eq     N-i     T       dB  Ri/R1   Ri/R0    R/Ri     lsIt   dB  %t"
        (self.folder / HISTORY_FILE).write_text(f"# {STANDIN_MARK}\n{rule}\n{columns}\n{rule}\n")
        faces = self.case.table_faces
        self._walls = {faces.index(wall): self.geometry.patch(wall) for wall in self.case.walls}
        self._columns = [faces.index(cap) for cap in self.case.caps]
        areas = [self.geometry.patch(face).area if face in self.case.faces else 0 for face in faces]
        for table in self._tables:
            if not self.step or not table.exists():
                table.write_text(
                    f"# {STANDIN_MARK}\nface areas: {_row(areas)}\nstep   time   {'  '.join(faces)}\n"
                )
        if self.case.coupling:
            names = list(self._coupled_variables())
            _append(Path(STATE_LOG), f"{len(names)} {' '.join(names)}")

    def _write_rows(self, now: float, pressure: Array, flow: Array) -> None:
        rows, field = np.zeros((2, len(self.case.table_faces))), self.fields.pressure(pressure)
        rows[:, self._columns] = pressure, flow
        rows[0, list(self._walls)] = [wall.mean(field[wall.nodes]) for wall in self._walls.values()]
        if self.case.coupling:
            _append(Path(STATE_LOG), _row([now, *self._coupled_variables().values()]))
        for table, row in zip(self._tables, rows.tolist(), strict=True):
            _append(table, f" {self.step}  {_row([now, *row])}")

    def _coupled_variables(self) -> dict[str, float]:
        assert self.case.coupling is not None
        (flow, _), (capacitors, _), _ = self.tree.split(self.state)
        variables: dict[str, float] = {}
        for row, outlet in enumerate(self.tree.outlets):
            if outlet in self.case.coupling.links:
                variables |= self.case.coupling.variables(outlet, capacitors[row], flow[row])
        return variables


def _row(values: list[float]) -> str:
    return "  ".join(f"{value:.10e}" for value in values)


def _append(path: Path, line: str) -> None:
    with path.open("a") as stream:
        stream.write(line + "\n")
