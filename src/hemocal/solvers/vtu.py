"""Point arrays of result files. In the solver's own encoding, only the needed blocks are inflated."""

import binascii
import mmap
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hemocal.arrays import Array
from hemocal.errors import HemocalError

_APPENDED = b'<AppendedData encoding="base64">'
_ENCODING = {"byte_order": "LittleEndian", "compressor": "vtkZLibDataCompressor"}
_HEAD_BYTES = 1 << 16


def is_complete(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            stream.seek(-32, os.SEEK_END)
            return b"</VTKFile>" in stream.read()
    except OSError:
        return False


def read_rows(path: Path, names: Sequence[str], rows: Array) -> list[Array]:
    """These rows of each named array."""
    if not is_complete(path):
        raise HemocalError(f"{path} is missing or cut short.")
    try:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if (end := data.find(_APPENDED, 0, _HEAD_BYTES)) > 0:
                head = ElementTree.fromstring(data[:end] + b"</VTKFile>")
                if _ENCODING.items() <= head.attrib.items() and len(head.findall("*/Piece")) == 1:
                    start = data.find(b"_", end) + 1
                    return [_decode(data, start, head, name, rows) for name in names]
        from hemocal.solvers.meshes import read_mesh  # loads VTK

        arrays = read_mesh(path).point_data
        return [np.asarray(arrays[name], float)[rows] for name in names]
    except KeyError:
        raise HemocalError(f"{path} lacks one of the point arrays {', '.join(names)}.") from None
    except IndexError:
        raise HemocalError(f"{path} has fewer points than the case's mesh.") from None
    except (ValueError, zlib.error, ElementTree.ParseError) as error:
        raise HemocalError(f"{path} is damaged: {error}.") from None


def _decode(data: mmap.mmap, start: int, head: ElementTree.Element, name: str, rows: Array) -> Array:
    """An array is a header (blocks, block size, last block's size, compressed sizes) and then the blocks."""
    entry = {array.get("Name"): array for array in head.iterfind("*/Piece/PointData/DataArray")}[name]
    start += int(entry.attrib["offset"])
    integer = np.dtype(head.get("header_type", "UInt32").lower())

    def decoded(origin: int, first: int, last: int) -> bytes:
        text = data[origin + first // 3 * 4 : origin + -(-last // 3) * 4]
        return binascii.a2b_base64(text)[first % 3 :][: last - first]

    count, size, last_size = np.frombuffer(decoded(start, 0, 3 * integer.itemsize), integer).tolist()
    header = decoded(start, 0, (3 + count) * integer.itemsize)
    bounds = [0, *np.cumsum(np.frombuffer(header, integer)[3:]).tolist()]
    start += -(-len(header) // 3) * 4

    dtype, width = np.dtype(entry.attrib["type"].lower()), int(entry.get("NumberOfComponents", 1))
    content = np.empty((count - 1) * size + (last_size or size), np.uint8)
    stride = width * dtype.itemsize
    needed = np.zeros(count, bool)
    needed[rows.astype(np.int64) * stride // size] = True
    needed[((rows.astype(np.int64) + 1) * stride - 1) // size] = True
    for block in np.flatnonzero(needed).tolist():
        inflated = zlib.decompress(decoded(start, bounds[block], bounds[block + 1]), bufsize=size)
        content[block * size : (block + 1) * size] = np.frombuffer(inflated, np.uint8)
    values = content.view(dtype).reshape(-1, width)[rows].astype(float)
    return values[:, 0] if width == 1 else values
