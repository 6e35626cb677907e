"""The periodic state of a vessel tree by harmonic balance, compiled with Numba.

At one harmonic the tree is a linear circuit. Everything below a row draws the flow Y p - J at pressure p,
so a pass from the outlets to the inlet finds each row's Y and J, and a pass back finds p and q. The one
nonlinear term, the stenosis loss S |q| q, is split into a resistance and a pressure source. Both are
computed in time from the last flows, until the loss that they stand for no longer changes.

Harmonics are solved in bands. Only the first is iterated; the others see the stenoses as resistances.
A band, not the batch, is the vector dimension: a sample then stays in cache, takes as many iterations as
it needs, and cannot depend on its neighbours.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from hemocal.arrays import Array

BAND = 32
PRESSURE, INFLOW, OUTFLOW = range(3)
"""What is known of each row: the pressure at its downstream end, and the flow at either end."""

_TIMES = 80
_TOLERANCE = 1e-5
"""Of the inlet's r.m.s. pressure, so about 0.001 mmHg."""
_QUICK_ITERATIONS = 8
_MAX_ITERATIONS = 200
_TILE = 32
"""Rows per matrix product: few enough that BLAS starts no threads."""
_LEAST_RESISTANCE = 1e-6
"""Keeps the admittance of a short-circuited outlet finite."""

_angles = np.outer(np.arange(BAND), np.arange(_TIMES)) * (2 * np.pi / _TIMES)
_waves = np.stack([np.cos(_angles), -np.sin(_angles)], axis=1).reshape(2 * BAND, _TIMES)
_TO_TIME = _waves * np.where(np.arange(2 * BAND) < 2, 1.0, 2.0)[:, None]
_TO_HARMONICS = np.ascontiguousarray(_waves.T / _TIMES)


class Tree(NamedTuple):
    """Row 0 is the inlet, then come the segments, each after its parent, and then the outlets.

    Spectra are the coefficients c_k of sum(c_k exp(2 pi i k t / T)), for k >= 0.
    """

    parents: Array
    """(rows,)"""
    numbers: Array
    """(rows, 6). A segment has R, C, L and S. An outlet is a ladder: R1, C1, R2, C2, R3, distal pressure."""
    squeeze: Array
    """(outlets, harmonics): the spectrum of the pressure outside C2, which is the heart muscle's."""
    inflow: Array
    """(harmonics,)"""
    start: Array
    """(rows, BAND): the flows to start from."""
    frequency: float
    """2 pi / T"""


def _compiled(function: Callable[..., Any]) -> Any:
    # Numba caches beside this file or, failing that, in the user's cache folder.
    return numba.njit(
        function, cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"}
    )


@_compiled
def solve_batch(
    tree: Tree, places: Array, samples: Array, probes: Array, spectra: Array, means: Array, converged: Array
) -> None:
    """Solves for each row of `samples`, whose columns replace `tree.numbers.flat[places]`.

    Fills `spectra` (probes, n, harmonics) for each (quantity, row) of `probes`, the mean flows `means`
    (outlets, n), and `converged` (n,).
    """
    rows = len(tree.parents)
    numbers = tree.numbers.copy()
    flat_numbers = numbers.reshape(-1)
    state = np.zeros((3, rows, BAND), np.complex128)
    loads = np.empty((4, rows, BAND), np.complex128)
    sources = np.zeros((rows, BAND), np.complex128)
    slopes = np.zeros(rows)
    for sample in range(len(samples)):
        for column, place in enumerate(places):
            flat_numbers[place] = samples[sample, column]
        for first in range(0, len(tree.inflow), BAND):
            _load_outlets(tree, numbers, first, loads)
            if first == 0:
                converged[sample] = _balance(tree, numbers, slopes, sources, loads, state)
                for outlet in range(len(means)):
                    means[outlet, sample] = state[INFLOW, rows - len(means) + outlet, 0].real
                sources.fill(0)
            else:
                _sweep(tree, numbers, first, slopes, sources, loads, state)
            for probe in range(len(probes)):
                for k in range(BAND):
                    spectra[probe, sample, first + k] = state[probes[probe, 0], probes[probe, 1], k]


@_compiled
def _balance(tree: Tree, numbers: Array, slopes: Array, sources: Array, loads: Array, state: Array) -> bool:
    """Iterates on the first band. Leaves each stenosis's mean resistance in `slopes`."""
    segments = len(tree.parents) - len(tree.squeeze)
    resistances = np.zeros(segments)
    flows = tree.start
    for iteration in range(_MAX_ITERATIONS):
        cautious = iteration >= _QUICK_ITERATIONS
        misfit = _linearise(numbers, flows, cautious, resistances, slopes, sources)
        _sweep(tree, numbers, 0, resistances, sources, loads, state)
        flows = state[INFLOW]
        power = 0.0
        for pressure in state[PRESSURE, 0]:
            power += _power(pressure)
        if not np.isfinite(power):
            break
        if iteration > 0 and misfit <= _TOLERANCE**2 * power:
            return True
    return False


@_compiled
def _linearise(
    numbers: Array, flows: Array, cautious: bool, resistances: Array, slopes: Array, sources: Array
) -> float:
    """Splits each stenosis loss at these flows anew. Returns the squared error of the former split.

    The mean slope of the loss is usually the best resistance. The middle of its range is the `cautious`
    one: then no error can grow, since the rest of the circuit is passive.
    """
    misfit = 0.0
    series = np.empty((_TILE, _TIMES))
    losses = np.empty((_TILE, BAND), np.complex128)
    peaks = np.empty(_TILE)
    for top in range(1, len(resistances), _TILE):
        count = min(_TILE, len(resistances) - top)
        np.dot(flows[top : top + count].view(np.float64), _TO_TIME, series[:count])
        for i in range(count):
            stenosis = numbers[top + i, 3]
            if cautious:
                peaks[i] = stenosis * (np.abs(series[i]).max() + np.abs(series[i]).min())
            total = 0.0
            for t in range(_TIMES):
                speed = abs(series[i, t])
                total += speed
                series[i, t] *= stenosis * speed
            slopes[top + i] = 2 * stenosis * total / _TIMES
        np.dot(series[:count], _TO_HARMONICS, losses[:count].view(np.float64))
        for i in range(count):
            row = top + i
            old, new = resistances[row], peaks[i] if cautious else slopes[row]
            resistances[row] = new
            flow, source, loss = (
                flows[row].view(np.float64),
                sources[row].view(np.float64),
                losses[i].view(np.float64),
            )
            for k in range(2 * BAND):
                misfit += (loss[k] - old * flow[k] - source[k]) ** 2
                source[k] = loss[k] - new * flow[k]
    return misfit


@_compiled
def _load_outlets(tree: Tree, numbers: Array, first: int, loads: Array) -> None:
    """Y and J of each outlet, in the band that begins at harmonic `first`."""
    segments = len(tree.parents) - len(tree.squeeze)
    for row in range(segments, len(tree.parents)):
        r1, c1, r2, c2, r3, distal = numbers[row]
        r1 = max(r1, _LEAST_RESISTANCE)
        for k in range(BAND):
            omega = (first + k) * tree.frequency
            lag = complex(1.0, omega * c2 * r3)
            far = _scaled(lag, r2) + r3
            inverse = _inverse(_scaled(lag + _rate(far, omega * c1), r1) + far)
            loads[0, row, k] = (lag + _rate(far, omega * c1)) * inverse
            loads[1, row, k] = _rate(tree.squeeze[row - segments, first + k], omega * c2 * r3) * inverse
        if first == 0:
            loads[1, row, 0] = distal / (r1 + r2 + r3)


@_compiled
def _sweep(
    tree: Tree, numbers: Array, first: int, stenoses: Array, sources: Array, loads: Array, state: Array
) -> None:
    """Solves the linear circuit for one band."""
    rows = len(tree.parents)
    segments = rows - len(tree.squeeze)
    y, j, y_below, j_below = loads[0], loads[1], loads[2], loads[3]
    pressures, inflows, outflows = state[PRESSURE], state[INFLOW], state[OUTFLOW]
    y_below[:segments].fill(0)
    j_below[:segments].fill(0)
    for row in range(rows - 1, 0, -1):
        if row < segments:
            resistance, capacitance, inductance = (
                numbers[row, 0] + stenoses[row],
                numbers[row, 1],
                numbers[row, 2],
            )
            for k in range(BAND):
                omega = (first + k) * tree.frequency
                a = _rate(y_below[row, k], omega * inductance) + 1.0
                b = _rate(a, omega * capacitance) + y_below[row, k]
                inverse = _inverse(a + _scaled(b, resistance))
                y[row, k] = b * inverse
                j[row, k] = (j_below[row, k] + b * sources[row, k]) * inverse
        parent = tree.parents[row]
        for k in range(BAND):
            y_below[parent, k] += y[row, k]
            j_below[parent, k] += j[row, k]

    for k in range(BAND):
        inflows[0, k] = outflows[0, k] = tree.inflow[first + k]
        pressures[0, k] = (tree.inflow[first + k] + j_below[0, k]) * _inverse(y_below[0, k])
    for row in range(1, rows):
        parent = tree.parents[row]
        for k in range(BAND):
            inflows[row, k] = y[row, k] * pressures[parent, k] - j[row, k]
        if row < segments:
            resistance, capacitance, inductance = (
                numbers[row, 0] + stenoses[row],
                numbers[row, 1],
                numbers[row, 2],
            )
            for k in range(BAND):
                omega = (first + k) * tree.frequency
                middle = pressures[parent, k] - _scaled(inflows[row, k], resistance) - sources[row, k]
                outflow = inflows[row, k] - _rate(middle, omega * capacitance)
                outflows[row, k] = outflow
                pressures[row, k] = middle - _rate(outflow, omega * inductance)


# Numba's own complex arithmetic would multiply by zeros here, and branch to divide.


@_compiled
def _power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@_compiled
def _scaled(z: complex, factor: float) -> complex:
    return complex(z.real * factor, z.imag * factor)


@_compiled
def _rate(z: complex, omega: float) -> complex:
    """i omega z: the time derivative of a harmonic."""
    return complex(-z.imag * omega, z.real * omega)


@_compiled
def _inverse(z: complex) -> complex:
    return _scaled(z.conjugate(), 1 / _power(z))
