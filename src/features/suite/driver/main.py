"""Sets the process up as a test runner started in the project would be, and runs the order."""

from __future__ import annotations

import importlib
import os
import sys
from json import loads

from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def take_stdout() -> int:
    """Keeps the real stdout for reports. What tests print goes nowhere."""
    channel, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    return channel


def run(reporter: Reporter, order: dict[str, Any]) -> None:
    try:
        runner = importlib.import_module(f".with_{order['framework']}", __package__)
        # After the standard library, and before any installed copy of the project.
        installed = next((index for index, path in enumerate(sys.path) if "-packages" in path), len(sys.path))
        sys.path[installed:installed] = os.environ["PYTHONPATH"].split(os.pathsep)
        os.chdir(reporter.root)
        runner.run(reporter)
    except BaseException as error:
        reporter.note_failure(error)
        reporter.end("", "", "uncollected", [error])
        reporter.finish(is_complete=True)


def main(text: str) -> None:
    order = loads(text)
    run(Reporter(order, take_stdout()), order)
