"""report.html: one file that needs no network and runs no script."""

from collections import defaultdict
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from hemocal.files import write_text
from hemocal.report import findings, tables, wording
from hemocal.report.data import PlotData
from hemocal.report.tables import Summary


def write_report(summary: Summary, data: PlotData, page: Path, figures: Path) -> None:
    """Writes the page, and each of its figures into the folder `figures`."""
    figures.mkdir(parents=True, exist_ok=True)
    environment = Environment(
        loader=PackageLoader("hemocal.report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (wording.number, wording.percent, wording.unit, wording.counted, wording.listing):
        environment.filters[function.__name__] = function
    text = environment.get_template("page.html.j2").render(
        summary,
        summary=summary,
        findings=findings,
        tables=tables,
        run=tables.run_name(summary),
        pictures=defaultdict(list),
        study=yaml.safe_dump(summary["provenance"]["study"], sort_keys=False, allow_unicode=True),
    )
    write_text(page, text)
