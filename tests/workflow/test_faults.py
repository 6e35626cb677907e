"""Faults on one machine: after each, one plain command finishes the study."""

import os
import signal
import subprocess

import faulty_solver
import pytest
from studies import BIN, command, edit, small_study, snakemake, start, stored_runs
from waiting import repeated_steps, wait_for_step

import hemocal


def with_solver(path):
    return "--set-resources", f"simulate:executable='{path}'"


def test_bad_runs_are_set_aside_named_and_can_be_retried(tmp_path):
    study = small_study(tmp_path / "study", runs=8)
    (tmp_path / "bad").mkdir()
    sound, diverging = faulty_solver.install(tmp_path), faulty_solver.install(tmp_path / "bad", diverge_at=20)
    # The solver diverges, with exit status 0, when the first outlet's capacitance is below 0.0002.
    picky = tmp_path / "picky"
    picky.write_text(
        "#!/bin/sh\n"
        f"""grep -m1 '<Capacitance>' "$1" | grep -qF 0.0001 && exec '{diverging}' "$@"\n"""
        f"""exec '{sound}' "$@"\n"""
    )
    picky.chmod(0o755)
    output = snakemake(study, *with_solver(picky))
    failed = [run for run in stored_runs(study) if run.state == "failed"]
    assert 3 <= len(failed) <= 4 and all(run.folder.name[:12] in output for run in failed)
    assert len(hemocal.Study(study).dataset().x) == 8 - len(failed)
    assert "gather at low C_total" in command(study, "hemocal", "status", ".")
    assert "simulate" not in snakemake(study, "-n")

    command(study, "hemocal", "retry", ".")
    dry_run = snakemake(study, "-n")
    assert dry_run.count("rule simulate:") == len(failed) and "rule train:" in dry_run


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_resumes_with_the_ranks_it_began_with(tmp_path, how):
    study = small_study(tmp_path / "study", runs=1)
    options = "runs", *with_solver(faulty_solver.install(tmp_path, seconds_per_step=0.04))
    launcher = f"simulate:mpi='{BIN / 'mpiexec'} -launcher fork'"
    driver = start(study, "snakemake", *options, launcher, "simulate:tasks=2", "--cores", 1)
    wait_for_step(study, 60)
    os.killpg(driver.pid, how)
    driver.communicate()
    assert "tasks=2" in snakemake(study, "-n", *options, launcher) or stored_runs(study)[0].state == "running"
    snakemake(study, *options, launcher)
    (run,) = stored_runs(study)
    assert run.state == "done" and repeated_steps(run) <= 25
    assert [path.name for path in run.folder.glob("*-procs")] == ["2-procs"]


def test_runs_that_never_began_follow_an_edited_prior(tmp_path):
    study = small_study(tmp_path / "study", runs=2)
    snakemake(study, "runs", *with_solver(faulty_solver.install(tmp_path, reject=True)), fails=True)
    edit(study, parameters={"R": {"scale": "resistance", "range": [2, 3]}})
    snakemake(study, "results/standin/dataset.h5")
    x = hemocal.Study(study).dataset().x
    assert x.shape == (2, 1) and (x > 2).all()


def test_a_disk_that_fills_up_loses_no_run(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs to mount a small file system, as root")
    try:
        study = small_study(disk / "study", runs=2)
        start(study, "snakemake", "runs", "--cores", 1).communicate()
        assert "pending" in [run.state for run in stored_runs(study)]
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        snakemake(study, "runs")
        assert [run.state for run in stored_runs(study)] == ["done"] * 2
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
