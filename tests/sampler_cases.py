"""Targets whose answers are known, and a script that samples one under MPI."""

import sys
from pathlib import Path

import numpy as np

from hemocal import HemocalError, sample
from hemocal.inference.parallel import world
from hemocal.settings.sampler import Sampler
from hemocal.space import Prior

QUICK = Sampler(ess=400, rhat=1.05)


def box(dimension, lower=0.0, upper=1.0, log=False):
    return {f"x{i}": Prior(lower, upper, log) for i in range(dimension)}


def gaussian(mean, covariance):
    """Its log density, but for a constant that depends on the dimension alone."""
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    return lambda x: np.log(whitener.diagonal()).sum() - 0.5 * (((x - mean) @ whitener.T) ** 2).sum(axis=1)


def rows(posterior):
    return posterior.samples.reshape(-1, len(posterior.names))


CUT_GAUSSIAN = gaussian([0, 0.5], 0.15**2 * np.array([[1, 0.95], [0.95, 1]]))
"""On the unit square, where a bound cuts it through its centre."""


def sample_on_ranks(folder, ranks, failing_rank=None):
    """Each rank saves its draws or its error. The likelihood depends on the batch's shape, as BLAS may."""
    comm = world(ranks)
    rank = comm.rank if comm else 0

    def log_likelihood(x):
        if rank == failing_rank:
            raise ZeroDivisionError("a bug in the model")
        return CUT_GAUSSIAN(x) + 1e-3 * len(x)

    try:
        posterior = sample(log_likelihood, box(2), 3, QUICK, comm=comm, cost=1e-3)
        np.save(folder / f"{rank}.npy", posterior.samples)
    except (HemocalError, ZeroDivisionError) as error:
        (folder / f"{rank}.txt").write_text(str(error))


if __name__ == "__main__":
    sample_on_ranks(Path(sys.argv[1]), *map(int, sys.argv[2:]))
