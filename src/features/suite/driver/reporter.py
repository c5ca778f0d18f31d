"""Takes failmap's order, and tells it of each step as a line of JSON.

A step is a test, or the collecting of a file, whose name is then empty. Its start is told too, so
that failmap knows which step to blame when the process dies.
"""

from __future__ import annotations

import os
from json import dumps
from os import getpid, write

from . import statements
from .failures import Wording, message_of
from .refusals import Refusals, limit_behind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, NoReturn

    from .refusals import Refusal


class Reporter:
    """`order` is the `Order` of driver.rs."""

    def __init__(self, order: dict[str, Any], channel: int) -> None:
        self.root: str = order["root"]
        self.paths: list[str] = order["paths"]
        self.only_lists: bool = order["only_lists"]
        wanted = order["wanted"]
        self.wanted = wanted and {file: names and set(names) for file, names in wanted.items()}
        self.done = {(file, name) for file, name in order["done"]}
        self.wording = Wording(self.root)
        self.refusals = Refusals(self.wording.root) if order["is_confined"] else None
        self.channel, self.process = channel, getpid()
        self.namesakes: dict[tuple[str, str], int] = {}
        self.pytest_flags: list[str] = []
        self.file_begun = ""
        self.skipped_subtests = 0
        # By file, what it was refused while it was imported. That may be why its tests are skipped.
        self.refused_on_import: dict[str, Refusal] = {}

    def file_of(self, path: object) -> str:
        relative = os.path.relpath(str(path), self.root)
        return "" if relative == "." else relative.encode("utf-8", "backslashreplace").decode()

    def name_test(self, file: str, name: str) -> str:
        """Call it once for each test, in order. Tests that would have one name are numbered."""
        name = self.wording.steady(name)
        number = self.namesakes[file, name] = self.namesakes.get((file, name), 0) + 1
        return name if number == 1 else f"{name} #{number}"

    def wants_file(self, file: str) -> bool:
        return (self.wanted is None or file in self.wanted) and (file, "") not in self.done

    def wants_test(self, file: str, name: str) -> bool:
        """When the tests are only to be listed, this lists it."""
        names = self.wanted and self.wanted.get(file)
        is_wanted = self.wants_file(file) and (not names or name in names) and (file, name) not in self.done
        if is_wanted and self.only_lists:
            self.end(file, name, "listed")
        return is_wanted and not self.only_lists

    def begin(self, file: str, name: str) -> None:
        self.send({"begin": [file, name]})
        self.file_begun, self.skipped_subtests = file, 0
        if self.refusals:
            self.refusals.forget()

    def collected(self) -> None:
        self.send("collected")
        if self.refusals:
            needed = self.refusals.needed()
            if needed:
                self.refused_on_import[self.file_begun] = needed
            self.refusals.forget()

    def end(self, file: str, name: str, status: str, errors: Sequence[BaseException] = (), text: str = "") -> None:
        """`text` takes the place of the exceptions' messages."""
        ending: dict[str, Any] = {"status": status, "skipped_subtests": self.skipped_subtests}
        if errors:
            ending.update(exception=type(errors[0]).__name__, place=self.wording.place(errors[0]))
            ending["lines"] = statements.passed_by(errors[0], self.wording.root + file)
        if errors or text:
            ending["message"] = self.wording.message(text or "\n".join(map(message_of, errors)))
        if self.refusals:
            met = self.refusals.so_far()
            fatal = next(filter(None, (self.refusals.behind(error, met) for error in errors)), None)
            if name:
                fatal = fatal or self.refusals.needed()
            if status == "skipped":
                fatal = fatal or self.refused_on_import.get(file)
            limit = next(filter(None, map(limit_behind, errors)), None)
            if met or fatal or limit:
                ending.update(refusals=[self.worded(one) for one in met[:8]], limit=limit)
                ending["fatal_refusal"] = fatal and self.worded(fatal)
        self.send({"end": [[file, name], ending]})

    def worded(self, refusal: Refusal) -> Refusal:
        act, path = refusal
        return act, path and self.wording.steady(path)

    def note_failure(self, error: BaseException) -> None:
        """Called as soon as a step fails, before anything is cleaned up."""

    def note_raised(self, error: BaseException) -> None:
        """Called when a doctest's example raises, which it may be meant to."""

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> Any:
        """The code of a doctest's example, which starts at `line` of `file`."""
        return compile(source, label, "single", flags, True)

    def warn(self, warning: str) -> None:
        self.send({"warning": self.wording.steady(warning)})

    def finish(self, is_complete: bool) -> NoReturn:
        """Ends the process, which a thread that some test left behind could otherwise keep alive."""
        if is_complete:
            self.send("complete")
        os._exit(0)

    def send(self, event: object) -> None:
        # A test that forks outside the sandbox may let its child run on.
        if getpid() != self.process:
            os._exit(0)
        line = dumps(event).encode() + b"\n"
        while line:
            line = line[write(self.channel, line) :]
