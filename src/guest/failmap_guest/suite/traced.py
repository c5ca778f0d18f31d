"""Runs tests under the tracer, all in one process and with one log. Each test and each collection is a step of it."""

from __future__ import annotations

import ast
import os
import sys
from binascii import crc32
from json import dumps, loads
from time import process_time

from .main import run, take_stdout
from .reporter import Reporter
from .selection import resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import CodeType
    from typing import TypedDict

    from ..trace.events import Event
    from ..trace.tracer import Tracer
    from .main import Runner
    from .reporter import Request
    from .selection import Test

    class Wanted(TypedDict):
        """A test to trace. traces.rs writes it and describes its fields."""

        id: int
        test: Test
        always_runs: bool
        function: tuple[str, str, int] | None


# For one step whose trace is wanted.
MAX_STEP_EVENTS = 90_000
MAX_TEST_SECONDS = 5.0
# For all the other collections together, and for all the tests that only come before a wanted one.
MAX_IMPORT_EVENTS = 20_000
MAX_EARLIER_EVENTS = 100_000
# Of a larger suite, only the earlier tests in the files of wanted ones are traced.
MAX_EARLIER_TESTS = 200
# Once the log is this large, the remaining tests are left to another process.
MAX_LOG_EVENTS = 300_000
MAX_LOG_TEXT_BYTES = 40_000_000


def defined_name(node: ast.AST) -> object:
    return getattr(node.targets[0], "id", None) if type(node) is ast.Assign else getattr(node, "name", None)


def is_call_of(event: Event, function: Sequence[object]) -> bool:
    """`function` is a file, a name and a first line, as a code object has them."""
    site = event.site
    decorators = getattr(site.node, "decorator_list", ())
    first_line = min([site.line, *(one.lineno for one in decorators)])
    return [site.file.name, site.name or "<lambda>", first_line] == list(function)


def outcomes_of(function: Sequence[object], events: list[Event]) -> list[Event]:
    """What the function returned, yielded or raised, and then what it stored or wrote."""
    given, done = [], []
    # The ids of the nodes that give the items of its generator expressions, which may run after it has returned.
    items: set[int] = set()
    for event in events:
        frame: Event | None = event
        while frame and (frame.site.kind not in ("function", "coroutine", "lambda") or frame.role == "parameter"):
            frame = frame.parent
        if frame and is_call_of(frame, function):
            if type(event.site.node) is ast.GeneratorExp:
                # The rewriter has made the item the last argument of a hook.
                item = event.site.node.elt
                items.update(map(id, item.args[-1:] if type(item) is ast.Call else ()))
            if event.role in ("return", "delivery") or (event is frame and event.value >= 0):
                given.append(event)
            elif event.role in ("effect", "output") or stores_into_object(event.site.node):
                done.append(event)
        elif id(event.site.node) in items:
            given.append(event)
    return given + done


def stores_into_object(node: ast.AST) -> bool:
    if not isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return False
    return any(type(one) is not ast.Name for one in (node.targets if isinstance(node, ast.Assign) else [node.target]))


class TracedTest:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.file, self.name, _ = wanted["test"]
        self.outcome: str | None = None
        self.step = 0
        # The search for its origin starts from the exceptions that failed it, and then from its other results.
        self.crashes: list[Event] = []
        self.results: list[Event] = []

    def is_within(self, file: str, name: str) -> bool:
        holds_file = (self.file + "/").startswith(file + "/" * bool(file)) and not name
        return holds_file or (file == self.file and (self.name + "::").startswith(name + "::"))


class TracedReporter(Reporter):
    def __init__(self, request: Request, wanted: list[Wanted], tracer: Tracer) -> None:
        super().__init__(request, take_stdout())
        self.tracer, self.recorder = tracer, tracer.recorder
        self.tests = [TracedTest(one) for one in wanted]
        self.by_file: dict[str, list[TracedTest]] = {}
        for test in self.tests:
            self.by_file.setdefault(test.file, []).append(test)
        self.unsteadily_collected = {test.file: test for test in self.tests if not test.wanted["always_runs"]}
        # The wanted tests that the runner has yet to end, by the names that they have in this run.
        self.pending: dict[tuple[str, str], TracedTest] = {}
        self.traces_all_earlier = False
        self.events_left = {"imports": MAX_IMPORT_EVENTS, "earlier": MAX_EARLIER_EVENTS}
        self.allowance: str | None = None
        self.crashes: list[Event] = []
        self.results: list[Event] = []
        self.example_start = 0
        # pytest's own rewriting of a test file would keep the tracer out of it.
        self.pytest_flags = ["--assert=plain"]
        # Neither a test that sleeps nor a busy machine may cut a trace short.
        self.recorder.clock = process_time
        self.begin_step("", "")

    def choose(self, tests: list[Test], left_out: Sequence[Test] = ()) -> set[Test]:
        chosen = super().choose(tests, left_out)
        self.traces_all_earlier = len(chosen) <= MAX_EARLIER_TESTS
        # An id may be spelled in another way in this run.
        for test, found in zip(self.tests, resolve([test.wanted["test"] for test in self.tests], list(chosen))):
            if found:
                test.name = found[1]
                self.pending[found[:2]] = test
        return chosen

    def begin(self, file: str, name: str) -> None:
        super().begin(file, name)
        test = self.pending.get((file, name))
        # This restarts the time limit, and tells failmap which test to leave out if the process dies.
        self.channel.send(dumps(test.wanted["id"] if test else None))
        self.begin_step(file, name)

    def begin_step(self, file: str, name: str) -> None:
        recorder, test = self.recorder, self.pending.get((file, name))
        if self.allowance:
            self.events_left[self.allowance] -= len(recorder.log) - recorder.steps[-1].start
        if self.has_collected:
            self.allowance = None if test else "earlier"
        else:
            is_wanted = any(one.is_within(file, "") for one in self.unsteadily_collected.values())
            self.allowance = None if is_wanted else "imports"
        events = self.events_left[self.allowance] if self.allowance else MAX_STEP_EVENTS
        if self.allowance == "earlier" and not self.traces_all_earlier and file not in self.by_file:
            events = 0
        key = crc32(ascii(test.wanted["id"] if test else (file, name)).encode())
        if "tempfile" in sys.modules:
            # With random names, no call that is given a temporary path would have equal inputs on two Pythons.
            vars(sys.modules["tempfile"])["_name_sequence"] = map("{:08x}".format, range(key, sys.maxsize))
        # Importing a large library takes long, and logs nothing.
        seconds = MAX_TEST_SECONDS if self.has_collected else float("inf")
        recorder.begin_step(key, self.has_collected, events, seconds)
        self.crashes, self.results = [], []

    def step_events(self) -> list[Event]:
        return self.recorder.log[self.recorder.steps[-1].start :]

    def send_result(self, file: str, name: str, result: dict[str, object]) -> None:
        """Spells the outcome as `Ending::summary` in ending.rs does."""
        exception = result["status"] != "skipped" and result.get("exception")
        running = self.pending.pop((file, name), None)
        for test in [running] if running else self.by_file.get(file, []) if name else self.tests:
            if test.outcome is None and test.is_within(file, name):
                test.outcome = f"{result['status']}: {exception}" if exception else str(result["status"])
                test.step, test.crashes, test.results = len(self.recorder.steps) - 1, self.crashes[:], self.results[:]
                if test.wanted["function"]:
                    test.crashes, test.results = [], outcomes_of(test.wanted["function"], self.step_events())
                    # The call may have been made by an import.
                    test.results = test.results or outcomes_of(test.wanted["function"], self.recorder.log)
        is_full = len(self.recorder.log) > MAX_LOG_EVENTS or self.recorder.text_bytes > MAX_LOG_TEXT_BYTES
        if running and (is_full or (not self.pending and self.request["only"] is None)):
            self.finish(list(self.pending.values()))

    def send(self, message: object) -> None:
        """A traced run does not report its tests one by one."""

    def on_failure(self, error: BaseException) -> None:
        if type(error).__name__ == "WrongOutput":
            # No exception leads to a wrong output, so the example's own values are where to start.
            own = (event for event in self.recorder.log[self.example_start :] if "#" in event.site.file.name)
            self.crashes += [event for event in own if event.role == "value"]
            return
        # pytest's own failures and skips do not derive from `Exception`.
        self.crashes += self.recorder.unwind(error if isinstance(error, Exception) else Exception(error))
        if isinstance(error, AssertionError):
            # An `assert` that fails on both Pythons raises the same error, but the values that it compared differ.
            assertions = (event for event in reversed(self.step_events()) if type(event.site.node) is ast.Assert)
            self.results += next((assertion.inputs for assertion in assertions), [])

    def on_example_raised(self, error: BaseException) -> None:
        self.recorder.unwind(error)

    def compile_example(self, source: str, file: str, line: int, label: str, flags: int) -> CodeType:
        """Each example is traced as a file of its own, named `file#line`, whose lines have their true numbers."""
        self.example_start = len(self.recorder.log)
        tree = self.tracer.instrument(("\n" * (line - 1) + source).encode(), label, f"{file}#{line}")
        code: CodeType = compile(ast.Interactive(tree.body), label, "single", flags, True)
        return code

    def add_definitions(self) -> None:
        """A decorator, a condition around a definition or `pytestmark` decides whether a test runs."""
        definitions: dict[tuple[str, object], list[Event]] = {}
        for event in self.recorder.log[:]:
            file, node = event.site.file.name, event.site.node
            if file in self.unsteadily_collected and event.site.kind in ("definition", "statement"):
                # The rest of a class is about other tests.
                decorators = [one for one in event.inputs if one.site.line < event.site.line]
                deciding = decorators if type(node) is ast.ClassDef else [event]
                definitions.setdefault((file, defined_name(node)), []).extend(deciding)
        for test in (test for test in self.tests if not test.wanted["always_runs"]):
            for name in (*test.name.partition("[")[0].split("::"), "pytestmark"):
                test.results += definitions.get((test.file, name), [])

    def summaries(self, postponed: set[TracedTest]) -> Iterator[str]:
        """As `TracedTest` in log.rs reads them."""
        for test in (test for test in self.tests if test not in postponed):
            starts = [[event.index for event in events if event.index >= 0] for events in (test.crashes, test.results)]
            yield dumps([test.wanted["id"], test.outcome or "missing", test.step, *starts])

    def finish(self, postponed: list[TracedTest]) -> None:
        if os.getpid() == self.pid:
            self.recorder.muted = self.recorder.root
            self.add_definitions()
            self.tracer.tests += self.summaries(set(postponed))
            self.tracer.finish()
        # A thread that a test left behind must not hold up the trace.
        os._exit(0)


def main(runner: Runner, request: str, wanted: str, tracer: Tracer) -> None:
    reporter = TracedReporter(loads(request), loads(wanted), tracer)
    run(runner, reporter)
    reporter.finish([])
