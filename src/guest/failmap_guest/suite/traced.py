"""Runs one test under the tracer, and prints its outcome as the result line of a script."""

from __future__ import annotations

import ast
import os
from itertools import islice
from json import dumps, loads
from time import monotonic

from .main import run, take_stdout
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType

    from ..trace.events import Event
    from ..trace.tracer import Tracer
    from .main import Runner
    from .reporter import Request
    from .selection import Test

# Imports that log more events than this would crowd the test out of the trace.
MAX_IMPORT_EVENTS = 3000


def mark_as_results(events: list[Event]) -> None:
    """Makes the search for the origin start from these events too, as it does from a script's output."""
    for event in events:
        if event.role == "value":
            event.role = "output"


def defined_name(node: ast.AST) -> object:
    return getattr(node.targets[0], "id", None) if type(node) is ast.Assign else getattr(node, "name", None)


class TracedReporter(Reporter):
    def __init__(self, request: Request, always_runs: bool, tracer: Tracer) -> None:
        super().__init__(request, take_stdout())
        self.file, self.name, _ = (request["only"] or [])[0]
        self.check, self.always_runs, self.tracer = self.name, always_runs, tracer
        self.outcome = "missing"
        # pytest's own rewriting of a test file would keep the tracer out of it.
        self.pytest_flags = ["--assert=plain"]
        self.timeout = tracer.recorder.deadline - monotonic()
        # The time that the test framework takes to start is not the test's.
        tracer.recorder.deadline = float("inf")
        self.example_start = 0

    def choose(self, tests: list[Test], left_out: Sequence[Test] = ()) -> set[Test]:
        chosen = super().choose(tests, left_out)
        # Its id may be spelled in another way in this run.
        self.name = next((name for _, name, _ in chosen), self.name)
        return chosen

    def begin(self, file: str, name: str) -> None:
        super().begin(file, name)
        if (file, name) == (self.file, self.name):
            self.tracer.recorder.deadline = monotonic() + self.timeout
            if self.name and self.always_runs and len(self.tracer.recorder.log) > MAX_IMPORT_EVENTS:
                self.forget_imports()

    def send_result(self, file: str, name: str, result: dict[str, object]) -> None:
        """Spells the outcome as `Ending::summary` in ending.rs does."""
        holds_test = (self.file + "/").startswith(file + "/" * bool(file)) and not name
        is_its_own = holds_test or (file == self.file and (self.name + "::").startswith(name + "::"))
        if is_its_own and self.outcome == "missing":
            exception = result["status"] != "skipped" and result.get("exception")
            self.outcome = f"{result['status']}: {exception}" if exception else str(result["status"])

    def send(self, message: object) -> None:
        """The only reply of a traced run is the trace."""

    def forget_imports(self) -> None:
        """Empties the log. The origin of a value that was made on import is then the test's first read of it."""
        recorder = self.tracer.recorder
        for event in recorder.log:
            event.index = -1
        for table in (recorder.log, recorder.assignments, recorder.changes, recorder.root.children):
            table.clear()
        del recorder.stack()[1:]
        recorder.muted = recorder.first_gap = None

    def on_failure(self, error: BaseException) -> None:
        recorder = self.tracer.recorder
        if type(error).__name__ == "WrongOutput":
            # No exception leads to a wrong output, so the example's own values are where to start.
            for event in recorder.log[self.example_start :]:
                if "#" in event.site.file.name and event.role == "value":
                    event.role = "crash"
        else:
            # pytest's own failures and skips do not derive from `Exception`.
            self.tracer.record_uncaught(error if isinstance(error, Exception) else Exception(error))
            # An `assert` that fails on both Pythons raises the same error, but the values that it compared differ.
            raising = (event for event in reversed(recorder.log) if type(event.site.node) is ast.Assert)
            for assertion in islice(raising, isinstance(error, AssertionError)):
                mark_as_results(assertion.inputs)

    def on_example_raised(self, error: BaseException) -> None:
        for event in self.tracer.recorder.stack()[1:2]:
            self.tracer.recorder.close(event, error)

    def mark_definitions(self) -> None:
        """A decorator, a condition around a definition or `pytestmark` decides whether a test runs."""
        names = {"pytestmark", *self.name.partition("[")[0].split("::")}
        in_file = (event for event in self.tracer.recorder.log if event.site.file.name == self.file)
        for event in (event for event in in_file if defined_name(event.site.node) in names):
            # The rest of a class is about other tests.
            decorators = [one for one in event.inputs if one.site.line < event.site.line]
            mark_as_results(decorators if type(event.site.node) is ast.ClassDef else [event])

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> CodeType:
        """Each example is traced as a file of its own, named `file#line`, whose lines have their true numbers."""
        self.example_start = len(self.tracer.recorder.log)
        tree = self.tracer.instrument(("\n" * (line - 1) + source).encode(), label, f"{file}#{line}")
        code: CodeType = compile(ast.Interactive(tree.body), label, "single", flags, True)
        return code

    def finish(self) -> None:
        if not self.always_runs:
            self.mark_definitions()
        check = {"check": self.check, "actual": self.outcome, "expected": "", "passed": True}
        self.channel.write(dumps({"observations": [check], "passed": True}).encode() + b"\n")
        self.tracer.finish()


def main(runner: Runner, request: str, always_runs: bool, tracer: Tracer) -> None:
    reporter = TracedReporter(loads(request), always_runs, tracer)
    run(runner, reporter)
    if os.getpid() == reporter.pid:
        reporter.finish()
    # A thread that the test left behind must not hold up the trace.
    os._exit(0)
