"""For seed-faults: lists the library functions that a project calls in its tests, or alters one of them.

It can also list all that the project's functions give, in a way that shares nothing with failmap's.
"""

from __future__ import annotations

import atexit
import functools
import importlib
import json
import os
import re
import resource
import sys
from types import FrameType
from typing import Any

# A virtual environment runs its `.pth` files twice, and both runs must write the same.
found: set[str] = set()
MAX_CPU_SECONDS = 60
# Addresses, and the temporary folder, which is the home folder too.
VARYING = r"0x[0-9a-f]+|/tmp\w{8}\b"


def is_the_projects(frame: FrameType | None) -> bool:
    path = frame.f_code.co_filename if frame else ""
    # failmap runs the tests in a copy, whose path ends like the original's.
    return "/failmap-projects/" in path and "test" not in path.rpartition("/failmap-projects/")[2]


def list_calls(output: str) -> None:
    """Writes each as `module:qualified name`."""

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and is_the_projects(frame) and function.__module__ not in (None, "builtins"):
            found.add(f"{function.__module__}:{function.__name__}")
        elif event == "return" and is_the_projects(frame.f_back) and altered(function) is not function:
            code = frame.f_code
            if "/failmap-projects/" not in code.co_filename and "<" not in code.co_qualname:
                found.add(f"{frame.f_globals['__name__']}:{code.co_qualname}")

    def write() -> None:
        with open(output, "w") as file:
            file.write("\n".join(sorted(found)))

    atexit.register(write)
    sys.setprofile(profile)


def shown(value: Any, depth: int = 0) -> str:
    if depth > 6:
        return "..."
    if isinstance(value, dict):
        return shown(list(value.items()), depth)
    if isinstance(value, (list, tuple, set, frozenset)):
        items = [shown(item, depth + 1) for item in value]
        return f"{type(value).__name__}({items if isinstance(value, (list, tuple)) else sorted(items)})"
    kind: Any = type(value)
    if kind.__repr__ is object.__repr__:
        slots = [name for cls in kind.__mro__ for name in vars(cls).get("__slots__", ())]
        state = {**getattr(value, "__dict__", {}), **{name: getattr(value, name, None) for name in slots}}
        return str(kind.__name__) + shown(state, depth + 1)
    return repr(value)


def list_values(output: str) -> None:
    """For each test and function, writes what it returned or yielded each time, and how it left `self`."""
    values: dict[str, list[str]] = {}

    def profile(frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        # A comprehension is a detail of its function.
        if event == "return" and is_the_projects(frame) and (code.co_name[0] != "<" or code.co_name == "<lambda>"):
            test = os.environ.get("PYTEST_CURRENT_TEST", "import")
            try:
                text = shown([value, frame.f_locals.get("self")])
            except Exception:  # `self` may be half made.
                text = shown(value)
            values.setdefault(f"{code.co_qualname} in {test}", []).append(re.sub(VARYING, "", text))

    def write() -> None:
        with open(output, "w") as file:
            json.dump({key: sorted(texts) for key, texts in values.items()}, file)

    # The `.pth` file may run twice.
    if sys.getprofile() is None:
        atexit.register(write)
        sys.setprofile(profile)


def altered(value: Any) -> Any:
    if type(value) is bool:
        return not value
    if type(value) in (int, float):
        return value + 1
    if type(value) in (str, bytes):
        return value + (" " if type(value) is str else b" ")
    return value[:-1] if type(value) in (list, tuple) and value else value


def seed(fault: str) -> None:
    """Alters what the function gives to the project's own code. Notes in `FAULT_MARK` that it did."""
    # A fault may make a loop endless, which counts as caught.
    if "FAULT_MARK" in os.environ:
        resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    module, _, path = fault.partition(":")
    *classes, name = path.split(".")
    # `os` has its own names for the functions of `posix`.
    owner: Any = functools.reduce(getattr, classes, importlib.import_module("os" if module == "posix" else module))
    original = vars(owner).get(name)
    if not callable(original) or isinstance(original, staticmethod):
        return

    @functools.wraps(original)
    def faulty(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        if not is_the_projects(sys._getframe(1)):
            return result
        changed = altered(result)
        if changed is not result and "FAULT_MARK" in os.environ:
            open(os.environ.pop("FAULT_MARK"), "w").close()
        return changed

    for holder in [owner, *list(sys.modules.values())]:
        if vars(holder).get(name) is original:
            setattr(holder, name, faulty)
