"""Small pieces of syntax that a cut program is built from."""

from __future__ import annotations

import ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_LITERAL = 200


def literal_of(value: Any, room: int = LONGEST_LITERAL) -> str | None:
    """Source for a small value that is made only of built-in types."""
    pending, count = [value], 0
    while pending and count < room:
        part, count = pending.pop(), count + 1
        kind = type(part)
        if kind in (list, tuple, set, frozenset, dict) and len(part) < room:
            pending += [*part, *part.values()] if kind is dict else part
        elif kind in (float, complex) and part - part != 0:  # Infinity and NaN have no literal.
            return f"{kind.__name__}('{part}')" if part is value else None
        elif kind not in (str, bytes, int, float, complex, bool, type(None), range) or sys.getsizeof(part) > 4 * room:
            return None
    text = "" if pending else repr(value)
    return text if 0 < len(text) <= room else None


def expression(text: str) -> Any:
    return ast.parse(text, mode="eval").body


def names_read(node: ast.AST) -> list[str]:
    """The names that `node` takes from outside itself, leaving aside which inner scope binds the others."""
    nodes: list[Any] = list(ast.walk(node))
    bound = {one.id for one in nodes if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Load)}
    bound |= {one.arg for one in nodes if isinstance(one, ast.arg)}
    bound -= {name for one in nodes if isinstance(one, ast.Global) for name in one.names}
    return list({one.id: None for one in nodes if isinstance(one, ast.Name) and one.id not in bound})


def field_as_call(field: ast.FormattedValue) -> ast.expr:
    """`{x!r:>6}` as `format(repr(x), '>6')`, which needs no quotes inside quotes."""

    def call(function: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])

    conversion = {ord("r"): "repr", ord("s"): "str", ord("a"): "ascii"}.get(field.conversion)
    value = call(conversion, field.value) if conversion else field.value
    spec: Any = field.format_spec
    if spec is None:
        return value if conversion else call("format", value)
    pieces = getattr(spec, "values", [spec])
    return call("format", value, pieces[0] if len(pieces) == 1 and isinstance(pieces[0], ast.Constant) else spec)
