"""A study's model files, read and brought into line: one name for each outlet, and one inflow."""

from functools import cached_property
from pathlib import Path
from typing import Any

from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.files import digest, file_digest, read_json, write_json
from hemocal.pipeline import pairing
from hemocal.pipeline.functions import import_function
from hemocal.pipeline.layout import Layout
from hemocal.pipeline.planes import PlacedPlane, place, vessel_at
from hemocal.settings.study import StudyFile
from hemocal.sites import Sites
from hemocal.solvers.case import Case
from hemocal.tables import read_table
from hemocal.waveforms import INLET

_READERS: dict[str, Any] = {"case": Case.from_file, "circuit": Network.from_file, "table": read_table}


class ModelFiles:
    """`folder` is the one that the study file's paths start from."""

    def __init__(self, settings: StudyFile, folder: Path, layout: Layout) -> None:
        self._settings, self._folder, self._layout = settings, folder, layout
        self.as_read = {name: self._read(name) for name in settings.models}
        self.case = high if isinstance(high := self.as_read.get("high"), Case) else None
        networks = {name: file for name, file in self.as_read.items() if isinstance(file, Network)}
        self.caps_of_outlets = {name: self._pair(name, network) for name, network in networks.items()}

        self.aligned = dict(self.as_read)
        """0D models have the caps' names here and, beside a 3D case, its inflow and outlets."""
        for name, network in networks.items():
            renamed = network.renamed(self.caps_of_outlets[name])
            self.aligned[name] = pairing.with_boundaries_of(renamed, self.case) if self.case else renamed
        if self.case and "low" not in self.aligned:
            self.aligned["low"] = pairing.network_for(self.case, **self.caps(self.case))

        leading = [self.aligned.get(name) for name in ("high", "low")]
        self.anatomy = next((file for file in leading if isinstance(file, Case | Network)), None)
        """The file that the parameters and sites refer to."""
        self._network = next((file for file in leading if isinstance(file, Network)), None)

    @cached_property
    def sites(self) -> Sites:
        planes, case, network = self._settings.planes, self.case, self._network
        if planes and not case:
            raise HemocalError(
                "planes: a plane cuts a 3D case, and `models.high` is none. Name a vessel instead."
            )
        outlets, others = list(self.anatomy.outlets) if self.anatomy else [], [INLET, *planes]
        aliases = {
            o: cap for caps in self.caps_of_outlets.values() for o, cap in caps.items() if o not in outlets
        }
        if case:
            aliases[case.inlet] = INLET
        elif network:
            others += [site for site in network.sites if site not in (INLET, *outlets)]
        for name in planes:
            if name in (INLET, *outlets, *aliases):
                raise HemocalError(f"planes.{name}: a cap has that name already. Choose another.")
        return Sites(outlets, others, aliases, network, case.walls if case else ())

    @cached_property
    def planes(self) -> dict[str, PlacedPlane]:
        case, stated = self.case, self._settings.planes
        return {name: place(name, plane, case, self._layout.cache) for name, plane in stated.items() if case}

    def plane_sites(self, network: Network) -> dict[str, str]:
        stated = self._settings.planes
        return {name: vessel_at(name, stated[name], placed, network) for name, placed in self.planes.items()}

    def circuit_key(self, name: str) -> str:
        """Of the file as it was read, so that no arithmetic of ours can differ between machines."""
        config = self.as_read[name].to_dict() if name in self.as_read else {}
        config.pop("simulation_parameters", None)
        return digest([config, self.caps_of_outlets.get(name)])

    def digests(self) -> list[str]:
        """Of the solvers' input files, byte for byte."""
        names = [name for name, file in self.as_read.items() if isinstance(file, Case | Network)]
        return [file_digest(self._path(name)) for name in names]

    def caps(self, case: Case) -> dict[str, dict[str, Any]]:
        """The areas and centroids of a sound mesh's caps, kept on disk because they need VTK."""
        cache = self._layout.cache
        if not (path := cache / f"caps-{case.key(cache)}.json").exists():
            from hemocal.solvers.meshes import cap_geometry

            caps = cap_geometry(case)
            centroids = {cap: point.tolist() for cap, point in caps.centroids.items()}
            write_json(path, {"areas": caps.areas, "centroids": centroids})
        return read_json(path)

    def outlet_areas(self) -> dict[str, float]:
        """Without a 3D case, that of each outlet's last vessel, from L = density * length / area."""
        if self.case:
            return self.caps(self.case)["areas"]
        assert self._network
        config = self._network.to_dict()
        density = config["simulation_parameters"].get("density", 1.06)
        return {
            vessel["boundary_conditions"]["outlet"]: density * vessel["vessel_length"] / inductance
            for vessel in config["vessels"]
            if "outlet" in vessel.get("boundary_conditions", {})
            and vessel.get("vessel_length")
            and (inductance := vessel["zero_d_element_values"].get("L"))
        }

    def tree_for(self, case: Case) -> Network:
        """A 0D tree with the case's own boundary conditions, for warm starts and the stand-in."""
        if self.case and self._network and self._network.is_tree:
            return pairing.with_boundaries_of(self._network, case)
        return pairing.network_for(case, **self.caps(case))

    def _read(self, name: str) -> Any:
        entry = self._settings.models[name]
        try:
            if entry.kind == "function":
                return import_function(entry.source, [self._folder, self._layout.root])
            if not (path := self._path(name)).is_file():
                raise HemocalError(f"there is no file {path}. Paths start from the study file's folder.")
            return _READERS[entry.kind](path)
        except HemocalError as error:
            raise HemocalError(f"models.{name}: {error}") from None

    def _path(self, name: str) -> Path:
        return self._folder / Path(self._settings.models[name].source).expanduser()

    def _pair(self, name: str, network: Network) -> dict[str, str]:
        folder = self._path(name).parent
        stated = {cap: outlet for cap, outlet in self._settings.outlets.items() if outlet}
        if self.case:
            pairing.check_same_inflow(network, self.case)
            return pairing.pair_outlets(network, self.case, folder, stated)
        return pairing.caps_from_face_names(network, folder) | {outlet: cap for cap, outlet in stated.items()}
