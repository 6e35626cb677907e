"""A study file with its models loaded and every name in it resolved."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from hemocal.circuits.network import Network
from hemocal.emulators.methods import METHODS, Method
from hemocal.errors import HemocalError, suggest
from hemocal.files import digest, read_json, write_json
from hemocal.observations import read_observations
from hemocal.parameters import Parameterisation, expand
from hemocal.pipeline import pairing
from hemocal.pipeline.layout import Layout, study_file
from hemocal.pipeline.models import (
    CaseModel,
    CircuitModel,
    FunctionModel,
    StudyModel,
    TableModel,
    import_function,
)
from hemocal.quantities import WALL_MEASURES, Output, resolve
from hemocal.settings.reading import merged, read_yaml, validate
from hemocal.sites import Sites, matching
from hemocal.solvers.case import Case
from hemocal.space import Prior, Space
from hemocal.tables import Table, read_table
from hemocal.waveforms import INLET

_READERS: dict[str, Any] = {"case": Case.from_file, "circuit": Network.from_file, "table": read_table}
_SOLVER_OF_KIND = {"circuit": "svzerod", "function": "function", "table": "table"}


class Problem:
    """`root` is the study folder, and `folder` the one that the paths in `content` start from."""

    def __init__(self, root: Path, folder: Path, content: Mapping[str, Any]) -> None:
        self.folder, self.content = folder, content
        self.settings = settings = validate(content)
        kinds = [settings.models[name].kind for name in ("high", "low") if name in settings.models]
        named = content.get("solver") or any(entry.kind == "case" for entry in settings.models.values())
        self.layout = Layout(root, settings.solver if named else _SOLVER_OF_KIND[kinds[0]])

        files = {name: self._read(name) for name in settings.models}
        high = files.get("high")
        self.case = high if isinstance(high, Case) else None
        self.original_networks = {name: file for name, file in files.items() if isinstance(file, Network)}
        self.caps_of_outlets = {
            name: self._pair(name, network) for name, network in self.original_networks.items()
        }
        for name, caps in self.caps_of_outlets.items():
            files[name] = self._paired_network(self.original_networks[name].renamed(caps))
        if self.case and "low" not in files:
            files["low"] = pairing.network_for(self.case, **self.caps(self.case))

        with_outlets = [
            files[name] for name in ("high", "low") if isinstance(files.get(name), Case | Network)
        ]
        self.anatomy: Case | Network | None = with_outlets[0] if with_outlets else None
        """The model file that the parameters and sites refer to."""
        self.sites = self._sites(next((file for file in with_outlets if isinstance(file, Network)), None))
        self.columns = expand(settings.parameters, self.anatomy, self.sites)
        self.space = Space(
            {c.name: Prior(*c.parameter.bounds, c.parameter.log, c.parameter.normal) for c in self.columns}
        )
        self.observations = read_observations(
            settings, self.sites, folder, self.anatomy.period if self.anatomy else None
        )
        self.outputs = self.observations.outputs
        self.basis = digest([settings.seed, [column.parameter.model_dump() for column in self.columns]])[:16]
        """Of what a design is drawn from."""
        self.models = {name: self._model(name, file) for name, file in files.items()}

        low = self.models.get("low")
        self.emulates_low = "high" not in files and isinstance(low, CircuitModel) and not low.circuit.batched
        """A 0D model that only svZeroDSolver can run is too slow to sample, so it takes the high role."""
        self.high = low if self.emulates_low else self.models.get("high")
        self.low = None if self.emulates_low or not isinstance(low, CircuitModel | FunctionModel) else low
        self.runs, self.max_runs = self._budget()
        self.methods = list(dict.fromkeys(["auto", *settings.methods]))
        self.predicted = {
            name: self.output(name, prediction, f"predictions.{name}")
            for name, prediction in settings.predictions.items()
        }
        self._check_outputs()
        self._check_methods()

    @classmethod
    def open(cls, root: Path, overrides: Mapping[str, Any] | None = None, path: Path | None = None) -> Self:
        path = path or study_file(root)
        return cls(root, path.parent, merged(read_yaml(path), overrides or {}))

    def freeze(self) -> Path:
        """Saves the study file as it is now, overrides included, for the workflow's stages."""
        snapshot = {"folder": os.path.relpath(self.folder, self.layout.root), "study": self.content}
        if not (path := self.layout.snapshot(digest([snapshot, self.space.names])[:16])).exists():
            write_json(path, snapshot)
        return path

    @classmethod
    def thaw(cls, snapshot: Path) -> Self:
        frozen = read_json(snapshot)
        return cls(Path(), Path(frozen["folder"]), frozen["study"])

    def method(self, name: str) -> Method:
        """The method's row. Where the model itself can be sampled, that is `auto`'s answer."""
        if name == "auto" and not self.runs and not isinstance(self.high, TableModel):
            return METHODS["A" if self.high else "low"]
        return METHODS["auto" if name == "low" and self.emulates_low else name]

    @property
    def parameterised(self) -> CaseModel | CircuitModel | None:
        """The model of `anatomy`."""
        return next((m for m in (self.high, self.low) if isinstance(m, CaseModel | CircuitModel)), None)

    @property
    def refits(self) -> bool:
        """Whether the runs give waveforms that the 0D model can be fitted to."""
        high, low = self.high, self.low
        if not (isinstance(low, CircuitModel) and low.circuit.batched and self.runs):
            return False
        if not isinstance(high, CircuitModel):
            return isinstance(high, CaseModel)
        on_outlets = all(block in high.network.kinds for block, _ in high.parameterisation.slots)
        return high.circuit.batched and high.network.kinds == low.network.kinds and on_outlets

    def caps(self, case: Case) -> dict[str, dict[str, Any]]:
        """The areas and centroids of a sound mesh's caps, kept on disk because they need VTK."""
        if not (path := self.layout.cache / f"caps-{case.key(self.layout.cache)}.json").exists():
            from hemocal.solvers.meshes import cap_geometry

            caps = cap_geometry(case)
            write_json(
                path, {"areas": caps.areas, "centroids": {c: list(at) for c, at in caps.centroids.items()}}
            )
        return read_json(path)

    def network_of(self, case: Case) -> Network:
        """A 0D tree with the case's own boundary conditions, for warm starts and the stand-in."""
        if self.case and isinstance(self.low, CircuitModel) and self.low.circuit.batched:
            return pairing.with_boundaries_of(self.low.network, case)
        return pairing.network_for(case, **self.caps(case))

    def output(self, name: str, quantity: Any, key: str) -> Output:
        output = resolve(name, quantity, self.sites, key)
        if output.measure in WALL_MEASURES:
            walls = self.case.walls if self.case else []
            found = [
                w
                for pattern in output.sites
                for w in matching(pattern, walls, "wall", f"{key}.{output.measure}")
            ]
            return replace(output, sites=tuple(dict.fromkeys(found)))
        return output

    def _read(self, name: str) -> Any:
        entry = self.settings.models[name]
        try:
            if entry.kind == "function":
                return import_function(entry.source, [self.folder, self.layout.root])
            path = self.folder / Path(entry.source).expanduser()
            if not path.is_file():
                raise HemocalError(f"there is no file {path}. Paths start from the study file's folder.")
            return _READERS[entry.kind](path)
        except HemocalError as error:
            raise HemocalError(f"models.{name}: {error}") from None

    def _pair(self, name: str, network: Network) -> dict[str, str]:
        folder = (self.folder / self.settings.models[name].source).parent
        stated = {cap: outlet for cap, outlet in self.settings.outlets.items() if outlet}
        if self.case:
            pairing.check_same_inflow(network, self.case)
            return pairing.pair_outlets(network, self.case, folder, stated)
        return pairing.caps_from_face_names(network, folder) | {outlet: cap for cap, outlet in stated.items()}

    def _paired_network(self, network: Network) -> Network:
        return pairing.with_boundaries_of(network, self.case) if self.case else network

    def _sites(self, network: Network | None) -> Sites:
        aliases = {outlet: cap for caps in self.caps_of_outlets.values() for outlet, cap in caps.items()}
        outlets = list(self.anatomy.outlets) if self.anatomy else []
        aliases = {alias: cap for alias, cap in aliases.items() if alias not in outlets}
        others = [INLET, *self.settings.planes]
        if self.settings.planes and not self.case:
            raise HemocalError(
                "planes: a plane cuts a 3D case, and `models.high` is none. Name a vessel instead."
            )
        if self.case:
            aliases[self.case.inlet] = INLET
        elif network:
            others += [site for site in network.sites if site not in outlets and site != INLET]
        for name, plane in self.settings.planes.items():
            if name in (INLET, *outlets, *aliases):
                raise HemocalError(f"planes.{name}: a cap has that name already. Choose another.")
            if network and plane.vessel and plane.vessel not in network.sites:
                raise HemocalError(
                    f"planes.{name}.vessel: there is no such vessel. {suggest(plane.vessel, network.sites)}"
                )
        return Sites(outlets, others, aliases, network)

    def _model(self, name: str, file: Any) -> StudyModel:
        if isinstance(file, Table):
            return TableModel(name, file)
        if not isinstance(file, Case | Network):
            order = [*(output.name for output in self.outputs), *self.settings.predictions]
            return FunctionModel(name, file[0], digest([file[1], self.space.names]), order)
        if self.anatomy is None or set(file.outlets) != set(self.anatomy.outlets):
            raise HemocalError(
                f"models.{name}: its outlets ({', '.join(file.outlets[:4])}, ...) must be those of the first "
                "solver.xml or 0D model. Give them the same names."
            )
        parameterisation = Parameterisation(self.columns, file, self._areas)
        if isinstance(file, Case):
            self.caps(file)  # refuses a mesh in mm
            return CaseModel(name, file, file.key(self.layout.cache), parameterisation)
        # A plane with no vessel is learnt as a correction to the inlet's waveform.
        planes = {
            p: plane.vessel or (p if p in file.sites else INLET) for p, plane in self.settings.planes.items()
        }
        return CircuitModel(name, file, parameterisation, planes)

    def _areas(self) -> Mapping[str, float]:
        if self.case:
            return self.caps(self.case)["areas"]
        assert self.sites.network
        return _outlet_areas(self.sites.network)

    def _budget(self) -> tuple[int, int]:
        design, high = self.settings.design, self.high
        if high is None or isinstance(high, TableModel):
            return 0, 0
        if design.runs:
            return design.runs, design.max_runs or design.runs
        if isinstance(high, CircuitModel) and not high.circuit.batched:
            runs = 10 * (len(self.space) + 1)
            return min(runs, design.max_runs or runs), design.max_runs or 3 * runs
        if design.max_runs:
            return min(2, design.max_runs), design.max_runs
        if isinstance(high, CircuitModel):
            return 0, 0
        raise HemocalError(
            "design.runs: say how often to run `models.high`, as in `design: {runs: 2, max_runs: 5}`."
        )

    def _check_outputs(self) -> None:
        for output, entry in zip(self.outputs, self.observations.entries, strict=True):
            if output.measure in WALL_MEASURES:
                raise HemocalError(
                    f"observations.{entry}: {output.measure} can be predicted, but not observed."
                )
            if self.anatomy and output.measure is None:
                raise HemocalError(f"observations.{entry}: say what was measured, as in `pressure: inlet`.")
        if isinstance(self.high, TableModel):
            self.high.inputs(self.columns)
            self.high.outputs(self.outputs)
        for name, output in self.predicted.items():
            if name in self.settings.observations:
                raise HemocalError(
                    f"predictions.{name}: an observation has that name already. Choose another."
                )
            if not (self.high or self.models["low"]).gives(output):
                raise HemocalError(f"predictions.{name}: the model does not give this. Check what it is of.")

    def _check_methods(self) -> None:
        for name in self.methods:
            method = self.method(name)
            needs = {
                "a cheap `models.high`: it would make a 3D run for every sample": method.base == "high"
                and not isinstance(self.high, CircuitModel | FunctionModel),
                "`models.low`": method.needs_low and self.low is None,
                "`models.high` and `design.runs`": method.emulator
                and not (self.runs or isinstance(self.high, TableModel)),
                "a 3D case, or a 0D tree as `high` with one of the same outlets as `low`": method.base
                == "refit"
                and not self.refits,
            }
            for need in filter(needs.get, needs):
                raise HemocalError(f"methods: '{name}' needs {need}. Remove it from the list.")


def _outlet_areas(network: Network) -> dict[str, float]:
    """The mean section of each outlet's last vessel, from its inductance: L = density * length / area."""
    config = network.to_dict()
    density = config["simulation_parameters"].get("density", 1.06)
    return {
        vessel["boundary_conditions"]["outlet"]: density * vessel["vessel_length"] / inductance
        for vessel in config["vessels"]
        if "outlet" in vessel.get("boundary_conditions", {})
        and vessel.get("vessel_length")
        and (inductance := vessel["zero_d_element_values"].get("L"))
    }
