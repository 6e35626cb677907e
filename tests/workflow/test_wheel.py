"""hemocal installed away from its checkout."""

import os
import subprocess
import sys

from studies import ROOT, edit


def test_init_and_run_work_from_a_wheel(tmp_path):
    pip = sys.executable, "-m", "pip", "--quiet"
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True
    )

    def hemocal(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        script = tmp_path / "site" / "bin" / "hemocal"
        done = subprocess.run([script, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    hemocal("init", "study")
    edit(tmp_path / "study", design={"runs": 1}, methods=None, predictions=None)
    hemocal("run", "study")
    assert (tmp_path / "study" / "results" / "standin" / "report.html").exists()
    # Numba caches beside the code that ran, which shows that this was the wheel's and not the checkout's.
    assert list((tmp_path / "site").rglob("*.nbi"))


def test_help_loads_no_numerical_library():
    probe = "import sys, hemocal.cli; print(sorted({'numpy', 'pydantic', 'snakemake'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "[]\n"
