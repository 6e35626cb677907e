"""The one exception that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class HemocalError(Exception):
    """Bad input, or a result that cannot be trusted. The message names the cause and the mend."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """The closing sentence of a message about an unknown name."""
    names = list(choices)
    by_lower_case = {name.lower(): name for name in names}
    if close := get_close_matches(str(word).lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    if not names:
        return "The study's models have none."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
