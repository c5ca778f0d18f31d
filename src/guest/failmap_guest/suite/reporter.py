"""Reports each step of a test run to failmap.

A step is a test, or the collection of a class, file or folder. Its start is reported too, and each message has its
time. So failmap knows which step to blame if the process dies, and which step met a refusal of the sandbox.
"""

from __future__ import annotations

import os
from json import dumps
from os import getpid
from time import monotonic_ns

from . import statements
from .failures import Normalizer, exceeded_limit, is_from_set_up, is_raised_by_project, is_worded_by_pytest, message_of
from .selection import Selection
from .start_up import StartUp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType
    from typing import TypedDict

    from ..reply import Channel
    from .selection import Test

    class Watch(TypedDict):
        suite_size: int | None
        in_full: bool
        is_deep: bool

    class Request(TypedDict):
        """Says which tests to run. request.rs writes it and describes its fields."""

        runner: str
        root: str | None
        paths: list[str]
        words: list[str]
        only_doctests: bool
        files: list[str] | None
        only: list[Test] | None
        done: list[Test]
        only_lists: bool
        keeps_bytecode: bool
        watch: Watch | None


# A warning of these kinds comes when the collector happens to run, so its line says nothing.
COLLECTOR_WARNINGS = ("ResourceWarning", "PytestUnraisableExceptionWarning")
MAX_WARNING_LENGTH = 300
NEVER_AWAITED = "it is a coroutine or generator function, and nothing here runs its body"


class Ending:
    """Gathers what happens to one step."""

    def __init__(self, status: str = "not run", error: BaseException | None = None, line: int | None = None) -> None:
        self.status, self.line = status, line
        # Each has a label if it is a subtest's, and a text.
        self.errors: list[tuple[BaseException, str, str]] = []
        self.subtests = self.skipped_subtests = 0
        # Why its body never ran, if no exception says so.
        self.reason = ""
        self.failed_in_set_up = False
        if error is not None:
            self.add_error(error)

    def fails(self) -> bool:
        return self.status in ("failed", "error")

    def add_error(self, error: BaseException, label: str = "", text: str | None = None) -> None:
        self.errors.append((error, label, message_of(error) if text is None else text))

    def never_ran(self, reason: str) -> None:
        self.status, self.errors, self.reason = "not run", [], reason

    def update(self, status: str) -> None:
        """A failure stands, whatever follows it."""
        if not self.fails() and status != self.status:
            self.status, self.errors = status, []


class Reporter:
    def __init__(self, request: Request, channel: Channel) -> None:
        self.request, self.root = request, request["root"] or os.getcwd()
        self.start_up = StartUp(request["only"] is not None, request["keeps_bytecode"])
        self.selection = Selection(request)
        self.normalizer = Normalizer(self.root)
        self.channel, self.pid = channel, getpid()
        self.running: list[tuple[str, str]] = []
        self.has_collected = False
        self.warnings: set[tuple[object, ...]] = set()
        self.pytest_flags: list[str] = []

    def file_of(self, path: object) -> str:
        """The project's folder, and any above it, stand for the whole run."""
        if self.normalizer.root.startswith(os.path.join(str(path), "")):
            return ""
        installed = self.normalizer.normalize(str(path))
        relative = installed if installed.startswith("<python>") else os.path.relpath(str(path), self.root)
        return relative.encode("utf-8", "backslashreplace").decode()

    def add_test(self, file: str, name: str) -> Test:
        return self.selection.add(file, self.normalizer.normalize(name))

    def choose(self, tests: list[Test], left_out: Sequence[Test] = ()) -> set[Test]:
        """Reports the tests that the runner is about to run, in order, and returns those that it should."""
        in_files = [test for test in tests if self.selection.wants_file(test[0])]
        named = [test for test in in_files if self.selection.is_named(test)]
        chosen = self.selection.to_run(named)
        left_out = [*left_out, *set(in_files).difference(named)]
        to_run = [at for at, test in enumerate(named) if test in chosen]
        self.send({"tests": {"all": named, "to_run": to_run, "left_out": [test[:2] for test in left_out]}})
        self.has_collected = True
        self.start_up.end()
        return chosen

    def begin(self, file: str, name: str) -> None:
        self.running.append((file, name))
        self.send({"begin": [file, name]})

    def collected(self) -> None:
        """Ends the latest step, which was a collection that went well."""
        self.running.pop()
        self.send("collected")

    def end(self, file: str, name: str, ending: Ending) -> None:
        """ending.rs reads the result."""
        if (file, name) in self.running:
            self.running.remove((file, name))
        result: dict[str, object] = {"status": ending.status, "line": ending.line}
        if ending.subtests or ending.skipped_subtests:
            result.update(subtests=ending.subtests, skipped_subtests=ending.skipped_subtests)
        if ending.reason:
            result["why_not_run"] = ending.reason
        if ending.errors:
            error, label, text = ending.errors[0]
            further = [f"{label} {text}".strip() for _, label, text in ending.errors[1:]]
            result.update(
                exception=type(error).__name__,
                message=self.normalizer.message(text),
                subtest=self.normalizer.message(label),
                further_errors=self.normalizer.message("\n".join(further)),
                place=self.normalizer.location(error),
                is_raised_by_project=is_raised_by_project(error, self.normalizer.root),
                statements=statements.in_traceback(error, self.normalizer.root + file),
                cause=type(error.__cause__).__name__ if error.__cause__ else "",
                failed_in_set_up=ending.failed_in_set_up or is_from_set_up(error),
                is_worded_by_runner=is_worded_by_pytest(error),
                limit=next(filter(None, (exceeded_limit(one) for one, _, _ in ending.errors)), None),
            )
        self.send_result(file, name, result)

    def fail_step(self, error: BaseException) -> None:
        """Reports an exception that left the runner."""
        if not self.running:
            return self.fail_run(error)
        file, name = self.running[-1]
        ending = Ending("error" if self.has_collected else "uncollected", error)
        ending.failed_in_set_up = self.has_collected
        self.end(file, name, ending)
        self.send("interrupted")

    def fail_run(self, error: BaseException, text: str | None = None) -> None:
        """Reports an error outside any test."""
        ending = Ending("error" if self.has_collected else "uncollected")
        ending.add_error(error, text=text)
        self.end("", "", ending)

    def warn(self, category: type[Warning], message: object, path: str, line: int, file: str | None = None) -> None:
        """Reports a Python warning, once for each test file that meets it."""
        file = (self.running[-1][0] if self.running else "") if file is None else file
        text = str(message).strip().partition("\n")[0]
        if (category, text, path, line, file) not in self.warnings:
            self.warnings.add((category, text, path, line, file))
            place = None if category.__name__ in COLLECTOR_WARNINGS else (self.normalizer.normalize(path), line)
            text = self.normalizer.message(text, MAX_WARNING_LENGTH)
            self.send({"warning": [file, {"category": category.__name__, "message": text, "place": place}]})

    def send_result(self, file: str, name: str, result: dict[str, object]) -> None:
        self.send({"end": [[file, name], result]})

    def enter_test_code(self, is_body: bool) -> None:
        """Called before pytest runs a test's body or sets up a fixture."""

    def leave_test_code(self) -> None:
        """Called after it has."""

    def on_failure(self, error: BaseException) -> None:
        """Called as soon as a step fails, before anything is cleaned up."""

    def on_example_raised(self, error: BaseException) -> None:
        """Called when a doctest example raises, whether or not the example expects that."""

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> CodeType:
        """Compiles a doctest example, which starts at `line` of `file`."""
        code: CodeType = compile(source, label, "single", flags, True)
        return code

    def send(self, message: object) -> None:
        # A test that forks may let its child run on.
        if getpid() == self.pid:
            self.channel.send(dumps([monotonic_ns(), message], ensure_ascii=False))
