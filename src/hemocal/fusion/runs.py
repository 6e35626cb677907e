"""The runs of several models, as one table with a row for each distinct point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hemocal.arrays import Array, as_matrix
from hemocal.errors import HemocalError
from hemocal.fusion.basis import Variables


@dataclass(frozen=True)
class Source:
    """One model's runs: (n, d) `x` in the priors' units, NaN for the inputs it does not use, and (n,) `y`."""

    name: str
    x: Array
    y: Array
    at_draws: Array | None = None
    """For a prediction: the values at its draws, if the model is cheap enough. They replace its polynomial."""


@dataclass(frozen=True)
class Runs:
    z: Array
    """(points, d) in the basis's variables. NaN where no model that ran there uses the input."""
    y: Array
    """(points, models). NaN where the model did not run."""
    uses: Array
    """(models, d)"""

    @classmethod
    def merge(cls, variables: Variables, sources: Sequence[Source]) -> "Runs":
        """A run joins an earlier row that agrees on every input its model uses. Repeats are averaged."""
        points, values, uses = np.empty((0, len(variables.space))), np.empty((0, len(sources))), []
        for column, source in enumerate(sources):
            z, y, used = _checked(variables, source)
            rows: dict[bytes, int] = {}
            keys = np.vstack([points, z])[:, used].round(9) + 0.0  # adding zero turns -0.0 into 0.0
            labels = np.array([rows.setdefault(key.tobytes(), len(rows)) for key in keys])
            old, new = np.split(labels, [len(points)])
            with np.errstate(invalid="ignore"):
                mean = np.bincount(new, y, len(rows)) / np.bincount(new, minlength=len(rows))
            # One run fills one row, or it would count several times.
            first = np.unique(labels, return_index=True)[1]
            added = first[first >= len(old)] - len(old)
            points = np.vstack([points, z[added]])
            values = np.vstack([values, np.full((len(added), len(sources)), np.nan)])
            values[np.r_[first[first < len(old)], len(old) + np.arange(len(added))], column] = mean
            uses.append(used)
        return cls(points, values, np.array(uses))

    def of(self, model: int) -> Array:
        """Whether the model ran at each point."""
        return ~np.isnan(self.y[:, model])


def _checked(variables: Variables, source: Source) -> tuple[Array, Array, Array]:
    """The source's points and values, and which inputs it uses."""
    names = variables.space.names
    y = as_matrix(source.y, f"The output of '{source.name}'", columns=1)[:, 0]
    x = np.asarray(source.x, dtype=float)
    if not len(y):
        raise HemocalError(f"Model '{source.name}' has no runs. Give it some, or leave it out.")
    if x.shape != (len(y), len(names)):
        raise HemocalError(
            f"The inputs of '{source.name}' must have shape {len(y), len(names)}, not {x.shape}."
        )
    used = ~np.isnan(x).all(axis=0)
    if not used.any():
        raise HemocalError(f"Model '{source.name}' uses none of the parameters. Leave it out.")
    z = variables(x)
    for run, column in np.argwhere(used & ~np.isfinite(z))[:1]:
        raise HemocalError(
            f"Run {run} of '{source.name}' has {names[column]} = {x[run, column]}, which its prior cannot "
            "take. Give an input a value in every run, or in none if the model does not use it."
        )
    return z, y, used
