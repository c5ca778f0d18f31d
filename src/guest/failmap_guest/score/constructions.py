"""Notes how the fixture makes each instance of a class that both processes define.

The fixture keeps the case's class, so that a sample cannot bend an expected value. If the sample has redefined the
class, its own constructor runs with the same arguments when an instance first reaches it.
"""

from .shape import Shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # The arguments, the keywords, and the `contents` of each attribute just after the constructor.
    Call = tuple[tuple[object, ...], dict[str, object], dict[str, list[object]]]

HOOKS = "__init__", "__reduce_ex__"


class Constructions:
    def __init__(self) -> None:
        # By `id`, in the order in which they were made.
        self.calls: dict[int, tuple[object, Call]] = {}
        # Each watched class, with the methods of its own that the hooks replaced.
        self.watched: list[tuple[Any, dict[str, object]]] = []
        # `None` until the sample has said which classes it has redefined.
        self.redefined: list[str] | None = None

    def watch(self, cls: "Any") -> None:
        has_constructor = issubclass(type(cls), type) and type(cls.__init__) is type(contents)
        if has_constructor and (self.redefined is None or cls.__name__ in self.redefined):
            self.watched.append((cls, {name: vars(cls)[name] for name in HOOKS if name in vars(cls)}))
            self.hook(cls)

    def hook(self, cls: "Any") -> None:
        initialize, reduce, shape = cls.__init__, cls.__reduce_ex__, plain_shape(cls)

        def __init__(value: object, /, *values: object, **keywords: object) -> None:
            initialize(value, *values, **keywords)
            if type(value) is cls:
                state = {name: contents(item) for name, item in shape.state(value).items()}
                self.calls[id(value)] = value, (values, keywords, state)

        def __reduce_ex__(value: object, protocol: int) -> object:
            """A copy was made in the same way as its original."""
            recipe = reduce(value, protocol)
            if id(value) not in self.calls or type(value) is not cls or type(recipe) is not tuple:
                return recipe
            return (remake, (recipe[0], recipe[1], self.calls[id(value)][1]), *recipe[2:])

        cls.__init__, cls.__reduce_ex__ = __init__, __reduce_ex__

    def keep_only(self, redefined: "list[str]") -> None:
        """Leaves every other class as the case wrote it."""
        self.redefined = redefined
        for cls, own in self.watched:
            for name in () if cls.__name__ in redefined else HOOKS:
                if name in own:
                    setattr(cls, name, own[name])
                else:
                    delattr(cls, name)
        self.calls = {key: made for key, made in self.calls.items() if type(made[0]).__name__ in redefined}

    def take(self, instances: "tuple[object, ...]") -> "list[object]":
        """For each that is not yet constructed: itself, its arguments, its keywords, and what has changed since."""
        wanted, found = set(map(id, instances)), []
        for key in [key for key in self.calls if key in wanted]:
            value, (values, keywords, before) = self.calls.pop(key)
            state = plain_shape(type(value)).state(value)
            changed = {
                name: item
                for name, item in state.items()
                if [*map(id, contents(item))] != [*map(id, before.get(name, ()))]
            }
            found.append((value, values, keywords, changed))
        return [*found]


CONSTRUCTIONS = Constructions()


def remake(make: "Callable[..., object]", arguments: "tuple[object, ...]", call: "Call") -> object:
    value = make(*arguments)
    CONSTRUCTIONS.calls[id(value)] = value, call
    return value


def plain_shape(cls: type) -> Shape:
    return Shape(cls, lambda _: True, lambda _: False)


def contents(value: object) -> "list[object]":
    """A value and what it holds, to tell later whether it was replaced or changed in place."""
    shape = plain_shape(type(value))
    return [value, *(shape.kind.items(shape.base, value) if shape.kind.items else ())]
