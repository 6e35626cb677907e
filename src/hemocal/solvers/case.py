"""A 3D case: what its solver.xml means, checked for all that the solver would run wrongly in silence."""

import copy
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError, suggest
from hemocal.files import write_text
from hemocal.solvers import conditions
from hemocal.solvers import document as xml
from hemocal.solvers.coupling import INTERFACE, Coupling
from hemocal.solvers.identity import case_key
from hemocal.solvers.outlets import Block, value_keys
from hemocal.waveforms import Slot

SOLVER_XML = "solver.xml"
INFLOW_FILE = "inflow.flow"
COUPLING_FILE = "svzerod_3Dcoupling.json"
MIN_STEPS_PER_CYCLE = 16


class Case:
    """One inlet with a prescribed flow, lumped outlets, and walls. CGS units."""

    def __init__(self, root: Element, folder: Path) -> None:
        self.root, self.folder = root, folder
        # A result to start from would override every checkpoint, and the periodic state does not need it.
        xml.remove(self.general, "Simulation_initialization_file_path")
        self.files = self._find_files()
        self.rigid = self.equation.get("type") == "fluid"
        self._conditions = conditions.by_face(root, self.equation)
        self.inlet = conditions.find_inlet(self._conditions)
        self.mesh = next(mesh for mesh in root.findall("Add_mesh") if self.inlet in _face_names(mesh))
        self.faces = _face_names(self.mesh)
        self.table_faces = _face_names(root)
        """The faces of all meshes, in the order of the boundary tables' columns."""
        self.outlets, self.walls = conditions.outlets_and_walls(
            root, self._conditions, self.faces, self.inlet
        )
        self.flow = conditions.read_inflow(self._conditions[self.inlet], folder, self.rigid)
        self.period = self.flow.period
        self._read_physics()

        outlets = {face: self._conditions[face] for face in self.outlets}
        self.coupling = conditions.read_coupling(self.equation, outlets, folder, self.period)
        coupled = self.coupling.blocks if self.coupling else {}
        self.outlet_blocks = {
            face: coupled.get(face) or conditions.read_outlet(outlets[face]) for face in outlets
        }
        self.kinds = {face: kind for face, (kind, _) in self.outlet_blocks.items()}
        self.values: dict[Slot, float] = {
            (face, key): float(values[key])
            for face, (kind, values) in self.outlet_blocks.items()
            for key in value_keys(kind)
        }
        self.blocks_with(self.values)

    @classmethod
    def from_file(cls, path: str | Path, folder: Path | None = None) -> Self:
        """Relative paths in the file start at `folder`, by default the file's own."""
        folder = (folder or Path(path).parent).absolute()
        root = xml.read_document(Path(path), folder)
        try:
            return cls(root, folder)
        except HemocalError as error:
            raise HemocalError(f"{path}: {error}") from None

    @property
    def general(self) -> Element:
        return xml.child(self.root, xml.GENERAL)

    @property
    def equation(self) -> Element:
        equation = self.root.find("Add_equation")
        if equation is None or equation.get("type") not in ("fluid", "CMM", "FSI"):
            raise HemocalError("The first <Add_equation> must be of type fluid, CMM or FSI.")
        return equation

    @property
    def caps(self) -> tuple[str, ...]:
        return (self.inlet, *self.outlets)

    @property
    def inflow(self) -> tuple[Array, Array]:
        """Times from 0 to the period, and the flow into the inlet as the solver imposes it."""
        times = np.linspace(0, self.period, max(200, 16 * self.flow.modes) + 1)
        return times, -self.flow.at(times)

    def times(self, steps: Array | int) -> Array:
        """The solver's clock after these steps. Its initial steps are a tenth as long."""
        short = int(xml.word(self.general, "Number_of_initialization_time_steps", "0"))
        return (steps - 0.9 * np.minimum(steps, short)) * self.time_step

    def key(self, cache_dir: Path) -> str:
        """A SHA-256 of all that decides the periodic solution, but for the outlets' values."""
        return case_key(self, cache_dir)

    def blocks_with(self, values: Mapping[Slot, float]) -> dict[str, Block]:
        blocks = {face: (kind, dict(numbers)) for face, (kind, numbers) in self.outlet_blocks.items()}
        for (face, key), value in values.items():
            if face not in blocks:
                raise HemocalError(f"The 3D case has no outlet '{face}'. {suggest(face, blocks)}")
            if key not in (keys := value_keys(self.kinds[face])):
                raise HemocalError(f"The outlet '{face}' has no value '{key}'. {suggest(key, keys)}")
            may_be_zero = key in ("Rp", "Ra1", "Ca")
            if not math.isfinite(value) or not (key[0] == "P" or value > 0 or (value == 0 and may_be_zero)):
                raise HemocalError(f"{key} of '{face}' is {value:g}. It must be a positive number.")
            blocks[face][1][key] = float(value)
        return blocks

    def edited(self, values: Mapping[Slot, float]) -> tuple[Element, Coupling | None]:
        """Copies of the XML tree and of the coupled model, with these outlet values."""
        root, blocks = copy.deepcopy(self.root), self.blocks_with(values)
        for face, condition in conditions.by_face(root, xml.child(root, "Add_equation")).items():
            if face in blocks and blocks[face] != self.outlet_blocks[face]:
                conditions.write_outlet(condition, blocks[face], self.period)
        return root, self.coupling.with_blocks(blocks) if self.coupling else None

    def with_values(self, values: Mapping[Slot, float]) -> dict[str, str]:
        """The texts of solver.xml and its companions, by file name, with only these numbers changed."""
        root, coupling = self.edited(values)
        companions = self.companions(root, coupling)
        return {SOLVER_XML: xml.to_text(root)} | companions

    def write(self, values: Mapping[Slot, float], folder: Path, movable: Path) -> None:
        """Those files, ready to run in `folder`. Links into `movable`, which holds `folder`, are relative.

        The mesh is linked under its own paths, so that the XML also fits the case's own folder, and so that
        the solver never sees a space in a path.
        """
        root, coupling = self.edited(values)
        companions = self.companions(root, coupling)
        for element in [*xml.file_elements(root), *root.findall(f".//{INTERFACE}/Shared_library")]:
            named, source = xml.locate(element, Path()), xml.locate(element, self.folder).resolve()
            if named.is_absolute() or str(named) in companions or not source.exists():
                continue
            element.text = "/".join(part for part in named.parts if part != "..")
            (link := folder / element.text).parent.mkdir(parents=True, exist_ok=True)
            inside = source.is_relative_to(movable.resolve())
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(source, link.parent.resolve()) if inside else source)
        for name, text in ({SOLVER_XML: xml.to_text(root)} | companions).items():
            write_text(folder / name, text)

    def companions(self, root: Element, coupling: Coupling | None) -> dict[str, str]:
        """Clean texts of the inflow and the coupled model, by file name. `root` is pointed at them."""
        equation = xml.child(root, "Add_equation")
        inlet = conditions.by_face(root, equation)[self.inlet]
        texts = {}
        if xml.choice(inlet, "Time_dependence") == "Unsteady":
            xml.assign(inlet, Temporal_values_file_path=INFLOW_FILE)
            xml.remove(inlet, "Fourier_coefficients_file_path")
            texts[INFLOW_FILE] = self.flow.text()
        if coupling:
            xml.assign(xml.child(equation, INTERFACE), Configuration_file=COUPLING_FILE)
            texts[COUPLING_FILE] = json.dumps(coupling.config, indent=1) + "\n"
        return texts

    def _find_files(self) -> tuple[Path, ...]:
        for mesh in self.root.findall("Add_mesh"):
            for owner in [mesh, *mesh.findall("Add_face")]:
                if not xml.word(owner, tag := "Mesh_file_path" if owner is mesh else "Face_file_path"):
                    raise HemocalError(f"'{owner.get('name')}' has no <{tag}>. Add one.")
        files = {xml.locate(element, self.folder): element.tag for element in xml.file_elements(self.root)}
        for path, tag in files.items():
            if not os.path.isfile(path):  # noqa: PTH113 (unlike Path.is_file, it never raises)
                raise HemocalError(f"<{tag}> names {path}, which is not a file. Correct the path.")
        return tuple(files)

    def _read_physics(self) -> None:
        self.time_step = float(xml.word(self.general, "Time_step_size", "0"))
        if not self.period / 1e7 < self.time_step <= self.period / MIN_STEPS_PER_CYCLE:
            raise HemocalError(
                f"<Time_step_size> is {self.time_step:g} s. It must cut the inflow's period, "
                f"{self.period:g} s, into at least {MIN_STEPS_PER_CYCLE} steps (and at most 10 million)."
            )
        self.steps_per_cycle = round(self.period / self.time_step)
        fluid = next((part for part in self.equation.iter() if part.find("Viscosity") is not None), None)
        if fluid is None:
            raise HemocalError("The fluid has no <Viscosity>. Blood's is about 0.04 poise.")
        self.density = float(xml.word(fluid, "Density") or xml.word(fluid, "Fluid_density", "0"))
        tags = ("Value", "Limiting_high_shear_rate_viscosity", "Asymptotic_viscosity_parameter")
        self.viscosity = float(next(filter(None, (xml.word(fluid, f"Viscosity/{tag}") for tag in tags)), 0))
        if not 0.5 <= self.density <= 2 or self.viscosity <= 0:
            raise HemocalError(
                f"The fluid's density is {self.density:g} and its viscosity {self.viscosity:g}. The case "
                "must be in CGS units, in which blood has about 1.06 and 0.04."
            )
        if xml.word(self.general, "Number_of_spatial_dimensions", "3") != "3":
            raise HemocalError("<Number_of_spatial_dimensions> must be 3.")
        if xml.word(self.general, "Simulation_requires_remeshing") in ("true", "1"):
            raise HemocalError("Remeshing is not supported. Turn <Simulation_requires_remeshing> off.")


def _face_names(parent: Element) -> tuple[str, ...]:
    return tuple(face.get("name", "") for face in parent.iter("Add_face"))
