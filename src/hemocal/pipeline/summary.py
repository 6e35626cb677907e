"""summary.json: the answer, how far to trust it, and what it cost."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from hemocal import __version__
from hemocal.arrays import Array, derive_seed
from hemocal.errors import HemocalError
from hemocal.files import read_json
from hemocal.inference.acquisition import look_ahead
from hemocal.inference.comparison import compare, neighbour_kl
from hemocal.inference.likelihood import Likelihood
from hemocal.inference.posterior import Posterior
from hemocal.pipeline.accounts import account
from hemocal.pipeline.campaign import Campaign, campaigns
from hemocal.pipeline.dataset import Dataset
from hemocal.pipeline.digests import stamp
from hemocal.pipeline.gathering import locate, results
from hemocal.pipeline.models import TableModel
from hemocal.pipeline.notes import model_notes
from hemocal.pipeline.problem import Problem
from hemocal.pipeline.training import load_trained
from hemocal.settings.parameters import kind_of
from hemocal.settings.units import own_unit
from hemocal.waveforms import MMHG

FORMAT_VERSION = 1
DRAWS = 1000
NEIGHBOUR_DIMENSIONS = 5  # beyond these, nearest neighbours say little about a density
STALE = 0.35  # posterior standard deviations between the confirming run and the best point


def summarise(problem: Problem, posteriors: Mapping[str, Posterior], data: Dataset | None) -> dict[str, Any]:
    answer, layout, found = posteriors["auto"], problem.layout, campaigns(problem)
    confirming = _confirming(found[0], answer) if problem.runs else None
    point = np.array(confirming["point"]) if confirming and not confirming["stale"] else answer.best
    reference = "A" if "A" in posteriors else "auto"
    predicted = read_json(layout.predictions) if problem.predicted else {"predictions": [], "notes": []}
    summary = {
        "format_version": FORMAT_VERSION,
        "solver": layout.solver,
        "stand_in": problem.case is not None and layout.solver == "standin",
        "fits": answer.details["fits"],
        "problems": answer.details["problems"],
        "notes": model_notes(problem) + _run_notes(problem, data) + predicted["notes"],
        "parameters": _parameters(problem, answer, point),
        "values": _values(problem, answer, point),
        "observations": _observations(problem, answer, point),
        "confirming_run": confirming,
        "outlook": _outlook(problem, answer, data) if data else None,
        "reference_method": reference,
        "methods": {name: _method(problem, name, p, posteriors[reference]) for name, p in posteriors.items()},
        "predictions": predicted["predictions"],
        "runs": [account(campaign) for campaign in found],
        "circuit_check": read_json(layout.circuit_check),
        "outlet_pairs": problem.files.caps_of_outlets,
        "provenance": {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {"hemocal": __version__}
            | {name: version(name) for name in ("numpy", "svzerod", "snakemake")},
            "models": {name: model.key for name, model in problem.models.items()},
            "study": problem.content,
            "stamp": stamp(problem, "summarise"),
        },
    }
    return _plain(summary)


def _statistics(draws: Array, recommended: float) -> dict[str, Any]:
    quantiles = dict(zip(("5%", "median", "95%"), np.quantile(draws, [0.05, 0.5, 0.95]), strict=True))
    return {"recommended": recommended, "mean": draws.mean(), "std": draws.std(), **quantiles}


def _parameters(problem: Problem, answer: Posterior, point: Array) -> list[dict[str, Any]]:
    prior = problem.space.values(np.outer([0.05, 0.95], np.ones(len(point))))
    return [
        {
            "name": column.name,
            "unit": "factor" if column.parameter.scale else own_unit(column.parameter.kind),
            **_statistics(answer.samples[..., j], point[j]),
            "informed": answer.informed[j],
            "prior": column.parameter.prior,
            "prior_bounds": column.parameter.bounds,
            "prior_90%": prior[:, j],
        }
        for j, column in enumerate(problem.columns)
    ]


def _values(problem: Problem, answer: Posterior, point: Array) -> list[dict[str, Any]]:
    """The numbers in the model files that the parameters change."""
    if (model := problem.parameterised) is None:
        return []
    recommended, entries = model.parameterisation.at(point), []
    for (block, key), draws in model.parameterisation(answer.thinned(20 * DRAWS)).items():
        size = MMHG if kind_of(key) == "pressure" else 1
        entries.append(
            {"name": f"{block} {key}", "block": block, "key": key, "unit": own_unit(kind_of(key)) or "CGS"}
            | {"in_file": model.parameterisation.file.values[block, key] / size}
            | _statistics(draws / size, recommended[block, key] / size)
        )
    return entries


def _observations(problem: Problem, answer: Posterior, point: Array) -> list[dict[str, Any]]:
    likelihood = _likelihood(answer)
    measured = likelihood.measurements
    observed, std = np.full((2, len(problem.outputs)), np.nan)
    observed[measured.seen], std[measured.seen] = measured.mean, measured.std
    x = answer.thinned(DRAWS)
    error = np.zeros((len(x), len(observed)))
    if likelihood.emulator:
        error = np.sqrt(likelihood.emulator.variance(x, likelihood.low(x)))
    draws = likelihood.predict(x) + error * np.random.default_rng(0).standard_normal(error.shape)
    predicted, misfit = likelihood.predict(point)[0], likelihood.misfit(point)[0]
    return [
        {
            "name": output.name,
            "entry": problem.observations.entries[j],
            "meaning": output.meaning,
            "statistic": output.statistic,
            "time": output.time,
            "unit": output.unit,
            "observed": observed[j],
            "observed_std": std[j],
            **_statistics(draws[:, j], predicted[j]),
            "emulator_std": np.sqrt(np.mean(error[:, j] ** 2)),
            "misfit": misfit[j],
        }
        for j, output in enumerate(problem.outputs)
    ]


def _confirming(campaign: Campaign, answer: Posterior) -> dict[str, Any] | None:
    """The latest confirming run, with what was predicted for it beforehand."""
    runs = [p for p in campaign.planned if p.round.purpose == "confirming" and p.state == "done"][-1:]
    if not runs:
        return None
    outputs, ((x,), (exact,)) = campaign.problem.outputs, locate(campaign, runs)
    moved = np.abs(x - answer.best) / answer.samples.std(axis=(0, 1))
    # In a narrow ridge, a step that is small for each parameter can still leave the posterior.
    worse = np.subtract(*answer.log_density(np.array([answer.best, x])))
    expected = [runs[0].round.expected.get(output.meaning, [np.nan, np.nan]) for output in outputs]
    return {
        "key": runs[0].entry.key,
        "point": x,
        "stale": not exact or moved.max() > STALE or not worse < 0.5,
        "quantities": [
            {
                "name": output.name,
                "unit": output.unit,
                "predicted": mean,
                "predicted_std": std,
                "result": result,
            }
            for output, (mean, std), result in zip(
                outputs, expected, results(campaign, runs, outputs)[0], strict=True
            )
        ],
    }


def _outlook(problem: Problem, answer: Posterior, data: Dataset) -> dict[str, Any]:
    outlook = look_ahead(_likelihood(answer), answer.samples, derive_seed(problem.settings.seed, "outlook"))
    tolerance = problem.settings.design.tolerance
    return {
        "runs_used": len(data.x),
        "hellinger_after_more_runs": outlook.errors,
        "tolerance": tolerance,
        "runs_worth_buying": outlook.runs_worth_buying(tolerance),
    }


def _method(problem: Problem, name: str, posterior: Posterior, reference: Posterior) -> dict[str, Any]:
    trained, diagnostics = load_trained(problem, name), posterior.diagnostics
    variances = posterior.samples.var(axis=(0, 1))
    distance = compare(reference, posterior) if posterior is not reference else None
    return {
        "mean": posterior.samples.mean(axis=(0, 1)),
        "std": np.sqrt(variances),
        "best": posterior.best,
        "covariance_diagonal": variances,
        "covariance_trace": variances.sum(),
        "hellinger": distance and distance.hellinger,
        "kl": distance and distance.kl,
        "neighbour_kl": distance and _neighbour_kl(reference, posterior),
        "fits": posterior.details["fits"],
        "emulator": trained and trained.emulator.method,
        "held_out_rmse": trained and np.sqrt(np.mean(trained.emulator.held_out**2, axis=0)),
        "candidates": trained and trained.emulator.candidates,
        "training_seconds": trained and trained.seconds,
        "sampling_seconds": posterior.details["seconds"],
        "chains": posterior.samples.shape[0],
        "draws": posterior.samples.shape[1],
        **vars(diagnostics),
    }


def _neighbour_kl(reference: Posterior, posterior: Posterior) -> float | None:
    """The paper's estimate of `kl`, from the draws alone, where they are enough for it."""
    with suppress(HemocalError):
        if len(posterior.names) <= NEIGHBOUR_DIMENSIONS:
            # Methods share their random numbers, so like-numbered chains shadow each other.
            return neighbour_kl(reference.samples[::2], posterior.samples[1::2])
    return None


def _run_notes(problem: Problem, data: Dataset | None) -> list[str]:
    if data is None:
        return []
    notes, unit = [], problem.space.unit(data.x)
    if isinstance(problem.high, TableModel) and (partial := len(problem.high.table.rows) - len(unit)):
        notes.append(f"{partial} row(s) of the table lack an observed quantity, and are left out.")
    if inexact := np.count_nonzero(~data.exact):
        notes.append(
            f"{inexact} stored run(s) vary values that no parameter now does. They inform the 0D refit."
        )
    if outside := np.count_nonzero(((unit < 0) | (unit > 1)).any(axis=1)):
        notes.append(f"{outside} of the {len(unit)} runs lie outside the present prior.")
    return notes


def _likelihood(posterior: Posterior) -> Likelihood:
    assert isinstance(posterior.log_likelihood, Likelihood)
    return posterior.log_likelihood


def _plain(value: Any) -> Any:
    """Strict JSON: lists for arrays, and null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
