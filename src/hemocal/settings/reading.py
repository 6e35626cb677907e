"""From YAML text to a validated `StudyFile`, or to one message that names each bad key and its mend."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from hemocal.errors import HemocalError, suggest
from hemocal.files import read_text
from hemocal.settings.study import StudyFile

MAX_ENTRIES = 200_000


class _TextLoader(yaml.CSafeLoader):
    """Leaves every scalar as text for pydantic: YAML 1.1 would make `no` false, `010` eight and `1e-4` a word."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' appears twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = " Indent with spaces, not tabs." if "\t" in "".join(text.splitlines()[line : line + 1]) else ""
        raise HemocalError(f"{path}, line {line + 1}: {error.problem}.{tabs}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise HemocalError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise HemocalError(f"{path} must hold keys such as `models`, `parameters` and `observations`.")
    # Aliases can make a short file unfold without end.
    entries: list[Any] = [content]
    for entry in entries:
        entries.extend(
            entry.values() if isinstance(entry, dict) else entry if isinstance(entry, list) else ()
        )
        if len(entries) > MAX_ENTRIES:
            raise HemocalError(f"{path} has more than the limit of {MAX_ENTRIES:,} entries.")
    return content


def read_overrides(pairs: Sequence[str]) -> dict[str, Any]:
    """From `KEY=VALUE`, as Snakemake's `--config` takes them."""
    try:
        return {key: yaml.load(value, _TextLoader) for key, value in (pair.split("=", 1) for pair in pairs)}
    except (ValueError, yaml.YAMLError):
        raise HemocalError(
            f"--config takes KEY=VALUE, such as solver=standin, not {' '.join(pairs)}."
        ) from None


def merged(content: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(content)
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


def validate(content: Mapping[str, Any]) -> StudyFile:
    try:
        return StudyFile.model_validate(content)
    except ValidationError as error:
        # A misspelt key is the cause of whatever else is then missing.
        problems = [e for e in error.errors() if e["type"] == "extra_forbidden"] or error.errors()
        raise HemocalError("\n".join(map(_describe, problems[:10]))) from None


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The sections that a field's type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def _describe(problem: Any) -> str:
    *parents, last = problem["loc"] or [""]
    where = ".".join(map(str, problem["loc"]))
    match problem["type"]:
        case "extra_forbidden" | "invalid_key" if str(last)[:1].isdigit():
            return f"{where}: a stray number. Use a decimal point, not a comma."
        case "extra_forbidden":
            section: type[BaseModel] = StudyFile
            for key in parents:
                if key in section.model_fields:
                    section = next(sections_in(section.model_fields[key].annotation), section)
            return f"{where}: unknown key. {suggest(last, section.model_fields)}"
        case "missing":
            return f"{where}: this is required. Add it."
        case "value_error":
            return f"{where}: {problem['ctx']['error']}"
    return f"{where}: {problem['msg']}, but it is {problem['input']!r:.80}."
