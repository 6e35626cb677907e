"""Accuracy and honesty of `auto`: python benchmarks/auto.py [emulators coverage coronary adaptive runs]"""

import sys
import time
from pathlib import Path

import numpy as np
from pairs import PAIRS, RIPPLE
from scipy import stats
from scipy.special import softmax

from hemocal import calibrate, examples, fit_emulator
from hemocal.emulators.methods import METHODS
from hemocal.emulators.validation import relative_errors, score
from hemocal.inference.comparison import hellinger
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements
from hemocal.space import Space

CORONARY = Path(__file__).parents[2] / "shared" / "data" / "coronary" / "runs.csv"
Z90 = stats.norm.ppf(0.95)


def row(*cells):
    print("|", " | ".join(f"{c:.2g}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def low_at(pair, x):
    return pair.low(x) if pair.low else None


def emulators():
    """Error on 2,000 new points, over each output's standard deviation. One seed."""
    singles = ["cokriging", "network", "B", "C", "D", "E"]
    header("Function", "Runs", *singles, "auto", "Winner", "auto / best", "auto, CPU s")
    cases = [(name, runs) for name in PAIRS for runs in (5, 50)]
    for name, runs in [*cases, ("Hartmann alone", 2000), ("Borehole alone", 2000)]:
        pair, space = PAIRS[name], Space(PAIRS[name].priors)
        x, new = space.design(runs, 0), np.random.default_rng(1).random((2000, pair.inputs))
        errors = {}
        for method in [*(m for m in singles if pair.low or not METHODS[m].needs_low), "auto"]:
            started = time.process_time()
            emulator = fit_emulator(x, pair.high(x), low_at(pair, x), method, space=space)
            seconds = time.process_time() - started
            errors[method] = score(pair.high(new) - emulator.predict(new, low_at(pair, new)), pair.high(new))
        auto = errors.pop("auto")
        each = [errors.get(method, "") for method in singles]
        row(name, runs, *each, auto, emulator.method, auto / min(errors.values()), f"{seconds:.1f}")


def coverage(designs=40, data_sets=5):
    """Truths from the prior, noise of 5% of each output's spread, and posteriors by importance sampling."""
    header("Function", "Runs", "Error / noise", "Intervals", "Joint region", "Both, with the error ignored")
    cases = {name: PAIRS[name] for name in ("Hartmann", "Borehole alone")}
    cases |= {f"{name}, 2 outputs": PAIRS[name].mirrored() for name in ("Currin", "Park", "Analytical")}
    cases["Ripple"] = RIPPLE
    for name, pair in cases.items():
        space = Space(pair.priors)
        points = space.design(2**13, 99)
        exact, low = pair.high(points), low_at(pair, points)
        noise = 0.05 * exact.std(axis=0)
        for runs in 1, 2, 3, 10, 25:
            rng, errors, covered = np.random.default_rng(runs), [], []
            for seed in range(designs):
                x = space.design(runs, seed)
                emulator = fit_emulator(x, pair.high(x), low_at(pair, x), seed=seed, space=space)
                errors.append(np.sqrt(np.mean(((exact - emulator.predict(points, low)) / noise) ** 2)))
                for truth in rng.random((data_sets, 1, pair.inputs)):
                    measured = Measurements.of(rng.normal(pair.high(truth), noise), noise)
                    both = (Likelihood(measured, pair.low, emulator, carry_error=c) for c in (True, False))
                    covered.append([covers(likelihood, points, truth) for likelihood in both])
            carried, ignored = ([f"{share:.0%}" for share in shares] for shares in np.mean(covered, axis=0))
            row(name, runs, np.median(errors), *carried, ", ".join(ignored))


def covers(likelihood, points, truth):
    """The share of central 90% intervals that hold the truth, and whether the densest 90% region does."""
    log_density = likelihood(points)
    weights = softmax(log_density)
    inside = np.abs(weights @ (points < truth) - 0.5) < 0.45
    return inside.mean(), weights[log_density > likelihood(truth)].sum() < 0.9


def coronary(splits=10):
    """25 runs to learn from and 225 to test on."""
    if not CORONARY.exists():
        return print(f"\nSkipped the coronary data: {CORONARY} is absent.")
    data = np.genfromtxt(CORONARY, delimiter=",", skip_header=1)
    x, y, low = data[:, :15], data[:, 15:63:2], data[:, 16:63:2]
    header("Method", "Median RMSE / sd", "Worst split", "90% intervals cover", "CPU s")
    for method in "cokriging", "network", "auto":
        medians, covered, started = [], [], time.process_time()
        for seed in range(splits):
            train, test = np.split(np.random.default_rng(seed).permutation(len(x)), [25])
            emulator = fit_emulator(x[train], y[train], low[train], method, seed)
            residuals = y[test] - emulator.predict(x[test], low[test])
            medians.append(np.median(relative_errors(residuals, y[test])))
            covered.append(np.mean(residuals**2 < Z90**2 * emulator.variance(x[test], low[test])))
        seconds = (time.process_time() - started) / splits
        row(method, np.mean(medians), max(medians), f"{np.mean(covered):.0%}", seconds)


def distance_to_truth(posterior, high, observed, std):
    """Hellinger distance, by quadrature over the prior."""
    x = posterior.space.design(2**16, 0)
    exact = softmax(-0.5 * np.square((high(x) - observed) / std).sum(axis=1))
    return hellinger(exact, softmax(posterior.log_likelihood(x)))


def adaptive(seeds=10):
    """Michalewicz, with a budget of 100 evaluations."""
    priors = {name: stats.uniform(0, np.pi) for name in ("x1", "x2")}
    problem = examples.michalewicz_high, [-1.8133], 0.05
    header("First runs", "Low fidelity", "Mean Hellinger", "Worst", "Mean stated", "Mean runs", "CPU s")
    for runs, low in (20, examples.michalewicz_low), (20, None):
        results, started = [], time.process_time()
        for seed in range(seeds):
            posterior = calibrate(problem[0], priors, *problem[1:], low, runs=runs, max_runs=100, seed=seed)
            details = posterior.details
            results.append(
                [distance_to_truth(posterior, *problem), details["outlook"].error, details["runs"]]
            )
        distance, stated, used = np.mean(results, axis=0)
        seconds = (time.process_time() - started) / seeds
        row(runs, "yes" if low else "no", distance, np.max(results, axis=0)[0], stated, round(used), seconds)


def runs():
    """Mean Hellinger distance to Method A: 5 seeds for `auto`, and 2 for the networks, which are costly."""
    square = {name: stats.uniform(-1, 2) for name in ("x1", "x2")}
    resistance = stats.loguniform(500, 1500)
    circuit = {"Rp": resistance, "Rd": resistance, "C": stats.loguniform(1e-5, 1e-4)}
    pressures = examples.windkessel_high(np.array([[1000, 1000, 5e-5]]))[0]
    cases = {
        "Analytical": (examples.analytical_high, examples.analytical_low, square, [1.3547], 0.1),
        "Windkessel": (
            examples.windkessel_high,
            examples.windkessel_low,
            circuit,
            pressures,
            [2.25, 2.72, 2.41],
        ),
    }
    header("Case", "Runs", "auto", "auto, stated", "auto, adaptive", *"BCDEF")
    for name, (high, low, priors, observed, std) in cases.items():

        def errors(method, first, budget, seeds, problem=(high, priors, observed, std, low)):
            posteriors = [calibrate(*problem, method, first, budget, seed) for seed in range(seeds)]
            distances = [distance_to_truth(p, problem[0], *problem[2:4]) for p in posteriors]
            return np.mean(distances), np.mean([p.details["outlook"].error for p in posteriors])

        for count in 5, 10, 20, 50:
            networks = (errors(method, count, count, 2)[0] for method in "BCDEF")
            row(name, count, *errors("auto", count, count, 5), errors("auto", 3, count, 5)[0], *networks)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (emulators, coverage, coronary, adaptive, runs)}
    for name in sys.argv[1:] or sections:
        sections[name]()
