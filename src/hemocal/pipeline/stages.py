"""The workflow's steps: `python -m hemocal.pipeline.stages STAGE SETTINGS LOG [ARGUMENTS]`.

Each loads, calls the library and saves. Each is a process of its own, so it imports only what it needs.
"""

import os
import shlex
import sys
import sysconfig
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hemocal import hdf
from hemocal.arrays import derive_seed
from hemocal.files import digest, read_json, write_json
from hemocal.pipeline.campaign import campaigns, inventory
from hemocal.pipeline.console import log, logged
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.digests import stage_digests, stamp
from hemocal.pipeline.problem import Problem


def design(problem: Problem, jobs: str) -> None:
    from hemocal.pipeline.rounds import first_round

    write_json(Path(jobs), first_round(problem))


def propose(problem: Problem, jobs: str) -> None:
    from hemocal.pipeline.rounds import next_round

    write_json(Path(jobs), next_round(problem))


def render(problem: Problem, jobs: str, rendered: str) -> None:
    from hemocal.pipeline.rendering import render_round

    render_round(problem, listed := read_json(Path(jobs)))
    write_json(Path(rendered), listed)


def collect(problem: Problem) -> None:
    write_json(problem.layout.stored_runs, inventory(campaigns(problem)))


def check_circuit(problem: Problem) -> None:
    from hemocal.pipeline.low import check_circuits

    write_json(problem.layout.circuit_check, check_circuits(problem))


def gather(problem: Problem) -> None:
    from hemocal.pipeline import gathering

    assert problem.high
    gathering.gather(problem).save(
        problem.layout.dataset,
        solver=problem.layout.solver,
        model=problem.high.key,
        stamp=stamp(problem, "gather"),
    )


def train(problem: Problem, method: str) -> None:
    from hemocal.pipeline import training

    layout, started = problem.layout, time.perf_counter()
    data, stage = Dataset.load(layout.dataset), f"train_{method}"
    journal = layout.checkpoint(
        stage, digest([stage_digests(problem)[stage], data.x.tolist(), data.y.tolist()])
    )
    trained = replace(training.train(problem, data, method, journal), seconds=time.perf_counter() - started)
    hdf.save_record(layout.emulator(method), trained, solver=layout.solver)
    journal.unlink(missing_ok=True)
    log.info("%s: trained on %d run(s) in %.1f s.", method, len(data.x), trained.seconds)


def train_flow(problem: Problem) -> None:
    from hemocal.inference.likelihood import fit_noise
    from hemocal.pipeline import training

    layout, trained = problem.layout, training.load_trained(problem, "F")
    assert trained
    journal = layout.checkpoint(
        "flow", digest([stage_digests(problem)["flow"], trained.emulator.held_out.tolist()])
    )
    seed = derive_seed(problem.settings.seed, "flow")
    flow = fit_noise(
        training.measurements(problem), trained.emulator, seed, problem.settings.training, journal
    )
    hdf.save_record(layout.flow, flow, solver=layout.solver)
    journal.unlink(missing_ok=True)


def launch_chains(problem: Problem, method: str, ranks: str, launcher: str) -> None:
    """Samples here, or starts this command again on each rank: by default with the MPI that hemocal brings."""
    words = shlex.split(launcher.removeprefix("mpi="))
    if not words and ranks == "1":
        return chains(problem, method, ranks)
    words = words or [str(Path(sysconfig.get_path("scripts")) / "mpiexec"), "-launcher", "fork"]
    stage = [sys.executable, "-m", __spec__.name, "chains", *sys.argv[2:4], method, ranks]
    os.execvpe(words[0], [*words, "-n", ranks, *stage], os.environ | {"OMP_NUM_THREADS": "1"})


def chains(problem: Problem, method: str, ranks: str) -> None:
    from hemocal.inference.parallel import world
    from hemocal.pipeline.sampling import sample_method

    sample_method(problem, method, world(int(ranks)))


def predict(problem: Problem) -> None:
    from hemocal.pipeline.predictions import predict_all

    write_json(problem.layout.predictions, predict_all(problem))


def summarise(problem: Problem) -> None:
    from hemocal.pipeline import plots, sampling, summary, tuned

    layout = problem.layout
    posteriors = {method: sampling.load_posterior(problem, method) for method in problem.methods}
    data = Dataset.load(layout.dataset) if problem.method("auto").emulator else None
    found = summary.summarise(problem, posteriors, data)
    for warning in filter(None, (books["failures_gather"] for books in found["runs"])):
        log.warning("%s", warning)
    tuned.write_tuned(problem, found)
    hdf.save_record(layout.plot_data, plots.plot_data(problem, posteriors, data, found), solver=layout.solver)
    write_json(layout.summary, found)


def report(problem: Problem) -> None:
    from hemocal.report.data import PlotData
    from hemocal.report.page import write_report

    layout = problem.layout
    write_report(
        read_json(layout.summary),
        hdf.load_record(layout.plot_data, PlotData),
        layout.report,
        layout.figures,
        layout.cache,
    )


def main() -> None:
    name, settings, log_file, *arguments = sys.argv[1:]
    stage: Callable[..., None] = globals()[name]
    with logged(Path(log_file)):
        stage(Problem.thaw(Path(settings)), *arguments)


if __name__ == "__main__":
    main()
