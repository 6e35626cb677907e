"""The store's own copy of a case, which every run of that case refers to."""

import copy
import re
import shutil
from pathlib import Path

from hemocal import hdf
from hemocal.files import file_digest, replacing, write_text
from hemocal.solvers import document as xml
from hemocal.solvers.case import SOLVER_XML, Case
from hemocal.solvers.coupling import INTERFACE
from hemocal.solvers.geometry import GEOMETRY_FILE

_LIBRARY = "libsvzero_interface"


def prepare_case(case: Case, folder: Path) -> None:
    """Copies a case into `folder`, which should be named after the case's key.

    A file that runs may be reading is never replaced. Called again, it takes over edits that leave the key
    alone, such as more outputs, for runs that are rendered afterwards.
    """
    if not (folder / GEOMETRY_FILE).exists():
        from hemocal.solvers.meshes import read_geometry  # loads VTK

        hdf.save_record(folder / GEOMETRY_FILE, read_geometry(case), units="cm")
    root = copy.deepcopy(case.root)
    texts = case.companions(root, case.coupling)
    clean = {
        element
        for path in ("Add_BC/Temporal_values_file_path", f"{INTERFACE}/Configuration_file")
        for element in xml.child(root, "Add_equation").findall(path)
        if element.text in texts
    }
    for element in set(xml.file_elements(root)) - clean:
        source = xml.locate(element, case.folder)
        element.text = f"{file_digest(source)[:12]}-{re.sub(r'[^A-Za-z0-9_.-]', '_', source.name)}"
        _copy(source, folder / element.text)
    for element in root.findall(f".//{INTERFACE}/Shared_library"):
        # The solver tries both endings. An absolute path may exist only on a node or in a container.
        named = xml.locate(element, case.folder)
        if named.is_relative_to(case.folder) or " " in str(named):
            for source in named.parent.glob(f"{_LIBRARY}.*"):
                element.text = f"{file_digest(source)[:12]}/{source.name}"
                _copy(source, folder / element.text)
    for name, text in (texts | {SOLVER_XML: xml.to_text(root)}).items():
        if not (folder / name).exists() or (folder / name).read_text("utf-8") != text:
            write_text(folder / name, text)


def _copy(source: Path, target: Path) -> None:
    if not target.exists():
        with replacing(target) as partial:
            shutil.copyfile(source, partial)
