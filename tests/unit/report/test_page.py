import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from report_cases import make_data, make_summary, tube

from hemocal.report import anatomy, canvas
from hemocal.report.page import write_report

HOSTILE = '<b>$\\frac{$ & "抵抗"\x07/../'


def write(folder, summary, data):
    page, figures = folder / "solver" / "report.html", folder / "solver" / "figures"
    write_report(summary, data, page, figures, page.parent / "cache")
    return page.read_text(encoding="utf-8"), {path.name: path.read_bytes() for path in figures.iterdir()}


def words_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def sections(page):
    return re.findall(r'<section id="([^"]+)"', page)


@pytest.fixture(scope="module")
def worst_case(tmp_path_factory):
    """144 outlets, 100 observations, awkward names, the stand-in and a missed target."""
    summary = make_summary(outlets=144, observations=100, name=HOSTILE)
    summary |= {"stand_in": True, "fits": False, "problems": [f"Nothing meets {HOSTILE}."]}
    summary["outlook"] |= {"hellinger_after_more_runs": [0.1, 0.005], "runs_worth_buying": 1}
    data = make_data(summary, tube([parameter["name"] for parameter in summary["parameters"]]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anatomy, "RENDERER", [sys.executable, "-c", "exit(1)"])
        return write(tmp_path_factory.mktemp("results"), summary, data)


def test_problems_come_first_and_then_the_answer(worst_case):
    page, _ = worst_case
    assert page.index("Nothing meets") < page.index('id="stand-in"') < page.index("<h1>")
    assert sections(page)[:6] == ["in-short", "values", "targets", "parameters", "trust", "another-run"]
    assert len(sections(page)) == 18


def test_the_title_and_every_figure_name_the_stand_in(worst_case):
    page, figures = worst_case
    assert "stand-in" in re.search("<title>(.*)</title>", page)[1]
    assert len(figures) == page.count("<img")
    assert all(canvas.STAMP in words_of(svg) for svg in figures.values())


def test_names_stay_text(worst_case):
    page, figures = worst_case
    assert "<b>$" not in page and f"{HOSTILE}_cap143" in html.unescape(page)
    assert all(re.fullmatch(r"[a-z_0-9-]+\.svg", name) for name in figures)
    assert "<b>$\\frac{$" in words_of(figures["anatomy.svg"])


def test_the_page_needs_nothing_else(worst_case):
    page, _ = worst_case
    assert "<script" not in page and not re.search(r'(src|href)="(?!data:)|url\(|@import', page)
    assert len(page) < 2e6


def test_many_parameters_are_all_plotted_but_few_caps_are_named(worst_case):
    _, figures = worst_case
    plotted = " ".join(words_of(svg) for name, svg in figures.items() if name.startswith("intervals"))
    assert sorted(map(int, re.findall(r"_cap(\d+)", plotted))) == list(range(144))
    assert sorted(map(int, re.findall(r"_cap(\d+)", words_of(figures["anatomy.svg"])))) == list(range(24))


def test_the_answer_has_its_numbers_and_the_same_input_gives_the_same_files(tmp_path):
    summary = make_summary(outlets=1)
    summary["predictions"][0]["helped"] = False
    page, figures = write(tmp_path, summary, make_data(summary))
    text = " ".join(re.sub("<[^>]+>", " ", page).split())
    assert "x_cap0 400 334 to 466 was 400 4,000 3,342 to 4,658" in text and "dyn·s/cm⁵" in text
    assert "1,200 core-hours" in text and "exceeds 5 mmHg is 16%" in text and "models did not help" in text
    assert "1:3.8" in words_of(figures["prediction_1-2.svg"])
    assert "stand-in" not in text.lower()
    assert write(tmp_path, summary, make_data(summary)) == (page, figures)


def test_sections_with_nothing_to_say_are_left_out(tmp_path):
    summary = make_summary(outlets=1)
    summary |= {"values": [], "predictions": [], "runs": [], "circuit_check": {}, "outlet_pairs": {}}
    summary |= {"outlook": None, "confirming_run": None}
    summary["methods"] = {"auto": summary["methods"]["auto"] | {"emulator": None}}
    page, _ = write(
        tmp_path, summary, replace(make_data(summary), held_out=np.empty((0, 2)), manifolds={}, bands=())
    )
    assert sections(page) == [
        "in-short",
        "targets",
        "parameters",
        "trust",
        "posterior",
        "convergence",
        "provenance",
    ]


MEASURE = """
onload = () => document.body.textContent = JSON.stringify(Array.from(frames).map(({document: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scales: [...page.images].map(image => image.naturalWidth && image.width / image.naturalWidth),
})))
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_every_figure_within_a_phone_or_laptop_screen(worst_case, tmp_path):
    page, figures = worst_case
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for width in (375, 1200)
    )
    (screens := tmp_path / "screens.html").write_text(f"{frames}<script>{MEASURE}</script>", encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = subprocess.check_output(
        ["chromium", *flags, "--dump-dom", screens.as_uri()], text=True, timeout=300
    )
    phone, laptop = json.loads(re.search("<body>(.*)</body>", shown)[1])
    assert phone["overflow"] == laptop["overflow"] == 0
    assert len(laptop["scales"]) == len(figures) and min(laptop["scales"]) > 0.99
    assert sorted(phone["scales"])[2] > 0.8  # all but the corner plot and the anatomy
