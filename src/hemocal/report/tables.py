"""Regroups summary.json into the rows that the page and its figures show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Summary = Mapping[str, Any]
Entry = Mapping[str, Any]

NEAR, MISSED = 2, 3  # standard deviations from a target
PARTLY, WELL = 0.25, 0.75  # shares of the prior's variance removed; at 0.75 its spread is halved
MOST_IN_CORNER = 5

OUTLET_KEYS = {
    "Rp": "proximal resistance",
    "Rd": "distal resistance",
    "R": "resistance",
    "C": "capacitance",
    "Pd": "distal pressure",
    "Ra1": "arterial resistance",
    "Ra2": "microvascular resistance",
    "Rv1": "venous resistance",
    "Ca": "arterial capacitance",
    "Cc": "myocardial capacitance",
    "P_v": "venous pressure",
}
METHOD_WORDS = {
    "auto": "the study's answer",
    "A": "the high-fidelity model itself",
    "B": "a neural network",
    "C": "cheap model + neural network",
    "D": "NeurAM",
    "E": "cheap model + NeurAM",
    "F": "E, with its error as noise",
    "low": "the cheap model alone",
    "refit": "the 0D model refitted to the runs",
    "network": "a latent variable network",
    "cokriging": "Gaussian processes",
}


@dataclass(frozen=True)
class Target:
    """One entry under `observations`: a number, or all the points of a waveform."""

    name: str
    columns: tuple[int, ...]
    """Its places among the summary's observations."""
    worst: Entry
    """The number itself, or the waveform's point that is furthest from its measurement."""

    @property
    def measured(self) -> bool:
        return self.worst["observed"] is not None

    @property
    def distance(self) -> float:
        """In standard deviations. A model that gives no answer is infinitely far."""
        return math.inf if self.worst["misfit"] is None else abs(self.worst["misfit"])

    @property
    def missed(self) -> bool:
        return self.measured and self.distance > MISSED

    @property
    def verdict(self) -> str:
        if not self.measured:
            return "not measured"
        return "missed" if self.missed else "barely met" if self.distance > NEAR else "met"

    def rms(self, errors: Sequence[float | None]) -> float | None:
        """The root mean square of its own among `errors`, which has one for each observation."""
        known = [error for j in self.columns if (error := errors[j]) is not None]
        return math.hypot(*known) / math.sqrt(len(known)) if known else None


def targets(summary: Summary) -> list[Target]:
    observations = summary["observations"]
    columns: dict[str, list[int]] = {}
    for index, observation in enumerate(observations):
        columns.setdefault(observation["entry"], []).append(index)
    return [
        Target(name, tuple(own), max((observations[j] for j in own), key=lambda o: abs(o["misfit"] or 0)))
        for name, own in columns.items()
    ]


def value_tables(values: Sequence[Entry]) -> list[list[list[Entry]]]:
    """A row for each outlet or block, and a table for each set of keys that they have."""
    rows: dict[str, list[Entry]] = {}
    for value in values:
        rows.setdefault(value["block"], []).append(value)
    tables: dict[tuple[str, ...], list[list[Entry]]] = {}
    for row in rows.values():
        row.sort(key=lambda value: (value["unit"], value["key"]), reverse=True)  # Rp, Rd, C
        tables.setdefault(tuple(value["key"] for value in row), []).append(row)
    return list(tables.values())


def most_informed(summary: Summary, most: int) -> list[int]:
    """The places of those parameters, in the study's order."""
    informed = [parameter["informed"] for parameter in summary["parameters"]]
    return sorted(sorted(range(len(informed)), key=lambda j: -informed[j])[:most])


def how_informed(parameter: Entry) -> str:
    return (
        "well" if parameter["informed"] >= WELL else "partly" if parameter["informed"] >= PARTLY else "hardly"
    )


def place_in_prior(parameter: Entry, value: float) -> float:
    """0 at the prior's 5% quantile and 1 at its 95%, on the prior's own scale."""
    scale = math.log if parameter["prior"].startswith("log") else float
    low, high = map(scale, parameter["prior_90%"])
    return (scale(value) - low) / (high - low)


def high_runs(summary: Summary) -> Entry | None:
    """The account of the high-fidelity runs, if the study makes any."""
    return next((books for books in summary["runs"] if books["model"] == "high"), None)


def run_name(summary: Summary, made: bool = False) -> str:
    """A run that was `made` by the stand-in is never called a 3D run."""
    if made and summary["stand_in"]:
        return "stand-in run"
    return "3D run" if (books := high_runs(summary)) and books["is_3d"] else "high-fidelity run"
