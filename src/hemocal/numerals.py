"""Numbers as people and Fortran programs write them."""

import math
import re

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)


def parse_number(text: str) -> float | None:
    """A finite number, or None. Unlike `float` it takes 1d-3, and refuses nan and 1_000."""
    value = float(text.lower().replace("d", "e")) if _NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else None
