"""Tunes and trains Method F's normalising flow, on errors that have been whitened."""

from collections.abc import Iterator
from pathlib import Path

import normflows
import numpy as np
import torch
from normflows.flows.neural_spline.coupling import PiecewiseRationalQuadraticCDF
from optuna.distributions import FloatDistribution, IntDistribution
from torch import Tensor

from hemocal.arrays import Array
from hemocal.emulators.networks import Perceptron, run
from hemocal.emulators.neural import paper_recipe
from hemocal.emulators.neural.optimisers import adam, one_thread
from hemocal.emulators.neural.tuning import Choice, Search, held_out_rows, tune
from hemocal.inference.flow import RealNVP, Spline, standard_normal, with_gaussian_share
from hemocal.settings.training import Training

SEARCHES = {
    "fast": Search(
        {
            "blocks": IntDistribution(1, 2),
            "width": IntDistribution(4, 16),
            "rate": FloatDistribution(0.005, 0.2, log=True),
        },
        presets=({"blocks": 1, "width": 12, "rate": 0.1}, {"blocks": 1, "width": 6, "rate": 0.03}),
    ),
    "paper": Search(paper_recipe.RANGES | {"blocks": IntDistribution(1, 4)}),
}
FAST_CHOICE, FAST_EPOCHS = {"layers": 1, "decay": 0.97}, 40
SAMPLES = 500
"""Each error is repeated with fresh measurement noise until there are this many."""
SPLINE_BOUND = 5.0


@one_thread()
def fit_shape(
    errors: Array, noise_covariance: Array, seed: int, settings: Training, journal: Path | None
) -> Spline | RealNVP | None:
    """The density of (n, m) errors plus Gaussian noise, or None if the standard normal does as well."""
    rng = np.random.default_rng(seed)
    runs, outputs = errors.shape
    noise = rng.multivariate_normal(np.zeros(outputs), noise_covariance, (runs, 1 + SAMPLES // (2 * runs)))
    samples = errors[:, None] + np.concatenate([noise, -noise], axis=1)
    paper = settings.recipe == "paper"

    def trained(choice: Choice, rows: Array) -> Spline | RealNVP:
        epochs = settings.epochs if paper else FAST_EPOCHS
        return train_flow(samples[rows].reshape(-1, outputs), FAST_CHOICE | dict(choice), epochs, seed)[1]

    def gains(choice: Choice, held_out: Array) -> Array:
        """For each held-out run, the log density of the flow above that of the Gaussian."""
        z = samples[held_out].reshape(-1, outputs)
        gain = with_gaussian_share(trained(choice, ~held_out).log_prob(z) - standard_normal(z), np.zeros(1))
        return gain.reshape(held_out.sum(), -1).mean(axis=1)

    folds = held_out_rows(runs, 4, rng)[: 1 if paper else 4]

    def losses(choice: Choice) -> Iterator[float]:
        so_far: list[float] = []
        for fold in folds:
            so_far.extend(gains(choice, fold))
            yield -float(np.mean(so_far))

    problem = ["flow", settings.recipe, settings.epochs, samples.tolist()]
    trials = settings.trial_count if paper else 1 + settings.trial_count // 3  # fewer choices, dearer fits
    choice, loss = tune(SEARCHES[settings.recipe], losses, trials, seed, journal, problem)
    if loss >= 0:
        return None
    fresh = np.concatenate([gains(choice, fold) for fold in held_out_rows(runs, 4, rng)])
    if not fresh.mean() > 2 * fresh.std() / np.sqrt(runs):
        return None
    return trained(choice, np.ones(runs, dtype=bool))


def train_flow(
    samples: Array, choice: Choice, epochs: int, seed: int
) -> tuple[normflows.NormalizingFlow, Spline | RealNVP]:
    """Maximum likelihood, starting from the standard normal. Returns the flow and its NumPy form."""
    outputs, rng = samples.shape[1], np.random.default_rng(seed)
    network = Perceptron((outputs, *[choice["width"]] * choice["layers"], outputs))
    if outputs == 1:  # a coupling has nothing to condition on, so RealNVP would stay Gaussian
        bins = choice["width"] + 1
        layers = [
            PiecewiseRationalQuadraticCDF([1], bins, "linear", SPLINE_BOUND, identity_init=True)
            for _ in range(choice["blocks"])
        ]
    else:
        halves = [rng.permutation(outputs) % 2 for _ in range(choice["blocks"])]
        masks = np.array([mask for half in halves for mask in (half, 1 - half)], dtype=float)
        layers = [
            normflows.flows.MaskedAffineFlow(mask, _Conditioner(network, rng), _Conditioner(network, rng))
            for mask in torch.tensor(masks)
        ]
    base = normflows.distributions.DiagGaussian(outputs, trainable=False)
    flow, z = normflows.NormalizingFlow(base, layers).double(), torch.tensor(samples)
    adam(flow.parameters(), lambda: flow.forward_kld(z), epochs, choice["rate"], choice["decay"])

    with torch.no_grad():
        if outputs == 1:
            knots = torch.linspace(-SPLINE_BOUND, SPLINE_BOUND, 2001, dtype=torch.float64)
            return flow, Spline(knots.numpy(), flow.log_prob(knots[:, None]).numpy())
        weights = [[layer.t.weights().numpy(), layer.s.weights().numpy()] for layer in layers]
        return flow, RealNVP(network, masks, np.array(weights))


class _Conditioner(torch.nn.Module):
    """A tanh network without its shortcut, and so bounded. It starts at zero."""

    def __init__(self, network: Perceptron, rng: np.random.Generator) -> None:
        super().__init__()
        bounds = paper_recipe.initial_bounds(network)
        values = rng.uniform(-bounds, bounds)
        values[network.hidden_count :] = 0
        self.network, self.trained = network, torch.tensor(bounds > 0)
        self.values = torch.nn.Parameter(torch.tensor(values))

    def weights(self) -> Tensor:
        return self.values * self.trained

    def forward(self, z: Tensor) -> Tensor:
        return run([self.network], self.weights(), z, torch.tanh)
