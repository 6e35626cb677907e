"""Loads the functions that a study names as models, and tells when their code has changed."""

import ast
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from hemocal.arrays import Model
from hemocal.errors import HemocalError
from hemocal.files import digest, file_digest

_loaded: set[str] = set()
"""Modules that came from a study's folders. Another study, or an edit, may give the name other code."""


def import_function(source: str, folders: Sequence[Path]) -> tuple[Model, str]:
    """A user's `package.module:function`, and a digest of its module and of those in `folders` that it loads.

    A module in `folders` goes before an installed one.
    """
    module, folders = source.partition(":")[0], [folder.absolute() for folder in folders]
    for folder in folders:
        stem = folder.joinpath(*module.split("."))
        if stem.with_suffix(".py").exists() or (stem / "__init__.py").exists():
            namesakes = {name for name in sys.modules if _package(name) == _package(module)}
            for name in _loaded.union(namesakes, _files_in(folders)):
                sys.modules.pop(name, None)
            sys.path[:] = dict.fromkeys([str(folder), *sys.path])
            importlib.invalidate_caches()
            break
    try:
        function = pkgutil.resolve_name(source)
    except Exception as error:  # importing runs the user's code
        raise HemocalError(
            f"cannot load '{source}' ({type(error).__name__}: {error}). Install its module, or put it beside "
            "the study file."
        ) from None
    if not callable(function):
        raise HemocalError(f"'{source}' is not a function.")
    _loaded.update(files := _files_in(folders))
    files[module] = Path(str(sys.modules[module].__file__))
    return function, digest([source, {name: _code(path) for name, path in files.items()}])


def _package(module: str) -> str:
    return module.partition(".")[0]


def _files_in(folders: Sequence[Path]) -> dict[str, Path]:
    """The loaded modules that lie directly in these folders, and so not in an environment below them."""
    names = {entry.name.removesuffix(".py") for folder in folders for entry in folder.iterdir()}
    modules = {name: module for name, module in sys.modules.items() if _package(name) in names}
    files = {name: Path(file) for name, module in modules.items() if (file := vars(module).get("__file__"))}
    return {name: path for name, path in files.items() if any(map(path.is_relative_to, folders))}


def _code(path: Path) -> str:
    """Without comments and layout, so that tidying a module redoes no run."""
    return ast.unparse(ast.parse(path.read_bytes())) if path.suffix == ".py" else file_digest(path)
