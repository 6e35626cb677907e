"""Study folders for tests, and the commands that users run on them."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import yaml

from hemocal.pipeline.problem import Problem
from hemocal.settings.reading import read_yaml
from hemocal.solvers.run import Run
from hemocal.starter.study import init_study

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
DEMO_CASE = ROOT / "config" / "case"
RIGHT, LEFT = "cap_right_iliac", "cap_left_iliac"
PRESSURES = {
    "systolic": {"pressure": "inlet", "statistic": "max", "value": "130 mmHg", "std": "2.5 mmHg"},
    "diastolic": {"pressure": "inlet", "statistic": "min", "value": "85 mmHg", "std": "2.5 mmHg"},
}
TOTALS = {
    "R_total": {"scale": "resistance", "range": [0.7, 1.4]},
    "C_total": {"scale": "capacitance", "range": [0.5, 2]},
}


def demo_study(folder, **sections):
    """The demo, with these sections replaced."""
    init_study(folder)
    edit(folder, **sections)
    return folder


def small_study(folder, runs=2, **sections):
    """The demo's case with no adaptive rounds or extras."""
    return demo_study(folder, **{"design": {"runs": runs}, "methods": None, "predictions": None} | sections)


def edit(folder, **sections):
    path = folder / "config" / "config.yaml"
    path.write_text(yaml.safe_dump(read_yaml(path) | sections, sort_keys=False))


def problem(folder, **sections):
    """A study of the demo's 0D model alone, with these sections replaced, and no files of its own."""
    content = {
        "models": {"low": str(DEMO_CASE / "solver_0d.json")},
        "parameters": TOTALS,
        "observations": PRESSURES,
    }
    return Problem(folder, folder, content | sections)


def start(folder, *words, before=()):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    return subprocess.Popen(
        [*map(str, before), str(BIN / words[0]), *map(str, words[1:])],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores Ctrl-C
    )


def command(folder, *words, fails=False, before=()):
    process = start(folder, *words, before=before)
    output = process.communicate()[0]
    assert bool(process.returncode) == fails, output
    assert "Traceback" not in output, output
    return output


def snakemake(folder, *options, **keywords):
    return command(folder, "snakemake", "--cores", 2, "--scheduler", "greedy", *options, **keywords)


def rules_in(output):
    """The rules that ran or would run, but for the bookkeeping ones."""
    return set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", output, re.M)) - {"all", "settings"}


def stored_runs(folder):
    return [Run(path) for path in sorted(folder.glob("store/*/runs/*"))]


def store_state(folder):
    """Changes if any stored file is rewritten, added or removed. What is derived on demand may be added."""
    files = (
        path for path in (folder / "store").rglob("*") if path.is_file() and path.parent.name != "derived"
    )
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in files if path.suffix != ".lock"}
