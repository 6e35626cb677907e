import json
import subprocess
import sys

import numpy as np
import pytest
import pyvista
from solver_cases import DEMO, LEFT, RIGHT, copy_demo, coupled_demo, edit, setting

from hemocal import HemocalError
from hemocal.solvers.case import Case
from hemocal.solvers.inflow import read_flow
from hemocal.solvers.meshes import cap_geometry
from hemocal.solvers.request import RunRequest
from hemocal.solvers.template import new_solver_xml

RESISTANCE = (
    "<Time_dependence>RCR.*?</RCR_values>",
    "<Time_dependence>Resistance</Time_dependence><Value>4e3</Value>",
)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def demo():
    return Case.from_file(DEMO / "solver.xml")


def load(tmp_path, *edits):
    return Case.from_file(copy_demo(tmp_path / "a case", *edits) / "solver.xml")


def test_the_demo_has_the_papers_outlets(demo):
    assert (demo.inlet, demo.outlets, demo.walls) == ("cap_aorta", (RIGHT, LEFT), ("wall",))
    assert demo.outlet_blocks[RIGHT] == ("RCR", {"Rp": 394, "C": 2.3e-4, "Rd": 3844, "Pd": 0})
    assert demo.values[LEFT, "Rd"] == 2986
    assert (demo.period, demo.steps_per_cycle, demo.density, demo.viscosity, demo.rigid) == (
        1,
        50,
        1.06,
        0.04,
        True,
    )
    times, flows = demo.inflow
    assert np.trapezoid(flows, times) == pytest.approx(65.5, rel=1e-5)
    assert len(demo.files) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (setting("Distal_resistance", "3844abc"), "Distal_resistance> of 'cap_right_iliac' is '3844abc'"),
        (setting("Distal_resistance", "3,844"), "would misread"),
        (setting("Distal_resistance", "3 844"), "would misread"),
        (setting("Capacitance", "np.float64(0.1)"), "would misread"),
        (setting("Capacitance", "1e999"), "would misread"),
        (setting("Number_of_time_steps", "1e3"), "whole number"),
        (setting("Distal_resistance", "-3844"), "Rd of 'cap_right_iliac' is -3844"),
        (("<Capacitance>.*?</Capacitance>", ""), "has no <Capacitance>"),
        (("<Proximal_resistance>.*?</Proximal_resistance>", ""), "has no <Proximal_resistance>"),
        (("<Capacitance>", "<Capacitance>1</Capacitance><Capacitance>"), "given twice"),
        (setting("Impose_flux", "false"), "Impose_flux"),
        (setting("Impose_flux", "yes"), "true or false"),
        (("<Impose_flux>.*?</Impose_flux>", ""), "Impose_flux"),
        (
            ("Parabolic</Profile>", "Flat</Profile><Zero_out_perimeter>0</Zero_out_perimeter>"),
            "Zero_out_perimeter",
        ),
        (('<Add_BC name="wall">.*?</Add_BC>', ""), "'wall' has no condition"),
        (('<Add_BC name="wall">', '<Add_BC name="walls">'), "Did you mean 'wall'"),
        (("<Value>0</Value>", "<Value>3</Value>"), "cap_aorta, wall"),
        (("wall.vtp", "lost.vtp"), "lost.vtp, which is not a file"),
        (setting("Time_step_size", "0.2"), "at least 16 steps"),
        (setting("Density", "0.00106"), "CGS"),
        ((">RCR<", ">Steady<"), "Use RCR, Resistance or Coupled"),
        ((RESISTANCE[0], RESISTANCE[1] + "<Distal_pressure>9</Distal_pressure>"), "would ignore"),
        (("</Add_mesh>", ""), "not valid XML"),
        (("</Add_mesh>", "<Include_xml>solver.xml</Include_xml></Add_mesh>"), "includes itself"),
    ],
)
def test_what_the_solver_would_run_wrongly_is_refused_by_name(tmp_path, change, message):
    with pytest.raises(HemocalError, match=message):
        load(tmp_path, change)


@pytest.mark.parametrize(
    ("text", "message"), [("0 50\n1 50", "wrong sign"), ("0 -50\n0.5 -9\n1 -5", "would jump")]
)
def test_a_wrong_inflow_is_refused(tmp_path, text, message):
    (copy_demo(tmp_path / "case") / "inflow.flow").write_text(text)
    with pytest.raises(HemocalError, match=message):
        Case.from_file(tmp_path / "case" / "solver.xml")


def test_the_key_is_pinned(demo, cache):
    """If this fails, the change would orphan every user's stored runs."""
    assert demo.key(cache) == "af702a50f71a7323c9b449c97ad6bef833b0f0361d5a34659417e133c4194cba"
    request = RunRequest("svmultiphysics", "case", {("a", "R"): 1234.5, ("a", "Pd"): 0.0})
    assert request.key == "b5dcf58279ea312c59ba43776218c05cf29beae55294e75bf78f58150a437bd5"


def test_a_request_ignores_order_and_last_bits():
    first = RunRequest("standin", "case", {("a", "R"): 0.1 + 0.2, ("a", "Pd"): -0.0})
    assert first.key == RunRequest("standin", "case", {("a", "Pd"): 0, ("a", "R"): np.float64(0.3)}).key
    assert first.key != RunRequest("svmultiphysics", "case", first.values).key


def test_the_key_ignores_how_a_case_is_saved_and_what_is_not_physics(tmp_path, demo, cache):
    folder = copy_demo(
        tmp_path / "my case",
        setting("Distal_resistance", " 5.0D3 <!---- tuned ----> "),
        setting("Initial_pressure", "1e5"),
        setting("Number_of_time_steps", "7"),
        setting("Increment_in_saving_restart_files", "3"),
        setting("Density", "106d-2"),
        setting("Impose_flux", "True"),
        setting("Coupled", "1"),
        setting("Type", "dirichlet"),
        (">RCR<", ">Windkessel<"),
        ("<WSS>true</WSS>", ""),
        ("mesh-complete/mesh-complete.mesh.vtu", r"mesh-complete\\\\my mesh.vtu"),
        ("<Viscosity.*?</Viscosity>", "<Include_xml>blood.xml</Include_xml>"),
    )
    (folder / "blood.xml").write_text(
        '<Add_equation><Viscosity model="Constant"><Value>4e-2</Value></Viscosity></Add_equation>'
    )
    mesh = pyvista.read(folder / "mesh-complete/mesh-complete.mesh.vtu")
    mesh.points = mesh.points.astype(float)
    mesh.save(folder / "mesh-complete/my mesh.vtu")
    for name, skipped in ("solver.xml", 0), ("inflow.flow", 1):
        lines = (folder / name).read_text().splitlines()[skipped:]
        (folder / name).write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    case = Case.from_file(folder / "solver.xml")
    assert case.values[RIGHT, "Rd"] == 5000
    assert case.key(cache) == demo.key(cache)


@pytest.mark.parametrize(
    "change",
    [
        setting("Time_step_size", "0.01"),
        setting("Value", "0.035"),
        setting("Profile", "Flat"),
        setting("Spectral_radius_of_infinite_time_step", "0"),
        ("<Mesh_file_path>", "<Mesh_scale_factor>1.1</Mesh_scale_factor><Mesh_file_path>"),
        RESISTANCE,
    ],
)
def test_the_key_follows_the_physics(tmp_path, demo, cache, change):
    assert load(tmp_path, change).key(cache) != demo.key(cache)


@pytest.mark.parametrize(
    ("name", "change"),
    [("inflow.flow", ("101 10", "101 9")), ("mesh-complete/mesh-complete.mesh.vtu", (r" 6 ", " 6.001 "))],
)
def test_the_key_follows_the_files(tmp_path, demo, cache, name, change):
    path = copy_demo(tmp_path / "case") / name
    head, mark, rest = path.read_text().rpartition("<Points>")
    path.write_text(head + mark + rest.replace(*change, 1))
    assert Case.from_file(tmp_path / "case/solver.xml").key(cache) != demo.key(cache)


def test_a_known_case_is_keyed_without_vtk_and_a_run_is_read_without_numpy(demo, cache):
    demo.key(cache)
    code = f"""
import pathlib, sys
import hemocal.pipeline.job
assert "numpy" not in sys.modules
import hemocal.solvers.attempt, hemocal.solvers.standin.solver
hemocal.solvers.case.Case.from_file({str(DEMO / "solver.xml")!r}).key(pathlib.Path({str(cache)!r}))
assert not {{"vtkmodules", "scipy", "pydantic", "numba"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_values_changes_only_those_numbers(tmp_path, demo):
    before = (DEMO / "solver.xml").read_text().splitlines()
    after = demo.with_values({(LEFT, "Rd"): np.float64(3000.5)})["solver.xml"].splitlines()
    assert [new.strip() for old, new in zip(before, after, strict=True) if old != new] == [
        "<Distal_resistance>3000.5</Distal_resistance>"
    ]


def test_tuned_files_run_from_their_own_folder(tmp_path, cache):
    case = Case.from_file(coupled_demo(tmp_path / "case") / "solver.xml")
    assert case.kinds == {RIGHT: "CORONARY", LEFT: "RCR"}
    (tuned := tmp_path / "results" / "tuned").mkdir(parents=True)
    case.write({(RIGHT, "Ra2"): 2500.0}, tuned, tmp_path)
    again = Case.from_file(tuned / "solver.xml")
    assert again.values == case.values | {(RIGHT, "Ra2"): 2500.0}
    assert again.key(cache) == case.key(cache)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model["boundary_conditions"][0]["bc_values"].pop("Cc"), "a number for 'Cc'"),
        (
            lambda model: model["boundary_conditions"][0]["bc_values"]["t"].__setitem__(-1, 1.1),
            "period of 1.1 s",
        ),
        (lambda model: model["external_solver_coupling_blocks"].pop(), "no block 'to_cap_left_iliac'"),
        (lambda model: model.pop("boundary_conditions"), "not an svZeroDSolver coupling file"),
    ],
)
def test_a_wrong_coupling_file_is_refused(tmp_path, change, message):
    path = coupled_demo(tmp_path / "case") / "outlets.json"
    change(model := json.loads(path.read_text()))
    path.write_text(json.dumps(model))
    with pytest.raises(HemocalError, match=message):
        Case.from_file(tmp_path / "case/solver.xml")


def test_caps_are_the_discs_that_were_meshed(demo):
    caps = cap_geometry(demo)
    assert caps.areas["cap_aorta"] == pytest.approx(np.pi, rel=0.03)
    assert caps.centroids[LEFT] == pytest.approx([2.5, 0, -5], abs=1e-3)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (
            [("<Mesh_file_path>", "<Mesh_scale_factor>10</Mesh_scale_factor><Mesh_file_path>")],
            "seems to be in mm",
        ),
        (
            [('<Add_face name="wall">.*?</Add_face>', ""), ('<Add_BC name="wall">.*?</Add_BC>', "")],
            "would leak",
        ),
        ([("mesh-complete/mesh-complete.mesh.vtu", "inflow.flow")], "not a whole VTK XML mesh"),
    ],
)
def test_a_wrong_mesh_is_refused(tmp_path, edits, message):
    with pytest.raises(HemocalError, match=message):
        cap_geometry(load(tmp_path, *edits))


def test_a_face_of_another_mesh_is_refused(tmp_path):
    edit(
        copy_demo(tmp_path / "case") / "mesh-complete/mesh-surfaces/wall.vtp",
        (r"(GlobalElementID.*?>\s+)\d+", r"\g<1>4000"),
    )
    with pytest.raises(HemocalError, match="face of another mesh"):
        cap_geometry(Case.from_file(tmp_path / "case/solver.xml"))


def test_the_template_gives_a_case_that_reads_back(tmp_path):
    faces = {path.stem: path for path in (DEMO / "mesh-complete/mesh-surfaces").iterdir()}
    outlets = {
        RIGHT: ("RESISTANCE", {"R": 4e3, "Pd": 0}),
        LEFT: ("RCR", {"Rp": 1, "C": 2e-4, "Rd": 3, "Pd": 4}),
    }
    mesh, inflow = DEMO / "mesh-complete/mesh-complete.mesh.vtu", DEMO / "inflow.flow"
    (tmp_path / "solver.xml").write_text(
        new_solver_xml(mesh, faces, inflow, outlets, inlet="cap_aorta", period=1)
    )
    case = Case.from_file(tmp_path / "solver.xml")
    assert (case.outlet_blocks, case.walls, case.steps_per_cycle) == (outlets, ("wall",), 1000)


@pytest.mark.parametrize(
    "text",
    [
        "3 10\n0 -1.5\n0.5 -20\n1 -1.5\n",
        "\ufeff0.0\t-1.5\t\r\n0.5\t-2.0D1\r\n\r\n1.0\t-1.5",
        "# aorta\ntime,flow\n0,-1.5\n0.5, -20\n1,-1.5 # end\n",
        "Zeit;Fluss\n0,0;-1,5\n0,5;-20\n1;-1,5\n;\n",
    ],
)
def test_flow_files_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "in.flow").write_bytes(text.encode())
    flow = read_flow(tmp_path / "in.flow")
    assert (flow.times.tolist(), flow.flows.tolist()) == ([0, 0.5, 1], [-1.5, -20, -1.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 10\n0 1\n0.5 2\n1 1", "promises 4 rows"),
        ("0 1\n0.5 2\n0.5 1", "line 3: times must increase"),
        ("0 1\n0.5 nan\n1 1", "line 2: 'nan' is not a number"),
        ("0,0,1,5\n1,0,1,5", "line 1: expected a time and a flow"),
        ("n/a 1\n0.5 2\n1 1", "line 1: 'n/a' is not a number"),
        ("", "at least two rows"),
    ],
)
def test_a_doubtful_flow_file_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "in.flow").write_text(text)
    with pytest.raises(HemocalError, match=message):
        read_flow(tmp_path / "in.flow")


def test_the_inflow_is_the_fourier_series_of_the_table(tmp_path):
    (tmp_path / "in.flow").write_text("3 4\n0 0\n1 1\n2 0\n")
    times = np.linspace(0, 2, 9)
    triangle = 0.5 - 4 / np.pi**2 * (np.cos(np.pi * times) + np.cos(3 * np.pi * times) / 9)
    assert read_flow(tmp_path / "in.flow").at(times) == pytest.approx(triangle)


def test_fourier_coefficients_give_their_series(tmp_path):
    tag = "Fourier_coefficients_file_path"
    folder = copy_demo(tmp_path / "case", ("<Temporal_values.*?_path>.*?_path>", f"<{tag}>in.fcs</{tag}>"))
    (folder / "in.fcs").write_text("0 1\n-10 0\n3\n-50 0\n20 0\n0 5\n")
    times, flows = Case.from_file(folder / "solver.xml").inflow
    assert flows == pytest.approx(60 - 20 * np.cos(2 * np.pi * times) + 5 * np.sin(4 * np.pi * times))
