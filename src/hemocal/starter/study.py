"""`hemocal init`."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jinja2

from hemocal.circuits.network import CAPACITANCES
from hemocal.errors import HemocalError
from hemocal.files import shipped, write_text
from hemocal.pipeline.layout import CONFIG
from hemocal.starter.discovery import Found, discover

_SNAKEFILE = '''"""Runs hemocal's workflow in this folder. The study is config/config.yaml."""

import hemocal

workflow.include(hemocal.SNAKEFILE, overwrite_default_target=True)
'''


def init_study(
    folder: Path,
    source: Path | None = None,
    circuit: Path | None = None,
    inlet: str | None = None,
    pressures: Sequence[float] = (120, 80),
) -> list[str]:
    """Builds the study aside and then moves it in, so that a refusal leaves nothing behind."""
    for taken in (
        folder / name for name in (CONFIG, "config/README.md", "config/case", "Snakefile", "slurm")
    ):
        if taken.exists():
            raise HemocalError(f"{taken} exists, and init overwrites nothing. Choose another folder.")
    if not 0 < pressures[1] < pressures[0] < 400:
        raise HemocalError("--pressure takes the systolic and then the diastolic pressure, in mmHg.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch) / "study"
        shutil.copytree(shipped("cluster/slurm"), draft / "slurm")
        write_text(draft / "Snakefile", _SNAKEFILE)
        if source is None:
            shutil.copytree(shipped("config"), draft / "config", ignore=shutil.ignore_patterns("examples"))
            lines = [f"The demo is in {folder}. Next: hemocal run {folder}"]
        else:
            found = discover(source.resolve(), circuit and circuit.resolve())
            lines = _write_own(found, draft / "config", (folder / "config").resolve(), inlet, pressures)
            shutil.copy(shipped("config/README.md"), draft / "config")
            lines.append(f"Next: fill in the measurements in {folder / CONFIG}, then: hemocal check {folder}")
        shutil.copytree(draft, folder, dirs_exist_ok=True)
    return lines


def _write_own(
    found: Found, draft: Path, final: Path, inlet: str | None, pressures: Sequence[float]
) -> list[str]:
    def reference(path: Path) -> str:
        """Relative if the file moves with the study; otherwise absolute, so that the study can move alone."""
        if path.is_relative_to(draft):
            return str(path.relative_to(draft))
        together = path.is_relative_to(final.parent) or final.is_relative_to(path.parent)
        return os.path.relpath(path, final) if together else str(path)

    from hemocal.starter.models import prepare_models  # loads VTK, which the demo does without

    prepared = prepare_models(found, draft / "case", inlet, pressures)
    models = {name: reference(path) for name, path in prepared.paths.items()}
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, finalize=_as_yaml
    )
    text = environment.from_string((Path(__file__).parent / "config.yaml.j2").read_text()).render(
        models=models,
        pairs=prepared.pairs,
        outlets=list(prepared.kinds),
        compliant=any(CAPACITANCES[kind] for kind in prepared.kinds.values()),
    )
    write_text(draft / CONFIG.name, text)
    return [f"models.{name}: {path}" for name, path in models.items()] + prepared.lines


def _as_yaml(value: str | None) -> str:
    """Names from the user's files stay text, whatever they hold."""
    plain = value and re.fullmatch(r"[\w/][\w./-]*", value) and value.lower() != "null"
    return str(value) if plain else json.dumps(value)
