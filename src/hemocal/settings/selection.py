"""How the study file names a group of outlets."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hemocal.settings.section import Section


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Member(Section):
    name: str | None = None
    """A name, or a pattern such as `cap_lpa*`. A plain string means this."""
    below: str | None = None
    """A vessel of the 0D model: every outlet downstream of it."""


def _as_member(value: Any) -> Any:
    if not isinstance(value, dict):
        return {"name": value}
    if len(value) != 1:
        raise ValueError("Give a name, a pattern or {below: vessel}.")
    return value


Selection = Annotated[
    tuple[Annotated[Member, BeforeValidator(_as_member)], ...], Field(min_length=1), BeforeValidator(as_list)
]
