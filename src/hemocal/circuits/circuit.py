"""A 0D model that gives its periodic state for many sets of values at once."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from hemocal.circuits.network import Network
from hemocal.circuits.reference import solve_samples
from hemocal.circuits.samples import gather_samples
from hemocal.waveforms import Values, Waves

if TYPE_CHECKING:
    from hemocal.circuits.batch import TreeSolver


class Circuit:
    """Open-loop vessel trees are solved by harmonic balance, and any other model by svZeroDSolver.

    A sample's result does not depend on the rest of its batch. One that neither solver can bring to a
    periodic state gives rows of NaN.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.outlets = list(network.outlets)
        self.batched = network.is_tree
        """Whether a sample takes microseconds, and not a run of svZeroDSolver."""

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(Network.from_file(path))

    def solve(
        self,
        resistance: ArrayLike | None = None,
        capacitance: ArrayLike | None = None,
        values: Values | None = None,
    ) -> Waves:
        """The periodic state of n samples, or of the file's own values if nothing is given.

        `resistance` and `capacitance` are (n, outlets) factors on all the resistances, or capacitances, of
        each outlet. `values` replaces any of `network.values` by (n,) numbers in CGS, before the factors.
        """
        samples = gather_samples(self.network, values, resistance, capacitance)
        if not self.batched:
            return solve_samples(self.network, samples)
        return self._tree_solver.solve(samples)

    @cached_property
    def _tree_solver(self) -> "TreeSolver":
        from hemocal.circuits.batch import TreeSolver  # loads Numba

        return TreeSolver(self.network)
