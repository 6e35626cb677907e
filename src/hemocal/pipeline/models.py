"""The four kinds of model that a study can name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hemocal.arrays import Array, Model, as_matrix, evaluate
from hemocal.circuits.circuit import Circuit
from hemocal.circuits.network import Network
from hemocal.errors import HemocalError
from hemocal.files import file_digest
from hemocal.observations import column_in_unit
from hemocal.parameters import Column, Parameterisation
from hemocal.quantities import WALL_MEASURES, Output, measure
from hemocal.settings.quantities import MEASURES
from hemocal.solvers.case import Case
from hemocal.tables import Table
from hemocal.waveforms import Aliased, Values, Waves


@dataclass(frozen=True)
class CaseModel:
    """A 3D case. Its runs are bought, and kept in the store."""

    name: str
    case: Case
    key: str
    parameterisation: Parameterisation

    def gives(self, output: Output) -> bool:
        return output.measure is not None


@dataclass(frozen=True)
class CircuitModel:
    name: str
    network: Network
    key: str
    parameterisation: Parameterisation
    plane_sites: Mapping[str, str]
    """The vessel that answers for each plane."""

    @cached_property
    def circuit(self) -> Circuit:
        return Circuit(self.network)

    def gives(self, output: Output) -> bool:
        return output.measure not in (None, *WALL_MEASURES)

    def waves(self, values: Values) -> Waves:
        return Aliased(self.circuit.solve(values=values), self.plane_sites)

    def at_values(self, outputs: Sequence[Output], values: Values) -> Array:
        return measure(outputs, self.waves(values))

    def model(self, outputs: Sequence[Output]) -> Model:
        return lambda x: self.at_values(outputs, self.parameterisation(x))


@dataclass(frozen=True)
class FunctionModel:
    name: str
    function: Model
    key: str
    order: Sequence[str]
    """What its columns are, unless an entry's `column` says otherwise: the observations, then the predictions."""

    def gives(self, output: Output) -> bool:
        return True

    def returns(self, output: Output, x: Array) -> bool:
        """Whether it has a column for `output`, which takes a call at `x` to find out."""
        column = self._column(output)
        return column.isdecimal() and int(column) < evaluate(self.function, x, f"models.{self.name}").shape[1]

    def model(self, outputs: Sequence[Output]) -> Model:
        return lambda x: self.pick(outputs, evaluate(self.function, x, f"models.{self.name}"))

    def run(self, x: Array) -> list[dict[str, float] | None]:
        """Each run's results by column, or None where they are not all finite."""
        y = as_matrix(self.function(x.copy()), f"The output of models.{self.name}", len(x), finite=False)
        return [
            {str(j): value for j, value in enumerate(row.tolist())} if np.isfinite(row).all() else None
            for row in y
        ]

    def pick(self, outputs: Sequence[Output], y: Array) -> Array:
        columns = list(map(self._column, outputs))
        for output, column in zip(outputs, columns, strict=True):
            if not column.isdecimal() or int(column) >= y.shape[1]:
                raise HemocalError(
                    f"models.{self.name} returns {y.shape[1]} column(s), so it has no column {column} for "
                    f"'{output.name}'. Return one for each observation, or give `column`, counted from 0."
                )
        if y.shape[1] > len(self.order) and not any(output.column for output in outputs):
            raise HemocalError(
                f"models.{self.name} returns {y.shape[1]} columns for {len(self.order)} quantities. Give each "
                "observation its `column`, counted from 0."
            )
        return y[:, list(map(int, columns))]

    def _column(self, output: Output) -> str:
        return output.column or str(self.order.index(output.name))


@dataclass(frozen=True)
class TableModel:
    """Finished runs: a column for each parameter and each quantity."""

    name: str
    table: Table

    @cached_property
    def key(self) -> str:
        return file_digest(self.table.path)

    def gives(self, output: Output) -> bool:
        return self.table.find(output.column or output.name) is not None

    def inputs(self, columns: Sequence[Column], optional: bool = False) -> Array:
        """(n, d). If `optional`, a parameter that the table lacks is a column of NaN."""
        x = np.full((len(self.table.rows), len(columns)), np.nan)
        for index, column in enumerate(columns):
            if optional and self.table.find(column.name) is None:
                continue
            x[:, index] = values = column_in_unit(
                self.table, self.table.index(column.name), column.parameter.kind
            )
            if (bad := np.isnan(values) | (column.parameter.log & (values <= 0))).any():
                raise HemocalError(
                    f"{self.table.path}, line {list(self.table.rows)[bad.argmax()]}: '{column.name}' needs a value"
                    f"{' above 0, since its prior is logarithmic' if column.parameter.log else ''}."
                )
        return x

    def outputs(self, outputs: Sequence[Output]) -> Array:
        """(n, m), with NaN where a run gave no value."""
        kinds = [MEASURES[output.measure][0] if output.measure else "number" for output in outputs]
        indices = [self.table.index(output.column or output.name) for output in outputs]
        return np.column_stack(
            [column_in_unit(self.table, i, kind) for i, kind in zip(indices, kinds, strict=True)]
        )


StudyModel = CaseModel | CircuitModel | FunctionModel | TableModel
