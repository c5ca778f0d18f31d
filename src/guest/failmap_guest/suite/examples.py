"""Observes the examples of a doctest, whichever runner runs it.

Each runner and each Python words a failed example in its own way, so failmap uses none of their words.
"""

from __future__ import annotations

import sys

from .failures import example_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from doctest import DocTest, DocTestRunner, Example
    from types import CodeType

    from _typeshed import ExcInfo

    from .reporter import Ending, Reporter


class WrongOutput(Exception):
    """An example printed something other than its docstring shows."""


class Examples:
    """Make one after the tests are collected. It does nothing unless they have imported `doctest`."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.docstring: DocTest | None = None
        self.failures: list[tuple[BaseException, str]] = []
        self.started = 0
        doctest = sys.modules.get("doctest")
        if doctest:
            vars(doctest).update({"compile": self.compile, "exec": self.execute})
            doctest.DocTestRunner.run = self.observing(doctest.DocTestRunner.run)

    def observing(self, run: Callable[..., object]) -> Callable[..., object]:
        def observed_run(runner: DocTestRunner, test: DocTest, *more: object, **named: object) -> object:
            report_failure: Callable[..., object] = runner.report_failure
            report_exception: Callable[..., object] = runner.report_unexpected_exception

            def on_wrong_output(out: object, test: DocTest, example: Example, got: str) -> object:
                self.fail(example, WrongOutput(), got)
                return report_failure(out, test, example, got)

            def on_exception(out: object, test: DocTest, example: Example, exc_info: ExcInfo) -> object:
                self.fail(example, exc_info[1], exc_info[1])
                return report_exception(out, test, example, exc_info)

            outer, self.docstring, self.failures, self.started = self.docstring, test, [], 0
            vars(runner).update(report_failure=on_wrong_output, report_unexpected_exception=on_exception)
            try:
                return run(runner, test, *more, **named)
            finally:
                self.docstring = outer
                del vars(runner)["report_failure"], vars(runner)["report_unexpected_exception"]

        return observed_run

    def compile(self, source: str, label: str, mode: str, flags: int = 0, dont_inherit: bool = False) -> CodeType:
        """Stands in for the built-in function, which `doctest` calls with a label such as `<doctest name[2]>`."""
        self.started += 1
        docstring, number = self.docstring, label[label.rfind("[") + 1 : -2]
        if docstring is None or mode != "single" or not number.isdigit():
            code: CodeType = compile(source, label, mode, flags, dont_inherit)
            return code
        line = (docstring.lineno or 0) + docstring.examples[int(number)].lineno + 1
        return self.reporter.compile_example(source, self.reporter.file_of(docstring.filename), line, label, flags)

    def execute(self, code: CodeType, *names: dict[str, object]) -> None:
        try:
            exec(code, *names)
        except Exception as error:
            self.reporter.on_example_raised(error)
            raise

    def fail(self, example: Example, error: BaseException, result: str | BaseException) -> None:
        self.reporter.on_failure(error)
        self.failures.append((error, example_text(example.source, result)))

    def reword(self, ending: Ending) -> None:
        """Describes the doctest that has just ended by what its examples did."""
        failures, started, self.failures, self.started = self.failures, self.started, [], 0
        ending.subtests = ending.skipped_subtests = 0
        if failures and ending.status in ("failed", "xfailed"):
            ending.errors = [(failures[0][0], "", "\n".join(text for _, text in failures))]
        elif ending.status == "passed" and not started:
            ending.status = "skipped"
