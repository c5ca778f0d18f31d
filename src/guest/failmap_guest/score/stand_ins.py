"""Classes that stand for those of the other process. Their instances pass each use on to the original object."""

from .shape import Shape, is_special

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, Protocol

    class Owner(Protocol):
        def ask(self, verb: str, target: object, name: str = "", /, *values: object, **keywords: object) -> Any: ...
        def method(self, name: str, root: type) -> "Callable[..., object] | None": ...


def names(text: str) -> "frozenset[str]":
    return frozenset(f"__{name}__" for name in text.split())


# The special methods that show what an object is or holds. None of them is given a value to judge.
READING = names(
    "abs aenter aexit aiter anext await bool call complex delitem enter exit float format getitem hash index int "
    "invert iter len missing neg next pos repr reversed round setitem str"
)
COMPARISONS = names("eq ge gt le lt ne")
OPERATIONS = "add and divmod floordiv lshift matmul mod mul or pow rshift sub truediv xor"
OPERATORS = names(" ".join(side + name for name in OPERATIONS.split() for side in ("", "r", "i")) + " contains")
SPECIAL_METHODS = READING | COMPARISONS | OPERATORS
SPECIAL_ATTRIBUTES = names("doc name qualname wrapped")


def methods_of(cls: "Any") -> str:
    """The names of the methods that a class has and its main base lacks, or that it overrides."""
    owners = [owner for owner in cls.__mro__ if owner not in cls.__base__.__mro__]
    found = [
        name
        for owner in owners
        for name, member in vars(owner).items()
        if (member is not None if name in SPECIAL_METHODS else not is_special(name) and is_bound_on_use(member))
    ]
    return " ".join(found)


def is_bound_on_use(member: object) -> bool:
    return callable(member) and hasattr(type(member), "__get__") and not isinstance(member, (type, staticmethod))


def forwarding(owner: "Owner", name: str) -> "Callable[..., object]":
    def method(self: object, /, *values: object, **keywords: object) -> object:
        return owner.ask("call", self, name, *values, **keywords)

    return method


def reading(owner: "Owner") -> "Callable[[object, str], object]":
    def __getattr__(self: object, name: str) -> object:
        if is_special(name) and name not in SPECIAL_ATTRIBUTES:
            raise AttributeError(name)
        return owner.ask("get", self, name)

    return __getattr__


class Docstring:
    """Every class has a `__doc__`, so `__getattr__` is never asked for an instance's."""

    def __init__(self, owner: "Owner") -> None:
        self.owner = owner

    def __get__(self, instance: object, cls: object = None) -> object:
        return None if instance is None else self.owner.ask("get", instance, "__doc__")


def writing(owner: "Owner", base: "Any") -> "Callable[[object, str, object], None]":
    def __setattr__(self: object, name: str, value: object) -> None:
        if is_special(name):
            base.__setattr__(self, name, value)
        else:
            owner.ask("set", self, name, value)

    return __setattr__


def awaiting(owner: "Owner", is_coroutine: bool) -> "dict[str, object]":
    """An awaitable runs to its end in its own process, since an event loop cannot span the two."""

    def __await__(self: object) -> "Generator[None, None, object]":
        yield from ()
        return owner.ask("await", self)

    def send(self: object, value: object) -> None:
        raise StopIteration(owner.ask("await", self))

    return {"__await__": __await__, "send": send} if is_coroutine else {"__await__": __await__}


def make_namespace(owner: "Owner", name: str, base: "Shape", root: type, methods: "list[str]") -> "dict[str, object]":
    """The body of a stand-in class. `root` is the nearest base that is no stand-in."""
    namespace: dict[str, object] = {"__getattr__": reading(owner), "__doc__": Docstring(owner)}
    if not base.has_state:
        namespace["__setattr__"] = writing(owner, base.base)
    if base.is_opaque:
        namespace["__copy__"] = lambda self: owner.ask("copy", self, "copy")
        namespace["__deepcopy__"] = lambda self, memo: owner.ask("copy", self, "deepcopy")
    for method in methods:
        function = owner.method(method, root) if method in SPECIAL_METHODS or not is_special(method) else None
        if function:
            namespace[method] = function
    if "__await__" in namespace:
        namespace.update(awaiting(owner, name == "coroutine"))
    if name == "generator":
        namespace["__class__"] = property(lambda self: type(item for item in ""))
    return namespace


def make_metaclass(owner: "Owner", base: type) -> type:
    """Lets a stand-in class be called, read and, for an enumeration, listed."""
    namespace: dict[str, object] = {name: forwarding(owner, name) for name in ("__call__", "__getitem__", "__iter__")}
    read = reading(owner)

    def __getattr__(cls: object, name: str) -> object:
        # Libraries probe a class for private marks, also while a message is being read.
        if name.startswith("_"):
            raise AttributeError(name)
        return read(cls, name)

    return type("StandIn", (base,), {**namespace, "__getattr__": __getattr__})
