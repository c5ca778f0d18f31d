"""The places in traced code that events refer to, and what can be read off their syntax."""

from __future__ import annotations

import _ast
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FRAMES = ("function", "coroutine", "lambda")
CALLS = ("call", "command", "output")
# The sites whose operands are kept until they end, to name what ran.
OPERATIONS = {*CALLS, "attribute", "operator", "field", "update"}


class SourceFile:
    """One traced file. `name` is empty for the main script."""

    def __init__(self, name: str, source: bytes) -> None:
        self.name = name
        self.source = source
        self.key = crc32(name.encode("utf-8", "backslashreplace")) << 24
        self.sites: list[Site] = []

    def shape(self) -> int:
        """Equal on two Pythons if both read the file alike."""
        return crc32(" ".join([site.kind for site in self.sites]).encode())


class Site:
    """A place in a file. `name` is the variable, attribute, function or operator that it uses."""

    __slots__ = ("arity", "file", "is_method", "key", "kind", "line", "name", "node", "span")

    def __init__(self, file: SourceFile, kind: str, name: str, node: Any, place: Any) -> None:
        self.file, self.kind, self.name, self.node = file, kind, name, node
        self.key = file.key + len(file.sites)
        file.sites.append(self)
        # In a chain of calls over several lines, each belongs to the line that names it.
        named = getattr(place, "func", place)
        self.line = named.end_lineno if type(named) is _ast.Attribute else place.lineno
        self.span = [place.lineno, place.col_offset, place.end_lineno, place.end_col_offset]
        if type(getattr(place, "body", None)) is list:  # A block is quoted by its first line.
            self.span[2:] = [place.lineno, 1 << 30]
        self.is_method = False
        # How many operands it has, counting what is called.
        self.arity = 2


NOWHERE = Site(SourceFile("", b""), "", "", None, _ast.Pass(lineno=0, col_offset=0, end_lineno=0, end_col_offset=0))


def name_of(node: Any) -> str:
    named = node.func if type(node) is _ast.Call else node
    return str(getattr(named, "attr", None) or getattr(named, "id", None) or "")


def is_literal(node: Any) -> bool:
    kind = type(node)
    if kind is _ast.Tuple or kind is _ast.List:
        return all(map(is_literal, node.elts))
    if kind is _ast.Dict:
        return all(map(is_literal, (*node.keys, *node.values)))
    return type(node.operand if kind is _ast.UnaryOp else node) is _ast.Constant


def names_bound(target: Any) -> list[str]:
    if isinstance(target, (_ast.Tuple, _ast.List)):
        return [name for part in target.elts for name in names_bound(part)]
    if isinstance(target, _ast.Starred):
        return names_bound(target.value)
    return [target.id] if isinstance(target, _ast.Name) else []


def names_captured(pattern: Any) -> list[str]:
    inner = [
        *getattr(pattern, "patterns", ()),
        *getattr(pattern, "kwd_patterns", ()),
        getattr(pattern, "pattern", None),
    ]
    own = [getattr(pattern, "name", None), getattr(pattern, "rest", None)]
    return [name for name in own if name] + [name for part in inner if part for name in names_captured(part)]


def parameters(node: Any) -> list[str]:
    given = node.args
    return [one.arg for one in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if one]
