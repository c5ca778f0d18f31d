"""Finds the modules that the project's build made, since the working tree lacks them or has old ones.

failmap puts this file into the environments that it builds.
"""

import os
import sys


class BuiltModuleFinder:
    def __init__(self, files: "dict[str, str]") -> None:
        self.files = files

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self.files:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, os.path.join(os.path.dirname(__file__), self.files[name]))


def install(files: "dict[str, str]") -> None:
    """`files` maps each module's name to its path in site-packages."""
    sys.meta_path.insert(0, BuiltModuleFinder(files))  # type: ignore[arg-type]
