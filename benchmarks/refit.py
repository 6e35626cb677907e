"""The refit on real 3D runs and simulated patients. Name tables to print only those: real many coverage cost."""

# ruff: noqa: E402
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import numpy as np
from circuit_models import random_tree
from refit_cases import (
    DENSITY,
    VISCOSITY,
    Patient,
    Problem,
    altered,
    aortoiliac,
    aortoiliac_skeleton,
    at_caps,
)
from scipy import optimize, special, stats

from hemocal import Circuit, sample
from hemocal.circuits.network import Network
from hemocal.circuits.refit import refit, take_runs
from hemocal.circuits.skeleton import network_from_caps
from hemocal.emulators.emulator import Emulator
from hemocal.inference.acquisition import look_ahead
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.noise import Measurements
from hemocal.settings.sampler import Sampler
from hemocal.waveforms import INLET

DATA = ROOT.parent / "shared/data"
MANY_OUTLETS = ("0140_2001", "0144_1001", "0003_0001", "0110_0001", "0096_0001")
FEW_OUTLETS = ("0063_1001", "0075_1001", "0090_0001", "0101_0001", "0104_0001", "0154_0001", "0162_3001")
PATIENTS = 200


def header(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def anatomy(name):
    return Network.from_file(DATA / f"patients-0d/{name}.json")


def observe(problem, patient, x, rng, precision=1):
    """Measurements with 2% of noise on the pressures and 5% on the flows, over `precision`."""
    exact = problem.measure(patient.solve(problem.values(x)))[0]
    std = np.abs(exact) * np.where(np.arange(len(exact)) < 3, 0.02, 0.05) / precision
    return Measurements.of(rng.normal(exact, std), std)


def emulate(problem, patient, runs, rng):
    """The emulator from `runs` space-filling runs, and its `low`."""
    return emulate_at(problem, patient, problem.space.design(runs, rng.integers(2**31)), rng)


def emulate_at(problem, patient, x, rng):
    waves = patient.run(problem.values(x), rng)
    correction, low = problem.fit(x, waves)
    return Emulator.wrap("refit", correction, x, problem.measure(waves), problem.space), low


def real():
    network, x, values, waves = aortoiliac(DATA)
    rng = np.random.default_rng(1)
    designs = np.arange(len(x))[:, None], [rng.choice(len(x), 5, replace=False) for _ in range(100)]
    header("Start", "Runs", "Designs", "Median, mmHg", "90th percentile", "Worst", "Within target", "Covered")
    for start, base in ("0D file", network), ("Caps alone", aortoiliac_skeleton(DATA, network)):
        problem = Problem(base, [[outlet] for outlet in base.outlets], (0.5, 2.0), (0.5, 1.5))
        y, coordinates = problem.measure(waves), problem.space.coordinates(x)
        raw = (y - problem.measure(Circuit(base).solve(values=values)))[:, :3]
        row(start, 0, "", f"{np.sqrt(np.mean(raw**2)):.1f}", "", "", "", "")
        for design, target in zip(designs, (0.5, 0.1), strict=True):
            errors, covered = [], []
            for rows in design:
                run_values, runs = take_runs(values, waves, rows)
                correction, low_at = problem.fit(x[rows], runs, run_values)
                low = low_at(x, values)
                error = np.delete(y - correction.predict(coordinates, low), rows, axis=0)
                std = np.sqrt(np.delete(correction.variance(coordinates, low), rows, axis=0))
                errors.append(np.sqrt(np.mean(error[:, :3] ** 2)))
                covered.append(np.abs(error) < 1.645 * std)
            spread = (f"{error:.3f}" for error in np.percentile(errors, [50, 90, 100]))
            within = np.mean(np.less_equal(errors, target))
            row(start, len(design[0]), len(design), *spread, f"{within:.0%}", f"{np.mean(covered):.0%}")


def scrambled_skeleton(patient, rng):
    """The patient's caps at random places, so that the tree has nothing of the anatomy's shape."""
    network = patient.network
    areas = {INLET: patient.area[0, 0]} | dict(
        zip(network.outlets, patient.area[patient.last, 0], strict=True)
    )
    outlets = {outlet: (kind, network.blocks[outlet].numbers) for outlet, kind in network.kinds.items()}
    centroids = {cap: rng.uniform(-10, 10, 3) for cap in areas}
    return network_from_caps(network.inflow, outlets, areas, centroids, DENSITY, VISCOSITY)


def moments(x, log_weights):
    weights = special.softmax(log_weights)
    mean = weights @ x
    return mean, np.sqrt(weights @ (x - mean) ** 2), 1 / np.sum(weights**2)


def many():
    """Every posterior reweights the same draws, so that Monte Carlo error cancels in their differences."""
    header("Anatomy", "Outlets", "Start", "Runs", "Worst mean, in SD of A", "Worst SD, %", "Effective draws")
    for seed, name in enumerate(MANY_OUTLETS, start=100):
        rng = np.random.default_rng(seed)
        patient = Patient(anatomy(name), seed)
        groups = [[outlet] for outlet in patient.network.outlets]
        problem, blind = Problem(patient.network, groups), Problem(scrambled_skeleton(patient, rng), groups)
        truth = problem.space.values(rng.uniform(0.2, 0.8, (1, len(problem.space))))
        measurements = observe(problem, patient, truth, rng)
        likelihoods = {}
        for start, case, runs in (
            ("0D file", problem, 3),
            ("Random tree", blind, 10),
            ("0D file", problem, 10),
        ):
            emulator, low = emulate(case, patient, runs, rng)
            likelihoods[start, runs] = Likelihood(measurements, low, emulator, carry_error=True)
        proposal = likelihoods["0D file", 10]
        x = sample(proposal, problem.space, seed, Sampler(ess=1000, rhat=1.05)).samples.reshape(
            -1, len(truth.T)
        )
        x = x[rng.choice(len(x), min(len(x), 2000), replace=False)]
        exact = np.vstack(
            [problem.measure(patient.solve(problem.values(part))) for part in np.array_split(x, 40)]
        )
        mean, std, effective = moments(x, measurements.log_prob(measurements.mean - exact) - proposal(x))
        first = likelihoods["0D file", 3]
        draws = rng.choice(x, 500, replace=False, p=special.softmax(first(x) - proposal(x)))
        planned = np.vstack([first.emulator.x, look_ahead(first, draws, seed, runs=7).points])
        emulator, low = emulate_at(problem, patient, planned, rng)
        likelihoods["0D file, adaptive", len(planned)] = Likelihood(
            measurements, low, emulator, carry_error=True
        )
        for (start, runs), likelihood in sorted(likelihoods.items()):
            own_mean, own_std, own_effective = moments(x, likelihood(x) - proposal(x))
            shift, width = np.abs((own_mean - mean) / std).max(), np.abs(own_std / std - 1).max()
            fewest = min(effective, own_effective)
            row(name, len(groups), start, runs, f"{shift:.3f}", f"{100 * width:.1f}", f"{fewest:.0f}")


def posterior_ranks(likelihood, space, truth, rng):
    """Each true value's posterior quantile, with and without the emulator's error, by importance sampling."""

    def misfit(coordinates):
        return np.append(likelihood.misfit(space.from_coordinates(coordinates[None]))[0], coordinates)

    mode = optimize.least_squares(misfit, np.zeros(len(space)), bounds=(-1, 1), diff_step=1e-3, ftol=1e-3)
    proposal = stats.multivariate_t(mode.x, 1.5 * np.linalg.inv(mode.jac.T @ mode.jac), df=4, seed=rng)
    draws = proposal.rvs(1000)
    draws = draws[(np.abs(draws) < 1).all(axis=1)]  # the prior is uniform in these coordinates
    x = space.from_coordinates(draws)
    low = likelihood.base(x)
    ranks = []
    for carried in True, False:
        density = Likelihood(likelihood.measurements, lambda _: low, likelihood.emulator, carry_error=carried)
        log_weights = density(x) - proposal.logpdf(draws)
        ranks.append(np.average(x < truth, axis=0, weights=special.softmax(log_weights)))
    return ranks


def coverage():
    networks = [anatomy(name) for name in FEW_OUTLETS]
    ranks = {(precision, runs): [] for precision in (1, 10) for runs in (1, 3, 10)}
    for seed in range(1000, 1000 + PATIENTS):
        rng = np.random.default_rng(seed)
        network = networks[seed % len(networks)]
        patient, problem = (
            Patient(network, seed),
            Problem(network, [network.outlets[::2], network.outlets[1::2]]),
        )
        truth = problem.space.values(rng.random((1, 3)))
        measured = {precision: observe(problem, patient, truth, rng, precision) for precision in (1, 10)}
        for runs in 1, 3, 10:
            emulator, low = emulate(problem, patient, runs, rng)
            for precision, measurements in measured.items():
                likelihood = Likelihood(measurements, low, emulator, carry_error=True)
                ranks[precision, runs].append(posterior_ranks(likelihood, problem.space, truth, rng))
    header("Noise", "Runs", "First R", "Second R", "C", "All", "All, ignoring the error")
    for (precision, runs), found in ranks.items():
        carried, ignored = np.mean(np.abs(np.array(found) - 0.5) < 0.45, axis=0)
        shares = (f"{share:.1%}" for share in (*carried, carried.mean(), ignored.mean()))
        row(f"{2 / precision:g}% and {5 / precision:g}%", runs, *shares)


def cost():
    header("Vessels", "Outlets", "Runs", "`refit`, s", "`fit_refit`, s", "Correction over one 0D solve")
    for vessels, runs in (20, 1), (20, 10), (20, 1000), (365, 1), (365, 10), (365, 1000):
        network = Network(random_tree(vessels, seed=0))
        problem = Problem(network, np.array_split(network.outlets, min(len(network.outlets), 96)))
        x = problem.space.design(runs, 0)
        waves = at_caps(altered(network, seed=0), problem.values(x), step=4)
        batch = problem.space.design(256, 1)
        coordinates, clock = problem.space.coordinates(batch), [time.process_time()]
        refit(network, problem.values(x), waves)
        clock.append(time.process_time())
        correction, low_at = problem.fit(x, waves)
        low_at(batch)
        clock.append(time.process_time())
        low = low_at(batch)
        clock.append(time.process_time())
        correction.predict(coordinates, low), correction.variance(coordinates, low)
        alone, whole, solve, correct = np.diff([*clock, time.process_time()])
        row(vessels, len(network.outlets), runs, f"{alone:.2f}", f"{whole:.1f}", f"{correct / solve:.2f}")


if __name__ == "__main__":
    for table in real, many, coverage, cost:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
