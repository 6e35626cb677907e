"""Posteriors on disk, in the netCDF layout that ArviZ opens."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hemocal import hdf
from hemocal.arrays import Array, Model
from hemocal.errors import HemocalError
from hemocal.inference.diagnostics import Diagnostics
from hemocal.inference.dream import LogDensity
from hemocal.inference.posterior import Posterior
from hemocal.space import Space

DIMENSIONS = ("chain", "draw")


def save_posterior(path: Path, posterior: Posterior, **provenance: Any) -> None:
    """`provenance` becomes attributes of the file. `details` must be JSON, NumPy values allowed."""
    samples, log_likelihoods = posterior.samples, posterior.log_likelihoods
    log_prior = np.array([posterior.space.log_prior(chain) for chain in samples])
    summary = {
        "names": posterior.names,
        "best": posterior.best,
        "diagnostics": asdict(posterior.diagnostics),
        "details": posterior.details,
    }
    with hdf.create(path, **provenance) as file:
        file.attrs["summary"] = json.dumps(summary, default=lambda value: value.tolist())
        columns = dict(zip(_variables(posterior.names), np.moveaxis(samples, 2, 0), strict=True))
        _write_group(file, "posterior", columns)
        _write_group(file, "sample_stats", {"lp": log_prior + log_likelihoods, "log_like": log_likelihoods})


def load_posterior(
    path: Path, space: Space, log_likelihood: LogDensity, predict: Model | None = None
) -> Posterior:
    """The file holds draws and no code, so the caller supplies what was sampled."""
    with hdf.read(path) as file:
        try:
            summary = json.loads(file.attrs["summary"])
            samples = np.stack(
                [file["posterior"][name][...] for name in _variables(summary["names"])], axis=2
            )
            log_likelihoods = file["sample_stats/log_like"][...]
            found: dict[str, Any] = {
                k: np.array(v) if isinstance(v, list) else v for k, v in summary["diagnostics"].items()
            }
            diagnostics, best, details = Diagnostics(**found), np.array(summary["best"]), summary["details"]
        except (KeyError, OSError, RuntimeError, TypeError, ValueError):
            raise HemocalError(
                f"{path} is damaged, or holds no posterior. Delete it and run again."
            ) from None
    if tuple(summary["names"]) != space.names:
        raise HemocalError(
            f"{path} holds draws of {', '.join(summary['names'])}, but the parameters are now "
            f"{', '.join(space.names)}. Sample again."
        )
    return Posterior(space, samples, log_likelihoods, best, diagnostics, log_likelihood, predict, details)


def _variables(names: tuple[str, ...]) -> list[str]:
    """Distinct names that netCDF allows. Most parameters keep their own."""
    taken = list(DIMENSIONS)
    for name in names:
        variable = re.sub(r"^\W|[/\x00-\x1f\x7f]|\s$|^$", "_", str(name))
        while variable in taken or (variable != name and variable in names):
            variable += "_"
        taken.append(variable)
    return taken[len(DIMENSIONS) :]


def _write_group(file: h5py.File, name: str, variables: dict[str, Array]) -> None:
    """A netCDF dimension is an HDF5 dimension scale."""
    group = file.create_group(name, track_order=True)
    for dimension, size in zip(DIMENSIONS, next(iter(variables.values())).shape, strict=True):
        group.create_dataset(dimension, data=np.arange(size)).make_scale(dimension)
    for variable, values in variables.items():
        dataset = group.create_dataset(variable, data=values, fletcher32=True)
        for axis, dimension in zip(dataset.dims, DIMENSIONS, strict=True):
            axis.attach_scale(group[dimension])
