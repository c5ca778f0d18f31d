"""Makes the modules of the driver from their sources, since the sandbox has no file to import them from."""

from __future__ import annotations

import os
import sys


def start(sources: list[list[str]]) -> dict[str, object]:
    """Takes each module's name and source, and returns the names that the last one defines."""
    # The project's own modules must not stand in for those that the driver and pytest need.
    unwanted = [sys.path[0], *os.environ["PYTHONPATH"].split(os.pathsep)]
    sys.path[:] = [path for path in sys.path if path not in unwanted]
    package = sys.modules["_failmap"] = type(sys)("_failmap")
    package.__path__ = []
    for name, source in sources:
        module = sys.modules[f"_failmap.{name}"] = type(sys)(f"_failmap.{name}")
        module.__package__ = "_failmap"
        exec(compile(source, "<failmap>", "exec"), vars(module))
    return vars(module)
