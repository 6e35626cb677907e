"""The demo's trunk runs down the z axis, and forks toward -x (right) and +x (left)."""

import pytest
from studies import DEMO_CASE, LEFT, RIGHT, problem

from hemocal import HemocalError

HIGH = {"high": str(DEMO_CASE / "solver.xml")}
MODELS = [HIGH, HIGH | {"low": str(DEMO_CASE / "solver_0d.json")}]


def with_plane(folder, models=HIGH, **plane):
    return problem(folder, models=models, design={"runs": 2}, planes={"cut": plane})


@pytest.mark.parametrize("models", MODELS)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("origin", "outlets"), [([0, 0, 3], {LEFT, RIGHT}), ([-2.2, 0, -4], {RIGHT})])
def test_a_plane_finds_its_vessel_and_faces_downstream(tmp_path, models, sign, origin, outlets):
    study = with_plane(tmp_path, models, origin=origin, normal=[0, 0, sign])
    assert study.files.planes["cut"].normal == [0, 0, -1]
    assert set(study.low.network.outlets_below(study.low.plane_sites["cut"])) == outlets


@pytest.mark.parametrize(
    ("plane", "message"),
    [
        ({"origin": [0, 0, 60]}, "misses the mesh"),
        ({"origin": [0, 0, 3], "vessel": "vein"}, "no such vessel"),
    ],
)
def test_a_misplaced_plane_is_refused_before_any_run(tmp_path, plane, message):
    with pytest.raises(HemocalError, match=rf"planes\.cut.*{message}"):
        with_plane(tmp_path, normal=[0, 0, 1], **plane)
