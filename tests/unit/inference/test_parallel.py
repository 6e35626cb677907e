import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sampler_cases

MPIEXEC = Path(sys.executable).with_name("mpiexec")
pytestmark = pytest.mark.skipif(not MPIEXEC.exists(), reason="needs the mpich wheel's mpiexec")


def launch(ranks, *arguments):
    command = [MPIEXEC, "-n", ranks, sys.executable, sampler_cases.__file__, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)


def test_every_rank_gets_the_same_draws_whatever_their_number(tmp_path):
    for ranks in (1, 2, 4):
        (tmp_path / str(ranks)).mkdir()
        assert launch(ranks, tmp_path / str(ranks), ranks).returncode == 0
    first, *others = map(np.load, tmp_path.glob("*/*.npy"))
    assert len(others) == 6
    assert all(np.array_equal(first, draws) for draws in others)


@pytest.mark.parametrize("failing_rank", [0, 1])
def test_an_error_on_one_rank_reaches_all(tmp_path, failing_rank):
    launch(2, tmp_path, 2, failing_rank)
    assert all("a bug in the model" in (tmp_path / f"{rank}.txt").read_text() for rank in (0, 1))


def test_a_lone_copy_of_rank_0_is_refused(tmp_path):
    result = launch(1, tmp_path, 2)
    assert result.returncode != 0
    assert "copies of rank 0" in result.stderr
