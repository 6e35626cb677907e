"""Time to a converged posterior for two patients, checked by importance sampling, on one and two MPI ranks."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy import special, stats

from hemocal import Circuit, sample
from hemocal.files import digest
from hemocal.inference.parallel import world
from hemocal.space import Space

PATIENTS = Path(__file__).parents[2] / "shared/data/patients-0d"
FACTOR = stats.loguniform(0.5, 2)
IMPORTANCE_DRAWS = 40_000


def gaussian(model, observed, std):
    return lambda x: -0.5 * (((model(x) - observed) / std) ** 2).sum(axis=1)


def flow_fractions(circuit, waves):
    flows = np.column_stack([waves.mean_flow(outlet) for outlet in circuit.outlets])
    return flows / flows.sum(axis=1, keepdims=True)


def aorta():
    """Each outlet's R and C, from cuff pressure (std 2.5 mmHg) and every flow fraction (std 5%)."""
    circuit = Circuit.from_file(PATIENTS / "0140_2001.json")

    def model(x):
        waves = circuit.solve(*np.hsplit(x, 2))
        pressure = waves.pressure("inlet")
        return np.column_stack([pressure.max(axis=1), pressure.min(axis=1), flow_fractions(circuit, waves)])

    priors = {f"{kind}_{outlet}": FACTOR for kind in "RC" for outlet in circuit.outlets}
    observed = model(1.5 ** np.random.default_rng(0).uniform(-1, 1, (1, len(priors))))[0]
    return gaussian(model, observed, np.append([2.5, 2.5], 0.05 * observed[2:])), priors


def lungs():
    """Each outlet's R, from three pressures (std 3%) and the split between the lungs (std 0.01)."""
    circuit = Circuit.from_file(PATIENTS / "0080_0001.json")
    one_lung = np.isin(circuit.outlets, circuit.network.outlets_below("branch1_seg0"))

    def model(x):
        waves = circuit.solve(x)
        pressure, split = waves.pressure("inlet"), flow_fractions(circuit, waves) @ one_lung
        return np.column_stack([pressure.max(axis=1), pressure.min(axis=1), pressure.mean(axis=1), split])

    observed = model(np.where(one_lung, 1.2, 1.0)[None])[0]
    return gaussian(model, observed, np.append(0.03 * observed[:3], 0.01)), dict.fromkeys(
        circuit.outlets, FACTOR
    )


CASES = {"0140_2001": aorta, "0080_0001": lungs}


def importance_check(posterior):
    """The importance ESS, and the worst gaps in a mean and a standard deviation, in Gaussianised coordinates.

    The draws only shape the proposal. The weights correct whatever they have wrong.
    """
    space = posterior.space
    drawn = special.ndtri(space.unit(posterior.thinned(50_000)))
    proposal = stats.multivariate_t(drawn.mean(axis=0), np.cov(drawn.T), df=4 * len(space), seed=1)
    points = proposal.rvs(IMPORTANCE_DRAWS)
    values = [posterior.log_likelihood(space.values(special.ndtr(rows))) for rows in np.split(points, 100)]
    weights = special.softmax(np.concatenate(values) - (points**2).sum(axis=1) / 2 - proposal.logpdf(points))
    mean = weights @ points
    std = np.sqrt(weights @ (points - mean) ** 2)
    shift, spread = (drawn.mean(axis=0) - mean) / std, drawn.std(axis=0) / std - 1
    return 1 / (weights @ weights), np.abs(shift).max(), np.abs(spread).max()


def measure(case, ranks):
    comm, (log_likelihood, priors) = world(ranks), CASES[case]()
    space, inside = Space(priors), []

    def timed(x):
        start = time.process_time()
        values = log_likelihood(x)
        inside.append(time.process_time() - start)
        return values

    wall, cpu = time.perf_counter(), time.process_time()
    posterior = sample(timed, space, comm=comm)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if comm is None or comm.rank == 0:
        found = posterior.diagnostics
        row = [case, len(space), ranks, f"{wall:.1f}", f"{cpu:.1f}", f"{sum(inside):.1f}", found.evaluations]
        row += [f"{found.rhat.max():.4f}", f"{found.least_ess:.0f}", digest(posterior.samples.tolist())[:8]]
        print(json.dumps({"row": row, "wall": wall, "check": ranks == 1 and importance_check(posterior)}))


def launch(case, ranks):
    command = [Path(sys.executable).with_name("mpiexec"), "-n", str(ranks), sys.executable, __file__]
    return json.loads(subprocess.check_output([*command, case, str(ranks)]))


def main():
    results = [launch(*job) for job in [("0140_2001", 1), ("0080_0001", 1), ("0080_0001", 2)]]
    print(
        "| Model | Parameters | Ranks | Wall, s | CPU of rank 0, s | In the likelihood, s | Evaluations ",
        end="",
    )
    print("| R-hat | Least ESS | Digest of the draws |\n" + "| --- " * 10 + "|")
    for result in results:
        print("| " + " | ".join(map(str, result["row"])) + " |")
    print(f"\nTwo ranks are {results[1]['wall'] / results[2]['wall']:.2f} times as fast as one.\n")
    print("| Model | Importance ESS | Worst mean, in standard deviations | Worst standard deviation |")
    print("| --- " * 4 + "|")
    for result in results[:2]:
        ess, shift, spread = result["check"]
        print(f"| {result['row'][0]} | {ess:.0f} | {shift:.3f} | {spread:.1%} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        main()
