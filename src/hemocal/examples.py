"""The test cases of Choi, Zanoni, Schiavazzi and Marsden, as models from (n, d) to (n, m) arrays.

A study file names one as in `high: hemocal.examples:analytical_high`.
"""

import zlib

import numpy as np
from scipy.special import ndtri

from hemocal.arrays import Array
from hemocal.waveforms import MMHG

Inflow = tuple[Array, Array]
"""Times in s and flows in mL/s over one period, both ends included."""

DISTAL_PRESSURE = 55.0
"""mmHg."""
STEPS = 256
"""Points in a period. The extremes of pressure that fall between them are missed by about 0.01 mmHg."""


def analytical_high(x: Array) -> Array:
    """On [-1, 1]^2."""
    x1, x2 = x[:, :1], x[:, 1:]
    return np.exp(0.7 * x1 + 0.3 * x2) + 0.15 * np.sin(2 * np.pi * x1)


def analytical_low(x: Array) -> Array:
    """Poorly correlated with `analytical_high`."""
    x1, x2 = x[:, :1], x[:, 1:]
    return np.exp(0.01 * x1 + 0.99 * x2) + 0.15 * np.sin(3 * np.pi * x2)


def analytical_noisy(x: Array) -> Array:
    """`analytical_high` plus white noise of standard deviation 0.25, which is the same at the same point."""
    uniform = np.array([zlib.crc32(row.tobytes()) + 0.5 for row in x]) / 2**32
    return analytical_high(x) + 0.25 * ndtri(uniform)[:, None]


def michalewicz_high(x: Array, steepness: int = 10) -> Array:
    """On [0, pi]^d: flat but for narrow valleys."""
    valleys = np.sin(np.arange(1, x.shape[1] + 1) * x**2 / np.pi) ** (2 * steepness)
    return -(np.sin(x) * valleys).sum(axis=1, keepdims=True)


def michalewicz_low(x: Array) -> Array:
    """The same valleys, much wider."""
    return michalewicz_high(x, steepness=1)


def aortic_inflow() -> Inflow:
    """An idealised beat of 1.07 s: ejection, then a brief dip, on a steady flow. The mean is 41 mL/s."""
    phase = np.linspace(0, 1, STEPS + 1)

    def pulse(centre: float, sharpness: float) -> Array:
        return np.exp(sharpness * (np.cos(2 * np.pi * (phase - centre)) - 1))

    beat = 30 * pulse(0.2, 4) - 6 * pulse(0.45, 8)
    return 1.07 * phase, 41 + beat - beat[:-1].mean()


def windkessel_high(x: Array, inflow: Inflow | None = None) -> Array:
    """Minimum, maximum and mean periodic pressure (mmHg) of an RCR circuit. Columns of x: Rp, Rd, C (CGS)."""
    time, flow = inflow or _OWN_INFLOW
    period = time[-1] - time[0]
    harmonics = np.fft.rfft(np.interp(time[0] + period * np.arange(STEPS) / STEPS, time, flow))
    frequencies = 2 * np.pi / period * np.arange(len(harmonics))
    proximal, distal, capacitance = x.T[:, :, None]
    impedance = proximal + distal / (1 + 1j * frequencies * distal * capacitance)
    pressure = DISTAL_PRESSURE + np.fft.irfft(impedance * harmonics) / MMHG
    return np.column_stack([pressure.min(axis=1), pressure.max(axis=1), pressure.mean(axis=1)])


def windkessel_low(x: Array, inflow: Inflow | None = None) -> Array:
    """The same for an RC circuit with R = Rp + Rd."""
    proximal, distal, capacitance = x.T
    return windkessel_high(np.column_stack([np.zeros(len(x)), proximal + distal, capacitance]), inflow)


_OWN_INFLOW = aortic_inflow()
