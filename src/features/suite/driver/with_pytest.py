"""Runs tests with pytest, under the project's own settings, as a plugin that reports on each."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import suppress

from .failures import example_text, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

    from .reporter import Reporter

    Wrapper = Generator[None, Any, None]

# Options that would start processes, write into the project, wait for a person, stop early or shuffle anew.
OVERRIDES: dict[str, object] = {
    "numprocesses": 0, "dist": "no", "distload": False, "tx": [], "looponfail": False, "forked": False,
    "cov_source": [], "xmlpath": None, "htmlpath": None, "report_log": None, "basetemp": None,
    "log_file": os.devnull, "usepdb": False, "trace": False, "maxfail": 0, "stepwise": False,
    "continue_on_collection_errors": True, "tbstyle": "no", "randomly_seed": 0, "random_order_seed": "0",
}  # fmt: skip
# These only carry the exception of an import.
CARRIERS = ("CollectError", "ConftestImportFailure")
# In characters, of each side of a comparison. pytest cuts an explanation short at 640.
LONGEST_OPERAND = 240


def override(options: object) -> None:
    vars(options).update((name, value) for name, value in OVERRIDES.items() if hasattr(options, name))


def unwrapped(error: BaseException) -> BaseException:
    return (error.__cause__ or error) if type(error).__name__ in CARRIERS else error


def text_of(error: BaseException) -> str:
    """Without pytest's explanation of an assertion, which depends on its version and verbosity."""
    failures: Any = getattr(error, "failures", [error])
    if type(error).__name__ in ("DocTestFailure", "UnexpectedException", "MultipleDoctestFailures"):
        results = (one.got if hasattr(one, "got") else one.exc_info[1] for one in failures)
        return "\n".join(example_text(one.example.source, result) for one, result in zip(failures, results))
    lines = message_of(error).split("\n")
    if isinstance(error, AssertionError):
        last = next((index for index, line in enumerate(lines) if line.startswith("assert ")), len(lines))
        lines = lines[: last + 1]
    return "\n".join(lines)


def path_of(node: Any) -> object:
    return getattr(node, "path", None) or node.fspath


class Plugin:
    """Every hook is a wrapper around all the others."""

    def __init__(self, pytest: Any, reporter: Reporter) -> None:
        self.pytest, self.reporter = pytest, reporter
        self.steps: dict[int, tuple[str, str]] = {}
        self.status = "passed"
        self.errors: list[BaseException] = []
        # By the id of its exception, how a failed subtest is told from the others.
        self.labels: dict[int, str] = {}
        self.fault: BaseException | None = None
        self.has_run_all = False

    def pytest_cmdline_parse(self) -> Wrapper:
        self.note_fault((yield))

    def pytest_load_initial_conftests(self, early_config: Any) -> Wrapper:
        override(early_config.known_args_namespace)
        yield

    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        override(config.option)
        # With xdist installed, this plugin opens a socket for workers that will not exist.
        if "pytest_rerunfailures" in sys.modules:
            vars(sys.modules["pytest_rerunfailures"])["HAS_PYTEST_HANDLECRASHITEM"] = False
        self.note_fault((yield))

    def pytest_sessionfinish(self) -> Wrapper:
        # All that is left for other plugins is to write their reports, usually into the project.
        if self.has_run_all:
            self.reporter.finish(is_complete=True)
        yield

    def pytest_internalerror(self, excinfo: Any) -> Wrapper:
        self.fault = excinfo.value
        yield

    def note_fault(self, outcome: Any) -> None:
        if outcome.excinfo:
            self.fault = unwrapped(outcome.excinfo[1])
            self.reporter.note_failure(self.fault)

    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        file, name = self.reporter.file_of(path_of(collector)), collector.nodeid.partition("::")[2]
        is_file = isinstance(collector, self.pytest.File) and not isinstance(collector, self.pytest.Package)
        if (is_file and not self.reporter.wants_file(file)) or (file, name) in self.reporter.done:
            collector.collect = list
        self.reporter.begin(file, name)
        outcome = yield
        if outcome.excinfo:
            errors, status = [outcome.excinfo[1]], "uncollected"
        else:
            report = outcome.get_result()
            if report.passed:
                return self.reporter.collected()
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            errors, status = [unwrapped(raised.value)] if raised else [], "skipped" if report.skipped else "uncollected"
        for error in errors:
            self.reporter.note_failure(error)
        self.reporter.end(file, name, status, errors)
        if outcome.excinfo:
            self.reporter.finish(is_complete=False)

    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        # They are named before a plugin can shuffle them.
        steps = {}
        for item in items:
            file = self.reporter.file_of(path_of(item))
            steps[item] = file, self.reporter.name_test(file, item.nodeid.partition("::")[2] or item.name)
        yield
        for item in items:
            step = steps.get(item) or (self.reporter.file_of(path_of(item)), item.name)
            if self.reporter.wants_test(*step):
                self.steps[id(item)] = step
        items[:] = [item for item in items if id(item) in self.steps]

    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        file, name = self.steps.pop(id(item), None) or (self.reporter.file_of(path_of(item)), item.name)
        self.status, self.errors, self.labels = "not run", [], {}
        self.reporter.begin(file, name)
        outcome = yield
        if outcome.excinfo:
            self.status, self.errors = "error", [outcome.excinfo[1]]
        text = "\n".join(self.labels.get(id(error), "") + text_of(error) for error in self.errors)
        self.reporter.end(file, name, self.status, self.errors, text)
        self.has_run_all = not self.steps
        if outcome.excinfo:
            self.reporter.finish(is_complete=False)

    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        report = (yield).get_result()
        errors = [call.excinfo.value] if call.excinfo else []
        # A plugin may run a test again, and then its last run counts.
        if report.when == "setup":
            self.status, self.errors = "not run", []
        for error in errors:
            self.reporter.note_failure(error)
        if self.status in ("failed", "error"):
            self.errors += errors if report.failed else []
        elif report.failed:
            self.status, self.errors = "failed" if report.when == "call" else "error", errors
        elif hasattr(report, "wasxfail"):
            self.status, self.errors = "xfailed" if report.skipped else "xpassed", errors
        elif report.skipped:
            self.status, self.errors = "skipped", errors
        elif report.when == "call" and self.status == "not run":
            self.status = "passed"

    def pytest_runtest_logreport(self, report: Any) -> Wrapper:
        """Only here can a subtest be told from its test."""
        subtest = getattr(report, "context", None)
        if hasattr(subtest, "kwargs") and report.failed and self.errors:
            self.labels[id(self.errors[-1])] = report.head_line.partition(" ")[2] + " "
        elif hasattr(subtest, "kwargs") and report.skipped:
            self.reporter.skipped_subtests += 1
            if self.status == "skipped":
                self.status, self.errors = "passed", []
        yield

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> Wrapper:
        """pytest cuts the middle out of a long value, and with it a difference, or half of a path."""
        outcome = yield
        with suppress(Exception):
            left, right = (self.reporter.wording.message(repr(side), LONGEST_OPERAND) for side in (left, right))
            explanation: list[str] = next(filter(None, outcome.get_result()), [])
            outcome.force_result([[f"{left} {op} {right}", *explanation[1:]]])


def run(reporter: Reporter) -> None:
    pytest: Any = importlib.import_module("pytest")
    for name, hook in vars(Plugin).items():
        if name.startswith("pytest_"):
            pytest.hookimpl(hookwrapper=True, tryfirst=True)(hook)
    home = os.environ["HOME"]
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(home, "hypothesis")
    paths = [os.path.join(".", path) for path in reporter.paths]
    arguments = ["-o", f"cache_dir={home}/pytest-cache", *reporter.pytest_flags, *paths]
    plugin = Plugin(pytest, reporter)
    try:
        code = pytest.main(arguments, [plugin])
    except PermissionError as error:
        # pytest looks for settings in every folder above, until it finds some.
        if not error.filename or not reporter.root.startswith(os.path.dirname(error.filename)):
            raise
        reporter.warn(f"pytest runs without {error.filename}, which is not readable; see --project and --allow-read")
        plugin = Plugin(pytest, reporter)
        code = pytest.main(["-c", os.devnull, "--rootdir=.", "--confcutdir=.", *arguments], [plugin])
    if plugin.fault:
        reporter.end("", "", "uncollected", [plugin.fault])
    elif code not in (0, 1, 5) and not plugin.steps:
        reporter.end("", "", "uncollected", text=f"pytest ended with exit code {int(code)}")
    reporter.finish(is_complete=not plugin.steps)
