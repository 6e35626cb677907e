"""Whether a run's numbers can be trusted. The solver's exit status says nothing of that."""

from collections.abc import Mapping

import numpy as np

from hemocal.arrays import Array
from hemocal.solvers import document as xml
from hemocal.solvers.case import Case
from hemocal.solvers.outlets import Outlets
from hemocal.solvers.output import CapSeries
from hemocal.waveforms import MMHG

_RINGING_STEPS = 30
"""The impulsive start rings for about a dozen steps, and the more wildly the shorter they are."""
_UNCONVERGED_SHARE = 0.1
_STALLED_RESIDUAL = 0.1


class BadRunError(Exception):
    """The run's own fault: running it again would give the same."""


def check_plausible(samples: CapSeries, case: Case) -> None:
    outlets, peak_flow = Outlets.of(case.outlet_blocks), np.abs(case.flow.flows).max()
    resistive = peak_flow / (1 / outlets.resistance).sum() + np.abs(outlets.distal_pressure).max()
    ringing = samples.steps[:, None] <= min(_RINGING_STEPS, case.steps_per_cycle)
    for name, values, limit, unit in (
        ("pressure", samples.pressure / MMHG, 1000 + 2 * resistive / MMHG, "mmHg"),
        ("flow", samples.flow, 10 * peak_flow, "mL/s"),
    ):
        bad = ~(np.abs(values) < np.where(ringing, 1e4, 1) * limit)
        for row, column in np.argwhere(bad)[:1]:
            raise BadRunError(
                f"it diverged: the {name} at '{case.caps[column]}' is {values[row, column]:.3g} {unit} at "
                f"step {samples.steps[row]}. Try a smaller time step."
            )


def check_convergence(residuals: Mapping[int, float], steps: Array, case: Case, residual: float) -> None:
    limit = max(residual, float(xml.word(case.equation, "Tolerance", "0")))
    left = np.array([residuals[step] for step in steps.tolist() if step in residuals])
    unconverged = int((~(left <= limit)).sum())
    if unconverged > _UNCONVERGED_SHARE * len(left) or not (left <= max(limit, _STALLED_RESIDUAL)).all():
        raise BadRunError(
            f"{unconverged} of the last cycle's {len(left)} steps did not converge: the residual stayed at "
            f"up to {left.max():.2g}, against {limit:g}. Raise <Max_iterations> or use a smaller time step."
        )


def check_mass_balance(flow: Array, case: Case, tolerance: float) -> None:
    """`flow` is (t, caps) over one cycle, outward."""
    inflow, lost = -flow[:, 0].mean(), -flow.sum(axis=1)
    if abs(inflow + case.flow.mean) > max(tolerance, 2 / len(flow)) * abs(case.flow.mean):
        raise BadRunError(f"its mean inflow is {inflow:.4g} mL/s, not the case's {-case.flow.mean:.4g} mL/s.")
    if abs(lost.mean()) > tolerance * inflow:
        raise BadRunError(
            f"its mass balance is off: mean outflow and inflow differ by {lost.mean() / inflow:.1%}. "
            "Tighten the tolerances of the equation and its linear solver."
        )
    if case.rigid and (swing := lost.std() / np.abs(flow[:, 0]).max()) > 5 * tolerance:
        raise BadRunError(
            f"its mass balance is off: outflow strays from inflow by {swing:.1%} of the peak, though the "
            "walls are rigid. Tighten the tolerances of the equation and its linear solver."
        )


def check_agreement(tables: CapSeries, snapshots: CapSeries, case: Case) -> None:
    """Files of another run or mesh disagree with the tables. A moving wall's caps change shape a little."""
    rows = np.searchsorted(tables.steps, snapshots.steps)
    for name, table, own in (
        ("pressure", tables.pressure, snapshots.pressure),
        ("flow", tables.flow, snapshots.flow),
    ):
        limit = (1e-4 if case.rigid else 0.1) * np.abs(table[rows]).max()
        for row, column in np.argwhere(~(np.abs(table[rows] - own) <= limit))[:1]:
            raise BadRunError(
                f"the VTU file of step {snapshots.steps[row]} disagrees with the table on the {name} "
                f"at '{case.caps[column]}': {own[row, column]:.6g} against {table[rows[row], column]:.6g}."
            )


def check_outlet_values(pressure: Array, flow: Array, case: Case) -> None:
    """Over a periodic cycle an outlet's pressure follows from its flow, but for small tractions.

    The mean tests its resistance, and the first harmonic its capacitance and the split of the resistance.
    """
    outlets, outflow = Outlets.of(case.outlet_blocks), flow[:, 1:]
    implied = outlets.periodic_states(outflow, case.period)[..., 0] + outlets.proximal * outflow
    found, expected = np.abs(np.fft.rfft([pressure[:, 1:], implied], axis=1, norm="forward")) / MMHG
    for name, own, due, slack, share in (
        ("mean pressure", found[0], expected[0], 1.5, 0.015),
        ("pressure's first harmonic", 2 * found[1], 2 * expected[1], 0.5, 0.05),
    ):
        for column in np.flatnonzero(np.abs(own - due) > slack + share * due)[:1]:
            raise BadRunError(
                f"the {name} at '{case.outlets[column]}' is {own[column]:.1f} mmHg, where its values in the "
                f"input give {due[column]:.1f}. The results are of other values, or far from periodic."
            )
