"""When a 3D run counts as finished and as good."""

from pydantic import Field

from hemocal.settings.section import Section


class Simulation(Section):
    tolerance: float = Field(default=0.1, gt=0)
    """A run stops once its last cycle is estimated to be this close to the periodic state, in mmHg."""
    max_cycles: int = Field(default=20, ge=2)
    """A run that is still not periodic after this many cycles has failed."""
    warm_start: bool = True
    """Start each outlet's capacitors from the periodic 0D solution, not from the case's own values."""
    mass_balance: float = Field(default=0.01, gt=0)
    """The largest accepted difference between mean inflow and mean outflow, as a fraction of the inflow."""
    residual: float = Field(default=1e-3, gt=0)
    """A time step has converged once its relative residual is below this or the case's own `Tolerance`."""
    keep_all_cycles: bool = False
    """Write and keep the VTU files of every cycle, not only of the last."""
