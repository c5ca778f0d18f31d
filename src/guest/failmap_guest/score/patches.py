"""Repeats in the sample's process what the fixture patches in its own, such as `time.time`.

Patches go one way only. What replaces the attribute crosses like any value, so a mock still counts its calls.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ABSENT = object()


class Patch:
    """An attribute of a module or a class, by its dotted name. The script's own names are those of `__main__`."""

    def __init__(self, target: str) -> None:
        self.key = f"<patch {target}>"
        *path, self.name = target.split(".")
        self.owner = find_owner(path)
        self.original = self.applied = self.current()

    def current(self) -> object:
        return ABSENT if self.owner is None else vars(self.owner).get(self.name, ABSENT)

    def read(self, variables: "dict[str, Any]") -> None:
        value = self.current()
        if value is self.original or value is ABSENT:
            variables.pop(self.key, None)
        else:
            variables[self.key] = value

    def write(self, variables: "dict[str, Any]") -> None:
        value = variables.get(self.key, self.original)
        if value is self.applied or self.owner is None:
            return
        self.applied = value
        if value is ABSENT:
            delattr(self.owner, self.name)
        elif value is not self.original and isinstance(self.owner, type) and type(value).__name__ == "function":
            # A handle is not bound to an instance, as a function is.
            setattr(self.owner, self.name, lambda *values, **keywords: value(*values, **keywords))
        else:
            setattr(self.owner, self.name, value)


def find_owner(path: "list[str]") -> object:
    try:
        owner = __import__(path[0])
        for length, name in enumerate(path[1:], 2):
            if not hasattr(owner, name):
                __import__(".".join(path[:length]))
            owner = getattr(owner, name)
    except (AttributeError, ImportError):
        return None
    return owner if issubclass(type(owner), (type, type(sys))) else None


def is_mocks_own(target: object, name: str) -> bool:
    """Whether this is how a test sets up a mock or questions it, which is not for the code under test."""
    owners = [owner for owner in type(target).__mro__ if owner.__module__ == "unittest.mock"]
    is_mock = any(owner.__name__ == "NonCallableMock" for owner in owners)
    return is_mock and (name == "method_calls" or any(name in vars(owner) for owner in owners[1:]))
