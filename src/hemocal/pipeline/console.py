"""What a command says: progress and errors as plain lines, on the terminal and in a log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hemocal.errors import HemocalError

log = logging.getLogger("hemocal")


@contextmanager
def logged(path: Path | None = None) -> Iterator[None]:
    """Ends the process, with a message and no traceback, on bad input or a fault of the file system."""
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(logging.StreamHandler())
    if path:
        log.addHandler(logging.FileHandler(path, encoding="utf-8"))
    try:
        yield
    except (HemocalError, OSError) as error:
        log.error("hemocal: %s", error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("hemocal: this is a fault of hemocal's, or of a model function.")
        sys.exit(1)
