"""Reducing, importing and exporting results."""

import json
import shutil

import meshio
import numpy as np
import pytest
import pyvista
from solver_cases import DEMO, RIGHT, edit, new_run, setting

from hemocal import HemocalError
from hemocal.solvers.case import Case
from hemocal.solvers.derived import export_xdmf, plane_section, surface_pressure, wall_shear
from hemocal.solvers.geometry import Geometry
from hemocal.solvers.importing import import_run
from hemocal.solvers.meshes import read_geometry
from hemocal.solvers.output import CapSeries, OutputFolder
from hemocal.solvers.reduction import Cycles, integrate_caps, read_waveforms
from hemocal.solvers.run import Run
from hemocal.solvers.simulate import simulate
from hemocal.solvers.vtu import read_rows
from hemocal.waveforms import MMHG


@pytest.fixture(scope="module")
def standin(tmp_path_factory):
    simulate(run := new_run(tmp_path_factory.mktemp("store")))
    return run


@pytest.fixture(scope="module")
def known(standin):
    """A run whose fields are formulas of position and time, in another encoding than the solver's."""
    run = Run(shutil.copytree(standin.folder, standin.folder.with_name("known")))
    for name, time in run.outcome.snapshots.items():
        mesh, wave = pyvista.read(run.folder / name), np.cos(2 * np.pi * time)
        ones = np.ones((mesh.n_points, 1))
        mesh["Pressure"] = MMHG * (90 + 10 * wave + mesh.points[:, 0].astype(float))
        mesh["Velocity"] = ones * [0, 0, -20 * wave]
        mesh["WSS"] = ones * [3 + 4 * wave, 4 * np.sin(2 * np.pi * time), 0]
        mesh.save(run.folder / name)
    return run


@pytest.fixture(scope="module")
def patient(shared_data):
    return shared_data / "aortoiliac"


@pytest.fixture
def results(patient, tmp_path):
    """A copy of the real solver's output that may be edited."""
    shutil.copytree(patient / "run", tmp_path / "mine", copy_function=shutil.copyfile)
    for folder in tmp_path / "mine", tmp_path / "mine/1-procs":
        folder.chmod(0o755)
    return tmp_path / "mine/1-procs"


def store(case_xml, results, store_folder, **options):
    return import_run(
        Case.from_file(case_xml),
        results.parent / "solver.xml",
        results,
        case_folder=store_folder / "case",
        run_folder=lambda request: store_folder / request.key,
        cache_dir=store_folder / "cache",
        **options,
    )


def test_real_vtus_reduce_to_the_reference(patient):
    case = Case.from_file(patient / "case/solver.xml")
    snapshots = OutputFolder(patient / "run/1-procs", case).snapshots()
    pressure, flow = integrate_caps(snapshots, read_geometry(case), case.caps)
    expected = json.loads((patient / "run/expected.json").read_text())["caps"]
    for column, cap in enumerate(case.caps):
        assert pressure[:, column] == pytest.approx(expected[cap]["vtu_pressure_series"], rel=1e-6)
        assert flow[:, column] == pytest.approx(expected[cap]["vtu_flow_series"], rel=1e-6)


def test_the_inflow_is_what_the_real_solver_imposed(patient):
    case = Case.from_file(patient / "case/solver.xml")
    samples = OutputFolder(patient / "run/1-procs", case).read_tables()
    assert case.flow.at(samples.times) == pytest.approx(samples.flow[:, 0], rel=1e-8)


def as_written(_):
    pass


def with_repeated_rows(results):
    for table in results.glob("B_*"):
        lines = table.read_text().splitlines(keepends=True)
        table.write_text(
            "".join(lines[:190] + [line.replace("e+0", "e+1") for line in lines[190:195]] + lines[170:])
        )
    shutil.copyfile(results / "result_152.vtu", results / "result_1000.vtu")


def in_the_older_layout(results):
    for table in results.glob("B_*"):
        lines = table.read_text().splitlines()
        table.write_text("".join(" ".join(line.split()[2:]) + "\n" for line in [lines[8], "", *lines[10:]]))


@pytest.mark.parametrize("change", [as_written, with_repeated_rows, in_the_older_layout])
def test_an_imported_run_has_the_references_waveforms(patient, results, tmp_path, change):
    change(results)
    run = store(patient / "case/solver.xml", results, tmp_path)
    shutil.rmtree(results)
    waves, expected = read_waveforms(run), json.loads((patient / "run/expected.json").read_text())["caps"]
    for cap, reference in expected.items():
        pressure = waves.pressure(cap)
        found = {"min": pressure.min(), "max": pressure.max(), "mean": pressure.mean()}
        assert found == pytest.approx(reference["text_pressure_mmHg"], rel=1e-6)
        assert MMHG * pressure[0, 0] == pytest.approx(reference["vtu_pressure_series"][-1], rel=1e-6)
    assert (run.outcome.cycles, len(run.outcome.snapshots)) == (4, 25)
    assert run.outcome.distance < 0.03
    assert surface_pressure(run).pressure.max() == pytest.approx(105.5, abs=1)
    with pytest.raises(HemocalError, match="lacks one of the point arrays WSS"):
        wall_shear(run)


def test_one_cycle_of_vtus_is_imported_only_on_the_users_word(patient, results, tmp_path):
    for table in results.glob("B_*"):
        table.unlink()
    with pytest.raises(HemocalError, match="cannot show that it is periodic"):
        store(patient / "case/solver.xml", results, tmp_path)
    run = store(patient / "case/solver.xml", results, tmp_path, assume_periodic=True)
    assert read_waveforms(run).pressure("inlet").mean() == pytest.approx(105.53969, rel=1e-6)


def cut_tables(results, steps):
    for table in results.glob("B_*"):
        table.write_text("".join(table.read_text().splitlines(keepends=True)[: 10 + steps]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: shutil.copyfile(r / "result_152.vtu", r / "result_160.vtu"), "step 160 disagrees"),
        (lambda r: (r / "result_160.vtu").write_text("<VTKFile>"), "cut short"),
        (lambda r: cut_tables(r, 50), "first cycle"),
        (lambda r: cut_tables(r, 30), "whole last cycle"),
        (lambda r: edit(r.parent / "solver.xml", setting("Distal_resistance", 4200)), "other values"),
        (lambda r: edit(r.parent / "solver.xml", setting("Capacitance", 0.0004)), "first harmonic"),
        (lambda r: edit(r.parent / "solver.xml", setting("Density", 1)), "not the study's case"),
    ],
)
def test_doubtful_results_are_not_imported(patient, results, tmp_path, change, message):
    change(results)
    with pytest.raises(HemocalError, match=message):
        store(patient / "case/solver.xml", results, tmp_path)
    assert not list(tmp_path.glob("*/done.json"))


def test_the_stand_ins_results_are_not_imported(standin, tmp_path):
    with pytest.raises(HemocalError, match="written by the stand-in"):
        store(DEMO / "solver.xml", standin.folder / "1-procs", tmp_path)


@pytest.mark.parametrize("header", ["UInt32", "UInt64"])
def test_scattered_rows_of_many_blocks_decode_as_vtk_wrote_them(tmp_path, header):
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    rng = np.random.default_rng(0)
    mesh = pyvista.ImageData(dimensions=(32, 16, 16)).cast_to_unstructured_grid()
    mesh["Velocity"], mesh["Pressure"] = rng.random((mesh.n_points, 3)), rng.random(mesh.n_points, np.float32)
    writer = vtkXMLUnstructuredGridWriter(file_name=str(tmp_path / "result.vtu"), input_data=mesh)
    getattr(writer, f"SetHeaderTypeTo{header}")()
    writer.Write()
    rows = np.array([8191, 0, 1365, 5000])
    for name, values in zip(
        mesh.point_data, read_rows(tmp_path / "result.vtu", list(mesh.point_data), rows), strict=True
    ):
        assert np.array_equal(values, mesh[name][rows])


def test_a_plane_takes_only_the_nearest_vessel(known):
    section, wave = plane_section(known, (-2.2, 0, -4), (0, 0, -2)), np.cos(2 * np.pi * np.arange(50) / 50)
    assert section.area == pytest.approx(np.pi * 0.62**2 * np.hypot(1, 0.5), rel=0.06)
    assert section.pressure[0] == pytest.approx(90 + 10 * wave - 2, abs=0.02)
    assert section.flow[0] == pytest.approx(20 * wave * section.area, abs=0.01)
    with pytest.raises(HemocalError, match="misses the mesh"):
        plane_section(known, (0, 0, 60), (0, 0, 1))
    with pytest.raises(HemocalError, match="outside the nearest vessel"):
        plane_section(known, (-22, 0, -4), (0, 0, -1))


def test_wall_shear_of_a_turning_vector(known):
    magnitude = np.abs(3 + 4 * np.exp(2j * np.pi * np.arange(1000) / 1000)).mean()
    shear = wall_shear(known, ["wall"])
    assert (shear.tawss_mean, shear.tawss_max) == pytest.approx((magnitude, magnitude), rel=1e-4)
    assert (shear.osi_mean, shear.osi_max) == pytest.approx(2 * [(1 - 3 / magnitude) / 2], rel=1e-3)
    with pytest.raises(HemocalError, match="no wall 'cap_aorta'"):
        wall_shear(known, ["cap_aorta"])


def test_the_surface_holds_the_mean_pressure(known):
    surface = surface_pressure(known)
    assert surface.pressure == pytest.approx(90 + surface.points[:, 0])
    assert pyvista.PolyData.from_regular_faces(surface.points, surface.triangles).is_manifold


def test_derived_results_outlive_the_vtus(standin):
    run = Run(shutil.copytree(standin.folder, standin.folder.with_name("pruned")))
    before = wall_shear(run)
    shutil.rmtree(run.folder / "1-procs")
    assert wall_shear(run) == before
    with pytest.raises(HemocalError, match="VTU files"):
        surface_pressure(run)


def test_the_xdmf_series_holds_each_snapshot(standin, tmp_path, monkeypatch):
    monkeypatch.chdir(standin.folder.parent)
    export_xdmf(Run(standin.folder.name), tmp_path / "for paraview" / "run.xdmf")
    cap = Geometry.load(standin.case_folder).patch(RIGHT)
    with meshio.xdmf.TimeSeriesReader(tmp_path / "for paraview" / "run.xdmf") as reader:
        reader.read_points_cells()
        time, arrays, _ = reader.read_data(5)
    assert (reader.num_steps, time, set(arrays)) == (25, 0.2, {"Pressure", "Velocity", "WSS"})
    assert np.vdot(cap.normals, arrays["Velocity"][cap.nodes]) == pytest.approx(
        read_waveforms(standin).flow(RIGHT)[0, 10]
    )


@pytest.mark.parametrize(("name", "message"), [("mine.xdmf", "would replace"), ("mine.h5", "mine.xdmf")])
def test_an_export_spares_a_file_that_is_not_its_own(standin, tmp_path, name, message):
    (tmp_path / "mine.h5").write_text("data")
    with pytest.raises(HemocalError, match=message):
        export_xdmf(standin, tmp_path / name)
    assert (tmp_path / "mine.h5").read_text() == "data"


def test_steps_that_do_not_divide_the_period_are_resampled_from_phase_0():
    steps = np.arange(1, 251)
    wave = np.sin(2 * np.pi * 0.0103 * steps)[:, None]
    cycles = Cycles.of(CapSeries(steps, 0.0103 * steps, wave, wave), Case.from_file(DEMO / "solver.xml"))
    assert cycles.final(cycles.pressure)[:, 0] == pytest.approx(
        np.sin(2 * np.pi * np.arange(97) / 97), abs=1e-5
    )
