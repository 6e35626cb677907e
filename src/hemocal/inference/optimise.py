"""A quasi-Newton search within the prior, from many starts at once, that evaluates in large batches."""

from collections.abc import Callable

import numpy as np

from hemocal.arrays import Array
from hemocal.inference.charts import Gaussianised
from hemocal.inference.dream import LogDensity
from hemocal.space import Space

Height = Callable[[Array], Array]
"""Maps (..., d) points in Gaussianised coordinates to (...) values."""

DIFFERENCE = 1e-2
_REACH = 2.0
"""The longest step, in standard deviations of the prior: a model may break far out in its tails."""
_STRIDES = np.append([4, 2, 1, 0.5], 0.25 ** np.arange(1, 13))


def maximise(objective: LogDensity, space: Space, candidates: Array, pull: float = 1.0) -> Array:
    """The (d,) local maximum of an objective in nats, such as a log-likelihood, which may be -inf in places.

    The search starts from the best of the (n, d) candidates, and their spread sets its first steps. `pull`
    weighs the prior's log density in Gaussianised coordinates, which holds whatever the objective leaves
    free at the prior's median. With 0, the objective alone counts and the answer may lie at a bound.
    """
    chart = Gaussianised(space)
    height, points = make_height(objective, chart, pull), chart.points(candidates)
    axes = np.eye(len(space))
    if len(points) > 2 * len(space):
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        axes = axes * np.sqrt(variances.clip(1e-24))
    peaks, _, _ = climb(height, points[[height(points).argmax()]], axes, iterations=100, tolerance=1e-5)
    return chart.values(peaks)[0]


def make_height(objective: LogDensity, chart: Gaussianised, pull: float = 1.0) -> Height:
    def height(points: Array) -> Array:
        rows = points.reshape(-1, points.shape[-1])
        x, heights = chart.values(rows), np.full(len(rows), -np.inf)
        if (inside := np.isfinite(x).all(axis=1)).any():
            heights[inside] = objective(x[inside]) - pull / 2 * (rows[inside] ** 2).sum(axis=1)
        return heights.reshape(points.shape[:-1])

    return height


def climb(
    height: Height, starts: Array, axes: Array, iterations: int, tolerance: float
) -> tuple[Array, Array, Array]:
    """BFGS from each of (n, d) starts: the peaks, their heights, and the (n, d, d) axes there.

    The columns of `axes` are a square root of the inverse Hessian, so slopes along them are well scaled.
    """
    points, tops, axes = starts.copy(), height(starts), np.tile(axes, (len(starts), 1, 1))
    rising, slopes = np.arange(len(starts)), _slopes(height, points, axes)
    for _ in range(iterations):
        longest = _REACH / (np.abs(axes[rising] @ slopes[:, :, None]).max(axis=1) + 1e-100)
        moves = np.minimum(_STRIDES * np.minimum(1, longest), longest)[:, :, None] * slopes[:, None]
        lines = points[rising, None] + moves @ axes[rising].mT
        heights = height(lines)
        gains = heights.max(axis=1) > tops[rising] + tolerance
        best = np.flatnonzero(gains), heights.argmax(axis=1)[gains]
        if not (rising := rising[gains]).size:
            break
        points[rising], tops[rising] = lines[best], heights[best]
        after = _slopes(height, points[rising], axes[rising])
        turns = _turns(moves[best], slopes[gains] - after)
        axes[rising], slopes = axes[rising] @ turns, (after[:, None] @ turns)[:, 0]
    return points, tops, axes


def _slopes(height: Height, points: Array, axes: Array) -> Array:
    ahead, behind = height(points[:, None] + DIFFERENCE * np.stack([axes.mT, -axes.mT]))
    usable = np.isfinite(ahead) & np.isfinite(behind)
    slopes = np.subtract(ahead, behind, out=np.zeros(points.shape), where=usable)
    return slopes.clip(-1e100, 1e100) / (2 * DIFFERENCE)


def _turns(moves: Array, changes: Array) -> Array:
    """The BFGS update in product form: matrices that take the old axes to the new."""
    curvatures = (moves * changes).sum(axis=1, keepdims=True)
    curvatures[curvatures <= 1e-100] = np.inf  # no update where the surface does not curve down
    rows = moves / np.sqrt(curvatures * (moves * moves).sum(axis=1, keepdims=True)) - changes / curvatures
    return np.eye(moves.shape[1]) + moves[:, :, None] * rows[:, None]
