"""The `hemocal` command. It imports nothing heavy until a subcommand needs it."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from hemocal import __version__
from hemocal.pipeline.console import logged
from hemocal.pipeline.invoke import snakemake_command
from hemocal.pipeline.layout import study_file


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hemocal", description="Calibrates a blood-flow model's outlets.")
    parser.add_argument("--version", action="version", version=f"hemocal {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, reads_study: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        sub.add_argument("folder", type=Path, metavar="DIR", help="the study folder")
        if reads_study:
            sub.add_argument(
                "--config", nargs="+", default=[], metavar="KEY=VALUE", help="such as solver=standin"
            )
        return sub

    init = command("init", "make a study folder: the demo, or one for your own model", reads_study=False)
    init.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="PATH",
        help="a SimVascular project or job folder, a solver.xml or a 0D .json",
    )
    init.add_argument("--low", type=Path, metavar="FILE", help="the 0D .json, if there are several")
    init.add_argument("--inlet", metavar="FACE", help="the inlet, for a mesh with no solver.xml")
    init.add_argument(
        "--pressure",
        nargs=2,
        type=float,
        default=(120, 80),
        metavar=("SYS", "DIA"),
        help="mmHg to tune to where there are no outlet values (120 80)",
    )
    check = command("check", "validate everything and estimate the cost; runs no 3D job")
    check.add_argument(
        "--profile", metavar="NAME", help="look for the solver and launchers as this profile does"
    )
    run = command("run", "run whatever is out of date", reads_study=False)
    run.add_argument("options", nargs=argparse.REMAINDER, help="Snakemake's, such as --profile slurm or -n")
    command("status", "runs done, running and failed; core-hours; what is out of date")
    command("retry", "give the failed runs another try, from their checkpoints, at the next run")
    adopt = command("import", "add runs that you already have to the store")
    adopt.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a result folder, or a CSV table")
    adopt.add_argument("--assume-periodic", action="store_true", help="accept results of a single cycle")
    export = command("export", "write a 3D run's last cycle as an XDMF time series")
    export.add_argument("key", metavar="RUN", help="the start of its folder's name in the store")
    export.add_argument("target", type=Path, metavar="FILE.xdmf")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    given = build_parser().parse_args(arguments)
    with logged():
        for line in _dispatch(given):
            print(line)


def _dispatch(given: argparse.Namespace) -> Sequence[str]:
    if given.command == "init":
        from hemocal.starter.study import init_study

        return init_study(given.folder, given.source, given.low, given.inlet, given.pressure)
    study_file(given.folder)
    if given.command == "run":
        command = snakemake_command(given.folder, given.options)
        os.chdir(given.folder)
        os.execv(command[0], command)

    from hemocal.pipeline import check, importing, status, upkeep
    from hemocal.pipeline.problem import Problem
    from hemocal.settings.reading import read_overrides

    problem = Problem.open(given.folder, read_overrides(given.config))
    match given.command:
        case "check":
            return [
                *check.check_study(problem, check.read_profile(given.folder, given.profile)),
                "Nothing stops the study from running.",
            ]
        case "status":
            return status.status(problem)
        case "retry":
            return upkeep.retry_failed(problem)
        case "import":
            return importing.import_runs(problem, given.paths, given.assume_periodic)
    return upkeep.export_run(problem, given.key, given.target)
