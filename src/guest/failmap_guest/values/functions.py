"""What the code of a function tells about it, without running it."""

from __future__ import annotations

from opcode import opmap
from types import CodeType

from ..trace.contents import identify
from .files import TESTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# These are the flags of a code object.
OPTIMIZED, VARARGS, VARKEYWORDS, NESTED, GENERATOR, COROUTINE, ASYNC_GENERATOR = 1, 4, 8, 0x10, 0x20, 0x80, 0x200
# The interpreter decides when these run, or what they give, or is their only reader.
UNWATCHED = {"__hash__", "__del__", "__sizeof__", "__dir__", "__annotate__", "__reduce__", "__reduce_ex__"}
# Code that uses one of these names could notice that it is watched, so the rest of its test is not.
SENSITIVE_NAMES = {"gettrace", "settrace", "getprofile", "setprofile", "getrefcount", "get_referrers", "tracemalloc"}
# What a function gives that uses one of these names tells of the interpreter, not of the project.
INTERPRETER_NAMES = {
    "extract_stack", "walk_stack", "extract_tb", "getouterframes", "f_back", "f_lasti", "tb_lasti", "getsizeof",
    "co_code", "MAGIC_NUMBER", "cache_tag", "hexversion", "python_build", "python_compiler", "get_config_var",
    "stdlib_module_names", "builtin_module_names", "unidata_version", "OPENSSL_VERSION", "sqlite_version",
}  # fmt: skip
# With these it draws a stack, or takes Python's version apart.
STACK_NAMES = {f"{verb}_{what}" for verb in ("format", "print") for what in ("stack", "exc", "exception", "tb")}
VERSION_NAMES = {"version_info", "python_version_tuple"}
INTERPRETER_ATTRIBUTES = [{"inspect", "stack"}, {"marshal", "dumps"}]
# With these a module asks what its Python has, and a function asks about one that is built in.
PROBING_NAMES = {"hasattr", "ImportError", "ModuleNotFoundError", "find_spec"}
INSPECTING_NAMES = {"signature", "getfullargspec", "getdoc", "__doc__", "__text_signature__"}
CLOCK_NAMES = {
    "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "process_time", "default_timer",
    "now", "utcnow",
}  # fmt: skip
MUTATING_NAMES = {
    "append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "popleft", "popitem", "remove",
    "discard", "clear", "sort", "reverse", "heappush", "heappop", "insort", "setattr", "put", "write", "execute",
    "executemany",
}  # fmt: skip
STORES = "STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR", "DELETE_GLOBAL", "DELETE_ATTR", "DELETE_SUBSCR"


def with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from with_nested(constant)


class Uses:
    """The names in a function, and whether it changes things. Comprehensions are part of it only in some versions."""

    def __init__(self, code: CodeType) -> None:
        codes = list(with_nested(code))
        operations = b"".join([one.co_code[::2] for one in codes])
        self.names = {name for one in codes for name in one.co_names}
        self.stores_globals, self.stores_attributes = (opmap[name] in operations for name in STORES[:2])
        self.stores_cells = opmap["STORE_DEREF"] in operations
        self.may_change = not MUTATING_NAMES.isdisjoint(self.names) or any(opmap[name] in operations for name in STORES)


class Function:
    """Any code of the project or of its tests."""

    def __init__(self, code: CodeType, file: str) -> None:
        flags, name = code.co_flags, code.co_name
        # While the code is held, no other can have its address.
        self.code, self.file, self.name = code, file, name
        self.is_sensitive = not SENSITIVE_NAMES.isdisjoint(code.co_names)
        # Comprehensions are functions only in some versions.
        self.is_function = bool(flags & OPTIMIZED) and (name[0] != "<" or name == "<lambda>")
        self.is_watched = self.is_function and file != TESTS and name not in UNWATCHED
        if not self.is_watched and name != "<genexpr>":
            return
        self.uses = Uses(code)
        names = self.uses.names
        count = code.co_argcount + code.co_kwonlyargcount + bool(flags & VARARGS) + bool(flags & VARKEYWORDS)
        # What a closure captures is as much its input as its arguments are.
        self.inputs = [name for name in code.co_varnames[:count] + code.co_freevars if not name.startswith("__")]
        self.rebinds = code.co_freevars if self.uses.stores_cells else ()
        self.yields = flags & (GENERATOR | ASYNC_GENERATOR)
        self.suspends = flags & (GENERATOR | ASYNC_GENERATOR | COROUTINE)
        self.reads_clock = not CLOCK_NAMES.isdisjoint(names)
        # What is written to a descriptor passes no stream.
        self.uses_descriptors = "fileno" in names or {"os", "write"} <= names
        # The name of each float of its module, by identity, from its first call on. They are kept alive here.
        self.constants: dict[int, tuple[str, float]] | None = None
        own_names = set(code.co_names)
        self.probes, self.inspects = not PROBING_NAMES.isdisjoint(names), not INSPECTING_NAMES.isdisjoint(names)
        self.reads = "version" if own_names & VERSION_NAMES else "stack" if own_names & STACK_NAMES else "nothing"
        if not own_names.isdisjoint(INTERPRETER_NAMES) or any(pair <= own_names for pair in INTERPRETER_ATTRIBUTES):
            self.reads = "interpreter"
        self.is_private = bool(flags & NESTED) or name == "<lambda>" or (name[0] == "_" and name[-2:] != "__")

    def name_of_constant(self, value: float, module: dict[str, object]) -> str | None:
        """A float that the project has computed, as for a default, is its own doing and no input."""
        if self.constants is None:
            self.constants = {identify(one): (name, one) for name, one in [*module.items()] if type(one) is float}
        found = self.constants.get(identify(value))
        return found[0] if found else None
