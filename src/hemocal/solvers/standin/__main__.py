"""`python -m hemocal.solvers.standin solver.xml`, in the folder of a run that was rendered for it."""

import argparse
import sys
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.solvers.standin.solver import StandIn, mpi_world

parser = argparse.ArgumentParser(prog="python -m hemocal.solvers.standin", description=__doc__)
parser.add_argument("solver_xml", type=Path)
solver_xml, (rank, ranks) = parser.parse_args().solver_xml, mpi_world()
try:
    if rank == 0:
        StandIn(solver_xml, ranks).run()
except (HemocalError, OSError) as error:
    sys.exit(f"stand-in: {error}")
