"""report.html: one file that needs no network and runs no script."""

from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from hemocal.files import write_text
from hemocal.report import canvas, findings, model_figures, posterior_figures, tables, wording
from hemocal.report.anatomy import anatomy
from hemocal.report.data import PlotData
from hemocal.report.tables import Summary


def write_report(summary: Summary, data: PlotData, page: Path, figures: Path, cache: Path) -> None:
    """Writes the page, and each of its figures into the folder `figures`."""
    environment = Environment(
        loader=PackageLoader("hemocal.report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (
        wording.number,
        wording.percent,
        wording.hours,
        wording.unit,
        wording.counted,
        wording.listing,
    ):
        environment.filters[function.__name__] = function
    text = environment.get_template("page.html.j2").render(
        summary,
        summary=summary,
        findings=findings,
        tables=tables,
        pictures=_pictures(summary, data, figures, cache),
        study=yaml.safe_dump(
            summary["provenance"]["study"], sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    write_text(page, text)


def _pictures(summary: Summary, data: PlotData, folder: Path, cache: Path) -> dict[str, list[canvas.Picture]]:
    """By the name of their files. A figure with nothing to show is an empty list."""
    drawers = (
        posterior_figures.intervals,
        posterior_figures.corner,
        posterior_figures.methods,
        posterior_figures.traces,
        model_figures.waveforms,
        model_figures.outlook,
        model_figures.held_out,
        model_figures.manifolds,
    )
    with canvas.styled():
        drawn = {draw.__name__: draw(summary, data) for draw in drawers}
        drawn["anatomy"] = [anatomy(data.anatomy, cache)] if data.anatomy else []
        for count, entry in enumerate(summary["predictions"], 1):
            drawn[f"prediction_{count}"] = model_figures.prediction(entry)
        return {name: canvas.publish(own, folder / name, summary["stand_in"]) for name, own in drawn.items()}
