"""What a call does apart from its result and its arguments: to streams, files, databases, modules and classes."""

from __future__ import annotations

import sys
from os.path import exists

from ..trace.describe import quote
from .databases import Database
from .files import LIBRARY, TESTS, is_file, read_written
from .mocks import hear_mocks
from .outputs import Outputs, Tap, is_stream, lines_of
from .record import INNER, OUTER, Call
from .shared import Shared
from .text import CUT, HIDDEN, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType

    from .calls import Calls
    from .functions import Function
    from .shared import Path, Snapshot

MAX_WRITTEN_FILES = 16
# For the arguments of one call of a mock.
MAX_MOCK_PARTS = 120
# How much is kept of what one test writes to streams.
MAX_OUTPUT_LENGTH = 16 << 20
# shape.rs knows this label, and the form `(was=..., now=...)` of its value.
CHANGES = "changes "


class Traces:
    """What is kept of a call's effects while it runs."""

    snapshot: Snapshot | None = None
    # Whether a writer read a clock, whether writes were lost, and whether a call in another thread ran meanwhile.
    is_timed = is_cut = is_overlapped = False
    has_unread_database = False

    def __init__(self) -> None:
        self.outputs: dict[str, list[object]] = {}
        self.paths: list[str] = []
        self.taps: list[Tap] = []
        self.databases: list[Database] = []
        # The name, the object and the text of each stand-in for a standard stream.
        self.stand_ins: list[tuple[str, object, str]] = []


def traces_of(call: Call) -> Traces:
    traces = call.traces = call.traces or Traces()
    return traces


class Effects:
    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        self.outputs, self.shared = Outputs(calls.files, self.add_output), Shared(calls.files, calls.user_code)
        self.hears_mocks = False
        # False once some code may have given a database a callback.
        self.may_query = True
        # For each function whose calls are skimmed, one snapshot serves them all.
        self.skimmed: dict[Function, Snapshot | None] = {}

    def refill(self) -> None:
        self.writes_left, self.length_left = 4 * self.calls.budget.events, MAX_OUTPUT_LENGTH

    def follow(self) -> None:
        self.outputs.follow()
        if not self.hears_mocks and "unittest.mock" in sys.modules:
            self.hears_mocks = hear_mocks(sys.modules["unittest.mock"], self.add_mock_call)

    def start(self, call: Call, frame: FrameType, first: object, sinks: list[tuple[str, object]]) -> None:
        """`first` is the first argument, and `sinks` are the streams and databases in the arguments."""
        calls, function, is_outer = self.calls, call.function, call.kind != INNER
        call.has_unseen_state |= function.uses_descriptors
        if is_outer or function.uses.may_change:
            snapshot = self.shared.snapshot(function, frame.f_globals, first, is_outer)
            if snapshot:
                traces_of(call).snapshot = snapshot
                calls.left[call.kind] -= snapshot.cost >> 4
                call.has_unseen_state |= not snapshot.is_whole or bool(snapshot.sinks)
                sinks += snapshot.sinks
        if call.is_in_thread:
            for other in list(calls.open.values()):
                if other.is_in_thread and not other.caller and is_outer:
                    traces_of(other).is_overlapped = traces_of(call).is_overlapped = True
        if not is_outer:
            return
        self.follow()
        for name, stand_in in self.outputs.others:
            traces_of(call).stand_ins.append((name, stand_in, calls.describe(call, stand_in)))
            call.has_sinks = True
        for name, sink in sinks:
            call.has_sinks = True
            if is_stream(sink):
                traces_of(call).taps.append(Tap(sink, f"writes to {name}", self.add_output))
            else:
                self.add_database(call, sink)

    def start_skimmed(self, call: Call, frame: FrameType) -> None:
        self.follow()
        function = call.function
        if function not in self.skimmed:
            first = frame.f_locals.get(function.inputs[0]) if function.inputs else None
            self.skimmed[function] = self.shared.snapshot(function, frame.f_globals, first, True)

    def add_database(self, call: Call, source: object) -> None:
        databases = traces_of(call).databases
        is_known = any(one.source is source or (type(source) is str and one.source == source) for one in databases)
        traces_of(call).has_unread_database |= not self.may_query
        if self.may_query and not is_known:
            databases.append(Database(source))
            self.calls.left[call.kind] -= databases[-1].cost

    def calls_above(self, frame: FrameType | None) -> list[Call]:
        """Innermost first."""
        call, found = self.calls.caller_of(frame)[0] if self.calls.open else None, []
        while call:
            found.append(call)
            call = call.caller
        return found

    def add_output(self, frame: FrameType, label: str, data: str | bytes) -> None:
        """What a call writes is also written by the calls that it is part of."""
        if not self.calls.open:
            return
        self.writes_left -= 1
        self.length_left -= len(data)
        if self.writes_left < 0 or self.length_left < 0:
            for call in list(self.calls.open.values()):
                traces_of(call).is_cut = True
            return
        is_timed = False
        for call in self.calls_above(frame):
            traces = traces_of(call)
            is_timed = traces.is_timed = is_timed or traces.is_timed or call.function.reads_clock
            traces.outputs.setdefault(label, []).append(data)

    def add_mock_call(self, frame: FrameType, name: str, values: object, keywords: object) -> None:
        """How a library uses a mock depends on its version, so only the project's own calls count."""
        calls = self.calls
        if calls.open and self.writes_left > 0 and calls.files[frame.f_code.co_filename] not in (LIBRARY, TESTS):
            given = Value((values, keywords) if keywords else values, calls.user_code, MAX_MOCK_PARTS, False, False)
            self.writes_left -= MAX_MOCK_PARTS - given.parts_left
            self.add_output(frame, "calls a mock", f"{name}{given.text}\n")

    def add_removal(self, frame: FrameType | None, path: str) -> None:
        """Libraries remove temporary files whenever they are collected, and a file that the call wrote is its own."""
        while frame and str(frame.f_globals.get("__name__")).startswith("pathlib"):
            frame = frame.f_back
        if frame and self.calls.files[frame.f_code.co_filename] not in (LIBRARY, TESTS) and exists(path):
            found = self.calls_above(frame)
            if found and path not in traces_of(found[-1]).paths:
                self.add_output(frame, "removes", f"{path}\n")

    def add_file(self, frame: FrameType, path: str, is_database: bool) -> None:
        """A file belongs to the outermost call, so that one which the project removes again does not count."""
        for call in self.calls_above(frame)[-1:]:
            paths = traces_of(call).paths
            if is_database:
                self.add_database(call, path)
            elif path not in paths:
                call.is_cut |= len(paths) >= MAX_WRITTEN_FILES
                paths += [path] if len(paths) < MAX_WRITTEN_FILES else []

    def add_unseen(self, frame: FrameType) -> None:
        """For work that goes on elsewhere, as in a child process."""
        found = self.calls_above(frame)
        for call in found:
            call.has_unseen_state = True
        self.calls.record.is_partial |= not found or found[0].is_skimmed

    def release(self, call: Call) -> Traces | None:
        traces, call.traces = call.traces, None
        for tap in traces.taps if traces else ():
            tap.remove()
        return traces

    def finish(self, call: Call) -> None:
        calls, traces, effects = self.calls, self.release(call), call.effects
        assert traces
        for name, stand_in, before in traces.stand_ins:
            after = calls.describe(call, stand_in)
            effects += [f"leaves {name}: {after}"] if after != before else []
        for label in sorted(traces.outputs):
            lines = lines_of(traces.outputs[label], traces.is_timed)
            if not traces.is_cut:
                effects.append(f"{label}: {calls.describe(call, lines)}")
            elif type(lines) is list and len(lines) > 1:
                effects.append(f"{label}: {calls.describe(call, lines[:-1])[:-1]}, {CUT}]")
        if traces.is_cut:
            effects.append(CUT)
            call.is_cut = calls.record.is_partial = True
        for path in filter(is_file, traces.paths):
            content = read_written(path)
            call.has_unseen_state |= content is None
            text = CUT if content is None else calls.describe(call, content)
            effects.append(f"writes {quote(calls.scrubber.scrub(path))}: {text}")
        for database in traces.databases:
            changes = database.changes() if self.may_query else None
            self.add_changes(call, [((name,), old, new) for name, old, new in changes or ()], False)
            traces.has_unread_database |= changes is None
        if traces.has_unread_database:
            # What follows a cut is not known, and so no table counts as changed on one Python alone.
            effects.append(CUT)
        if traces.snapshot:
            self.add_snapshot(call, traces.snapshot, traces.is_overlapped)
        effects.sort(key=CUT.__eq__)

    def add_snapshot(self, call: Call, snapshot: Snapshot, is_overlapped: bool) -> None:
        try:
            self.add_changes(call, list(snapshot.changes()), is_overlapped)
        except RuntimeError:  # Another thread changed the size of a container.
            call.has_unseen_state = True
            call.effects.append(CUT)

    def add_changes(self, call: Call, changes: Iterable[tuple[Path, object, object]], is_overlapped: bool) -> None:
        calls = self.calls
        for (name, *keys), old, new in changes:
            was, now = calls.describe(call, old), calls.describe(call, new)
            if was != now or CUT in now:
                place = name + "".join([f"[{calls.describe(call, key)}]" for key in keys])
                call.effects.append(f"{CHANGES}{place}: {HIDDEN if is_overlapped else f'(was={was}, now={now})'}")
                call.has_unseen_state |= is_overlapped
                calls.record.shared.add(name)

    def end_test(self) -> None:
        skimmed, self.skimmed = self.skimmed, {}
        for function, snapshot in skimmed.items():
            if snapshot:
                call = Call(function, None, OUTER)
                call.is_skimmed = True
                self.add_snapshot(call, snapshot, False)
                self.calls.record.is_partial |= call.is_cut or call.has_unseen_state
