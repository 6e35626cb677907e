"""What a command says: progress and errors as plain lines, on the terminal and in a log."""

import atexit
import gc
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
    # Sweeping the objects of Numba and SciPy, as they load and again at exit, takes a third of a short stage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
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
