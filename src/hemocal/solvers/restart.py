"""The solver's restart file: one record of equal length for each rank. The solver checks none of it."""

import mmap
import struct
from pathlib import Path
from typing import NamedTuple

HEADER = struct.Struct("<8i2d")
"""A `Stamp`. One double follows for each equation, then the outlets' state, then the fields."""
_CLOCK = slice(28, 40)
"""The step and the time, which all records share."""


class Stamp(NamedTuple):
    ranks: int
    equations: int
    meshes: int
    nodes: int
    outlet_states: int
    unknowns: int
    moving: int
    step: int
    time: float
    seconds: float

    @property
    def size(self) -> int:
        """The bytes that the record needs."""
        fields = (2 + self.moving) * self.unknowns * self.nodes
        return HEADER.size + 8 * (self.equations + self.outlet_states + fields)


def read_stamp(path: Path) -> Stamp | None:
    """The header of a restart file, or None if any rank's record is missing or cut short."""
    try:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            first = Stamp(*HEADER.unpack_from(data))
            length = data.find(data[_CLOCK], first.size) - _CLOCK.start
            for rank in range(first.ranks):
                stamp = Stamp(*HEADER.unpack_from(data, start := rank * length))
                if length < 0 < rank or stamp.step != first.step or start + stamp.size > len(data):
                    return None
                if rank < first.ranks - 1 and not any(data[start + stamp.size // 2 : start + stamp.size]):
                    return None  # a hole, where a rank did not get to write
    except (FileNotFoundError, ValueError, struct.error):
        return None
    return first if first.ranks > 0 else None
