import os
from pathlib import Path

import pytest

# Tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the patient data in ../shared/data, which is not part of the project")
    return SHARED_DATA
