import shutil

import pytest
from studies import demo_study, snakemake


@pytest.fixture(scope="session")
def finished_demo(tmp_path_factory):
    """The shipped study, run once. Tests that use it belong to the xdist group "demo"."""
    folder = demo_study(tmp_path_factory.mktemp("demo") / "study")
    snakemake(folder)
    return folder


@pytest.fixture
def demo(finished_demo, tmp_path):
    """A copy to edit. It has been moved, to a path with a space."""
    return shutil.copytree(finished_demo, tmp_path / "moved study")
