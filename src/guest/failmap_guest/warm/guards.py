"""Decline a warm run at the moment when the script could tell it from a fresh one.

A template calls `Guards(decline)` before it imports anything for a script. `clearance` in the Rust
source gives the whole argument, and writes calls to the methods of `Guards` into the scripts that need them.
"""

import _imp
import _io
import abc
import builtins
import gc
import sys

from ..slots import Dispatching, bases_of, namespace_of, replace_slots, slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Callable, Iterable
    from types import FrameType, ModuleType, WrapperDescriptorType
    from typing import Any, NoReturn

# The C types whose own `repr` shows no address, unless through the `repr` of what they hold.
REPR_BY_VALUE = """
    BaseException BaseExceptionGroup Context Decimal GenericAlias ImportError Interpolation IsoCalendarDate Match
    NoDefaultType NoneType NotImplementedType OrderedDict ParamSpec ParamSpecArgs ParamSpecKwargs Pattern
    SimpleNamespace Struct Template TypeAliasType TypeVar TypeVarTuple Union UnionType ZoneInfo array attrgetter bool
    bytearray bytes complex count date datetime defaultdict deque dict dict_items dict_keys dict_values ellipsis float
    frozendict frozenset int itemgetter list mappingproxy method methodcaller partial range repeat sentinel set slice
    str time timedelta timezone tuple type
""".split()  # noqa: SIM905
# The same for `hash`. `None` has a method of its own only on the versions where its hash is constant.
HASH_BY_VALUE = """
    GenericAlias NoneType Pattern ReferenceType Union UnionType bytes date datetime frozendict frozenset int
    mappingproxy memoryview range slice str time timedelta timezone tuple weakref
""".split()  # noqa: SIM905
# These hash by value, except for NaN.
NUMBERS = "Decimal", "complex", "float"
IMPORT_SYSTEM = "_frozen_importlib", "importlib._bootstrap"
# Modules that hash classes and the like for tables of their own, whose order they never show.
PRIVATE_HASHERS = *IMPORT_SYSTEM, "_strptime", "abc", "copy", "dataclasses", "enum", "functools", "re", "typing"

Generator: "Any" = type(x for x in "")
Module, BuiltinFunction = type(sys), type(len)
Function, Method = type(slot), type(Dispatching().__repr__)
REVEALING_KINDS = (
    Module,
    type(sys._getframe()),
    type(sys._getframe().f_code),
    type(vars(object)),
    type(sys.stdout.buffer),
    _io.FileIO,
    # What `site` adds to the built-ins.
    *(type(getattr(builtins, name)) for name in ("help", "license") if hasattr(builtins, name)),
)
# Closing one of these closes nothing else. A real file is never the script's own: an import has it open.
QUIET_STREAMS = _io.BytesIO, _io.FileIO, _io.StringIO
# The types of `re.finditer`, `Pattern.scanner` and `struct.iter_unpack`. They keep a `bytearray` from being resized.
LOCKING_ITERATORS = "callable_iterator", "SRE_Scanner", "unpack_iterator"
# Freeing an object frees what it holds by recursion. A chain this long fits in the stack at 512 bytes a link.
MAX_FREED_RECURSIVELY = 1 << 14
HAS_FINALIZER = "it leaves an object with a finalizer to the collector"
# A free-threaded build interns constants of every type.
INTERNS_ALL_CONSTANTS = "t" in sys.abiflags
# Before 3.10, these extension modules have a type with the problem that `ready_iterator_types` describes.
# Each function returns an instance of that type.
LATE_TYPES: "dict[str, Callable[[ModuleType], object]]" = {
    "_functools": lambda module: module.cmp_to_key(max),
    "array": lambda module: iter(module.array("b")),
    "unicodedata": lambda module: module.ucd_3_2_0,
}


def ready_iterator_types() -> None:
    """Before 3.11 these inherit `repr` only at their first lookup, and show their address until then."""
    samples: list[Any] = [[], (), "", "\xe9", b"", bytearray(), range(0), range(1 << 70), {}, {}.values(), {}.items()]
    samples += [set(), memoryview(b""), iter(int, 0), *map(reversed, (samples[0], *samples[-3:]))]
    for sample in samples:
        hasattr(iter(sample), "__next__")

    async def generate() -> "AsyncGenerator[None, None]":
        yield

    for step in generate().asend(None), generate().aclose():
        step.close()


class Guards:
    def __init__(self, decline: "Callable[[str], NoReturn]") -> None:
        self.decline = decline
        self.streams = sys.stdout, sys.stderr
        self.stream_attributes = [dict(vars(stream)) for stream in self.streams]
        self.script_namespace: dict[str, object] = {}
        # The script's namespace, once its hashes are watched.
        self.watched: dict[str, object] | None = None
        self.generators_may_act = False
        self.kept_generators: dict[int, object] = {}
        ready_iterator_types()
        self.watch_types()
        for name in "exec_builtin", "exec_dynamic":
            setattr(_imp, name, self.then_watch_types(getattr(_imp, name)))
        vars(builtins)["__failmap__"] = self

    # Calls to these are inserted into a script. Each returns its value, or declines with the number of the call.

    def stop(self, number: int, value: object) -> "NoReturn":
        self.decline(str(number))

    def plain(self, number: int, value: "Any") -> object:
        kind = type(value)
        owner = value.__self__ if kind is BuiltinFunction else None
        is_revealing_function = type(owner) is Module or owner is self.streams[0] or owner is self.streams[1]
        function = value.__func__ if kind is Method else value
        is_guard = type(function) is Function and function.__globals__ is globals()
        # What is registered with a class counts for its bases too, until the collector frees the class.
        if is_revealing_function or is_guard or function is abc.ABCMeta.register or issubclass(kind, REVEALING_KINDS):
            self.stop(number, value)
        return value

    def not_string(self, number: int, value: object) -> object:
        return self.stop(number, value) if type(value) is str else value

    def ordinary_name(self, number: int, name: "Any") -> object:
        is_special = issubclass(type(name), str) and str.startswith(name, ("__", "tb_"))
        return self.stop(number, name) if is_special else name

    # Addresses.

    def watch_hashes(self) -> None:
        """Called at the start of a script that could see a hash, or the order of a set."""
        self.watched = sys._getframe(1).f_globals
        replace_slots("__hash__", self.watched_hash)

    def watch_types(self) -> None:
        for name, sample in LATE_TYPES.items() if sys.version_info < (3, 10) else ():
            if sys.modules.get(name):
                hasattr(sample(sys.modules[name]), "__doc__")
        replace_slots("__repr__", self.watched_repr)
        if self.watched is not None:
            replace_slots("__hash__", self.watched_hash)

    def then_watch_types(self, load_extension: "Callable[[object], int]") -> "Callable[[object], int]":
        def load(module: object) -> int:
            status = load_extension(module)
            self.watch_types()
            return status

        return load

    def watched_repr(self, original: "WrapperDescriptorType") -> object:
        def __repr__(*arguments: object, **keywords: object) -> object:
            if not any(frame.f_globals.get("__name__") in IMPORT_SYSTEM for frame in callers()):
                self.decline("it takes a repr that may show an address")
            return original(*arguments, **keywords)

        kind = original.__objclass__
        # Named tuples such as `time.struct_time` have `n_fields`.
        return None if kind.__name__ in REPR_BY_VALUE or hasattr(kind, "n_fields") else __repr__

    def watched_hash(self, original: "WrapperDescriptorType") -> object:
        kind = original.__objclass__
        is_number = kind.__name__ in NUMBERS

        def __hash__(*arguments: object, **keywords: object) -> object:
            # A call with the wrong arguments has to fail in the original's words.
            result, value = original(*arguments, **keywords), arguments[0]
            if (not is_number or is_nan(kind, value)) and self.hash_could_show(value):
                self.decline("it hashes by address, and the order of a set or a hash may show")
            return result

        if kind is tuple and sys.version_info >= (3, 14):
            return self.watched_tuple_hash(original)
        return None if kind.__name__ in HASH_BY_VALUE else __hash__

    def watched_tuple_hash(self, original: "WrapperDescriptorType") -> object:
        """A tuple remembers its hash, which the compiler or a private table may have taken unwatched."""

        def visit(members: "tuple[object, ...]") -> None:
            for member in tuple.__iter__(members):
                owner = next(base for base in bases_of(type(member)) if "__hash__" in namespace_of(base))
                method = namespace_of(owner)["__hash__"]
                # Only guards are called, since a script could count the calls of its own methods.
                if owner is tuple:
                    visit(member)  # type: ignore[arg-type]
                elif type(method) is Function and method.__globals__ is globals():
                    namespace_of(owner)["__hash__"](member)

        def __hash__(*arguments: "Any", **keywords: object) -> object:
            result = original(*arguments, **keywords)
            visit(arguments[0])
            return result

        return __hash__

    def hash_could_show(self, value: object) -> bool:
        # No private table holds these, but a function that the script hands to library code may hash them.
        kind = type(value)
        if not issubclass(kind, type) and namespace_of(kind).get("__module__") == "__main__":
            return True
        for frame in callers():
            if frame.f_globals is self.watched:
                return True
            module = frame.f_globals.get("__name__")
            if module in PRIVATE_HASHERS and frame.f_code.co_name != "__hash__":
                return False
            # It picks the type of a result from a set of the types in the data, and these mix in any order.
            if module == "statistics" and (value is None or value is int or value is float):
                return False
        return False

    # Interning.

    def constant_set(self, members: "list[object]") -> None:
        """The compiler builds a set of constants again if one of its members was interned before.

        That changes nothing if no two members compete for a place in the smallest table that holds them.
        """
        hashes = [hash(member) for member in set(members)]
        places = {code % (8 if len(hashes) < 5 else 32) for code in hashes}
        if len(places) < len(hashes) and any(map(is_interned, members)):
            self.decline("the order of a constant set may show")

    # The collector.

    def watch_generators(self) -> None:
        """Called at the start of a script that yields inside `try` or `with`."""
        self.generators_may_act = True

    def before_script(self, namespace: "dict[str, object]") -> None:
        self.script_namespace = namespace
        gc.callbacks.append(self.on_collection)

    def on_collection(self, phase: str, details: "dict[str, int]") -> None:
        if phase == "stop":
            return self.check_freeing_depth(details["collected"])
        # Every object is young at one collection, unless it is freed before, at a time that is always the same.
        young = gc.get_objects(0)
        self.check_finalizers(young, uncommon_types(young))
        # Most generators run to their end. Keeping one alive delays its closing, so `after_script` finds the others.
        for generator in self.acting_generators(young):
            self.kept_generators[id(generator)] = generator

    # Shutdown. A worker skips Python's finalization, which takes longer than most scripts.

    def after_script(self) -> None:
        """Decline if finalization could run code, or overflow the stack, in whatever order it frees the objects."""
        gc.disable()
        gc.callbacks.remove(self.on_collection)
        # Finalization calls `flush` and `close`, which a script can replace on the stream itself.
        is_replaced = sys.stdout is not self.streams[0] or sys.stderr is not self.streams[1]
        if is_replaced or [vars(stream) for stream in self.streams] != self.stream_attributes:
            self.decline("it replaces a standard stream")
        objects = gc.get_objects()
        kinds = uncommon_types(objects)
        self.check_finalizers(objects, kinds)
        if self.acting_generators(objects):
            self.decline(HAS_FINALIZER)
        if len(kinds) > MAX_FREED_RECURSIVELY:
            self.check_freeing_depth(sum(map(is_freed_recursively, kinds)))

    def free_script_objects(self) -> None:
        """Free them for real, to catch what the collector cannot list. Any output declines, and so does a crash."""
        for stream in self.streams:
            stream.flush()
            vars(stream.buffer)["write"] = self.decline_output
        self.script_namespace.clear()
        gc.collect()
        for stream in self.streams:
            stream.flush()

    def decline_output(self, output: object) -> "NoReturn":
        self.decline("it prints while its objects are freed")

    def check_freeing_depth(self, count: int) -> None:
        if count > MAX_FREED_RECURSIVELY:
            self.decline("freeing its objects could overflow the stack")

    def acting_generators(self, objects: "list[Any]") -> "list[object]":
        """The unfinished generators that could run code when they are closed."""
        return [one for one in objects if type(one) is Generator and one.gi_frame and self.may_act(one.gi_frame)]

    def may_act(self, frame: "FrameType") -> bool:
        if frame.f_code.co_name == "<genexpr>" or frame.f_globals is globals():
            return False
        # Only the script's source was searched for `try`, `with` and `yield from`, so any library's generator may act.
        return self.generators_may_act or frame.f_globals is not self.script_namespace

    def check_finalizers(self, objects: "list[Any]", kinds: "list[type]") -> None:
        for kind in dict(zip(map(id, kinds), kinds)).values():
            if kind is Generator:
                acts = False  # `acting_generators` judges these.
            elif kind is memoryview:
                acts = any(type(one) is kind and locks_buffer(one) for one in objects)
            elif type(kind) is type and kind.__name__ in LOCKING_ITERATORS:
                acts = True
            elif kind is _io.BufferedReader:
                acts = any(type(one) is kind and type(getattr(one, "raw", None)) is not _io.FileIO for one in objects)
            else:
                acts = has_finalizer(kind) and not any(kind is quiet for quiet in QUIET_STREAMS)
            if acts:
                self.decline(HAS_FINALIZER)


def uncommon_types(objects: "list[object]") -> "list[type]":
    """The type of each object but the lists, dictionaries and tuples, which are the majority and need no check."""
    return [kind for kind in map(type, objects) if kind is not list and kind is not dict and kind is not tuple]


def is_nan(kind: type, number: object) -> bool:
    """Asks the built-in type, since the script could notice a call of a subclass's own method."""
    return bool(kind.__ne__(number, number))  # type: ignore[call-arg]


def is_freed_recursively(kind: type) -> bool:
    """Python limits the depth to which it frees its basic containers, and instances of classes written in Python."""
    return kind is not set and kind is not frozenset and namespace_of(kind).get("__module__") != "__main__"


def is_interned(constant: object) -> bool:
    """Strings of one character and small integers need no interning: each is the same object everywhere."""
    if type(constant) is str:
        return len(constant) > 1
    return INTERNS_ALL_CONSTANTS and not (type(constant) is int and -5 <= constant <= 256)


def locks_buffer(view: memoryview) -> bool:
    """A view keeps what it shows from being resized, for as long as it lives."""
    try:
        return type(view.obj) is not bytes
    except ValueError:  # It has been released.
        return False


def has_finalizer(kind: type) -> bool:
    for base in bases_of(kind):  # noqa: SIM110
        if "__del__" in namespace_of(base):
            return True
    return False


def callers() -> "Iterable[FrameType]":
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back
