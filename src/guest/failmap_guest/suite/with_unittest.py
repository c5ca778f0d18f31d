"""Runs tests with unittest, one file after another."""

from __future__ import annotations

import os
import unittest

from . import discovery
from .failures import message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import ModuleType
    from unittest import TestCase, TestSuite

    from _typeshed import OptExcInfo

    from .reporter import Reporter


def is_test_file(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("test") or name.endswith("_test.py")


def flatten(suite: Iterable[TestCase | TestSuite]) -> Iterator[TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def written_for_pytest(module: ModuleType) -> Iterator[str]:
    """Yields the functions and classes that pytest would run, and that unittest silently ignores."""
    defined = {name: value for name, value in vars(module).items() if type(value) in (type, type(flatten))}
    defined = {
        name: value
        for name, value in defined.items()
        if value.__module__ == module.__name__ and getattr(value, "__test__", True)
    }
    for name, value in defined.items():
        if not isinstance(value, type):
            yield from [name] if name.startswith("test_") else []
        elif name.startswith("Test") and not issubclass(value, unittest.TestCase):
            is_mixin = any(issubclass(subclass, unittest.TestCase) for subclass in value.__subclasses__())
            yield from [name] if not is_mixin and any(member.startswith("test") for member in dir(value)) else []


class Result(unittest.TestResult):
    """Gathers what happens to the current test, and to its class and module."""

    def __init__(self, reporter: Reporter, file: str) -> None:
        super().__init__()
        self.reporter, self.file = reporter, file
        self.status = ""
        self.raised: list[BaseException] = []
        self.texts: list[str] = []
        # If the set-up of a class or module fails or skips, its tests get this result.
        self.set_up_result: tuple[str, list[BaseException]] = ("not run", [])

    def record(self, test: object, status: str, raised: OptExcInfo | None = None, label: str = "") -> None:
        errors = [raised[1]] if raised and raised[1] is not None else []
        for error in errors:
            self.reporter.on_failure(error)
        if isinstance(test, unittest.TestCase):
            self.status = self.status if self.status in ("failed", "error") else status
            self.raised += errors
            self.texts += [label + message_of(error) for error in errors]
        elif str(test).startswith("setUp"):
            self.set_up_result = status, errors
        else:
            self.reporter.end(self.file, str(test), status, errors)

    def end(self, name: str) -> None:
        status, errors = (self.status, self.raised) if self.status else self.set_up_result
        self.reporter.end(self.file, name, status, errors, "\n".join(self.texts))
        self.status, self.raised, self.texts = "", [], []

    def addSuccess(self, test: TestCase) -> None:
        self.record(test, "passed")

    def addFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.record(test, "failed", err)

    def addError(self, test: TestCase, err: OptExcInfo) -> None:
        self.record(test, "failed" if isinstance(test, unittest.TestCase) else "error", err)

    def addSkip(self, test: TestCase, reason: str) -> None:
        is_subtest = hasattr(test, "test_case") and hasattr(test, "params")
        self.reporter.skipped_subtests += is_subtest
        self.record(test, "passed" if is_subtest else "skipped")

    def addExpectedFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.record(test, "xfailed", err)

    def addUnexpectedSuccess(self, test: TestCase) -> None:
        self.record(test, "xpassed")

    def addSubTest(self, test: TestCase, subtest: TestCase, err: OptExcInfo | None) -> None:
        if err:
            self.record(test, "failed", err, subtest.id()[len(test.id()) :].strip() + " ")


class Suite(unittest.TestSuite):
    """Begins each test before its class is set up, so that a class that hangs there is blamed."""

    def __init__(self, named_tests: list[tuple[str, TestCase]], result: Result) -> None:
        super().__init__(test for _, test in named_tests)
        self.named_tests, self.result = named_tests, result

    def __iter__(self) -> Iterator[TestCase]:
        for name, test in self.named_tests:
            self.result.reporter.begin(self.result.file, name)
            yield test
            self.result.end(name)


def name_of(test: TestCase) -> str:
    """Names the test as pytest would: `Class::method`."""
    cls = type(test)
    name = test.id()
    prefix = f"{cls.__module__}.{cls.__qualname__}."
    return f"{cls.__qualname__}::{name[len(prefix) :]}" if name.startswith(prefix) else name


def run(reporter: Reporter) -> None:
    for path, file in discovery.files(reporter, is_test_file):
        reporter.begin(file, "")
        try:
            module = discovery.load(path, discovery.import_root(path, reporter.root))
            loader = unittest.TestLoader()
            tests = list(flatten(loader.loadTestsFromModule(module)))
            if loader.errors:
                raise RuntimeError(str(loader.errors[0]).strip().splitlines()[-1])
        except BaseException as error:
            reporter.on_failure(error)
            lacks_pytest = isinstance(error, ImportError) and error.name == "pytest"
            status = "skipped" if isinstance(error, unittest.SkipTest) else "uncollected"
            reporter.end(file, "", "needs pytest" if lacks_pytest else status, [error])
            continue
        reporter.collected()
        for name in written_for_pytest(module):
            if reporter.wants_test(file, name):
                reporter.end(file, name, "needs pytest")
        named_tests = [(reporter.unique_name(file, name_of(test)), test) for test in tests]
        result = Result(reporter, file)
        Suite([(name, test) for name, test in named_tests if reporter.wants_test(file, name)], result).run(result)
    reporter.finish(is_complete=True)
