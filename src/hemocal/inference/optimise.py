"""A quasi-Newton search within the prior that evaluates each gradient, and each line, as one batch."""

import numpy as np

from hemocal.arrays import Array
from hemocal.inference.charts import Gaussianised
from hemocal.inference.dream import LogDensity
from hemocal.space import Space

MAX_ITERATIONS = 100
TOLERANCE = 1e-5
_DIFFERENCE = 1e-2
_STRIDES = 2.0 ** np.arange(3, -13, -1)


def maximise(objective: LogDensity, space: Space, candidates: Array, pull: float = 1.0) -> Array:
    """The (d,) local maximum of an objective in nats, such as a log-likelihood, which may be -inf in places.

    The search starts from the best of the (n, d) candidates, and their spread sets its first steps. `pull`
    weighs the prior's log density in Gaussianised coordinates, which holds whatever the objective leaves
    free at the prior's median. With 0, the objective alone counts and the answer may lie at a bound.
    """
    chart = Gaussianised(space)

    def height(points: Array) -> Array:
        x = chart.values(points)
        heights = np.full(len(x), -np.inf)
        if (inside := np.isfinite(x).all(axis=1)).any():
            heights[inside] = objective(x[inside]) - pull / 2 * (points[inside] ** 2).sum(axis=1)
        return heights

    points = chart.points(candidates)
    heights = height(points)
    point, top = points[heights.argmax()], heights.max()
    # The columns of `axes` are a square root of the inverse Hessian, so slopes along them are well scaled.
    axes = np.eye(len(space))
    if len(points) > 2 * len(space):
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        axes = axes * np.sqrt(variances.clip(1e-24))
    slope = _slope(height, point, axes)
    for _ in range(MAX_ITERATIONS):
        strides = _STRIDES / max(1, np.linalg.norm(slope) / 10)
        line = point + np.outer(strides, axes @ slope)
        heights = height(line)
        best = heights.argmax()
        if not heights[best] > top + TOLERANCE:
            break
        point, top = line[best], heights[best]
        axes, slope = _update(axes, strides[best] * slope, slope, _slope(height, point, axes))
    return chart.values(point[None])[0]


def _slope(height: LogDensity, point: Array, axes: Array) -> Array:
    ahead, behind = height(point + _DIFFERENCE * np.vstack([axes.T, -axes.T])).reshape(2, -1)
    usable = np.isfinite(ahead) & np.isfinite(behind)
    return np.subtract(ahead, behind, out=np.zeros(len(point)), where=usable) / (2 * _DIFFERENCE)


def _update(axes: Array, move: Array, before: Array, after: Array) -> tuple[Array, Array]:
    """The BFGS update in product form: new axes, and the slope along them."""
    change = before - after
    curvature = move @ change
    if curvature <= 0:
        return axes, after
    turn = np.eye(len(move)) + np.outer(move, move / np.sqrt(curvature * (move @ move)) - change / curvature)
    return axes @ turn, turn.T @ after
