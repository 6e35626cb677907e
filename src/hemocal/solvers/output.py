"""A folder of the solver's output: its boundary tables, its convergence history and its VTU files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError
from hemocal.files import write_text
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case

HISTORY_FILE = "histor.dat"
STANDIN_MARK = "hemocal stand-in: not a 3D result"
"""In the first lines of every file of results that the stand-in writes."""

_TABLES = ("B_*_Pressure_average.txt", "B_*_Velocity_flux.txt")
_ITERATION = re.compile(r"^ *(?:NS|CM|FS) (\d+)-\d+s? +\S+ +[\[!] *\S+ +(\S+) +(\S+) ", re.MULTILINE)


@dataclass(frozen=True)
class CapSeries:
    """Cap values in CGS units: a row for each step, and a column for the inlet and each outlet."""

    steps: Array
    times: Array
    pressure: Array
    flow: Array
    """Outward."""

    def first(self, count: int) -> "CapSeries":
        return CapSeries(self.steps[:count], self.times[:count], self.pressure[:count], self.flow[:count])


class OutputFolder:
    def __init__(self, folder: Path, case: Case) -> None:
        self.folder, self.case = folder, case

    @property
    def tables(self) -> list[Path]:
        """Of pressure and of flow, or none unless there are both."""
        found = [min(self.folder.glob(pattern), default=None) for pattern in _TABLES]
        return [] if None in found else [path for path in found if path]

    def snapshots(self) -> dict[int, Path]:
        """The VTU files, in the order of their steps."""
        prefix = xml.word(self.case.general, "Name_prefix_of_saved_VTK_files")
        return self._numbered(rf"{re.escape(prefix)}_(\d+)\.vtu")

    def restart_files(self) -> dict[int, Path]:
        return self._numbered(r"stFile_(\d+)\.bin")

    def read_tables(self) -> CapSeries | None:
        """The rows that both tables have. Where a restart went back, the later rows count."""
        tables = [self._rows(path)[1] for path in self.tables]
        steps = sorted(tables[0].keys() & tables[1].keys()) if tables else []
        if not steps:
            return None
        width, columns = len(self.case.table_faces), [self.case.table_faces.index(c) for c in self.case.caps]
        try:
            pressure, flow = (np.loadtxt([rows[step] for step in steps], ndmin=2) for rows in tables)
        except ValueError as error:
            raise HemocalError(f"A boundary table in {self.folder} is damaged: {error}") from None
        times = pressure[:, 1] if pressure.shape[1] > width else self.case.times(np.array(steps))
        return CapSeries(
            np.array(steps), times, pressure[:, -width:][:, columns], flow[:, -width:][:, columns]
        )

    def residuals(self) -> dict[int, float]:
        """What each step's last iteration left of its first residual, or of the run's if that is less."""
        files = [*self._numbered(r"histor_(\d+)\.dat").values(), *self.folder.glob(HISTORY_FILE)]
        text = "\n".join(path.read_text(errors="replace") for path in files)
        return {int(step): min(float(own), float(first)) for step, own, first in _ITERATION.findall(text)}

    def rewind(self, step: int) -> None:
        """Leaves the folder as it was after `step`, so that the solver can go on from there."""
        for path in self.tables:
            header, rows = self._rows(path)
            write_text(path, "".join(header + [row for number, row in rows.items() if number <= step]))
        for number, path in self.snapshots().items():
            if number > step:
                path.unlink()
        for path in self.folder.glob("stFile_*.bin"):
            path.unlink()
        for path in self.folder.glob(HISTORY_FILE):  # the solver would overwrite it
            path.rename(self.folder / f"histor_{len(list(self.folder.glob('histor_*.dat'))) + 1}.dat")

    def is_standin(self) -> bool:
        for path in self.tables or self.snapshots().values():
            with path.open("rb") as stream:
                if STANDIN_MARK.encode() in stream.read(1000):
                    return True
        return False

    def _numbered(self, pattern: str) -> dict[int, Path]:
        names = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208 (polled, so kept quick)
        found = sorted((int(match[1]), name) for name in names if (match := re.fullmatch(pattern, name)))
        return {number: self.folder / name for number, name in found}

    def _rows(self, path: Path) -> tuple[list[str], dict[int, str]]:
        """The header's lines, and each step's line.

        Older builds write no step or time, and make the faces' areas the first row.
        """
        header: list[str] = []
        rows: dict[int, str] = {}
        faces, has_areas = self.case.table_faces, False
        for line in path.read_text(errors="replace").splitlines(keepends=True):
            cells = line.split()
            if not line.endswith("\n") or (rows and not cells):
                continue  # empty, or still being written
            if not cells or not re.fullmatch(r"[+-]?(\d[\d.]*(e[+-]?\d+)?|nan|inf)", cells[0], re.IGNORECASE):
                if set(faces) <= set(cells) and tuple(cells[-len(faces) :]) != faces:
                    raise HemocalError(f"{path} lists other faces than solver.xml, or in another order.")
                has_areas |= line.startswith("face areas")
                header.append(line)
            elif len(cells) == len(faces) + 2 and cells[0].isdigit():
                while rows and next(reversed(rows)) >= int(cells[0]):
                    rows.popitem()
                rows[int(cells[0])] = line
            elif len(cells) == len(faces) and not has_areas and not rows:
                has_areas = True
                header.append(line)
            elif len(cells) == len(faces) and not cells[0].isdigit():
                rows[len(rows) + 1] = line
        return header, rows
