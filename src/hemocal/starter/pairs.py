"""Which 0D outlet is which cap, as far as a user's files tell. Order alone never does."""

from collections.abc import Callable
from pathlib import Path

from hemocal.circuits.network import Network
from hemocal.pipeline.pairing import caps_from_names, caps_from_values
from hemocal.solvers.case import Case


def find_pairs(
    network: Network, case: Case, folder: Path, by_geometry: Callable[[], dict[str, str]]
) -> tuple[dict[str, str | None], list[str]]:
    """The study file's `outlets`, with None where the user must fill one in, and what to tell them."""
    basis, paired = "names", caps_from_names(network, case.outlets, folder)
    if len(paired) < len(case.outlets):
        basis, paired = "geometry", by_geometry()
    if len(paired) < len(case.outlets):
        basis, paired = "equal outlet values", caps_from_values(network, case)
    pairs = dict.fromkeys(case.outlets) | {cap: outlet for outlet, cap in paired.items()}
    stated = {cap: outlet for cap, outlet in pairs.items() if cap != outlet}
    if None in pairs.values():
        outlets = ", ".join(network.outlets)
        return stated, [f"Nothing tells which 0D outlet ({outlets}) is which cap: fill in `outlets`."]
    return stated, [f"Caps and their 0D outlets, by {basis}:", *(f"  {c} = {o}" for c, o in pairs.items())]
