"""Reading users' text, and writing files that are whole or absent."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hemocal.errors import HemocalError

MAX_TEXT_BYTES = 200_000_000


def shipped(name: str) -> Path:
    """A top-level file or folder of the project: inside an installed package, or else in the checkout."""
    package = Path(__file__).parent
    return (package / "data" if (package / "data").is_dir() else package.parents[1]) / name


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise HemocalError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise HemocalError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise HemocalError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that takes the place of `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        yield partial
        with partial.open("rb") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise HemocalError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None


def digest(content: Any) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_format(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise HemocalError(
            f"{path} has format version {found}, written by a newer hemocal; this one reads up to "
            f"version {supported}. Upgrade hemocal."
        )
