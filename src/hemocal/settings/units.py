"""Numbers with units, as clinicians and solvers write them."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator

from hemocal.errors import suggest
from hemocal.numerals import NUMBER, parse_number
from hemocal.waveforms import MMHG

# The first unit of each kind is the one hemocal works in, and the one a bare number has.
UNITS: dict[str, dict[str, float]] = {
    "pressure": {
        "mmHg": 1,
        "kPa": 1e4 / MMHG,
        "Pa": 10 / MMHG,
        "cmH2O": 980.665 / MMHG,
        "dyn/cm^2": 1 / MMHG,
        "Ba": 1 / MMHG,
        "CGS": 1 / MMHG,
    },
    "flow": {"mL/s": 1, "cm^3/s": 1, "CGS": 1, "L/min": 1000 / 60, "mL/min": 1 / 60, "L/s": 1000},
    "fraction": {"": 1, "%": 0.01},
    "stress": {"dyn/cm^2": 1, "CGS": 1, "Pa": 10},
    "resistance": {"dyn*s/cm^5": 1, "CGS": 1, "mmHg*s/mL": MMHG, "WU": MMHG * 60 / 1000},
    "capacitance": {"cm^5/dyn": 1, "CGS": 1, "mL/mmHg": 1 / MMHG},
    "time": {"s": 1, "ms": 1e-3},
    "number": {"": 1},
}
LARGEST = {"fraction": 2, "pressure": 1000}
"""Anything beyond is a number in another unit."""

_AMOUNT = re.compile(rf"\s*({NUMBER})\s*([^\d\s.,].*?)?\s*")
_SPELLING = str.maketrans({"²": "2", "³": "3", "⁵": "5"} | dict.fromkeys(" ^*·."))


def split_amount(text: str) -> tuple[float, str]:
    """'130 mmHg' gives (130.0, 'mmHg')."""
    if not (match := _AMOUNT.fullmatch(text)):
        hint = "Use a decimal point, not a comma." if "," in text else "Write it like 130 mmHg, 5% or 0.45."
        raise ValueError(f"'{text}' is not a number with an optional unit. {hint}")
    if (number := parse_number(match[1])) is None or abs(number) > 1e100:
        raise ValueError(f"'{text}' is too large.")
    return number, match[2] or ""


def unit_size(unit: str, kind: str) -> float:
    """How many of hemocal's own unit of that kind make one `unit`."""
    sizes = {"": 1.0} | {_plain(name): size for name, size in UNITS[kind].items()}
    if _plain(unit) not in sizes:
        known = [name for name in UNITS[kind] if name]
        mend = suggest(unit, known) if known else "Leave the unit out, or say what this is a measure of."
        raise ValueError(f"'{unit}' is not a unit of {kind}. {mend}")
    return sizes[_plain(unit)]


def convert(text: str, kind: str) -> float:
    number, unit = split_amount(text)
    return number * unit_size(unit, kind)


def check_units_stated(amounts: Iterable[str], kind: str) -> None:
    """Beside 13 kPa, a bare 0.5 could be in kPa or in mmHg. Beside 45%, a bare 0.02 is plainly a fraction."""
    parts = [split_amount(amount) for amount in amounts]
    foreign = [unit for _, unit in parts if unit_size(unit, kind) != 1]
    bare = [
        number for number, unit in parts if not unit and abs(number) > (0.25 if kind == "fraction" else 0)
    ]
    if foreign and bare:
        raise ValueError(
            f"{bare[0]:g} has no unit, beside a number in {foreign[0]}. Write a unit after each."
        )


def own_unit(kind: str) -> str:
    return next(iter(UNITS[kind]))


def unit_at_end(heading: str, kind: str) -> str:
    """As in pressure_kPa or "Q / mL/s". Short units keep their case, since PA is also an artery."""
    for unit in filter(None, UNITS[kind]):
        spelt = re.escape(unit).replace("/", "[/_]")
        if re.search(rf"[\s_/,]{spelt}$", heading, re.IGNORECASE if len(unit) > 2 else 0):
            return unit
    return ""


def _plain(unit: str) -> str:
    return unit.translate(_SPELLING).lower().replace("dynes", "dyn").replace("dyne", "dyn")


def _as_amount(value: Any) -> str:
    split_amount(str(value))
    return str(value)


Amount = Annotated[str, BeforeValidator(_as_amount)]
"""A number with an optional unit. Its owner converts it, since only the owner knows the kind."""
