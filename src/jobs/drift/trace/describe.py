"""Describes a value so that equal values read alike on every Python.

repr() will not do: it changes between versions, shows addresses, and runs the script's code.
"""

from __future__ import annotations

import re
from collections import deque

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

MOST_PARTS = 400
MOST_NUMBERS = 5000
DEEPEST = 12
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
ESCAPES = {ord("\\"): "\\\\", ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}
# The str() of their objects is the whole value.
VALUE_MODULES = {"datetime", "_pydatetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid"}
CONTAINERS = (list, dict, set, bytearray, deque)


def quote(text: str) -> str:
    """As repr() does, but for characters that only some versions know to be printable."""
    text = text.translate(ESCAPES)
    return f'"{text}"' if "'" in text and '"' not in text else "'" + text.replace("'", "\\'") + "'"


class Description:
    """A value as text, and the objects in it that a later statement could change."""

    def __init__(self, value: object, own_attributes: set[str]) -> None:
        self.own_attributes = own_attributes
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
            return quote(ADDRESS.sub(" at 0x...", value) if " at 0x" in value else value)
        if kind is bytes:
            return repr(value)
        if kind is type(re):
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
            return "{" + self.of_items(pairs, depth, pairs=True) + "}"
        if kind is set or kind is frozenset:
            if len(value) > self.parts_left:
                return self.hidden()
            return "{" + ", ".join(sorted(self.of(item, depth) for item in value)) + "}" if value else "set()"
        if kind is deque:
            return "deque([" + self.of_items(value, depth) + "])"
        if kind is bytearray:
            return repr(value)
        if kind is re.Match:
            return f"<match {self.of((value.group(), *value.groups()), depth)} at {value.start()}>"
        if issubclass(kind, BaseException) and kind.__module__ == "__main__":
            return f"{kind.__name__}({self.of_items(value.args, depth)})"
        if issubclass(kind, BaseException):
            return f"{kind.__name__}: {ADDRESS.sub(' at 0x...', str(value))}".rstrip(": ")
        if kind.__module__ == "ipaddress" and hasattr(kind, "packed"):
            return f"{kind.__name__}({int(value):#x})"  # One address has several spellings.
        if kind.__module__.partition(".")[0] in VALUE_MODULES and kind.__str__ is not object.__str__:
            return f"{kind.__name__}({self.of(str(value), depth)})"
        if kind.__module__ == "__main__":
            return self.of_instance(value, kind, depth)
        return self.hidden()

    def of_instance(self, value: Any, kind: Any, depth: int) -> str:
        """Shows the attributes that the script names. A base class's own differ harmlessly between versions."""
        self.opaque = True
        state = object.__getattribute__(value, "__dict__")
        fields = [f"{name}={self.of(item, depth)}" for name, item in state.items() if name in self.own_attributes]
        return f"{kind.__name__}({', '.join(fields)})"

    def of_items(self, items: Iterable[Any], depth: int, pairs: bool = False) -> str:
        texts = []
        for item in items:
            if self.parts_left <= 0:
                texts.append(self.hidden())
                break
            texts.append(f"{self.of(item[0], depth)}: {self.of(item[1], depth)}" if pairs else self.of(item, depth))
        return ", ".join(texts)
