import json
import shutil

import numpy as np
import pytest
import pyvista
from solver_cases import edit as edit_file
from studies import DEMO_CASE, LEFT, PRESSURES, RIGHT, edit

from hemocal import Circuit, HemocalError
from hemocal.pipeline.check import check_study
from hemocal.pipeline.problem import Problem
from hemocal.solvers.case import Case
from hemocal.starter.study import init_study

RCRT = f"2\n2\n{LEFT}\n306\n2.96D-4\n2986\n0 0\n1 0\n2\n{RIGHT}\n394\n2.3e-4\n3844\n0 0\n1 0\n"


def opened(tmp_path, source):
    """The study that `init --from` makes, with measurements filled in."""
    init_study(tmp_path / "study", source)
    edit(tmp_path / "study", observations=PRESSURES)
    return Problem.open(tmp_path / "study")


def exported_0d(case, path, scale=1):
    """The case's 0D model as SimVascular exports it, with its outlets numbered in the other order."""
    model = json.loads((case / "solver_0d.json").read_text())
    text = json.dumps(model)
    for number, block in enumerate(model["boundary_conditions"][:0:-1]):
        rd = block["bc_values"]["Rd"]
        text = text.replace(block["bc_name"], f"RCR_{number}").replace(f'"Rd": {rd}', f'"Rd": {scale * rd}')
    (case / "solver_0d.json").unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def copied(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in [target, *filter(lambda path: path.is_dir(), target.rglob("*"))]:
        folder.chmod(0o755)
    return target


@pytest.fixture
def job(tmp_path):
    return copied(DEMO_CASE, tmp_path / "my project" / "Simulations" / "rest")


@pytest.fixture
def bare_mesh(job):
    (job / "solver.xml").unlink()
    (job / "solver_0d.json").unlink()
    return job


@pytest.mark.parametrize("start", [".", "Simulations/rest", "Simulations/rest/solver.xml"])
def test_a_project_is_paired_by_its_face_names(tmp_path, job, start):
    rom = job.parents[1] / "ROMSimulations" / "rest"
    exported_0d(job, rom / "solver_0d.json", scale=2)
    (rom / "outlet_face_names.dat").write_bytes(f"{LEFT}\r\n{RIGHT}\r\n".encode())
    study = opened(tmp_path, job.parents[1] / start)
    assert study.settings.solver == "svmultiphysics"
    assert study.files.caps_of_outlets["low"] == {"RCR_0": LEFT, "RCR_1": RIGHT}
    assert study.low.network.values[RIGHT, "Rd"] == 3844


def test_order_alone_never_pairs(tmp_path, job):
    exported_0d(job, job / "solver_0d.json", scale=2)
    with pytest.raises(HemocalError, match=r"outlets: nothing tells"):
        opened(tmp_path, job)


def test_a_pairing_that_the_values_contradict_is_refused(tmp_path, job):
    exported_0d(job, job / "solver_0d.json")
    assert opened(tmp_path, job).files.caps_of_outlets["low"] == {"RCR_0": LEFT, "RCR_1": RIGHT}
    edit(tmp_path / "study", outlets={RIGHT: "RCR_0", LEFT: "RCR_1"})
    with pytest.raises(HemocalError, match="has the resistance of"):
        Problem.open(tmp_path / "study")


def test_centerlines_pair_by_geometry(tmp_path, shared_data):
    case = copied(shared_data / "aortoiliac" / "case", tmp_path / "case")
    exported_0d(case, case / "solver_0d.json", scale=2)
    assert opened(tmp_path, case).files.caps_of_outlets["low"] == {"RCR_0": "cap_aorta_2", "RCR_1": RIGHT}


def test_centerlines_give_the_published_0d_model(tmp_path, shared_data):
    case = copied(shared_data / "aortoiliac" / "case", tmp_path / "case")
    expected = Circuit.from_file(case / "solver_0d.json").network
    (case / "solver_0d.json").unlink()
    built = opened(tmp_path, case).low.network
    assert [built.upstream[outlet] for outlet in built.outlets] == [
        expected.upstream[o] for o in built.outlets
    ]
    for slot in ((vessel, key) for vessel in expected.vessels for key in ("R_poiseuille", "L", "C")):
        assert built.values[slot] == pytest.approx(expected.values[slot], rel=0.05)


def test_a_bare_0d_file_is_calibrated_alone(tmp_path):
    study = opened(tmp_path, DEMO_CASE / "solver_0d.json")
    assert (study.high, study.layout.solver) == (None, "svzerod")


@pytest.mark.parametrize("dialect", ["named", "face names", "svSolver job"])
def test_mesh_flow_and_rcrt_make_the_case(tmp_path, bare_mesh, dialect):
    rows = np.loadtxt(bare_mesh / "inflow.flow", skiprows=1) * [1, -1]
    np.savetxt(bare_mesh / "inflow.flow", rows)
    unnamed = RCRT.replace(f"{LEFT}\n", "").replace(f"{RIGHT}\n", "")
    (bare_mesh / "rcrt.dat").write_text(RCRT if dialect == "named" else unnamed)
    if dialect == "face names":
        (bare_mesh / "outlet_face_names.dat").write_text(f"{LEFT}\n{RIGHT}\n")
    if dialect == "svSolver job":
        (bare_mesh / "solver.inp").write_text("Number of RCR Surfaces: 2\nList of RCR Surfaces: 4 3\n")
        lines = (
            f"set_surface_id_vtp mesh-complete/mesh-surfaces/{cap}.vtp {n}\n"
            for cap, n in [(RIGHT, 3), (LEFT, 4)]
        )
        (bare_mesh / "rest.svpre").write_text("".join(lines))
    made, demo = opened(tmp_path, bare_mesh).case, Case.from_file(DEMO_CASE / "solver.xml")
    assert (made.inlet, made.values, set(made.walls)) == (demo.inlet, demo.values, set(demo.walls))
    assert made.flow.mean == pytest.approx(demo.flow.mean)


def test_an_rcrt_without_names_is_not_guessed_and_leaves_nothing(tmp_path, bare_mesh):
    (bare_mesh / "rcrt.dat").write_text(RCRT.replace(f"{LEFT}\n", "").replace(f"{RIGHT}\n", ""))
    with pytest.raises(HemocalError, match="does not name its 2 outlets"):
        opened(tmp_path, bare_mesh)
    assert not (tmp_path / "study").exists()


def test_without_outlet_values_the_baseline_meets_the_cuff_pressure(tmp_path, bare_mesh):
    study = opened(tmp_path, bare_mesh)
    pressure, values, areas = (
        study.low.circuit.solve().pressure("inlet"),
        study.case.values,
        study.files.caps(study.case)["areas"],
    )
    assert (pressure.max(), pressure.min()) == pytest.approx((120, 80), abs=0.1)
    assert values[RIGHT, "Rd"] / values[RIGHT, "Rp"] == pytest.approx(10, rel=1e-3)
    assert values[LEFT, "Rd"] / values[RIGHT, "Rd"] == pytest.approx(areas[RIGHT] / areas[LEFT], rel=1e-3)


def test_init_overwrites_nothing(tmp_path):
    init_study(tmp_path)
    with pytest.raises(HemocalError, match="overwrites nothing"):
        init_study(tmp_path)


def change_0d_inflow(job, key, factor):
    model = json.loads((job / "solver_0d.json").read_text())
    table = model["boundary_conditions"][0]["bc_values"]
    table[key] = [factor * value for value in table[key]]
    (job / "solver_0d.json").write_text(json.dumps(model))


def mesh_in_mm(job):
    for path in job.rglob("*.vt?"):
        pyvista.read(path).scale(10).save(path)


def flip_inflow(job):
    np.savetxt(job / "inflow.flow", np.loadtxt(job / "inflow.flow", skiprows=1) * [1, -1])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (flip_inflow, "sign"),
        (lambda job: change_0d_inflow(job, "Q", 1.1), "the inflows differ"),
        (lambda job: change_0d_inflow(job, "t", 0.9), "the period is"),
        (mesh_in_mm, "seems to be in mm"),
        (lambda job: edit_file(job / "solver.xml", ('<Add_BC name="wall.*?</Add_BC>', "")), "wall"),
        (lambda job: edit_file(job / "solver.xml", (">3844", ">3,844")), "3,844"),
    ],
)
def test_check_finds_what_would_waste_a_run(tmp_path, job, fault, message):
    opened(tmp_path, job)
    fault(job)
    with pytest.raises(HemocalError, match=message):
        Problem.open(tmp_path / "study")


def test_check_needs_the_solver_and_launcher_but_only_reports_the_rest(tmp_path, job):
    edit_file(job / "solver_0d.json", (r'"C": 0\.0\b', '"C": 1e-5'))
    opened(tmp_path, job)
    edit(tmp_path / "study", observations={"high": PRESSURES["systolic"] | {"value": 600}})
    study = Problem.open(tmp_path / "study")
    with pytest.raises(HemocalError, match="Cannot find the solver 'absent'"):
        check_study(study, {"simulate": {"executable": "absent"}})
    with pytest.raises(HemocalError, match="Cannot find the launcher 'absent'"):
        check_study(study, {"simulate": {"executable": "true", "mpi": "absent -x"}})
    said = "\n".join(check_study(study, {"simulate": {"setup": "absent() { :; }", "executable": "absent"}}))
    for words in "are compliant", "No parameters in the prior meet 'high'", "To be made: 2 run", "core-hours":
        assert words in said
