"""Learns from the interpreter when the project's functions start, yield and end.

Python 3.12 and later have `sys.monitoring`, which costs nothing in other code. Older ones have `sys.settrace`. Both
give `Calls` the same events. No error of ours may reach the code that is watched.
"""

from __future__ import annotations

import sys
from gc import get_referents
from opcode import opmap
from sys import _getframe, getprofile, gettrace, setprofile, settrace

from .calls import ASYNC_GENERATOR, is_watched
from .files import TESTS
from .text import CUT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .calls import Call, Calls

# Code that uses one of these names could notice that it is watched, so the rest of its test is not.
SENSITIVE_NAMES = {"gettrace", "settrace", "getprofile", "setprofile", "getrefcount", "get_referrers", "tracemalloc"}
# After this many calls that were not wanted, a function is muted until the test's own call returns.
MAX_IGNORED, MAX_IGNORED_WHILE_OPEN = 20, 500
# How many calls of other code a trace function hears of while it waits for the project's.
MAX_IDLE_EVENTS = 50_000
RETURN_VALUE, YIELD_VALUE, YIELD_FROM, RESUME = map(opmap.get, ("RETURN_VALUE", "YIELD_VALUE", "YIELD_FROM", "RESUME"))


class Hooks:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.files = calls, calls.files
        self.is_on = False

    def resume(self) -> None:
        self.is_on = True

    def pause(self) -> None:
        self.is_on = False

    def give_up(self) -> None:
        self.calls.is_partial = True
        self.pause()
        for identity in list(self.calls.open):
            self.calls.abandon(identity).mutable.clear()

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
        self.ignored: dict[int, int] = {}
        self.muted: list[CodeType] = []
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
            self.api.set_local_events(self.WATCHER, self.muted.pop(), self.events)

    def on_first_start(self, code: CodeType, _: int) -> object:
        try:
            file = self.files[code.co_filename]
            if file and not SENSITIVE_NAMES.isdisjoint(code.co_names):
                if self.is_on:
                    self.give_up()
                return None
            # Another tool may have had this one hear of the function again.
            if file and file != TESTS and is_watched(code) and not self.api.get_local_events(self.WATCHER, code):
                self.api.set_local_events(self.WATCHER, code, self.events)
                self.start(_getframe(1), code)
        except Exception:
            # There may be no stack left for a call.
            self.is_on, self.calls.is_partial = False, True
        return self.api.DISABLE

    def on_start(self, code: CodeType, _: int) -> None:
        try:
            self.start(_getframe(1), code)
        except Exception:
            self.is_on, self.calls.is_partial = False, True

    def start(self, frame: FrameType, code: CodeType) -> None:
        calls = self.calls
        if self.is_on and calls.start(frame, code, self.files[code.co_filename]):
            return
        count = self.ignored[id(code)] = self.ignored.get(id(code), 0) + 1
        if count == MAX_IGNORED or count >= MAX_IGNORED_WHILE_OPEN:
            place = code.co_firstlineno, code.co_name
            own = [
                identity
                for identity, call in list(calls.open.items())
                if (call.function.line, call.function.name) == place
            ]
            if not own or count > MAX_IGNORED:
                for identity in own:
                    calls.abandon(identity).mutable.clear()
                self.muted.append(code)
                self.api.set_local_events(self.WATCHER, code, 0)

    def on_yield(self, code: CodeType, _: int, value: object) -> None:
        try:
            call = self.calls.open.get(id(_getframe(1)))
            if call:
                self.yielded(call, code, value)
        except Exception:
            self.is_on, self.calls.is_partial = False, True

    def on_return(self, code: CodeType, _: int, value: object) -> None:
        try:
            self.finish(_getframe(1), code, "returns", value)
        except Exception:
            self.is_on, self.calls.is_partial = False, True

    def on_unwind(self, code: CodeType, _: int, error: BaseException) -> None:
        try:
            if self.calls.open:
                self.finish(_getframe(1), code, "raises", error)
        except Exception:
            self.is_on, self.calls.is_partial = False, True

    def finish(self, frame: FrameType, code: CodeType, verb: str, value: Any) -> None:
        call = self.calls.open.get(id(frame))
        if call and call.function.line == code.co_firstlineno:
            if self.calls.finish(frame, verb, value):
                self.api.set_local_events(self.WATCHER, value.gi_code, self.events & ~self.api.events.PY_START)
            if not call.caller and self.calls.outer_left > 0:
                self.unmute()


class Tracing(Hooks):
    """If a coverage tool holds the trace function, the profile function serves, although it hears of no exception."""

    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self.trace, self.profile, self.follow = self.on_call, self.on_profile, self.on_event
        self.events_left = 0
        self.is_profiling = False

    def resume(self) -> None:
        super().resume()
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

    def wake(self) -> None:
        self.events_left = MAX_IDLE_EVENTS
        if self.is_on and (self.calls.outer_left > 0 or self.calls.open):
            self.set(self.profile if self.is_profiling else self.trace)
        else:
            self.calls.is_partial |= self.is_on
            self.set(None)

    def doze(self) -> None:
        """Hears only of the calls that are open. `getattr(frame, "call", None)` is a trace function that runs in C."""
        self.calls.is_partial |= self.is_on
        if self.is_profiling and self.is_on:
            self.give_up()
        self.set(getattr if self.is_on and self.calls.open else None)

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        try:
            code = frame.f_code
            file = self.files[code.co_filename]
            self.events_left -= 1
            if self.events_left < 0 or not self.is_on:
                self.doze()
            elif file:
                return self.start(frame, code, file)
        except Exception:
            self.is_on, self.calls.is_partial = False, True
        return None

    def start(self, frame: FrameType, code: CodeType, file: str) -> Any:
        if not SENSITIVE_NAMES.isdisjoint(code.co_names):
            return self.give_up()
        place = frame.f_lasti
        is_new = place < 0 or (code.co_code[place] == RESUME and code.co_code[place + 1] == 0)
        if file == TESTS or not is_new or not is_watched(code):
            return None
        calls = self.calls
        call = calls.start(frame, code, file)
        if call is None:
            if not self.is_profiling and (calls.inner_left <= 0 if calls.running else calls.outer_left <= 0):
                self.doze()
            return None
        # How many calls a library makes depends on its caches. A rerun must see at least what the first run saw.
        if not (call.caller or call.function.suspends or calls.in_full or self.is_profiling):
            self.events_left = calls.budget
        if not self.is_profiling:
            frame.f_trace_lines = False
        return self.follow

    def on_profile(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self.on_call(frame, event, argument)
        elif event == "return" and self.calls.open:
            self.on_event(frame, event, argument)

    def on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            call = self.calls.open.get(id(frame))
            if call is None or call.function.line != frame.f_code.co_firstlineno:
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
                if not call.caller and not self.is_profiling:
                    self.wake()
        except Exception:
            self.is_on, self.calls.is_partial = False, True

    def leave(self, frame: FrameType, call: Call, value: Any) -> None:
        """The same event tells of a return, a yield and an exception. The instruction tells them apart."""
        code, place = frame.f_code, frame.f_lasti
        instructions, has_just_raised = code.co_code, call.error_place == place
        is_yield = instructions[place] == YIELD_VALUE or (
            call.function.suspends and place + 2 < len(instructions) and instructions[place + 2] == YIELD_FROM
        )
        if instructions[place] == RETURN_VALUE:
            if self.calls.finish(frame, "returns", value) and not self.is_profiling:
                value.gi_frame.f_trace, value.gi_frame.f_trace_lines = self.follow, False
        elif is_yield and value is None and self.is_profiling:
            call.yielded += [CUT] if call.yielded[-1:] != [CUT] else []
        elif is_yield and (value is not None or not has_just_raised):
            call.error_place = -1
            self.yielded(call, code, value)
        else:
            # To raise an exception again is no event, so it is known only if there was no other.
            is_known = has_just_raised or len(call.errors) == 1
            self.calls.finish(frame, "raises", call.errors[-1] if is_known else None, is_known)


def best_for(calls: Calls) -> Hooks:
    if not hasattr(sys, "monitoring"):
        return Tracing(calls)
    try:
        return Monitoring(calls)
    except ValueError:  # Another tool has one of the ids.
        return Hooks(calls)
