"""Tables of numbers, as spreadsheets and people save them."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError, suggest
from hemocal.files import read_text
from hemocal.numerals import NUMBER, parse_number
from hemocal.settings.units import UNITS, unit_at_end

MAX_CELLS = 5_000_000
_NUMBER = re.compile(NUMBER.replace(r"\.", "[.,]") + " ?%?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_HEADING = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]])?", re.DOTALL)
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


@dataclass(frozen=True)
class Table:
    path: Path
    headings: list[str]
    """Empty if the file has none."""
    rows: dict[int, list[str]]
    """By line number."""

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case and with or without a unit in brackets."""
        for same in (
            lambda heading: heading == name,
            lambda heading: _split(heading)[0].lower() == name.lower(),
        ):
            found = [index for index, heading in enumerate(self.headings) if same(heading)]
            if len(found) > 1:
                raise HemocalError(
                    f"{self.path} has {len(found)} columns called '{name}'. Rename all but one."
                )
            if found:
                return found[0]
        return None

    def index(self, name: str) -> int:
        if (found := self.find(name)) is None:
            mend = suggest(name, self.headings) if self.headings else "Add a row of headings."
            raise HemocalError(f"{self.path} has no column '{name}'. {mend}")
        return found

    def unit(self, index: int, kind: str) -> str:
        """That of `numbers`, as far as the heading tells."""
        if not self.headings or any(row[index].endswith("%") for row in self.rows.values()):
            return ""
        return _split(self.headings[index])[1] or unit_at_end(self.headings[index], kind)

    def numbers(self, index: int) -> Array:
        """A column, with NaN where a value is missing."""
        cells = {line: row[index] for line, row in self.rows.items()}
        marked = {mark: [line for line, cell in cells.items() if mark in cell] for mark in ".,%"}
        if marked["%"] and (
            bare := [n for n, cell in cells.items() if _NUMBER.fullmatch(cell) and "%" not in cell]
        ):
            raise HemocalError(
                f"{self.path}, line {bare[0]}: '{cells[bare[0]]}' lacks the % that other rows have."
            )
        if marked[","] and (marked["."] or not self._decimal_commas()):
            line = marked[","][0]
            raise HemocalError(
                f"{self.path}, line {line}: the comma in '{cells[line]}' could mark decimals or thousands. "
                "Write the numbers with a decimal point and no thousands separator."
            )
        if (
            marked["."]
            and all(_GROUPED.fullmatch(cells[line]) for line in marked["."])
            and self._decimal_commas()
        ):
            line = marked["."][0]
            raise HemocalError(
                f"{self.path}, line {line}: '{cells[line]}' has a point, while other columns have decimal commas. "
                "Write the numbers with no thousands separator."
            )
        return np.array([self._number(cell, line) for line, cell in cells.items()])

    def _decimal_commas(self) -> bool:
        """Whether some number's comma cannot be a thousands separator."""
        cells = (cell for row in self.rows.values() for cell in row if "," in cell)
        return any(_NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in cells)

    def _number(self, cell: str, line: int) -> float:
        if cell.lower() in _MISSING:
            return math.nan
        if (number := parse_number(cell.removesuffix("%").rstrip().replace(",", "."))) is None:
            raise HemocalError(f"{self.path}, line {line}: '{cell:.40}' is not a number.")
        return number / 100 if cell.endswith("%") else number


def read_table(path: Path) -> Table:
    """Commas, semicolons, tabs or spaces; title rows, comments and empty rows are passed over."""
    text = read_text(path).replace("\N{MINUS SIGN}", "-")
    lines = [line for line in text[:1_000_000].splitlines() if any(map(str.isdigit, line))][:200]
    delimiter = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)), " ")
    if text.count(delimiter) > MAX_CELLS:
        raise HemocalError(f"{path} has more than the limit of {MAX_CELLS:,} cells.")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise HemocalError(f"{path}, line {reader.line_num}: {error}.") from None
    rows = {line: row for line, row in numbered if any(row)}

    def is_data(row: list[str]) -> bool:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
        return numbers > 0 and 2 * numbers >= sum(map(bool, row)) and len(row) > 1 and not _is_comment(row)

    start = next((line for line, row in rows.items() if is_data(row)), None)
    if start is None:
        raise HemocalError(f"{path} holds no rows of numbers in two or more columns.")
    above = [row for line, row in rows.items() if line < start and sum(map(bool, row)) > 1]
    if (
        len(above) > 1
        and len(above[-1]) == len(above[-2])
        and all(_plain_unit(cell) is not None for cell in above[-1])
    ):
        units = above.pop()
        above[-1] = [
            f"{name} ({unit})" if (unit := _plain_unit(cell)) else name
            for name, cell in zip(above[-1], units, strict=True)
        ]
    rows = {line: row for line, row in rows.items() if line >= start and not _is_comment(row)}
    filled = sorted(
        {index for row in [*above[-1:], *rows.values()] for index, cell in enumerate(row) if cell}
    )
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    for line, row in rows.items():
        if any(row[width:]) or len(row) <= min(width - 1, filled[-1]):
            raise HemocalError(f"{path}, line {line}: {len(row)} cells, where other rows have {width}.")
    headings = (
        above[-1]
        if above and delimiter != " "
        else next((row for row in above[::-1] if len(row) == width), [])
    )
    if headings and (any(headings[width:]) or len(headings) <= filled[-1]):
        raise HemocalError(
            f"{path}, line {start}: {width} cells under {len(headings)} headings. "
            "With decimal commas, separate the columns by semicolons."
        )
    filled = [index for index in filled if index < width]
    return Table(
        path,
        [headings[index].lstrip("# ") for index in filled] if headings else [],
        {line: [row[index] for index in filled] for line, row in rows.items()},
    )


def _is_comment(row: list[str]) -> bool:
    """A spreadsheet's #DIV/0! or #N/A is a value gone wrong, and no comment."""
    return row[0].startswith("#") and not re.fullmatch(r"#([A-Z/0]+[!?]|N/A)", row[0])


def _plain_unit(cell: str) -> str | None:
    """None unless the cell could stand in a row of units under the headings."""
    unit = cell.strip("()[]- ")
    return unit if any(unit.lower() == known.lower() for kind in UNITS.values() for known in kind) else None


def _split(heading: str) -> tuple[str, str]:
    """'Pressure (mmHg)' gives ('Pressure', 'mmHg')."""
    match = _HEADING.fullmatch(heading)
    assert match
    return match[1], match[2] or ""
