"""Turns values into text and back, and keeps the copies in the two processes alike.

Both processes number each object that crosses, so that it keeps its identity: upwards from 1 if they sent it, and
downwards from -1 if they received it. What a fixture says then does not depend on how many objects an answer held.
Each message starts with the changes to the objects that both still hold.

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
# The items of a new entry. They are replaced, and never changed.
NOTHING: "list[Any]" = []
MAX_PLAIN_LENGTH = 400
# Without reference counts, as on PyPy, every object is taken to be in use.
count_references = getattr(sys, "getrefcount", lambda value: float("nan"))


class Entry:
    """An object that has crossed. `items` are those that the other process knows it to have."""

    __slots__ = ("identities", "items", "number", "shape", "value")

    def __init__(self, number: int, value: "Any", shape: "Shape | None", items: "list[Any]") -> None:
        self.number, self.value, self.shape, self.items = number, value, shape, items
        self.identities = [*map(id, items)] if items else items

    def refresh(self) -> bool:
        """Reads its items again, and tells whether they have changed."""
        shape = self.shape
        if shape is LIST:
            items = [*self.value]
        elif shape is DICT:
            items = [*self.value, *self.value.values()]
        elif shape and shape.is_mutable:
            items = shape.items(self.value)
        else:
            return False
        identities = [*map(id, items)]
        if identities == self.identities:
            return False
        self.items, self.identities = items, identities
        return True


UNUSED = (lambda entry: count_references(entry.value))(Entry(0, [], None, []))


class Token:
    """Waits among the values that are still to be written. If it has a `value`, it is the token that builds it."""

    __slots__ = ("shape", "text", "value")

    def __init__(self, text: str, value: object = None, shape: "Shape | None" = None) -> None:
        self.text, self.value, self.shape = text, value, shape


FILLS = [Token(f"={count}") for count in range(32)]


class Table:
    def __init__(self, objects: "Objects") -> None:
        self.objects = objects
        self.by_number: dict[int, Entry] = {}
        self.by_identity: dict[int, Entry] = {}
        # Those that may change, or fall out of use.
        self.watched: dict[int, Entry] = {}
        self.sent = self.received = 0
        # Whether the other process has changed an object after it crossed.
        self.was_changed = False
        # Of the latest message: its length, and how many of its values were not spelt out as built-in data.
        self.length = self.others = 0

    def add(self, number: int, value: object, shape: "Shape | None", items: "list[Any]") -> Entry:
        entry = self.by_number[number] = self.by_identity[id(value)] = Entry(number, value, shape, items)
        if shape and (shape.is_mutable or shape.is_whole):
            self.watched[number] = entry
        return entry

    def is_short_and_plain(self, others: int) -> bool:
        """Whether the latest message was, apart from this many values. The `repr` of such data is short and safe."""
        return self.others <= others and self.length <= MAX_PLAIN_LENGTH

    def forget(self, number: int) -> None:
        entry = self.by_number.pop(number)
        self.watched.pop(number, None)
        if self.by_identity.get(id(entry.value)) is entry:
            del self.by_identity[id(entry.value)]

    def encode(self, values: "list[Any]") -> str:
        tokens: list[str] = []
        for number in [*self.watched]:
            # By number, since an entry that is forgotten must let go of its items before theirs are counted.
            entry = self.watched[number]
            if entry.refresh():
                tokens.append(f"r{number}")
                self.write([Token("."), Token(f"={len(entry.items)}"), *reversed(entry.items)], tokens)
            elif count_references(entry.value) == UNUSED and entry.shape and entry.shape.is_whole:
                tokens.append(f"-{number}")
                self.forget(number)
        self.others = 0
        self.write(values[::-1], tokens)
        text = "\0".join(tokens)
        self.length = len(text)
        return text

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
                    self.sent += 1
                    entry = self.add(self.sent, value.value, value.shape, [])
                    if entry.refresh():
                        pending += [Token(f"={len(entry.items)}"), *reversed(entry.items)]
            elif cls is bool:
                put("T" if value else "F")
            elif cls is float and value == value:  # NaN equals only itself, so it must keep its identity.
                put(f"f{value!r}")
            elif id(value) in self.by_identity:
                self.others += 1
                put(f"r{self.by_identity[id(value)].number}")
            elif cls is list or cls is dict:
                put("l" if cls is list else "d")
                items = [*value] if cls is list else [*value, *value.values()]
                self.sent += 1
                self.add(self.sent, value, LIST if cls is list else DICT, items)
                if items:
                    pending.append(FILLS[len(items)] if len(items) < len(FILLS) else Token(f"={len(items)}"))
                    pending += items[::-1]
            elif cls is tuple:
                pending += [Token(f"t{len(value)}", value, TUPLE), *reversed(value)]
            elif cls is bytes:
                put("b" + value.hex())
            elif value is ... or value is NotImplemented:
                put("E" if value is ... else "U")
            else:
                self.others += 1
                tag, parts, shape = self.objects.take_apart(value)
                pending += [Token(f"{tag}{len(parts)}", value, shape), *reversed(parts)]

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
            elif tag == "l" or tag == "d":
                self.received = number = self.received - 1
                value: Any = [] if tag == "l" else {}
                entry = Entry(number, value, LIST if tag == "l" else DICT, NOTHING)
                self.by_number[number] = self.by_identity[id(value)] = self.watched[number] = entry
                push(value)
            elif tag == "=":
                parts = take(stack, int(rest))
                self.fill(self.by_identity[id(stack[-1])], parts)
            elif tag in CONSTANTS:
                push(CONSTANTS[tag])
            elif tag == "-":
                self.forget(-int(rest))
            elif tag == "r":
                push(self.by_number[-int(rest)].value)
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
                parts = take(stack, int(rest))
                value, shape = (tuple(parts), TUPLE) if tag == "t" else self.objects.build(tag, parts)
                self.received -= 1
                push(self.add(self.received, value, shape, NOTHING).value)
        return stack

    def fill(self, entry: Entry, items: "list[Any]") -> None:
        value = entry.value
        if entry.shape is LIST:
            value[:] = items
        elif entry.shape is DICT:
            value.clear()
            value.update(zip(items, items[len(items) // 2 :]))
            items = [*value, *value.values()]
        elif entry.shape and entry.shape.is_mutable:
            entry.shape.fill(value, items)
            items = entry.shape.items(value)
        else:
            raise ValueError("an object that cannot change")
        entry.items, entry.identities = items, [*map(id, items)]


def take(stack: "list[Any]", count: int) -> "list[Any]":
    start = len(stack) - count
    if count < 0 or start < 0:
        raise ValueError(count)
    parts = stack[start:]
    del stack[start:]
    return parts
