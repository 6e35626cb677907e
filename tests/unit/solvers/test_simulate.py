"""One run and its faults, with the stand-in."""

import errno
import json
import shlex
import shutil
import signal
import subprocess
import sys
import time

import faulty_solver
import h5py
import numpy as np
import pytest
from faulty_solver import solved_steps
from solver_cases import DEMO, LEFT, RIGHT, copy_demo, coupled_demo, largest_gap, new_run, setting

from hemocal import HemocalError
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.settings.simulation import Simulation
from hemocal.solvers.crashes import outside_cause
from hemocal.solvers.derived import wall_shear
from hemocal.solvers.launch import Clock, Command
from hemocal.solvers.reduction import read_waveforms
from hemocal.solvers.render import render
from hemocal.solvers.request import RunRequest
from hemocal.solvers.run import Run
from hemocal.solvers.simulate import simulate

RESTART_INTERVAL = 25
MPI = "env OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE={ranks}"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    simulate(run := new_run(tmp_path_factory.mktemp("store")))
    return run


@pytest.fixture
def run(tmp_path):
    return new_run(tmp_path / "my study")


def faulty(tmp_path, **faults):
    return Command(executable=str(faulty_solver.install(tmp_path, **faults)))


def job_command(run, *options):
    (jobs := run.folder.parent / "round.json").write_text(json.dumps([{"folder": str(run.folder)}]))
    return [sys.executable, "-m", "hemocal.pipeline.job", jobs, "0", jobs.with_suffix(".log"), *options]


def start_job(run, command, until_step):
    job = subprocess.Popen(job_command(run, "--executable", command.executable))
    while len(solved_steps(run.folder)) < until_step:
        assert job.poll() is None
        time.sleep(0.01)
    return job


def pause(run, tmp_path, **command):
    """One step: the time is up from the start."""
    simulate(run, Command(executable=faulty(tmp_path, seconds_per_step=0.02).executable, **command), Clock(0))
    assert run.state == "pending"


def assert_same(run, unbroken):
    assert run.state == "done"
    assert largest_gap(read_waveforms(run), read_waveforms(unbroken)) < 1e-6
    assert list(run.outcome.snapshots.values()) == list(unbroken.outcome.snapshots.values())


def test_the_stand_in_is_near_the_0d_model_but_loses_more(unbroken):
    waves, low = read_waveforms(unbroken), Circuit.from_file(DEMO / "solver_0d.json").solve()
    inlet = waves.pressure("inlet")
    assert (inlet.max(), inlet.min()) == pytest.approx((120, 80), abs=2)
    assert 2 < inlet.mean() - low.pressure("inlet").mean() < 8
    assert waves.mean_flow(RIGHT) + waves.mean_flow(LEFT) == pytest.approx(65.5)
    assert waves.flow("cap_aorta")[0] == pytest.approx(-np.loadtxt(DEMO / "inflow.flow")[1:-1:2, 1], abs=0.2)
    with h5py.File(unbroken.waveforms_file) as file:
        assert file.attrs["solver"] == "standin"


def test_a_warm_start_reaches_the_cold_result_in_fewer_cycles(unbroken, tmp_path):
    simulate(cold := new_run(tmp_path, warm_start=False, tolerance=0.02))
    assert unbroken.outcome.cycles <= 3 < 7 <= cold.outcome.cycles
    assert largest_gap(read_waveforms(cold), read_waveforms(unbroken)) < 0.1
    assert len(list(cold.folder.glob("*/*.vtu"))) == len(cold.outcome.snapshots) == 25


def test_a_finished_run_is_left_alone_and_needs_no_raw_output(unbroken, tmp_path):
    shutil.copytree(unbroken.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*-procs"))
    simulate(moved := Run(tmp_path / "run"), Command(executable="/no/solver"))
    assert largest_gap(read_waveforms(moved), read_waveforms(unbroken)) == 0


def test_a_time_limit_costs_no_step_and_survives_a_move(run, unbroken, tmp_path):
    command = faulty(tmp_path, seconds_per_step=0.02, times=0)
    simulate(run, command, Clock(minutes=1 / 60))
    assert run.state == "pending"
    assert 0 < run.outcome.cycles < 2
    hours = run.outcome.core_hours
    run = Run(run.folder.parent.rename(tmp_path / "moved study") / run.folder.name)
    simulate(run, faulty(tmp_path))
    assert_same(run, unbroken)
    assert solved_steps(run.folder) == list(range(1, 101))
    assert run.outcome.core_hours > hours > 0


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_makes_a_checkpoint(run, tmp_path, sent):
    job = start_job(run, faulty(tmp_path, seconds_per_step=0.03), until_step=3)
    job.send_signal(sent)
    assert job.wait() == 0
    assert run.state == "pending"
    assert run.progress.step == solved_steps(run.folder)[-1] < 100


def test_an_orphaned_solver_keeps_the_run_held_and_its_work_is_used(run, unbroken, tmp_path):
    command = faulty(tmp_path, seconds_per_step=0.02)
    job = start_job(run, command, until_step=1)
    job.kill()
    job.wait()
    simulate(run, command)
    assert run.state == "running"
    run.wait()
    simulate(run, command)
    assert_same(run, unbroken)
    assert solved_steps(run.folder) == list(range(1, 101))


def test_a_kill_leaves_the_run_pending_and_repeats_one_interval_at_most(run, unbroken, tmp_path):
    command = faulty(tmp_path, kill_at=70, times=2)
    for _ in range(2):
        with pytest.raises(HemocalError, match="was killed"):
            simulate(run, command)
    with (run.folder / "1-procs/B_NS_Velocity_flux.txt").open("a") as table:
        table.write(" 70  1.4e+00  -5.1")
    (run.folder / "1-procs/result_200.vtu").write_text("stale")
    simulate(run, command)
    assert_same(run, unbroken)
    assert len(solved_steps(run.folder)) <= 100 + 2 * RESTART_INTERVAL


def test_one_crash_is_survived(run, unbroken, tmp_path):
    simulate(run, faulty(tmp_path, crash_at=60, times=1))
    assert_same(run, unbroken)


def test_a_restart_file_that_the_solver_cut_short_is_not_used(run, unbroken, tmp_path):
    simulate(run, faulty(tmp_path, truncate_at=50, crash_at=60, times=1))
    assert_same(run, unbroken)
    assert solved_steps(run.folder)[59] == 26


def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, unbroken, tmp_path):
    pause(run, tmp_path)
    first = run.progress.step
    pause(run, tmp_path)
    for path in run.checkpoint_folder / f"{run.progress.step}.bin", run.folder / "1-procs/stFile_last.bin":
        path.write_bytes(path.read_bytes()[:-8])
    done = len(solved_steps(run.folder))
    simulate(run, faulty(tmp_path))
    assert_same(run, unbroken)
    assert solved_steps(run.folder)[done] == first + 1


def test_a_run_resumes_with_the_ranks_that_began_it(run, unbroken, tmp_path):
    assert run.ranks is None
    pause(run, tmp_path, ranks=3, launcher=MPI)
    assert run.ranks == 3
    with pytest.raises(HemocalError, match="needs 3 ranks"):
        simulate(run)
    simulate(run, Command(ranks=2, launcher=MPI))
    assert_same(run, unbroken)
    assert [folder.name for folder in run.folder.glob("*-procs")] == ["3-procs"]


def test_copies_of_rank_0_are_caught_and_leave_nothing_behind(run, unbroken, tmp_path):
    with pytest.raises(HemocalError, match="copies of rank 0"):
        simulate(run, Command(ranks=2, launcher="env RANKS={ranks}"))
    assert (run.state, run.ranks) == ("pending", None)
    simulate(run, Command(ranks=2, launcher=MPI))
    assert_same(run, unbroken)


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ({"diverge_at": 60}, "it diverged: the pressure at 'cap_aorta'"),
        ({"crash_at": 60}, "crashed twice after step 50"),
        ({"leak": 0.03}, "mass balance"),
        ({"residual": 0.05}, "50 of the last cycle's 50 steps did not converge"),
        ({"drift": 100}, "not periodic after 2 cycles"),
    ],
)
def test_a_bad_run_fails_with_its_reason(tmp_path, faults, reason):
    simulate(run := new_run(tmp_path, max_cycles=2), faulty(tmp_path, **faults))
    assert run.state == "failed"
    assert reason in run.outcome.reason
    with pytest.raises(HemocalError, match="is failed"):
        read_waveforms(run)


def test_a_failed_run_can_be_retried_with_new_settings(tmp_path):
    simulate(run := new_run(tmp_path, max_cycles=2, tolerance=0.03))
    assert run.state == "failed"
    run.retry()
    render(run, run.request, run.case_folder, None, Simulation(tolerance=0.03))
    assert run.state == "pending"
    simulate(run, faulty(tmp_path))
    assert run.state == "done"
    assert solved_steps(run.folder)[0] == 101


def test_a_diverging_solver_is_stopped_early(run, tmp_path):
    simulate(run, faulty(tmp_path, diverge_at=1, seconds_per_step=0.05))
    assert "diverged" in run.outcome.reason
    assert len(solved_steps(run.folder)) < 90


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--executable", "/no/solver"], "Cannot find the solver '/no/solver'"),
        (["--launcher", "no-mpiexec"], "Cannot find the launcher 'no-mpiexec'"),
        (["--launcher", "false"], "before its first step"),
        (["--launcher", "true"], "files incomplete"),
    ],
)
def test_faults_of_the_machine_leave_the_run_pending(run, arguments, message):
    job = subprocess.run(job_command(run, *arguments), capture_output=True, text=True)
    assert job.returncode == 1 and message in job.stderr
    assert run.state == "pending"


def test_an_input_that_the_solver_rejects_is_reported_in_its_words(run, tmp_path):
    with pytest.raises(HemocalError, match="Unknown XML element 'Colour'"):
        simulate(run, faulty(tmp_path, reject=True))
    assert run.state == "pending"


def test_a_disk_that_fills_under_the_solver_is_not_the_runs_fault(run, unbroken, tmp_path):
    with pytest.raises(HemocalError, match="disk"):
        simulate(run, faulty(tmp_path, truncate_at=100))
    assert run.state == "pending"
    simulate(run)
    assert_same(run, unbroken)


def test_a_disk_that_fills_under_the_reduction_loses_no_step(run, unbroken, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(h5py.Group, "create_dataset", fail)
        simulate(run)
    assert not run.waveforms_file.exists()
    simulate(run, Command(executable="/no/solver"))
    assert_same(run, unbroken)


def test_the_stand_in_cannot_supply_a_3d_run(run, tmp_path):
    real = new_run(run.folder.parent, solver="svmultiphysics", name="real")
    with pytest.raises(HemocalError, match="not written by svmultiphysics"):
        simulate(real, faulty(tmp_path))
    assert (real.state, real.outcome.cycles) == ("pending", 0)


def test_a_prefix_is_split_into_words_and_reaches_no_shell(run, tmp_path):
    prefix = shlex.join(["env", f"NOTE=; touch {tmp_path}/touched"])
    simulate(run, Command(prefix=prefix, executable=faulty(tmp_path).executable))
    assert run.state == "done"
    assert not (tmp_path / "touched").exists()


def test_later_edits_to_the_users_files_do_not_reach_a_run(tmp_path, unbroken):
    run = new_run(tmp_path / "store", source := copy_demo(tmp_path / "my case"))
    shutil.rmtree(source)
    simulate(run)
    assert_same(run, unbroken)


def test_steps_and_snapshots_need_not_divide_the_period(tmp_path, unbroken):
    edits = setting("Time_step_size", "0.0103"), setting("Increment_in_saving_VTK_files", "3")
    simulate(run := new_run(tmp_path / "store", copy_demo(tmp_path / "case", *edits)))
    pressure, reference = (read_waveforms(each).pressure("inlet") for each in (run, unbroken))
    assert pressure.shape == (1, 97)
    assert (pressure.mean(), pressure[0, 0]) == pytest.approx((reference.mean(), reference[0, 0]), abs=0.15)
    assert wall_shear(run).tawss_mean == pytest.approx(wall_shear(unbroken).tawss_mean, rel=2e-3)


def test_a_resistance_outlet_takes_a_distal_pressure(tmp_path):
    resistance = "<Time_dependence>Resistance</Time_dependence><Value>4000</Value>"
    source = copy_demo(tmp_path / "case", ("<Time_dependence>RCR.*?</RCR_values>", resistance))
    simulate(run := new_run(tmp_path / "store", source, values={(RIGHT, "Pd"): 13332.2}))
    waves = read_waveforms(run)
    assert waves.pressure(RIGHT) == pytest.approx(10 + 4000 * waves.flow(RIGHT) / 1333.22, abs=1e-3)


def test_a_steady_inflow_settles(tmp_path):
    steady = "Steady</Time_dependence><Value>-60</Value>"
    source = copy_demo(
        tmp_path / "case", ("Unsteady</Time_dependence>.*?</Temporal_values_file_path>", steady)
    )
    simulate(run := new_run(tmp_path / "store", source))
    waves = read_waveforms(run)
    assert waves.flow("inlet") == pytest.approx(60)
    assert waves.pressure(RIGHT) == pytest.approx((394 + 3844) * waves.flow(RIGHT) / 1333.22, abs=0.1)


def test_coupled_outlets_resume_in_phase_and_obey_their_0d_model(tmp_path):
    source = coupled_demo(tmp_path / "case")
    simulate(whole := new_run(tmp_path / "store", source, name="whole"))
    broken = new_run(tmp_path / "store", source, name="broken")
    with pytest.raises(HemocalError, match="was killed"):
        simulate(broken, faulty(tmp_path, kill_at=80))
    simulate(broken)
    waves = read_waveforms(whole)
    assert largest_gap(read_waveforms(broken), waves) < 1e-3
    # The coronary alone, driven by the run's own flow, must give the run's pressure.
    model, flow = json.loads((source / "solver_0d.json").read_text()), waves.flow(RIGHT)[0].tolist()
    inflow, coronary, _ = model["boundary_conditions"]
    inflow["bc_values"] = {"t": np.linspace(0, 1, 51).tolist(), "Q": [*flow, flow[0]]}
    vessel = model["vessels"][0] | {"boundary_conditions": {"inlet": "INFLOW", "outlet": RIGHT}}
    alone = Network(model | {"boundary_conditions": [inflow, coronary], "vessels": [vessel], "junctions": []})
    pressure = Circuit(alone).solve().pressure(RIGHT)[0]
    expected = np.interp(np.arange(50) / 50, np.arange(len(pressure)) / len(pressure), pressure)
    assert waves.pressure(RIGHT)[0] == pytest.approx(expected, abs=0.5)


def test_vtus_deleted_from_an_unfinished_run_cost_one_cycle(run, tmp_path):
    with pytest.raises(HemocalError, match="was killed"):
        simulate(run, faulty(tmp_path, kill_at=80))
    (run.folder / "1-procs/result_052.vtu").unlink()
    simulate(run, faulty(tmp_path))
    assert (run.outcome.cycles, len(run.outcome.snapshots)) == (3, 25)
    assert solved_steps(run.folder)[79:] == list(range(76, 151))


@pytest.mark.parametrize(
    ("status", "log", "own_fault"),
    [
        (137, "NaN detected in RCR integration\nsrun: error: node1: task 1: Killed", True),
        (139, "srun: error: node1: task 3: Segmentation fault\nSTEP 7.0 ON node1 CANCELLED", True),
        (1, "STEP 7.0 ON node1 CANCELLED", False),
        (134, "terminate called after throwing an instance of 'std::bad_alloc'", False),
        (1, "srun: error: Node failure on node1", False),
    ],
)
def test_a_crash_is_told_from_the_kills_that_follow_it(tmp_path, status, log, own_fault):
    (tmp_path / "histor.dat").write_text(" NS 1-1 ")
    assert (outside_cause(status, log, tmp_path) is None) == own_fault


def test_a_run_needs_every_outlet_value(run):
    request = RunRequest("standin", run.request.case_key, {(RIGHT, "Rd"): 4000.0})
    with pytest.raises(HemocalError, match="needs every outlet value"):
        render(Run(run.folder.with_name("other")), request, run.case_folder, None, Simulation())
