"""How far one posterior is from another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.inference.posterior import Posterior

DRAWS = 4000
_FAR = 1e4
"""Log ratios are cut off here, so that a density of zero gives a large KL and not an infinite one."""


@dataclass(frozen=True)
class Comparison:
    hellinger: float
    """From 0 for equal posteriors to 1 for disjoint ones."""
    kl: float
    """KL(reference || other), in nats. Only a rough figure when they hardly overlap."""
    shift: Array
    """(d,) the other's means less the reference's, in the reference's standard deviations."""
    spread: Array
    """(d,) the other's standard deviations over the reference's."""


def compare(reference: Posterior, other: Posterior) -> Comparison:
    """Weighs the pooled draws by both densities, which works alike in any dimension.

    The ratio of the two normalising constants is Bennett's (1976, Journal of Computational Physics 22, 245).
    """
    if reference.names != other.names:
        raise HemocalError("Two posteriors can be compared only if they have the same parameters.")
    count = min(DRAWS, reference.log_likelihoods.size, other.log_likelihoods.size)
    pooled = np.vstack([reference.thinned(count), other.thinned(count)])
    log_ratio = reference.log_density(pooled) - other.log_density(pooled)
    finite = log_ratio[np.isfinite(log_ratio)]
    log_ratio = (log_ratio - (np.median(finite) if finite.size else 0)).clip(-_FAR, _FAR)
    # Bisect for the offset at which each posterior explains half the pool.
    low, high = -_FAR, _FAR
    for _ in range(60):
        offset = (low + high) / 2
        excess = expit(log_ratio[count:] - offset).sum() - expit(offset - log_ratio[:count]).sum()
        low, high = (offset, high) if excess > 0 else (low, offset)
    odds = log_ratio - offset
    first, second = log_softmax(log_expit(odds)), log_softmax(log_expit(-odds))
    mean, std = reference.samples.mean(axis=(0, 1)), reference.samples.std(axis=(0, 1))
    return Comparison(
        hellinger=hellinger(np.exp(first), np.exp(second)),
        kl=max(0.0, float(np.exp(first) @ (first - second))),
        shift=(other.samples.mean(axis=(0, 1)) - mean) / std,
        spread=other.samples.std(axis=(0, 1)) / std,
    )


def hellinger(first: Array, second: Array) -> float:
    """Between two sets of masses on the same points, such as those of two grids. They need not sum to 1."""
    gaps = np.sqrt(first / first.sum()) - np.sqrt(second / second.sum())
    return min(1.0, float(np.sqrt((gaps**2).sum() / 2)))


def neighbour_kl(first: Array, second: Array) -> float:
    """KL(first || second) from (chains, draws, d) samples alone, for up to about five parameters.

    Wang, Kulkarni and Verdu (2009), IEEE Transactions on Information Theory 55, 2392-2405.
    """
    from scipy.spatial import KDTree  # slow to import

    own, others = _independent(first), _independent(second)
    if min(len(own), len(others)) < 10 * own.shape[1]:
        raise HemocalError("There are too few independent draws to estimate a KL divergence. Sample longer.")
    whitener = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(own.T)))).T
    own, others = own @ whitener, others @ whitener
    within = KDTree(own).query(own, k=2)[0][:, 1]
    across = KDTree(others).query(own, k=2)[0]
    nearest = np.where(across[:, 0] > 0, across[:, 0], across[:, 1])  # the two may share draws
    return float(own.shape[1] * np.log(nearest / within).mean() + np.log(len(others) / (len(own) - 1)))


def _independent(samples: Array) -> Array:
    """Thins until few neighbours in a chain share a value. Dropping repeats alone would flatten the peaks."""
    stride = 1
    while stride < samples.shape[1] and (samples[:, stride:] == samples[:, :-stride]).mean() > 0.01:
        stride += max(1, stride // 2)
    return np.unique(samples[:, ::stride].reshape(-1, samples.shape[2]), axis=0)
