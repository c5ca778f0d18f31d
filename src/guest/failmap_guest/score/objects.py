"""Takes apart, and builds again, every value that has no token of its own.

k   a class that `kinds` knows, by its key
n   a class or an object that each process defines for itself, by its name in the script
e   a member of such an enumeration
c   any other class, which becomes a stand-in
w   a traceback, for which the receiver makes one of its own
o   an instance: its class, its hash, and the arguments of its kind
"""

from .kinds import is_known, key_of, kind_of, known_class, loaded_exception
from .shape import Shape
from .stand_ins import forwarding, make_metaclass, make_namespace, methods_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Objects:
    def __init__(self, namespace: "dict[str, Any]", common: "list[str]") -> None:
        self.namespace, self.common = namespace, common
        # Each of these is keyed by `id`. The table keeps the objects alive.
        self.shapes: dict[int, Shape] = {}
        # What the other process may ask about: the objects for which it has a stand-in.
        self.lent: dict[int, object] = {}
        # For each stand-in class, the nearest base that is none.
        self.roots: dict[int, type] = {}
        self.hashes: dict[int, int] = {}
        # A stand-in class that was made before it was sent, by its module, name and methods.
        self.prepared: dict[tuple[str, str, str], type] = {}
        # Whether a message is being written or read, so that no other can be sent.
        self.is_busy = False

    def ask(self, verb: str, target: object, name: str = "", /, *values: object, **keywords: object) -> "Any":
        raise NotImplementedError

    def method(self, name: str, root: type) -> "Callable[..., object] | None":
        """What a stand-in class has for a method of the original."""
        forward = forwarding(self, name)
        if name == "__hash__":
            return lambda value: self.hashes[id(value)] if id(value) in self.hashes else forward(value)
        if name == "__eq__":
            # Reading a set or a dictionary compares its keys, which the sender has already found unequal.
            return lambda value, other: value is other if self.is_busy else forward(value, other)
        return forward

    def is_reserved(self, name: str) -> bool:
        """Whether the other process may not supply a method of this name."""
        return False

    def name_of(self, value: object) -> "str | None":
        for name in self.common:
            if self.namespace.get(name) is value:
                return name
        return None

    def shape_of(self, cls: type) -> Shape:
        if id(cls) not in self.shapes:
            self.shapes[id(cls)] = Shape(cls, lambda base: self.name_of(base) is not None, self.is_reserved)
        return self.shapes[id(cls)]

    def take_apart(self, value: "Any") -> "tuple[str, list[Any], Shape | None]":
        cls = type(value)
        if issubclass(cls, type):
            return self.take_class_apart(value)
        if key_of(cls) == "builtins.traceback":
            return "w", [], None
        shape = self.shape_of(cls)
        name = self.name_of(value) if shape.is_opaque else None
        if name:
            return "n", [name], None
        if self.name_of(cls) and "_member_map_" in vars(cls):
            return "e", [cls, value._name_, value._value_], None
        code = None
        if not shape.is_whole:
            self.lent[id(value)] = value
            code = own_hash(value, shape)
        return "o", [cls, code, *shape.kind.arguments(shape.base, value)], shape

    def take_class_apart(self, cls: type) -> "tuple[str, list[Any], Shape | None]":
        if is_known(cls):
            return "k", [key_of(cls)], None
        name = self.name_of(cls)
        if name:
            return "n", [name], None
        # A library's class is not lent, since one such as `FileIO` would act in this process.
        if cls.__module__ == "__main__":
            self.lent[id(cls)] = cls
        return "c", [str(cls.__module__), cls.__name__, cls.__base__, methods_of(cls)], None

    def build(self, tag: str, parts: "list[Any]") -> "tuple[object, Shape | None]":
        if tag == "o":
            return self.build_instance(*parts)
        if tag == "c":
            return self.build_class(*parts), None
        if tag == "k":
            return known_class(*parts), None
        if tag == "w":
            return new_traceback(), None
        if tag == "n" and parts[0] in self.common:
            return self.namespace[parts[0]], None
        if tag == "e" and self.name_of(parts[0]):
            cls, name, value = parts
            return cls._member_map_[name] if name in cls._member_map_ else cls(value), None
        raise ValueError(tag)

    def build_instance(self, cls: type, code: object, *arguments: object) -> "tuple[object, Shape]":
        shape = self.shape_of(require_class(cls))
        # An instance of `type` would be a class with whatever methods the sender chose.
        if kind_of(shape.base) is None:
            raise TypeError(cls)
        value = shape.kind.make(shape.base, cls, [*arguments])
        # An address may be that of an earlier object.
        self.hashes.pop(id(value), None)
        if type(code) is int:
            self.hashes[id(value)] = code
        return value, shape

    def prepare_class(self, cls: type) -> None:
        key = cls.__module__, cls.__name__, methods_of(cls)
        self.prepared[key] = self.build_class(key[0], key[1], object, key[2])
        self.shape_of(self.prepared[key])

    def build_class(self, module: str, name: str, base: type, methods: str) -> type:
        if base is object and (module, name, methods) in self.prepared:
            return self.prepared[module, name, methods]
        error = loaded_exception(module, name)
        if error:
            return error
        root = self.roots.get(id(require_class(base)), base)
        namespace = make_namespace(self, name, self.shape_of(base), root, methods.split())
        metaclass = type(base) if id(base) in self.roots else make_metaclass(self, type(base))
        cls = self.make_class(metaclass, name, base, namespace)
        self.roots[id(cls)] = root
        return cls

    def make_class(self, metaclass: type, name: str, base: type, namespace: "dict[str, object]") -> type:
        # Its name may be that of a known class, which the module keeps it from being taken for.
        return metaclass(name, (base,), {**namespace, "__module__": "__main__"})  # type: ignore[no-any-return]


def new_traceback() -> object:
    try:
        raise RuntimeError
    except RuntimeError as error:
        return error.__traceback__


def require_class(value: "Any") -> type:
    if not issubclass(type(value), type):
        raise TypeError("not a class")
    return value  # type: ignore[no-any-return]


def own_hash(value: object, shape: Shape) -> "int | None":
    """The hash of an object that has its own rule for one. It is sent along, since a set of stand-ins needs it."""
    if type(type(value).__hash__).__name__ != "function" or shape.cls.__hash__ is shape.base.__hash__:
        return None
    try:
        return hash(value)
    except Exception:
        return None
