"""Runs one of the user's scripts as `python job.py` in the project would, but in the scratch folder.

`root` is the project's folder, and `original` is the script's own file in it. Either may be empty.
"""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .trace.tracer import Tracer


def prepare(source: str, root: str, original: str) -> str:
    """Fills the scratch folder. Returns the path of the script's copy, which tracebacks will name."""
    copy = os.path.abspath(sys.argv[0])
    with open(copy, "w", encoding="utf-8", newline="") as file:
        file.write(source)
    # These links let the script read the project's files by relative paths, and still create new ones.
    for name in os.listdir(root) if root else ():
        if not os.path.lexists(name):
            os.symlink(os.path.join(root, name), name)
    if original:
        sys.path[0], sys.argv[0] = os.path.dirname(original), original
    return copy


def run(source: str, root: str, original: str) -> None:
    copy = prepare(source, root, original)
    script = type(sys)("__main__")
    vars(script).update(__file__=original or copy, __builtins__=builtins)
    sys.modules["__main__"] = script
    try:
        exec(compile(source, copy, "exec", dont_inherit=True), vars(script))
    except Exception as error:
        # Without this frame, the traceback is the one that Python would print.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


def run_traced(source: str, root: str, original: str, tracer: Tracer) -> None:
    copy = prepare(source, root, original)
    sys.modules["__main__"].__file__ = original or copy
    tracer.run_script(source.encode())
