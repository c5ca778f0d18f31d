"""Runs `python -m pytest` under the project's own settings, with a plugin that reports to failmap."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from inspect import isfunction, isgeneratorfunction

from .discovery import has_examples
from .examples import Examples
from .failures import message_of, only_makes_an_object
from .reporter import NEVER_AWAITED, Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from types import ModuleType
    from warnings import WarningMessage

    from pluggy import Result
    from pytest import CallInfo, Collector, CollectReport, Config, ExceptionInfo, Item, Session, TestReport

    from .reporter import Reporter
    from .selection import Test

    # A hook wrapper yields once, and is sent the result of the hooks that it wraps.
    Wrapper = Generator[None, Result[object], None]

# With these, every test runs, one at a time, and nothing waits for input or draws a traceback that nobody reads.
OVERRIDES: dict[str, object] = {
    "numprocesses": 0, "dist": "no", "distload": False, "tx": [], "looponfail": False, "usepdb": False, "trace": False,
    "maxfail": 0, "stepwise": False, "continue_on_collection_errors": True, "tbstyle": "no", "basetemp": None,
}  # fmt: skip
# Reports are of no use from a part of the suite, and `--isolated` could not write them.
WITHOUT_REPORTS: dict[str, object] = {
    "cov_source": [], "xmlpath": None, "htmlpath": None, "report_log": None, "log_file": os.devnull,
}  # fmt: skip
# Plugins that shuffle the tests must do so in the same way on each Python.
SEED_OPTIONS: dict[str, object] = {"randomly_seed": 0, "random_order_seed": "0"}
# pytest fails or skips a coroutine function with these words if no plugin runs it.
UNSUPPORTED_ASYNC = ("async def functions are not natively supported", "async def function and no async plugin")
# pytest wraps the exception of a failed import in one of these.
WRAPPER_EXCEPTIONS = ("CollectError", "ConftestImportFailure")
# pytest cuts an explanation at 640 characters, and both sides of a comparison have to fit.
MAX_OPERAND_LENGTH = 240


class Failed(Exception):
    """Stands for the exception of a report that a plugin turned into a failure, or made in another process."""


class SessionFailed(Exception):
    """Stands for a plugin or a hook that fails the run by itself, as pytest-cov does for too little coverage."""


def unwrap(error: BaseException) -> BaseException:
    return (error.__cause__ or error) if type(error).__name__ in WRAPPER_EXCEPTIONS else error


def text_of(error: BaseException) -> str:
    """Leaves out pytest's usage line, and its explanation of an assertion, which depends on its version."""
    lines = message_of(error).split("\n")
    if type(error).__name__ == "UsageError":
        return next((line.partition(": error: ")[2] for line in lines if ": error: " in line), "\n".join(lines))
    if isinstance(error, (AssertionError, Failed)):
        last = next((index for index, line in enumerate(lines) if line.startswith("assert ")), len(lines))
        lines = lines[: last + 1]
    return "\n".join(lines)


def path_of(node: Collector | Item) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def is_doctest(node: object) -> bool:
    return type(node).__name__.startswith("Doctest") or hasattr(node, "dtest")


def asks_for_workers(item: Item, skip_reason: str) -> bool:
    return "worker_id" in getattr(item, "fixturenames", ()) or bool(re.search("(?i)xdist|worker|parallel", skip_reason))


class Plugin:
    """A hook that yields is a wrapper around all the others, so it sees their last word."""

    def __init__(self, pytest: ModuleType, reporter: Reporter) -> None:
        self.pytest, self.reporter, self.request = pytest, reporter, reporter.request
        self.tests: dict[Item, Test] = {}
        self.by_node_id: dict[str, Item] = {}
        self.endings: dict[Item, Ending] = {}
        self.current: Item | None = None
        # The latest exception of each test in each phase.
        self.raised: dict[tuple[str, str | None], BaseException] = {}
        self.examples: Examples | None = None
        self.never_awaited: set[Item] = set()
        self.wants_workers = False
        self.file_being_collected = ""
        # How many failures pytest has been told of.
        self.failed_reports = 0

    def override(self, options: object) -> None:
        has_reports = self.request["root"] is None and self.request["only"] is None and not self.request["only_lists"]
        values = {**OVERRIDES, **({} if has_reports else WITHOUT_REPORTS)}
        for name, seed in SEED_OPTIONS.items():
            if not str(getattr(options, name, "")).isdigit() or name == "random_order_seed":
                values[name] = seed
        vars(options).update((name, value) for name, value in values.items() if hasattr(options, name))

    def report_error(self, error: BaseException) -> None:
        error = unwrap(error)
        self.reporter.on_failure(error)
        self.reporter.fail_run(error, text_of(error))

    def pytest_cmdline_parse(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            self.report_error(outcome.excinfo[1])

    def pytest_load_initial_conftests(self, early_config: Config) -> Wrapper:
        self.override(early_config.known_args_namespace)
        yield

    def pytest_cmdline_main(self, config: Config) -> Wrapper:
        self.wants_workers = bool(getattr(config.option, "numprocesses", None))
        self.override(config.option)
        if self.request["only"] is not None:
            # Importing `pdb` and listing the failures take a tenth of a rerun. A test that misses either is run again
            # with the whole suite.
            config.pluginmanager.set_blocked("debugging")
            config.option.no_summary = config.option.no_header = True
        # `-o cache_dir=` would be an error in a project that turns the cache off.
        getattr(config, "_inicache", {})["cache_dir"] = os.path.join(os.environ["HOME"], "pytest-cache")
        # With xdist installed, this plugin opens a socket for workers that will not exist.
        if "pytest_rerunfailures" in sys.modules:
            vars(sys.modules["pytest_rerunfailures"])["HAS_PYTEST_HANDLECRASHITEM"] = False
        has_subtests = "_pytest.subtests" in sys.modules or "pytest_subtests" in sys.modules
        self.reporter.send({"runner": {"version": self.pytest.__version__, "has_subtests": has_subtests}})
        outcome = yield
        if outcome.excinfo:
            self.report_error(outcome.excinfo[1])

    def pytest_internalerror(self, excinfo: ExceptionInfo[BaseException]) -> Wrapper:
        self.report_error(excinfo.value)
        yield

    def pytest_keyboard_interrupt(self, excinfo: ExceptionInfo[BaseException]) -> Wrapper:
        """`pytest.exit` comes here too."""
        self.report_error(excinfo.value)
        yield

    def pytest_collectreport(self, report: CollectReport) -> Wrapper:
        yield
        self.failed_reports += report.failed

    def pytest_sessionfinish(self, session: Session) -> Wrapper:
        """A failing test gives the same exit code as a plugin that fails the run, so the plugin is watched for."""
        codes: list[object] = []

        def set_attribute(instance: object, name: str, value: object) -> None:
            codes.extend([value] if name == "exitstatus" else [])
            object.__setattr__(instance, name, value)

        own_class, has_added_failure = type(session), session.testsfailed > self.failed_reports
        session.__class__ = type(own_class.__name__, (own_class,), {"__setattr__": set_attribute})
        yield
        session.__class__ = own_class
        code = codes[-1] if codes else int(has_added_failure)
        if isinstance(code, int) and code:
            self.reporter.fail_run(SessionFailed(f"a plugin or a hook ends the run with exit code {int(code)}"))

    def pytest_warning_recorded(self, warning_message: WarningMessage, nodeid: str) -> None:
        warning, item = warning_message, self.by_node_id.get(nodeid)
        file = self.tests[item][0] if item else ""
        self.reporter.warn(warning.category, warning.message, warning.filename, warning.lineno, file)

    def wants(self, collector: Collector, file: str, name: str) -> bool:
        if (file, name) in self.reporter.selection.done:
            return False
        if not isinstance(collector, self.pytest.File) or isinstance(collector, self.pytest.Package):
            return True
        if self.request["only_doctests"] and not (is_doctest(collector) and has_examples(path_of(collector))):
            return False
        return self.reporter.selection.wants_file(file)

    def pytest_make_collect_report(self, collector: Collector) -> Generator[None, Result[CollectReport], None]:
        file, name = self.reporter.file_of(path_of(collector)), collector.nodeid.partition("::")[2]
        self.file_being_collected = file
        if not self.wants(collector, file, name):
            vars(collector)["collect"] = list
        self.reporter.begin(file, name)
        outcome = yield
        if outcome.excinfo:
            error, status = outcome.excinfo[1], "uncollected"
        else:
            report = outcome.get_result()
            if report.passed:
                if not name and "load_tests" in getattr(vars(collector).get("_obj"), "__dict__", ()):
                    self.reporter.send({"note": f"pytest does not run the tests that `load_tests` adds in {file}"})
                return self.reporter.collected()
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            error = unwrap(raised.value) if raised else Failed(report.longreprtext)
            status = "skipped" if report.skipped else "uncollected"
        self.reporter.on_failure(error)
        self.reporter.end(file, name, Ending(status, error))
        if outcome.excinfo:
            self.reporter.send("interrupted")

    def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[Item] | None:
        """A rerun does not pay for the items of other functions, which may have thousands of parameters."""
        is_test = isfunction(obj) and name.startswith("test")
        if is_test and self.request["only"] and self.reporter.selection.can_do_without(self.file_being_collected, name):
            return []
        return None

    def add_tests(self, items: list[Item]) -> None:
        for item in items:
            if item not in self.tests:
                name = item.nodeid.partition("::")[2] or item.name
                self.tests[item] = self.reporter.add_test(self.reporter.file_of(path_of(item)), name)
                self.by_node_id[item.nodeid] = item

    def pytest_collection_modifyitems(self, items: list[Item]) -> Wrapper:
        # Tests are named before a plugin can shuffle them.
        self.add_tests(items)
        yield

    def pytest_runtestloop(self, session: Session) -> Wrapper:
        self.add_tests(session.items)
        kept = set(session.items)
        left_out = [test for item, test in self.tests.items() if item not in kept]
        chosen = self.reporter.choose([self.tests[item] for item in session.items], left_out)
        session.items[:] = [item for item in session.items if self.tests[item] in chosen]
        self.examples = Examples(self.reporter)
        yield

    def begin(self, item: Item) -> Ending:
        if item not in self.endings:
            self.add_tests([item])
            self.reporter.begin(*self.tests[item][:2])
            # Choosing the frames to draw takes longer than most tests, and no traceback is drawn.
            vars(item)["_traceback_filter"] = lambda raised: raised.traceback[-1:]
            # An inherited test is defined in another file.
            path, line, _ = item.location
            is_here = line is not None and line >= 0 and path_of(item).endswith(os.path.basename(path))
            self.endings[item] = Ending(line=line + 1 if line is not None and is_here else None)
        return self.endings[item]

    def end(self, item: Item) -> None:
        ending, is_never_awaited = self.endings.pop(item), item in self.never_awaited
        if self.examples and is_doctest(item):
            self.examples.reword(ending)
        text = ending.errors[0][2] if ending.errors else ""
        if text.startswith(UNSUPPORTED_ASYNC):
            ending.never_ran(f"{NEVER_AWAITED}; install a plugin such as pytest-asyncio")
        elif ending.status == "passed" and is_never_awaited:
            ending.never_ran(NEVER_AWAITED)
        elif ending.status == "skipped" and self.wants_workers and asks_for_workers(item, text):
            ending.never_ran("it is skipped without xdist's workers, and failmap runs one test at a time")
        self.reporter.end(*self.tests[item][:2], ending)

    def pytest_runtest_protocol(self, item: Item) -> Wrapper:
        self.current, ending = item, self.begin(item)
        outcome = yield
        self.current = None
        if outcome.excinfo and not ending.fails():
            ending.status, ending.errors = "not run", []
            ending.add_error(outcome.excinfo[1])
        self.end(item)
        self.raised.clear()

    def pytest_runtest_makereport(self, item: Item, call: CallInfo[None]) -> Wrapper:
        yield
        if call.when == "setup" and only_makes_an_object(
            getattr(item, "_testcase", None) or vars(item).get("_instance")
        ):
            self.never_awaited.add(item)
        self.raised.pop((item.nodeid, call.when), None)
        if call.excinfo:
            self.raised[item.nodeid, call.when] = call.excinfo.value
            if not is_doctest(item):
                self.reporter.on_failure(call.excinfo.value)

    def pytest_runtest_logreport(self, report: TestReport) -> Wrapper:
        """This has the final outcome, after every plugin has had its say."""
        yield
        self.failed_reports += report.failed and not hasattr(report, "wasxfail")
        # A plugin with a loop of its own runs tests without `pytest_runtest_protocol`.
        is_current = self.current is not None and self.current.nodeid == report.nodeid
        item = self.current if is_current else self.by_node_id.get(report.nodeid)
        if item is not None:
            self.record(self.begin(item), report)
            if not is_current and report.when == "teardown":
                self.end(item)

    def record(self, ending: Ending, report: TestReport) -> None:
        error = self.raised.pop((report.nodeid, report.when), None)
        is_subtest = hasattr(getattr(report, "context", None), "kwargs")
        # A plugin may run a test again, and then its last run counts.
        if report.when == "setup":
            ending.status, ending.errors, ending.failed_in_set_up = "not run", [], report.failed
            ending.subtests = ending.skipped_subtests = 0
            # `xfail` hides a fixture's error too.
            ending.failed_in_set_up |= hasattr(report, "wasxfail") and isinstance(error, Exception)
        ending.subtests += is_subtest and not report.skipped
        if report.failed:
            if error is None and not ending.fails():
                error = Failed(getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longreprtext))
            ending.update("failed" if report.when == "call" else "error")
        elif is_subtest:
            ending.skipped_subtests += report.skipped
        elif hasattr(report, "wasxfail"):
            ending.update("xfailed" if report.skipped else "xpassed")
        elif report.skipped:
            ending.update("skipped")
        elif report.passed and report.when == "call":
            ending.update("passed")
        if error is not None and (report.failed or (report.skipped and not is_subtest and not ending.fails())):
            ending.add_error(error, (report.head_line or "").partition(" ")[2] if is_subtest else "", text_of(error))

    def pytest_assertrepr_compare(
        self, op: str, left: object, right: object
    ) -> Generator[None, Result[list[list[str]]], None]:
        """pytest cuts the middle out of a long value, and with it a difference, or half of a path."""
        outcome = yield
        with suppress(Exception):
            left, right = (self.reporter.normalizer.message(repr(side), MAX_OPERAND_LENGTH) for side in (left, right))
            explanation: list[str] = next(filter(None, outcome.get_result()), [])
            outcome.force_result([[f"{left} {op} {right}", *explanation[1:]]])


class InnerPlugin:
    """Its hooks are wrappers inside all the others, so that little of pytest's own work lies between their halves."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter, self.depth = reporter, 0

    def around_test_code(self, is_body: bool) -> Wrapper:
        # A test or a fixture can ask for a further fixture.
        self.depth += 1
        if self.depth == 1:
            self.reporter.enter_test_code(is_body)
        yield
        self.depth -= 1
        if self.depth == 0:
            self.reporter.leave_test_code()

    def pytest_fixture_setup(self) -> Wrapper:
        yield from self.around_test_code(is_body=False)

    def pytest_runtest_call(self) -> Wrapper:
        yield from self.around_test_code(is_body=True)

    def pytest_runtest_teardown(self) -> Wrapper:
        yield from self.around_test_code(is_body=False)


def run(reporter: Reporter) -> int:
    # A broken pytest has to be reported, so it is not imported while the observer loads.
    import pytest

    for hook in filter(isgeneratorfunction, vars(Plugin).values()):
        pytest.hookimpl(hookwrapper=True, tryfirst=True)(hook)
    pytest.hookimpl(tryfirst=True)(Plugin.pytest_pycollect_makeitem)
    for hook in (
        InnerPlugin.pytest_fixture_setup,
        InnerPlugin.pytest_runtest_call,
        InnerPlugin.pytest_runtest_teardown,
    ):
        pytest.hookimpl(hookwrapper=True, trylast=True)(hook)
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", os.path.join(os.environ["HOME"], "hypothesis"))
    paths = reporter.selection.paths
    flags = reporter.pytest_flags
    if reporter.request["only_doctests"]:
        guides = [path for path in paths if os.path.isfile(path) and not path.endswith(".py")]
        flags += ["--doctest-modules", "--doctest-continue-on-failure"]
        flags += [f"--doctest-glob={os.path.basename(path)}" for path in guides]
    sys.argv[0] = os.path.join(os.path.dirname(pytest.__file__), "__main__.py")
    sys.argv += [*flags, *(os.path.join(".", path) for path in paths), *reporter.request["words"]]
    return int(pytest.main(sys.argv[1:], [Plugin(pytest, reporter), InnerPlugin(reporter)]))
