"""Keeps the calls of the project's functions in one test: what each was given, and what came of it.

The work is bounded by a count of the parts that are described, never by time, so that each run sees the same calls.
"""

from __future__ import annotations

from _thread import get_ident
from _weakref import ref
from types import BuiltinFunctionType, GeneratorType, MethodDescriptorType, WrapperDescriptorType

from ..trace.contents import identify
from ..trace.describe import UserCode
from .databases import CALLBACK_NAMES
from .effects import Effects
from .files import TESTS, OwnModules
from .functions import Function
from .record import IMPORT, INNER, OUTER, REST, Call, Record
from .skim import Skim
from .text import CUT, HIDDEN, DeepValue, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .files import Files
    from .text import Scrubber

# In parts: the cost of a call apart from its values, and the largest value of a call that the project itself made.
CALL_COST, MAX_INNER_PARTS = 10, 60
# The parts for the imports of one test or test file, and for the calls of a test whose digests differed.
IMPORT_PARTS, DEEP_PARTS = 2048, 600_000
MAX_CALLER_DISTANCE = 60


def is_short(value: Any) -> bool:
    cls = type(value)
    return value is None or cls is bool or ((cls is int or cls is float) and -1e9 < value < 1e9)


def is_built_in(value: Any) -> bool:
    """Whether it is a function or a class of Python's that is written in C."""
    if type(value) is BuiltinFunctionType or type(value) is type:
        # Which modules are linked into the interpreter depends on its build.
        return value.__module__ in ("builtins", "_operator", "itertools", "_functools", "_collections", "math")
    return type(value) is MethodDescriptorType or type(value) is WrapperDescriptorType


class Budget:
    """What one test may spend."""

    def __init__(self, parts: int, is_rerun: bool, is_deep: bool) -> None:
        self.is_rerun, self.is_deep = is_rerun, is_deep
        # For each kind of call. See record.py.
        self.parts = [DEEP_PARTS if is_deep else parts, parts // 2, DEEP_PARTS if is_deep else IMPORT_PARTS, parts]
        # In atoms. See skim.py. Only a first run's digests are compared, and a deep run's stand in for large values.
        self.atoms = DEEP_PARTS if is_deep else 0 if is_rerun else 3 * parts
        # How many inner calls of each function are described.
        self.repeats = max(3, parts >> 7)
        # How many calls, returns or writes may be heard for the sake of one call that is open.
        self.events = 8 * self.parts[OUTER]


class Calls:
    def __init__(self, files: Files, scrubber: Scrubber, budget: Budget) -> None:
        self.files, self.scrubber, self.budget = files, scrubber, budget
        self.user_code = UserCode()
        self.user_code.modules = OwnModules(files)
        self.skim, self.effects = Skim(self.user_code, scrubber), Effects(self)
        self.value_class = DeepValue if budget.is_deep else Value
        # Both are by the identity of the key: a code object, and a frame.
        self.functions: dict[int, Function] = {}
        self.open: dict[int, Call] = {}
        self.thread, self.is_collecting = get_ident(), True
        self.reset()

    def reset(self) -> None:
        for identity in list(self.open):
            self.abandon(identity)
        self.record = Record()
        self.skim.reset()
        # How many calls that a test made are running now in its own thread, generators and coroutines apart.
        self.running = 0
        # The functions whose further calls may be skimmed, and those that have effects which a skim would miss.
        self.skimmable: dict[Function, bool] = {}
        self.refill()

    def refill(self) -> None:
        self.left = self.budget.parts[:]
        self.skim.refill(self.budget.atoms)
        self.counts: dict[Function, int] = {}
        # The classes of which an instance was too large for an inner call.
        self.large_classes: set[int] = set()
        self.effects.refill()
        self.scrubber.look_at_clock()

    def function_of(self, code: CodeType, file: str) -> Function:
        function = self.functions.get(identify(code))
        if function is None:
            function = self.functions[identify(code)] = Function(code, file)
            self.effects.may_query &= CALLBACK_NAMES.isdisjoint(code.co_names)
        return function

    def is_in_call(self) -> bool:
        """Whether the code that runs now is known to be inside a call that a test made."""
        return self.running > 0 and get_ident() == self.thread

    def has_room(self) -> bool:
        """Whether a call that starts now could be wanted."""
        left = self.left
        return left[INNER] > 0 if self.is_in_call() else left[OUTER] > 0 or left[REST] > 0 or self.skim.left > 0

    def caller_of(self, frame: FrameType | None) -> tuple[Call | None, int]:
        """The nearest watched call above a frame, and the kind of a call that the frame makes."""
        kind = OUTER
        is_in_function = False
        for _ in range(MAX_CALLER_DISTANCE):
            if frame is None:
                break
            call = self.open.get(identify(frame))
            code = frame.f_code
            if call and call.function.code is code:
                return call, INNER
            file = self.files[code.co_filename]
            if file == TESTS:
                break
            if file:
                function = self.function_of(code, file)
                if function.name == "<module>":
                    return None, INNER if is_in_function else OUTER if self.is_collecting else IMPORT
                if function.name == "__del__":
                    return None, INNER
                kind, is_in_function = INNER, is_in_function or function.is_function
            frame = frame.f_back
        return None, kind

    def read(self, call: Call, value: object, is_result: bool) -> Value:
        described = self.value_class(value, self.user_code, call.max_parts, is_result, not call.has_times)
        call.has_times |= described.has_times and not is_result
        parts = call.max_parts - described.parts_left
        self.left[call.kind] -= parts + (len(described.text) >> 5) + len(described.mutable) + 2
        call.has_unseen_state |= described.has_unseen_state
        return described

    def describe(self, call: Call, value: object, is_result: bool = False) -> str:
        """For a part of a call's outcome. That of a skimmed call has no text."""
        if is_short(value):
            if not call.is_skimmed:
                return repr(value)
            self.skim.atoms.append(value)
        elif call.is_skimmed:
            call.is_cut |= not self.skim.add(value)
        else:
            described = self.read(call, value, is_result)
            if described.is_cut or described.has_checksum:
                self.digest_whole(call, value, described.is_cut)
            return self.scrubber.scrub(described.text)
        return ""

    def digest_whole(self, call: Call, value: object, is_cut: bool) -> None:
        # Which inner calls are heard depends on the Python, so theirs would put the digests out of step.
        if call.kind == INNER or call.kind == IMPORT:
            call.is_cut |= is_cut
            return
        self.skim.flush()
        is_whole = self.skim.add(value)
        self.skim.flush()
        call.is_cut |= is_cut and not is_whole
        if self.budget.is_deep and is_cut and is_whole:
            # No further run could describe it.
            call.checksums.append(self.skim.digests.pop())

    def start(self, frame: FrameType, function: Function) -> Call | None:
        """Returns None if the call is not watched."""
        identity, left = identify(frame), self.left
        if identity in self.open:
            # An abandoned generator had this frame's address.
            self.abandon(identity)
        count = self.counts.get(function, 0)
        is_spent = count >= self.budget.repeats or left[INNER] <= 0
        caller, kind = (None, INNER) if is_spent and self.is_in_call() else self.caller_of(frame.f_back)
        if kind == OUTER and left[OUTER] <= 0:
            kind = REST
        is_skimmed = kind == REST and self.skimmable.get(function)
        room = self.skim.left if is_skimmed else left[kind]
        if room <= 0 or (kind == INNER and (caller is None or is_spent or caller.is_skimmed)):
            self.record.is_partial = True
            return None
        call = Call(function, caller, kind)
        if get_ident() != self.thread:
            self.record.has_threads = call.is_in_thread = True
        if is_skimmed:
            self.start_skimmed(call, frame)
        elif not self.start_described(call, frame):
            self.counts[function], self.record.is_partial = self.budget.repeats, True
            return None
        elif caller:
            self.counts[function] = count + 1
        self.open[identity] = call
        self.running += not (caller or function.suspends or call.is_in_thread)
        return call

    def start_skimmed(self, call: Call, frame: FrameType) -> None:
        """Its arguments are not read, since equal outcomes are all that a digest has to show."""
        call.is_skimmed = True
        self.left[INNER] = 0
        variables = frame.f_locals
        for name in call.function.inputs:
            value = variables.get(name)
            cls = type(value)
            if cls is not str and cls is not int and cls is not float and value is not None:
                call.mutable.append((name, identify(value) if call.function.yields else value, ""))
        self.effects.start_skimmed(call, frame)

    def start_described(self, call: Call, frame: FrameType) -> bool:
        function, kind, variables = call.function, call.kind, frame.f_locals
        values = [variables.get(name) for name in function.inputs]
        if kind == INNER and values and identify(type(values[0])) in self.large_classes:
            return False
        call.max_parts = MAX_INNER_PARTS if kind == INNER else self.budget.parts[OUTER if kind == REST else kind] // 4
        call.is_from_import = self.is_collecting or kind == IMPORT or bool(call.caller and call.caller.is_from_import)
        self.left[kind] -= CALL_COST
        texts, sinks = [], []
        for name, value in zip(function.inputs, values):
            described = None if is_short(value) else self.read(call, value, False)
            text = self.scrubber.scrub(described.text) if described else repr(value)
            if type(value) is float and kind != INNER:
                text = function.name_of_constant(value, frame.f_globals) or text
            if described and described.mutable:
                if kind == INNER and described.is_cut:
                    self.large_classes.update([identify(type(value))] if name == "self" else [])
                    return False
                call.has_built_in_argument |= function.inspects and is_built_in(value)
                sinks += [(name, sink) for sink in described.sinks]
                call.has_hidden_arguments |= HIDDEN in text and (name != "self" or text == HIDDEN)
            if name in function.rebinds:
                call.mutable.append((name, None, text))
            elif described and described.mutable and text != HIDDEN:
                # A generator may never end, and must not keep its arguments alive.
                call.mutable.append((name, identify(value) if function.yields else value, text))
            texts.append(f"{name}={text}")
        call.arguments = ", ".join(texts)
        self.effects.start(call, frame, values[0] if values else None, sinks)
        self.record.calls.append(call)
        return True

    def add_yielded(self, call: Call, value: object) -> None:
        if not call.function.yields:
            return
        if call.is_skimmed or call.yielded[-1:] == [CUT] or self.left[call.kind] <= 0:
            self.skim_yielded(call, value)
        elif len(call.yielded) < call.max_parts:
            self.left[call.kind] -= 1
            call.yielded.append(self.describe(call, value, True))
        else:
            self.skim_yielded(call, value)

    def skim_yielded(self, call: Call, value: object) -> None:
        if call.yielded[-1:] != [CUT]:
            call.yielded.append(CUT)
        if call.kind == INNER or call.kind == IMPORT or not self.skim.add(value):
            call.is_cut = True
        else:
            self.skim.end_call(is_whole=False)

    def close(self, identity: int) -> Call:
        call = self.open.pop(identity)
        self.running -= not (call.caller or call.function.suspends or call.is_in_thread)
        call.generator = None
        return call

    def abandon(self, identity: int) -> None:
        """For a call whose end will not be heard."""
        call = self.close(identity)
        self.effects.release(call)
        call.mutable, call.errors = [], []
        if call.is_skimmed and not call.function.suspends:
            self.skim.stop()
            self.record.is_partial = True

    def is_new_expression(self, value: object, frame: FrameType) -> bool:
        """Whether it is a generator expression from the frame's file that has more to give, and is not followed yet."""
        if type(value) is not GeneratorType or value.gi_code.co_name != "<genexpr>" or value.gi_frame is None:
            return False
        return value.gi_code.co_filename == frame.f_code.co_filename and identify(value.gi_frame) not in self.open

    def go_on_in(self, call: Call, generator: Any) -> None:
        """What the expression yields counts as yielded by the call that returned it."""
        identity = identify(generator.gi_frame)
        call.function = self.function_of(generator.gi_code, call.function.file)
        # Another frame may get this address once the generator is gone.
        call.generator = ref(generator, lambda _: self.open.pop(identity, None))
        self.open[identity] = call

    def finish(self, frame: FrameType, verb: str, value: object, is_known: bool = True) -> bool:
        """Says whether the call goes on in `value`, a generator expression that the hooks then have to follow."""
        if verb == "raises" and type(value) is GeneratorExit:
            self.abandon(identify(frame))  # Some versions close a generator without running it.
            return False
        call = self.close(identify(frame))
        function, mutable, call.mutable, call.errors = call.function, call.mutable, [], []
        goes_on = type(value) is GeneratorType and not function.yields and self.is_new_expression(value, frame)
        call.is_cut |= not is_known
        ending = None if goes_on else f"{verb}: {self.describe(call, value, True) if is_known else CUT}"
        for name, argument, before in mutable:
            if name in function.rebinds:
                argument = frame.f_locals.get(name)
            elif function.yields:
                identity, argument = argument, frame.f_locals.get(name)
                if identify(argument) != identity:
                    continue
            after = self.describe(call, argument)
            if after != before:
                call.effects.append(f"leaves {name}: {after}")
        if call.traces:
            self.effects.finish(call)
        call.ending = ending
        if call.is_skimmed:
            self.skim.end_call(is_whole=not (call.is_cut or call.has_unseen_state))
            self.record.is_partial |= call.is_cut
        elif not call.caller:
            self.skimmable[function] = self.skimmable.get(function, True) and not call.has_sinks
        if goes_on:
            self.go_on_in(call, value)
        return goes_on

    def take(self) -> Record:
        """Ends the test, or the collection of a file."""
        self.effects.end_test()
        self.skim.flush()
        record = self.record
        record.digests, record.skimmed = self.skim.digests, self.skim.calls
        self.reset()
        return record
