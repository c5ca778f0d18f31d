"""Helpers that build and inspect the syntax of a reproducer."""

from __future__ import annotations

import ast
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_LITERAL_LENGTH = 200


def literal_of(value: object, max_length: int = MAX_LITERAL_LENGTH) -> str | None:
    """Returns source for a small value that is made only of built-in types."""
    pending: list[Any] = [value]
    count = 0
    while pending and count < max_length:
        part, count = pending.pop(), count + 1
        cls = type(part)
        if cls in (list, tuple, set, frozenset, dict) and len(part) < max_length:
            pending += [*part, *part.values()] if cls is dict else part
        elif cls in (float, complex) and part - part != 0:  # Infinity and NaN have no literal.
            return f"{cls.__name__}('{part}')" if part is value else None
        elif (
            cls not in (str, bytes, int, float, complex, bool, type(None), range)
            or sys.getsizeof(part) > 4 * max_length
        ):
            return None
    text = "" if pending else repr(value)
    return text if 0 < len(text) <= max_length else None


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def names_read(node: ast.AST) -> list[str]:
    """Returns the free names of `node`. A name that any scope inside it binds counts as bound everywhere."""
    nodes = list(ast.walk(node))
    bound = {one.id for one in nodes if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Load)}
    bound |= {one.arg for one in nodes if isinstance(one, ast.arg)}
    bound -= {name for one in nodes if isinstance(one, ast.Global) for name in one.names}
    return list({one.id: None for one in nodes if isinstance(one, ast.Name) and one.id not in bound})


def field_as_call(field: ast.FormattedValue) -> ast.expr:
    """Writes `{x!r:>6}` as `format(repr(x), '>6')`, which needs no quotes inside quotes."""

    def call(function: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])

    conversion = {ord("r"): "repr", ord("s"): "str", ord("a"): "ascii"}.get(field.conversion)
    value = call(conversion, field.value) if conversion else field.value
    spec = field.format_spec
    if spec is None:
        return value if conversion else call("format", value)
    pieces = getattr(spec, "values", [spec])
    return call("format", value, pieces[0] if len(pieces) == 1 and isinstance(pieces[0], ast.Constant) else spec)
