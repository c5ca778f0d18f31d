"""Loads modules of this package from code objects, since the sandbox has no files to import them from."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


def load(modules: "list[tuple[str, CodeType | None]]") -> object:
    """Runs each module's code under its full name, and returns the first module. A package has no code.

    A module must come after its package and after those that it imports. They are in `sys.modules` only while they
    load, so that the user's code never finds them there.
    """
    for name, code in modules:
        parent, _, child = name.rpartition(".")
        module = sys.modules[name] = type(sys)(name)
        if parent:
            module.__package__ = parent
            setattr(sys.modules[parent], child, module)
        if code:
            exec(code, vars(module))
    loaded = [sys.modules.pop(name) for name, _ in modules]
    return loaded[0]
