"""Runs tests with unittest, one file after another."""

from __future__ import annotations

import os
import unittest

from . import modules
from .failures import message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any

    from .reporter import Reporter


def is_test_file(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("test") or name.endswith("_test.py")


def flattened(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from flattened(test) if isinstance(test, unittest.TestSuite) else [test]


def written_for_pytest(module: ModuleType) -> Iterator[str]:
    """The functions and classes that pytest would run, and that unittest passes over without a word."""
    own = {name: it for name, it in vars(module).items() if type(it) in (type, type(flattened))}
    own = {name: it for name, it in own.items() if it.__module__ == module.__name__ and getattr(it, "__test__", True)}
    for name, value in own.items():
        if not isinstance(value, type):
            yield from [name] if name.startswith("test_") else []
        elif name.startswith("Test") and not issubclass(value, unittest.TestCase):
            is_mixin = any(issubclass(heir, unittest.TestCase) for heir in value.__subclasses__())
            yield from [name] if not is_mixin and any(member.startswith("test") for member in dir(value)) else []


class Result(unittest.TestResult):
    """Gathers what happens to the test whose turn it is, and to its class and module."""

    def __init__(self, reporter: Reporter, file: str) -> None:
        super().__init__()
        self.reporter, self.file = reporter, file
        self.status = ""
        self.raised: list[BaseException] = []
        self.texts: list[str] = []
        # What kept the tests of the present class or module from running.
        self.set_up: tuple[str, list[BaseException]] = ("not run", [])

    def note(self, test: Any, status: str, raised: Any = None, label: str = "") -> None:
        errors = [raised[1]] if raised else []
        for error in errors:
            self.reporter.note_failure(error)
        if isinstance(test, unittest.TestCase):
            self.status = self.status if self.status in ("failed", "error") else status
            self.raised += errors
            self.texts += [label + message_of(error) for error in errors]
        elif str(test).startswith("setUp"):
            self.set_up = status, errors
        else:
            self.reporter.end(self.file, str(test), status, errors)

    def end(self, name: str) -> None:
        status, errors = (self.status, self.raised) if self.status else self.set_up
        self.reporter.end(self.file, name, status, errors, "\n".join(self.texts))
        self.status, self.raised, self.texts = "", [], []

    def addSuccess(self, test: Any) -> None:
        self.note(test, "passed")

    def addFailure(self, test: Any, err: Any) -> None:
        self.note(test, "failed", err)

    def addError(self, test: Any, err: Any) -> None:
        self.note(test, "failed" if isinstance(test, unittest.TestCase) else "error", err)

    def addSkip(self, test: Any, reason: str) -> None:
        is_subtest = hasattr(test, "test_case") and hasattr(test, "params")
        self.reporter.skipped_subtests += is_subtest
        self.note(test, "passed" if is_subtest else "skipped")

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.note(test, "xfailed", err)

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.note(test, "xpassed")

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.note(test, "failed", err, subtest.id()[len(test.id()) :].strip() + " ")


class Suite(unittest.TestSuite):
    """Begins each test before its class is set up, so that a class that hangs there is blamed."""

    def __init__(self, named: list[tuple[str, Any]], result: Result) -> None:
        super().__init__(test for _, test in named)
        self.named, self.result = named, result

    def __iter__(self) -> Iterator[Any]:
        for name, test in self.named:
            self.result.reporter.begin(self.result.file, name)
            yield test
            self.result.end(name)


def name_of(test: Any) -> str:
    """As pytest would name it: `Class::method`."""
    kind = type(test)
    name: str = test.id()
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    return f"{kind.__qualname__}::{name[len(prefix) :]}" if name.startswith(prefix) else name


def run(reporter: Reporter) -> None:
    for path, file in modules.files(reporter, is_test_file):
        reporter.begin(file, "")
        try:
            module = modules.load(path, modules.outside_packages(path, reporter.root))
            loader = unittest.TestLoader()
            tests = list(flattened(loader.loadTestsFromModule(module)))
            if loader.errors:
                raise RuntimeError(str(loader.errors[0]).strip().splitlines()[-1])
        except BaseException as error:
            reporter.note_failure(error)
            lacks_pytest = isinstance(error, ImportError) and error.name == "pytest"
            status = "skipped" if isinstance(error, unittest.SkipTest) else "uncollected"
            reporter.end(file, "", "needs pytest" if lacks_pytest else status, [error])
            continue
        reporter.collected()
        for name in written_for_pytest(module):
            if reporter.wants_test(file, name):
                reporter.end(file, name, "needs pytest")
        named = [(reporter.name_test(file, name_of(test)), test) for test in tests]
        result = Result(reporter, file)
        Suite([(name, test) for name, test in named if reporter.wants_test(file, name)], result).run(result)
    reporter.finish(is_complete=True)
