"""Print what the cleared names lead to, for the test to hold against the vocabulary.

The test puts a definition of CLEARED in front. The lines are:

    route MODULE.NAME ATTRIBUTE...   these attributes lead to a module, frame, code or real file
    star MODULE NAME                 a star import binds this name
    builtin NAME
"""

import builtins
import importlib
import io
import types
import warnings
from contextlib import suppress
from typing import Any, Dict, List

CLEARED: Dict[str, List[str]]
REVEALING = types.ModuleType, types.FrameType, types.CodeType, io.FileIO, io.BufferedWriter
REVEALING_CALLS = {id(one) for one in (io.FileIO, open, id, eval)}
seen: Dict[int, object] = {}


def walk(path: str, value: Any, depth: int) -> None:
    if isinstance(value, REVEALING) or id(value) in REVEALING_CALLS:
        print("route", path)
    elif depth and id(value) not in seen and not isinstance(value, (int, float, str, bytes)):
        seen[id(value)] = value
        for name in dir(value):
            try:  # Not `suppress`, which would take most of the time.
                attribute = getattr(value, name)
            except Exception:
                continue
            walk(f"{path} {name}", attribute, depth - 1)


def generate() -> Any:
    yield


warnings.simplefilter("ignore")
walk("a.generator", generate(), 2)
for module_name, names in CLEARED.items():  # noqa: F821
    with suppress(ImportError):  # It came with a later version.
        module = importlib.import_module(module_name)
        for name in getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"]):
            print("star", module_name, name)
        for name in filter(lambda name: hasattr(module, name), names):
            walk(f"{module_name}.{name}", getattr(module, name), 2)
for name in filter(str.islower, vars(builtins)):
    print("builtin", name)
