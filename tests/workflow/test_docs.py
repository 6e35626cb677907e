"""The examples in the manual work as written."""

import re
import runpy
import shlex
import shutil

import pytest
import yaml
from studies import ROOT, command, demo_study, edit

import hemocal
from hemocal.pipeline.problem import Problem

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "config" / "README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_reference_is_in_step_with_the_settings():
    script = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
    text = script["MANUAL"].read_text()
    assert script["refreshed"](text) == text, "run scripts/write_reference.py"


@pytest.mark.parametrize("example", blocks("config/README.md", "yaml"))
def test_the_references_examples_are_valid(tmp_path, example):
    sections = yaml.safe_load(example)
    settings = Problem.open(demo_study(tmp_path, **sections)).settings
    assert all(len(getattr(settings, name)) == len(entries) for name, entries in sections.items())


@pytest.mark.parametrize(
    "study", sorted((ROOT / "config" / "examples").iterdir()), ids=lambda path: path.name
)
def test_the_papers_studies_are_valid(tmp_path, study):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    assert "F" in Problem.open(tmp_path / study.relative_to(ROOT)).methods


def test_the_python_page(monkeypatch):
    monkeypatch.chdir(ROOT)
    exec("\n".join(blocks("docs/python.md", "python")), found := {})
    assert (found["estimate"].std_error < 0.01 * found["estimate"].value).all()


def test_the_tutorial(tmp_path):
    shutil.copytree(ROOT / "config" / "case", tmp_path / "config" / "case")
    (init, run), (measurements,) = blocks("docs/tutorial.md", "sh"), blocks("docs/tutorial.md", "yaml")
    command(tmp_path, *shlex.split(init))
    edit(tmp_path / "study", **yaml.safe_load(measurements))
    said = [command(tmp_path, *shlex.split(line)) for line in run.splitlines()]
    assert "Up to date" in said[-1] and hemocal.Study(tmp_path / "study", solver="standin").summary()["fits"]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
