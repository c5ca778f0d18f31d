"""The fixture's end of the link. It holds the two rules that keep a sample from cheating.

`method` keeps the sample's objects from deciding a comparison. `perform` keeps the sample from using an object of the
fixture for anything but what it was handed over for.
"""

import os
import sys

from .constructions import CONSTRUCTIONS
from .kinds import key_of
from .link import LOCK, STREAMS, Link
from .preview import Preview
from .shape import is_method, is_special
from .stand_ins import COMPARISONS, OPERATORS, SPECIAL_ATTRIBUTES, SPECIAL_METHODS
from .wire import LISTENING, NOTE, Wire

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
WITHHELD = "builtins.cell", "builtins.code", "builtins.frame", "builtins.traceback"


class FixtureLink(Link):
    """A context manager around the checks."""

    def __init__(
        self, wire: Wire, namespace: "dict[str, Any]", shared: str, common: str, members: str, copies: bool
    ) -> None:
        """`members` are the methods that the classes under repair define, and the private attributes that the
        implementation uses. With `copies`, the sample gets a copy of each argument, and can change nothing."""
        super().__init__(wire, namespace, shared, common)
        self.members, self.copies = members.split(), copies
        # The stand-ins that the fixture made itself by calling a class. They may hold an expected value.
        self.constructed: dict[int, object] = {}
        self.was_asked = False
        # What the sample's objects have been found to hold since it last did anything else.
        self.reads: dict[tuple[object, ...], object] = {}

    def __enter__(self) -> None:
        self.wire.add(LISTENING)
        _, redefined = self.serve()
        if type(redefined) is str:
            CONSTRUCTIONS.keep_only(redefined.split())

    def __exit__(self, kind: object, error: "BaseException | None", traceback: object) -> None:
        is_from_sample = error is not None and error is self.raised
        if self.was_asked or self.table.was_changed:
            self.wire.add(NOTE, "influenced")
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

    def ask(self, verb: str, target: object, name: str = "", /, *values: object, **keywords: object) -> "Any":
        with LOCK:
            if name == "__call__" and target is self.namespace.get("solve"):
                self.note_call(values, keywords)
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
        # A field may have a name such as `count` or `title`.
        if verb == "get" and callable(result) and self.is_reserved(name):
            raise AttributeError(f"{type(target).__name__!r} object has no attribute {name!r}")
        if name == "__call__" and id(target) in self.roots:
            self.constructed[id(result)] = result
        return result

    def note_call(self, values: "tuple[object, ...]", keywords: "dict[str, object]") -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals is not self.namespace:
            frame = frame.f_back
        observations = self.namespace.get("observations")
        check = len(observations) if type(observations) is list else -1
        self.wire.add(NOTE, f"call {check} {frame.f_lineno if frame else 0} {Preview().call(values, keywords)}")

    def read_variables(self) -> None:
        super().read_variables()
        for name in STREAMS:
            stream = getattr(sys, name)
            if stream is not getattr(sys, f"__{name}__"):
                self.variables[f"<{name}>"] = stream
            else:
                self.variables.pop(f"<{name}>", None)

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
        return super().perform(verb, target, name, keywords, *values)

    def permits(self, verb: str, target: object, name: str, is_sealed: bool) -> bool:
        if verb in ("await", "copy"):
            return True
        if is_special(name):
            return name in {"call": SPECIAL_METHODS, "get": SPECIAL_ATTRIBUTES}.get(verb, ())
        if is_sealed:
            return verb == "call" and name in SEALED_METHODS
        if verb == "set" and (issubclass(type(target), type) or is_method(type(target), name)):
            return False
        return not name.startswith("_") or name in self.members or name in NAMED_TUPLE_ATTRIBUTES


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


def copied(value: "Any") -> "Any":
    """A deep copy, in which an argument that cannot be copied, such as a generator, stays itself."""

    def copy(item: object) -> object:
        try:
            return __import__("copy").deepcopy(item)
        except TypeError:
            return item

    return {name: copy(item) for name, item in value.items()} if type(value) is dict else tuple(map(copy, value))
