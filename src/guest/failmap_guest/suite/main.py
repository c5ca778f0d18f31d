"""The entry point of the observer. It starts the test runner as `python -m` would, and lets it run to its end."""

from __future__ import annotations

import atexit
import os
import sys
from importlib.machinery import ModuleSpec
from json import loads

from ..reply import Channel
from . import import_path
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # The `run` function of with_pytest.py, with_unittest.py or with_doctest.py. It returns the exit code.
    Runner = Callable[[Reporter], int]


def take_stdout() -> Channel:
    """Keeps the real stdout for replies, and discards what the runner and the tests print."""
    channel, null = Channel(os.dup(1)), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    os.close(null)
    return channel


def run(runner: Runner, reporter: Reporter) -> int:
    # `multiprocessing` would otherwise run this script again in each of its children.
    name = reporter.request["runner"]
    script = sys.modules["__main__"]
    script.__spec__ = ModuleSpec(f"{name}.__main__", vars(script).get("__loader__"))
    sys.argv[:] = [f"python -m {name}"]
    if reporter.request["only"] is not None:
        # Only runs of the whole suite judge Python's shutdown. This handler is the first, so it runs after the others.
        atexit.register(lambda: os.getpid() == reporter.pid and os._exit(code))
    try:
        import_path.enter_project(reporter.root)
        code = runner(reporter)
    except BaseException as error:
        reporter.on_failure(error)
        reporter.fail_step(error)
        code = 1
    reporter.send("finished")
    return code


def main(runner: Runner, request: str) -> None:
    sys.exit(run(runner, Reporter(loads(request), take_stdout())))
