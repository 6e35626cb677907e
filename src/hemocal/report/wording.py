"""Numbers, units and lists of names, as the page writes them."""

import math
import re
from collections.abc import Sequence

MISSING = "\N{EN DASH}"
_SUPERSCRIPTS = str.maketrans("235", "²³⁵")


def number(value: float | None, spread: float | None = None, digits: int = 3) -> str:
    """`digits` significant digits, or more where it takes them to show two digits of `spread`."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    if spread:
        digits = min(max(digits, _exponent(value) - _exponent(spread) + 2), 5)
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -4 <= int(exponent) < 7:
        return f"{value:,.{max(0, digits - 1 - int(exponent))}f}"
    return f"{mantissa}e{int(exponent)}"


def percent(share: float) -> str:
    """A share found from draws is never quite none or all."""
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def hours(core_hours: float) -> str:
    return "under 0.01" if core_hours < 0.01 else number(core_hours, digits=2)


def unit(name: str) -> str:
    return re.sub(r"\^(\d)", lambda power: power[1].translate(_SUPERSCRIPTS), name).replace("*", "·")


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """'a, b and c', or the first few and how many more there are."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))
