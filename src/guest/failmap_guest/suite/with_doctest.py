"""Runs doctests. Each docstring is a test, and so is a text file that was named."""

from __future__ import annotations

import doctest
import os
import sys
import unittest

from . import discovery
from .failures import example_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType

    from .reporter import Reporter

# Importing these would run a program.
PROGRAMS = ("__main__.py", "setup.py")


class WrongOutput(Exception):
    """An example printed something other than its docstring shows."""


def has_examples(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return os.path.basename(path) not in PROGRAMS and b">>>" in file.read()
    except OSError:
        # Importing it will fail in the same way, and that is reported.
        return True


class Runner(doctest.DocTestRunner):
    """Goes on after a failing example, so that one which always fails hides no later change."""

    def __init__(self, reporter: Reporter, file: str, test: doctest.DocTest) -> None:
        super().__init__(verbose=False, optionflags=doctest.ELLIPSIS)
        self.reporter, self.file, self.docstring = reporter, file, test
        self.errors: list[BaseException] = []
        self.texts: list[str] = []
        self.examples_started = 0
        vars(doctest).update({"compile": self.compile, "exec": self.execute})

    def compile(self, source: str, label: str, mode: str, flags: int, dont_inherit: bool) -> CodeType:
        self.examples_started += 1
        example = self.docstring.examples[int(label[label.rindex("[") + 1 : -2])]
        line = (self.docstring.lineno or 0) + example.lineno + 1
        return self.reporter.compile_example(source, self.file, line, label, flags)

    def execute(self, code: CodeType, names: dict[str, object]) -> None:
        try:
            exec(code, names)
        except Exception as error:
            self.reporter.on_example_raised(error)
            raise

    def fail(self, example: doctest.Example, error: BaseException, result: str | BaseException) -> None:
        self.reporter.on_failure(error)
        self.errors.append(error)
        self.texts.append(example_text(example.source, result))

    def report_failure(self, out: object, test: doctest.DocTest, example: doctest.Example, got: str) -> None:
        self.fail(example, WrongOutput(), got)

    def report_unexpected_exception(
        self,
        out: object,
        test: doctest.DocTest,
        example: doctest.Example,
        exc_info: tuple[type[BaseException], BaseException, TracebackType],
    ) -> None:
        self.fail(example, exc_info[1], exc_info[1])


def docstrings(path: str, reporter: Reporter) -> list[doctest.DocTest]:
    if not path.endswith(".py"):
        with open(path, encoding="utf-8-sig") as file:
            name = os.path.basename(path)
            return [doctest.DocTestParser().get_doctest(file.read(), {"__name__": "__main__"}, name, path, 0)]
    # A folder without `__init__.py` is a package too, if it lies where modules are imported from.
    base = discovery.import_root(path, reporter.root)
    if base not in sys.path and base == os.path.dirname(path):
        sys.path.append(base)
        roots = [root for root in sys.path if root.startswith(reporter.root) and base.startswith(root + os.sep)]
        base = next((root for root in roots if all(map(str.isidentifier, base[len(root) + 1 :].split(os.sep)))), base)
    return doctest.DocTestFinder().find(discovery.load(path, base))


def run(reporter: Reporter) -> None:
    for path, file in discovery.files(reporter, has_examples):
        reporter.begin(file, "")
        try:
            tests = [test for test in docstrings(path, reporter) if test.examples]
        except BaseException as error:
            reporter.on_failure(error)
            reporter.end(file, "", "skipped" if isinstance(error, unittest.SkipTest) else "uncollected", [error])
            continue
        reporter.collected()
        for test in tests:
            name = reporter.unique_name(file, test.name)
            if reporter.wants_test(file, name):
                reporter.begin(file, name)
                runner = Runner(reporter, file, test)
                runner.run(test, out=len)
                status = "failed" if runner.errors else "passed" if runner.examples_started else "skipped"
                reporter.end(file, name, status, runner.errors, "\n".join(runner.texts))
    reporter.finish(is_complete=True)
