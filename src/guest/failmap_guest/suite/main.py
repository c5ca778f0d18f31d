"""The entry point of the driver. It sets the process up like a test runner that was started in the project."""

from __future__ import annotations

import os
from json import loads

from ..reply import Channel
from . import import_path
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # The `run` function of with_pytest.py, with_unittest.py or with_doctest.py.
    Framework = Callable[[Reporter], None]


def take_stdout() -> Channel:
    """Keeps the real stdout for replies, and discards what tests print."""
    channel, null = Channel(os.dup(1)), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    return channel


def run(framework: Framework, reporter: Reporter) -> None:
    try:
        import_path.insert_project()
        os.chdir(reporter.root)
        framework(reporter)
    except BaseException as error:
        reporter.on_failure(error)
        reporter.end("", "", "uncollected", [error])
        reporter.finish(is_complete=True)


def main(framework: Framework, request: str) -> None:
    run(framework, Reporter(loads(request), take_stdout()))
