"""Keeps a project's modules from shadowing the standard library, which the driver and the test framework import."""

import os
import sys


def remove_project() -> None:
    """Call this before the rest of the driver is loaded."""
    unwanted = [sys.path[0], *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    sys.path[:] = [path for path in sys.path if path not in unwanted]


def insert_project() -> None:
    """Puts the project after the standard library, and before any installed copy of itself."""
    own = [] if os.path.exists("case.py") else [os.path.abspath("src"), os.getcwd()]
    installed = next((index for index, path in enumerate(sys.path) if "-packages" in path), len(sys.path))
    sys.path[installed:installed] = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), *own]
