"""Pairs a 0D model with a 3D case: which outlet is which cap, and whether both have the same inflow."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hemocal.arrays import Array
from hemocal.circuits.network import RESISTANCES, Network
from hemocal.circuits.skeleton import network_from_caps
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_text
from hemocal.solvers.case import Case
from hemocal.waveforms import INLET

FACE_NAMES = "outlet_face_names.dat"


def caps_from_face_names(network: Network, folder: Path) -> dict[str, str]:
    """Outlet -> cap. SimVascular numbers its outlets (RCR_0, ...) by their line in the file of face names."""
    path = folder / FACE_NAMES
    numbered = {outlet: re.fullmatch(r"[A-Z]+_(\d+)", outlet) for outlet in network.outlets}
    if not path.is_file() or not all(numbered.values()):
        return {}
    caps = read_text(path).split()
    lines = {outlet: int(match[1]) for outlet, match in numbered.items() if match}
    if sorted(lines.values()) != list(range(len(set(caps)))) or len(set(caps)) != len(caps):
        raise HemocalError(
            f"{path} names {len(set(caps))} different faces, but the 0D model beside it has {len(lines)} outlets. "
            "Export both again."
        )
    return {outlet: caps[line] for outlet, line in lines.items()}


def caps_from_names(network: Network, caps: Sequence[str], folder: Path) -> dict[str, str]:
    """Outlet -> cap, as far as names tell. Order alone never does."""

    def bare(name: str) -> str:
        return re.sub(r"^(cap|rcr|bc|outlet)_", "", name.lower())

    listed = {outlet: cap for outlet, cap in caps_from_face_names(network, folder).items() if cap in caps}
    if len(listed) == len(network.outlets):
        return listed
    if len(caps) == 1 == len(network.outlets):
        return {network.outlets[0]: caps[0]}
    # A bare number is an order, not a name.
    by_bare_name = {bare(cap): cap for cap in caps if not bare(cap).isdigit()} | {cap: cap for cap in caps}
    found = {outlet: by_bare_name.get(outlet, by_bare_name.get(bare(outlet))) for outlet in network.outlets}
    return {outlet: cap for outlet, cap in found.items() if cap}


def caps_from_values(network: Network, case: Case) -> dict[str, str]:
    """Outlet -> cap, where both files were given the same, distinct resistances."""
    in_0d, in_3d = _resistances(network, network.outlets), _resistances(case, case.outlets)
    same = np.isclose(in_0d[:, None], in_3d, rtol=1e-4)
    if (same.sum(axis=0) != 1).any() or (same.sum(axis=1) != 1).any():
        return {}
    return {outlet: case.outlets[row.argmax()] for outlet, row in zip(network.outlets, same, strict=True)}


def _resistances(model: Network | Case, outlets: Sequence[str]) -> Array:
    return np.array([sum(model.values[o, key] for key in RESISTANCES[model.kinds[o]]) for o in outlets])


def pair_outlets(network: Network, case: Case, folder: Path, stated: Mapping[str, str]) -> dict[str, str]:
    """Outlet -> cap for every outlet. `stated` is the study's `outlets` section, cap -> outlet."""
    if len(network.outlets) != len(case.outlets):
        raise HemocalError(
            f"models: the 3D case has {len(case.outlets)} outlets and the 0D model {len(network.outlets)}. "
            "Use a 0D model of the same anatomy, or remove `low`."
        )
    for cap, outlet in stated.items():
        if cap not in case.outlets:
            raise HemocalError(f"outlets.{cap}: the 3D case has no such outlet. {suggest(cap, case.outlets)}")
        if outlet not in network.outlets:
            raise HemocalError(
                f"outlets.{cap}: the 0D model has no '{outlet}'. {suggest(outlet, network.outlets)}"
            )
    caps = caps_from_names(network, case.outlets, folder) | {outlet: cap for cap, outlet in stated.items()}
    if unpaired := [cap for cap in case.outlets if cap not in caps.values()]:
        spare = next((outlet for outlet in network.outlets if outlet not in caps), network.outlets[0])
        raise HemocalError(
            f"outlets: nothing tells which 0D outlet is {', '.join(unpaired[:5])}, and their order is no guide. "
            f"Pair them in the study file, as in `outlets: {{{unpaired[0]}: {spare}}}`, or put SimVascular's "
            f"{FACE_NAMES} beside the 0D file."
        )
    _check_against_values(network, case, caps)
    return caps


def _check_against_values(network: Network, case: Case, caps: Mapping[str, str]) -> None:
    """Two files with the same resistances on different outlets mean a wrong pairing, or a wrong file."""

    in_0d, in_3d = _resistances(network, list(caps)), _resistances(case, list(caps.values()))
    differs = ~np.isclose(in_0d, in_3d, rtol=1e-3)
    if differs.any() and np.allclose(np.sort(in_0d), np.sort(in_3d), rtol=1e-3):
        outlet, cap = list(caps.items())[differs.argmax()]
        twin = list(caps.values())[np.abs(in_3d - in_0d[differs.argmax()]).argmin()]
        raise HemocalError(
            f"outlets: the 0D outlet '{outlet}' is paired with '{cap}', but it has the resistance of '{twin}'. "
            "Correct the pairing under `outlets`, or the values in one of the two files."
        )


def check_same_inflow(network: Network, case: Case) -> None:
    if abs(network.period / case.period - 1) > 2e-3:
        raise HemocalError(
            f"models: the period is {case.period:g} s in 3D but {network.period:g} s in 0D. Give both one inflow."
        )
    phase = np.linspace(0, 1, 500, endpoint=False)
    in_3d, in_0d = (np.interp(phase, (t - t[0]) / np.ptp(t), q) for t, q in (case.inflow, network.inflow))
    # The 3D solver keeps only a few Fourier modes of its table, so the shapes may differ a little.
    gap = np.sqrt(np.mean((in_3d - in_0d) ** 2))
    if abs(in_3d.mean() - in_0d.mean()) > 0.01 * np.abs(in_3d).mean() or gap > 0.05 * np.abs(in_3d).max():
        raise HemocalError(
            f"models: the inflows differ. In 3D the mean is {in_3d.mean():.4g} and the peak {in_3d.max():.4g} mL/s; "
            f"in 0D they are {in_0d.mean():.4g} and {in_0d.max():.4g}, and the gap is {gap:.2g} (RMS). Give both "
            "one inflow, with enough Fourier modes in the .flow file's first line."
        )


def with_boundaries_of(network: Network, case: Case) -> Network:
    """The 0D vessels between the 3D case's own inflow and outlets, so that the two differ in physics alone."""
    config = network.to_dict()
    config["simulation_parameters"].pop("cardiac_period", None)
    times, flows = case.inflow
    for block in config["boundary_conditions"]:
        if block["bc_type"] == "FLOW":
            block["bc_values"] = {"t": times - times[0], "Q": flows}
        else:
            block["bc_type"], values = case.outlet_blocks[block["bc_name"]]
            block["bc_values"] = dict(values)
        if len(own := np.atleast_1d(block["bc_values"].get("t", 0))) > 1:
            block["bc_values"]["t"] = np.append(own[:-1] * case.period / own[-1], case.period)
    return Network(config)


def network_for(case: Case, areas: Mapping[str, float], centroids: Mapping[str, Any]) -> Network:
    """A 0D model for a case that has none, from its caps."""
    areas, centroids = {**areas, INLET: areas[case.inlet]}, {**centroids, INLET: centroids[case.inlet]}
    return network_from_caps(case.inflow, case.outlet_blocks, areas, centroids, case.density, case.viscosity)
