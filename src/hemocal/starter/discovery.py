"""Finds the files of one model in a SimVascular project, job folder or bare file."""

from dataclasses import dataclass
from pathlib import Path

from hemocal.errors import HemocalError

DEPTH = 4
_OURS = {"store", "results"}


@dataclass(frozen=True)
class Found:
    solver_xml: Path | None = None
    circuit: Path | None = None
    centerlines: Path | None = None
    mesh: Path | None = None
    """The volume mesh in a mesh-complete folder. This and the rest are sought only without a solver.xml."""
    flow: Path | None = None
    rcrt: Path | None = None


def discover(source: Path, circuit: Path | None) -> Found:
    if not source.exists():
        raise HemocalError(f"There is no {source}.")
    if source.is_file() and source.suffix.lower() not in (".xml", ".json"):
        raise HemocalError(f"{source} is not a folder, a solver.xml or a 0D .json.")
    if source.is_file() and source.suffix.lower() == ".json":
        return Found(circuit=source)
    job = source.parent if source.is_file() else source
    solver_xml = source if source.is_file() else _one(_search(job, "solver.xml"), "3D cases", "--from")
    job = solver_xml.parent if solver_xml else job
    project = [job.parents[1]] if job.parent.name in ("Simulations", "MultiPhysics") else []

    def nearest(pattern: str) -> list[Path]:
        """In the job, or else in the rest of its project, where the job's namesake comes first."""
        places = dict.fromkeys([job, *([source] if source.is_dir() else []), *project])
        found = next(filter(None, (_search(place, pattern) for place in places)), [])
        return [path for path in found if path.parent.name == job.name] or found

    coupled = solver_xml.read_bytes() if solver_xml else b""
    circuits = [path for path in nearest("*0d*.json") if path.name.encode() not in coupled]
    circuit = circuit or _one(circuits, "0D models", "--low")
    centerlines = min(
        nearest("*centerline*.vtp"),
        key=lambda path: not circuit or path.parent != circuit.parent,
        default=None,
    )
    if solver_xml:
        return Found(solver_xml, circuit, centerlines)
    mesh = _one(_search(job, "*.mesh.vtu"), "meshes", "--from")
    if mesh is None and circuit is None:
        raise HemocalError(f"{source} holds no solver.xml, mesh-complete folder or solver_0d.json.")
    if mesh is None:
        return Found(circuit=circuit)

    def beside(pattern: str) -> list[Path]:
        folders = (mesh.parent, mesh.parents[1])
        return [path for folder in folders for path in sorted(folder.glob(pattern))] or nearest(pattern)

    flow = _one(beside("*.flow"), "inflow files", "a folder that holds only it and mesh-complete")
    if flow is None:
        raise HemocalError(f"{source} has a mesh but no solver.xml, so it needs the inflow as a .flow file.")
    return Found(None, circuit, centerlines, mesh, flow, next(iter(beside("rcrt.dat")), None))


def _search(folder: Path, pattern: str) -> list[Path]:
    """The matches at the least depth, in any letter case, passing over solver output and studies."""
    level = [folder]
    for _ in range(DEPTH):
        entries = [
            entry for place in level for entry in sorted(place.iterdir()) if not entry.name.startswith(".")
        ]
        if found := [
            entry for entry in entries if Path(entry.name.lower()).match(pattern) and entry.is_file()
        ]:
            return found
        level = [e for e in entries if e.is_dir() and e.name not in _OURS and "-procs" not in e.name]
    return []


def _one(found: list[Path], plural: str, option: str) -> Path | None:
    if len(found) > 1:
        raise HemocalError(
            f"There are {len(found)} {plural}: {', '.join(map(str, found[:8]))}. Choose one with {option}."
        )
    return found[0] if found else None
