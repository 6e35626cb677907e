"""Versioned HDF5 files, and dataclasses of arrays stored in them without pickle."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from hemocal import __version__
from hemocal.errors import HemocalError
from hemocal.files import check_format, replacing

FORMAT_VERSION = 1
Record = TypeVar("Record")


@contextmanager
def create(path: Path, **provenance: Any) -> Iterator[h5py.File]:
    """A new file, stamped with its format and origin, that appears only once it is complete."""
    with replacing(path) as partial, h5py.File(partial, "w", track_order=True, locking=False) as file:
        created = datetime.now(UTC).isoformat(timespec="seconds")
        file.attrs.update(format_version=FORMAT_VERSION, hemocal=__version__, created=created, **provenance)
        yield file


@contextmanager
def read(path: Path) -> Iterator[h5py.File]:
    try:
        # Files never change once in place, and many cluster file systems cannot lock.
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise HemocalError(f"Cannot open {path}: {error}") from None
    with file:
        check_format(path, file.attrs.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
        yield file


def provenance(path: Path) -> dict[str, Any]:
    with read(path) as file:
        return dict(file.attrs)


def save_record(path: Path, record: Any, **provenance: Any) -> None:
    """Stores a hemocal dataclass of arrays, scalars, tuples, dicts and other such dataclasses."""
    with create(path, **provenance) as file:

        def describe(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return {"array": file.create_dataset(f"array{len(file)}", data=value).name}
            if dataclasses.is_dataclass(value):
                fields = {
                    f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init
                }
                return {"class": [type(value).__module__, type(value).__name__], "fields": fields}
            if isinstance(value, dict):
                return {"dict": [describe(item) for item in value.items()]}
            if isinstance(value, tuple | list):
                return [describe(item) for item in value]
            return value.item() if isinstance(value, np.generic) else value

        file["record"] = json.dumps(describe(record))


def load_record(path: Path, kind: type[Record]) -> Record:
    """The reverse of `save_record`. Lists come back as tuples."""
    with read(path) as file:

        def build(entry: Any) -> Any:
            match entry:
                case {"array": name}:
                    return file[name][...]
                case {"class": [module, name], "fields": fields}:
                    return _record_class(path, module, name)(**{k: build(v) for k, v in fields.items()})
                case {"dict": items}:
                    return dict(map(build, items))
                case list():
                    return tuple(map(build, entry))
            return entry

        record = build(json.loads(file["record"][()]))
    if not isinstance(record, kind):
        raise HemocalError(f"{path} does not hold a {kind.__name__}.")
    return record


def _record_class(path: Path, module: str, name: str) -> Any:
    found = getattr(import_module(module), name, None) if module.startswith("hemocal.") else None
    if not dataclasses.is_dataclass(found):
        raise HemocalError(f"{path} holds an unknown record, {module}.{name}. Delete it and run again.")
    return found
