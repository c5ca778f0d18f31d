"""Decides which of the requested tests to run, and reports each step to failmap.

A step is a test, or the collection of a file, in which case its name is empty. The start of a step is
reported too, so that failmap knows which one to blame if the process dies.
"""

from __future__ import annotations

import os
from json import dumps
from os import getpid

from . import statements
from .failures import Normalizer, message_of
from .refusals import RefusalLog, exceeded_limit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType
    from typing import NoReturn, TypedDict

    from ..reply import Channel
    from .refusals import Refusal

    class Request(TypedDict):
        """Says which tests to run. driver.rs writes it."""

        root: str
        paths: list[str]
        wanted: dict[str, list[str]] | None
        done: list[tuple[str, str]]
        only_lists: bool
        is_confined: bool

    class StepResult(TypedDict, total=False):
        """Says how a step ended. ending.rs reads it."""

        status: str
        skipped_subtests: int
        exception: str
        message: str
        place: tuple[str, int] | None
        lines: list[int]
        refusals: list[Refusal]
        fatal_refusal: Refusal | None
        limit: str | None


MAX_REFUSALS = 8


class Reporter:
    def __init__(self, request: Request, channel: Channel) -> None:
        self.root, self.paths, self.only_lists = request["root"], request["paths"], request["only_lists"]
        # Own code starts in a view of the project, and a record beside its script.
        if not os.path.exists("case.py"):
            self.root, request["is_confined"] = os.getcwd(), False
        wanted = request["wanted"]
        self.wanted = None if wanted is None else {file: set(names) for file, names in wanted.items()}
        self.done = {(file, name) for file, name in request["done"]}
        self.normalizer = Normalizer(self.root)
        self.refusals = RefusalLog(self.normalizer.root) if request["is_confined"] else None
        self.channel, self.pid = channel, getpid()
        self.name_counts: dict[tuple[str, str], int] = {}
        self.pytest_flags: list[str] = []
        self.current_file = ""
        self.skipped_subtests = 0
        # A refusal while a file was imported may be the reason why its tests are skipped.
        self.refused_on_import: dict[str, Refusal] = {}

    def file_of(self, path: object) -> str:
        relative = os.path.relpath(str(path), self.root)
        return "" if relative == "." else relative.encode("utf-8", "backslashreplace").decode()

    def unique_name(self, file: str, name: str) -> str:
        """Numbers the tests that have the same name. Call this once for each test, in order."""
        name = self.normalizer.normalize(name)
        number = self.name_counts[file, name] = self.name_counts.get((file, name), 0) + 1
        return name if number == 1 else f"{name} #{number}"

    def wants_file(self, file: str) -> bool:
        return (self.wanted is None or file in self.wanted) and (file, "") not in self.done

    def wants_test(self, file: str, name: str) -> bool:
        """Says whether to run the test. If the request is only to list tests, this reports it as listed instead."""
        names = self.wanted and self.wanted.get(file)
        is_wanted = self.wants_file(file) and (not names or name in names) and (file, name) not in self.done
        if is_wanted and self.only_lists:
            self.end(file, name, "listed")
        return is_wanted and not self.only_lists

    def begin(self, file: str, name: str) -> None:
        self.send({"begin": [file, name]})
        self.current_file, self.skipped_subtests = file, 0
        if self.refusals:
            self.refusals.clear()

    def collected(self) -> None:
        self.send("collected")
        if self.refusals:
            required = self.refusals.required()
            if required:
                self.refused_on_import[self.current_file] = required
            self.refusals.clear()

    def end(self, file: str, name: str, status: str, errors: Sequence[BaseException] = (), text: str = "") -> None:
        """`text` takes the place of the exceptions' messages."""
        result: StepResult = {"status": status, "skipped_subtests": self.skipped_subtests}
        if errors:
            result["exception"], result["place"] = type(errors[0]).__name__, self.normalizer.location(errors[0])
            result["lines"] = statements.in_traceback(errors[0], self.normalizer.root + file)
        if errors or text:
            result["message"] = self.normalizer.message(text or "\n".join(map(message_of, errors)))
        if self.refusals:
            refused = self.refusals.all()
            fatal = next(filter(None, (self.refusals.cause_of(error, refused) for error in errors)), None)
            if name:
                fatal = fatal or self.refusals.required()
            if status == "skipped":
                fatal = fatal or self.refused_on_import.get(file)
            limit = next(filter(None, map(exceeded_limit, errors)), None)
            if refused or fatal or limit:
                result["refusals"] = [self.normalize_refusal(refusal) for refusal in refused[:MAX_REFUSALS]]
                result["limit"] = limit
                result["fatal_refusal"] = fatal and self.normalize_refusal(fatal)
        self.send_result(file, name, result)

    def send_result(self, file: str, name: str, result: StepResult) -> None:
        self.send({"end": [[file, name], result]})

    def normalize_refusal(self, refusal: Refusal) -> Refusal:
        action, path = refusal
        return action, path and self.normalizer.normalize(path)

    def on_failure(self, error: BaseException) -> None:
        """Called as soon as a step fails, before anything is cleaned up."""

    def on_example_raised(self, error: BaseException) -> None:
        """Called when a doctest example raises, whether or not the example expects that."""

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> CodeType:
        """Compiles a doctest example, which starts at `line` of `file`."""
        code: CodeType = compile(source, label, "single", flags, True)
        return code

    def warn(self, warning: str) -> None:
        self.send({"warning": self.normalizer.normalize(warning)})

    def finish(self, is_complete: bool) -> NoReturn:
        """Ends the process, which a thread that some test left behind could otherwise keep alive."""
        if is_complete:
            self.send("complete")
        os._exit(0)

    def send(self, event: object) -> None:
        # A test that forks outside the sandbox may let its child run on.
        if getpid() != self.pid:
            os._exit(0)
        self.channel.send(dumps(event, ensure_ascii=False))
