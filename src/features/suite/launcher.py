"""Runs one of the user's scripts as `python job.py` in the project would, but in the scratch folder.

`root` is the project and `home` the script's own file there. Either may be empty.
"""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def settle(source: str, root: str, home: str) -> str:
    """Returns the path of the script's copy, by which failmap finds its lines in a traceback."""
    copy = os.path.abspath(sys.argv[0])
    with open(copy, "w", encoding="utf-8", newline="") as file:
        file.write(source)
    # Through these links it reads the project's files by relative paths, and it can still write new ones.
    for name in os.listdir(root) if root else ():
        if not os.path.lexists(name):
            os.symlink(os.path.join(root, name), name)
    if home:
        sys.path[0], sys.argv[0] = os.path.dirname(home), home
    return copy


def run(source: str, root: str, home: str) -> None:
    copy = settle(source, root, home)
    script = type(sys)("__main__")
    vars(script).update(__file__=home or copy, __builtins__=builtins)
    sys.modules.update(_failmap_starter=sys.modules["__main__"], __main__=script)
    try:
        exec(compile(source, copy, "exec", dont_inherit=True), vars(script))
    except Exception as error:
        # Without this frame, the traceback is the one that Python would print.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


def run_traced(source: str, root: str, home: str, tracer: Any) -> None:
    copy = settle(source, root, home)
    sys.modules["__main__"].__file__ = home or copy
    tracer.run_script(source.encode())
