"""Describes a value so that equal values have the same text on every Python.

repr() cannot be used, because it changes between versions, shows addresses, and runs the user's code.
"""

from __future__ import annotations

import sys
from _collections import deque  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, TypeGuard, TypeVar

    T = TypeVar("T")

MAX_PARTS = 400
MAX_NUMBERS = 5000
MAX_DEPTH = 12
ESCAPES = {ord("\\"): "\\\\", ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}
# For the objects of these modules, str() shows the whole value.
VALUE_MODULES = {"datetime", "_pydatetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid"}
CONTAINERS = (list, dict, set, bytearray, deque)
Module = type(sys)
# What the interpreter keeps in a namespace changes with most releases, and matters only to code that reads it.
INTERPRETER_NAMES = {
    "__annotate__", "__annotate_func__", "__annotations__", "__classcell__", "__classdictcell__",
    "__conditional_annotations__", "__doc__", "__firstlineno__", "__static_attributes__",
}  # fmt: skip


class UserCode:
    """The modules that are traced and the attributes that they assign, as opposed to those of libraries."""

    def __init__(self) -> None:
        self.modules = {"__main__"}
        self.attributes: set[str] = set()

    def defines(self, value: object) -> bool:
        """Whether a class or a function comes from a traced module."""
        return getattr(value, "__module__", None) in self.modules


FUNCTION_TYPES = (type(len), type(lambda: None), type(str.lower), type(UserCode().defines))
MappingProxy: type = type(type.__dict__)


def has_type(value: object, cls: type[T]) -> TypeGuard[T]:
    """Like isinstance(), which could run the user's `__getattribute__`."""
    return issubclass(type(value), cls)


def is_container(value: object) -> bool:
    return issubclass(type(value), CONTAINERS)


def without_addresses(text: str) -> str:
    first, *others = text.split(" at 0x")
    return " at 0x...".join([first, *(other.lstrip("0123456789abcdefABCDEF") for other in others)])


def quote(text: str) -> str:
    """Quotes like repr(), but does not escape unprintable characters, since versions disagree on which those are."""
    if text.isascii() and text.isprintable():
        return repr(text)
    text = text.translate(ESCAPES)
    return f'"{text}"' if "'" in text and '"' not in text else "'" + text.replace("'", "\\'") + "'"


class Description:
    """A value as text, and the objects in it that a later statement could change."""

    def __init__(self, value: object, user_code: UserCode, max_parts: int = MAX_PARTS) -> None:
        self.user_code = user_code
        self.parts_left = max_parts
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

    def cut(self) -> str:
        """Stands for what is too large."""
        return self.hidden()

    def of(self, value: object, depth: int) -> str:
        self.parts_left -= 1
        cls = type(value)
        if value is None or cls is bool or cls is float or cls is complex or cls is range:
            return repr(value)
        if type(value) is int:
            return repr(value) if value.bit_length() < 4000 else hex(value)
        if type(value) is str:
            return quote(without_addresses(value) if " at 0x" in value else value)
        if cls is bytes:
            return repr(value)
        if cls is Module:
            return "<module>"
        self.mutable.append(id(value))
        return self.hidden() if depth > MAX_DEPTH else self.of_object(value, cls, depth + 1)

    def of_object(self, value: Any, cls: type, depth: int) -> str:
        if type(cls).__module__ == "enum":
            return f"{cls.__name__}({self.of(value._value_, depth)})"
        if issubclass(cls, list):
            if len(value) <= MAX_NUMBERS and cls is list and set(map(type, value)) <= {int, float}:
                return repr(value)
            return "[" + self.of_items(list.__iter__(value), depth) + "]"
        if issubclass(cls, tuple):
            return "(" + self.of_items(tuple.__iter__(value), depth) + (",)" if tuple.__len__(value) == 1 else ")")
        if issubclass(cls, dict):
            # An OrderedDict stores its order separately from the underlying dict.
            pairs = value.items() if cls.__module__ == "collections" else dict.items(value)
            if dict.__contains__(value, "__module__"):
                self.opaque = True
                pairs = [pair for pair in pairs if pair[0] not in INTERPRETER_NAMES]
            return "{" + self.of_pairs(pairs, depth) + "}"
        if cls is set or cls is frozenset:
            if len(value) > self.parts_left:
                return self.hidden()
            return "{" + ", ".join(sorted(self.of(item, depth) for item in value)) + "}" if value else "set()"
        if cls is deque:
            return "deque([" + self.of_items(value, depth) + "])"
        if cls is bytearray:
            return repr(value)
        if cls.__name__ == "Match" and cls.__module__ == "re":
            return f"<match {self.of((value.group(), *value.groups()), depth)} at {value.start()}>"
        if cls is RecursionError:
            return "RecursionError"  # Its message depends on just where the stack ran out.
        if issubclass(cls, BaseException) and self.user_code.defines(cls):
            return f"{cls.__name__}({self.of_items(value.args, depth)})"
        if issubclass(cls, BaseException):
            return f"{cls.__name__}: {without_addresses(str(value))}".rstrip(": ")
        if cls.__module__ == "ipaddress" and hasattr(cls, "packed"):
            return f"{cls.__name__}({int(value):#x})"  # One address has several spellings.
        if cls.__module__.partition(".")[0] in VALUE_MODULES and cls.__str__ is not object.__str__:
            return f"{cls.__name__}({self.of(str(value), depth)})"
        if self.user_code.defines(cls):
            return self.of_instance(value, cls, depth)
        return self.hidden()

    def of_instance(self, value: object, cls: type, depth: int) -> str:
        """Shows only the attributes that the user's code assigns. Those of a library's base class vary by version."""
        self.opaque = True
        state = object.__getattribute__(value, "__dict__")
        fields = [f"{name}={self.of(item, depth)}" for name, item in state.items() if name in self.user_code.attributes]
        return f"{cls.__name__}({', '.join(fields)})"

    def of_items(self, items: Iterable[object], depth: int) -> str:
        texts = []
        for item in items:
            if self.parts_left <= 0:
                texts.append(self.cut())
                break
            texts.append(self.of(item, depth))
        return ", ".join(texts)

    def of_pairs(self, pairs: Iterable[tuple[object, object]], depth: int) -> str:
        texts = []
        for key, item in pairs:
            if self.parts_left <= 0:
                texts.append(self.cut())
                break
            texts.append(f"{self.of(key, depth)}: {self.of(item, depth)}")
        return ", ".join(texts)
