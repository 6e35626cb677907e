"""A study stored with format version 1, less its raw solver output. Every later version must open it whole."""

import json
import shutil

import h5py
import numpy as np
import pytest
from studies import DEMO_CASE, ROOT, edit, rules_in, snakemake, store_state, stored_runs

import hemocal


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored_study", tmp_path, dirs_exist_ok=True)
    shutil.copytree(DEMO_CASE, tmp_path / "config" / "case")
    return tmp_path


def test_its_results_open_and_nothing_is_solved_again(stored):
    study, before = hemocal.Study(stored), store_state(stored)
    data, summary = study.dataset(), study.summary()
    assert sorted(data.keys) == [run.folder.name for run in stored_runs(stored)]
    for method in "auto", "C":
        posterior = study.posterior(method)
        np.testing.assert_allclose(posterior.samples.mean(axis=(0, 1)), summary["methods"][method]["mean"])
        np.testing.assert_allclose(
            posterior.log_likelihood(posterior.samples[:, 0]), posterior.log_likelihoods[:, 0], atol=0.02
        )

    assert not rules_in(snakemake(stored, "-F")) & {"design", "simulate"}
    np.testing.assert_allclose(study.dataset().y, data.y)
    assert store_state(stored) == before

    edit(stored, design={"runs": 50})
    for result in study.dataset, study.posterior, study.summary:
        with pytest.raises(hemocal.HemocalError, match="Run it again"):
            result()


def test_a_file_from_a_newer_version_is_refused_by_name(stored):
    with h5py.File(stored / "results" / "standin" / "dataset.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(hemocal.HemocalError, match=r"dataset\.h5 has format version 99"):
        hemocal.Study(stored).dataset()

    plan = next(stored.glob("store/standin/plans/*/0000.json"))
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"format_version": 99}))
    assert "0000.json has format version 99" in snakemake(stored, "-n", fails=True)
