"""The `observations`, `predictions` and `planes` sections: numbers read off a run, in clinical words."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hemocal.errors import suggest
from hemocal.settings.section import Section
from hemocal.settings.selection import Selection, as_list
from hemocal.settings.units import LARGEST, Amount, check_units_stated, convert, unit_size

# What can be read off a run: its kind of unit, and the statistics that it allows.
MEASURES = {
    "pressure": ("pressure", ("max", "min", "mean", "cuff_mean", "pulse")),
    "flow": ("flow", ("mean", "max", "min")),
    "flow_fraction": ("fraction", ("mean",)),
    "gradient": ("pressure", ("mean", "peak_to_peak", "max")),
    "pressure_ratio": ("fraction", ("mean",)),
    "wall_shear_stress": ("stress", ("mean", "max")),
    "osi": ("fraction", ("mean", "max")),
}
_CLINICAL_WORDS = {"systolic": "max", "peak": "max", "diastolic": "min", "pulse_pressure": "pulse"}
_MISSING = ("", "nan", ".nan", "na", "n/a", "missing", "none")


class Plane(Section):
    origin: tuple[float, float, float]
    """A point inside the vessel, in the mesh's coordinates (cm)."""
    normal: tuple[float, float, float]
    """Either way along the vessel. Flow counts as positive away from the inlet, and in a loop along this."""
    vessel: str | None = None
    """The 0D vessel that answers for it. Default: one of its name, or one that feeds the outlets beyond it."""

    @field_validator("normal")
    @classmethod
    def _has_direction(cls, normal: tuple[float, float, float]) -> tuple[float, float, float]:
        if not any(normal):
            raise ValueError("The normal cannot be zero.")
        return normal


class Quantity(Section):
    pressure: str | None = None
    """Pressure at `inlet`, an outlet, a 0D vessel or a plane."""
    flow: Selection | None = None
    """Flow at such a site, or summed over a group of outlets."""
    flow_fraction: Selection | None = None
    """The share of the mean inflow that passes these sites."""
    gradient: tuple[str, str] | None = None
    """Pressure at the first site minus pressure at the second."""
    pressure_ratio: tuple[str, str] | None = None
    """Mean pressure at the first site over that at the second, as for FFR."""
    wall_shear_stress: Annotated[tuple[str, ...], BeforeValidator(as_list)] | None = None
    """Time-averaged wall shear stress on these wall faces. 3D only."""
    osi: Annotated[tuple[str, ...], BeforeValidator(as_list)] | None = None
    """Oscillatory shear index on these wall faces. 3D only."""
    statistic: str | None = None
    """For a pressure, and required: `systolic` (`max`), `diastolic` (`min`), `mean`, `cuff_mean` or `pulse`.
    For a flow: `mean`, `peak` or `min`. For a gradient: `mean`, `peak_to_peak` or `max` (instantaneous).
    On a wall: `mean` or `max` over its area."""
    column: str | None = None
    """For a function, which of its outputs this is, from 0 (default: in order). For a table, the column's
    heading (default: this entry's name)."""

    @property
    def measure(self) -> str | None:
        return next((key for key in MEASURES if getattr(self, key) is not None), None)

    @property
    def kind(self) -> str:
        return MEASURES[self.measure][0] if self.measure else "number"

    @field_validator("statistic")
    @classmethod
    def _plain_word(cls, word: str | None) -> str | None:
        word = word and word.lower().replace("-", "_").replace(" ", "_")
        return _CLINICAL_WORDS.get(word or "", word)

    @model_validator(mode="after")
    def _check_measure(self) -> Self:
        given = [key for key in MEASURES if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"Give one of `{'` and `'.join(given)}`; make a second entry for the other.")
        allowed = MEASURES[given[0]][1] if given else ()
        if self.statistic and self.statistic not in allowed:
            if not given:
                raise ValueError("Say what the statistic is of, as in `pressure: inlet`.")
            words = [*allowed, *(word for word, meaning in _CLINICAL_WORDS.items() if meaning in allowed)]
            raise ValueError(
                f"'{self.statistic}' is no statistic of a {given[0]}. {suggest(self.statistic, words)}"
            )
        if self.pressure and not self.statistic and not getattr(self, "waveform", None):
            raise ValueError("Add `statistic`: systolic, diastolic, mean, cuff_mean or pulse.")
        return self


def _readings(value: Any) -> list[Any]:
    return [reading for reading in as_list(value) if str(reading).lower() not in _MISSING]


class Observation(Quantity):
    value: Annotated[tuple[Amount, ...], BeforeValidator(_readings)] = ()
    """The measurement, or a list of repeats. Left empty, it is missing: predicted, but not fitted."""
    std: Amount | None = None
    """The standard deviation of one measurement. `5%` is relative to the value, unless the value is itself
    in percent: `45%` with `2%` is 0.45 with 0.02."""
    waveform: str | None = None
    """A CSV file of time (s) and value over one cycle, in place of `value` and `statistic`."""
    cycle: Amount | None = None
    """How long the waveform's beat lasts. It is stretched to the model's cycle, and may then cover only a part."""
    unit: str | None = None
    """The waveform's unit, if its heading does not give it and it is not mmHg or mL/s."""
    correlation_time: Amount | None = None
    """How long a waveform's errors stay alike (they decay exponentially). Default: a quarter of the cycle."""
    points: int = Field(default=24, ge=2, le=200)
    """At most this many of the waveform's rows are used, evenly spread."""

    @property
    def readings(self) -> list[float]:
        return [convert(reading, self.kind) for reading in self.value]

    def spread(self, typical: float) -> float:
        """`std` in hemocal's unit, for a measurement of about `typical`."""
        if self.std is None:
            return math.nan
        if self._is_relative:
            return abs(typical) * convert(self.std, "fraction")
        return convert(self.std, self.kind)

    def check_units(self, *others: str) -> None:
        """Refuses a bare number beside one in another unit. `others` are further values of this kind."""
        stated = [self.std] if self.std and not self._is_relative else []
        check_units_stated([*self.value, *stated, *others], self.kind)

    @property
    def _is_relative(self) -> bool:
        return "%" in (self.std or "") and not any("%" in reading for reading in self.value)

    @model_validator(mode="after")
    def _check_measurement(self) -> Self:
        readings = self.readings
        self.check_units()
        if self.waveform:
            if readings or self.statistic or self.measure not in ("pressure", "flow", "gradient"):
                raise ValueError(
                    "A `waveform` is of a pressure, flow or gradient, with no `value` or `statistic`."
                )
            unit_size(self.unit or "", self.kind)
            if min(convert(time or "1", "time") for time in (self.cycle, self.correlation_time)) <= 0:
                raise ValueError("`cycle` and `correlation_time` must be above 0.")
        elif self.unit or self.cycle or self.correlation_time:
            raise ValueError(
                "`unit`, `cycle` and `correlation_time` belong to a `waveform`. Write a unit after its value."
            )
        if self.kind == "fraction" and any(abs(reading) > LARGEST["fraction"] for reading in readings):
            raise ValueError(
                f"`value` {self.value[0]} is not a fraction. For percent, write {self.value[0]}%."
            )
        if self.kind == "pressure" and any(abs(reading) > LARGEST["pressure"] for reading in readings):
            raise ValueError(f"`value` {self.value[0]} is over 1,000 mmHg. Add its unit, as in dyn/cm^2.")
        if (readings or self.waveform) and not self.spread(sum(readings) if readings else 1) > 0:
            raise ValueError("Give `std`, the measurement's standard deviation, above 0.")
        return self


class Prediction(Quantity):
    threshold: Amount | None = None
    """Adds the probability of exceeding this value."""
    under: Literal["posterior", "prior"] = "posterior"
    """`posterior` or `prior`."""
    proxy: Quantity | None = None
    """A related quantity for the models that cannot give this one, such as a flow for wall shear stress."""

    @property
    def limit(self) -> float | None:
        return None if self.threshold is None else convert(self.threshold, self.kind)

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        _ = self.limit
        return self
