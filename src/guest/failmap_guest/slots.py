"""Replace a special method of types that are written in C, which Python itself does not allow.

The warm engine's guards use this to notice addresses, and the layout runs to vary them.
"""

import _ctypes
import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import WrapperDescriptorType
else:  # A script that has not imported `types` must not find it loaded.
    WrapperDescriptorType = type(object.__repr__)

# Where `tp_repr` and `tp_hash` lie in a type, in words after the header that every object has.
SLOT_PLACES = {"__repr__": 9, "__hash__": 13}
# These bypass a metaclass, which could notice an ordinary lookup.
namespace_of, bases_of = vars(type)["__dict__"].__get__, vars(type)["__mro__"].__get__


class Word(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "L"


class Procedure(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL | _ctypes.FUNCFLAG_PYTHONAPI
    _restype_ = None


class Dispatching:
    """Its slots hold the interpreter's functions that look a method up and call it."""

    __repr__ = __hash__ = lambda self: NotImplemented


forget_lookups = Procedure(_ctypes.dlsym(_ctypes.dlopen(None), "PyType_Modified"))  # type: ignore[arg-type]


def slot(kind: type, name: str) -> Word:
    return Word.from_address(id(kind) + object.__basicsize__ + SLOT_PLACES[name] * _ctypes.sizeof(Word))


def all_types() -> "list[type]":
    kinds: list[type] = [object]
    for kind in kinds:
        kinds += type.__subclasses__(kind)
    return kinds


def replace_slots(name: str, replacement_for: "Callable[[WrapperDescriptorType], object]") -> None:
    """Offer each C method called `name` to `replacement_for`, which gives a function or `None`."""
    kinds, replaced = all_types(), set()
    for kind in kinds:
        original = namespace_of(kind).get(name)
        replacement = type(original) is WrapperDescriptorType and replacement_for(original)
        if replacement:
            gc.get_referents(namespace_of(kind))[0][name] = replacement
            forget_lookups(Word(id(kind)))
            replaced.add(slot(kind, name).value)
    dispatch = slot(Dispatching, name).value
    for kind in kinds if replaced else ():
        inherited = slot(kind, name)
        if inherited.value in replaced:
            inherited.value = dispatch
