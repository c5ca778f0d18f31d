"""Describes a value so that equal values read alike on every Python.

repr() will not do: it changes between versions, shows addresses, and runs the script's code.
"""

from __future__ import annotations

import sys
from _collections import deque  # type: ignore[import-not-found]

TYPE_CHECKING = False  # Importing `typing`, or even `re`, would take longer than most traces.
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

MOST_PARTS = 400
MOST_NUMBERS = 5000
DEEPEST = 12
ESCAPES = {ord("\\"): "\\\\", ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}
# The str() of their objects is the whole value.
VALUE_MODULES = {"datetime", "_pydatetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid"}
CONTAINERS = (list, dict, set, bytearray, deque)
Module = type(sys)
# What the interpreter keeps in a namespace changes with most releases, and matters only to code that reads it.
BOOKKEEPING = {
    "__annotate__", "__annotate_func__", "__annotations__", "__classcell__", "__classdictcell__",
    "__conditional_annotations__", "__doc__", "__firstlineno__", "__static_attributes__",
}  # fmt: skip


class Own:
    """What belongs to the code that is traced, as opposed to the libraries that it uses."""

    def __init__(self) -> None:
        self.modules = {"__main__"}
        self.attributes: set[str] = set()

    def defines(self, thing: Any) -> bool:
        """Whether a class or a function is the traced code's."""
        return getattr(thing, "__module__", None) in self.modules


FUNCTIONS = (type(len), type(lambda: None), type(str.lower), type(Own().defines))
PROXY: type = type(type.__dict__)


def is_container(value: object) -> bool:
    return issubclass(type(value), CONTAINERS)  # isinstance() would run a script's __getattribute__.


def without_addresses(text: str) -> str:
    first, *others = text.split(" at 0x")
    return " at 0x...".join([first, *(other.lstrip("0123456789abcdefABCDEF") for other in others)])


def quote(text: str) -> str:
    """As repr() does, but for characters that only some versions know to be printable."""
    text = text.translate(ESCAPES)
    return f'"{text}"' if "'" in text and '"' not in text else "'" + text.replace("'", "\\'") + "'"


class Description:
    """A value as text, and the objects in it that a later statement could change."""

    def __init__(self, value: object, own: Own) -> None:
        self.own = own
        self.parts_left = MOST_PARTS
        self.mutable: list[int] = []
        # Whether the text leaves something out, so that equal texts may hide a difference.
        self.opaque = False
        try:
            self.text = self.of(value, 0)
        except Exception:
            self.text = self.hidden()

    def hidden(self) -> str:
        self.opaque = True
        return "<...>"

    def of(self, value: Any, depth: int) -> str:
        self.parts_left -= 1
        kind = type(value)
        if value is None or kind is bool or kind is float or kind is complex or kind is range:
            return repr(value)
        if kind is int:
            return repr(value) if value.bit_length() < 4000 else hex(value)
        if kind is str:
            return quote(without_addresses(value) if " at 0x" in value else value)
        if kind is bytes:
            return repr(value)
        if kind is Module:
            return "<module>"
        self.mutable.append(id(value))
        return self.hidden() if depth > DEEPEST else self.of_object(value, kind, depth + 1)

    def of_object(self, value: Any, kind: Any, depth: int) -> str:
        if type(kind).__module__ == "enum":
            return f"{kind.__name__}({self.of(value._value_, depth)})"
        if issubclass(kind, list):
            if len(value) <= MOST_NUMBERS and kind is list and set(map(type, value)) <= {int, float}:
                return repr(value)
            return "[" + self.of_items(list.__iter__(value), depth) + "]"
        if issubclass(kind, tuple):
            return "(" + self.of_items(tuple.__iter__(value), depth) + (",)" if tuple.__len__(value) == 1 else ")")
        if issubclass(kind, dict):
            # An OrderedDict keeps its order apart from the dict beneath it.
            pairs = value.items() if kind.__module__ == "collections" else dict.items(value)
            if dict.__contains__(value, "__module__"):
                self.opaque = True
                pairs = [pair for pair in pairs if pair[0] not in BOOKKEEPING]
            return "{" + self.of_items(pairs, depth, pairs=True) + "}"
        if kind is set or kind is frozenset:
            if len(value) > self.parts_left:
                return self.hidden()
            return "{" + ", ".join(sorted(self.of(item, depth) for item in value)) + "}" if value else "set()"
        if kind is deque:
            return "deque([" + self.of_items(value, depth) + "])"
        if kind is bytearray:
            return repr(value)
        if kind.__name__ == "Match" and kind.__module__ == "re":
            return f"<match {self.of((value.group(), *value.groups()), depth)} at {value.start()}>"
        if kind is RecursionError:
            return "RecursionError"  # Its message depends on just where the stack ran out.
        if issubclass(kind, BaseException) and self.own.defines(kind):
            return f"{kind.__name__}({self.of_items(value.args, depth)})"
        if issubclass(kind, BaseException):
            return f"{kind.__name__}: {without_addresses(str(value))}".rstrip(": ")
        if kind.__module__ == "ipaddress" and hasattr(kind, "packed"):
            return f"{kind.__name__}({int(value):#x})"  # One address has several spellings.
        if kind.__module__.partition(".")[0] in VALUE_MODULES and kind.__str__ is not object.__str__:
            return f"{kind.__name__}({self.of(str(value), depth)})"
        if self.own.defines(kind):
            return self.of_instance(value, kind, depth)
        return self.hidden()

    def of_instance(self, value: Any, kind: Any, depth: int) -> str:
        """Shows the attributes that the script names. A base class's own differ harmlessly between versions."""
        self.opaque = True
        state = object.__getattribute__(value, "__dict__")
        fields = [f"{name}={self.of(item, depth)}" for name, item in state.items() if name in self.own.attributes]
        return f"{kind.__name__}({', '.join(fields)})"

    def of_items(self, items: Iterable[Any], depth: int, pairs: bool = False) -> str:
        texts = []
        for item in items:
            if self.parts_left <= 0:
                texts.append(self.hidden())
                break
            texts.append(f"{self.of(item[0], depth)}: {self.of(item[1], depth)}" if pairs else self.of(item, depth))
        return ", ".join(texts)
