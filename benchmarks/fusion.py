"""Accuracy, coverage and size of the latent variable networks, beside the sampling estimators.

Name sections to run only those. `peer` needs PyApprox, and `coronary` and `cardiovascular` the shared data.
"""

import resource
import sys
import time
import timeit
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hemocal import Circuit, HemocalError, estimate_mean
from hemocal.fusion.allocation import allocate
from hemocal.fusion.fuse import fuse
from hemocal.fusion.prediction import predict
from hemocal.fusion.runs import Source
from hemocal.fusion.sampling import Scheme
from hemocal.space import Prior, Space

DATA = Path(__file__).parents[2] / "shared" / "data"
SEEDS = range(100)
# Model 0 has the highest fidelity. Edges are (parent, child).
GRAPHS = {"Recursive": [("2", "1"), ("1", "0")], "Peer": [("2", "0"), ("1", "0")], "Independent": []}


def bump(x):
    return np.exp(-10 * (x - 0.5) ** 2)


RELATED = [lambda x: bump(x) + np.sin(5 * x) + x**3, lambda x: bump(x) + np.sin(5 * x), bump]
UNRELATED = [bump, lambda x: np.cos(10 * x) * np.exp(10 * x), lambda x: np.sin(5 * x)]


def cube(d):
    return {f"x{i}": Prior(0, 1) for i in range(d)}


def table(title, header, rows):
    print(f"\n## {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(
            "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True
        )


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


def moments(models):
    """The means and the covariance of models of one uniform input, by Gauss quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    y = np.array([model((nodes + 1) / 2) for model in models])
    return y @ weights / 2, np.cov(y, aweights=weights, bias=True)


def repeat(models, runs, method, seeds=SEEDS, **options):
    """The errors, the coverage and the estimates."""
    truth = moments(models)[0][0]
    estimates = [estimate_mean(models, cube(1), runs, method, seed, **options) for seed in seeds]
    covered = np.mean([e.interval[0, 0] < truth < e.interval[1, 0] for e in estimates])
    return np.array([e.value[0] - truth for e in estimates]), covered, estimates


def choices(posteriors):
    """How often each of the three graphs is the best of them."""
    best = [np.argmax([graphs.probability(edges) for edges in GRAPHS.values()]) for graphs in posteriors]
    return " / ".join(map(str, np.bincount(best, minlength=3)))


def sources(models, points):
    return [
        Source(str(i), x, np.ravel(model(x))) for i, (model, x) in enumerate(zip(models, points, strict=True))
    ]


def related():
    rows, chosen = [], " / ".join(GRAPHS)
    for multiplier in (1, 2, 3, 5, 9):
        runs = multiplier * np.array([5, 10, 15])
        errors, covered, estimates = repeat(RELATED, runs, "network")
        alone = rms(repeat(RELATED[:1], runs[:1], "network")[0])
        others = [rms(repeat(RELATED, runs, method)[0]) for method in ("mc", "mlmc", "mfmc")]
        kriged = rms(repeat(RELATED, runs, "cokriging")[0]) if multiplier < 3 else "not run"
        ratios = rms(errors) / min(others[1:]), rms(errors) / alone
        rows.append([multiplier, *others, kriged, alone, rms(errors), *ratios, covered])
        rows[-1].append(choices(e.graphs[0] for e in estimates))
    methods = ["MC", "MLMC", "MFMC", "Co-kriging", "Alone", "Network"]
    header = ["Multiplier", *methods, "Over MLMC or MFMC", "Over alone", "Coverage", chosen]
    table("Related models: RMSE of the mean", header, rows)

    rows, space, truth = [], Space(cube(1)), moments(RELATED)[0][0]
    for multiplier in (1, 2):
        runs, fits = multiplier * np.array([5, 10, 15]), []
        for seed in SEEDS:
            data = sources(
                RELATED, np.split(np.random.default_rng(seed).random((runs.sum(), 1)), runs.cumsum()[:2])
            )
            fits.append([fuse(space, data[:1], seed), fuse(space, data, seed)])
        alone, network = rms([[fit.coefficients[0] - truth for fit in pair] for pair in fits])
        covered = np.mean([0.05 < np.mean(fit.draws[:, 0] < truth) < 0.95 for _, fit in fits])
        rows.append(
            [multiplier, alone, network, network / alone, covered, choices(f.graphs for _, f in fits)]
        )
    header = ["Multiplier", "Alone", "Network", "Over alone", "Coverage", chosen]
    table("Related models on random points, none shared", header, rows)


def unrelated():
    rows = []
    for runs in ([5, 10, 20], [10, 20, 40], [20, 40, 80]):
        errors, _, estimates = repeat(UNRELATED, runs, "network")
        alone = rms(repeat(UNRELATED[:1], runs[:1], "network")[0])
        graphs = [estimate.graphs[0] for estimate in estimates]
        orphan = np.mean([posterior.parents["0"][frozenset()] for posterior in graphs])
        rows.append([runs, alone, rms(errors), rms(errors) / alone, orphan, choices(graphs)])
    header = ["Runs", "Alone", "Network", "Ratio", "P(no parent)", " / ".join(GRAPHS)]
    table("Unrelated models: RMSE of the mean", header, rows)


def sampling():
    runs, (means, covariance), rows = np.array([30, 90, 300]), moments(RELATED), []
    cases = [("mc", "none", Scheme.multifidelity(runs[:1]), {}), ("mlmc", "1", Scheme.multilevel(runs), {})]
    for method, plan, known in [
        ("mfmc", Scheme.multifidelity, {}),
        (
            "control_variates",
            lambda n: Scheme.control_variates(n, known_means=True),
            {"low_means": means[1:]},
        ),
    ]:
        cases += [
            (method, "fixed", plan(runs), known | {"weights": plan(runs).best_weights(covariance)[1:]}),
            (method, "pilot of 15", plan(runs - 15), known | {"pilot": 15}),
            (method, "cross-fitted", plan(runs), known),
        ]
    for method, label, plan, options in cases:
        errors, covered, estimates = repeat(RELATED, runs, method, range(4000), **options)
        between = covariance[: len(plan.factors), : len(plan.factors)]
        formula = plan.variance(between, np.ones(3) if method == "mlmc" else plan.best_weights(between))
        stated = np.mean([e.std_error[0] ** 2 for e in estimates])
        bias = errors.mean() / errors.std() * np.sqrt(len(errors))
        rows.append([method, label, bias, errors.var() / formula, errors.var() / stated, covered])
    header = ["Method", "Weights", "Bias / its error", "Variance / formula", "Variance / stated", "Coverage"]
    table("Sampling estimators", header, rows)


def random_pair(seed, d):
    """A function from one of six families like Genz's, and a scaled copy with a discrepancy of 3% to 100%."""
    rng = np.random.default_rng([seed, d])

    def draw():
        rates, u = rng.dirichlet(np.ones(d)) * (1 + d / 6), rng.uniform(0.2, 0.8, d)
        return [
            lambda x: np.cos(2 * np.pi * u[0] + 3 * x @ rates),
            lambda x: np.prod(1 / (1 + (2 * rates * (x - u)) ** 2), axis=1),
            lambda x: (1 + x @ rates) ** -2.0,
            lambda x: np.exp(-np.sum((2 * rates * (x - u)) ** 2, axis=1)),
            lambda x: np.exp(-np.abs(x - u) @ rates),
            lambda x: np.exp(x @ rates / 2) * (x[:, 0] < u[0]),
        ][seed % 6]

    low, gap, weight, size = draw(), draw(), rng.uniform(0.7, 1.3), 10 ** rng.uniform(-1.5, 0)
    return [lambda x: weight * low(x) + size * gap(x), low]


def coverage():
    rows = []
    for d, runs in [(1, 5), (3, 3), (3, 10), (8, 5), (8, 20)]:
        space, results = Space(cube(d)), []
        nodes = space.design(2**14, 0)
        for seed in SEEDS:
            models, x = random_pair(seed, d), np.random.default_rng(seed).random((4 * runs, d))
            y = models[0](nodes)
            lower, upper = estimate_mean(models, cube(d), [runs, 4 * runs], seed=seed).interval[:, 0]
            result = predict(space, sources(models, [x[:runs], x]), nodes[:1024], seed=seed)
            within = np.mean((result.interval[0] < y) & (y < result.interval[1]))
            results.append(
                [lower < y.mean() < upper, abs(result.mean - y.mean()) < 1.645 * result.std_error, within]
            )
        rows.append([d, runs, *np.mean(results, axis=0)])
    rows.append(["all", "", *np.mean([row[2:] for row in rows], axis=0)])
    header = ["Inputs", "Runs", "estimate_mean", "predict: the mean", "predict: the quantity"]
    table("Coverage of 90% intervals on random functions", header, rows)


def coronary():
    data = np.genfromtxt(DATA / "coronary" / "runs.csv", delimiter=",", names=True)
    inputs, paired = data.dtype.names[:15], [name[2:] for name in data.dtype.names if name.startswith("0d")]
    x = np.column_stack([data[name] for name in inputs])
    low = np.column_stack([data["0d" + name] for name in paired])
    splits = [np.random.default_rng(seed).permutation(len(x)) for seed in SEEDS]

    space = Space({name: Prior(data[name].min(), data[name].max(), log=True) for name in inputs})
    plan, rows = Scheme.multifidelity([25, len(x)]), []
    for name in data.dtype.names[-5:]:
        errors = []
        for seed, order in enumerate(splits):
            train, quantity = order[:25], data[name]
            proxy = low[:, np.abs(np.corrcoef(quantity[train], low[train].T)[0, 1:]).argmax()]
            fit = fuse(space, [Source("3D", x[train], quantity[train]), Source("0D", x, proxy)], seed)
            both = [quantity[train], proxy[order]]
            mfmc = plan.estimate(both, plan.cross_fitted_weights(both))[0]
            network = np.mean(fit.basis(fit.variables(x)) @ fit.coefficients)
            errors.append(
                (np.array([quantity[train].mean(), mfmc, network]) - quantity.mean()) / quantity.std()
            )
        mc, mfmc, network = rms(errors)
        rows.append([name[3:], mc, mfmc, network, network / mfmc, network / mc])
    table("Coronary means: RMSE / sd", ["Quantity", "MC", "MFMC", "Network", "Over MFMC", "Over MC"], rows)


def cardiovascular():
    circuit = Circuit.from_file(DATA / "patients-0d" / "0006_0001.json")

    def peak_pressure(*dropped):
        values = {
            slot: 0.0
            for slot in circuit.network.values
            if slot[0].startswith("branch") and slot[1] in dropped
        }
        variant = Circuit(circuit.network.with_values(values))
        return lambda x: variant.solve(resistance=x).pressure("inlet").max(axis=1)

    models = [
        peak_pressure(),
        peak_pressure("stenosis_coefficient"),
        peak_pressure("stenosis_coefficient", "L", "C"),
    ]
    priors = {outlet: Prior(0.7, 1.3) for outlet in circuit.outlets}
    truth, rows = models[0](Space(priors).design(2**14, 1000)).mean(), []
    for runs in ([5, 10, 20], [10, 20, 40], [20, 40, 80], [40, 80, 160]):
        fits = [estimate_mean(models, priors, runs, "network", seed) for seed in SEEDS]
        chances = np.array([[fit.graphs[0].probability(edges) for edges in GRAPHS.values()] for fit in fits])
        odds = np.median(np.log10(chances[:, :2]) - np.log10(chances[:, 2:]), axis=0)
        mfmc = [estimate_mean(models, priors, runs, "mfmc", seed).value[0] - truth for seed in SEEDS]
        errors = rms(mfmc), rms([fit.value[0] - truth for fit in fits])
        rows.append([runs, *odds, choices(fit.graphs[0] for fit in fits), *errors])
    header = ["Runs", "Recursive", "Peer", " / ".join(GRAPHS), "MFMC, mmHg", "Network, mmHg"]
    table("Nine outlet resistances: log10 odds against independence, and RMSE", header, rows)


def size():
    rng, rows = np.random.default_rng(0), []

    def ladder(d, runs):
        x, rates = rng.random((max(runs), d)), rng.dirichlet(np.ones(d), len(runs))
        models = [
            lambda x, i=i: np.sin(3 * x @ rates[i:].T) @ 0.3 ** np.arange(len(runs) - i)[::-1]
            for i in range(len(runs))
        ]
        return Space(cube(d)), sources(models, [x[:n] for n in runs])

    def measure(label, function):
        start = time.process_time()
        try:
            function()
        except HemocalError:
            label += ": refused"
        rows.append(
            [label, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024]
        )

    wide, deep, draws = (
        ladder(100, [8, 2000]),
        ladder(15, [20, 100, 1000, *[10_000] * 3]),
        rng.random((4096, 100)),
    )
    measure("`predict`: 2 models, 100 inputs, 8 and 2,000 runs", lambda: predict(*wide, draws))
    measure("6 models, 15 inputs, 20, 100, 1,000 and 3 x 10,000 runs", lambda: fuse(*deep, max_parents=5))
    measure("The same with the full basis of order 3", lambda: fuse(*deep, order=3, max_parents=5))
    measure("The same with order 6", lambda: fuse(*deep, order=6))
    table("Size", ["Case", "CPU seconds", "Peak memory of the process so far, MB"], rows)


def peer():
    from pyapprox import statest
    from pyapprox.statest.acv.allocation import AnalyticalAllocator
    from pyapprox.statest.acv.base import FittedACVEstimator
    from pyapprox.util.backends.numpy import NumpyBkd

    models, costs, rows = [lambda x, p=p: x**p for p in (5, 4, 3)], np.array([1, 0.1, 0.001]), []
    covariance, statistic = moments(models)[1], statest.MultiOutputMean(1, NumpyBkd())
    statistic.set_pilot_quantities(covariance)

    def ours(method, budget):
        runs = allocate(method, covariance, costs, budget)
        estimate_mean(models, cube(1), runs, method)
        return runs

    def theirs(kind, budget):
        template = kind(statistic, costs)
        fitted = FittedACVEstimator(template, AnalyticalAllocator(template).allocate(budget))
        points = fitted.generate_samples_per_model(lambda n: np.random.default_rng(0).random((1, n)))
        fitted([model(x) for model, x in zip(models, points, strict=True)])
        return fitted

    for method, kind in [("mlmc", statest.MLMCEstimator), ("mfmc", statest.MFMCEstimator)]:
        for budget in (20, 1000):
            runs, fitted = ours(method, budget), theirs(kind, budget)
            scheme = Scheme.multilevel(runs) if method == "mlmc" else Scheme.multifidelity(runs)
            variance = scheme.variance(
                covariance, np.ones(3) if method == "mlmc" else scheme.best_weights(covariance)
            )
            calls = partial(ours, method, budget), partial(theirs, kind, budget)
            times = [1000 * min(timeit.repeat(call, timer=time.process_time, number=1)) for call in calls]
            ratio = variance / fitted.covariance().item()
            rows.append([method, budget, runs, fitted.nsamples_per_model().tolist(), ratio, *times])
    header = ["Method", "Budget", "Runs", "PyApprox", "Variance / PyApprox's", "Time, ms", "PyApprox, ms"]
    table("Beside PyApprox", header, rows)


if __name__ == "__main__":
    sections = [size, related, unrelated, sampling, coverage]
    sections += [coronary, cardiovascular] * DATA.is_dir() + [peer] * bool(find_spec("pyapprox"))
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
