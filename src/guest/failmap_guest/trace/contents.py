"""Describes a value by what is inside it: the state of objects, and the items of arrays and frames.

State is read through the descriptors of the interpreter's own types, so no property, `__getattr__` or metaclass of the
user's runs. No reference to a value or its class is kept.
"""

from __future__ import annotations

import sys
from _collections import OrderedDict, deque  # type: ignore[import-not-found]
from _weakref import ref
from binascii import crc32

from .describe import (
    MAX_DEPTH,
    MAX_NUMBERS,
    MAX_PARTS,
    VALUE_MODULES,
    Description,
    MappingProxy,
    Module,
    UserCode,
    quote,
    without_addresses,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Method = Callable[["Contents", Any, "Layout", int], str]

# Longer text and larger arrays are given by their start and a checksum, and the longest are left out.
MAX_SHOWN_LENGTH = 20_000
MAX_CHECKSUM_BYTES = 1 << 22
namespace_of, bases_of, name_of, module_of = (
    vars(type)[name].__get__ for name in ("__dict__", "__mro__", "__name__", "__module__")
)
Function, Member, GetSet = type(quote), type(vars(slice)["start"]), type(vars(type)["__dict__"])
# Deriving from these gives an object no state that changes with the version.
STATELESS_MODULES = {"builtins", "abc", "typing", "collections.abc", "_collections_abc", "collections", "numbers"}
# The attributes of these library classes are data that the user gave them.
RECORDS = {"types.SimpleNamespace", "argparse.Namespace", "optparse.Values"}
RECORDS |= {f"collections.{name}" for name in ("UserDict", "UserList", "UserString", "ChainMap")}
# Where dataclasses and pydantic list a class's fields.
FIELD_TABLES = ("__dataclass_fields__", "__pydantic_fields__", "model_fields", "__fields__")
TEXT_TYPES = ("object", "str", "string")
# A number that no other live object has. Each call of id() would run the audit hooks.
identify: Callable[[Any], int] = object.__hash__ if sys.implementation.name == "cpython" else id


def package_of(cls: type) -> str:
    module = module_of(cls)
    return module if type(module) is str else ""


def is_special(name: object) -> bool:
    """What the interpreter keeps under such names changes with most releases."""
    return type(name) is str and name.startswith("__") and name.endswith("__")


def is_plain_key(key: object) -> bool:
    return type(key) is str or type(key) is int


def are_numbers(items: list[object]) -> bool:
    return all(type(item) is float or (type(item) is int and item.bit_length() < 64) for item in items)


def names_used_by(cls: type) -> set[str]:
    """The names in a class's body and in its methods, among which are the attributes that it assigns."""
    names = set(namespace_of(cls))
    for name, member in list(namespace_of(cls).items()):
        if type(member) is Function:
            names.update(member.__code__.co_names)
        elif name in FIELD_TABLES and type(member) is dict:
            names.update(member)
    return names


class Layout:
    """How to describe the instances of one class."""

    def __init__(self, cls: type, user_code: UserCode) -> None:
        bases = bases_of(cls)
        own = [base for base in bases if package_of(base) in user_code.modules]
        foreign = [package_of(base) for base in bases if package_of(base) not in user_code.modules]
        full_names = [f"{package_of(base)}.{name_of(base)}" for base in bases]
        self.name: str = name_of(cls)
        self.is_own = bool(own)
        # The attributes that are shown, or None for all. Those of a library's base class vary by version.
        self.names: set[str] | None = None
        if not (own and STATELESS_MODULES.issuperset(foreign)) and RECORDS.isdisjoint(full_names):
            self.names = {name for base in own for name in names_used_by(base)}
        # A descriptor refers to its class, so only its place is kept.
        self.slots = [
            (name, place)
            for place, base in enumerate(bases)
            if "__slots__" in namespace_of(base)
            for name, member in list(namespace_of(base).items())
            if type(member) is Member
        ]
        holders = (at for at, base in enumerate(bases) if type(namespace_of(base).get("__dict__")) in (GetSet, Member))
        self.dict_place = next(holders, None)
        self.method = next((METHODS[name] for name in full_names if name in METHODS), Contents.of_state)
        if issubclass(cls, type):
            self.method = Contents.of_class
        elif "enum.Enum" in full_names:
            self.method = Contents.of_enum
        elif package_of(cls).partition(".")[0] in VALUE_MODULES and self.method is Contents.of_state:
            self.method = Contents.of_spelled

    def state(self, value: object) -> dict[str, object]:
        bases, place = bases_of(type(value)), self.dict_place
        state = {} if place is None else dict.copy(namespace_of(bases[place])["__dict__"].__get__(value))
        for name, place in self.slots:
            try:
                state[name] = namespace_of(bases[place])[name].__get__(value)
            except AttributeError:
                continue
        return state


# By the identity of a class, with a weak reference that removes the entry. A class's own hash could be the user's code.
LAYOUTS: dict[int, tuple[Layout, object]] = {}


def layout_of(cls: type, user_code: UserCode) -> Layout:
    key = identify(cls)
    if key not in LAYOUTS:
        forget = LAYOUTS.pop
        LAYOUTS[key] = Layout(cls, user_code), ref(cls, lambda _: forget(key, None))
    return LAYOUTS[key][0]


class Contents(Description):
    """A library's object is left out unless `inside_libraries`, because its attributes change between versions."""

    max_depth, max_numbers, max_shown_length, max_bytes = MAX_DEPTH, MAX_NUMBERS, MAX_SHOWN_LENGTH, MAX_CHECKSUM_BYTES
    # Gives the numbers in `mutable`.
    identity_of: Any = staticmethod(id)
    # Whether a checksum stands for a part, and whether an object has a library's base class whose state is left out.
    has_checksum = has_foreign_base = False

    def __init__(
        self, value: object, user_code: UserCode, inside_libraries: bool = False, max_parts: int = MAX_PARTS
    ) -> None:
        self.inside_libraries = inside_libraries
        self.max_parts = max_parts
        # Whether something was left out for its size.
        self.is_cut = False
        self.enclosing: set[int] = set()
        super().__init__(value, user_code, max_parts)

    def cut(self) -> str:
        self.is_cut = True
        return self.hidden()

    def of(self, value: Any, depth: int) -> str:
        self.parts_left -= 1
        cls = type(value)
        if cls is str:
            is_plain = len(value) < 200 and value.isascii() and value.isprintable() and " at 0x" not in value
            return repr(value) if is_plain else self.of_text(value)
        if cls is int:
            return repr(value) if value.bit_length() < 2000 else hex(value)
        if value is None or cls is bool or cls is float or cls is complex or cls is range:
            return repr(value)
        if cls is bytes:
            return self.of_bytes(value)
        if cls is Module:
            return "<module>"
        identity, enclosing = self.identity_of(value), self.enclosing
        if identity in enclosing:
            return "<cycle>"
        self.mutable.append(identity)
        if depth > self.max_depth:
            return self.cut()
        layout = LIST if cls is list else DICT if cls is dict else TUPLE if cls is tuple else None
        layout = layout or layout_of(cls, self.user_code)
        enclosing.add(identity)
        try:
            return layout.method(self, value, layout, depth + 1)
        except RecursionError:
            raise
        except Exception:
            return self.hidden()
        finally:
            enclosing.remove(identity)

    def of_text(self, text: str) -> str:
        if len(text) <= self.max_shown_length and " at 0x" not in text:
            return quote(text)
        if len(text) > self.max_bytes:
            return self.cut()
        text = without_addresses(text) if " at 0x" in text else text
        if len(text) > self.max_shown_length:
            return f"{quote(text[:200])} {self.checksum(text.encode('utf-8', 'surrogatepass'))}"
        return quote(text)

    def of_bytes(self, data: bytes) -> str:
        if len(data) > self.max_bytes:
            return self.cut()
        return f"{data[:200]!r} {self.checksum(data)}" if len(data) > self.max_shown_length else repr(data)

    def checksum(self, data: bytes) -> str:
        self.parts_left -= len(data) >> 12
        self.has_checksum = True
        return f"<checksum {crc32(data):08x} of {len(data)} bytes>"

    def fields(self, value: object, layout: Layout, depth: int) -> list[str]:
        """In the order of their names, since that of their assignment is no part of a value."""
        state, texts = layout.state(value), []
        names = None if self.inside_libraries else layout.names
        for name in sorted(state):
            if "__" in name and name[:2] == "__" == name[-2:]:
                continue
            if names is not None and name not in names and name not in self.user_code.attributes:
                self.opaque = True
            elif self.parts_left <= 0:
                texts.append(self.cut())
                break
            elif state[name] is None or type(state[name]) is bool:
                self.parts_left -= 1
                texts.append(f"{name}={state[name]}")
            else:
                texts.append(f"{name}={self.of(state[name], depth)}")
        return texts

    def with_state(self, text: str, value: object, layout: Layout, depth: int) -> str:
        """The user's subclass of a built-in type may have attributes too."""
        return f"{layout.name}({', '.join([text, *self.fields(value, layout, depth)])})" if layout.is_own else text

    def of_state(self, value: object, layout: Layout, depth: int) -> str:
        has_state = layout.dict_place is not None or layout.slots
        if not (layout.is_own or layout.names is None or (self.inside_libraries and has_state)):
            return self.of_unknown(value, layout, depth)
        # A base class that is written in C may hold more.
        if layout.names is not None:
            self.opaque = self.has_foreign_base = True
        return f"{layout.name}({', '.join(self.fields(value, layout, depth))})"

    def of_unknown(self, value: object, layout: Layout, depth: int) -> str:
        return self.hidden()

    def of_class(self, value: type, layout: Layout, depth: int) -> str:
        self.opaque = True
        is_stable = package_of(value) == "builtins" or package_of(value) in self.user_code.modules
        return f"<class {name_of(value)}>" if is_stable else "<...>"

    def of_function(self, value: Any, layout: Layout, depth: int) -> str:
        # A layout holds this very function, so a subclass can change only the one that it calls.
        return self.of_callback(value, layout, depth)

    def of_callback(self, value: Any, layout: Layout, depth: int) -> str:
        self.opaque = True
        module = value.__module__
        is_own = type(module) is str and module in self.user_code.modules
        return f"<function {value.__name__}>" if is_own else "<...>"

    def of_enum(self, value: object, layout: Layout, depth: int) -> str:
        return f"{layout.name}({self.of(layout.state(value)['_value_'], depth)})"

    def of_spelled(self, value: Any, layout: Layout, depth: int) -> str:
        zone = value.tzinfo if layout.name in ("datetime", "time") else None
        if zone is not None and package_of(type(zone)) not in ("datetime", "zoneinfo"):
            # str() would ask the zone for its offset.
            return f"{layout.name}({quote(str(value.replace(tzinfo=None)))}, {self.of(zone, depth)})"
        return self.of_object(value, type(value), depth)

    def of_scalar(self, value: Any, layout: Layout, depth: int) -> str:
        if issubclass(type(value), str):
            plain: object = str.__str__(value)
        elif issubclass(type(value), (bytes, bytearray)):
            base: Any = bytes if issubclass(type(value), bytes) else bytearray
            plain = bytes(base.__getitem__(value, slice(self.max_bytes + 1)))
        else:
            plain = int.__int__(value) if issubclass(type(value), int) else float.__float__(value)
        return self.with_state(self.of(plain, depth), value, layout, depth)

    def of_list(self, value: Any, layout: Layout, depth: int) -> str:
        if layout is LIST and 8 < len(value) <= self.max_numbers and are_numbers(value):
            self.parts_left -= len(value) >> 4
            return repr(value)
        return self.with_state(f"[{self.of_items(list.__iter__(value), depth)}]", value, layout, depth)

    def of_tuple(self, value: Any, layout: Layout, depth: int) -> str:
        text = f"({self.of_items(tuple.__iter__(value), depth)}{',' * (tuple.__len__(value) == 1)})"
        return self.with_state(text, value, layout, depth)

    def of_dict(self, value: Any, layout: Layout, depth: int) -> str:
        # An OrderedDict has an order of its own, but to read it is to hash the keys.
        pairs: Iterable[tuple[object, object]] = dict.items(value)
        is_ordered = issubclass(type(value), OrderedDict) and all(is_plain_key(key) for key, _ in pairs)
        if is_ordered:
            pairs = [(key, dict.__getitem__(value, key)) for key in OrderedDict.__iter__(value)]
        if dict.__contains__(value, "__module__") or dict.__contains__(value, "__builtins__"):
            self.opaque = True
            pairs = [pair for pair in pairs if not is_special(pair[0])]
        text = f"{{{self.of_ordered_pairs(list(pairs), depth) if is_ordered else self.of_pairs(pairs, depth)}}}"
        return text if layout is DICT else self.with_state(text, value, layout, depth)

    def of_ordered_pairs(self, pairs: list[tuple[object, object]], depth: int) -> str:
        return self.of_pairs(pairs, depth)

    def of_view(self, value: object, layout: Layout, depth: int) -> str:
        """A mapping proxy would ask its mapping, which may be the user's."""
        if type(value) is MappingProxy:
            # The warm engine gives up on a run that imports this module.
            from gc import get_referents

            return self.of(get_referents(value)[0], depth)
        return f"[{self.of_items(value, depth)}]"  # type: ignore[arg-type]

    def of_set(self, value: Any, layout: Layout, depth: int) -> str:
        base: Any = set if issubclass(type(value), set) else frozenset
        if base.__len__(value) > self.parts_left:
            return self.cut()
        texts = sorted([self.of(item, depth) for item in base.__iter__(value)])
        if self.parts_left <= 0:
            # Which items were cut depends on their order.
            self.parts_left = 0
            return self.cut()
        return self.with_state("{" + ", ".join(texts) + "}" if texts else "set()", value, layout, depth)

    def of_deque(self, value: object, layout: Layout, depth: int) -> str:
        return self.with_state(f"deque([{self.of_items(deque.__iter__(value), depth)}])", value, layout, depth)

    def of_error(self, value: BaseException, layout: Layout, depth: int) -> str:
        arguments = namespace_of(BaseException)["args"].__get__(value)
        if layout.is_own:
            parts = [self.of_items(arguments, depth)] if arguments else []
            return f"{layout.name}({', '.join(parts + self.fields(value, layout, depth))})"
        return self.of_library_error(value, arguments, depth)

    def of_library_error(self, error: BaseException, arguments: tuple[object, ...], depth: int) -> str:
        name: str = name_of(type(error))
        if name == "RecursionError" or not arguments:
            return name  # The message of a RecursionError depends on just where the stack ran out.
        if len(arguments) == 1 and type(arguments[0]) is str:
            return f"{name}: {without_addresses(arguments[0])}".rstrip(": ")
        return f"{name}({self.of_items(arguments, depth)})"

    def of_buffer(self, value: Any, layout: Layout, depth: int) -> str:
        base = next(base for base in bases_of(type(value)) if package_of(base) == "_io")
        return f"{name_of(base)}({self.of(namespace_of(base)['getvalue'](value), depth)})"

    def of_pattern(self, value: Any, layout: Layout, depth: int) -> str:
        return f"re.compile({self.of(value.pattern, depth)}, {value.flags})"

    def of_match(self, value: object, layout: Layout, depth: int) -> str:
        return self.of_object(value, type(value), depth)

    def of_slice(self, value: slice, layout: Layout, depth: int) -> str:
        return f"slice({self.of_items((value.start, value.stop, value.step), depth)})"

    def of_typed_array(self, value: Any, layout: Layout, depth: int) -> str:
        if layout.is_own or len(value) > self.max_numbers:
            return self.cut()
        return f"array({self.of(value.tolist(), depth)})"

    def of_numpy_scalar(self, value: Any, layout: Layout, depth: int) -> str:
        generic = sys.modules["numpy"].generic
        return f"{generic.dtype.__get__(value)}({self.of(generic.item(value), depth)})"

    def of_array(self, value: Any, layout: Layout, depth: int) -> str:
        ndarray = sys.modules["numpy"].ndarray
        plain = ndarray.view(value, ndarray)
        self.opaque |= type(value) is not ndarray
        return f"array({self.of_cells(plain, depth)}, dtype={plain.dtype}, shape={plain.shape})"

    def of_cells(self, array: Any, depth: int) -> str:
        if array.size <= self.max_numbers:
            return self.of(array.ravel().tolist(), depth)
        # The padding of records and of long doubles is arbitrary.
        if array.dtype.kind not in "biufcmMSU" or array.dtype.char in "gG" or array.nbytes > self.max_bytes:
            return self.cut()
        return f"{self.of(array.flat[:8].tolist(), depth)} {self.checksum(array.tobytes())}"

    def of_column(self, values: Any, depth: int) -> str:
        """pandas has had several types for text, each with its own mark for a missing one."""
        kind = str(values.dtype)
        if kind.startswith(("datetime", "timedelta")):
            values = getattr(values, "_ndarray", values)
        if type(values) is sys.modules["numpy"].ndarray and kind not in TEXT_TYPES:
            if values.dtype.kind in "mM" and values.size <= self.max_numbers:
                values = values.astype(str)
            return f"{self.of_cells(values, depth)} {kind}"
        if not package_of(type(values)).startswith(("numpy", "pandas")):
            return self.hidden()
        items = list(values[: self.max_parts + 1])
        if kind in TEXT_TYPES:
            missing = sys.modules["pandas"].NA
            items = [None if one is missing or (type(one) is float and one != one) else one for one in items]
        return f"[{self.of_items(items, depth)}]" + f" {kind}" * (kind not in TEXT_TYPES)

    def of_index(self, value: Any, layout: Layout | None, depth: int) -> str:
        if name_of(type(value)) == "RangeIndex":
            return self.of(range(value.start, value.stop, value.step), depth)
        if name_of(type(value)) == "MultiIndex":
            return self.of(list(value[: self.max_parts]), depth)
        return self.of_column(value._data, depth)

    def of_frame(self, value: object, layout: Layout, depth: int) -> str:
        """Reads pandas' blocks, since to ask for a column is to change how later assignments copy."""
        state = layout.state(value)
        manager: Any = state["_mgr"]
        index = self.of_index(manager.axes[-1], None, depth)
        if len(manager.axes) == 1:
            column = self.of_column(manager.blocks[0].values, depth)
            return f"Series({column}, index={index}, name={self.of(state.get('_name'), depth)})"
        if len(manager.axes[0]) > self.parts_left:
            return self.cut()
        columns = {}
        for block in manager.blocks:
            for row, place in enumerate(block.mgr_locs.as_array.tolist()):
                columns[place] = block.values[row] if block.values.ndim == 2 else block.values
        labels = enumerate(manager.axes[0])
        texts = [f"{self.of(label, depth)}: {self.of_column(columns[place], depth)}" for place, label in labels]
        return f"DataFrame({{{', '.join(texts)}}}, index={index})"

    def of_pandas_scalar(self, value: object, layout: Layout, depth: int) -> str:
        return self.hidden() if layout.is_own else f"{layout.name}({quote(str(value))})"


def methods(groups: dict[Method, str]) -> dict[str, Method]:
    return {name: method for method, names in groups.items() for name in names.split()}


# By the full name of a class. The first of a value's classes that is listed decides.
METHODS = methods({
    Contents.of_scalar: "builtins.str builtins.int builtins.float builtins.bytes builtins.bytearray",
    Contents.of_list: "builtins.list",
    Contents.of_tuple: "builtins.tuple",
    Contents.of_dict: "builtins.dict",
    Contents.of_view: "builtins.mappingproxy builtins.dict_keys builtins.dict_values builtins.dict_items",
    Contents.of_set: "builtins.set builtins.frozenset",
    Contents.of_deque: "collections.deque",
    Contents.of_error: "builtins.BaseException",
    Contents.of_function: "builtins.function",
    Contents.of_slice: "builtins.slice",
    Contents.of_buffer: "_io.StringIO _io.BytesIO",
    Contents.of_pattern: "re.Pattern",
    Contents.of_match: "re.Match",
    Contents.of_typed_array: "array.array",
    Contents.of_array: "numpy.ndarray",
    Contents.of_numpy_scalar: "numpy.generic numpy.number",
    Contents.of_frame: "pandas.core.generic.NDFrame",
    Contents.of_index: "pandas.Index pandas.core.indexes.base.Index",
    Contents.of_pandas_scalar: "pandas._libs.tslibs.timestamps._Timestamp pandas._libs.tslibs.timedeltas._Timedelta "
    "pandas._libs.tslibs.nattype._NaT pandas._libs.missing.C_NAType pandas._libs.tslibs.period._Period",
})  # fmt: skip
LIST, DICT, TUPLE = (Layout(cls, UserCode()) for cls in (list, dict, tuple))
