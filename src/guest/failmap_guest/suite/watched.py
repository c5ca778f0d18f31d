"""The entry point of an observer that also reports what the project's functions give in each test."""

from __future__ import annotations

import sys
from json import loads

from ..reads import Reads
from ..values.watcher import Watcher
from .main import run, take_stdout
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .main import Runner
    from .reporter import Ending, Request
    from .selection import Test


class WatchingReporter(Reporter):
    def __init__(self, request: Request) -> None:
        super().__init__(request, take_stdout())
        watch = request["watch"]
        assert watch
        self.suite_size = watch["suite_size"]
        # A value is shown only once reruns have confirmed it, so the first run need not pay for this.
        self.reads = Reads() if watch["in_full"] else None
        self.watcher = Watcher(self.root, self.normalizer, watch["in_full"], watch["is_deep"])

    def choose(self, tests: list[Test], left_out: Sequence[Test] = ()) -> set[Test]:
        is_first = not self.has_collected
        chosen = super().choose(tests, left_out)
        if is_first:
            named = [test for test in tests if self.selection.wants_file(test[0]) and self.selection.is_named(test)]
            self.watcher.start_tests(tests, chosen, self.suite_size or len(named))
        return chosen

    def end_imports(self) -> None:
        if not self.has_collected:
            self.watcher.end_collection(self.running[-1][0] if self.running else "")

    def begin(self, file: str, name: str) -> None:
        self.end_imports()
        super().begin(file, name)
        if self.has_collected and self.request["runner"] != "pytest":
            self.enter_test_code(is_body=True)

    def collected(self) -> None:
        self.end_imports()
        super().collected()

    def enter_test_code(self, is_body: bool) -> None:
        # Which fixtures a test has to set up depends on the tests before it.
        if is_body:
            self.watcher.calls.refill()
        self.watcher.resume()

    def leave_test_code(self) -> None:
        self.watcher.pause()

    def end(self, file: str, name: str, ending: Ending) -> None:
        self.end_imports()
        self.leave_test_code()
        super().end(file, name, ending)

    def send_result(self, file: str, name: str, result: dict[str, object]) -> None:
        if self.has_collected:
            calls = self.watcher.end_test(file, result["status"] == "passed")
            result["calls"] = {**calls, "has_read_data": not self.reads or self.reads.has_read_data()}
        super().send_result(file, name, result)


def main(runner: Runner, request: str) -> None:
    sys.exit(run(runner, WatchingReporter(loads(request))))
