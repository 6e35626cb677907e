"""The periodic state of a vessel tree by harmonic balance, compiled with Numba.

At one harmonic the tree is a linear circuit. Everything below a row draws the flow Y p - J at pressure p,
so a pass from the outlets to the inlet finds each row's Y and J, and a pass back finds p and q. The one
nonlinear term, the stenosis loss S |q| q, is split into a resistance and a pressure source. Both are
computed in time from the last flows, until the loss that they stand for no longer changes.

Harmonics are solved in bands. Only the first is iterated; the others see the stenoses as resistances.
A band, not the batch, is the vector dimension: a sample then stays in cache, takes as many iterations as
it needs, and cannot depend on its neighbours.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numba
import numpy as np

from hemocal.arrays import Array

BAND = 32
PRESSURE, INFLOW, OUTFLOW = range(3)
"""What is known of each row: the pressure at its downstream end, and the flow at either end."""

_TOLERANCE = 1e-5
"""Of the inlet's r.m.s. pressure, so about 0.001 mmHg."""
_MAX_ITERATIONS = 300
_LEAST_RESISTANCE = 1e-6
"""Keeps the admittance of a short-circuited outlet finite."""

# A spectrum is its real parts, then its imaginary parts. Fixed sizes in one record let LLVM vectorise.
_SPECTRUM = (2, BAND)
_ROW = np.dtype(
    [(name, float, _SPECTRUM) for name in ("pressure", "inflow", "outflow", "y", "j", "source")]
    + [("resistance", float), ("mean_slope", float), ("padding", float, 6)]  # to whole cache lines
)
Row = Any

# The transform is dense, on the first half of the period: t and -t share their cosine and sine sums.
_ANGLES = np.outer(np.arange(BAND), np.arange(BAND) + 0.5) * np.pi / BAND
_WAVES = np.array([np.cos(_ANGLES), -np.sin(_ANGLES)])
_TO_TIME = _WAVES * np.where(np.arange(BAND), 2.0, 1.0)[:, None]
_TO_HARMONICS = np.ascontiguousarray(_WAVES.transpose(0, 2, 1)) / (2 * BAND)

_compiled = numba.njit(
    nogil=True, forceinline=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"}
)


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


@_compiled
def solve_batch(
    tree: Tree,
    places: Array,
    samples: Array,
    probes: Array,
    results: tuple[Array, Array, Array],
    start: int,
    stop: int,
) -> None:
    """Solves for `samples[start:stop]`, whose columns replace `tree.numbers.flat[places]`.

    Fills their part of `results`: spectra (probes, n, harmonics) for each (quantity, row) of `probes`, the
    mean flows (outlets, n), and which converged (n,).
    """
    spectra, means, converged = results
    rows = np.zeros(len(tree.parents), _ROW)
    segments = len(rows) - len(tree.squeeze)
    numbers = tree.numbers.copy()
    for sample in range(start, stop):
        for column, place in enumerate(places):
            numbers.flat[place] = samples[sample, column]
        for first in range(0, len(tree.inflow), BAND):
            for i in range(segments, len(rows)):
                _load_outlet(rows[i], numbers[i], tree.squeeze[i - segments, first:], first, tree.frequency)
            if first == 0:
                converged[sample] = _balance(tree, numbers, rows, segments)
                for i in range(segments, len(rows)):
                    means[i - segments, sample] = rows[i].inflow[0, 0]
                for row in rows[:segments]:
                    row.resistance = row.mean_slope
                    _clear(row.source)
            else:
                _sweep(tree, numbers, rows, segments, first)
            for probe in range(len(probes)):
                quantity, row = probes[probe, 0], rows[probes[probe, 1]]
                spectrum = (
                    row.pressure
                    if quantity == PRESSURE
                    else row.inflow
                    if quantity == INFLOW
                    else row.outflow
                )
                for k in range(BAND):
                    spectra[probe, sample, first + k] = _get(spectrum, k)


# Numba caches beside this file, or else in the user's cache folder. With neither, each process compiles.
with suppress(RuntimeError):
    solve_batch.enable_caching()


@_compiled
def _balance(tree: Tree, numbers: Array, rows: Array, segments: int) -> bool:
    """Iterates on the first band, and says whether it converged to a stable state."""
    for i in range(1, segments):
        rows[i].resistance = rows[i].mean_slope = 0.0
        for k in range(BAND):
            _put(rows[i].inflow, k, tree.start[i, k])
    for iteration in range(_MAX_ITERATIONS):
        misfit = 0.0
        for i in range(1, segments):
            if numbers[i, 3] != 0:
                misfit += _split_loss(rows[i], numbers[i, 3])
        stable = _sweep(tree, numbers, rows, segments, 0)
        power = 0.0
        for k in range(BAND):
            power += _power(_get(rows[0].pressure, k))
        if not np.isfinite(power):
            break
        if iteration > 0 and misfit <= _TOLERANCE**2 * power:
            return stable
    return False


@_compiled
def _split_loss(row: Row, stenosis: float) -> float:
    """Splits a stenosis loss at the row's flow anew, and returns the squared error of the former split.

    The resistance is the middle of the loss's range of slopes. Then no error can grow, since the rest of
    the circuit is passive.
    """
    halves, loss = row.outflow, row.pressure  # scratch space, until the next sweep fills them
    _transform(row.inflow, _TO_TIME, halves)
    slowest, fastest, total = np.inf, 0.0, 0.0
    for t in range(BAND):
        early, late = halves[0, t] + halves[1, t], halves[0, t] - halves[1, t]
        slowest, fastest = min(slowest, min(abs(early), abs(late))), max(fastest, max(abs(early), abs(late)))
        total += abs(early) + abs(late)
        early, late = stenosis * abs(early) * early, stenosis * abs(late) * late
        halves[0, t], halves[1, t] = early + late, early - late
    _transform(halves, _TO_HARMONICS, loss)

    former, misfit = row.resistance, 0.0
    row.resistance = resistance = stenosis * (slowest + fastest)
    row.mean_slope = stenosis * total / BAND
    for k in range(BAND):
        flow = _get(row.inflow, k)
        misfit += _power(_get(loss, k) - _scaled(flow, former) - _get(row.source, k))
        _put(row.source, k, _get(loss, k) - _scaled(flow, resistance))
    return misfit


@_compiled
def _transform(vectors: Array, matrices: Array, products: Array) -> None:
    _clear(products)
    for i in range(BAND):
        for k in range(BAND):
            products[0, k] += vectors[0, i] * matrices[0, i, k]
            products[1, k] += vectors[1, i] * matrices[1, i, k]


@_compiled
def _load_outlet(row: Row, numbers: Array, squeeze: Array, first: int, frequency: float) -> None:
    """Y and J of an outlet, in the band that begins at harmonic `first`."""
    r1, c1, r2, c2, r3 = max(numbers[0], _LEAST_RESISTANCE), numbers[1], numbers[2], numbers[3], numbers[4]
    for k in range(BAND):
        omega = (first + k) * frequency
        # The flow and the pressure that drive a unit flow through R3, from C2 back to C1.
        flow = complex(1.0, omega * c2 * r3)
        pressure = _scaled(flow, r2) + r3
        flow += _rate(pressure, omega * c1)
        inverse = _inverse(pressure + _scaled(flow, r1))
        _put(row.y, k, flow * inverse)
        _put(row.j, k, _rate(squeeze[k], omega * c2 * r3) * inverse)
    if first == 0:
        row.j[0, 0] = numbers[5] / (r1 + r2 + r3)


@_compiled
def _sweep(tree: Tree, numbers: Array, rows: Array, segments: int, first: int) -> bool:
    """Solves the linear circuit for one band. The segments' Y and J are zero before and after.

    Returns whether more pressure drives more flow into every branch. A large negative stenosis term can
    reverse that, and then the periodic state is an unstable one, which no simulation would reach.
    """
    stable = True
    for i in range(len(rows) - 1, 0, -1):
        row, parent = rows[i], rows[tree.parents[i]]
        if i < segments:
            resistance, capacitance, inductance = numbers[i, 0] + row.resistance, numbers[i, 1], numbers[i, 2]
            for k in range(BAND):
                omega = (first + k) * tree.frequency
                # The pressure on the capacitor and the inflow, for a unit pressure at the downstream end.
                pressure = _rate(_get(row.y, k), omega * inductance) + 1.0
                flow = _rate(pressure, omega * capacitance) + _get(row.y, k)
                inverse = _inverse(pressure + _scaled(flow, resistance))
                _put(row.y, k, flow * inverse)
                _put(row.j, k, (_get(row.j, k) + flow * _get(row.source, k)) * inverse)
        stable &= row.y[0, 0] > 0
        for k in range(BAND):
            _put(parent.y, k, _get(parent.y, k) + _get(row.y, k))
            _put(parent.j, k, _get(parent.j, k) + _get(row.j, k))

    inlet = rows[0]
    for k in range(BAND):
        _put(inlet.outflow, k, tree.inflow[first + k])
        _put(inlet.pressure, k, (tree.inflow[first + k] + _get(inlet.j, k)) * _inverse(_get(inlet.y, k)))
    _clear(inlet.y)
    _clear(inlet.j)
    for i in range(1, len(rows)):
        row, parent = rows[i], rows[tree.parents[i]]
        for k in range(BAND):
            _put(row.inflow, k, _get(row.y, k) * _get(parent.pressure, k) - _get(row.j, k))
        if i < segments:
            resistance, capacitance, inductance = numbers[i, 0] + row.resistance, numbers[i, 1], numbers[i, 2]
            for k in range(BAND):
                omega = (first + k) * tree.frequency
                flow = _get(row.inflow, k)
                pressure = _get(parent.pressure, k) - _scaled(flow, resistance) - _get(row.source, k)
                flow -= _rate(pressure, omega * capacitance)
                _put(row.outflow, k, flow)
                _put(row.pressure, k, pressure - _rate(flow, omega * inductance))
            _clear(row.y)
            _clear(row.j)
    return stable


@_compiled
def _get(spectrum: Array, k: int) -> complex:
    return complex(spectrum[0, k], spectrum[1, k])


@_compiled
def _put(spectrum: Array, k: int, z: complex) -> None:
    spectrum[0, k], spectrum[1, k] = z.real, z.imag


@_compiled
def _clear(spectrum: Array) -> None:
    for k in range(BAND):
        _put(spectrum, k, 0j)


# Numba's own complex arithmetic would multiply by zeros in these, and branch to divide.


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
