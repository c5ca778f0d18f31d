"""Says at which statements of its file a test failed, in a way that every Python agrees on."""

from __future__ import annotations

import ast
import traceback
import warnings
from functools import lru_cache

MAX_STATEMENT_LENGTH = 80


@lru_cache(maxsize=1)
def read(path: str) -> tuple[list[bytes], dict[int, int]]:
    """Returns the file's lines, and for each the first line of its statement. Pythons blame different lines of one."""
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        source = file.read()
        tree = ast.parse(source)
    # The walk reaches a statement before those inside it. No expression holds one, and most nodes are expressions.
    nodes: list[ast.AST] = [tree]
    for node in nodes:
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    starts = {line: node.lineno for node in statements for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    return [line.strip() for line in source.splitlines()], starts


def quote(path: str, function_line: int, line: int) -> str:
    """Names a statement by its text, which stays the same when lines are added above it."""
    lines, starts = read(path)
    start = starts.get(line, line)
    text = lines[start - 1].decode("utf-8", "replace")[:MAX_STATEMENT_LENGTH]
    number = lines[function_line - 1 : start].count(lines[start - 1])
    return f"`{text}`" if number <= 1 else f"`{text}` #{number}"


def in_traceback(error: BaseException, path: str) -> list[str]:
    """Quotes each statement of the file that is in the traceback, outermost first."""
    if isinstance(error, RecursionError):
        return []
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    callees = [code.co_name for code, _ in frames[1:]] + [""]
    # Before 3.10, an exception from `__exit__` is attributed to the last line of its block.
    lines = [
        (code.co_firstlineno, line)
        for (code, line), callee in zip(frames, callees)
        if code.co_filename == path and callee not in ("__exit__", "__aexit__")
    ]
    try:
        return list(dict.fromkeys(quote(path, *place) for place in lines))
    except Exception:
        # A test may have left `open` replaced.
        return []
