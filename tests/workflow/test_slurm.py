"""`snakemake --profile slurm` against real SLURM daemons, with the faults that a week on a cluster brings."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import faulty_solver
import numpy as np
import psutil
import pytest
import yaml
from studies import ROOT, command, small_study, start, stored_runs
from waiting import repeated_steps, wait_for_step, wait_until

import hemocal
from hemocal.solvers.reduction import read_waveforms

SANDBOX = ROOT / "tests" / "slurm_sandbox.sh"
PROFILE = "snakemake", "--profile", "slurm"
RUNS_ONLY = "snakemake", "runs", "--profile", "slurm"
RESTART_INTERVAL = 25


class Slurm:
    def __init__(self, folder):
        self.inside = SANDBOX, "exec", folder

    def ask(self, *words):
        return subprocess.run([*self.inside, *words], capture_output=True, text=True, check=True).stdout

    def jobs(self, states="all"):
        """Each job as its rule, number of CPUs and id."""
        lines = self.ask("squeue", "-h", "-t", states, "-o", "%k %C %i").splitlines()
        return [(rule.split("_")[1], int(cpus), job) for rule, cpus, job in map(str.split, lines)]


@pytest.fixture
def slurm():
    path = f"{os.environ['PATH']}:/usr/sbin"
    if os.geteuid() or not all(
        shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "munged", "ip")
    ):
        pytest.skip("needs root, and the SLURM packages that tests/slurm_sandbox.sh lists")
    with tempfile.TemporaryDirectory() as folder:  # a short path, for its sockets
        subprocess.run([SANDBOX, "start", folder], check=True)
        try:
            yield Slurm(folder)
        finally:
            subprocess.run([SANDBOX, "stop", folder], check=True)


def configure(study, **simulate):
    """Polls briskly, and sets the resources of a 3D run."""
    path = study / "slurm" / "config.yaml"
    profile = yaml.safe_load(path.read_text())
    profile |= {
        "slurm-init-seconds-before-status-checks": 2,
        "seconds-between-status-checks": 1,
        "latency-wait": 5,
    }
    profile["set-resources"]["simulate"] |= {
        key: str(value) if key == "executable" else value for key, value in simulate.items()
    }
    path.write_text(yaml.safe_dump(profile))


def slow_study(tmp_path, seconds_per_step, runs=1, **simulate):
    study = small_study(tmp_path / "my study", runs)
    configure(
        study, executable=faulty_solver.install(tmp_path, seconds_per_step=seconds_per_step), **simulate
    )
    return study


def busy_threads(study):
    """For each of our processes inside a job, its module and how many of its threads have done real work."""
    found = {}
    for process in psutil.process_iter(["cmdline", "cwd"]):
        words, folder = process.info["cmdline"] or [], process.info["cwd"] or ""
        with suppress(psutil.NoSuchProcess):
            if (
                folder.startswith(str(study))
                and "hemocal." in "".join(words[2:3])
                and "SLURM_JOB_ID" in process.environ()
            ):
                found[words[2], process.pid] = sum(thread.user_time > 0.05 for thread in process.threads())
    return found


def test_the_shipped_profile_queues_only_runs_and_chains_and_a_rank_has_one_thread(
    slurm, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")  # as a user's login shell might
    study, threads = small_study(tmp_path / "my study"), {}
    with ThreadPoolExecutor() as pool:
        workflow = pool.submit(command, study, *PROFILE, before=slurm.inside)
        while not wait([workflow], timeout=0.05).done:
            threads |= busy_threads(study)
    workflow.result()
    assert {module for module, _ in threads} >= {"hemocal.pipeline.job", "hemocal.pipeline.stages"}
    assert max(threads.values()) == 1
    assert Counter((rule, cpus) for rule, cpus, _ in slurm.jobs()) == {("simulate", 2): 2, ("sample", 4): 1}
    assert hemocal.Study(study).summary()["fits"]


def test_a_run_pauses_at_its_time_limit_and_goes_on_in_the_next_job(slurm, tmp_path):
    study = slow_study(tmp_path, 0.6, runtime=1)
    command(study, *RUNS_ONLY, before=slurm.inside)
    (run,) = stored_runs(study)
    assert run.state == "done" and repeated_steps(run) == 0
    assert len(slurm.jobs("COMPLETED")) == len(slurm.jobs()) >= 2


def test_scancel_then_ctrl_c_then_a_move_lose_at_most_an_interval_each(slurm, tmp_path):
    study = slow_study(tmp_path, 0.15)
    driver = start(study, *RUNS_ONLY, before=slurm.inside)
    wait_for_step(study, 30)
    slurm.ask("scancel", slurm.jobs("RUNNING")[0][2])
    wait_until(lambda: len(slurm.jobs()) == 2)
    wait_for_step(study, 55)
    os.killpg(driver.pid, signal.SIGINT)
    driver.communicate()
    wait_until(lambda: not slurm.jobs("PENDING,RUNNING,COMPLETING"))

    assert [run.state for run in stored_runs(study)] == ["pending"]
    moved = study.rename(tmp_path / "moved")
    command(moved, *RUNS_ONLY, before=slurm.inside)
    (run,) = stored_runs(moved)
    assert run.state == "done" and repeated_steps(run) <= 2 * RESTART_INTERVAL


def test_a_second_driver_and_a_killed_one_submit_no_duplicate(slurm, tmp_path):
    study = slow_study(tmp_path, 0.3, runs=2)
    first = start(study, *RUNS_ONLY, before=slurm.inside)
    wait_until(lambda: [run.state for run in stored_runs(study)] == ["running"] * 2)
    assert "LockException" in command(study, *RUNS_ONLY, before=slurm.inside, fails=True)
    first.kill()
    first.communicate()
    assert "Waiting for" in command(study, *RUNS_ONLY, before=slurm.inside)
    assert len(slurm.jobs()) == 2
    assert [(run.state, repeated_steps(run)) for run in stored_runs(study)] == [("done", 0)] * 2


def test_a_launcher_that_copies_rank_0_is_caught_and_costs_no_budget(slurm, tmp_path):
    study = small_study(tmp_path / "study", runs=1)
    configure(study, mpi="srun --mpi=none")
    assert "rank 0" in command(study, *RUNS_ONLY, "--retries", 0, before=slurm.inside, fails=True)
    assert [run.state for run in stored_runs(study)] == ["pending"]


@pytest.mark.skipif(
    not shutil.which("svmultiphysics"), reason="needs svmultiphysics, built on Open MPI, on PATH"
)
def test_the_real_solver_resumes_after_its_time_limit_to_the_cold_runs_result(slurm, tmp_path, shared_data):
    patient = shared_data / "aortoiliac"
    study = small_study(
        tmp_path / "study",
        runs=1,
        solver="svmultiphysics",
        models={
            "high": str(patient / "case" / "solver.xml"),
            "low": str(patient / "case" / "solver_0d.json"),
        },
        parameters={"R": {"scale": "resistance", "range": [0.999999, 1.000001]}},
    )
    # Only the first job is held up, so that its minute ends early in the run.
    hold_up = "test -e held || { touch held; sleep 35; }"
    configure(study, tasks=2, runtime=1, setup=hold_up, mpi="srun --mpi=pmix")
    command(study, *RUNS_ONLY, before=slurm.inside)
    (run,) = stored_runs(study)
    assert len(slurm.jobs("COMPLETED")) == len(slurm.jobs()) >= 2 and run.outcome.cycles <= 3
    cold = np.genfromtxt(patient / "design" / "series" / "cold_8_cycles.csv", delimiter=",", names=True)
    inlet = read_waveforms(run).pressure("inlet")[0]
    np.testing.assert_allclose(np.roll(inlet, -1), cold["3d_p_inlet"], atol=0.1)
