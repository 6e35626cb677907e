"""One method's posterior: sampled, checked against the targets, and stored."""

import logging
import time
from dataclasses import replace

from hemocal.arrays import derive_seed
from hemocal.errors import HemocalError
from hemocal.files import digest, file_digest
from hemocal.inference import netcdf
from hemocal.inference.parallel import Communicator
from hemocal.inference.posterior import Posterior, sample
from hemocal.inference.reachability import check_fit
from hemocal.pipeline.digests import stage_digests, stamp
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.training import load_likelihood

log = logging.getLogger(__name__)


def sample_method(problem: Problem, method: str, comm: Communicator = None) -> None:
    started, layout, settings = time.perf_counter(), problem.layout, problem.settings
    likelihood, inputs = load_likelihood(problem, method), _inputs(problem, method)
    posterior = sample(
        likelihood,
        problem.space,
        derive_seed(settings.seed, "sample"),
        settings.sampler,
        likelihood.predict,
        comm,
        layout.checkpoint(f"sample-{method}", inputs),
        problem.sampling_cost(method),
    )
    if comm is not None and comm.rank:
        return
    fit = check_fit(likelihood, problem.space, posterior.best, settings.seed)
    problems = fit.problems(problem.observations.entries)
    for sentence in problems:
        if method == "auto":
            log.warning("The posterior does not fit. %s", sentence)
        else:
            log.info("Under method %s, which does not speak for the study: %s", method, sentence)
    details = {
        "fits": fit.fits,
        "problems": problems,
        "inputs": inputs,
        "seconds": time.perf_counter() - started,
    }
    posterior = replace(posterior, details=posterior.details | details)
    netcdf.save_posterior(
        layout.posterior(method),
        posterior,
        solver=layout.solver,
        method=method,
        fits=int(fit.fits),
        stamp=stamp(problem, *stages_behind(problem, method)),
    )
    log.info("%s: %r", method, posterior)


def load_posterior(problem: Problem, method: str) -> Posterior:
    likelihood, path = load_likelihood(problem, method), problem.layout.posterior(method)
    posterior = netcdf.load_posterior(path, problem.space, likelihood, likelihood.predict)
    if posterior.details["inputs"] != _inputs(problem, method):
        raise HemocalError(f"The study has changed since {path} was made. Run it again.")
    return posterior


def stages_behind(problem: Problem, method: str) -> list[str]:
    row = problem.method(method)
    return [
        "sample",
        *([f"train_{row.emulator}"] if row.emulator else []),
        *(["flow"] if row.noise == "flow" else []),
    ]


def _inputs(problem: Problem, method: str) -> str:
    """A digest of all that decides the draws."""
    layout, row = problem.layout, problem.method(method)
    fitted = [layout.emulator(row.emulator)] if row.emulator else []
    fitted += [layout.flow] if row.noise == "flow" else []
    return digest([stage_digests(problem)["sample"], *map(file_digest, fitted)])
