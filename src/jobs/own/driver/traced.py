"""Runs one test under the tracer, and prints its outcome as the result line of a script."""

from __future__ import annotations

import ast
import os
from json import dumps, loads
from time import monotonic

from .main import run, take_stdout
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Imports that log more events than this would crowd the test out of the trace.
MOST_IMPORT_EVENTS = 3000


class TracedReporter(Reporter):
    def __init__(self, order: dict[str, Any], file: str, name: str, tracer: Any) -> None:
        super().__init__({**order, "is_confined": False}, take_stdout())
        self.file, self.name, self.tracer = file, name, tracer
        self.outcome = "missing"
        # pytest's own rewriting of a test file would keep the tracer out of it.
        self.pytest_flags = ["--assert=plain"]
        self.patience = tracer.recorder.deadline - monotonic()
        # The time that the test framework takes to start is not the test's.
        tracer.recorder.deadline = float("inf")
        self.example_start = 0

    def send(self, event: Any) -> None:
        if event == {"begin": [self.file, self.name]}:
            self.tracer.recorder.deadline = monotonic() + self.patience
            if self.name and len(self.tracer.recorder.log) > MOST_IMPORT_EVENTS:
                self.forget_imports()
        if "end" in event:
            (file, name), ending = event["end"]
            holds_it = (self.file + "/").startswith(file + "/" * bool(file)) and not name
            if holds_it or (file == self.file and (self.name + "::").startswith(name + "::")):
                exception = ending["status"] != "skipped" and ending.get("exception")
                self.outcome = ": ".join(filter(None, (ending["status"], exception)))

    def forget_imports(self) -> None:
        """A value that an import made then has its origin where the test first reads it."""
        recorder = self.tracer.recorder
        for event in recorder.log:
            event.index = -1
        for memory in (recorder.log, recorder.assignments, recorder.changes, recorder.root.children):
            memory.clear()
        del recorder.stack()[1:]
        recorder.muted = recorder.first_gap = None

    def note_failure(self, error: BaseException) -> None:
        recorder = self.tracer.recorder
        if type(error).__name__ == "WrongOutput":
            # No exception leads to a wrong output, so the example's own values are where to start.
            for event in recorder.log[self.example_start :]:
                if "#" in event.site.file.name and event.role == "value":
                    event.role = "crash"
        else:
            # pytest's own failures and skips are no `Exception`.
            self.tracer.note_uncaught(error if isinstance(error, Exception) else Exception(error))

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> Any:
        """Each example is traced as a file of its own, named `file#line`, whose lines have their true numbers."""
        self.example_start = len(self.tracer.recorder.log)
        tree = self.tracer.instrument(("\n" * (line - 1) + source).encode(), label, f"{file}#{line}")
        return compile(ast.Interactive(tree.body), label, "single", flags, True)

    def finish(self, is_complete: bool) -> NoReturn:
        check = {"check": self.name, "actual": self.outcome, "expected": "", "passed": True}
        os.write(self.channel, dumps({"observations": [check], "passed": True}).encode() + b"\n")
        self.tracer.finish()
        os._exit(0)


def main(text: str, file: str, name: str, tracer: Any) -> None:
    order = loads(text)
    run(TracedReporter(order, file, name, tracer), order)
