"""With svMultiPhysics itself. About two minutes."""

import os
import shutil

import numpy as np
import pytest
import pyvista
from solver_cases import RIGHT, coupled_demo, largest_gap, new_run

from hemocal.solvers.derived import plane_section, wall_shear
from hemocal.solvers.launch import Clock, Command
from hemocal.solvers.reduction import read_waveforms
from hemocal.solvers.restart import read_stamp
from hemocal.solvers.simulate import simulate

pytestmark = pytest.mark.skipif(not shutil.which("svmultiphysics"), reason="needs svmultiphysics on PATH")


class StepLimit(Clock):
    """A time limit that falls in a given step, however fast the machine is."""

    def __init__(self, run, step):
        super().__init__(minutes=1e6)
        self.log, self.line = run.log_file, f" NS {step}-"

    @property
    def is_up(self):
        return self.log.exists() and self.line in self.log.read_text()


def test_a_warm_start_broken_by_a_time_limit_matches_the_cold_result(shared_data, tmp_path):
    run = new_run(tmp_path / "my study", shared_data / "aortoiliac/case", "svmultiphysics")
    simulate(run, clock=StepLimit(run, 63))
    assert run.state == "pending"
    assert 1 < run.outcome.cycles < 2
    simulate(run)
    assert run.outcome.cycles <= 3
    cold = np.genfromtxt(
        shared_data / "aortoiliac/design/series/cold_8_cycles.csv", delimiter=",", names=True
    )
    for site, column in ("inlet", "inlet"), (RIGHT, "right"), ("cap_aorta_2", "left"):
        assert read_waveforms(run).pressure(site)[0] == pytest.approx(
            np.roll(cold[f"3d_p_{column}"], 1), abs=0.1
        )


def test_the_demo_runs(tmp_path):
    simulate(run := new_run(tmp_path, solver="svmultiphysics"))
    waves = read_waveforms(run)
    assert (waves.pressure("inlet").max(), waves.pressure("inlet").min()) == pytest.approx(
        (120, 80), rel=0.06
    )
    section = plane_section(run, (0, 0, 3), (0, 0, -1))
    assert section.flow.mean() == pytest.approx(65.5, rel=0.05)
    last = pyvista.read(run.folder / list(run.outcome.snapshots)[-1])
    integrals = last.slice("z", origin=(0, 0, 3), generate_triangles=True).integrate_data()
    assert section.flow[0, 0] == pytest.approx(-integrals["Velocity"][0, 2], rel=1e-5)
    poiseuille = 4 * 0.04 * 65.5 / np.pi
    assert 0.3 * poiseuille < wall_shear(run).tawss_mean < 3 * poiseuille


@pytest.mark.skipif("SVMP_LAUNCHER" not in os.environ, reason="set SVMP_LAUNCHER, as in 'mpiexec -n {ranks}'")
def test_two_ranks_resume_as_two_and_their_restart_file_is_verified(tmp_path):
    run = new_run(tmp_path, solver="svmultiphysics")
    for ranks, step in (2, 2), (1, 7):
        simulate(run, Command(ranks, os.environ["SVMP_LAUNCHER"]), StepLimit(run, step))
    assert run.ranks == 2
    assert run.progress.step >= 7 > run.progress.launched_at > 0
    checkpoint = run.checkpoint_folder / f"{run.progress.step}.bin"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-8])
    assert read_stamp(checkpoint) is None


@pytest.mark.skipif("SVZERO_LIBRARY" not in os.environ, reason="set SVZERO_LIBRARY to libsvzero_interface.so")
def test_coupled_outlets_keep_their_state_through_a_restart(tmp_path):
    source = coupled_demo(tmp_path / "case", os.environ["SVZERO_LIBRARY"])
    whole, broken = (new_run(tmp_path, source, "svmultiphysics", name=name) for name in ("whole", "broken"))
    simulate(broken, clock=StepLimit(broken, 63))
    assert broken.state == "pending"
    simulate(broken)
    simulate(whole)
    assert whole.outcome.cycles <= 3
    assert largest_gap(read_waveforms(whole), read_waveforms(broken)) < 0.01
