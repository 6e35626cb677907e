"""The stand-in with a fault, as an executable for `simulate --executable`.

    executable = faulty_solver.install(tmp_path, seconds_per_step=0.1)

Use it on runs that were rendered for the stand-in. It appends "<step>" to `steps.log` in the run's folder
for each step that it solves, so a test can count repeated work. Faults, all off by default:

    seconds_per_step   sleep this long in every step
    crash_at           abort with status 1 in this step
    kill_at            die of SIGKILL in this step
    diverge_at         from this step on, pressures grow without bound; the exit status is still 0
    truncate_at        cut the restart file of this step short, as a full disk does
    leak               this share of the outflow goes missing
    residual           what every step's iterations leave
    drift              the pressure rises by this many dyn/cm^2 at every step
    reject             exit 1 before the first step
    times              the faults but the first apply to this many launches of each run (default: all)
"""

import json
import os
import shlex
import signal
import sys
import time
from pathlib import Path

from hemocal.solvers.standin.solver import StandIn, mpi_world


def install(folder, **faults):
    """Writes the executable into `folder` and returns its path."""
    path = Path(folder) / "faulty-solver"
    path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__, json.dumps(faults)])} "$@"\n')
    path.chmod(0o755)
    return path


def solved_steps(run_folder):
    log = Path(run_folder) / "steps.log"
    return list(map(int, log.read_text().split())) if log.exists() else []


class FaultySolver(StandIn):
    def __init__(self, solver_xml, ranks, faults):
        super().__init__(solver_xml, ranks)
        self.faults = faults

    def solve(self, inflow, source):
        time.sleep(self.faults.get("seconds_per_step", 0))
        if self.step == self.faults.get("crash_at"):
            sys.exit("terminate called after throwing an instance of 'std::runtime_error'")
        if self.step == self.faults.get("kill_at"):
            os.kill(os.getpid(), signal.SIGKILL)
        pressure, flow = super().solve(inflow, source)
        pressure *= 3.0 ** min(max(self.step - self.faults.get("diverge_at", self.step), 0), 150)
        flow[1:] *= 1 - self.faults.get("leak", 0)
        with Path("steps.log").open("a") as log:
            print(self.step, file=log)
        return pressure + self.step * self.faults.get("drift", 0), flow

    def history_line(self, residual=1e-6):
        return super().history_line(self.faults.get("residual", residual))

    def write_restart(self, now):
        super().write_restart(now)
        if self.step == self.faults.get("truncate_at"):
            os.truncate(self.folder / "stFile_last.bin", 100)


def main(faults, solver_xml):
    rank, ranks = mpi_world()
    if rank:
        return
    with Path("launches.log").open("a") as log:
        log.write(".")
    if Path("launches.log").stat().st_size > faults.get("times", sys.maxsize):
        faults = {"seconds_per_step": faults.get("seconds_per_step", 0)}
    if faults.get("reject"):
        sys.exit("Unknown XML element 'Colour'.")
    FaultySolver(solver_xml, ranks, faults).run()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
