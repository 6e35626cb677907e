"""Methods B to F with default settings: the cases of Choi et al., the cost of their recipe, other functions.

`python benchmarks/paper.py` runs every part; name some to run those alone.
"""

import argparse
import time
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import optuna
from pairs import PAIRS
from scipy import stats

import hemocal
from hemocal import examples
from hemocal.arrays import Model
from hemocal.emulators.neural.dense import dense_recipe
from hemocal.emulators.neural.fitting import Task
from hemocal.emulators.neural.neuram import neuram_recipe
from hemocal.inference.comparison import hellinger, neighbour_kl
from hemocal.inference.flow import fit_flow
from hemocal.inference.grid import grid_posterior
from hemocal.settings.training import Training
from hemocal.space import Space

METHODS = "BCDEF"
PAPER_INFLOW = Path(__file__).parents[2] / "shared/data/circuit/inlet.flow"
INFLOW = tuple(np.loadtxt(PAPER_INFLOW).T) if PAPER_INFLOW.exists() else None


@dataclass(frozen=True)
class Case:
    high: Model
    low: Model
    priors: dict
    observed: list
    std: list
    grid_points: int = 100


CASES = {
    "Analytical": Case(
        examples.analytical_high,
        examples.analytical_low,
        dict.fromkeys(["x1", "x2"], stats.uniform(-1, 2)),
        [1.3547],
        [0.1],
    ),
    "Michalewicz": Case(
        examples.michalewicz_high,
        examples.michalewicz_low,
        dict.fromkeys(["x1", "x2"], stats.uniform(0, np.pi)),
        [-1.8133],
        [0.05],
    ),
    "Windkessel": Case(
        partial(examples.windkessel_high, inflow=INFLOW),
        partial(examples.windkessel_low, inflow=INFLOW),
        {
            "Rp": stats.loguniform(500, 1500),
            "Rd": stats.loguniform(500, 1500),
            "C": stats.loguniform(1e-5, 1e-4),
        },
        [100.96, 148.02, 116.50],
        list(np.sqrt([5.05, 7.40, 5.83])),
        grid_points=48,
    ),
}


def table(heading, rows):
    for row in [heading, ["---"] * len(heading)]:
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


@cache
def solve(name, method, runs=100, seed=0):
    """The posterior, its grid, and the CPU seconds of `calibrate`."""
    case, start = CASES[name], time.process_time()
    posterior = hemocal.calibrate(
        case.high, case.priors, case.observed, case.std, case.low, method, runs, seed=seed
    )
    seconds = time.process_time() - start
    return posterior, grid_posterior(posterior.log_likelihood, posterior.space, case.grid_points), seconds


def accuracy():
    def rows():
        for name, runs, seeds in ("Analytical", 100, 10), ("Analytical", 500, 3), ("Michalewicz", 100, 10):
            exact = solve(name, "A")[1]
            yield name, runs, "", "A", "", "", f"{np.trace(exact.covariance):.3g}"
            for method in METHODS:
                grids = [solve(name, method, runs, seed)[1] for seed in range(seeds)]
                distances = [hellinger(exact.mass, grid.mass) for grid in grids]
                trace = np.mean([np.trace(grid.covariance) for grid in grids])
                yield (
                    name,
                    runs,
                    seeds,
                    method,
                    f"{np.mean(distances):.4f}",
                    f"{max(distances):.4f}",
                    f"{trace:.3g}",
                )

    table(["Case", "Runs", "Seeds", "Method", "Mean Hellinger", "Worst", "Covariance trace"], rows())


def windkessel(seeds=5):
    reference, exact, _ = solve("Windkessel", "A")
    mean, std = exact.mean, np.sqrt(np.diag(exact.covariance))
    print(f"Inflow: {PAPER_INFLOW.name if INFLOW else 'our own'}. Means {mean}, standard deviations {std}.\n")

    def worst(moments):
        means, stds = np.transpose(moments, (1, 0, 2))
        return f"{np.abs((means - mean) / std).max():.3f}", f"{np.abs(stds / std - 1).max():.1%}"

    def row(method):
        posteriors, grids, _ = zip(
            *(solve("Windkessel", method, 100, seed) for seed in range(seeds)), strict=True
        )
        on_grid = worst([(grid.mean, np.sqrt(np.diag(grid.covariance))) for grid in grids])
        sampled = worst([(p.samples.mean((0, 1)), p.samples.std((0, 1))) for p in posteriors])
        kl = np.mean([neighbour_kl(reference.samples, p.samples) for p in posteriors[1:]])
        return method, *on_grid, *sampled, f"{kl:.3f}"

    heading = ["Method", "Mean, grid", "Std, grid", "Mean, sampled", "Std, sampled", "Nearest-neighbour KL"]
    table(heading, map(row, "A" + METHODS))


def noise():
    """Section 2.3.1: the cheap model is the exact one plus white noise, so the inflated noise is known."""
    space = Space(dict.fromkeys(["x1", "x2"], stats.norm(0, 1 / 3)))
    y = examples.analytical_high(space.design(10_000, seed=0))

    def row(model_std, noise_std):
        def low(exact):
            return exact + np.random.default_rng(0).normal(0, model_std, exact.shape)

        def posterior(log_prob):
            return grid_posterior(lambda x: log_prob(1.1297 - low(examples.analytical_high(x))), space).mass

        fitted = fit_flow(y, low(y), np.array([[noise_std**2]]), 0, Training(), alpha=np.ones(1))
        known = stats.norm(0, np.hypot(model_std, noise_std))
        distance = hellinger(posterior(fitted.log_prob), posterior(lambda r: known.logpdf(r[:, 0])))
        density = "flow" if fitted.shape else "Gaussian"
        return (
            model_std,
            noise_std,
            f"{known.std():.4f}",
            f"{1 / fitted.whitener.item():.4f}",
            density,
            f"{distance:.4f}",
        )

    levels = [pair for pair in product([0, 0.1, 0.25, 0.5], repeat=2) if any(pair)]
    table(
        ["Model std", "Noise std", "Exact std", "Fitted std", "Density", "Hellinger"],
        (row(*pair) for pair in levels),
    )


def paper_seconds(name, make_recipe, trials=6, epochs=250):
    """The CPU time of the paper's search, scaled from a few short trials: each epoch costs the same."""
    space, full = Space(CASES[name].priors), Training(recipe="paper")
    x = space.design(100, seed=0)
    y = stats.zscore(CASES[name].high(x))
    task = Task(space.coordinates(x), y, np.ones(y.shape[1]), np.arange(100)[None] >= 75, members=1, seed=0)
    recipe = make_recipe(Training(recipe="paper", epochs=epochs))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    times = []
    for _ in range(1 + trials):
        start = time.process_time()
        list(recipe.train(study.ask(recipe.search.ranges).params, task))
        times.append(time.process_time() - start)
    return np.mean(times[1:]) * full.epochs / epochs * full.trial_count  # the first pays for imports


def cost(seeds=5):
    def rows():
        for name in CASES:
            for methods, make_recipe in ("BC", dense_recipe), ("DEF", neuram_recipe):
                slow = paper_seconds(name, make_recipe)
                for method in methods:
                    fast = np.mean([solve(name, method, 100, seed)[2] for seed in range(seeds)])
                    yield name, method, f"{slow:.0f}", f"{fast:.1f}", f"{slow / fast:.0f}"

    table(["Case", "Method", "Paper's recipe, s", "Default, s", "Ratio"], rows())


def others():
    def row(name, runs):
        pair = PAIRS[name]
        x, new = Space(pair.priors).design(runs, seed=0), Space(pair.priors).design(1024, seed=1)
        y, truth = pair.high(x), pair.high(new)
        varies = truth.std(axis=0) > 0

        def relative(errors):
            return f"{np.max(np.sqrt(np.mean(errors**2, axis=0))[varies] / truth.std(axis=0)[varies]):.2g}"

        def cell(method):
            start = time.process_time()
            emulator = hemocal.fit_emulator(x, y, pair.low(x), method)
            seconds = time.process_time() - start
            errors = emulator.predict(new, pair.low(new)) - truth
            return f"{relative(errors)} ({relative(emulator.held_out)}), {seconds:.1f} s"

        return name, pair.inputs, runs, *map(cell, "BCDE")

    names = ["Currin", "Park", "Hartmann", "Borehole", "Branches"]
    sizes = [("Park", 5), *((name, 100) for name in names), ("Park", 2000)]
    table(["Function", "Inputs", "Runs", *"BCDE"], (row(*size) for size in sizes))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, windkessel, noise, cost, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for part in parser.parse_args().parts or parts:
        parts[part]()
