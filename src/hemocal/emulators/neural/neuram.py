"""Neural active manifolds (Zanoni et al. 2024): Methods D and E.

An encoder E maps the inputs to one latent coordinate, a surrogate S maps that to the output, and a decoder D
maps it back to a curve through the inputs. With z = E(x) and z' = E(D(z)), the loss is

    (y - S(z))^2 + (y - S(z'))^2 + |D(z) - D(z')|^2.

Several outputs share the hidden layers of E and D, and each has its own coordinate and surrogate.

The paper's recipe minimises the loss in all three networks at once. The fast one fits E and S to the first
term, and then D to the whole: a decoder that inverts E leaves nothing for the other two to gain.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hemocal.arrays import Array, derive_seed
from hemocal.emulators.networks import Ensemble, NeurAM, Perceptron, run, split
from hemocal.emulators.neural import fast_recipe, paper_recipe
from hemocal.emulators.neural.dense import fit_dense
from hemocal.emulators.neural.fitting import Recipe, Stages, Task, fit
from hemocal.emulators.neural.jacobians import linearise
from hemocal.emulators.neural.optimisers import LeastSquares, levenberg_marquardt, one_thread
from hemocal.emulators.neural.tuning import Choice, Search
from hemocal.settings.training import Training

SURROGATE_UNITS = {"oblique_units": 0, "oblique_gain": 0, "axis_units": 4, "axis_gain": 0.3, "sharpness": 1}
DECODER_UNITS = SURROGATE_UNITS | {"axis_units": 14, "axis_gain": 0.05, "sharpness": 4}
DECODER_LEVELS = 32
DECODER_RIDGES = (1e-2, 1e-3, 1e-4)


@one_thread()
def fit_neuram(
    x: Array, y: Array, seed: int, settings: Training, journal: Path | None = None
) -> tuple[NeurAM, Array]:
    """A model of y (n, m) over x (n, d), and its (n, m) held-out residuals. Tuning resumes from `journal`."""
    importance = _importance(x, y, seed) if settings.recipe == "fast" and y.shape[1] > 1 else 1.0
    ensemble, held_out = fit(neuram_recipe(settings), x, y, seed, settings, journal, importance)
    latent = run(ensemble.chain[:1], ensemble.weights[0], x)[..., 0]
    if settings.recipe == "paper":
        decoder = _mirror(ensemble.chain[0])
        weights, decoder_weights = np.split(ensemble.weights, [-decoder.count], axis=-1)
        ensemble, decoder_weights = replace(ensemble, weights=weights), decoder_weights[0]
    else:
        decoder, decoder_weights = _fit_decoder(ensemble, x, latent, derive_seed(seed, "decoder"))
    latent_range = np.array([latent.min(axis=1), latent.max(axis=1)])
    return NeurAM(ensemble, decoder, decoder_weights, latent_range), held_out


def neuram_recipe(settings: Training) -> Recipe:
    if settings.recipe == "paper":
        sizes = {"surrogate_layers": paper_recipe.LAYERS, "surrogate_width": paper_recipe.WIDTH}
        search = Search(paper_recipe.RANGES | sizes)
        return Recipe("neuram", search, partial(_by_adam, settings.epochs), shared=True)
    return Recipe("neuram", fast_recipe.SEARCH, _by_least_squares, shared=True)


def round_trip(networks: tuple[Perceptron, ...], weights: Tensor, latent: Tensor, y: Tensor) -> Tensor:
    """(..., n, 1 + d) residuals of the second and third terms, given (E, S, D), z and y (..., n, 1)."""
    encode, surrogate, decode = (
        partial(run, [network], part, tanh=torch.tanh)
        for network, part in zip(networks, split(networks, weights), strict=True)
    )
    on_curve = decode(latent)
    again = encode(on_curve)
    return torch.cat([surrogate(again) - y, on_curve - decode(again)], dim=-1)


def round_trip_jacobian(networks: tuple[Perceptron, ...], weights: Tensor, latent: Tensor) -> Tensor:
    """(..., n, 1 + d, p): the derivative of `round_trip` by the decoder's weights."""
    encode, surrogate, decode = (
        partial(linearise, *pair) for pair in zip(networks, split(networks, weights), strict=True)
    )
    on_curve, _, curve_by_weight = decode(latent)
    again, gradient, _ = encode(on_curve)
    again_by_weight = gradient @ curve_by_weight
    _, slope, _ = surrogate(again)
    _, tangent, second_by_weight = decode(again)
    drift_by_weight = curve_by_weight - second_by_weight - tangent * again_by_weight
    return torch.cat([slope * again_by_weight, drift_by_weight], dim=-2)


def _importance(x: Array, y: Array, seed: int) -> Array:
    """Weighs down the outputs that a quick dense fit finds noisy, or they would spoil the shared layer."""
    _, held_out = fit_dense(x, y, derive_seed(seed, "pilot"), Training(trials=1))
    std = y.std(axis=0)
    error = np.divide(held_out.std(axis=0), std, out=np.ones_like(std), where=std > 0).clip(min=0.01)
    return np.minimum(np.quantile(error, 0.25, method="lower") / error, 1)


def _by_least_squares(choice: Choice, task: Task) -> Stages:
    rng = np.random.default_rng(task.seed)
    encoder = fast_recipe.draw_start(task.x.shape[1], 1, task.members, choice, rng)
    # From a random start S folds the latent axis, and E cannot recover. So S begins as a straight line, whose
    # slope keeps the latent coordinate within about [-1, 1].
    surrogate = fast_recipe.draw_start(1, 1, task.members, SURROGATE_UNITS, rng, slope=2.5)
    return fast_recipe.train(encoder.then(surrogate), task, shared=encoder.chain[0].hidden_count)


def _fit_decoder(ensemble: Ensemble, x: Array, latent: Array, seed: int) -> tuple[Perceptron, Array]:
    """Bends the straight line from each output's lowest run to its highest, which crosses every level."""
    low, high = latent.min(axis=1, keepdims=True), latent.max(axis=1, keepdims=True)
    first, last = x[latent.argmin(axis=1)], x[latent.argmax(axis=1)]
    slope = (last - first) / np.maximum(high - low, 1e-3)
    start = fast_recipe.draw_start(1, x.shape[1], 1, DECODER_UNITS, np.random.default_rng(seed), slope=0)
    (decoder,) = start.chain
    line = np.repeat(start.centre, len(latent), axis=0)
    (_, (_, offset)), shortcut = decoder.unpack(line)
    offset[:, 0], shortcut[:, 0] = first - low * slope, slope

    networks, fitted = (*ensemble.chain, decoder), torch.tensor(ensemble.weights[:1])
    levels = torch.tensor(np.linspace(low, high, DECODER_LEVELS, axis=1))
    y = run(ensemble.chain[1:], split(ensemble.chain, fitted)[1], levels, torch.tanh)

    def after_fitted(weights: Tensor) -> Tensor:
        return torch.cat([fitted, weights], dim=-1)

    problem = LeastSquares(
        lambda weights: round_trip(networks, after_fitted(weights), levels, y).flatten(-2),
        lambda weights: round_trip_jacobian(networks, after_fitted(weights), levels).flatten(-3, -2),
        centre=torch.tensor(line[None]),
        spread=torch.tensor(start.spread),
        groups=torch.tensor(start.groups),
        shared=decoder.hidden_count,
    )
    *_, weights = levenberg_marquardt(problem, problem.centre, DECODER_RIDGES)
    return decoder, weights[0].numpy()


def _by_adam(epochs: int, choice: Choice, task: Task) -> Stages:
    """The decoder's weights follow those of the chain."""
    encoder = Perceptron((task.x.shape[1], *[choice["width"]] * choice["layers"], 1))
    surrogate = Perceptron((1, *[choice["surrogate_width"]] * choice["surrogate_layers"], 1))
    networks = (encoder, surrogate, _mirror(encoder))

    def squared_error(weights: Tensor, x: Tensor, y: Tensor) -> Tensor:
        latent = run([encoder], weights, x, torch.tanh)
        direct = run([surrogate], weights[..., encoder.count :], latent, torch.tanh)[..., 0] - y
        return direct**2 + round_trip(networks, weights, latent, y[..., None]).square().sum(dim=-1)

    yield networks[:2], paper_recipe.train(networks, [True, False, True], squared_error, choice, task, epochs)


def _mirror(encoder: Perceptron) -> Perceptron:
    return Perceptron(encoder.sizes[::-1])
