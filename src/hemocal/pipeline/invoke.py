"""The command line that starts the workflow."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from hemocal.errors import HemocalError
from hemocal.files import shipped

SNAKEFILE = shipped("Snakefile")


def snakemake_command(root: Path, options: Sequence[str]) -> list[str]:
    """To be run in `root`. Of an option given twice Snakemake takes the last, so the user's come last."""
    dotted = [option for option in options if re.match(r"\w+\.[\w.]+=", option)]
    if dotted and "--config" in options:
        raise HemocalError(f"--config cannot take {dotted[0]}. Write it like 'design={{max_runs: 8}}'.")
    snakefile = "Snakefile" if (root / "Snakefile").is_file() else str(SNAKEFILE)
    on_cluster = any(option.startswith(("--profile", "--executor", "-e")) for option in options)
    local = [] if on_cluster else ["--cores", "all", "--scheduler", "greedy"]
    return [sys.executable, "-m", "snakemake", *local, "--snakefile", snakefile, *options]
