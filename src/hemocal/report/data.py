"""The arrays that the figures show. The numbers in the page's text and tables come from summary.json."""

from dataclasses import dataclass

from hemocal.arrays import Array
from hemocal.emulators.networks import Manifold
from hemocal.solvers.derived import Surface


@dataclass(frozen=True)
class Band:
    """One waveform over the posterior."""

    title: str
    unit: str
    time: Array
    quantiles: Array
    """(3, t): 5%, 50% and 95%."""
    outputs: tuple[int, ...]
    """The observations that are read off this waveform, by their place in the summary."""
    run: Array | None
    """(t,), at its own equal steps: the 3D run nearest to the recommended point, if that confirms it."""


@dataclass(frozen=True)
class Anatomy:
    surface: Surface
    """From the 3D run nearest to the recommended point."""
    caps: dict[str, Array]
    """Centroids, the largest cap first."""


@dataclass(frozen=True)
class PlotData:
    samples: dict[str, Array]
    """By method: (draws, d), thinned."""
    traces: Array
    """(chains, draws, d): some of `auto`'s chains."""
    runs: Array
    """(n, d): where the high-fidelity runs lie."""
    held_out: Array
    """(n, m): their results, less what `auto` predicted without them."""
    manifolds: dict[str, Manifold]
    """By method, with x in the parameters' units."""
    bands: tuple[Band, ...]
    anatomy: Anatomy | None
