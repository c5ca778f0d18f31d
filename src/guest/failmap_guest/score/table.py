"""Turns values into text and back, and keeps the copies in the two processes alike.

Both processes number each object that crosses, in the same order, so an object keeps its identity. Each message starts
with the changes to the objects that both still hold.

The text is a list of tokens for a stack machine, so that no depth of nesting makes either side recurse:

    i f s x b    an integer, a float, a string, a string in hexadecimal, bytes
    N T F E U    None, True, False, Ellipsis, NotImplemented
    r<number>    an object that has crossed before
    l d          a new list, a new dictionary
    t<count>     a tuple of the last values
    =<count>     the last values become the items of the object beneath them
    .            drops the object that was just changed
    -<number>    the sender no longer holds this object

Any other letter, with a count, is for `Objects.build`.
"""

import sys

from .shape import Shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Objects(Protocol):
        def take_apart(self, value: object) -> "tuple[str, list[Any], Shape | None]": ...
        def build(self, tag: str, parts: "list[Any]") -> "tuple[object, Shape | None]": ...


CONSTANTS = {"N": None, "T": True, "F": False, "E": ..., "U": NotImplemented}
LIST, DICT, TUPLE = (Shape(cls, lambda _: False, lambda _: False) for cls in (list, dict, tuple))
# Without reference counts, as on PyPy, every object is taken to be in use.
count_references = getattr(sys, "getrefcount", None)


class Entry:
    """An object that has crossed. `items` are those that the other process knows it to have."""

    __slots__ = ("identities", "items", "number", "shape", "value")

    def __init__(self, number: int, value: object, shape: "Shape | None") -> None:
        self.number, self.value, self.shape = number, value, shape
        self.items: list[Any] = []
        self.identities: list[int] = []

    def refresh(self) -> bool:
        """Reads its items again, and tells whether they have changed."""
        if not self.shape or not self.shape.is_mutable:
            return False
        items = self.shape.items(self.value)
        identities = [*map(id, items)]
        if identities == self.identities:
            return False
        self.items, self.identities = items, identities
        return True

    def references(self) -> int:
        return count_references(self.value) if count_references else id(self)


UNUSED = Entry(0, [], None).references()


class Token:
    """Waits among the values that are still to be written. If it has a `value`, it is the token that builds it."""

    __slots__ = ("shape", "text", "value")

    def __init__(self, text: str, value: object = None, shape: "Shape | None" = None) -> None:
        self.text, self.value, self.shape = text, value, shape


class Table:
    def __init__(self, objects: "Objects") -> None:
        self.objects = objects
        self.by_number: dict[int, Entry] = {}
        self.by_identity: dict[int, Entry] = {}
        # Those that may change, or fall out of use.
        self.watched: dict[int, Entry] = {}
        self.count = 0
        # Whether the other process has changed an object after it crossed.
        self.was_changed = False

    def add(self, value: object, shape: "Shape | None") -> Entry:
        self.count += 1
        entry = self.by_number[self.count] = self.by_identity[id(value)] = Entry(self.count, value, shape)
        if shape and (shape.is_mutable or shape.is_whole):
            self.watched[self.count] = entry
        return entry

    def forget(self, number: int) -> None:
        entry = self.by_number.pop(number)
        self.watched.pop(number, None)
        if self.by_identity.get(id(entry.value)) is entry:
            del self.by_identity[id(entry.value)]

    def encode(self, values: "list[Any]") -> str:
        tokens: list[str] = []
        for number in [*self.watched]:
            entry = self.watched[number]
            if entry.refresh():
                tokens.append(f"r{number}")
                self.write([Token("."), Token(f"={len(entry.items)}"), *reversed(entry.items)], tokens)
            elif entry.shape and entry.shape.is_whole and entry.references() == UNUSED:
                tokens.append(f"-{number}")
                self.forget(number)
        self.write(values[::-1], tokens)
        return "\0".join(tokens)

    def write(self, pending: "list[Any]", tokens: "list[str]") -> None:
        """Writes `pending` from its end."""
        put = tokens.append
        while pending:
            value = pending.pop()
            cls = type(value)
            if cls is int:
                put(f"i{value:x}")
            elif cls is str:
                put("x" + value.encode("utf-8", "surrogatepass").hex() if "\0" in value else "s" + value)
            elif value is None:
                put("N")
            elif cls is Token:
                put(value.text)
                if value.value is not None:
                    self.write_items(self.add(value.value, value.shape), pending)
            elif cls is bool:
                put("T" if value else "F")
            elif cls is float and value == value:  # NaN equals only itself, so it must keep its identity.
                put(f"f{value!r}")
            elif id(value) in self.by_identity:
                put(f"r{self.by_identity[id(value)].number}")
            elif cls is list or cls is dict:
                put("l" if cls is list else "d")
                self.write_items(self.add(value, LIST if cls is list else DICT), pending)
            elif cls is tuple:
                pending += [Token(f"t{len(value)}", value, TUPLE), *reversed(value)]
            elif cls is bytes:
                put("b" + value.hex())
            elif value is ... or value is NotImplemented:
                put("E" if value is ... else "U")
            else:
                tag, parts, shape = self.objects.take_apart(value)
                pending += [Token(f"{tag}{len(parts)}", value, shape), *reversed(parts)]

    def write_items(self, entry: Entry, pending: "list[Any]") -> None:
        if entry.refresh():
            pending += [Token(f"={len(entry.items)}"), *reversed(entry.items)]

    def decode(self, text: str) -> "list[Any]":
        """Raises an exception of any type if the text is not what `encode` writes."""
        stack: list[Any] = []
        push = stack.append
        for token in text.split("\0"):
            tag, rest = token[0], token[1:]
            if tag == "i":
                push(int(rest, 16))
            elif tag == "s":
                push(rest)
            elif tag in CONSTANTS:
                push(CONSTANTS[tag])
            elif tag == "r":
                push(self.by_number[int(rest)].value)
            elif tag == "l":
                push(self.add([], LIST).value)
            elif tag == "d":
                push(self.add({}, DICT).value)
            elif tag == "-":
                self.forget(int(rest))
            elif tag == "f":
                push(float(rest))
            elif tag == ".":
                self.was_changed = True
                stack.pop()
            elif tag == "b":
                push(bytes.fromhex(rest))
            elif tag == "x":
                push(bytes.fromhex(rest).decode("utf-8", "surrogatepass"))
            else:
                start = len(stack) - int(rest)
                if not 0 <= start <= len(stack):
                    raise ValueError(token)
                parts = stack[start:]
                del stack[start:]
                if tag == "=":
                    self.fill(self.by_identity[id(stack[-1])], parts)
                else:
                    push(self.add(*((tuple(parts), TUPLE) if tag == "t" else self.objects.build(tag, parts))).value)
        return stack

    def fill(self, entry: Entry, items: "list[Any]") -> None:
        if not entry.shape or not entry.shape.is_mutable:
            raise ValueError("an object that cannot change")
        entry.shape.fill(entry.value, items)
        entry.refresh()
