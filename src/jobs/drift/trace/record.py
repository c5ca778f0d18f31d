"""Runs a rewritten script and logs each value it computes, with the events it was computed from.

An event's key names its place in the run (which call, which turn of which loop), so the same
event has the same key on another Python. The log goes to stderr as one last line of JSON.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
from _thread import get_ident
from binascii import crc32
from time import monotonic

from describe import CONTAINERS, Description
from rewrite import RECORDER, Rewriter

TYPE_CHECKING = False  # Importing `typing` would slow every trace.
if TYPE_CHECKING:
    from typing import Any

MOST_EVENTS = 90_000
# What one loop or call may log before the rest of it runs unrecorded. It halves each time.
FIRST_STRETCH = 20_000
SHORTEST_STRETCH = 500
MOST_SECONDS = 3.0
MOST_INPUTS = 50
# In bytes: of one description, and of all before each is cut short.
LONGEST_TEXT = 1500
SHORT_TEXT = 40
MOST_TEXT = 3_000_000
FRAMES = ("function", "coroutine", "lambda")
CALLS = ("call", "command", "output")
CODE = (type, type(len), type(lambda: None))
FILE_CALLS = {"open", "read_bytes", "read_text", "write_bytes", "write_text"}
# Stands for all files, as one object that those calls read and change.
FILES = object()


class Event:
    """One evaluation of one site. As a context manager it closes a block."""

    __slots__ = (
        "children", "index", "inputs", "key", "operands", "parent", "partial", "paused", "recorder",
        "returns", "role", "site", "start", "value",
    )  # fmt: skip

    def __init__(self, recorder: Recorder, parent: Event | None, site: int, role: str = "value") -> None:
        self.recorder, self.parent, self.site, self.role = recorder, parent, site, role
        self.key = 0
        if parent:
            turn = parent.children[site] = parent.children.get(site, 0) + 1
            self.key = ((parent.key * 0x9E3779B97F4A7C15 + site) * 0xC2B2AE3D27D4EB4F + turn) % (2**61 - 1)
        self.children: dict[int, int] = {}
        self.inputs: list[Event] = []
        self.operands: list[object] = []
        self.returns: list[tuple[int, Event]] = []
        self.paused: list[Event] = []
        self.start = len(recorder.log)
        self.index = self.value = -1
        self.partial = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.site >= 0:
            self.recorder.close_block(self, error)


class Recorder:
    """The rewritten script calls the methods under "Hooks"."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.sites, self.attributes = rewriter.sites, rewriter.attributes
        self.log: list[Event] = []
        self.values: dict[tuple[str, int, bool, bool], int] = {}
        self.text_left = MOST_TEXT
        self.ignored = Event(self, None, -1)
        self.root = Event(self, None, -1)
        self.main_thread = get_ident()
        self.stacks = {self.main_thread: [self.root]}
        # Nothing is logged until this event closes.
        self.muted: Event | None = None
        # These threads may be in an exception's __str__, which is not part of the script's run.
        self.describing: set[int] = set()
        self.first_gap: int | None = None
        self.stretch = self.next_budget_check = FIRST_STRETCH
        self.deadline = monotonic() + MOST_SECONDS
        # Keyed by name and object, which tells scopes apart without resolving them.
        self.assignments: dict[tuple[str, int], Event] = {}
        # The last event that may have changed an object. A container is held so that its id stays its own.
        self.changes: dict[int, tuple[Event, object]] = {}
        self.wrapped: dict[int, list[int]] = {}
        self.iterables: dict[int, list[Event]] = {}
        self.last_raised: list[Event] = []

    def listening(self) -> bool:
        return self.muted is None and get_ident() not in self.describing

    def stack(self) -> list[Event]:
        return self.stacks.get(get_ident()) or self.stacks.setdefault(get_ident(), [Event(self, self.root, -2)])

    def kind(self, event: Event) -> str:
        return self.sites[event.site].kind if event.site >= 0 else ""

    def describe(self, event: Event, value: object, raised: bool = False) -> Description:
        self.describing.add(get_ident())
        try:
            seen = Description(value, self.attributes)
        finally:
            self.describing.discard(get_ident())
        text = seen.text.encode("utf-8", "backslashreplace")
        shown = text[: LONGEST_TEXT if self.text_left > 0 else SHORT_TEXT].decode("utf-8", "ignore")
        entry = (shown + "..." * (len(text) > len(shown.encode())), crc32(text), seen.opaque, raised)
        if entry not in self.values:
            self.text_left -= len(shown)
        event.value = self.values.setdefault(entry, len(self.values))
        return seen

    def append(self, event: Event) -> None:
        if event.index < 0:
            event.index = len(self.log)
            self.log.append(event)
            event.operands = []
        if event is self.muted:
            self.muted = None

    def note(self, parent: Event, site: int, role: str, value: object, inputs: list[Event]) -> Event:
        """Logs a value that no expression has: a parameter, a loop's item, a changed object."""
        event = Event(self, parent, site, role)
        event.inputs = inputs
        self.describe(event, value)
        self.append(event)
        return event

    def pop(self, event: Event, error: BaseException | None = None) -> None:
        """Takes an event off the stack. Any above it were cut short by an exception."""
        stack = self.stack()
        while stack[-1] is event or event in stack:
            top = stack.pop()
            if error is not None and not isinstance(error, (SystemExit, GeneratorExit)):
                self.describe(top, error, raised=True)
                stack[-1].inputs.append(top)
                self.last_raised = [top]
            if top is event:
                return
            self.append(top)

    def close_block(self, event: Event, error: BaseException | None) -> None:
        self.pop(event, error)
        if event.parent and error is None and self.kind(event) in FRAMES and not event.returns:
            event.parent.returns.append((id(None), event))
        self.append(event)

    def keep_to_budget(self, stack: list[Event]) -> None:
        logged = len(self.log)
        if logged >= MOST_EVENTS or monotonic() > self.deadline:
            self.muted = self.root
        elif logged >= self.next_budget_check:
            long = [event for event in stack[1:] if logged - event.start >= self.stretch]
            if long:
                self.muted = long[-1]
                self.stretch = max(self.stretch // 2, SHORTEST_STRETCH)
            self.next_budget_check = logged + self.stretch // 4
        if self.muted:
            self.first_gap = logged if self.first_gap is None else self.first_gap
            for event in stack:
                event.partial, event.start = True, logged

    def changed(self, value: object, event: Event) -> None:
        for identity in (id(value), *self.wrapped.get(id(value), ())):
            if identity in self.changes:
                event.inputs.append(self.changes[identity][0])
            self.changes[identity] = (event, value if is_container(value) else None)

    def finish_call(self, call: Event, result: object, seen: Description) -> None:
        if len(call.returns) == 1 and call.returns[0][0] == id(result):
            # The script's own function: its arguments matter only as far as it used them.
            call.inputs = [call.returns[0][1]]
            return
        name = self.sites[call.site].name
        if name == "print" and sys.stdout is not sys.__stdout__:
            call.operands.append(sys.stdout)
        elif name in FILE_CALLS:
            call.operands.append(FILES)
            call.inputs += [self.changes[id(FILES)][0]] if id(FILES) in self.changes else []
        if seen.text == "<...>":
            # A new object, such as a writer, may write through to those it was made from.
            self.changes.pop(id(result), None)
            self.wrapped[id(result)] = [id(operand) for operand in call.operands]
        for_effect = result is None or self.kind(call) != "call"
        for operand in call.operands:
            if is_container(operand):
                self.changed(operand, self.note(call, call.site, "effect", operand, call.inputs[:MOST_INPUTS]))
            elif for_effect:
                inputs = [call, *call.inputs[:MOST_INPUTS]]
                self.changed(operand, self.note(call, call.site, "effect", operand, inputs))

    # Hooks.

    def enter(self, site: int) -> Event:
        if not self.listening():
            return self.ignored
        stack = self.stack()
        self.keep_to_budget(stack)
        if self.muted:
            return self.ignored
        stack.append(Event(self, stack[-1], site))
        return stack[-1]

    def leave(self, event: Event, value: Any) -> Any:
        parent = event.parent
        if parent is None:
            return value
        self.pop(event)
        site, seen = self.sites[event.site], self.describe(event, value)
        if site.kind in ("name", "attribute"):
            source = self.assignments.get((site.name, id(value)))
            source = source or (self.assignments.get((site.name, 0)) if site.kind == "attribute" else None)
            event.inputs += [source] if source else []
            event.inputs += [self.changes[identity][0] for identity in seen.mutable if identity in self.changes]
            event.role = site.kind
        elif site.kind in CALLS:
            self.finish_call(event, value, seen)
        elif site.kind == "walrus":
            self.assignments[site.name, id(value)] = event
        elif site.kind == "return":
            self.hand_back(event, value)
        if site.kind == "output":
            event.role = "output"
        elif event.role == "value" and type(value) is dict and "check" in value and "actual" in value:
            event.role = "observation"
        has_state = is_container(value) or (seen.opaque and not issubclass(type(value), CODE))
        if has_state and self.kind(parent) in CALLS:
            parent.operands.append(value)
        self.stack()[-1].inputs.append(event)
        self.append(event)
        return value

    def hand_back(self, event: Event, value: object) -> None:
        frame = event.parent
        while frame and self.kind(frame) not in FRAMES:
            frame = frame.parent
        if frame and frame.parent:
            # An event loop or a thread pool delivers it by a way that cannot be followed.
            detached = self.kind(frame) == "coroutine" or get_ident() != self.main_thread
            event.role = "delivery" if detached else "return"
            frame.returns.append((id(value), event))
            if not detached:
                frame.parent.returns.append((id(value), event))
                frame.parent.inputs.append(event)

    def called(self, site: int, arguments: dict[str, object]) -> Event:
        frame = self.enter(site)
        if frame.parent:
            caller = frame.parent
            given = [event for event in caller.inputs[:16] if event.role != "return"]
            for name, value in arguments.items():
                event = self.assignments[name, id(value)] = self.note(frame, site, "parameter", value, given)
                # If nothing given to the call explains it, the library that calls back does.
                event.site = caller.site if caller.site >= 0 else site
        return frame

    def bind(self, names: dict[str, object]) -> None:
        if self.listening():
            self.assignments.update(((name, id(value)), self.stack()[-1]) for name, value in names.items())

    def update(self, name: str, value: object) -> None:
        if self.listening():
            statement = self.stack()[-1]
            event = self.assignments[name, id(value)] = self.note(
                statement, statement.site, "effect", value, statement.inputs[:]
            )
            if is_container(value):
                self.changed(value, event)

    def caught(self, names: dict[str, object]) -> None:
        for event in self.last_raised:
            self.assignments.update(((name, id(value)), event) for name, value in names.items())

    def capture(self, names: dict[str, object]) -> bool:
        for subject in self.stack()[-1].inputs[-1:] if self.listening() else []:
            self.assignments.update(((name, id(value)), subject) for name, value in names.items())
        return True

    def store_into(self, value: object, attribute: str) -> object:
        if self.listening():
            self.changed(value, self.stack()[-1])
            self.assignments[attribute, 0] = self.stack()[-1]
        return value

    def iterate(self, site: int, iterable: object) -> object:
        if self.listening():
            self.iterables[site] = self.stack()[-1].inputs[-1:]
        return iterable

    def item(self, site: int, names: dict[str, object]) -> bool:
        if self.listening():
            top = self.stack()[-1]
            loop = top.parent if top.parent and self.kind(top) == "turn" else top
            # The loop's latest input is what a generator has just yielded.
            inputs = self.iterables.get(site, []) + [event for event in loop.inputs[-1:] if event.role != "item"]
            values = tuple(names.values())
            event = self.note(top, site, "item", values[0] if len(values) == 1 else values, inputs)
            top.inputs.append(event)
            self.assignments.update(((name, id(value)), event) for name, value in names.items())
        return True

    def suspend(self, site: int, value: object) -> object:
        """Takes a generator's events off the stack until it is resumed."""
        stack = self.stack()
        pause = stack[-1]
        if pause.site == site:
            given = self.note(pause, site, "return", value, pause.inputs[:])
            start = max((depth for depth, event in enumerate(stack) if self.kind(event) in FRAMES), default=len(stack))
            pause.paused = stack[start:]
            del stack[start:]
            stack[-1].inputs.append(given)
        return value

    def resume(self, pause: Event, value: object) -> object:
        self.stack().extend(pause.paused)
        pause.paused = []
        return self.leave(pause, value)

    def dump(self) -> bytes:
        self.muted = self.root
        events = [
            [event.key, event.site, event.role, event.value, event.partial, inputs_of(event)] for event in self.log[:]
        ]
        sites = [[site.kind in CALLS, site.name, site.line, site.span] for site in self.sites]
        trace = {"sites": sites, "values": list(self.values), "events": events, "first_gap": self.first_gap}
        return b"\n" + json.dumps(trace, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def is_container(value: object) -> bool:
    return issubclass(type(value), CONTAINERS)  # isinstance() would run a script's __getattribute__.


def inputs_of(event: Event) -> list[int]:
    return sorted({source.index for source in event.inputs if source.index >= 0})


def trace(source: bytes) -> None:
    """Runs `source` as this process's main script."""
    path = sys.modules["__main__"].__file__ or "case.py"
    with open(path, "wb") as own_file:
        own_file.write(source)  # For tracebacks and `inspect`.
    rewriter = Rewriter()
    code = compile(ast.fix_missing_locations(rewriter.visit(ast.parse(source))), path, "exec", dont_inherit=True)
    recorder = Recorder(rewriter)
    setattr(builtins, RECORDER, recorder)
    tracer, script = sys.modules["__main__"], type(sys)("__main__")
    vars(script).update(__file__=path, __builtins__=builtins, __loader__=tracer.__loader__)
    sys.modules.update(_failmap_tracer=tracer, __main__=script)
    channel = os.dup(2)
    try:
        exec(code, vars(script))
    except Exception:
        for event in recorder.last_raised:
            event.role = "output"
        raise
    finally:
        with open(channel, "wb") as log:
            log.write(recorder.dump())
