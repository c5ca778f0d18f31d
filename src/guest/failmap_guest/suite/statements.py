"""Says at which statements of its file a test failed, in a way that every Python agrees on."""

from __future__ import annotations

import ast
import traceback
import warnings
from functools import lru_cache


@lru_cache(maxsize=1)
def statement_starts(path: str) -> dict[int, int]:
    """Maps each line to the first line of its statement, because Pythons blame different lines of a long one."""
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(file.read())
    # The walk reaches a statement before those inside it.
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return {line: node.lineno for node in statements for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def in_traceback(error: BaseException, path: str) -> list[int]:
    """Returns the first line of each statement of the file that is in the traceback, outermost first."""
    if isinstance(error, RecursionError):
        return []
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    callees = [code.co_name for code, _ in frames[1:]] + [""]
    # Before 3.10, an exception from `__exit__` is attributed to the last line of its block.
    lines = [
        line
        for (code, line), callee in zip(frames, callees)
        if code.co_filename == path and callee not in ("__exit__", "__aexit__")
    ]
    try:
        return list(dict.fromkeys(statement_starts(path).get(line, line) for line in lines))
    except Exception:
        # A test may have left `open` replaced.
        return []
