"""Runs tests with pytest, under the project's own settings, as a plugin that reports on each."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .failures import example_text, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from types import ModuleType

    from pluggy import Result
    from pytest import CallInfo, Collector, CollectReport, Config, ExceptionInfo, Item, TestReport

    from .reporter import Reporter

    # A hook wrapper yields once, and is sent the result of the hooks that it wraps.
    Wrapper = Generator[None, Result[object], None]

# These turn off options that would start processes, write into the project, wait for input, stop early or reshuffle.
OVERRIDES: dict[str, object] = {
    "numprocesses": 0, "dist": "no", "distload": False, "tx": [], "looponfail": False, "forked": False,
    "cov_source": [], "xmlpath": None, "htmlpath": None, "report_log": None, "basetemp": None,
    "log_file": os.devnull, "usepdb": False, "trace": False, "maxfail": 0, "stepwise": False,
    "continue_on_collection_errors": True, "tbstyle": "no", "randomly_seed": 0, "random_order_seed": "0",
}  # fmt: skip
# pytest wraps the exception of a failed import in one of these.
WRAPPER_EXCEPTIONS = ("CollectError", "ConftestImportFailure")
# pytest cuts an explanation at 640 characters, and both sides of a comparison have to fit.
MAX_OPERAND_LENGTH = 240


def override(options: object) -> None:
    vars(options).update((name, value) for name, value in OVERRIDES.items() if hasattr(options, name))


def unwrap(error: BaseException) -> BaseException:
    return (error.__cause__ or error) if type(error).__name__ in WRAPPER_EXCEPTIONS else error


def text_of(error: BaseException) -> str:
    """Leaves out pytest's explanation of an assertion, which depends on its version and verbosity."""
    if type(error).__name__ in ("DocTestFailure", "UnexpectedException", "MultipleDoctestFailures"):
        failures = vars(error).get("failures", [error])
        results = (one.got if hasattr(one, "got") else one.exc_info[1] for one in failures)
        return "\n".join(example_text(one.example.source, result) for one, result in zip(failures, results))
    lines = message_of(error).split("\n")
    if isinstance(error, AssertionError):
        last = next((index for index, line in enumerate(lines) if line.startswith("assert ")), len(lines))
        lines = lines[: last + 1]
    return "\n".join(lines)


def path_of(node: Collector | Item) -> object:
    return getattr(node, "path", None) or node.fspath


class Plugin:
    """Every hook is a wrapper around all the others."""

    def __init__(self, pytest: ModuleType, reporter: Reporter) -> None:
        self.pytest, self.reporter = pytest, reporter
        self.steps: dict[int, tuple[str, str]] = {}
        self.status = "passed"
        self.errors: list[BaseException] = []
        # The label of each failed subtest, by the id of its exception.
        self.labels: dict[int, str] = {}
        self.internal_error: BaseException | None = None
        self.has_run_all = False

    def pytest_cmdline_parse(self) -> Wrapper:
        self.record_internal_error((yield))

    def pytest_load_initial_conftests(self, early_config: Config) -> Wrapper:
        override(early_config.known_args_namespace)
        yield

    def pytest_cmdline_main(self, config: Config) -> Wrapper:
        override(config.option)
        # With xdist installed, this plugin opens a socket for workers that will not exist.
        if "pytest_rerunfailures" in sys.modules:
            vars(sys.modules["pytest_rerunfailures"])["HAS_PYTEST_HANDLECRASHITEM"] = False
        self.record_internal_error((yield))

    def pytest_sessionfinish(self) -> Wrapper:
        # All that is left for other plugins is to write their reports, usually into the project.
        if self.has_run_all:
            self.reporter.finish(is_complete=True)
        yield

    def pytest_internalerror(self, excinfo: ExceptionInfo[BaseException]) -> Wrapper:
        self.internal_error = excinfo.value
        yield

    def record_internal_error(self, outcome: Result[object]) -> None:
        if outcome.excinfo:
            self.internal_error = unwrap(outcome.excinfo[1])
            self.reporter.on_failure(self.internal_error)

    def pytest_make_collect_report(self, collector: Collector) -> Generator[None, Result[CollectReport], None]:
        file, name = self.reporter.file_of(path_of(collector)), collector.nodeid.partition("::")[2]
        is_file = isinstance(collector, self.pytest.File) and not isinstance(collector, self.pytest.Package)
        if (is_file and not self.reporter.wants_file(file)) or (file, name) in self.reporter.done:
            vars(collector)["collect"] = list
        self.reporter.begin(file, name)
        outcome = yield
        if outcome.excinfo:
            errors, status = [outcome.excinfo[1]], "uncollected"
        else:
            report = outcome.get_result()
            if report.passed:
                return self.reporter.collected()
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            errors, status = [unwrap(raised.value)] if raised else [], "skipped" if report.skipped else "uncollected"
        for error in errors:
            self.reporter.on_failure(error)
        self.reporter.end(file, name, status, errors)
        if outcome.excinfo:
            self.reporter.finish(is_complete=False)

    def pytest_collection_modifyitems(self, items: list[Item]) -> Wrapper:
        # Tests are named before a plugin can shuffle them.
        steps = {}
        for item in items:
            file = self.reporter.file_of(path_of(item))
            steps[item] = file, self.reporter.unique_name(file, item.nodeid.partition("::")[2] or item.name)
        yield
        for item in items:
            step = steps.get(item) or (self.reporter.file_of(path_of(item)), item.name)
            if self.reporter.wants_test(*step):
                self.steps[id(item)] = step
        items[:] = [item for item in items if id(item) in self.steps]

    def pytest_runtest_protocol(self, item: Item) -> Wrapper:
        file, name = self.steps.pop(id(item), (self.reporter.file_of(path_of(item)), item.name))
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

    def pytest_runtest_makereport(self, call: CallInfo[None]) -> Generator[None, Result[TestReport], None]:
        report = (yield).get_result()
        errors = [call.excinfo.value] if call.excinfo else []
        # A plugin may run a test again, and then its last run counts.
        if report.when == "setup":
            self.status, self.errors = "not run", []
        for error in errors:
            self.reporter.on_failure(error)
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

    def pytest_runtest_logreport(self, report: TestReport) -> Wrapper:
        """This is the only hook in which a subtest can be told apart from its test."""
        subtest = getattr(report, "context", None)
        if hasattr(subtest, "kwargs") and report.failed and self.errors:
            self.labels[id(self.errors[-1])] = (report.head_line or "").partition(" ")[2] + " "
        elif hasattr(subtest, "kwargs") and report.skipped:
            self.reporter.skipped_subtests += 1
            if self.status == "skipped":
                self.status, self.errors = "passed", []
        yield

    def pytest_assertrepr_compare(
        self, op: str, left: object, right: object
    ) -> Generator[None, Result[list[list[str]]], None]:
        """pytest cuts the middle out of a long value, and with it a difference, or half of a path."""
        outcome = yield
        with suppress(Exception):
            left, right = (self.reporter.normalizer.message(repr(side), MAX_OPERAND_LENGTH) for side in (left, right))
            explanation: list[str] = next(filter(None, outcome.get_result()), [])
            outcome.force_result([[f"{left} {op} {right}", *explanation[1:]]])


def run(reporter: Reporter) -> None:
    # A missing or broken pytest has to be reported, so it is not imported while the driver loads.
    import pytest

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
    if plugin.internal_error:
        reporter.end("", "", "uncollected", [plugin.internal_error])
    elif code not in (0, 1, 5) and not plugin.steps:
        reporter.end("", "", "uncollected", text=f"pytest ended with exit code {int(code)}")
    reporter.finish(is_complete=not plugin.steps)
