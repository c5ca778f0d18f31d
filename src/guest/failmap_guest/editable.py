"""Makes an editable install import the project from its view instead of from the original."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

# These loaders need nothing but a name and a path.
PLAIN_LOADERS = ("SourceFileLoader", "SourcelessFileLoader", "ExtensionFileLoader")


class RedirectedFinder:
    """Wraps the finder of an editable install, and moves what it finds."""

    def __init__(self, finder: Any, move: Callable[[str], str]) -> None:
        self.finder, self.move = finder, move

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader).__name__ in PLAIN_LOADERS:
            loader: Any = type(spec.loader)
            spec.origin = self.move(spec.origin)
            spec.loader = loader(name, spec.origin)
            if isinstance(spec.submodule_search_locations, list):
                spec.submodule_search_locations = [self.move(folder) for folder in spec.submodule_search_locations]
        return spec


def redirect(root: str, view: str) -> None:
    def move(path: str) -> str:
        real = os.path.realpath(path)
        if not os.path.isabs(path) or not (real + "/").startswith(root + "/"):
            return path
        moved = view + real[len(root) :]
        # The view only links to an environment in the project, which therefore stays where it is.
        return moved if os.path.realpath(moved) == moved and os.path.exists(moved) else path

    sys.path[:] = map(move, sys.path)
    for index, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", "") and hasattr(finder, "find_spec"):
            sys.meta_path[index] = RedirectedFinder(finder, move)
    # Setuptools finds namespace packages through this table, and not through its finder.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(move, folders)
