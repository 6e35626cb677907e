"""The optimisers, in torch: Levenberg-Marquardt for the fast recipe, Adam for the paper's and for flows.

Weights are (batch, outputs, p) tensors. Each row of the batch is a fit of its own: a fold or a member.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from hemocal.cores import one_blas_thread

STEPS_PER_RIDGE = 8
POWER, SMOOTHING = 0.5, 1e-3
"""The penalty on an offset u is (u^2 + SMOOTHING)^(POWER / 2). A power below 1 removes unneeded weights."""
GROUP_STRENGTH = 10
"""The factor on the same penalty for a group's total offset, which removes unneeded inputs."""


@dataclass(frozen=True)
class LeastSquares:
    """Minimise |residuals|^2 + ridge * penalty((weights - centre) / spread)."""

    residuals: Callable[[Tensor], Tensor]
    """Weights to (batch, outputs, rows)."""
    jacobian: Callable[[Tensor], Tensor]
    """Weights to (batch, outputs, rows, p)."""
    centre: Tensor
    spread: Tensor
    """(p,). A weight with no spread stays at its centre."""
    groups: Tensor
    """(groups, p), 1 for a member."""
    shared: int
    """The outputs have this many leading weights in common, or none. They include every group."""


@contextmanager
def one_thread() -> Iterator[None]:
    """`one_blas_thread` for torch too."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with one_blas_thread():
            yield
    finally:
        torch.set_num_threads(threads)


def levenberg_marquardt(problem: LeastSquares, start: Tensor, ridges: Iterable[float]) -> Iterator[Tensor]:
    """Follows the minimum from one ridge to the next, and yields the weights at each."""
    free = problem.spread.nonzero()[:, 0]
    spread, groups, shared = problem.spread[free], problem.groups[:, free], int((free < problem.shared).sum())
    copies = start.shape[1] if shared else 1

    def weights_at(offset: Tensor) -> Tensor:
        return problem.centre.index_add(-1, free, spread * offset)

    def sizes(offset: Tensor) -> tuple[Tensor, Tensor]:
        return offset**2 + SMOOTHING, offset**2 @ groups.T + SMOOTHING

    def loss(offset: Tensor, residuals: Tensor, ridge: float) -> Tensor:
        single, grouped = (ridge * 2 / POWER * size ** (POWER / 2) for size in sizes(offset))
        common = torch.cat([single[..., :shared], GROUP_STRENGTH * grouped], dim=-1) / copies
        return torch.cat([residuals**2, common, single[..., shared:]], dim=-1).sum((1, 2), keepdim=True)

    def propose(offset: Tensor, residuals: Tensor, ridge: float, damping: Tensor) -> Tensor:
        # The penalty is bounded by a parabola, and the step scaled to make this a ridge regression.
        single, grouped = (size ** (POWER / 2 - 1) for size in sizes(offset))
        stiffness = ridge * (single + GROUP_STRENGTH * grouped @ groups)
        scale = (stiffness + damping).rsqrt()
        jacobian = problem.jacobian(weights_at(offset))
        jacobian = jacobian.gather(-1, free.expand(*residuals.shape, -1)).mul_((spread * scale)[..., None, :])
        solve = ridge_solver(jacobian, shared)
        shrink = -stiffness * offset * scale
        step = shrink - solve(residuals + _times(jacobian, shrink))
        # A second solve with the same factors corrects for curvature, which lets steps follow narrow valleys.
        bend = problem.residuals(weights_at(offset + scale * step)) - residuals - _times(jacobian, step)
        return offset + scale * (step - solve(bend))

    offset = (start - problem.centre)[..., free] / spread
    residuals = problem.residuals(weights_at(offset))
    damping = torch.ones_like(offset[:, :1, :1])
    for ridge in ridges:
        for _ in range(STEPS_PER_RIDGE):
            trial = propose(offset, residuals, ridge, damping)
            trial_residuals = problem.residuals(weights_at(trial))
            better = loss(trial, trial_residuals, ridge) < loss(offset, residuals, ridge)
            offset = torch.where(better, trial, offset)
            residuals = torch.where(better, trial_residuals, residuals)
            damping = torch.where(better, damping / 3, damping * 4).clamp(min=ridge / 10)
        yield weights_at(offset)


def ridge_solver(jacobian: Tensor, shared: int) -> Callable[[Tensor], Tensor]:
    """Maps r to the v that minimises |J v - r|^2 + |v|^2, with `shared` entries common to the outputs."""
    _, outputs, rows, columns = jacobian.shape
    if outputs == 1 or not shared:
        if rows < columns:
            dual = _factor(jacobian @ jacobian.mT)
            return lambda r: _times(jacobian.mT, dual(r[..., None])[..., 0])
        primal = _factor(jacobian.mT @ jacobian)
        return lambda r: primal(_times(jacobian.mT, r)[..., None])[..., 0]

    # Eliminating each output's own weights first makes the cost linear in the number of outputs.
    common, own = jacobian[..., :shared], jacobian[..., shared:]
    solve_own = _factor(own.mT @ own)
    coupling = solve_own(own.mT @ common)
    remainder = (common - own @ coupling).flatten(1, 2)
    solve_common = _factor(common.flatten(1, 2).mT @ remainder)

    def solve(r: Tensor) -> Tensor:
        tied = solve_common(_times(remainder.mT, r.flatten(1))[..., None])[:, None]
        rest = solve_own(_times(own.mT, r)[..., None]) - coupling @ tied
        return torch.cat([tied.expand(-1, outputs, -1, -1), rest], dim=-2)[..., 0]

    return solve


def adam(
    parameters: Iterable[Tensor], loss: Callable[[], Tensor], epochs: int, rate: float, decay: float
) -> None:
    """Full-batch descent, in place, with the paper's weight decay and exponentially falling rate."""
    optimiser = torch.optim.Adam(parameters, lr=rate, weight_decay=2e-4)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, decay)
    for _ in range(epochs):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (vector[..., None, :] @ matrix.mT)[..., 0, :]


def _factor(gram: Tensor) -> Callable[[Tensor], Tensor]:
    """Solves (gram + I) v = b. Should rounding spoil the factor, the step it gives is rejected."""
    gram.diagonal(dim1=-2, dim2=-1).add_(1)
    lower = torch.linalg.cholesky_ex(gram).L
    triangular = torch.linalg.solve_triangular
    return lambda b: triangular(lower.mT, triangular(lower, b, upper=False), upper=True)
