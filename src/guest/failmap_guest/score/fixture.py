"""The fixture's end of the link. It holds the two rules that keep a sample from cheating.

`method` keeps the sample's objects from deciding a comparison. `perform` keeps the sample from using an object of the
fixture for anything but what it was handed over for.
"""

import builtins
import os
import sys

from .constructions import CONSTRUCTIONS
from .copies import copied
from .files import SCRIPT, WORK, FixtureFiles
from .kinds import key_of
from .link import LOCK, STREAMS, Link
from .patches import is_mocks_own
from .preview import Preview
from .readings import Readings
from .shape import is_method, is_special
from .stand_ins import COMPARISONS, OPERATORS, SPECIAL_ATTRIBUTES, SPECIAL_METHODS
from .wire import LISTENING, NOTE, READINGS, Wire, take_standard_input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, NoReturn

    from .shape import Shape

# A fixture that calls one of these expects plain data, and may be asking a question, as with `startswith`.
PLAIN_METHODS = frozenset(
    name for cls in (bytes, float, frozenset, int, str, tuple) for name in vars(cls) if name[0] != "_"
) - {"copy"} | {"compare", "is_finite", "is_nan", "is_zero", "quantize"}
# Asking these of plain data twice gives one answer.
PURE_READS = "__bool__", "__float__", "__getitem__", "__index__", "__int__", "__len__", "get"
TIME_ZONE_METHODS = "dst", "fromutc", "tzname", "utcoffset"
NAMED_TUPLE_ATTRIBUTES = "_asdict", "_fields", "_replace"
# These hold code, or values that the fixture has bound. They may be called or run, but not looked into.
SEALED = """
    builtins.async_generator builtins.builtin_function_or_method builtins.coroutine builtins.function
    builtins.generator builtins.method builtins.method-wrapper functools._lru_cache_wrapper functools.partial
""".split()  # noqa: SIM905
SEALED_METHODS = "aclose", "asend", "athrow", "close", "send", "throw"
# These lead to the script, and never cross.
WITHHELD = "builtins.cell", "builtins.code", "builtins.frame"
FILE_WRITES = "truncate", "write", "writelines"


class FixtureLink(Link):
    """A context manager around the checks."""

    def __init__(self, wire: Wire) -> None:
        super().__init__(wire)
        self.readings = Readings(self)
        # The stand-ins that the fixture made itself by calling a class. They may hold an expected value.
        self.constructed: dict[int, object] = {}
        self.was_asked = False
        # What the sample's objects have been found to hold since it last did anything else.
        self.reads: dict[tuple[object, ...], object] = {}
        self.set_rules("", "", "")
        # That of `solve`, nearly always.
        self.prepare_class(type(copied))

    def set_rules(self, members: str, tallies: str, mode: str) -> None:
        """`members` are the methods that the classes under repair define, and the private attributes that the
        implementation uses. `tallies` are the attributes that tallies.rs finds.

        `mode` is "plain", "watched" if readings are wanted, or "control" if the sample must also be given copies of
        everything, so that it can change nothing.
        """
        self.members, self.is_watched, self.copies = members.split(), mode in ("watched", "control"), mode == "control"
        self.tallies = tallies.split()

    def share_files(self) -> FixtureFiles:
        # A function of the fixture may open any file for the sample, and the sample's files must not be imported.
        os.unlink(SCRIPT)
        sys.path[:] = [folder for folder in sys.path if folder not in ("", WORK)]
        return FixtureFiles([word[1:] for word in self.shared if word[0] == "@"], self.copies)

    def __enter__(self) -> None:
        self.wire.add(LISTENING)
        _, redefined = self.serve()
        if type(redefined) is str:
            CONSTRUCTIONS.keep_only(redefined.split())

    def __exit__(self, kind: object, error: "BaseException | None", traceback: object) -> None:
        is_from_sample = error is not None and error is self.raised
        if (
            self.was_asked
            or self.table.was_changed
            or (isinstance(self.files, FixtureFiles) and self.files.was_changed)
        ):
            self.wire.add(NOTE, "influenced")
        if self.is_watched:
            self.wire.add(READINGS, "\n".join(self.readings.lines))
        if is_from_sample:
            self.wire.add(NOTE, "raised")
        # The interpreter may still need the sample in order to print any other exception.
        if is_from_sample or error is None or isinstance(error, SystemExit):
            self.send(["end", is_from_sample, "", None])
        self.wire.flush()
        if is_from_sample:
            raise SystemExit(1)

    def hang_up(self) -> "NoReturn":
        self.stop("hung-up")

    def give_up(self, error: BaseException) -> "NoReturn":
        self.stop(f"unreadable {type(error).__name__}")

    def stop(self, note: str) -> "NoReturn":
        """Raises nothing, since a check that expects an exception would take it for the sample's answer."""
        self.wire.add(NOTE, note)
        self.wire.flush()
        os._exit(1)

    def note_raised(self, error: BaseException) -> None:
        if not issubclass(type(error), BaseException):
            self.give_up(TypeError())
        self.raised = error
        if self.is_watched:
            self.readings.read_result(type(error).__name__)

    def ask(self, verb: str, target: object, name: str = "", /, *values: object, **keywords: object) -> "Any":
        with LOCK:
            if self.copies and verb == "call":
                values, keywords = copied(values), copied(keywords)
            # Unless the case is about a class, a result must not be above a bound at one look and below it at the next.
            is_read = (verb == "get" or name in PURE_READS) and not self.members and not keywords
            if is_read and all(type(value) is int or type(value) is str for value in values):
                key = (id(target), verb, name, *values)
                if key not in self.reads:
                    self.reads[key] = super().ask(verb, target, name, *values)
                result = self.reads[key]
            else:
                self.reads.clear()
                result = super().ask(verb, target, name, *values, **keywords)
            if self.is_watched and name == "__call__" and target is self.namespace.get("solve"):
                self.readings.read_result(result)
            if self.is_watched and verb == "call":
                self.readings.read_again()
        # A field may have a name such as `count` or `title`.
        if verb == "get" and callable(result) and self.is_reserved(name):
            raise AttributeError(f"{type(target).__name__!r} object has no attribute {name!r}")
        if name == "__call__" and id(target) in self.roots:
            self.constructed[id(result)] = result
        return result

    def send(self, message: "list[Any]") -> None:
        super().send(message)
        if message[2] == "__call__" and message[1] is self.namespace.get("solve"):
            self.note_call(message[4:], message[3] or {})

    def note_call(self, values: "list[object]", keywords: "dict[str, object]") -> None:
        frame: FrameType | None = sys._getframe(3)
        while frame and frame.f_globals is not self.namespace:
            frame = frame.f_back
        # Besides the arguments, the message holds the variables and `solve`.
        if self.table.is_short_and_plain(others=2) and not keywords:
            call = f"solve({repr(values)[1:-1]})"
        else:
            call = Preview().call(values, keywords)
        self.wire.add(NOTE, f"call {self.readings.next_check()} {frame.f_lineno if frame else 0} {call}")

    def read_variables(self) -> None:
        super().read_variables()
        for patch in self.patches:
            patch.read(self.variables)
        for name, original, key in STREAMS:
            stream = getattr(sys, name)
            if stream is not getattr(sys, original):
                self.variables[key] = stream
            elif key in self.variables:
                del self.variables[key]
        if self.copies:
            self.give_copies()

    def give_copies(self) -> None:
        for name in [*self.names, *(patch.key for patch in self.patches)]:
            value = self.variables.get(name)
            if name in self.variables and not callable(value):
                self.variables[name] = copied(value)

    def write_variables(self) -> None:
        if not self.copies:
            super().write_variables()
        elif "solve" in self.variables:
            self.namespace["solve"] = self.variables["solve"]

    # What the fixture may ask of the sample's objects.

    def method(self, name: str, root: type) -> "Callable[..., object] | None":
        forward = super().method(name, root)
        if name in COMPARISONS or name == "__hash__":
            if root is not object or not forward:
                return None
            return forward if name == "__hash__" else self.comparison(name, forward)
        if name in self.members:
            return forward
        if name in ("__repr__", "__str__") or (name in TIME_ZONE_METHODS and key_of(root) == "datetime.tzinfo"):
            return forward
        is_inherited = root is not object and any(name in vars(owner) for owner in root.__mro__)
        return None if name in OPERATORS or is_inherited or self.is_reserved(name) else forward

    def is_reserved(self, name: str) -> bool:
        """A fixture that calls a method of plain data, or of a class of its own, does not mean the sample to answer."""
        if name in self.members or is_special(name):
            return False
        classes = [one for one in self.namespace.values() if issubclass(type(one), type) and id(one) not in self.roots]
        return name in PLAIN_METHODS or any(cls.__module__ == "__main__" and is_method(cls, name) for cls in classes)

    def comparison(self, name: str, forward: "Callable[..., object]") -> "Callable[..., object]":
        """Two objects of the sample compare by their own rule only in a case that is about that rule."""
        is_under_repair = any(member in COMPARISONS for member in self.members)

        def compare(value: object, other: object) -> object:
            if type(other) is not type(value) or self.is_busy:
                return NotImplemented
            if is_under_repair and (id(value) in self.constructed) == (id(other) in self.constructed):
                return forward(value, other)
            if name not in ("__eq__", "__ne__"):
                return NotImplemented
            return (self.ask("state", value) == self.ask("state", other)) == (name == "__eq__")

        return compare

    def make_class(self, metaclass: type, name: str, base: type, namespace: "dict[str, object]") -> type:
        if self.shape_of(base).is_opaque:
            namespace["__dict__"] = property(lambda value: self.ask("state", value))
        return super().make_class(metaclass, name, base, namespace)

    # What the sample may ask of the fixture's objects.

    def take_apart(self, value: "Any") -> "tuple[str, list[Any], Shape | None]":
        if key_of(type(value)) in WITHHELD:
            return "m", [None], None
        # The sample imports a library's function for itself. Lent, `getattr` or `str.format` would act in here.
        path = None if issubclass(type(value), type) else library_path(value)
        return ("m", path, None) if path else super().take_apart(value)

    def perform(self, verb: str, target: "Any", name: str, keywords: "Any", *values: object) -> object:
        if verb == "constructions":
            return CONSTRUCTIONS.take(values)
        self.was_asked = True
        if verb == "warn" and "<warnings>" in self.shared and issubclass(type(target), Warning):
            return __import__("warnings").warn(target)
        is_sealed = key_of(type(target)) in SEALED
        if is_sealed and name in ("__repr__", "__str__"):
            return f"<{type(target).__name__}>"
        if id(target) not in self.lent or not self.permits(verb, target, name, is_sealed):
            raise AttributeError(f"{name!r} of the fixture's {type(target).__name__!r} object is out of reach")
        if self.copies and name in FILE_WRITES and hasattr(target, "seekable"):
            return 0  # An open file cannot be copied.
        result = super().perform(verb, target, name, keywords, *values)
        if verb == "get" and name in self.tallies:
            return __import__("copy").copy(result)
        return copied(result) if self.copies and result is not target and not callable(result) else result

    def permits(self, verb: str, target: object, name: str, is_sealed: bool) -> bool:
        if verb in ("await", "copy"):
            return True
        if is_special(name):
            return name != "__wrapped__" and name in {"call": SPECIAL_METHODS, "get": SPECIAL_ATTRIBUTES}.get(verb, ())
        if is_sealed:
            return verb == "call" and name in SEALED_METHODS
        if is_mocks_own(target, name):
            return False
        if verb == "set" and (issubclass(type(target), type) or is_method(type(target), name) or name in self.tallies):
            return False
        return not name.startswith("_") or name in self.members or name in NAMED_TUPLE_ATTRIBUTES


def install_fixture(wire: "Wire | None" = None) -> None:
    """Gives the script the functions that failmap has written into it."""
    link = FixtureLink(wire or take_standard_input())

    def join(shared: str, common: str, members: str, tallies: str, mode: str) -> FixtureLink:
        link.set_rules(members, tallies, mode)
        link.join(sys._getframe(1).f_globals, shared, common)
        return link

    vars(builtins).update(_failmap_fixture=join, _failmap_watch=CONSTRUCTIONS.watch, _failmap_read=link.readings.read)


def library_path(value: "Any") -> "list[str] | None":
    """Where an import finds a module, or a function of one."""
    if type(value) is type(sys):
        return [value.__name__]
    key = key_of(type(value))
    if key in ("builtins.method_descriptor", "builtins.wrapper_descriptor"):
        module = value.__objclass__.__module__
    elif key in ("builtins.builtin_function_or_method", "builtins.function"):
        module = value.__module__
    else:
        return None
    found, path = sys.modules.get(module), value.__qualname__.split(".")
    for name in path:
        found = getattr(found, name, None)
    return [module, *path] if found is value and module != "__main__" else None
