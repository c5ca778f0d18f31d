"""The hooks that rewritten code calls. They log each value with the events it was computed from."""

from __future__ import annotations

import sys
from _thread import get_ident

from describe import PROXY, Description, is_container
from events import Event, Ledger
from sites import CALLS, FRAMES, NOWHERE, OPERATIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_INPUTS = 50
# The recorder's own calls need this many frames. Code that has fewer left runs on unrecorded.
FRAMES_NEEDED = 60
CODE = (type, type(len), type(lambda: None))
FILE_CALLS = {"open", "read_bytes", "read_text", "write_bytes", "write_text"}
# Stands for all files, as one object that those calls read and change.
FILES = object()


def has_frames_left(wanted: int) -> bool:
    try:
        return wanted == 0 or has_frames_left(wanted - 1)
    except RecursionError:
        return False


class Recorder(Ledger):
    # For the fields of f-strings, since a script may have its own `format`.
    format, repr, str_, ascii = staticmethod(format), staticmethod(repr), staticmethod(str), staticmethod(ascii)

    def __init__(self) -> None:
        super().__init__()
        # Keyed by name and object, which tells scopes apart without resolving them.
        self.assignments: dict[tuple[str, int], Event] = {}
        # The last event that may have changed an object. A container is held so that its id stays its own.
        self.changes: dict[int, tuple[Event, object]] = {}
        self.wrapped: dict[int, list[int]] = {}
        self.iterables: dict[int, list[Event]] = {}

    def changed(self, value: object, event: Event) -> None:
        for identity in (id(value), *self.wrapped.get(id(value), ())):
            if identity in self.changes:
                event.inputs.append(self.changes[identity][0])
            self.changes[identity] = (event, value if is_container(value) else None)
            self.namer.note_writer(identity, event.subject)

    def finish_call(self, call: Event, result: object, seen: Description) -> None:
        if len(call.returns) == 1 and call.returns[0][0] == id(result):
            # The script's own function: its arguments matter only as far as it used them.
            call.inputs = [call.returns[0][1]]
            return
        call.subject = self.namer.of_result(call.site, call.operands, result)
        operands = [one for one in call.operands if self.may_change(one)]
        if call.site.name == "print" and sys.stdout is not sys.__stdout__:
            operands.append(sys.stdout)
        elif call.site.name in FILE_CALLS:
            operands.append(FILES)
            call.inputs += [self.changes[id(FILES)][0]] if id(FILES) in self.changes else []
        if seen.text == "<...>":
            # A new object, such as a writer, may write through to those it was made from.
            self.changes.pop(id(result), None)
            self.wrapped[id(result)] = [id(operand) for operand in operands]
            self.namer.note_maker(result, call.subject)
        for_effect = result is None or call.site.kind != "call"
        for operand in operands:
            if for_effect or is_container(operand):
                inputs = call.inputs[:MOST_INPUTS]
                effect = self.note(
                    call, call.site, "effect", operand, inputs if is_container(operand) else [call, *inputs]
                )
                effect.subject = call.subject
                self.changed(operand, effect)

    def may_change(self, value: object) -> bool:
        if type(value) in (str, int, float) or issubclass(type(value), CODE):
            return False
        return is_container(value) or self.describe(self.ignored, value).opaque

    def link_to_source(self, event: Event, value: object, seen: Description) -> None:
        """Adds to the inputs of a variable or an attribute whatever stored or changed its value."""
        site = event.site
        source = self.assignments.get((site.name, id(value)))
        source = source or (self.assignments.get((site.name, 0)) if site.kind == "attribute" else None)
        if source:
            event.inputs.append(source)
            if source.site.kind == "import" and site.kind == "name":
                event.subject = self.namer.of_imported(source.site.node, site.name)
        event.inputs += [self.changes[identity][0] for identity in seen.mutable if identity in self.changes]
        event.role = site.kind

    def hand_back(self, event: Event, value: object) -> None:
        frame = event.parent
        while frame and frame.site.kind not in FRAMES:
            frame = frame.parent
        if frame and frame.parent:
            # An event loop or a thread pool delivers it by a way that cannot be followed.
            detached = frame.site.kind == "coroutine" or get_ident() != self.main_thread
            event.role = "delivery" if detached else "return"
            frame.returns.append((id(value), event))
            if not detached:
                frame.parent.returns.append((id(value), event))
                frame.parent.inputs.append(event)

    # Hooks. While nothing is logged they call nothing, so that a script can recurse to the limit.

    def enter(self, site: int) -> Event:
        if self.muted or (self.describing and get_ident() in self.describing):
            return self.ignored
        stack = self.stack()
        self.keep_to_budget(stack)
        if self.muted:
            return self.ignored
        stack.append(Event(self, stack[-1], self.sites[site]))
        return stack[-1]

    def leave(self, event: Event, value: Any) -> Any:
        parent, site = event.parent, event.site
        if parent is None:
            return value
        self.pop(event)
        seen = self.describe(event, value)
        if site.kind in CALLS:
            self.finish_call(event, value, seen)
        elif site.kind in OPERATIONS:
            event.subject = self.namer.of(site, event.operands)
            if type(value) is PROXY:  # What it holds shows only when it is read out.
                self.namer.note_maker(value, event.subject)
        elif site.kind == "walrus":
            self.assignments[site.name, id(value)] = event
        elif site.kind == "return":
            self.hand_back(event, value)
        elif site.kind == "value" and seen.opaque:
            self.namer.note_maker(value, None)
        if site.kind in ("name", "attribute"):
            self.link_to_source(event, value, seen)
        elif site.kind == "output":
            event.role = "output"
        elif event.role == "value" and type(value) is dict and "check" in value and "actual" in value:
            event.role = "observation"
        # What a callback or a generator computes inside a call comes after the call's operands.
        if parent.site.kind in OPERATIONS and len(parent.operands) < parent.site.arity:
            parent.operands.append(value)
        self.stack()[-1].inputs.append(event)
        self.append(event)
        return value

    def read(self, site: int, value: Any) -> Any:
        return value if self.muted else self.leave(self.enter(site), value)

    def literal(self, value: Any) -> Any:
        if not self.muted and self.listening():
            top = self.stack()[-1]
            if top.site.kind in OPERATIONS and len(top.operands) < top.site.arity:
                top.operands.append(value)
        return value

    def end(self, site: int) -> None:
        if self.muted is None or self.muted.site.kind not in FRAMES:
            self.close_statement(site, None)

    def caught(self, site: int, names: dict[str, object]) -> None:
        if self.muted is None or self.muted.site.kind not in FRAMES:
            self.close_statement(site, sys.exc_info()[1])
            for event in self.last_raised:
                self.assignments.update(((name, id(value)), event) for name, value in names.items())

    def called(self, site: int, arguments: dict[str, object]) -> Event:
        frame = self.ignored if self.muted else self.enter(site)
        caller = frame.parent
        if caller is None:
            return frame
        if len(self.stack()) > FRAMES_NEEDED and not has_frames_left(FRAMES_NEEDED):
            self.mute(frame)
            return frame
        given = [event for event in caller.inputs[:16] if event.role != "return"]
        is_operation = caller.site.kind in OPERATIONS
        subject = self.namer.of(caller.site, caller.operands) if is_operation else None
        for place, (name, value) in enumerate(arguments.items()):
            event = self.assignments[name, id(value)] = self.note(frame, frame.site, "parameter", value, given)
            # If nothing given to the call explains it, the library or the interpreter that calls back does.
            if is_operation:
                event.site, event.subject = caller.site, subject
            else:
                event.subject = self.namer.of_handed(frame.site.name, place)
        return frame

    def bind(self, names: dict[str, object]) -> None:
        if not self.muted and self.listening():
            statement = self.stack()[-1]
            for name, value in names.items():
                # A name from another traced module still comes from its assignment there.
                if statement.site.kind != "import" or (name, id(value)) not in self.assignments:
                    self.assignments[name, id(value)] = statement

    def update(self, name: str, value: object) -> None:
        if not self.muted and self.listening():
            statement = self.stack()[-1]
            event = self.note(statement, statement.site, "effect", value, statement.inputs[:])
            event.subject = statement.subject = self.namer.of(statement.site, statement.operands)
            self.assignments[name, id(value)] = event
            if is_container(value):
                self.changed(value, event)

    def capture(self, names: dict[str, object]) -> bool:
        for subject in self.stack()[-1].inputs[-1:] if self.listening() else []:
            self.assignments.update(((name, id(value)), subject) for name, value in names.items())
        return True

    def store_into(self, value: object, attribute: str) -> object:
        if not self.muted and self.listening() and self.stack()[-1].site is not NOWHERE:
            self.changed(value, self.stack()[-1])
            self.assignments[attribute, 0] = self.stack()[-1]
        return value

    def iterate(self, site: int, iterable: object) -> object:
        if not self.muted and self.listening():
            self.iterables[site] = self.stack()[-1].inputs[-1:]
            self.namer.loops[site] = self.namer.of_iteration(iterable)
        return iterable

    def item(self, site: int, names: dict[str, object]) -> bool:
        if not self.muted and self.listening():
            top = self.stack()[-1]
            loop = top.parent if top.parent and top.site.kind == "turn" else top
            # The loop's latest input is what a generator has just yielded.
            inputs = self.iterables.get(site, []) + [event for event in loop.inputs[-1:] if event.role != "item"]
            values = tuple(names.values())
            event = self.note(top, self.sites[site], "item", values[0] if len(values) == 1 else values, inputs)
            event.subject = self.namer.loops.get(site)
            top.inputs.append(event)
            self.assignments.update(((name, id(value)), event) for name, value in names.items())
        return True

    def suspend(self, site: int, value: object) -> object:
        """Takes a generator's events off the stack until it is resumed."""
        stack = self.stack()
        pause = stack[-1]
        if pause.site is self.sites[site]:
            given = self.note(pause, pause.site, "return", value, pause.inputs[:])
            start = max((depth for depth, event in enumerate(stack) if event.site.kind in FRAMES), default=len(stack))
            pause.paused = stack[start:]
            del stack[start:]
            stack[-1].inputs.append(given)
        return value

    def resume(self, pause: Event, value: object) -> object:
        self.stack().extend(pause.paused)
        pause.paused = []
        return self.leave(pause, value)
