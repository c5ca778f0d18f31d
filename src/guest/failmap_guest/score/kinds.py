"""The types that cross as plain data: how each is taken apart, and how a copy is built.

Every function here uses the methods of the known type, `base`, so that those of a subclass have no say.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def construct(base: "Any", cls: type, arguments: "list[Any]") -> object:
    value = base.__new__(cls, *arguments)
    if base.__init__ is not object.__init__:
        base.__init__(value, *arguments)
    return value


class Kind:
    """`arguments` never change, and `make` builds a value from them. `items` may change, and `fill` puts them in."""

    def __init__(
        self,
        arguments: "Callable[[Any, Any], list[Any]]" = lambda base, value: [],
        make: "Callable[[Any, Any, list[Any]], object]" = construct,
        items: "Callable[[Any, Any], list[Any]] | None" = None,
        fill: "Callable[[Any, Any, list[Any]], object] | None" = None,
    ) -> None:
        self.arguments, self.make, self.items, self.fill = arguments, make, items, fill


def fields(names: str) -> "Callable[[Any, Any], list[Any]]":
    return lambda base, value: [getattr(value, name) for name in names.split()]


def text(base: "Any", value: object) -> "list[Any]":
    return [base.__str__(value)]


def members(base: "Any", value: object) -> "list[Any]":
    return [*base.__iter__(value)]


def keys_then_values(base: "Any", value: object) -> "list[Any]":
    return [*base.keys(value), *base.values(value)]


def pairs(items: "list[Any]") -> "zip[tuple[Any, Any]]":
    return zip(items, items[len(items) // 2 :])


def from_members(base: "Any", cls: type, items: "list[Any]") -> object:
    return base.__new__(cls, items)


def fill_sequence(base: "Any", value: object, items: "list[Any]") -> None:
    base.clear(value)
    base.extend(value, items)


def fill_set(base: "Any", value: object, items: "list[Any]") -> None:
    base.clear(value)
    base.update(value, items)


def fill_mapping(base: "Any", value: object, items: "list[Any]") -> None:
    base.clear(value)
    for key, item in pairs(items):
        base.__setitem__(value, key, item)


def fill_array(base: "Any", value: object, items: "list[Any]") -> None:
    base.__delitem__(value, slice(None))
    base.frombytes(value, bytes(items))


def with_fold(base: "Any", cls: type, arguments: "list[Any]") -> object:
    return base.__new__(cls, *arguments[:-1], fold=arguments[-1])


def exception_arguments(base: "Any", error: BaseException) -> "list[Any]":
    # The file name of an `OSError` is not among its `args`.
    return [*(OSError.__reduce__(error)[1] if isinstance(error, OSError) else error.args)]


def make_exception(base: "Any", cls: type, arguments: "list[Any]") -> object:
    error = base.__new__(cls, *arguments)
    try:  # noqa: SIM105
        base.__init__(error, *arguments)
    except TypeError:  # A subclass may keep other arguments than its base would take.
        pass
    return error


def fill_exception(base: "Any", error: "Any", items: "list[Any]") -> None:
    if items[0] is not None:
        error.__cause__ = items[0]


def no_subclass(make: "Callable[..., object]") -> "Callable[[Any, Any, list[Any]], object]":
    return lambda base, cls, arguments: make(arguments)


OBJECT = Kind()
EXCEPTION = Kind(exception_arguments, make_exception, lambda base, error: [error.__cause__], fill_exception)
SEQUENCE = Kind(items=members, fill=fill_sequence)
MAPPING = Kind(items=keys_then_values, fill=fill_mapping)
FROZEN = Kind(members, from_members)
KEYS = Kind(lambda base, view: [*view], no_subclass(lambda keys: dict.fromkeys(keys).keys()))
VALUES = Kind(lambda base, view: [*view], no_subclass(lambda values: dict(enumerate(values)).values()))
ITEMS = Kind(lambda base, view: [*view], no_subclass(lambda items: dict(items).items()))
MappingProxy: "Any" = type(vars(object))

# By package and name. `None` is for a class that may cross, and whose instances need no entry.
KINDS: "dict[str, Kind | None]" = {
    "array.array": Kind(fields("typecode"), items=lambda base, value: [*base.tobytes(value)], fill=fill_array),
    "builtins.NoneType": None,
    "builtins.bool": None,
    "builtins.bytearray": SEQUENCE,
    "builtins.bytes": Kind(lambda base, value: [bytes(memoryview(value))]),
    "builtins.complex": Kind(fields("real imag")),
    "builtins.dict": MAPPING,
    "builtins.dict_items": ITEMS,
    "builtins.dict_keys": KEYS,
    "builtins.dict_values": VALUES,
    "builtins.float": Kind(lambda base, value: [base.__repr__(value)]),
    "builtins.frozenset": FROZEN,
    "builtins.int": Kind(lambda base, value: [base.__int__(value)]),
    "builtins.list": SEQUENCE,
    "builtins.mappingproxy": Kind(keys_then_values, no_subclass(lambda items: MappingProxy(dict(pairs(items))))),
    "builtins.object": OBJECT,
    "builtins.odict_items": ITEMS,
    "builtins.odict_keys": KEYS,
    "builtins.odict_values": VALUES,
    "builtins.range": Kind(fields("start stop step")),
    "builtins.set": Kind(items=members, fill=fill_set),
    "builtins.slice": Kind(fields("start stop step")),
    "builtins.str": Kind(text),
    "builtins.tuple": FROZEN,
    "builtins.type": None,
    "collections.Counter": MAPPING,
    "collections.OrderedDict": MAPPING,
    "collections.defaultdict": Kind(fields("default_factory"), items=keys_then_values, fill=fill_mapping),
    "collections.deque": Kind(lambda base, value: [(), value.maxlen], items=members, fill=fill_sequence),
    "datetime.date": Kind(fields("year month day")),
    "datetime.datetime": Kind(fields("year month day hour minute second microsecond tzinfo fold"), with_fold),
    "datetime.time": Kind(fields("hour minute second microsecond tzinfo fold"), with_fold),
    "datetime.timedelta": Kind(fields("days seconds microseconds")),
    "datetime.timezone": Kind(lambda base, value: [*base.__getinitargs__(value)]),
    "datetime.tzinfo": OBJECT,
    "decimal.Decimal": Kind(text),
    "fractions.Fraction": Kind(fields("numerator denominator")),
    "pathlib.PosixPath": Kind(text),
    "pathlib.PurePosixPath": Kind(text),
    "pathlib.PureWindowsPath": Kind(text),
    "re.Pattern": Kind(fields("pattern flags"), no_subclass(lambda parts: __import__("re").compile(*parts))),
    "types.SimpleNamespace": Kind(),
    "uuid.UUID": Kind(text),
    "zoneinfo.ZoneInfo": Kind(fields("key")),
    **{f"ipaddress.IPv{version}{role}": Kind(text) for version in "46" for role in ("Address", "Interface", "Network")},
}

# These have no name in their module. The views of an `OrderedDict` are copied as those of a `dict`.
UNNAMED: "dict[str, type]" = {
    "builtins.NoneType": type(None),
    "builtins.mappingproxy": MappingProxy,
    "types.SimpleNamespace": type(sys.implementation),
    **{
        f"builtins.{owner}_{view}": type(getattr({}, view)())
        for owner in ("dict", "odict")
        for view in ("items", "keys", "values")
    },
}


def key_of(cls: type) -> str:
    return f"{str(cls.__module__).partition('.')[0]}.{cls.__name__}"


def is_known(cls: type) -> bool:
    """Whether every interpreter can find this class by its key."""
    return key_of(cls) in KINDS or (cls.__module__ == "builtins" and issubclass(cls, BaseException))


def known_class(key: str) -> type:
    module, _, name = key.partition(".")
    if key in KINDS:
        return UNNAMED.get(key) or getattr(__import__(module), name)
    error = loaded_exception("builtins", name)
    if error is None:
        raise LookupError(key)
    return error


def loaded_exception(module: str, name: str) -> "type | None":
    """An exception of a library that is already loaded. Code that has not loaded it cannot be catching it."""
    found = vars(sys.modules[module]).get(name) if module in sys.modules and module != "__main__" else None
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def kind_of(base: type) -> "Kind | None":
    return EXCEPTION if issubclass(base, BaseException) else KINDS[key_of(base)]
