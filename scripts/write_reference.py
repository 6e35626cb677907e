"""Rewrites the tables of keys in config/README.md from the settings models. A test keeps the two in step."""

import re
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hemocal.settings.reading import sections_in
from hemocal.settings.study import StudyFile

MANUAL = Path(__file__).parents[1] / "config" / "README.md"
_TABLE = re.compile(r"(<!-- keys of (\w+) -->\n)(?:\|.*\n)*")


def all_sections() -> dict[str, type[BaseModel]]:
    found: list[type[BaseModel]] = [StudyFile]
    for section in found:
        for field in section.model_fields.values():
            found += [inner for inner in sections_in(field.annotation) if inner not in found]
    return {section.__name__: section for section in found}


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    shown = str(field.default).lower() if isinstance(field.default, bool) else field.default
    return f"`{shown}`" if isinstance(shown, int | float | str) else ""


def table(section: type[BaseModel]) -> str:
    """Keys that a section inherits are listed with its parent."""
    rows = [
        f"| `{key}` | {default_of(field)} | {' '.join((field.description or '').split())} |\n"
        for key, field in section.model_fields.items()
        if key in section.__annotations__
    ]
    return "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def refreshed(text: str) -> str:
    sections = all_sections()
    if missing := sections.keys() - {name for _, name in _TABLE.findall(text)}:
        raise SystemExit(f"{MANUAL} has no place for the keys of {', '.join(sorted(missing))}.")
    return _TABLE.sub(lambda match: match[1] + table(sections[match[2]]), text)


if __name__ == "__main__":
    MANUAL.write_text(refreshed(MANUAL.read_text()))
