"""Learns from the interpreter when the project's functions start, yield and end.

Python 3.12 and later have `sys.monitoring`, which costs nothing in other code. Older ones have `sys.settrace`. Both
give `Calls` the same events. No error of ours may reach the code that is watched.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from gc import get_referents
from opcode import opmap
from sys import _getframe, getprofile, gettrace, setprofile, settrace

from ..trace.contents import identify
from .files import TESTS
from .functions import ASYNC_GENERATOR
from .record import INNER
from .text import CUT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .calls import Calls
    from .functions import Function
    from .record import Call

# After this many calls that were not wanted, a function is muted until the test's own call returns.
MAX_IGNORED = 12
# How many calls of other code a trace function hears of while it waits for the project's: at first, and after each of
# the next lines of the test or the module that is running.
MAX_IDLE_EVENTS, MAX_EVENTS_IN_LINE, MAX_LINES = 50_000, 1000, 300
# The same for all other threads together, in one test.
MAX_THREAD_EVENTS = 200_000
# A call of the project's that is not wanted counts as this many.
REFUSED_CALL_EVENTS = 200
RETURN_VALUE, YIELD_VALUE, YIELD_FROM, RESUME = map(opmap.get, ("RETURN_VALUE", "YIELD_VALUE", "YIELD_FROM", "RESUME"))
RAISE = opmap["RAISE_VARARGS"]


class Hooks:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.files = calls, calls.files
        self.is_on = False

    def resume(self) -> None:
        self.is_on = True

    def pause(self) -> None:
        self.is_on = False

    def enter_module(self) -> None:
        """Called just before a module of the project or of its tests runs."""

    def give_up(self) -> None:
        self.calls.record.is_partial = True
        self.pause()
        for identity in list(self.calls.open):
            self.calls.abandon(identity)

    def yielded(self, call: Call, code: CodeType, value: object) -> None:
        if not code.co_flags & ASYNC_GENERATOR:
            self.calls.add_yielded(call, value)
        # Anything else that an asynchronous generator yields is what it awaits.
        elif type(value).__name__ == "async_generator_wrapped_value":
            self.calls.add_yielded(call, get_referents(value)[0])


class Monitoring(Hooks):
    """One tool finds the project's functions, and hears of each function only once. The other watches them."""

    FINDER, WATCHER = 4, 3

    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self.api: Any = vars(sys)["monitoring"]
        api, events = self.api, self.api.events
        self.events = events.PY_START | events.PY_RETURN | events.PY_YIELD
        # By the identity of their code: how many events of each function were of no use, and those that are muted.
        self.ignored: dict[int, int] = {}
        self.muted: dict[int, CodeType] = {}
        for tool in (self.FINDER, self.WATCHER):
            api.use_tool_id(tool, "failmap")
        api.register_callback(self.FINDER, events.PY_START, self.on_first_start)
        api.register_callback(self.WATCHER, events.PY_START, self.on_start)
        api.register_callback(self.WATCHER, events.PY_RETURN, self.on_return)
        api.register_callback(self.WATCHER, events.PY_YIELD, self.on_yield)
        api.register_callback(self.WATCHER, events.PY_UNWIND, self.on_unwind)
        api.set_events(self.FINDER, events.PY_START)
        api.set_events(self.WATCHER, events.PY_UNWIND)

    def resume(self) -> None:
        self.unmute()
        super().resume()

    def unmute(self) -> None:
        self.ignored.clear()
        while self.muted:
            self.api.set_local_events(self.WATCHER, self.muted.popitem()[1], self.events)

    def on_first_start(self, code: CodeType, _: int) -> object:
        try:
            file = self.files[code.co_filename]
            function = self.calls.function_of(code, file) if file else None
            if function and function.is_sensitive:
                if self.is_on:
                    self.give_up()
                return None
            # Another tool may have had this one hear of the function again.
            if function and function.is_watched and not self.api.get_local_events(self.WATCHER, code):
                self.api.set_local_events(self.WATCHER, code, self.events)
                if self.is_on:
                    self.calls.start(_getframe(1), function)
        except Exception:
            # There may be no stack left for a call.
            self.is_on, self.calls.record.is_partial = False, True
        return self.api.DISABLE

    def on_start(self, code: CodeType, _: int) -> None:
        try:
            calls, identity = self.calls, identify(code)
            if self.is_on and not calls.has_room():
                calls.record.is_partial = True
            elif self.is_on:
                function = calls.functions.get(identity) or calls.function_of(code, self.files[code.co_filename])
                if function.is_watched and calls.start(_getframe(1), function):
                    return
            count = self.ignored[identity] = self.ignored.get(identity, 0) + 1
            if count >= MAX_IGNORED:
                self.mute(code, keeps_open_calls=True)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def mute(self, code: CodeType, keeps_open_calls: bool) -> None:
        """To hear one call of a function end is to hear all of them end."""
        own = [identity for identity, call in list(self.calls.open.items()) if call.function.code is code]
        for identity in [] if keeps_open_calls else own:
            self.calls.abandon(identity)
        self.muted[identify(code)] = code
        events = self.events & ~self.api.events.PY_START if own and keeps_open_calls else 0
        self.api.set_local_events(self.WATCHER, code, events)

    def on_yield(self, code: CodeType, _: int, value: object) -> None:
        try:
            call = self.calls.open.get(identify(_getframe(1)))
            if call and call.function.code is code:
                self.yielded(call, code, value)
            else:
                self.ignore_end(code)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def on_return(self, code: CodeType, _: int, value: object) -> None:
        try:
            frame = _getframe(1)
            if identify(frame) in self.calls.open:
                self.finish(frame, code, "returns", value)
            elif self.muted:
                self.ignore_end(code)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def ignore_end(self, code: CodeType) -> None:
        identity = identify(code)
        if identity in self.muted:
            count = self.ignored[identity] = self.ignored.get(identity, 0) + 1
            if count >= self.calls.budget.events:
                self.mute(code, keeps_open_calls=False)

    def on_unwind(self, code: CodeType, _: int, error: BaseException) -> None:
        try:
            if self.calls.open:
                self.finish(_getframe(1), code, "raises", error)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def finish(self, frame: FrameType, code: CodeType, verb: str, value: Any) -> None:
        calls = self.calls
        call = calls.open.get(identify(frame))
        if call and call.function.code is code:
            if calls.finish(frame, verb, value):
                self.api.set_local_events(self.WATCHER, value.gi_code, self.events & ~self.api.events.PY_START)
            if call.kind != INNER:
                if self.ignored and calls.has_room():
                    self.unmute()
            elif identify(code) in self.muted:
                self.mute(code, keeps_open_calls=True)


def is_new(frame: FrameType, function: Function) -> bool:
    """A trace function is told of a call also when a generator or a coroutine goes on."""
    place = frame.f_lasti if function.suspends else -1
    return place < 0 or (function.code.co_code[place] == RESUME and function.code.co_code[place + 1] == 0)


class Tracing(Hooks):
    """If a coverage tool holds the trace function, the profile function serves, although it hears of no exception."""

    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self.trace, self.profile, self.follow = self.on_call, self.on_profile, self.on_event
        self.events_left = self.lines_left = self.thread_events_left = 0
        self.is_profiling = False
        # The identity of the frame of the outermost module that is being imported, while the tests are collected.
        self.module = 0

    def enter_module(self) -> None:
        if self.is_on and not self.calls.running:
            self.lines_left = MAX_LINES
            self.wake(MAX_EVENTS_IN_LINE)

    def resume(self) -> None:
        super().resume()
        self.lines_left, self.thread_events_left, self.module = MAX_LINES, MAX_THREAD_EVENTS, 0
        self.is_profiling = gettrace() not in (None, self.trace, getattr)
        self.set_for_threads(self.profile if self.is_profiling else self.trace)
        self.wake()

    def pause(self) -> None:
        super().pause()
        self.set_for_threads(None)
        self.set(None)

    def set_for_threads(self, hook: object) -> None:
        threading = getattr(sys.modules.get("threading"), "__dict__", {})
        name = "_profile_hook" if self.is_profiling else "_trace_hook"
        if threading.get(name, "absent") in (None, self.trace, self.profile):
            threading[name] = hook

    def set(self, hook: Any) -> None:
        """Leaves another tool's hook alone."""
        current, install = (getprofile(), setprofile) if self.is_profiling else (gettrace(), settrace)
        if current is not hook and current in (None, self.trace, self.profile, getattr):
            install(hook)

    def wake(self, events: int = MAX_IDLE_EVENTS) -> None:
        self.events_left = events
        if self.is_on and (self.calls.has_room() or self.calls.open):
            self.set(self.profile if self.is_profiling else self.trace)
        else:
            self.calls.record.is_partial |= self.is_on
            self.set(None)

    def doze(self, frame: FrameType | None) -> None:
        """Hears only of the calls that are open. `getattr(frame, "call", None)` is a trace function that runs in C."""
        calls = self.calls
        calls.record.is_partial |= self.is_on and not calls.is_collecting
        if self.is_profiling and self.is_on:
            self.give_up()
        is_awaited = False
        while frame and self.is_on and self.lines_left > 0 and not calls.running and calls.has_room():
            code = frame.f_code
            file = self.files[code.co_filename]
            if (file == TESTS or (file and code.co_name == "<module>")) and frame.f_trace in (None, self.on_line):
                frame.f_trace, frame.f_trace_lines, is_awaited = self.on_line, True, True
            frame = frame.f_back
        self.set(getattr if self.is_on and (calls.open or is_awaited) else None)

    def on_line(self, frame: FrameType, event: str, _argument: object) -> None:
        """Hears of a test or a module going on after a library has kept it busy."""
        try:
            if event == "return" and identify(frame) == self.module:
                self.pause()
            elif event == "line":
                frame.f_trace_lines = False
                self.lines_left -= 1
                self.wake(MAX_EVENTS_IN_LINE)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        try:
            code = frame.f_code
            file = self.files[code.co_filename]
            if get_ident() != self.calls.thread:
                return self.on_call_in_thread(frame, code, file)
            self.events_left -= 1
            if file and self.is_on:
                return self.start(frame, self.calls.function_of(code, file))
            if self.events_left < 0 or not self.is_on:
                self.doze(frame)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True
        return None

    def on_call_in_thread(self, frame: FrameType, code: CodeType, file: str) -> Any:
        """Nothing could give another thread its hook back, so a server's keeps it between tests."""
        calls = self.calls
        self.thread_events_left -= 1
        if self.thread_events_left < 0:
            calls.record.is_partial = True
            return self.set(getattr if calls.open and not self.is_profiling else None)
        function = calls.function_of(code, file) if file and self.is_on else None
        if function and function.is_sensitive:
            self.give_up()
        elif function and function.is_watched and is_new(frame, function) and calls.start(frame, function):
            return self.follow_in(frame)
        return None

    def follow_in(self, frame: FrameType) -> Any:
        if not self.is_profiling:
            frame.f_trace_lines = False
        return self.follow

    def start(self, frame: FrameType, function: Function) -> Any:
        calls = self.calls
        if function.is_sensitive:
            return self.give_up()
        if self.events_left < 0 and (calls.running or not function.is_watched):
            return self.doze(frame.f_back)
        if not function.is_watched:
            if function.name == "<module>" and calls.is_collecting and not (self.module or self.is_profiling):
                self.module, frame.f_trace_lines = identify(frame), False
                return self.on_line
            return None
        if not is_new(frame, function):
            return None
        call = calls.start(frame, function)
        if call is None:
            # A first run need not wait long for a call that the budget still has room for.
            self.events_left -= 0 if calls.budget.is_rerun or calls.running else REFUSED_CALL_EVENTS
            if not self.is_profiling and (not calls.has_room() or (self.events_left < 0 and not calls.running)):
                self.doze(frame.f_back)
            return None
        # How many calls a library makes depends on its caches. A rerun must see at least what the first run saw.
        if not (call.caller or function.suspends or calls.budget.is_rerun or self.is_profiling):
            self.events_left = 2 * calls.budget.parts[INNER]
        return self.follow_in(frame)

    def on_profile(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self.on_call(frame, event, argument)
        elif event == "return" and self.calls.open:
            self.on_event(frame, event, argument)

    def on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            call = self.calls.open.get(identify(frame))
            if call is None or call.function.code is not frame.f_code:
                return
            if event == "exception":
                error = argument[1]
                # Before 3.12 the traceback is attached only once the exception is caught.
                vars(BaseException)["__traceback__"].__set__(error, argument[2])
                # A loop or an `await` ends with one of these.
                if type(error) not in (StopIteration, StopAsyncIteration) or not call.function.suspends:
                    others = [one for one in call.errors if one is not error and type(one) is not StopIteration]
                    call.errors, call.error_place = [*others[-1:], error], frame.f_lasti
            elif event == "return":
                self.leave(frame, call, argument)
                if not (call.caller or call.is_in_thread or self.is_profiling):
                    self.wake(MAX_EVENTS_IN_LINE if self.calls.is_collecting else MAX_IDLE_EVENTS)
        except Exception:
            self.is_on, self.calls.record.is_partial = False, True

    def leave(self, frame: FrameType, call: Call, value: Any) -> None:
        """The same event tells of a return, a yield and an exception. The instruction tells them apart."""
        code, place = call.function.code, frame.f_lasti
        instructions, has_just_raised = code.co_code, call.error_place == place
        is_yield = instructions[place] == YIELD_VALUE or (
            call.function.suspends and place + 2 < len(instructions) and instructions[place + 2] == YIELD_FROM
        )
        if instructions[place] == RETURN_VALUE:
            if self.calls.finish(frame, "returns", value) and not self.is_profiling:
                value.gi_frame.f_trace, value.gi_frame.f_trace_lines = self.follow, False
        elif is_yield and value is None and self.is_profiling:
            call.yielded += [CUT] if call.yielded[-1:] != [CUT] else []
            call.is_cut = True
        elif is_yield and (value is not None or not has_just_raised):
            call.error_place = -1
            self.yielded(call, code, value)
        else:
            # To raise an exception again is no event. So it is known only if there was no other, or if the last is
            # from a `raise` here and has since passed only clean-up code, as that of `except ... as`.
            is_passed_on = call.error_place >= 0 and instructions[call.error_place] == RAISE != instructions[place]
            is_known = has_just_raised or len(call.errors) == 1 or is_passed_on
            self.calls.finish(frame, "raises", call.errors[-1] if is_known else None, is_known)


def best_for(calls: Calls) -> Hooks:
    if not hasattr(sys, "monitoring"):
        return Tracing(calls)
    try:
        return Monitoring(calls)
    except ValueError:  # Another tool has one of the ids.
        return Hooks(calls)
