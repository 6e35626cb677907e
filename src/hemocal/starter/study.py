"""`hemocal init`."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from hemocal.circuits.network import CAPACITANCES, RESISTANCES, Network
from hemocal.errors import HemocalError
from hemocal.files import shipped, write_json, write_text
from hemocal.pipeline.layout import CONFIG
from hemocal.pipeline.pairing import caps_from_face_names, caps_from_names, network_for
from hemocal.solvers import document as xml
from hemocal.solvers.case import SOLVER_XML, Case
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
    for taken in (folder / name for name in (CONFIG, "config/case", "Snakefile", "slurm")):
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

    network = Network.from_file(found.circuit) if found.circuit else None
    models: dict[str, str] = {}
    model: Case | Network
    if found.solver_xml or found.mesh:
        model, low, pairs, lines = _with_case(found, network, draft / "case", inlet, pressures)
        models["high"] = reference(found.solver_xml or draft / "case" / SOLVER_XML)
        outlets = list(model.outlets)
    else:
        assert network and found.circuit
        pairs, lines = {}, []
        model, low, names = network, found.circuit, caps_from_face_names(network, found.circuit.parent)
        outlets = [names.get(outlet, outlet) for outlet in network.outlets]
    if low:
        models["low"] = reference(low)

    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, finalize=_as_yaml
    )
    text = environment.from_string((Path(__file__).parent / "config.yaml.j2").read_text()).render(
        models=models,
        pairs=pairs,
        outlets=outlets,
        compliant=any(CAPACITANCES[kind] for kind in model.kinds.values()),
    )
    write_text(draft / CONFIG.name, text)
    return [f"models.{name}: {path}" for name, path in models.items()] + lines


def _with_case(
    found: Found, network: Network | None, folder: Path, inlet: str | None, pressures: Sequence[float]
) -> tuple[Case, Path | None, dict[str, str | None], list[str]]:
    """The case, its 0D file, each cap's outlet in that file where it needs stating, and what to tell the user."""
    from hemocal.solvers.meshes import cap_geometry  # these load VTK, which the demo does without
    from hemocal.starter.baseline import tune_totals
    from hemocal.starter.centerlines import Centerlines
    from hemocal.starter.from_mesh import write_case

    case, has_values = (
        (Case.from_file(found.solver_xml), True)
        if found.solver_xml
        else write_case(found, folder, inlet, pressures)
    )
    caps, lines = cap_geometry(case), [f"Inlet: {case.inlet}. Outlets: {', '.join(case.outlets)}."]

    def centerlines() -> Centerlines | None:
        scale = float(xml.word(case.mesh, "Mesh_scale_factor", "1"))
        return Centerlines.read(found.centerlines, scale) if found.centerlines else None

    along = centerlines() if network is None else None
    if not has_values:
        start = along.network(case, caps) if along else network_for(case, caps.areas, caps.centroids)
        write_text(folder / SOLVER_XML, case.with_values(tune_totals(start, *pressures))[SOLVER_XML])
        case = Case.from_file(folder / SOLVER_XML)
        lines.append(
            "No outlet values were found. They are split by area and tuned in 0D toward {:g}/{:g} mmHg.".format(
                *pressures
            )
        )
    if along:
        write_json(folder / "solver_0d.json", along.network(case, caps).to_dict())
        return case, folder / "solver_0d.json", {}, [*lines, f"The 0D model was built along {along.path}."]
    if network is None or found.circuit is None:
        return case, None, {}, lines

    basis, paired = "names", caps_from_names(network, case.outlets, found.circuit.parent)
    if len(paired) < len(case.outlets) and (along := centerlines()):
        basis, paired = "geometry", along.caps_of_outlets(network, caps)
    if len(paired) < len(case.outlets):
        basis, paired = "equal outlet values", _caps_from_values(network, case)
    pairs: dict[str, str | None] = dict.fromkeys(case.outlets) | {
        cap: outlet for outlet, cap in paired.items()
    }
    if None in pairs.values():
        lines.append(
            f"Nothing tells which 0D outlet ({', '.join(network.outlets)}) is which cap: fill in `outlets`."
        )
    else:
        lines += [
            f"Caps and their 0D outlets, by {basis}:",
            *(f"  {cap} = {outlet}" for cap, outlet in pairs.items()),
        ]
    return case, found.circuit, {cap: outlet for cap, outlet in pairs.items() if cap != outlet}, lines


def _caps_from_values(network: Network, case: Case) -> dict[str, str]:
    """Where both files were given the same, distinct resistances, those identify the outlets."""
    in_0d, in_3d = (
        np.array([sum(model.values[o, key] for key in RESISTANCES[model.kinds[o]]) for o in model.outlets])
        for model in (network, case)
    )
    same = np.isclose(in_0d[:, None], in_3d, rtol=1e-4)
    if (same.sum(axis=0) != 1).any() or (same.sum(axis=1) != 1).any():
        return {}
    return {outlet: case.outlets[row.argmax()] for outlet, row in zip(network.outlets, same, strict=True)}


def _as_yaml(value: str | None) -> str:
    """Names from the user's files stay text, whatever they hold."""
    plain = value and re.fullmatch(r"[\w/][\w./-]*", value) and value.lower() != "null"
    return str(value) if plain else json.dumps(value)
