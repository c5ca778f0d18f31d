"""What is copied of the instances of one class."""

from .kinds import EXCEPTION, OBJECT, is_known, key_of, kind_of, pairs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_method(cls: type, name: str) -> bool:
    """Whether an attribute of this name would hide behaviour of the class, and so must not be set from outside."""
    # Not `getattr`, which a stand-in class would pass on to the other process.
    found = [vars(owner)[name] for owner in cls.__mro__ if name in vars(owner)]
    is_behaviour = bool(found) and (callable(found[0]) or isinstance(found[0], (classmethod, staticmethod)))
    return is_special(name) or (is_behaviour and name not in getattr(cls, "__dataclass_fields__", ()))


class Shape:
    def __init__(self, cls: "Any", is_common: "Callable[[type], bool]", is_reserved: "Callable[[str], bool]") -> None:
        """A class is *common* if each process has its own definition of it, under one name.

        An attribute with a *reserved* name may be given data, but nothing that can be called.
        """
        self.is_reserved = is_reserved
        # Only the main line of bases counts, so that one exception cannot pass for every kind of error.
        line = [cls]
        while not is_known(line[-1]):
            line.append(line[-1].__base__)
        self.cls, self.base = cls, line[-1]
        self.kind = kind_of(self.base) or OBJECT
        is_record = any(map(is_common, line)) or key_of(self.base) == "types.SimpleNamespace"
        # Whether its attributes are copied.
        self.has_state = is_record or self.kind is EXCEPTION
        self.is_mutable = self.has_state or self.kind.items is not None
        self.is_opaque = self.kind is OBJECT and not self.has_state
        is_library_error = self.kind is EXCEPTION and cls.__module__ != "__main__"
        # Whether the copy is all of it, so that the other process has nothing to ask of the original.
        self.is_whole = not self.is_opaque and (cls is self.base or is_common(cls) or is_library_error)
        owners = [owner for owner in cls.__mro__ if "__slots__" in vars(owner) and not issubclass(self.base, owner)]
        self.slots = [
            name for owner in owners for name, slot in vars(owner).items() if type(slot).__name__ == "member_descriptor"
        ]

    def state(self, value: object) -> "dict[str, object]":
        state = {**instance_dict(value)}
        for name in self.slots:
            try:  # noqa: SIM105
                state[name] = object.__getattribute__(value, name)
            except AttributeError:
                pass
        return state

    def items(self, value: object) -> "list[Any]":
        items = self.kind.items(self.base, value) if self.kind.items else []
        if not self.has_state:
            return items
        state = self.state(value)
        return [*items, *state, *state.values(), len(state)]

    def fill(self, value: object, items: "list[Any]") -> None:
        if self.has_state:
            start = len(items) - 1 - 2 * items[-1]
            self.set_state(value, dict(pairs(items[start:-1])))
            items = items[:start]
        if self.kind.fill:
            self.kind.fill(self.base, value, items)

    def set_state(self, value: object, state: "dict[str, object]") -> None:
        attributes = instance_dict(value)
        for name in [name for name in attributes if name not in state and not is_method(self.cls, name)]:
            del attributes[name]
        for name, item in state.items():
            if type(name) is not str or is_method(self.cls, name) or (callable(item) and self.is_reserved(name)):
                continue
            if name in self.slots:
                object.__setattr__(value, name, item)
            else:
                attributes[name] = item


def instance_dict(value: object) -> "dict[str, object]":
    try:
        return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
    except AttributeError:
        return {}
