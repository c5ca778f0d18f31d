"""The hooks that rewritten code calls. They log each value with the events it was computed from."""

from __future__ import annotations

import _ast
import sys
from _thread import get_ident

from .changes import MAX_INPUTS, ChangeLog
from .contents import bases_of, package_of
from .describe import Description, MappingProxy, is_container
from .events import Event
from .naming import is_module, namespace
from .sites import CALL_KINDS, FRAME_KINDS, NO_SITE, OPERATION_KINDS
from .surroundings import SHARING_MODULES
from .value import is_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

# The recorder's own calls need this many frames. Code that has fewer left runs on unrecorded.
FRAMES_NEEDED = 60
CODE_TYPES = (type, type(len), type(lambda: None))
MAX_WRAPPED = 20


def has_frames_left(wanted: int) -> bool:
    try:
        return wanted == 0 or has_frames_left(wanted - 1)
    except RecursionError:
        return False


def is_observation(value: object) -> bool:
    return type(value) is dict and "check" in value and "actual" in value


class Recorder(ChangeLog):
    # Rewritten f-strings call these, since the user's code may define its own `format`.
    format, repr, str_, ascii = staticmethod(format), staticmethod(repr), staticmethod(str), staticmethod(ascii)

    def __init__(self) -> None:
        super().__init__()
        # The key is a name and an object's id, which tells scopes apart without resolving them.
        self.assignments: dict[tuple[str, int], Event] = {}
        self.iterables: dict[int, list[Event]] = {}
        # The last statement that stored an attribute, by its name and the ids of its owner and the owner's class.
        self.stores: dict[tuple[str, int, int], Event] = {}

    def add_operand(self, event: Event, value: object, source: Event | None = None) -> None:
        if event.site.kind in OPERATION_KINDS and len(event.operands) < event.site.arity:
            if source:
                event.sources.append((id(value), source))
            if event.operands or type(value) is not str:
                self.meet_file(event, value)
            event.operands.append(value)

    def finish_call(self, call: Event, result: object, description: Description) -> None:
        if len(call.returns) == 1 and call.returns[0][0] == id(result):
            # The function was traced, so its arguments matter only as far as its return value depends on them.
            call.inputs = [call.returns[0][1]]
            return
        call.subject = self.resolver.of_result(call.site, call.operands, result)
        operands = [one for one in call.operands if self.may_change(one)]
        if call.site.name == "print" and sys.stdout is not sys.__stdout__:
            operands.append(sys.stdout)
        is_new_object = description.text == "<...>"
        files = self.change_surroundings(call, is_new_object)
        if is_new_object:
            # A new object, such as a writer, may write through to those it was made from.
            if not self.lives.get(id(result)):
                self.changes.pop(id(result), None)
                self.wrapped[id(result)] = [id(one) for one in operands + files]
            for one in (result, *operands):
                self.forget_with(one)
            self.resolver.record_creator(result, call.subject)
        elif is_data(type(result)) and not any(result is operand for operand in operands):
            self.changes.pop(id(result), None)
        for_effect = result is None or call.site.kind != "call"
        # A column or a slice may be a view of what it was taken from.
        operands += call.owners
        if for_effect and call.site.is_method and operands and id(operands[0]) in self.wrapped:
            # A library's object may keep what it is given, as a logger keeps a handler.
            given = [one for other in operands[1:] for one in self.wrapped.get(id(other), ())]
            self.wrapped[id(operands[0])] = [*self.wrapped[id(operands[0])], *given][:MAX_WRAPPED]
        for operand in operands:
            if for_effect or is_container(operand):
                inputs = call.inputs[:MAX_INPUTS]
                effect = self.log_value(
                    call, call.site, "effect", operand, inputs if is_container(operand) else [call, *inputs]
                )
                effect.subject = call.subject
                self.record_change(operand, effect)

    def may_change(self, value: object) -> bool:
        if type(value) in (str, int, float) or issubclass(type(value), CODE_TYPES):
            return False
        return is_container(value) or is_data(type(value)) or self.describe(self.ignored, value).opaque

    def link_to_source(self, event: Event, value: object, description: Description) -> None:
        """Adds to the inputs of a variable or an attribute whatever stored or changed its value."""
        site = event.site
        source = self.assignments.get((site.name, id(value)))
        if site.kind == "attribute" and event.operands:
            source = self.source_of_attribute(event.operands[0], site.name, source)
        if source:
            event.inputs.append(source)
            if type(source.site.node) is _ast.ImportFrom and site.kind == "name":
                event.subject = self.resolver.of_imported(source.site.node, site.name)
        elif site.kind == "name" and site.name == "__doc__":
            event.subject = ("entry", "", site.name, True)
        event.inputs += [self.changes[identity][0] for identity in description.mutable if identity in self.changes]
        event.role = site.kind

    def source_of_attribute(self, owner: object, name: str, assignment: Event | None) -> Event | None:
        """`assignment` gave a variable of that name that value, perhaps in the body of a class or a module."""
        is_class = issubclass(type(owner), type)
        for holder in (owner, *bases_of(owner if is_class else type(owner))):
            if (name, id(holder), id(type(holder))) in self.stores:
                return self.stores[name, id(holder), id(type(holder))]
        is_own = is_class or is_module(owner) or package_of(type(owner)) in self.user_code.modules
        return assignment if is_own else None

    def record_return(self, event: Event, value: object) -> None:
        frame = event.parent
        while frame and frame.site.kind not in FRAME_KINDS:
            frame = frame.parent
        if frame and frame.parent:
            # The tracer cannot follow a value through an event loop or a thread pool.
            detached = frame.site.kind == "coroutine" or get_ident() != self.main_thread
            event.role = "delivery" if detached else "return"
            frame.returns.append((id(value), event))
            if not detached:
                frame.parent.returns.append((id(value), event))
                frame.parent.inputs.append(event)

    # The hooks follow. While the log is muted they make no calls, so that a script can recurse to the limit.

    def enter(self, site: int) -> Event:
        if self.muted or (self.describing and get_ident() in self.describing):
            return self.ignored
        stack = self.stack()
        self.enforce_budget(stack)
        if self.muted:
            return self.ignored
        stack.append(Event(self, stack[-1], self.sites[site]))
        return stack[-1]

    def leave(self, event: Event, value: T) -> T:
        parent, site = event.parent, event.site
        if parent is None:
            return value
        self.pop(event)
        description = self.describe(event, value)
        if site.kind in CALL_KINDS:
            self.finish_call(event, value, description)
        elif site.kind in OPERATION_KINDS:
            event.subject = self.resolver.of(site, event.operands)
            self.meet_settings(event)
            if site.name == "Subscript" and id(value) in self.changes and is_container(value):
                event.inputs.append(self.changes[id(value)][0])
            if site.reads_part() and event.operands and not parent.operands and is_data(type(event.operands[0])):
                parent.owners = (*event.owners, event.operands[0])
            if type(value) is MappingProxy:  # What it holds shows only when it is read out.
                self.resolver.record_creator(value, event.subject)
        elif site.kind == "walrus":
            self.assignments[site.name, id(value)] = event
        elif site.kind == "return":
            self.record_return(event, value)
        elif site.kind == "value" and description.opaque:
            self.resolver.record_creator(value, None)
        if site.kind in ("name", "attribute"):
            self.link_to_source(event, value, description)
        elif site.kind == "output":
            event.role = "output"
        elif event.role == "value" and is_observation(value):
            event.role = "observation"
        # What a callback or a generator computes inside a call comes after the call's operands.
        self.add_operand(parent, value, event)
        self.stack()[-1].inputs.append(event)
        self.append(event)
        return value

    def read(self, site: int, value: T) -> T:
        return value if self.muted else self.leave(self.enter(site), value)

    def literal(self, value: T) -> T:
        if not self.muted and self.is_recording():
            self.add_operand(self.stack()[-1], value)
        return value

    def end(self, site: int) -> None:
        if self.muted is None or self.muted.site.kind not in FRAME_KINDS:
            self.close_statement(site, None)

    def caught(self, site: int, names: dict[str, object]) -> None:
        if self.muted is None or self.muted.site.kind not in FRAME_KINDS:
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
        is_operation = caller.site.kind in OPERATION_KINDS
        subject = self.resolver.of(caller.site, caller.operands) if is_operation else None
        for place, (name, value) in enumerate(arguments.items()):
            # What was passed as it is does not depend on the other arguments.
            inputs = [source for identity, source in caller.sources if identity == id(value)] or given
            event = self.assignments[name, id(value)] = self.log_value(frame, frame.site, "parameter", value, inputs)
            # An argument that differs for no other reason comes from the library or the interpreter that made the call.
            if is_operation:
                # A test that starts a framework is far from the function that the framework calls.
                event.site, event.subject = caller.site if caller.site.file is frame.site.file else frame.site, subject
            else:
                event.subject = self.resolver.of_special_argument(frame.site.name, place)
        return frame

    def bind(self, names: dict[str, object]) -> None:
        if not self.muted and self.is_recording():
            statement = self.stack()[-1]
            for name, value in names.items():
                # A name from another traced module still comes from its assignment there.
                if statement.site.kind != "import" or (name, id(value)) not in self.assignments:
                    self.assignments[name, id(value)] = statement

    def update(self, name: str, value: object) -> None:
        if not self.muted and self.is_recording():
            statement = self.stack()[-1]
            event = self.log_value(statement, statement.site, "effect", value, statement.inputs[:])
            event.subject = statement.subject = self.resolver.of(statement.site, statement.operands)
            self.assignments[name, id(value)] = event
            if is_container(value):
                self.record_change(value, event)

    def capture(self, names: dict[str, object]) -> bool:
        for subject in self.stack()[-1].inputs[-1:] if self.is_recording() else []:
            self.assignments.update(((name, id(value)), subject) for name, value in names.items())
        return True

    def store_into(self, value: object, attribute: str) -> object:
        if not self.muted and self.is_recording() and self.stack()[-1].site is not NO_SITE:
            statement = store = self.stack()[-1]
            if attribute and isinstance(statement.site.node, (_ast.Assign, _ast.AnnAssign)):
                # The attribute does not depend on the rest of its owner, which is the last input so far.
                store = Event(self, statement, statement.site)
                store.inputs = statement.inputs[:-1]
                self.append(store)
            self.stores[attribute, id(value), id(type(value))] = store
            self.record_change(value, statement)
            if is_module(value) or package_of(type(value)) in SHARING_MODULES:
                module = namespace(value)["__name__"] if is_module(value) else package_of(type(value))
                self.change_settings(statement, module)
        return value

    def iterate(self, site: int, iterable: object) -> object:
        if not self.muted and self.is_recording():
            self.iterables[site] = self.stack()[-1].inputs[-1:]
            self.resolver.loops[site] = self.resolver.of_iteration(iterable)
        return iterable

    def item(self, site: int, names: dict[str, object]) -> bool:
        if not self.muted and self.is_recording():
            top = self.stack()[-1]
            loop = top.parent if top.parent and top.site.kind == "iteration" else top
            # The loop's latest input is what a generator has just yielded.
            inputs = self.iterables.get(site, []) + [event for event in loop.inputs[-1:] if event.role != "item"]
            values = tuple(names.values())
            event = self.log_value(top, self.sites[site], "item", values[0] if len(values) == 1 else values, inputs)
            event.subject = self.resolver.loops.get(site)
            top.inputs.append(event)
            self.assignments.update(((name, id(value)), event) for name, value in names.items())
        return True

    def suspend(self, site: int, value: object) -> object:
        """Takes a generator's events off the stack until it is resumed."""
        stack = self.stack()
        suspension = stack[-1]
        if suspension.site is self.sites[site]:
            given = self.log_value(suspension, suspension.site, "return", value, suspension.inputs[:])
            start = max(
                (depth for depth, event in enumerate(stack) if event.site.kind in FRAME_KINDS), default=len(stack)
            )
            suspension.paused = stack[start:]
            del stack[start:]
            stack[-1].inputs.append(given)
        return value

    def resume(self, suspension: Event, value: object) -> object:
        self.stack().extend(suspension.paused)
        suspension.paused = []
        return self.leave(suspension, value)
