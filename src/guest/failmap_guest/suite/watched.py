"""The entry point of an observer that also reports what the project's functions give in each test."""

from __future__ import annotations

import os
import sys
from json import loads
from os import O_RDWR, O_WRONLY, getcwd

from ..values.calls import Calls
from ..values.files import Files
from ..values.hooks import best_for
from ..values.text import Scrubber
from .main import run, take_stdout
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..values.hooks import Hooks
    from .main import Runner
    from .reporter import Ending, Request
    from .selection import Test

# In parts of values. The tests of a small suite may each have more, since starting the runner costs more than they do.
MIN_BUDGET, MAX_BUDGET, SUITE_BUDGET = 1024, 32768, 200_000
THREAD_STARTS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}


def budget_for(tests: int) -> int:
    budget = MAX_BUDGET
    while budget > MIN_BUDGET and budget * tests > SUITE_BUDGET:
        budget //= 2
    return budget


class WatchingReporter(Reporter):
    def __init__(self, request: Request) -> None:
        super().__init__(request, take_stdout())
        self.hooks: Hooks | None = None

    def choose(self, tests: list[Test], left_out: Sequence[Test] = ()) -> set[Test]:
        chosen = super().choose(tests, left_out)
        watch = self.request["watch"]
        if chosen and watch and self.hooks is None:
            named = [test for test in tests if self.selection.wants_file(test[0]) and self.selection.is_named(test)]
            budget = budget_for(watch["suite_size"] or len(named))
            calls = Calls(Files(self.root, tests), Scrubber(self.normalizer), budget, watch["in_full"])
            self.hooks = best_for(calls)
            self.watch_files_and_threads(calls)
        return chosen

    def watch_files_and_threads(self, calls: Calls) -> None:
        folders = (os.path.join(os.path.dirname(os.environ["HOME"]), ""), self.normalizer.root)
        join, normpath, get_frame = os.path.join, os.path.normpath, sys._getframe

        def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
            if (event == "open" or event == "os.rename") and calls.open:
                try:
                    path = arguments[1] if event == "os.rename" else arguments[0]
                    if type(path) is str and (event == "os.rename" or arguments[2] & (O_WRONLY | O_RDWR)):
                        path = normpath(join(getcwd(), path))
                        if path.startswith(folders) and ".pyc" not in path:
                            calls.add_written(get_frame(1), path)
                except Exception:
                    calls.is_partial = True
            elif event in THREAD_STARTS:
                # A thread decides the order of results even if it runs none of the project's code.
                calls.has_threads = True

        sys.addaudithook(on_audit)

    def begin(self, file: str, name: str) -> None:
        super().begin(file, name)
        if self.request["runner"] != "pytest":
            self.enter_test_code(is_body=True)

    def enter_test_code(self, is_body: bool) -> None:
        if self.hooks:
            # Which fixtures a test has to set up depends on the tests before it.
            if is_body:
                self.hooks.calls.refill()
            self.hooks.resume()

    def leave_test_code(self) -> None:
        if self.hooks:
            self.hooks.pause()

    def end(self, file: str, name: str, ending: Ending) -> None:
        self.leave_test_code()
        super().end(file, name, ending)

    def send_result(self, file: str, name: str, result: dict[str, object]) -> None:
        if self.hooks:
            result["calls"] = self.hooks.calls.take()
        super().send_result(file, name, result)


def main(runner: Runner, request: str) -> None:
    sys.exit(run(runner, WatchingReporter(loads(request))))
