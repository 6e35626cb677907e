"""Effective samples per CPU second beside PyDREAM and vectorised emcee.

hemocal's time is that of the whole call. The peers' burn-in is left off the clock.
"""

import time
from pathlib import Path
from unittest.mock import patch

import emcee
import numpy as np

from hemocal import sample
from hemocal.examples import windkessel_high
from hemocal.inference.diagnostics import diagnose
from hemocal.inference.grid import grid_posterior
from hemocal.inference.pydream import PyDream
from hemocal.settings.sampler import Sampler
from hemocal.space import Prior, Space

INFLOW = Path(__file__).parents[2] / "shared/data/circuit/inlet.flow"
SEEDS = 5


def windkessel():
    """The paper's case. Its exact moments come from quadrature."""
    inflow = None
    if INFLOW.exists():
        times, flows = np.loadtxt(INFLOW).T
        inflow = times, np.abs(flows)

    def log_likelihood(x):
        misfit = windkessel_high(x, inflow) - [100.96, 148.02, 116.50]
        return -0.5 * (misfit**2 / [5.05, 7.40, 5.83]).sum(axis=1)

    resistance = Prior(500, 1500, log=True)
    space = Space({"Rp": resistance, "Rd": resistance, "C": Prior(1e-5, 1e-4, log=True)})
    grid = grid_posterior(log_likelihood, space, 70)
    return log_likelihood, space, grid.mean, np.sqrt(grid.covariance.diagonal())


def gaussian(dimension=30):
    """The target of the DREAM papers: variances 1 to d, and every correlation 0.5."""
    std = np.sqrt(np.arange(1, dimension + 1))
    whitener = np.linalg.inv(np.linalg.cholesky(np.outer(std, std) * (0.5 + 0.5 * np.eye(dimension))))
    space = Space({f"x{i}": Prior(-50, 50) for i in range(dimension)})
    return lambda x: -0.5 * ((x @ whitener.T) ** 2).sum(axis=1), space, np.zeros(dimension), std


def ours(log_likelihood, space, seed):
    start = time.process_time()
    return sample(log_likelihood, space, seed).samples, time.process_time() - start


def pydream(log_likelihood, space, seed):
    advance, seconds = PyDream.__call__, []

    def timed(*arguments):
        start = time.process_time()
        run = advance(*arguments)
        seconds.append(time.process_time() - start)
        return run

    with patch.object(PyDream, "__call__", timed):
        posterior = sample(log_likelihood, space, seed, Sampler(name="pydream", ess=400, rhat=1.03))
    return posterior.samples, seconds[-1]


def ensemble(move):
    def run(log_likelihood, space, seed):
        def log_density(unit):
            inside, values = ((unit > 0) & (unit < 1)).all(axis=1), np.full(len(unit), -np.inf)
            values[inside] = log_likelihood(space.values(unit[inside]))
            return values

        dimension, walkers = len(space), 128
        thinning = 1 + dimension // 3
        sampler = emcee.EnsembleSampler(walkers, dimension, log_density, moves=move, vectorize=True)
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).random((walkers, dimension)), 500, thin_by=thinning)
        start = time.process_time()
        sampler.run_mcmc(None, 1500, thin_by=thinning)
        seconds, unit = time.process_time() - start, sampler.get_chain(discard=500).swapaxes(0, 1)
        return space.values(unit.reshape(-1, dimension)).reshape(unit.shape), seconds

    return run


SAMPLERS = {  # and the number of seeds
    "hemocal": (ours, SEEDS),
    "PyDREAM": (pydream, 1),
    "emcee, its default move": (ensemble(emcee.moves.StretchMove()), 1),
    "emcee, differential evolution": (ensemble(emcee.moves.DEMove()), 1),
}


def measure(sampler, seed, log_likelihood, space, mean, std):
    draws, seconds = sampler(log_likelihood, space, seed)
    found = diagnose(draws, 0, 0)
    shift, spread = (draws.mean(axis=(0, 1)) - mean) / std, draws.std(axis=(0, 1)) / std - 1
    return seconds, found.least_ess, found.rhat.max(), np.abs(shift).max(), np.abs(spread).max()


def main():
    print("| Target | Sampler | CPU, s | Least ESS | R-hat | ESS per second | hemocal's lead ", end="")
    print("| Worst mean, in std | Worst std |\n" + "| --- " * 9 + "|")
    for target, problem in {"Windkessel": windkessel(), "Gaussian, 30-D": gaussian()}.items():
        rates = []
        for name, (sampler, seeds) in SAMPLERS.items():
            runs = [measure(sampler, seed, *problem) for seed in range(seeds)]
            seconds, ess, rhat, shift, spread = np.mean(runs, axis=0)
            rates.append(ess / seconds)
            print(
                f"| {target} | {name} | {seconds:.2f} | {ess:.0f} | {rhat:.3f} | {rates[-1]:.0f} "
                f"| {rates[0] / rates[-1]:.1f} | {shift:.3f} | {spread:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
