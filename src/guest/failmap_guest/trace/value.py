"""Describes a value for the trace.

Arrays, frames and the user's objects are opened. Other objects of libraries are not, because their private state
differs between versions, and the call that made one would pass for the origin of any later difference.
"""

from __future__ import annotations

from .contents import RECORDS, Contents, name_of, package_of
from .describe import FUNCTION_TYPES, Description, Module, UserCode
from .naming import namespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# These stand for a function, and have no state that its result could depend on.
FUNCTION_WRAPPERS = {
    "_ArrayFunctionDispatcher", "_lru_cache_wrapper", "attrgetter", "cython_function_or_method", "itemgetter",
    "methodcaller", "ufunc",
}  # fmt: skip
# These exceptions have attributes that their messages leave out.
DETAILED = (AttributeError, ImportError, NameError, OSError, SyntaxError, UnicodeError)


def is_data(cls: type) -> bool:
    """Whether it is a library's class whose instances the trace looks into, and which calls may change in place."""
    module = package_of(cls)
    return module.partition(".")[0] in ("numpy", "pandas") or f"{module}.{name_of(cls)}" in RECORDS


class TracedValue(Description):
    def __init__(self, value: object, user_code: UserCode, is_raised: bool = False) -> None:
        # Whether two values with this text could still be unequal. Code is not described either, but it is no input.
        self.has_hidden_state = False
        self.is_raised = is_raised
        super().__init__(value, user_code)

    def hidden(self) -> str:
        self.has_hidden_state = True
        return super().hidden()

    def of_object(self, value: Any, cls: type, depth: int) -> str:
        module, name = package_of(cls), name_of(cls)
        if issubclass(cls, type) or name in FUNCTION_WRAPPERS:
            return self.made_from(None, depth)
        if cls in FUNCTION_TYPES:
            owner = getattr(value, "__self__", None)
            return self.made_from(None if type(owner) is Module else owner, depth)
        if (module, name) == ("functools", "partial"):
            return self.made_from((value.func, value.args, value.keywords), depth)
        if is_data(cls) or (module, name) == ("re", "Pattern"):
            return self.opened(value)
        if issubclass(cls, BaseException) and not self.is_raised and (issubclass(cls, DETAILED) or namespace(value)):
            # Only its message is described, and the code that caught it may read the rest.
            self.hidden()
        had_hidden_state = self.has_hidden_state
        text = super().of_object(value, cls, depth)
        # An iterator or a view gives only what the trace saw it made from.
        if text == "<...>" and module in ("builtins", "itertools") and name not in ("coroutine", "set", "frozenset"):
            self.has_hidden_state = had_hidden_state
        return text

    def of_instance(self, value: object, cls: type, depth: int) -> str:
        # What its class holds is not shown.
        self.opaque = True
        return self.opened(value)

    def made_from(self, parts: object, depth: int) -> str:
        """For a callable, which is left out. `parts` is what it is bound to."""
        known = len(self.mutable)
        self.of(parts, depth)
        del self.mutable[known:]
        self.opaque = True
        return "<...>"

    def opened(self, value: object) -> str:
        contents = Contents(value, self.user_code, max_parts=self.parts_left)
        self.parts_left = contents.parts_left
        self.mutable += contents.mutable[1:]
        self.opaque |= contents.opaque
        self.has_hidden_state |= contents.opaque
        return contents.text
