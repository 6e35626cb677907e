"""SimVascular's rcrt.dat, with face names (its reduced-order tool) or without (svSolver)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.files import read_text
from hemocal.settings.units import convert
from hemocal.waveforms import Slot


def read_rcrt(path: Path) -> list[tuple[str | None, dict[str, float]]]:
    """Each outlet's face name, if the file has names, and its Rp, C, Rd and Pd."""
    lines = [
        (number, line.split()) for number, line in enumerate(read_text(path).splitlines(), 1) if line.split()
    ]
    remaining = lines[:0:-1]  # the first line is the length of the longest table

    def numbers(count: int, meaning: str) -> list[float]:
        if not remaining:
            raise HemocalError(f"{path} ends where {meaning} should follow.")
        number, words = remaining.pop()
        try:
            if len(words) != count:
                raise ValueError(f"found {len(words)} values")
            return [convert(word, "number") for word in words]
        except ValueError as error:
            raise HemocalError(f"{path}, line {number}: expected {meaning}; {error}") from None

    outlets = []
    while remaining:
        line = remaining[-1][0]
        (rows,) = numbers(1, "the number of rows of distal pressure")
        name = (
            " ".join(remaining.pop()[1])
            if remaining and remaining[-1][1][0][0] not in "0123456789+-."
            else None
        )
        values = {key: numbers(1, key)[0] for key in ("Rp", "C", "Rd")}
        distal = {numbers(2, "a time and a distal pressure")[1] for _ in range(int(rows))}
        if len(distal) != 1 or rows % 1:
            raise HemocalError(f"{path}, line {line}: this outlet needs one constant distal pressure.")
        if values["Rp"] < 0 or min(values["C"], values["Rd"]) <= 0:
            raise HemocalError(
                f"{path}, line {line}: this outlet's resistances and capacitance must be positive."
            )
        outlets.append((name, values | {"Pd": distal.pop()}))
    if not outlets:
        raise HemocalError(f"{path} holds no outlet.")
    return outlets


def rcrt_text(outlets: Sequence[str], values: Mapping[Slot, float], period: float) -> str:
    """With face names, so that no value can land on the wrong outlet."""
    lines = ["2"]
    for outlet in outlets:
        lines += ["2", outlet, *(repr(values[outlet, key]) for key in ("Rp", "C", "Rd"))]
        lines += [f"{time!r} {values.get((outlet, 'Pd'), 0.0)!r}" for time in (0.0, period)]
    return "\n".join(lines) + "\n"
