"""Keeps the calls of the project's functions in one test: what each was given, and what came of it.

The work is bounded by a count of the parts that are described, never by time, so that each run sees the same calls.
"""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident
from _weakref import ref
from binascii import crc32
from types import GeneratorType

from ..trace.describe import UserCode, quote
from .files import TESTS, OwnModules, is_file, read_written
from .text import CUT, HIDDEN, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .files import Files
    from .text import Scrubber

# These are the flags of a code object.
OPTIMIZED, VARARGS, VARKEYWORDS, NESTED, GENERATOR, COROUTINE, ASYNC_GENERATOR = 1, 4, 8, 0x10, 0x20, 0x80, 0x200
# The interpreter decides when these run, or what they give, or is their only reader.
UNWATCHED = {"__hash__", "__del__", "__sizeof__", "__dir__", "__annotate__", "__reduce__", "__reduce_ex__"}
# What a function gives that uses one of these names tells of the interpreter, not of the project.
INTERPRETER_NAMES = {
    "format_stack", "extract_stack", "print_stack", "walk_stack", "format_exc", "print_exc", "format_tb", "extract_tb",
    "format_exception", "print_exception", "getouterframes", "f_back", "f_lasti", "tb_lasti", "getsizeof", "co_code",
    "MAGIC_NUMBER", "cache_tag", "hexversion", "python_version", "python_version_tuple", "python_build",
    "python_compiler", "get_python_version", "get_config_var", "stdlib_module_names", "builtin_module_names",
    "unidata_version", "OPENSSL_VERSION", "sqlite_version",
}  # fmt: skip
INTERPRETER_ATTRIBUTES = [{"sys", "version"}, {"inspect", "stack"}, {"marshal", "dumps"}]
# In parts: the cost of a call apart from its values, and the largest value of a call that the project itself made.
CALL_COST, MAX_INNER_PARTS = 10, 60
MAX_CALLER_DISTANCE = 60
MAX_WRITTEN_FILES = 16
# In characters. A first run sends only short texts, and only so many. A rerun sends all.
MAX_SHORT_TEXT, MAX_TEXT_IN_ALL, MAX_TEXT = 1000, 32 << 20, 200_000


def digest(text: str) -> int:
    return len(text) << 32 | crc32(text.encode("utf-8", "surrogatepass"))


class Function:
    def __init__(self, code: CodeType, file: str) -> None:
        flags, names = code.co_flags, set(code.co_names)
        count = code.co_argcount + code.co_kwonlyargcount + bool(flags & VARARGS) + bool(flags & VARKEYWORDS)
        # What a closure captures is as much its input as its arguments are.
        self.inputs = [name for name in code.co_varnames[:count] + code.co_freevars if not name.startswith("__")]
        self.yields, self.suspends = (
            flags & (GENERATOR | ASYNC_GENERATOR),
            flags & (GENERATOR | ASYNC_GENERATOR | COROUTINE),
        )
        reads = "version" if "version_info" in names else "nothing"
        if not names.isdisjoint(INTERPRETER_NAMES) or any(pair <= names for pair in INTERPRETER_ATTRIBUTES):
            reads = "interpreter"
        name = code.co_name
        is_private = bool(flags & NESTED) or name == "<lambda>" or (name[0] == "_" and name[-2:] != "__")
        self.line, self.name = code.co_firstlineno, name
        self.message = [[file, self.line, name], is_private, reads]


def is_watched(code: CodeType) -> bool:
    """Comprehensions are functions only in some versions."""
    name = code.co_name
    return bool(code.co_flags & OPTIMIZED) and name not in UNWATCHED and (name[0] != "<" or name == "<lambda>")


class Call:
    def __init__(self, function: Function, caller: Call | None, index: int, max_parts: int) -> None:
        self.function, self.caller, self.index, self.max_parts = function, caller, index, max_parts
        self.arguments = ""
        self.has_hidden_arguments = False
        # The name, the object and the text of each argument that can change.
        self.mutable: list[tuple[str, object, str]] = []
        self.yielded: list[str] = []
        self.written: list[str] = []
        self.ending: str | None = None
        # What it did to its arguments and to files.
        self.effects: list[str] = []
        self.has_unseen_state = False
        # A weak reference to the generator expression that it returned, while that is followed.
        self.generator: object = None
        # For the hooks of Python 3.11 and older: the exceptions that were raised in it, and the place of the last.
        self.errors: list[BaseException] = []
        self.error_place = -1


class Calls:
    """`budget` is how many parts a test may have described, and `in_full` says whether every text is sent."""

    def __init__(self, files: Files, scrubber: Scrubber, budget: int, in_full: bool) -> None:
        self.files, self.scrubber, self.budget, self.in_full = files, scrubber, budget, in_full
        self.user_code = UserCode()
        self.user_code.modules = OwnModules(files)
        self.functions: dict[tuple[str, int, str], Function] = {}
        self.text_left, self.thread = MAX_TEXT_IN_ALL, get_ident()
        # By the id of their frames.
        self.open: dict[int, Call] = {}
        self.reset()

    def reset(self) -> None:
        self.open.clear()
        self.calls: list[Call] = []
        self.is_partial = self.has_threads = False
        # How many calls that a test made are running now, generators and coroutines apart.
        self.running = 0
        self.refill()

    def refill(self) -> None:
        self.outer_left, self.inner_left = self.budget, self.budget // 3
        self.counts: dict[Function, int] = {}
        self.scrubber.look_at_clock()

    def caller_of(self, frame: FrameType | None) -> tuple[Call | None, bool]:
        """The nearest watched call above a frame, and whether the project's code made the call."""
        is_inner = False
        for _ in range(MAX_CALLER_DISTANCE):
            if frame is None:
                break
            file = self.files[frame.f_code.co_filename]
            if file == TESTS:
                break
            if file:
                if id(frame) in self.open:
                    return self.open[id(frame)], True
                is_inner = True
            frame = frame.f_back
        return None, is_inner

    def describe(self, call: Call, value: Any, opens_packages: bool = False) -> tuple[str, bool]:
        """Also says whether the value can change."""
        cls = type(value)
        if value is None or cls is bool or ((cls is int or cls is float) and -1e9 < value < 1e9):
            return repr(value), False
        described = Value(value, self.user_code, call.max_parts, opens_packages)
        call.has_unseen_state |= described.has_unseen_state
        cost = call.max_parts - described.parts_left + (len(described.text) >> 5) + len(described.mutable) + 2
        if call.caller:
            self.inner_left -= cost
        else:
            self.outer_left -= cost
        return self.scrubber.scrub(described.text), bool(described.mutable) and described.text != HIDDEN

    def start(self, frame: FrameType, code: CodeType, file: str) -> Call | None:
        """Returns None if the call is not watched."""
        if self.open:
            # An abandoned generator may have had this frame's address.
            self.open.pop(id(frame), None)
        if self.inner_left <= 0 if self.running else self.outer_left <= 0:
            self.is_partial = True
            return None
        key = file, code.co_firstlineno, code.co_name
        function = self.functions.get(key) or self.functions.setdefault(key, Function(code, file))
        count = self.counts.get(function, 0)
        is_spent = count >= self.budget >> 8
        caller, is_inner = (None, True) if is_spent and self.running else self.caller_of(frame.f_back)
        if (caller is None or is_spent or self.inner_left <= 0) if is_inner else self.outer_left <= 0:
            self.is_partial = True
            return None
        call = Call(function, caller, len(self.calls), MAX_INNER_PARTS if caller else self.budget // 4)
        self.has_threads |= get_ident() != self.thread
        if caller:
            self.counts[function] = count + 1
            self.inner_left -= CALL_COST
        else:
            self.outer_left -= CALL_COST
        if not self.read_arguments(call, frame):
            self.counts[function], self.is_partial = self.budget, True
            return None
        self.calls.append(call)
        self.open[id(frame)] = call
        self.running += not (caller or function.suspends)
        return call

    def read_arguments(self, call: Call, frame: FrameType) -> bool:
        variables, texts = frame.f_locals, []
        for name in call.function.inputs:
            value = variables.get(name)
            text, can_change = self.describe(call, value)
            if call.caller and CUT in text:
                return False
            if can_change:
                # A generator may never end, and must not keep its arguments alive.
                call.mutable.append((name, id(value) if call.function.yields else value, text))
            call.has_hidden_arguments |= HIDDEN in text and (name != "self" or text == HIDDEN)
            texts.append(f"{name}={text}")
        call.arguments = ", ".join(texts)
        return True

    def add_yielded(self, call: Call, value: object) -> None:
        if not call.function.yields or call.yielded[-1:] == [CUT]:
            return
        has_room = (self.inner_left if call.caller else self.outer_left) > 0 and len(call.yielded) < call.max_parts
        call.yielded.append(self.describe(call, value, True)[0] if has_room else CUT)

    def add_written(self, frame: FrameType | None, path: str) -> None:
        """A file belongs to the outermost call, so that one which the project removes again does not count."""
        call = self.caller_of(frame)[0]
        while call and call.caller:
            call = call.caller
        if call and path not in call.written:
            self.is_partial |= len(call.written) >= MAX_WRITTEN_FILES
            call.written += [path] if len(call.written) < MAX_WRITTEN_FILES else []

    def abandon(self, identity: int) -> Call:
        call = self.open.pop(identity)
        self.running -= not (call.caller or call.function.suspends)
        call.generator = None
        return call

    def is_new_expression(self, value: object, frame: FrameType) -> bool:
        """Whether it is a generator expression from the frame's file that has more to give, and is not followed yet."""
        if type(value) is not GeneratorType or value.gi_code.co_name != "<genexpr>" or value.gi_frame is None:
            return False
        return value.gi_code.co_filename == frame.f_code.co_filename and id(value.gi_frame) not in self.open

    def go_on_in(self, call: Call, generator: Any) -> None:
        """What the expression yields counts as yielded by the call that returned it."""
        code, outer, identity = generator.gi_code, call.function, id(generator.gi_frame)
        key = self.files[code.co_filename], code.co_firstlineno, f"<genexpr> of {outer.name}:{outer.line}"
        call.function = self.functions.get(key) or self.functions.setdefault(key, Function(code, key[0]))
        call.function.message, call.written = outer.message, []
        # Another frame may get this address once the generator is gone.
        call.generator = ref(generator, partial(self.open.pop, identity))
        self.open[identity] = call

    def finish(self, frame: FrameType, verb: str, value: object, is_known: bool = True) -> bool:
        """Says whether the call goes on in `value`, a generator expression that the hooks then have to follow."""
        call = self.abandon(id(frame))
        mutable, call.mutable, call.errors = call.mutable, [], []
        if verb == "raises" and type(value) is GeneratorExit:
            return False  # Some versions close a generator without running it.
        goes_on = not call.function.yields and self.is_new_expression(value, frame)
        ending = None if goes_on else f"{verb}: {self.describe(call, value, True)[0] if is_known else CUT}"
        for name, argument, before in mutable:
            if call.function.yields:
                identity, argument = argument, frame.f_locals.get(name)
                if id(argument) != identity:
                    continue
            after = self.describe(call, argument)[0]
            if after != before:
                call.effects.append(f"leaves {name}: {after}")
        for path in filter(is_file, call.written):
            content = read_written(path)
            text = CUT if content is None else self.describe(call, content)[0]
            call.effects.append(f"writes {quote(self.scrubber.scrub(path))}: {text}")
        call.ending = ending
        if goes_on:
            self.go_on_in(call, value)
        return goes_on

    def take(self) -> dict[str, object]:
        """Ends the test. calls.rs reads the result."""
        calls, functions, texts, rows = self.calls[:], {}, {}, []  # type: ignore[var-annotated]
        for call in calls:
            yielded = call.yielded if call.ending or call.yielded[-1:] == [CUT] else [*call.yielded, CUT]
            parts = [f"yields: [{', '.join(yielded)}]"] if call.function.yields else []
            outcome = ", ".join([*parts, *([call.ending, *call.effects] if call.ending else [*call.effects, CUT])])
            given, gave = digest(call.arguments), digest(outcome)
            if self.in_full:
                texts[given] = call.arguments[:MAX_SHORT_TEXT]
            if (
                len(outcome) <= (MAX_TEXT if self.in_full else min(MAX_SHORT_TEXT, self.text_left))
                and gave not in texts
            ):
                texts[gave] = outcome
                self.text_left -= len(outcome)
            function = functions.setdefault(call.function, len(functions))
            gives_nothing = outcome in ("returns: None", f"returns: {HIDDEN}", CUT)
            flags = [call.has_hidden_arguments, gives_nothing, CUT in outcome and call.ending is not None]
            flags.append(call.has_unseen_state or not (call.ending or call.yielded))
            rows.append([function, call.caller and call.caller.index, given, gave, *flags])
        result = {
            "definitions": [function.message for function in functions],
            "calls": rows,
            "texts": list(texts.items()),
            "is_partial": self.is_partial,
            "has_threads": self.has_threads,
        }
        self.reset()
        return result
