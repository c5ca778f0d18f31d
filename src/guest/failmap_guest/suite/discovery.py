"""Finds and imports test files, for the runners that have no collection of their own, or an incomplete one."""

from __future__ import annotations

import importlib
import os
import sys
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import ModuleType

    from .reporter import Reporter

SKIPPED_FOLDERS = ("__pycache__", "build", "dist", "node_modules")
# Importing these would run a program.
PROGRAMS = ("__main__.py", "setup.py")


def has_examples(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return os.path.basename(path) not in PROGRAMS and b">>>" in file.read()
    except OSError:
        # Importing it will fail in the same way, and that is reported.
        return True


def report_warnings(reporter: Reporter) -> None:
    """Sends failmap the warnings that would be printed, and as pytest does, those of imports too."""

    def show(message: object, category: type[Warning], path: str, line: int, *more: object, **named: object) -> None:
        reporter.warn(category, message, path, line)

    vars(warnings)["showwarning"] = show
    if not sys.warnoptions:
        warnings.simplefilter("default")


def files(reporter: Reporter, paths: list[str], may_hold_tests: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Yields the full and the relative path of each requested file, and of each test file in a requested folder."""
    found = []
    for given in (os.path.normpath(os.path.join(reporter.root, path)) for path in paths):
        found += [given] if os.path.isfile(given) else []
        for folder, subfolders, names in os.walk(given):
            subfolders[:] = sorted(name for name in subfolders if is_searched(os.path.join(folder, name)))
            sources = (os.path.join(folder, name) for name in sorted(names) if name.endswith(".py") and name[0] != ".")
            found += filter(may_hold_tests, sources)
    named = ((path, reporter.file_of(path)) for path in dict.fromkeys(found))
    return ((path, file) for path, file in named if reporter.selection.wants_file(file))


def is_searched(folder: str) -> bool:
    name = os.path.basename(folder)
    is_skipped = (name in SKIPPED_FOLDERS and not is_package(folder)) or os.path.exists(
        os.path.join(folder, "pyvenv.cfg")
    )
    return not name.startswith(".") and not is_skipped


def is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def import_root(path: str, root: str) -> str:
    """Returns the nearest folder above `path` that is not a package."""
    folder = os.path.dirname(path)
    while is_package(folder) and folder != root:
        folder = os.path.dirname(folder)
    return folder


def load(path: str, base: str) -> ModuleType:
    """Imports the file under the name that it has from the folder `base`."""
    if base not in sys.path:
        sys.path.insert(0, base)
    parts = os.path.relpath(path[: -len(".py")], base).split(os.sep)
    name = ".".join(parts[:-1] if parts[-1] == "__init__" and parts[:-1] else parts)
    module = importlib.import_module(name)
    if os.path.realpath(module.__file__ or "") != os.path.realpath(path):
        # Another folder has a module or a package of the same name.
        for known in [known for known in sys.modules if known.partition(".")[0] == parts[0]]:
            del sys.modules[known]
        sys.path.insert(0, base)
        module = importlib.import_module(name)
    if os.path.realpath(module.__file__ or "") != os.path.realpath(path):
        raise ImportError(f"the name {name} leads to another module than this file")
    return module
