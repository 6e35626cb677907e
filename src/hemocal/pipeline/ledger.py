"""The record of which runs a study has asked for. Each round is written once, and never changed."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hemocal.files import check_format, read_json, write_json
from hemocal.waveforms import Slot

FORMAT_VERSION = 1
Purpose = Literal["design", "adaptive", "confirming", "imported"]


@dataclass(frozen=True)
class Entry:
    """One high-fidelity run."""

    point: dict[str, float]
    """The parameters, by the names that they had then."""
    values: dict[Slot, float] = field(default_factory=dict)
    """The model's numbers, which mean the same whatever the parameters have become since."""
    key: str | None = None
    """A 3D run's folder in the store."""
    outputs: dict[str, float] | None = None
    """The results of a run that has no folder."""

    @property
    def identity(self) -> Hashable:
        """The same for entries that describe one run."""
        return frozenset(self.values.items()) or tuple(self.point.values())


@dataclass(frozen=True)
class Round:
    model: str
    purpose: Purpose
    entries: list[Entry]
    basis: str = ""
    """A digest of the priors and seed that the points were drawn for."""
    closes: int = 0
    """No further run is wanted while `max_runs` is at most this."""
    expected: dict[str, list[float]] = field(default_factory=dict)
    """For a confirming run: the mean and standard deviation predicted for each quantity before it was made."""


def read_rounds(folder: Path) -> list[Round]:
    return [_read_round(path) for path in sorted(folder.glob("[0-9]*.json"))]


def append_round(folder: Path, new: Round) -> None:
    number = max((int(path.stem) + 1 for path in folder.glob("[0-9]*.json")), default=0)
    entries = [
        vars(e) | {"values": [[*slot, value] for slot, value in e.values.items()]} for e in new.entries
    ]
    write_json(
        folder / f"{number:04}.json", {"format_version": FORMAT_VERSION, **vars(new), "entries": entries}
    )


def _read_round(path: Path) -> Round:
    def entry(stored: dict[str, Any]) -> Entry:
        stored["values"] = {(block, key): value for block, key, value in stored["values"]}
        return Entry(**stored)

    stored = read_json(path)
    check_format(path, stored.pop("format_version"), FORMAT_VERSION)
    return Round(**stored | {"entries": list(map(entry, stored["entries"]))})
