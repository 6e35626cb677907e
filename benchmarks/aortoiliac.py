"""Section 4.2 of Choi et al. on the demo's anatomy, with the stand-in: the baseline, then 100 runs and Methods B to F.

python benchmarks/aortoiliac.py
"""

import shutil
import tempfile
from pathlib import Path

import yaml

import hemocal
from hemocal.settings.reading import read_yaml
from hemocal.solvers.case import Case
from hemocal.starter.study import init_study

CONFIG = Path(__file__).absolute().parents[1] / "config"


def main(folder):
    # Given a mesh and an inflow alone, `init` splits the totals by area and tunes them by Nelder-Mead.
    shutil.copytree(CONFIG / "case", folder / "mesh", ignore=shutil.ignore_patterns("solver*"))
    init_study(folder / "study", folder / "mesh")
    case = Case.from_file(folder / "study" / "config" / "case" / "solver.xml")
    print("| Outlet | Rp | C | Rd |\n|---|---|---|---|")
    for outlet in case.outlets:
        print(
            f"| {outlet} | "
            + " | ".join(f"{case.values[outlet, key]:.4g}" for key in ("Rp", "C", "Rd"))
            + " |"
        )

    shutil.rmtree(folder / "study" / "config" / "case")
    shutil.copytree(CONFIG / "case", folder / "study" / "config" / "case")
    content = read_yaml(CONFIG / "examples" / "aortoiliac" / "config" / "config.yaml")
    content["models"] = {"high": "case/solver.xml", "low": "case/solver_0d.json"}
    (folder / "study" / "config" / "config.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    study = hemocal.Study(folder / "study")
    study.run(options=["--quiet", "all"])
    print(
        "\n| Method | R_total | C_total | Hellinger to `auto` | Training, s | Sampling, s |\n"
        + "|---" * 6
        + "|"
    )
    for name, found in study.summary()["methods"].items():
        moments = " | ".join(
            f"{mean:.3f} ± {std:.3f}" for mean, std in zip(found["mean"], found["std"], strict=True)
        )
        costs = f"{found['training_seconds']:.1f} | {found['sampling_seconds']:.1f}"
        print(f"| {name} | {moments} | {found['hellinger'] or 0:.3f} | {costs} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
