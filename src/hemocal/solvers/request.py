"""All that is physical about one run, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from hemocal.files import digest

if TYPE_CHECKING:
    from hemocal.waveforms import Slot

STANDIN = "standin"
SVMULTIPHYSICS = "svmultiphysics"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunRequest:
    solver: str
    case_key: str
    values: "Mapping[Slot, float]"
    """Every value of every outlet. They are rounded, so that the last bits of a design decide nothing."""

    def __post_init__(self) -> None:
        rounded = {slot: float(f"{value:.8g}") + 0.0 for slot, value in self.values.items()}
        object.__setattr__(self, "values", rounded)

    @property
    def key(self) -> str:
        return digest([self.solver, self.case_key, sorted(self.values.items())])

    def to_dict(self) -> dict[str, Any]:
        outlets: dict[str, dict[str, float]] = {}
        for (outlet, key), value in self.values.items():
            outlets.setdefault(outlet, {})[key] = value
        return {
            "format_version": FORMAT_VERSION,
            "solver": self.solver,
            "case": self.case_key,
            "outlets": outlets,
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        values = {(name, key): x for name, block in content["outlets"].items() for key, x in block.items()}
        return cls(content["solver"], content["case"], values)
