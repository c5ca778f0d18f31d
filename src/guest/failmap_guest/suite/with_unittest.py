"""Runs `python -m unittest discover`, with a loader and a result that also report to failmap."""

from __future__ import annotations

import io
import os
import sys
import unittest
from contextlib import redirect_stderr
from fnmatch import fnmatch

from . import discovery
from .examples import Examples
from .failures import only_makes_an_object
from .reporter import NEVER_AWAITED, Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import ModuleType
    from unittest import TestCase, TestSuite

    from _typeshed import OptExcInfo

    from .reporter import Reporter
    from .selection import Test

DEFAULT_PATTERN = "test*.py"


def flatten(suite: Iterable[TestCase | TestSuite]) -> Iterator[TestCase]:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from flatten(test)
        else:
            yield test


def prune(suite: TestSuite, unwanted: set[int]) -> None:
    """Takes tests out in place, because a project may have suites of its own that do more than hold them."""
    suite._tests[:] = [test for test in suite._tests if id(test) not in unwanted]
    for inner in suite:
        if isinstance(inner, unittest.TestSuite):
            prune(inner, unwanted)


def name_of(test: TestCase) -> str:
    """Names the test as pytest would: `Class::method`."""
    cls = type(test)
    name = test.id()
    prefix = f"{cls.__module__}.{cls.__qualname__}."
    return f"{cls.__qualname__}::{name[len(prefix) :]}" if name.startswith(prefix) else name


def line_of(test: TestCase) -> int | None:
    method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    module_file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return code.co_firstlineno if code and code.co_filename == module_file and not is_doctest(test) else None


def is_doctest(test: object) -> bool:
    return hasattr(test, "_dt_test")


def written_for_pytest(module: ModuleType) -> Iterator[str]:
    """Yields the functions and classes that pytest would run, and that unittest silently ignores."""
    for name, value in list(vars(module).items()):
        if type(value) not in (type, type(flatten)) or value.__module__ != module.__name__:
            continue
        if not getattr(value, "__test__", True):
            continue
        if not isinstance(value, type):
            yield from [name] if name.startswith("test_") else []
        elif name.startswith("Test") and not issubclass(value, unittest.TestCase):
            is_mixin = any(issubclass(subclass, unittest.TestCase) for subclass in value.__subclasses__())
            yield from [name] if not is_mixin and any(member.startswith("test") for member in dir(value)) else []


class Loader(unittest.TestLoader):
    """Notes which file each test came from, and reports each import as a step."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self.reporter = reporter
        # The file of each test, by the test's identity. The test is kept so that its identity stays its own.
        self.files: dict[int, tuple[str, TestCase]] = {}
        # The files that were tried, and the packages that failed or that choose their own tests.
        self.tried: set[str] = set()
        self.error: BaseException | None = None

    def discover(self, start_dir: str, pattern: str = DEFAULT_PATTERN, top_level_dir: str | None = None) -> TestSuite:
        """A `load_tests` may search a plain folder, which cannot be imported from the top that failmap chose."""
        if top_level_dir is None and os.path.isdir(start_dir) and not discovery.is_package(start_dir):
            outer_top = vars(self)["_top_level_dir"]
            try:
                return super().discover(start_dir, pattern, start_dir)
            finally:
                vars(self)["_top_level_dir"] = outer_top
        return super().discover(start_dir, pattern, top_level_dir)

    def _get_module_from_name(self, name: str) -> ModuleType:
        try:
            __import__(name)
        except BaseException as error:
            self.error = error
            raise
        return sys.modules[name]

    def _find_test_path(self, path: str, pattern: str, *more: bool) -> tuple[TestSuite | None, bool]:
        file, is_package = self.reporter.file_of(path), discovery.is_package(path)
        is_test_file = fnmatch(os.path.basename(path), pattern) and path.endswith(".py")
        if (file, "") in self.reporter.selection.done or (
            is_test_file and not self.reporter.selection.wants_file(file)
        ):
            return None, False
        if is_package or is_test_file:
            self.reporter.begin(file, "")
        try:
            found: tuple[TestSuite | None, bool] = vars(unittest.TestLoader)["_find_test_path"](
                self, path, pattern, *more
            )
        except ImportError:
            # Another folder has a module of this name. `load_the_rest` can cope with that.
            found = None, False
        if is_package or is_test_file:
            self.end_collection(file)
        if found[0] is not None and not found[1]:
            self.tried.add(file)
        return found

    def loadTestsFromModule(self, module: ModuleType, *more: object, pattern: str | None = None) -> TestSuite:
        suite = super().loadTestsFromModule(module, pattern=pattern)
        file = self.reporter.file_of(module.__file__)
        self.tried.add(file)
        for test in flatten([suite] if suite else []):
            if type(test).__name__ == "_FailedTest" and id(test) not in self.files:
                self.error = self.error or vars(test)["_exception"]
            self.files.setdefault(id(test), (file, test))
        for name in written_for_pytest(module):
            if self.reporter.selection.wants_file(file) and self.reporter.selection.is_named((file, name, 0)):
                self.reporter.end(file, name, Ending("needs pytest"))
        return suite

    def end_collection(self, file: str) -> None:
        error, self.error = self.error, None
        if error is None:
            return self.reporter.collected()
        self.reporter.on_failure(error)
        lacks_pytest = isinstance(error, ImportError) and error.name == "pytest"
        status = "skipped" if isinstance(error, unittest.SkipTest) else "uncollected"
        self.reporter.end(file, "", Ending("needs pytest" if lacks_pytest else status, error))

    def load_the_rest(self, paths: list[str], pattern: str) -> Iterator[TestSuite]:
        """Loads named files, and those that discovery passes over: `*_test.py`, and those in plain folders."""
        patterns = [pattern, "*_test.py"] if pattern == DEFAULT_PATTERN else [pattern]

        def is_test_file(path: str) -> bool:
            return any(fnmatch(os.path.basename(path), one) for one in patterns)

        for path, file in discovery.files(self.reporter, paths, is_test_file):
            parts = file.split(os.sep)
            if self.tried.isdisjoint(os.sep.join(parts[: end + 1]) for end in range(len(parts))):
                self.reporter.begin(file, "")
                suite = self.suiteClass([])
                try:
                    module = discovery.load(path, discovery.import_root(path, self.reporter.root))
                    suite = self.loadTestsFromModule(module, pattern=pattern)
                except BaseException as error:
                    self.error = error
                self.end_collection(file)
                yield suite


class Observer:
    """Follows the run test by test. A test begins when the one before it ends, so it includes its class's set-up."""

    def __init__(self, reporter: Reporter, tests: list[tuple[Test, TestCase]]) -> None:
        self.reporter, self.examples = reporter, Examples(reporter)
        self.pending = {id(case): (test, case, Ending(line=line_of(case))) for test, case in tests}
        self.last_file = ""
        self.begin_next()

    def begin_next(self) -> None:
        upcoming = next(iter(self.pending.values()), None)
        if upcoming and not self.reporter.running:
            self.reporter.begin(*upcoming[0][:2])

    def record(self, case: object, status: str, raised: OptExcInfo | None = None, label: str = "") -> None:
        error = raised[1] if raised else None
        if error is not None and not is_doctest(case):
            self.reporter.on_failure(error)
        if id(case) in self.pending:
            ending = self.pending[id(case)][2]
            ending.update(status)
            if error is not None:
                ending.add_error(error, label)
        elif not isinstance(case, unittest.TestCase):
            self.record_fixture(str(case), "skipped" if status == "skipped" else "error", error)

    def record_fixture(self, description: str, status: str, error: BaseException | None) -> None:
        """`description` is such as `setUpClass (module.Class)`. The tests that a failed set-up is for never start."""
        if not description.startswith("setUp"):
            return self.reporter.end(self.last_file, description, Ending(status, error))
        owner, affected = description.partition("(")[2].rstrip(")"), []
        for _, case, ending in self.pending.values():
            cls = type(case)
            if owner not in (cls.__module__, f"{cls.__module__}.{cls.__qualname__}"):
                break
            ending.status, ending.failed_in_set_up = status, True
            if error is not None:
                ending.add_error(error)
            affected.append(case)
        for case in affected:
            self.end(case)

    def end(self, case: object) -> None:
        if id(case) in self.pending:
            (self.last_file, name, _), _, ending = self.pending.pop(id(case))
            if is_doctest(case):
                self.examples.reword(ending)
            elif ending.status == "passed" and only_makes_an_object(case):
                ending.never_ran(NEVER_AWAITED)
            self.reporter.end(self.last_file, name, ending)
            self.begin_next()


class Result(unittest.TextTestResult):
    observer: Observer

    def stopTest(self, test: TestCase) -> None:
        super().stopTest(test)
        self.observer.end(test)

    def addSuccess(self, test: TestCase) -> None:
        self.observer.record(test, "passed")
        super().addSuccess(test)

    def addFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.observer.record(test, "failed", err)
        super().addFailure(test, err)

    def addError(self, test: TestCase, err: OptExcInfo) -> None:
        self.observer.record(test, "failed", err)
        super().addError(test, err)

    def addSkip(self, test: TestCase, reason: str) -> None:
        parent = getattr(test, "test_case", None) if hasattr(test, "params") else None
        if id(parent) in self.observer.pending:
            self.observer.pending[id(parent)][2].skipped_subtests += 1
        self.observer.record(parent or test, "passed" if parent else "skipped")
        super().addSkip(test, reason)

    def addExpectedFailure(self, test: TestCase, err: OptExcInfo) -> None:
        self.observer.record(test, "xfailed", err)
        super().addExpectedFailure(test, err)

    def addUnexpectedSuccess(self, test: TestCase) -> None:
        self.observer.record(test, "xpassed")
        super().addUnexpectedSuccess(test)

    def addSubTest(self, test: TestCase, subtest: TestCase, err: OptExcInfo | None) -> None:
        if id(test) in self.observer.pending:
            self.observer.pending[id(test)][2].subtests += 1
        if err:
            self.observer.record(test, "failed", err, subtest.id()[len(test.id()) :].strip())
        super().addSubTest(test, subtest, err)


class Runner(unittest.TextTestRunner):
    resultclass = Result  # type: ignore[assignment]


class Program(unittest.TestProgram):
    """Parses unittest's own command line, and runs the tests with its warning filters and its exit code."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        sys.argv += ["discover", *reporter.request["words"]]
        super().__init__(module=None, argv=sys.argv, testRunner=Runner)

    def parseArgs(self, argv: list[str]) -> None:
        complaint = io.StringIO()
        try:
            with redirect_stderr(complaint):
                super().parseArgs(argv)
        except SystemExit as stop:
            self.reporter.fail_run(stop, complaint.getvalue().strip().rpartition("\n")[2])
            raise

    def createTests(self, *more: object, **named: object) -> None:
        """The tests are loaded later, when stderr is the real one again."""

    def load(self, loader: Loader) -> TestSuite:
        options, root = vars(self), self.reporter.root
        loader.testNamePatterns = self.testNamePatterns or None
        suite, paths = loader.suiteClass([]), self.reporter.selection.paths or [options["start"]]
        for folder in filter(os.path.isdir, (os.path.abspath(os.path.join(root, path)) for path in paths)):
            top = options["top"] or discovery.import_root(os.path.join(folder, "__init__.py"), root)
            suite.addTest(loader.discover(folder, options["pattern"], top))
        suite.addTests(loader.load_the_rest(paths, options["pattern"]))
        return suite

    def runTests(self) -> None:
        discovery.report_warnings(self.reporter)
        loader = Loader(self.reporter)
        self.test = suite = self.load(loader)
        # What stands for a failed or skipped import has been reported as its file's collection.
        cases = {id(case): case for case in flatten(suite) if type(case).__module__ != "unittest.loader"}
        tests = [(self.reporter.add_test(loader.files[key][0], name_of(case)), case) for key, case in cases.items()]
        chosen = self.reporter.choose([test for test, _ in tests])
        prune(suite, {id(case) for test, case in tests if test not in chosen})
        Result.observer = Observer(self.reporter, [(test, case) for test, case in tests if test in chosen])
        # unittest frees each test once it has run, and tests may rely on that.
        del cases, tests, loader.files
        self.failfast = False
        super().runTests()


def run(reporter: Reporter) -> int:
    reporter.send({"runner": {"version": "", "has_subtests": True}})
    try:
        Program(reporter)
    except SystemExit as stop:
        # A module's set-up may call `sys.exit`, which unittest does not catch.
        if reporter.running or not isinstance(stop.code, int):
            raise
        return stop.code
    return 0
