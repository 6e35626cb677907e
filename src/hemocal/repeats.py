"""Whether repeated measurements bear out their stated noise."""

import numpy as np
from scipy.special import chdtri

from hemocal.arrays import Array
from hemocal.errors import HemocalError

CHANCE = 1e-6  # of refusing honest repeats


def check_scatter(repeats: Array, std: float, name: str) -> None:
    """Averaging shrinks the noise, so one mistyped repeat would give a wrong target and a sure one."""
    repeats = repeats[~np.isnan(repeats)]
    if len(repeats) > 1 and len(repeats) * repeats.var() > chdtri(len(repeats) - 1, CHANCE) * std**2:
        raise HemocalError(
            f"{name}: the repeats run from {repeats.min():g} to {repeats.max():g}, far more than a `std` of "
            f"{std:.3g} allows. Correct them, or raise `std`: theirs is {repeats.std(ddof=1):.3g}."
        )
