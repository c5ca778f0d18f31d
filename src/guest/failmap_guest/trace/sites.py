"""The places in traced code that events refer to, and helpers that inspect their syntax."""

from __future__ import annotations

import _ast
from binascii import crc32

FRAME_KINDS = ("function", "coroutine", "lambda")
CALL_KINDS = ("call", "discarded call", "output")
# The events of these sites keep their operands until they end, because those show which library code ran.
OPERATION_KINDS = {*CALL_KINDS, "attribute", "operator", "field", "update"}


class SourceFile:
    """One traced file. `name` is empty for the main script."""

    def __init__(self, name: str, source: bytes) -> None:
        self.name = name
        self.source = source
        self.key = crc32(name.encode("utf-8", "backslashreplace")) << 24
        self.sites: list[Site] = []

    def shape(self) -> int:
        """Returns a checksum that is equal on two Pythons if both parse the file alike."""
        return crc32(" ".join([site.kind for site in self.sites]).encode())


class Site:
    """A place in a file. `name` is the variable, attribute, function or operator that it uses."""

    __slots__ = ("arity", "file", "is_method", "key", "kind", "line", "name", "node", "span")

    def __init__(self, file: SourceFile, kind: str, name: str, node: _ast.AST, place: _ast.expr | _ast.stmt) -> None:
        self.file, self.kind, self.name, self.node = file, kind, name, node
        self.key = file.key + len(file.sites)
        file.sites.append(self)
        # In a chain of calls over several lines, each belongs to the line that names it.
        named = getattr(place, "func", place)
        self.line = (type(named) is _ast.Attribute and named.end_lineno) or place.lineno
        self.span = [place.lineno, place.col_offset, place.end_lineno, place.end_col_offset]
        if type(getattr(place, "body", None)) is list:  # A block is quoted by its first line.
            self.span[2:] = [place.lineno, 1 << 30]
        self.is_method = False
        # The number of operands. A call's function counts as one.
        self.arity = 2

    def reads_part(self) -> bool:
        return self.kind == "attribute" or (self.kind == "operator" and self.name == "Subscript")


NO_NODE = _ast.Pass(lineno=0, col_offset=0, end_lineno=0, end_col_offset=0)
NO_SITE = Site(SourceFile("", b""), "", "", NO_NODE, NO_NODE)


def name_of(node: _ast.expr) -> str:
    named = node.func if type(node) is _ast.Call else node
    return str(getattr(named, "attr", None) or getattr(named, "id", None) or "")


def is_literal(node: _ast.expr | None) -> bool:
    if isinstance(node, (_ast.Tuple, _ast.List)):
        return all(map(is_literal, node.elts))
    if type(node) is _ast.Dict:
        return all(map(is_literal, (*node.keys, *node.values)))
    return type(node.operand if type(node) is _ast.UnaryOp else node) is _ast.Constant


def names_bound(target: _ast.expr | None) -> list[str]:
    if isinstance(target, (_ast.Tuple, _ast.List)):
        return [name for part in target.elts for name in names_bound(part)]
    if isinstance(target, _ast.Starred):
        return names_bound(target.value)
    return [target.id] if isinstance(target, _ast.Name) else []


def names_captured(pattern: _ast.pattern) -> list[str]:
    inner = [
        *getattr(pattern, "patterns", ()),
        *getattr(pattern, "kwd_patterns", ()),
        getattr(pattern, "pattern", None),
    ]
    names = [getattr(pattern, "name", None), getattr(pattern, "rest", None)]
    return [name for name in names if name] + [name for part in inner if part for name in names_captured(part)]


def parameters(node: _ast.FunctionDef | _ast.AsyncFunctionDef | _ast.Lambda) -> list[str]:
    given = node.args
    return [one.arg for one in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if one]
