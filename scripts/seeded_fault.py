"""For seed-faults: lists the library functions that a project calls in its tests, or alters one of them."""

from __future__ import annotations

import atexit
import functools
import importlib
import os
import sys
from types import FrameType
from typing import Any

# A virtual environment runs its `.pth` files twice, and both runs must write the same.
found: set[str] = set()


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
