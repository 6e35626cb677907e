"""The study's measurements as arrays: one column per observed number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError, suggest
from hemocal.quantities import Output, resolve
from hemocal.repeats import check_scatter
from hemocal.settings.quantities import Observation
from hemocal.settings.study import StudyFile
from hemocal.settings.units import LARGEST, convert, unit_size
from hemocal.sites import Sites
from hemocal.tables import Table, read_table


@dataclass(frozen=True)
class Observations:
    outputs: list[Output]
    entries: list[str]
    """For each column, the study's entry that it belongs to. A waveform has many columns."""
    readings: Array
    """(repeats, m), with NaN where there is none."""
    covariance: Array
    """(m, m), of one reading."""


def read_observations(settings: StudyFile, sites: Sites, folder: Path, period: float | None) -> Observations:
    outputs, entries, readings, blocks = [], [], [], []
    for name, observation in settings.observations.items():
        output = resolve(name, observation, sites, f"observations.{name}")
        if observation.waveform:
            try:
                times, values, covariance = _waveform(observation, folder / observation.waveform, period)
            except (HemocalError, ValueError) as error:
                raise HemocalError(f"observations.{name}.waveform: {error}") from None
            outputs += [replace(output, name=f"{name} at {time:g} s", time=float(time)) for time in times]
            readings += [[value] for value in values]
        else:
            repeats = observation.readings
            covariance = np.array([[observation.spread(float(np.mean(repeats))) ** 2 if repeats else 1.0]])
            check_scatter(np.array(repeats), np.sqrt(covariance.item()), f"observations.{name}")
            outputs.append(output)
            readings.append(repeats)
        entries += [name] * len(covariance)
        blocks.append(covariance)

    if not any(readings):
        raise HemocalError("observations: none has a `value`. Fill in at least one measurement.")
    table = np.full((max(map(len, readings)), len(outputs)), np.nan)
    for column, repeats in enumerate(readings):
        table[: len(repeats), column] = repeats
    return Observations(outputs, entries, table, _joined(blocks, entries, settings.correlations))


def column_in_unit(table: Table, index: int, kind: str, stated: str | None = None) -> Array:
    """A column in hemocal's unit, by the unit in its heading or the one `stated` in the study file."""
    try:
        sizes = {
            unit_size(unit, kind) for unit in (table.unit(index, kind), stated) if unit and kind != "number"
        }
    except ValueError as error:
        raise HemocalError(f"{table.path}, column '{table.headings[index]}': {error}") from None
    if len(sizes) > 1:
        raise HemocalError(
            f"{table.path} says {table.unit(index, kind)}, but `unit` says {stated}. Correct one."
        )
    values = table.numbers(index) * next(iter(sizes), 1.0)
    if (implausible := np.abs(values) > LARGEST.get(kind, np.inf)).any():
        raise HemocalError(
            f"{table.path}, line {list(table.rows)[implausible.argmax()]}: {values[implausible][0]:g} is too "
            f"large for a {kind}. Correct it, or add the unit to the heading '{table.headings[index]}'."
        )
    return values


def _waveform(observation: Observation, path: Path, period: float | None) -> tuple[Array, Array, Array]:
    if period is None:
        raise HemocalError("A waveform needs a solver.xml or a 0D model.")
    table = read_table(path)
    if observation.column is None and len(next(iter(table.rows.values()))) != 2:
        raise HemocalError(
            f"{path} must have two columns, time and value. Or name the value's with `column`."
        )
    when = next((index for index in map(table.find, ("time", "t")) if index is not None), 0)
    what = table.index(observation.column) if observation.column else 1 - when
    times = column_in_unit(table, when, "time")
    values = column_in_unit(table, what, observation.kind, observation.unit)
    observation.check_units(f"0 {observation.unit or table.unit(what, observation.kind)}")
    timed = np.isfinite(times)
    times, values, lines = times[timed], values[timed], np.array(list(table.rows))[timed]
    if (present := np.isfinite(values)).sum() < 2:
        raise HemocalError(f"{path} has fewer than two rows with a time and a value.")
    if (np.diff(times) <= 0).any():
        raise HemocalError(f"{path}, line {lines[1:][np.diff(times) <= 0][0]}: the times must increase.")
    times, values = _in_model_time(times, observation, path, period)[present], values[present]
    in_cycle = np.flatnonzero(times - times[0] < period * (1 - 1e-6))
    chosen = in_cycle[np.unique(np.linspace(0, len(in_cycle) - 1, observation.points).round().astype(int))]
    memory = convert(observation.correlation_time, "time") if observation.correlation_time else period / 4
    lags = np.abs(times[chosen, None] - times[chosen])
    return (
        times[chosen],
        values[chosen],
        observation.spread(np.abs(values).mean()) ** 2 * np.exp(-lags / memory),
    )


def _in_model_time(times: Array, observation: Observation, path: Path, period: float) -> Array:
    """A beat of another length, compared instant by instant, would look like another compliance."""
    cycle = convert(observation.cycle, "time") if observation.cycle else period
    span, step = np.ptp(times), np.diff(times).max()
    if span > 1.05 * cycle or (not observation.cycle and span + 1.5 * step < 0.97 * cycle):
        owner = "`cycle` is" if observation.cycle else "the model's cycle lasts"
        raise HemocalError(
            f"{path} spans {span:g} s, but {owner} {cycle:g} s. Give one beat, in seconds or under a heading such "
            "as 'time (ms)'. For another heart rate, or a part of a beat, state the beat's length as `cycle`."
        )
    return times * (period / cycle)


def _joined(
    blocks: Sequence[Array], entries: list[str], correlations: Sequence[tuple[str, str, float]]
) -> Array:
    covariance, start = np.zeros((len(entries), len(entries))), 0
    for block in blocks:
        end = start + len(block)
        covariance[start:end, start:end], start = block, end
    single = [name for name in entries if entries.count(name) == 1]
    for *pair, correlation in correlations:
        for name in map(str, pair):
            if name not in single or pair[0] == pair[1]:
                raise HemocalError(
                    f"correlations: '{name}' is not another single observation. {suggest(name, single)}"
                )
        a, b = (entries.index(str(name)) for name in pair)
        covariance[a, b] = covariance[b, a] = correlation * np.sqrt(covariance[a, a] * covariance[b, b])
    spread = np.sqrt(np.diag(covariance))
    if np.linalg.eigvalsh(covariance / np.outer(spread, spread))[0] <= 1e-10:
        raise HemocalError("correlations: these cannot all hold, so the covariance is singular. Weaken them.")
    return covariance
